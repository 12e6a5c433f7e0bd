#include "checks/calls/unsupported.h"

#include "base/heap.h"
#include "base/text.h"
#include "channel/channel.h"
#include "checks/wording/wording.h"
#include "host/site.h"

#include <string.h>

static struct finding *begin(const char *key) {
    struct finding *finding = finding_create(FINDING_UNSUPPORTED, FINDING_WARNING);
    finding_place(finding, "call", site_here());
    finding_key(finding, "%s", key);
    finding_fix(finding, "run it on a real GPU, with --device gpu");
    finding->stops_program = true;
    return finding;
}

static void explain_call(void) {
    if (call_in_progress())
        call_in_progress()->explained = true;
}

void unsupported_feature(const char *feature, const char *detail) {
    struct finding *finding = begin(feature);
    finding_title(finding, "the virtual GPU does not support %s", feature);
    if (detail)
        finding_note(finding, "%s", detail);
    explain_call();
    channel_send_finding(finding);
}

static const struct module *module_looked_in(void) {
    const struct call *call = call_in_progress();
    bool is_lookup =
        call && (call->id == API_cuModuleGetGlobal_v2 || call->id == API_cuLibraryGetGlobal ||
                 call->id == API_cuLibraryGetManaged);
    return is_lookup ? module_find((const void *)call->arguments[2]) : NULL;
}

/* True only the first time for each object, since one rebuild mends all of its kernels. */
static bool claim_object(const char *object) {
    static struct name_map reported;
    ledger_lock();
    bool is_first = !name_map_get(&reported, object, strlen(object));
    name_map_put(&reported, object, strlen(object), &reported);
    ledger_unlock();
    return is_first;
}

static bool is_prebuilt(const char *object) {
    static const char *const starts[] = {"libtorch",    "libcublas", "libcudnn",
                                         "libcufft",    "libcurand", "libcusolver",
                                         "libcusparse", "libnccl",   "libnpp"};
    for (size_t i = 0; object && i < COUNT_OF(starts); i++)
        if (string_starts_with(object, starts[i]))
            return true;
    return false;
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
    if (!is_prebuilt(object))
        finding_fix(finding,
                    "rebuild %s with %s-lineinfo, which keeps PTX, or run it on a real GPU",
                    object ? object : "it",
                    object ? arena_format(&finding->arena, "-arch=sm_%u or ",
                                          device_profile(0)->reported_capability)
                           : "");
}

void unsupported_code(const struct launch *launch, const char *symbol, const char *parse_error) {
    const struct module *module = launch ? launch->kernel->module : module_looked_in();
    explain_call();
    if (launch)
        kernel_list_unchecked(launch->kernel,
                              parse_error ? "cuwhy cannot read its PTX" : "it has no PTX");
    if (!parse_error && module && module->object && !claim_object(module->object))
        return;
    struct finding *finding = begin(symbol);
    finding->kernel = launch ? launch->kernel->name : NULL;
    const char *name = launch ? finding->kernel : kernel_short_name(&finding->arena, symbol);
    if (parse_error) {
        finding_title(finding, "cuwhy cannot read the PTX of %s", name);
        finding_note(finding, "%s", parse_error);
    } else {
        word_missing_ptx(finding, module, name);
    }
    wording_unplaced_variables(call_in_progress(), finding);
    channel_send_finding(finding);
}
