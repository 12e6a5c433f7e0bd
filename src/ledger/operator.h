/* One call of a framework's operator, as its adapter described it (adapter_operators.h). */
#pragma once

#include "ledger/adapter_operators.h"
#include "ledger/work.h"

struct operand {
    unsigned access; /* enum cuwhy_access */
    const char *name;
    const struct value_type *type;
    uint64_t address;
    uint64_t extent; /* From its first byte to just past its last; 0 if it is empty. */
    uint32_t rank;
    const int64_t *shape, *strides;
    uint32_t address_word; /* Where the address stands among the operator's words. */
};

struct guard {
    enum cuwhy_guard_kind kind;
    const struct operand *values, *target; /* The target may be null. */
    int axis;
    int64_t limit, extra;
};

struct operator_call {
    atomic_uint references;
    const char *name; /* Lasts for ever. */
    unsigned flags;   /* enum cuwhy_operator_flag */
    CUdevice device;
    CUstream stream;
    int64_t token;
    const struct site *site;
    /* Null, or where the backward pass began that it is part of. `site` is then the forward line.
     */
    const struct site *backward_site;
    struct operand *operands;
    struct guard *guards;
    uint32_t operand_count, guard_count, word_count;
    int64_t words[];
};

/* Null if the words are malformed. Takes the caller's line, so hold no lock. */
struct operator_call *operator_create(const int64_t *words, uint32_t word_count);
/* Both are thread-safe, and take null. */
struct operator_call *operator_retain(struct operator_call *op);
void operator_release(struct operator_call *op);

/* On a card, an operator that is being captured belongs to this thread's next launch. The first
 * retains it and takes null, and the second hands it over. */
void operator_await_launch(struct operator_call *op);
struct operator_call *operator_take_awaiting(void);

/* Complete, and with the spans of the operands that are touched whole, if those are wanted. */
struct work *work_of_operator(const struct operator_call *op, bool wants_spans);

/* Null for a number that cuwhy_name() never gave. */
const char *operator_name_of(uint64_t number);
