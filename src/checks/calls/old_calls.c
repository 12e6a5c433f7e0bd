#include "checks/calls/old_calls.h"

#include "base/text.h"
#include "checks/wording/wording.h"

enum { FIRST_VERSION_OF_64_BITS = 3020 };

/* The version that replaced a 32-bit call, or null for any other call. */
static const struct api_entry *successor_of(const struct api_entry *old) {
    if (old->version >= FIRST_VERSION_OF_64_BITS || !string_equals(old->symbol, old->name))
        return NULL;
    for (const struct api_entry *entry = api_entries; entry < api_entries + API_COUNT; entry++)
        if (entry->version == FIRST_VERSION_OF_64_BITS && string_equals(entry->name, old->name))
            return entry;
    return NULL;
}

/* They need a context from the old cuCtxCreate, for which a 64-bit process has no room. */
static bool is_their_refusal(const struct call *call) {
    if (call->id == API_cuCtxCreate)
        return call->result == CUDA_ERROR_OUT_OF_MEMORY;
    return call->result == CUDA_ERROR_INVALID_CONTEXT ||
           (call->result == CUDA_ERROR_INVALID_VALUE && !context_current() &&
            call->id != API_cuDeviceTotalMem);
}

bool old_calls_explain(struct call *call) {
    const struct api_entry *old = &api_entries[call->id];
    const struct api_entry *successor = is_their_refusal(call) ? successor_of(old) : NULL;
    if (!successor)
        return false;
    if (call->id == API_cuMemAlloc)
        call->bytes = call->arguments[1];
    struct finding *finding = wording_begin(call, FINDING_API_ERROR, "call");
    finding_key(finding, "%s", old->symbol);
    finding_title(finding,
                  "%s is the old 32-bit version of the call, which fails in a 64-bit process",
                  old->symbol);
    finding_note(finding,
                 "cuda.h renames %s to %s, but ctypes and dlsym look up the name as it is written",
                 old->symbol, successor->symbol);
    finding_fix(finding,
                "use the symbol %s, whose sizes and device addresses have 64 bits; with "
                "cuGetProcAddress, ask for version %d or later",
                successor->symbol, FIRST_VERSION_OF_64_BITS);
    call_report(call, finding);
    return true;
}
