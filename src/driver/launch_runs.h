/* Launches that are only counted and logged: those of stock kernels, whose arguments are not looked
 * into. A *run* is a thread's launches of them on one stream, with no other call between. Nothing
 * can wait for a part of a run, so it is one piece of work. */
#pragma once

#include "ledger/work.h"

/* Takes null. */
bool launch_is_only_counted(struct kernel *kernel);
const struct site *launch_site_of_counted(void);
/* Counts a launch that cuwhy knows only by name, and gives its work. */
struct work *launch_work_by_name(struct call *call, const char *name);

/* Call before the work is submitted, and give the answer to launch_run_begin() after it. */
uint64_t launch_runs_epoch(void);
void launch_run_begin(CUstream handle, const struct work *work, uint64_t epoch);
/* False unless the launch has been made, as part of the thread's run. One that the driver refuses
 * is to be made again, and explained. The call may be brief. */
bool launch_run_continue(struct call *call, const struct launch_request *request, CUstream handle);
/* Whether this thread has a run on the stream. Work that only takes its turn there can be part of
 * it, by setting `keeps_epoch`. */
bool launch_run_goes_on(CUstream handle);
/* For each call that may order work, or change what a stream's handle stands for. */
void launch_runs_end(void);
