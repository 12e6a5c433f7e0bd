/* Checks kernels on a real GPU. A launch whose accesses are all proved safe runs the program's own
 * kernel; any other runs a twin that checks the rest. */
#pragma once

#include "ledger/launch.h"

/* Makes the launch, through launch_forward(), and leaves its result in the call. Returns null if
 * the kernel runs with checks, or else the reason why it ran untouched. Faults go to
 * faults_report() (checks/kernel/faults.h) whenever they come to light. */
const char *instrumented_launch(struct call *call, const struct launch_request *request,
                                struct launch *launch);
/* After that, tells the stream order of the launch, with a sample of what it surely touches. */
void instrumented_record_order(struct call *call, CUstream stream, const struct launch *launch);

/* Reports the faults of launches that have ended. Call it after waiting for them. */
void instrumented_collect(void);
/* These bracket every call, so that faults are reported at the first chance, and before their
 * context goes. */
void instrumented_before_call(const struct call *call);
void instrumented_after_call(const struct call *call);
