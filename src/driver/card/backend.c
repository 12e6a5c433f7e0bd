/* NVIDIA's driver as a back end. */
#include "base/heap.h"
#include "base/settings.h"
#include "driver/backend_start.h"
#include "driver/card/checked_launch.h"
#include "driver/card/fault_reports.h"
#include "driver/card/launch.h"
#include "driver/card/own_calls.h"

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

static unsigned card_begin_operator(struct operator_call *op, struct work *work, int64_t *words) {
    (void)op, (void)work, (void)words;
    return 0;
}

const struct backend *card_backend_open(void) {
    static const struct backend card = {
        .find_entry = find_entry,
        .has_private_entries = true,
        .launch = card_launch,
        .prepare_node = card_prepare_node,
        .launch_graph = card_launch_graph,
        .begin_operator = card_begin_operator,
        .take_result = fault_reports_take,
        .release_result = fault_reports_release,
        .module_ended = checked_launch_end_module,
        .context_ended = fault_reports_end_context,
        .find_ptx = find_ptx,
        .read_memory = read_memory,
    };
    return &card;
}
