#include "checks/wording/adapters.h"

#include "host/site.h"
#include "ledger/notes.h"

#include <string.h>

static void explain_absence(struct finding *finding, const char *service) {
    finding_note(finding, "cuwhy's adapters did not load in this Python, and they %s", service);
    finding_fix(finding, "run Python 3.10 or later without -I, -E or -S, and pass on LD_PRELOAD or "
                         "PYTHONPATH; or use a real GPU");
}

bool adapters_explain_runtime(struct finding *finding, const char *path) {
    /* No other adapter redirects a runtime. */
    if (!strstr(path, "/cuda/bindings/"))
        return false;
    if (notes_have_adapter()) {
        finding_note(finding, "cuwhy's adapter for cuda.bindings could not redirect this copy");
        finding_fix(finding, "upgrade cuwhy, or use a real GPU");
    } else {
        explain_absence(finding, "are what redirects cuda.bindings to cuwhy's runtime");
    }
    return true;
}

bool adapters_explain_missing_ptx(struct finding *finding, const struct site *loaded_at) {
    if (notes_have_adapter() || site_framework(loaded_at) == CUWHY_CUDA_C)
        return false;
    explain_absence(finding, "are what keeps the PTX of the kernels that a framework compiles");
    return true;
}
