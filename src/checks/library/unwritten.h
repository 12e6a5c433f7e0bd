/* An input of a library's call that nothing has written. */
#pragma once

#include "ledger/library_work.h"

/* `bytes` of the `total` that it reads, from `first` on, were never written. Needs a pin. */
void library_report_unwritten(struct library_work *work, const struct library_operand *operand,
                              uint64_t first, uint64_t bytes, uint64_t total);
