/* On a real GPU, runs a launch on the executor first, from a copy of the memory that it can reach,
 * to find the races, unwritten reads and barrier faults that the card cannot show. */
#pragma once

#include "checks/questions/questions.h"
#include "ledger/work.h"

enum {
    REPLAY_LAUNCHES = 3,          /* Of each kernel. */
    REPLAY_MEBIBYTES = 256,       /* Copied for one launch. */
    REPLAY_BOUNDS_MEBIBYTES = 64, /* The same, for its bounds alone. */
    REPLAY_SECONDS = 10,          /* For one launch. */
    REPLAY_TOTAL_SECONDS = 120    /* For the process. */
};

struct replay;

/* Whether the selected checks need replays, and this kernel has any left. */
bool replay_is_due(const struct launch *launch);
/* A launch that was due cannot be replayed, because its stream stays busy. */
void replay_skip(struct kernel *kernel);
/* Call before the launch, once its stream is idle. Null if it could not be replayed, which the user
 * is then told. Otherwise it takes over the inquiry, which may be null. */
struct replay *replay_run(const struct launch_request *request, struct launch *launch,
                          struct launch_inquiry *inquiry);
/* Call once the card has answered, with the launch's work if it accepted. This then reports the
 * faults and gives the work its spans. Frees the replay. */
void replay_finish(struct replay *replay, struct work *work);

/* Whether the launch runs to its end on the executor, in this time and with no invalid access. It
 * reports nothing. Call it before the launch, with its stream idle, among own calls. */
bool replay_clears_bounds(struct launch *launch, CUfunction handle, const struct ptx_module *ptx,
                          const struct ptx_function *kernel, double seconds);

/* The launch as the executor takes it, with no checks and no limit on time. */
struct exec_launch replay_describe(const struct launch *launch, const struct ptx_function *kernel,
                                   struct exec_memory *memory, struct exec_module *module);
