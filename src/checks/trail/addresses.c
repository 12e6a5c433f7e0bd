/* From the arithmetic of an address back to the index that the user wrote. */
#include "base/heap.h"
#include "checks/trail/trail.h"

#include <string.h>

static bool is_integer(const struct trace_step *step) {
    return !trace_format_of(step->type) && !trace_format_of(step->operand_type);
}

static bool is_sum(const struct trace_step *step) {
    return step->operation == TRACE_ADD ||
           (step->operation == TRACE_OR && !(step->operands[0] & step->operands[1]));
}

static int64_t number_of(const struct trace_step *step) {
    return trace_integer(step->value, step->type);
}

/* A made-up step, at the line and the time of `beside`. */
static const struct trace_step *make(struct trail *trail, const struct trace_step *beside,
                                     enum trace_operation operation, int64_t value,
                                     const struct trace_step *a, const struct trace_step *b) {
    struct trace_step step = {operation,
                              PTX_S64,
                              PTX_S64,
                              .source_count = !!a + !!b,
                              .number = beside->number,
                              .at = operation == TRACE_LITERAL ? NULL : beside->at,
                              .value = (uint64_t)value,
                              .operands = {a ? number_of(a) : 0, b ? number_of(b) : 0},
                              .sources = {a, b}};
    if (operation == TRACE_CONVERT)
        step.operand_type = PTX_U32;
    return arena_copy(&trail->finding->arena, &step, sizeof step);
}

static const struct trace_step *literal(struct trail *trail, const struct trace_step *beside,
                                        int64_t value) {
    return make(trail, beside, TRACE_LITERAL, value, NULL, NULL);
}

/* A factor of a wide product may be taken as unsigned. */
static const struct trace_step *factor_of(struct trail *trail, const struct trace_step *product,
                                          unsigned index) {
    const struct trace_step *factor = product->sources[index];
    if (!factor || product->operand_type != PTX_U32 || ptx_type_size(product->type) != 8 ||
        number_of(factor) >= 0)
        return factor;
    return make(trail, product, TRACE_CONVERT, (uint32_t)factor->value, factor, NULL);
}

static bool add_term(struct trail *trail, struct address_sum *sum, const struct trace_step *step,
                     uint64_t scale) {
    if (!step)
        return false;
    if (step->operation == TRACE_LITERAL) {
        sum->constant = (int64_t)((uint64_t)sum->constant + (uint64_t)number_of(step) * scale);
        return true;
    }
    bool scales = is_integer(step) && trace_is_literal(step->sources[1]) && scale == 1;
    if (scales && step->operation == TRACE_SHIFT_LEFT && step->operands[1] < 63)
        return add_term(trail, sum, step->sources[0], 1ull << step->operands[1]);
    if (scales && step->operation == TRACE_MULTIPLY && step->operands[1] != 1)
        return add_term(trail, sum, factor_of(trail, step, 0),
                        (uint64_t)number_of(step->sources[1]));
    unsigned at = 0;
    while (at < sum->count && sum->terms[at].step != step)
        at++;
    if (at == COUNT_OF(sum->terms))
        return false;
    sum->count += at == sum->count;
    sum->terms[at] = (struct address_term){step, (int64_t)((uint64_t)sum->terms[at].scale + scale)};
    return true;
}

static bool add_product(struct trail *trail, struct address_sum *sum,
                        const struct trace_step *step) {
    const struct trace_step *a = factor_of(trail, step, 0), *b = factor_of(trail, step, 1);
    if (!a || !b)
        return false;
    if (trace_is_literal(b))
        return add_term(trail, sum, a, (uint64_t)number_of(b));
    int64_t product = (int64_t)((uint64_t)number_of(a) * (uint64_t)number_of(b));
    return add_term(trail, sum, make(trail, step, TRACE_MULTIPLY, product, a, b), 1);
}

bool trail_split_address(struct trail *trail, const struct trace_step *access,
                         struct address_sum *sum) {
    const struct trace_step *step = access->sources[0];
    *sum =
        (struct address_sum){.constant = (int32_t)(access->access->address - access->operands[0])};
    while (step && step->is_pointer && trace_is_computed(step)) {
        bool is_first = step->sources[0] && step->sources[0]->is_pointer;
        unsigned base = step->operation == TRACE_MULTIPLY_ADD ? 2 : !is_first;
        if (base == 2 ? !add_product(trail, sum, step)
                      : !add_term(trail, sum, step->sources[!base],
                                  step->operation == TRACE_SUBTRACT ? UINT64_MAX : 1))
            return false;
        step = step->sources[base];
    }
    sum->pointer = step;
    return step && step->is_pointer;
}

const struct trace_step *trail_index(struct trail *trail, const struct trace_step *access,
                                     const struct address_sum *sum, uint32_t item_size,
                                     bool *is_in_bytes) {
    int64_t unit = item_size ? item_size : 1;
    for (unsigned i = 0; i < sum->count; i++)
        unit = sum->terms[i].scale % unit ? 1 : unit;
    *is_in_bytes = unit != item_size;
    const struct trace_step *index = NULL;
    for (unsigned i = sum->count; i--;) {
        const struct trace_step *term = sum->terms[i].step;
        int64_t scale = sum->terms[i].scale / unit;
        if (scale != 1)
            term = make(trail, access, TRACE_MULTIPLY,
                        (int64_t)((uint64_t)number_of(term) * (uint64_t)scale), term,
                        literal(trail, access, scale));
        index = !index ? term
                       : make(trail, access, TRACE_ADD,
                              (int64_t)((uint64_t)number_of(index) + (uint64_t)number_of(term)),
                              index, term);
    }
    int64_t rest = (sum->constant - (sum->constant < 0 ? unit - 1 : 0)) / unit;
    if (!index || !rest)
        return index;
    return make(trail, access, TRACE_ADD, (int64_t)((uint64_t)number_of(index) + (uint64_t)rest),
                index, literal(trail, access, rest));
}

/* ---- Overflow ---- */

struct evaluation {
    struct trail *trail;
    unsigned visits_left;
};

static bool keeps_low_half(const struct trace_step *step) {
    return step->operation == TRACE_AND && trace_is_literal(step->sources[1]) &&
           step->operands[1] == UINT32_MAX && ptx_type_size(step->type) == 8;
}

/* A compiler loads only half of a pointer that the kernel cuts short at once. */
static __int128 evaluate_given(struct trail *trail, const struct trace_step *step) {
    const struct launch *launch = trail->launch;
    for (size_t i = 0; i < launch->pointers.count && step->operation == TRACE_ARGUMENT; i++) {
        int64_t whole;
        if (launch->pointers.items[i].offset != step->detail || ptx_type_size(step->type) != 4)
            continue;
        memcpy(&whole, launch->bytes + step->detail, sizeof whole);
        trail->wrap = step;
        return trail->unwrapped = whole;
    }
    return number_of(step);
}

static bool is_linear(const struct trace_step *step) {
    enum trace_operation operation = step->operation;
    return trace_is_computed(step) && is_integer(step) &&
           (is_sum(step) || operation == TRACE_SUBTRACT || operation == TRACE_MULTIPLY ||
            operation == TRACE_MULTIPLY_ADD || operation == TRACE_CONVERT || keeps_low_half(step) ||
            (operation == TRACE_SHIFT_LEFT && step->operands[1] < 32));
}

/* With integers that never overflow. */
static __int128 evaluate(struct evaluation *self, const struct trace_step *step) {
    if (!is_linear(step) || !self->visits_left)
        return evaluate_given(self->trail, step);
    self->visits_left--;
    __int128 x[TRACE_MOST_SOURCES] = {0};
    for (unsigned i = 0; i < step->source_count; i++) {
        x[i] = step->sources[i] ? evaluate(self, step->sources[i])
                                : trace_integer(step->operands[i], step->operand_type);
        if (x[i] != (int64_t)x[i])
            return number_of(step);
    }
    __int128 exact =
        is_sum(step)                          ? x[0] + x[1]
        : step->operation == TRACE_SUBTRACT   ? x[0] - x[1]
        : step->operation == TRACE_SHIFT_LEFT ? x[0] * ((int64_t)1 << step->operands[1])
        : step->operation == TRACE_CONVERT || keeps_low_half(step) ? x[0]
                                                                   : x[0] * x[1] + x[2];
    if (exact != number_of(step) && !self->trail->wrap &&
        (ptx_type_size(step->type) < 8 || keeps_low_half(step))) {
        self->trail->wrap = step;
        self->trail->unwrapped = exact;
    }
    return exact;
}

__int128 trail_find_wrap(struct trail *trail, const struct trace_step *access) {
    enum { MOST_VISITS = 256 };
    const struct trace_step *step = access->sources[0];
    bool is_short = access->access && access->access->address != access->operands[0] &&
                    access->access->object.space != PTX_GLOBAL && access->access->object.kind;
    int64_t actual = is_short ? number_of(step) : (int64_t)access->operands[0];
    __int128 lost = evaluate(&(struct evaluation){trail, MOST_VISITS}, step) - actual;
    if (!lost)
        trail->wrap = NULL;
    return trail->wrap ? lost : 0;
}

bool trail_wrap_is_cut(const struct trail *trail) {
    enum trace_operation operation = trail->wrap->operation;
    return operation == TRACE_CONVERT || operation == TRACE_ARGUMENT || operation == TRACE_AND;
}

unsigned trail_wrap_width(const struct trail *trail) {
    return keeps_low_half(trail->wrap) ? 32 : 8 * ptx_type_size(trail->wrap->type);
}
