/* Calls that a framework refused to make, which the checks explain as they would a failed one. */
#include "checks/calls/context.h"
#include "checks/calls/invalid_free.h"
#include "driver/backend_start.h"

static struct call unmade_call(void) {
    backend_start();
    return (struct call){.id = API_cuCtxGetCurrent};
}

void cuwhy_refused_context(void) {
    PINNED;
    struct call call = unmade_call();
    context_explain_refusal(&call);
}

void cuwhy_refused_free(uint64_t address) {
    PINNED;
    struct call call = unmade_call();
    invalid_free_explain_refusal(&call, address);
}
