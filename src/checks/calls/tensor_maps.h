/* The rule that a refused tensor map breaks, and a map that reaches past its allocation. */
#pragma once

#include "ledger/call.h"
#include "ledger/tensor_maps.h"

/* After a failed call. `unreadable` names a pointer that leads nowhere, or is null. */
void tensor_maps_explain(struct call *call, const struct tensor_map *map, const char *unreadable);
void tensor_maps_explain_address(struct call *call, uint64_t address);
/* After one that succeeded. It only speaks where the executor will not see the copies. */
void tensor_maps_check_reach(struct call *call, const struct tensor_map *map);

/* "40 rows of 50 float32, 208 bytes apart" */
const char *tensor_maps_describe(struct finding *finding, const struct tensor_map *map);
/* Sets the fix for a map whose tensor is larger than the `room` from its address on. */
void tensor_maps_fix_reach(struct finding *finding, const struct tensor_map *map, uint64_t room);
