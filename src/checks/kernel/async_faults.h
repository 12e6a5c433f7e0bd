/* Faults of asynchronous operations, mbarriers and clusters: what their wordings share, and which
 * of them follow from which. */
#pragma once

#include "checks/kernel/fault_wording.h"

enum async_actor {
    ACTOR_THREAD,
    ACTOR_COPY,    /* cp.async */
    ACTOR_LOAD,    /* A bulk copy or a store that completes on an mbarrier. */
    ACTOR_STORE,   /* A bulk copy that completes in a group. */
    ACTOR_PRODUCT, /* wgmma */
};

enum async_actor async_actor_of(const struct fault_access *access);
/* "tensor copy", "wgmma" */
const char *async_operation_name(const struct fault_access *access);
/* "tile[3]", "byte 128 of storage" */
const char *async_element(const struct fault_report *report);
/* "block 3" */
const char *async_block_name(const struct fault_report *report, const uint32_t block[3]);

/* Whether the two faults are one finding. */
bool async_faults_are_one(const struct fault *cause, const struct fault *fault);
/* Whether the other fault, earlier or later, accounts for this one. */
bool async_fault_is_symptom(const struct fault *fault, const struct fault *other);
/* Whether a card's own checks cannot find it, though it is no observer's. */
bool async_fault_needs_replay(const struct fault *fault);

/* These word a fault of a common kind, and give false if it is not of their sort. */
bool fault_word_mbarrier_deadlock(struct fault_report *report);
bool fault_word_copy_bounds(struct fault_report *report);
