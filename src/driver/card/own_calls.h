/* Brackets calls that cuwhy makes for itself in one of the program's contexts, from any thread, and
 * without disturbing a graph that is being captured. */
#pragma once

#include "ledger/backend.h"
#include "ledger/ledger.h"

struct visit {
    CUstreamCaptureMode mode;
    bool pushed;
};

static inline struct visit visit_begin(const struct context *context) {
    struct visit visit = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    CUcontext current = NULL;
    backend.cuCtxGetCurrent(&current);
    visit.pushed = current != context->handle && !backend.cuCtxPushCurrent_v2(context->handle);
    backend.cuThreadExchangeStreamCaptureMode(&visit.mode);
    return visit;
}

static inline void visit_end(struct visit visit) {
    backend.cuThreadExchangeStreamCaptureMode(&visit.mode);
    CUcontext ours;
    if (visit.pushed)
        backend.cuCtxPopCurrent_v2(&ours);
}
