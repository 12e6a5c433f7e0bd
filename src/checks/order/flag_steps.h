/* The steps that have not passed, by the flag in memory that each waits on or writes. A step must
 * still have its work when it is removed. All of this needs LOCK_ORDER. */
#pragma once

#include "checks/order/steps.h"

/* These do nothing for a step that has no such flag. */
void flag_steps_add_waiter(struct order_step *step);
void flag_steps_remove_waiter(struct order_step *step);
void flag_steps_add_writer(struct order_step *step);
void flag_steps_remove_writer(struct order_step *step);

/* The first whose tick is higher than the given one, or null. */
struct order_step *flag_steps_next_waiter(uint64_t address, uint64_t tick);
struct order_step *flag_steps_next_writer(uint64_t address, uint64_t tick);
