#include "driver/rehearsal.h"

#include "api/effects.h"
#include "driver/runtime.h"
#include "ledger/adapter_operators.h"
#include "ledger/allocations.h"

static _Thread_local struct {
    bool is_on;
    uint32_t stops; /* enum cuwhy_rehearsal_stop */
} rehearsal;

void cuwhy_rehearse(void) {
    rehearsal.is_on = true;
    rehearsal.stops = 0;
}

uint32_t cuwhy_rehearsal_end(void) {
    rehearsal.is_on = false;
    return rehearsal.stops;
}

bool rehearsal_is_on(void) {
    return rehearsal.is_on;
}

bool cuwhy_runtime_skips_launches(void) {
    return rehearsal.is_on;
}

void rehearsal_note_library(void) {
    rehearsal.stops |= CUWHY_STOPPED_BY_LIBRARY;
}

/* A fill, and a copy in one dimension, name their target first. */
static bool writes_device(const struct call *call) {
    const struct allocation *target = allocation_at(call->arguments[0]);
    return target && allocation_is_on_device(target);
}

bool rehearsal_skips(struct call *call) {
    enum api_effect effect = api_effect_of(call->id);
    if (!rehearsal.is_on || (effect != EFFECT_LAUNCHES && effect != EFFECT_COPIES))
        return false;
    call->described = call->explained = true;
    if (effect == EFFECT_COPIES && !writes_device(call)) {
        call->result = CUDA_ERROR_NOT_PERMITTED;
        rehearsal.stops |= CUWHY_STOPPED_BY_COPY;
    }
    return true;
}
