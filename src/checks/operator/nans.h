/* Follows NaNs and infinities from tensor to tensor. An operator's result is always in memory, and
 * PyTorch itself makes NaNs that its next operator masks. So a NaN is reported only once it has
 * been reduced to a single number, or has stayed for long with nothing removing it. */
#pragma once

#include "base/vector.h"
#include "channel/deposits.h"
#include "ledger/survey.h"

struct surveyed_operand {
    struct survey survey; /* Its record is zero if there was nothing to look for. */
    uint64_t serial;      /* Of its block. */
    bool is_result;
    bool is_overwritten; /* So it was surveyed before the operator ran. */
};

/* One operator, with all that was found out about it. */
struct surveyed_operator {
    struct operator_call *op, *more; /* The second has further operands, or is null. */
    unsigned given;                  /* enum cuwhy_given */
    bool is_scaled;
    VECTOR(struct surveyed_operand) operands; /* The inputs, and then the results. */
    struct surveyed_operator *next;
};

typedef VECTOR(struct finding *) nan_findings;

/* These two are called under LOCK_NUMBERS, and add what is to be sent. */
void nans_follow(const struct surveyed_operator *surveyed, nan_findings *findings);
void nans_settle(nan_findings *findings);
/* Likewise, for bytes of a block that have been copied to the host. A copy that gets none of a
 * tensor's NaNs masks them, as an operator would. */
void nans_follow_fetch(uint64_t serial, uint64_t address, uint64_t size, const char *bytes);
/* And for bytes that are overwritten. That masks the latest NaN, unless the host has had it. */
void nans_follow_overwrite(uint64_t serial, uint64_t address, uint64_t size);
/* Call after any of them, under the same lock. */
void nans_deposit(deposit_messages *deposits);
/* Whether any tensor is being followed. Needs no lock. */
bool nans_are_followed(void);
