/* Where a launch meets the machinery of questions.h. */
#pragma once

#include "exec/run/worker.h"

/* The flags of events.h that the launch's questions need. */
unsigned explain_choose_observers(const struct exec_launch *launch);
/* A rerun is of one block only, with the rest of its cluster. */
void explain_choose_blocks(struct exec_run *run);
/* Once the faults are collected, and while the memory is as the launch left it: gives them their
 * trails, adds the NaNs that were made, and answers the watches. */
void explain_launch(struct exec_run *run, struct exec_result *result);
