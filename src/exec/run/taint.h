/* Follows undefined bits through registers, such as those that were read from unwritten memory or
 * shuffled from a lane that was not there. Observers put them in, and are told when they decide a
 * branch or an address. A value with no such bits costs nothing. */
#pragma once

#include "exec/run/block.h"

struct taint {
    uint64_t bits;
    /* Where they came from. */
    const struct op *op;
    const struct call_chain *chain;
    const struct exec_object *object; /* Null for a shuffle or a variable. */
    union {
        uint64_t address;
        struct {
            uint32_t mask, present, source;
        } shuffle;
    };
    uint16_t lane;
    bool is_variable; /* Of an unset one. `op` is then the first to compute from it, or null. */
    bool overwrote;   /* In memory: the place had held a clean value. */
    bool computed;    /* They are no longer a mere copy. */
};

struct taints {
    struct mask lanes; /* The entries that are valid. */
    struct taint entries[];
};

struct staged_taint {
    struct value *value;
    unsigned lane;
    struct taint taint;
};

static inline const struct taint *taint_of(const struct value *value, unsigned lane) {
    return value->tainted && mask_has(&value->taints->lanes, lane) ? &value->taints->entries[lane]
                                                                   : NULL;
}

static inline uint64_t taint_low_bytes(unsigned size) {
    return size >= 8 ? UINT64_MAX : ((uint64_t)1 << 8 * size) - 1;
}

void taint_clear(struct value *value, const struct mask *lanes);
/* For the active threads. */
void taint_copy(struct block *block, struct value *to, const struct value *from);

/* Writing a value clears its taint, so an op stages its results' taints and commits them last. */
void taint_stage(struct block *block, struct value *value, unsigned lane,
                 const struct taint *taint);
void taint_stage_computation(struct block *block, const struct op *op);
void taint_commit(struct block *block);

/* Tells the observers of the active threads whose value is tainted, then counts those as clean. */
void taint_report_use(struct block *block, const struct op *op, struct value *value,
                      enum fault_use use);
