/* `out-of-memory`: what was asked, what is free, and who holds the rest. */
#pragma once

#include "ledger/call.h"
#include "ledger/ledger.h"

/* `size` is 0 where it is not known. */
void out_of_memory_report(struct call *call, enum allocation_kind kind, uint64_t size);
/* Withdraws this thread's finding if the allocation shows that the program has recovered: it
 * is from the same line, or at least as large as the one that failed. */
void out_of_memory_note_success(struct call *call, uint64_t size);
/* Call before work_start(), so that the last faults are known by the time that this acts at exit.
 */
void out_of_memory_start(void);
