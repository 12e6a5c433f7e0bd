/* Why a call refused to free something: `invalid-free`. */
#pragma once

#include "ledger/call.h"

enum free_kind { FREE_DEVICE, FREE_PINNED, FREE_REGISTERED };

/* For a framework that refuses a free without calling the driver. */
void invalid_free_explain_refusal(struct call *call, uint64_t address);
/* For a call that failed. Leaves it unexplained if the address is not at fault. */
void invalid_free_explain(struct call *call, uint64_t address, enum free_kind kind);
