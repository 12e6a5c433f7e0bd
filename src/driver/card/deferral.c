#include "driver/card/deferral.h"

#include "base/settings.h"
#include "channel/channel.h"
#include "checks/order/order.h"
#include "driver/card/own_calls.h"
#include "driver/card/replay.h"

/* Rough costs: of compiling, and of one instruction for one thread on the executor. */
static const double SECONDS_PER_CHECK = 5e-3, SECONDS_PER_INLINED_CHECK = 2e-2,
                    SECONDS_PER_INSTRUCTION = 1e-4, SECONDS_PER_STEP = 2e-10;
/* A shorter compilation is not put off, and a longer launch is not tried. */
static const double NOTICEABLE_SECONDS = 0.4, LONGEST_TRY_SECONDS = 0.5;

enum { PATIENCE_MILLISECONDS = 100 };

static double compile_seconds(const struct check_plan *plan, const struct check_proof *proof) {
    return proof->need_count *
               (plan->forbids_calls ? SECONDS_PER_INLINED_CHECK : SECONDS_PER_CHECK) +
           plan->flat.function.instruction_count * SECONDS_PER_INSTRUCTION;
}

bool deferral_is_open(const struct deferral *deferral, const struct check_plan *plan,
                      const struct check_proof *proof, const struct launch *launch,
                      CUstream stream) {
    double steps = (double)launch_volume(launch->grid) * (double)launch_volume(launch->block) *
                   plan->flat.function.instruction_count;
    return stream && !deferral->is_over && !settings_get()->general_checks &&
           compile_seconds(plan, proof) > NOTICEABLE_SECONDS &&
           steps * SECONDS_PER_STEP < LONGEST_TRY_SECONDS && !order_has_held_streams();
}

bool deferral_clears(struct deferral *deferral, const struct check_plan *plan,
                     const struct check_proof *proof, struct launch *launch, CUfunction handle,
                     CUstream stream) {
    OWN_CALLS(launch->context);
    uint64_t started = channel_clock();
    bool is_clear =
        own_wait(stream, own_deadline(PATIENCE_MILLISECONDS)) == CUDA_SUCCESS &&
        replay_clears_bounds(launch, handle, plan->module, plan->kernel, LONGEST_TRY_SECONDS);
    deferral->spent_nanoseconds += channel_clock() - started;
    if (!is_clear || (double)deferral->spent_nanoseconds / 1e9 > compile_seconds(plan, proof))
        deferral->is_over = true;
    return is_clear;
}
