/* Guards on a card. A small kernel looks at an operator's values just before the operator does, and
 * leaves any that break a guard in host memory, to be read once the context has died of them. */
#pragma once

#include "ledger/suspects.h"

enum { GUARD_MOST_AXES = 6 };

/* The launch of one guard. It points into itself, so it must stay where it was prepared. */
struct guard_launch {
    CUDA_KERNEL_NODE_PARAMS node;
    void *parameters[1];
    struct guard_arguments {
        uint64_t records, tag, address, count, size;
        uint64_t unused_bits; /* To shift out and in again, for a value's sign. */
        uint64_t low, width, ignored;
        uint64_t rank, axes[GUARD_MOST_AXES][2]; /* Sizes and strides in bytes, the last first. */
    } arguments;
};

/* In the context, which is current. False if there is nothing to launch. With `is_kept`, the guard
 * is remembered until guard_kernel_forget() is given its tag, and otherwise only for a while. */
bool guard_kernel_prepare(struct context *context, struct operator_call *op,
                          const struct guard *guard, bool is_kept, struct guard_launch *launch);
void guard_kernel_forget(uint64_t tag);

/* For struct backend. */
unsigned guard_kernel_begin_operator(struct operator_call *op, struct work *work, int64_t *words);
void guard_kernel_find_violation(const struct context *context, struct suspects *suspects);
void guard_kernel_end_context(struct context *context);
