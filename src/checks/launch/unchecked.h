/* What can be said of a kernel that runs on a card with no checks inside it. */
#pragma once

#include "ledger/launch.h"

/* Reports arguments that point to freed memory. A checked kernel reports the access instead. */
void unchecked_report_freed_arguments(const struct launch *launch);
/* No checked kernel sees where a tensor copy goes in global memory. `offset` is the map's. */
void unchecked_report_freed_map(const struct launch *launch, uint32_t offset);
/* The launch's stream had no error before it and gave `error` after it. `host_pointer` is the
 * offset of an argument that leads to ordinary host memory, or -1. */
void unchecked_report_failure(const struct launch *launch, CUresult error, int64_t host_pointer);
