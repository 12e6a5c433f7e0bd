/* NVIDIA's driver as a back end. */
#include "base/heap.h"
#include "base/settings.h"
#include "driver/backend_start.h"
#include "driver/card/breadcrumbs.h"
#include "driver/card/checked_launch.h"
#include "driver/card/fault_reports.h"
#include "driver/card/guard_kernel.h"
#include "driver/card/launch.h"
#include "driver/card/library_inputs.h"
#include "driver/card/own_calls.h"
#include "driver/card/private_graph.h"
#include "driver/card/survey_kernel.h"
#include "driver/card/written.h"

#include <dlfcn.h>

struct loaded_driver {
    char *why_not; /* Null if it is open. */
    void *entries[API_COUNT];
};

static _Atomic(struct loaded_driver *) loaded;

static CUresult no_device(void) {
    return CUDA_ERROR_NO_DEVICE;
}

void card_backend_load(void) {
    const char *path = settings_get()->driver;
    struct loaded_driver *driver = HEAP_NEW(struct loaded_driver), *none = NULL;
    void *library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library || dlsym(library, "cuwhy_adapter_version"))
        driver->why_not = heap_string(library ? "it is cuwhy's own"
                                      : path  ? dlerror()
                                              : "no path was given");
    for (size_t id = 0; id < API_COUNT; id++)
        driver->entries[id] =
            driver->why_not ? (void *)no_device : dlsym(library, api_entries[id].symbol);
    if (!atomic_compare_exchange_strong(&loaded, &none, driver)) {
        free(driver->why_not);
        free(driver);
    } else if (driver->why_not) {
        struct finding *finding = finding_create(FINDING_ENVIRONMENT, FINDING_ERROR);
        finding_title(finding, "NVIDIA's driver cannot be opened in this process");
        finding_note(finding, "%s: %s", path ? path : "libcuda.so.1", driver->why_not);
        finding_fix(finding, "run `cuwhy doctor` on this host, or use --device virtual");
        finding_send(finding);
    } else {
        assert_text_watch(driver->entries[API_cuInit]);
    }
}

static void *find_entry(enum api_id id) {
    return loaded->entries[id];
}

static const struct ptx_module *find_ptx(struct module *module, CUfunction function,
                                         CUdevice device) {
    (void)function;
    return module_ptx(module, device);
}

static bool read_memory(struct context *context, void *to, uint64_t address, size_t size) {
    enum { PATIENCE_MILLISECONDS = 500 };
    context = context ? context : context_current();
    OWN_CALLS(context);
    /* A plain copy to the device may return before its bytes have arrived. */
    if (context && !context->destroyed)
        own_wait(CU_STREAM_LEGACY, own_deadline(PATIENCE_MILLISECONDS));
    return context && own_copy(context, (uintptr_t)to, address, size) == CUDA_SUCCESS;
}

static void find_suspects(struct context *context, CUresult error, struct suspects *suspects) {
    breadcrumbs_find_suspects(context, suspects);
    guard_kernel_find_violation(context, suspects);
    if (error == CUDA_ERROR_ASSERT)
        BACKEND(cuCtxSynchronize_v2)(context->handle); /* It fails at once, and prints the text. */
    suspects->has_text = error == CUDA_ERROR_ASSERT && assert_text_take(&suspects->text);
}

static CUresult final_error(const struct context *context) {
    enum { PATIENCE_MILLISECONDS = 200, MOST_STREAMS = 32 };
    stream_handles streams = {0};
    order_busy_streams(context, &streams, MOST_STREAMS);
    if (!streams.count)
        return CUDA_SUCCESS;
    OWN_CALLS(context);
    uint64_t deadline = own_deadline(PATIENCE_MILLISECONDS);
    CUresult state = CUDA_SUCCESS;
    for (size_t i = 0; i < streams.count &&
                       (!state || state == CUDA_ERROR_NOT_READY || state == CUDA_ERROR_UNKNOWN);
         i++)
        state = own_wait(streams.items[i], deadline);
    VECTOR_FREE(&streams);
    return state;
}

static void end_context(struct context *context) {
    fault_reports_end_context(context);
    breadcrumbs_end_context(context);
    guard_kernel_end_context(context);
    survey_kernel_end_context(context);
}

const struct backend *card_backend_open(void) {
    static const struct backend card = {
        .find_entry = find_entry,
        .has_private_entries = true,
        .launch = card_launch,
        .prepare_node = card_prepare_node,
        .launch_graph = card_launch_graph,
        .begin_plan = private_graph_begin,
        .finish_plan = private_graph_finish,
        .end_plan = private_graph_drop,
        .before_launch = breadcrumbs_before_launch,
        .after_launch = breadcrumbs_after_launch,
        .find_suspects = find_suspects,
        .begin_library = card_begin_library,
        .begin_operator = guard_kernel_begin_operator,
        .survey = survey_kernel_launch,
        .take_result = fault_reports_take,
        .release_result = fault_reports_release,
        .module_ended = checked_launch_end_module,
        .context_ended = end_context,
        .final_error = final_error,
        .find_ptx = find_ptx,
        .read_memory = read_memory,
        .mark_unwritten = written_mark_unwritten,
        .find_written = written_find,
        .note_copy = written_note_copy,
    };
    return &card;
}
