/* Which launch failed. Each stream's unfinished launches are kept in a log, and now and then the
 * stream writes how far it has come into host memory, which outlives the context. */
#pragma once

#include "driver/graphs/plan.h"
#include "ledger/suspects.h"

/* For struct backend. */
void breadcrumbs_before_launch(struct launch_mark *mark);
void breadcrumbs_after_launch(const struct launch_mark *mark, const struct work *work);
void breadcrumbs_find_suspects(struct context *context, struct suspects *suspects);
void breadcrumbs_end_context(struct context *context);

/* A counter for a graph's own breadcrumbs, which is never reused. Null if there is none left. */
const uint32_t *breadcrumbs_take_counter(struct context *context, CUdeviceptr *on_device);
