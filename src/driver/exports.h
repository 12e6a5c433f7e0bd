/* The exported driver API, generated from the same table as api/table.h. */
#pragma once

#include "api/table.h"

extern void *const exports_by_id[API_COUNT];
