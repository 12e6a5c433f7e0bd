/* Follows bits that were read from unwritten memory, or shuffled from a lane that was not there,
 * until they matter: they decide a branch or an address, or something computed from them is stored
 * to global memory. A value with no such bits costs nothing. */
#pragma once

#include "exec/run/block.h"

struct lane_access;

struct taint {
    uint64_t bits;
    /* Where they came from. */
    const struct op *op;
    const struct call_chain *chain;
    const struct exec_object *object; /* Null for a shuffle. */
    union {
        uint64_t address;
        struct {
            uint32_t mask, present, source;
        } shuffle;
    };
    uint16_t lane;
    bool overwrote; /* In memory: the place had held a clean value. */
    bool computed;  /* They are no longer a mere copy. */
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

void taint_clear(struct value *value, const struct mask *lanes);
/* For the active threads. */
void taint_copy(struct block *block, struct value *to, const struct value *from);

/* Writing a value clears its taint, so an op stages its results' taints and commits them last. */
void taint_stage(struct block *block, struct value *value, unsigned lane,
                 const struct taint *taint);
void taint_stage_computation(struct block *block, const struct op *op);
void taint_stage_load(struct block *block, const struct lane_access *access,
                      const struct exec_object *object);
void taint_commit(struct block *block);

/* Reports the active threads whose value is tainted, and then counts those as clean. */
void taint_report_use(struct block *block, const struct op *op, struct value *value, int use);
/* For a store of a tainted value, in place of marking the bytes written. */
void taint_store(struct block *block, const struct lane_access *access,
                 const struct exec_object *object);
/* Before an atomic with a tainted operand, or on unwritten memory. */
void taint_atomic(struct block *block, const struct lane_access *access,
                  const struct exec_object *object);
void taint_copy_memory(struct block *block, const struct lane_access *to,
                       const struct exec_object *written, const struct lane_access *from,
                       const struct exec_object *read);
void taint_forget_stored(struct block *block);
