/* The exported driver API, generated from the same table as ledger/api.h. */
#pragma once

#include "ledger/api.h"

extern void *const exports_by_id[API_COUNT];
