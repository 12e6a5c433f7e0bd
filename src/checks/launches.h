/* A launch that is too large for the card, and the phrases that findings about launches share. */
#pragma once

#include "checks/wording.h"
#include "ledger/launch.h"

/* After a failed launch: reports the limit of the card that it breaks, if there is one. */
void limits_explain_launch(struct call *call, const struct launch_request *request,
                           const struct launch *launch);

/* Likewise, for a block shape that was refused ahead of its launch. */
void limits_explain_block(struct call *call, CUfunction function, const uint32_t block[3]);
/* Likewise, after a call that sets a kernel's attribute. */
void limits_explain_attribute(struct call *call, CUfunction function,
                              CUfunction_attribute attribute, int size);

/* A finding about the launch, with it as the main place. */
struct finding *launches_begin(const struct launch *launch, enum finding_kind kind,
                               enum finding_severity severity);

/* As SPELL, for a launch whose call may be over. */
#define SPELL_LAUNCH(launch, ...)                                  \
    wording_spell_for((launch)->framework, (launch)->from_runtime, \
                      &(const struct spellings){__VA_ARGS__})
/* "(40, 3)", "(1001,)" */
const char *launches_tuple(struct finding *finding, const int64_t *values, uint32_t count);
/* "232" where the extent has one dimension, else "(3, 1)". */
const char *launches_index(struct finding *finding, const uint32_t index[3],
                           const uint32_t extent[3]);

static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

static inline uint64_t volume(const uint32_t extent[3]) {
    return (uint64_t)extent[0] * extent[1] * extent[2];
}
