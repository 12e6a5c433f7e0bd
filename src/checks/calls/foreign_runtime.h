/* A copy of NVIDIA's runtime that could not be redirected to ours, and so cannot start. */
#pragma once

#include "ledger/call.h"

/* For cuGetExportTable on the virtual GPU. The compilers' libraries ask for tables too, and work
 * without them. */
void foreign_runtime_check(struct call *call, const CUuuid *table_id);
