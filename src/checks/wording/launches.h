/* The phrases that findings about launches share. */
#pragma once

#include "checks/wording/wording.h"
#include "ledger/launch.h"

/* A finding about the launch, with it as the main place. */
struct finding *launches_begin(const struct launch *launch, enum finding_kind kind,
                               enum finding_severity severity);

/* "(40, 3)", "(1001,)" */
const char *launches_tuple(struct finding *finding, const int64_t *values, uint32_t count);
/* "232" where the extent has one dimension, else "(3, 1)". */
const char *launches_index(struct finding *finding, const uint32_t index[3],
                           const uint32_t extent[3]);
/* One of the slots of a PARAMETER_SHAPED_ARRAY, counted from its first: "x.shape[1]". */
const char *launches_array_field(struct finding *finding, const struct parameter *array,
                                 uint32_t slot);
