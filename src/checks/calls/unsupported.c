#include "checks/calls/unsupported.h"

#include "base/heap.h"
#include "base/text.h"
#include "checks/wording/adapters.h"
#include "checks/wording/wording.h"

#include <string.h>

static struct finding *begin(struct call *call, const char *key) {
    struct finding *finding = finding_create(FINDING_UNSUPPORTED, FINDING_WARNING);
    finding_place(finding, "call", call_site(call));
    finding_key(finding, "%s", key);
    finding_fix(finding, "run it on a real GPU, with --device gpu");
    finding->stops_program = true;
    call->explained = true;
    call->cause = cause_of(finding);
    return finding;
}

void unsupported_feature(struct call *call, const struct launch *launch, const char *feature,
                         const char *detail) {
    struct finding *finding = begin(call, feature);
    finding_title(finding, "the virtual GPU does not support %s", feature);
    if (detail)
        finding_note(finding, "%s", detail);
    if (launch)
        kernel_list_unchecked(launch->kernel, "the virtual GPU cannot run it");
    finding_send(finding);
}

void unsupported_by_host(struct call *call, const char *feature, const char *remedy) {
    struct finding *finding = begin(call, feature);
    finding_title(finding, "the virtual GPU does not support %s", feature);
    finding_fix(finding, "%s", remedy);
    finding_send(finding);
}

static const struct module *module_looked_in(const struct call *call) {
    bool is_lookup = call->id == API_cuModuleGetGlobal_v2 || call->id == API_cuLibraryGetGlobal ||
                     call->id == API_cuLibraryGetManaged;
    return is_lookup ? module_find((const void *)call->arguments[2]) : NULL;
}

/* One rebuild mends all of an object's kernels, so it has one finding. */
static cause_mark *mark_of(const char *object) {
    static struct name_map marks;
    LOCKED(LOCK_LEDGER);
    if (!name_map_get(&marks, object, strlen(object)))
        name_map_put(&marks, object, strlen(object), (void *)HEAP_NEW(cause_mark));
    return name_map_get(&marks, object, strlen(object));
}

static bool is_prebuilt(const char *object) {
    static const char *const starts[] = {"libcublas",   "libcudnn",    "libcufft", "libcurand",
                                         "libcusolver", "libcusparse", "libnccl",  "libnpp"};
    for (size_t i = 0; object && i < COUNT_OF(starts); i++)
        if (string_starts_with(object, starts[i]))
            return true;
    return object && traits_is_framework_library(object);
}

static void word_missing_ptx(struct finding *finding, const struct module *module,
                             const char *name) {
    const char *object = module ? module->object : NULL;
    const struct cuwhy_image *notes = module ? module->notes : NULL;
    finding_title(finding, "%s has machine code only, and the virtual GPU runs PTX",
                  object            ? object
                  : finding->kernel ? name
                                    : "the module");
    if (object || !finding->kernel)
        finding_note(finding, "it was needed for %s", name);
    if (notes && notes->why_no_ptx)
        finding_note(finding, "%s", notes->why_no_ptx);
    if (module && !object && adapters_explain_missing_ptx(finding, module->loaded_at))
        return;
    if (!is_prebuilt(object))
        finding_fix(finding,
                    "rebuild %s with %s-lineinfo, which keeps PTX, or run it on a real GPU",
                    object ? object : "it",
                    object ? arena_format(&finding->arena, "-arch=sm_%u or ",
                                          device_profile(0)->reported_capability)
                           : "");
}

void unsupported_code(struct call *call, const struct launch *launch, const char *symbol,
                      const char *parse_error) {
    const struct module *module = launch ? launch->kernel->module : module_looked_in(call);
    if (launch)
        kernel_list_unchecked(launch->kernel,
                              parse_error ? "cuwhy cannot read its PTX" : "it has no PTX");
    struct finding *finding = begin(call, symbol);
    if (!parse_error && module && module->object &&
        !cause_claim(mark_of(module->object), finding)) {
        call->cause = *mark_of(module->object);
        finding_discard(finding);
        return;
    }
    finding->kernel = launch ? launch->kernel->name : NULL;
    const char *name = launch ? finding->kernel : kernel_short_name(&finding->arena, symbol);
    if (parse_error) {
        finding_title(finding, "cuwhy cannot read the PTX of %s", name);
        finding_note(finding, "%s", parse_error);
    } else {
        word_missing_ptx(finding, module, name);
    }
    wording_unplaced_variables(call, finding);
    finding_send(finding);
}
