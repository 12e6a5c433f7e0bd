/* Fixes for an index whose last steps show a well-known mistake. */
#include "checks/kernel/index_advice.h"

#include "checks/kernel/guard_advice.h"

#include <inttypes.h>
#include <string.h>

static int64_t number_of(const struct trace_step *step) {
    return trace_integer(step->value, step->type);
}

/* A remainder by a constant is compiled to the number less a multiple of that constant. */
static bool is_negative_remainder(struct trail *trail, const struct trace_step *step,
                                  int64_t length) {
    if (!step || !trace_is_computed(step) || number_of(step) >= 0)
        return false;
    if (step->operation == TRACE_REMAINDER)
        return true;
    bool is_product = step->operation == TRACE_MULTIPLY_ADD;
    int64_t whole = trace_integer(step->operands[is_product ? 2 : 0], step->type);
    return (is_product || step->operation == TRACE_SUBTRACT) && whole < 0 &&
           whole % length == number_of(step) && strchr(trail_source(trail, step->at), '%');
}

static bool fix_remainder(struct fault_report *report, struct trail *trail,
                          const struct trace_step *index, int64_t length) {
    bool is_found = is_negative_remainder(trail, index, length);
    if (index->operation == TRACE_ADD || index->operation == TRACE_MULTIPLY_ADD)
        for (unsigned i = 0; i < index->source_count; i++)
            is_found |= is_negative_remainder(trail, index->sources[i], length);
    if (!is_found || number_of(index) >= 0)
        return false;
    finding_fix(report->finding, "the remainder of a negative number is negative: to wrap around, "
                                 "write (i %% n + n) %% n");
    return true;
}

static bool fix_signed_byte(struct fault_report *report, struct trail *trail,
                            const struct trace_step *index, int64_t length) {
    int64_t value = number_of(index);
    if (index->operation != TRACE_LOAD || !index->access->is_valid || index->access->size != 1 ||
        value >= 0 || value + 256 >= length)
        return false;
    finding_fix(report->finding,
                "the bytes of %s are signed, so %" PRId64 " is read as %" PRId64
                ": give them an unsigned type",
                trail_subject(trail, index)->name, value + 256, value);
    return true;
}

/* As when the largest value goes into a histogram. */
static bool fix_top_of_range(struct fault_report *report, const struct trace_step *index,
                             int64_t length) {
    const struct fault *fault = report->fault;
    if (index->operation != TRACE_CONVERT || !trace_format_of(index->operand_type) ||
        trace_real(index->operands[0], index->operand_type) != (double)length ||
        fault->lowest != fault->highest)
        return false;
    finding_fix(report->finding,
                "a value at the very top of the range gives %" PRId64
                ": take the smaller of the index and %" PRId64,
                length, length - 1);
    return true;
}

static bool fix_counter(struct fault_report *report, struct trail *trail,
                        const struct trace_step *index, int64_t length) {
    if (index->operation != TRACE_ATOMIC || !index->access->is_valid || number_of(index) < length)
        return false;
    const struct ptx_mnemonic *update = index->at->instruction->mnemonic;
    if (!ptx_has(update, "add") && !ptx_has(update, "inc"))
        return false;
    finding_fix(
        report->finding,
        "the index is the counter %s: set that to 0 before each %s that starts afresh; if "
        "it did start at 0, make %s longer, or store only where the index is below %" PRId64,
        trail_name(trail, index), index->access->object.space == PTX_SHARED ? "pass" : "launch",
        subject_again(&report->subject), length);
    return true;
}

static bool is_block_index(const struct trace_step *step) {
    return step->operation == TRACE_BLOCK_INDEX;
}

static bool is_from_memory(const struct trace_step *step) {
    return step->access;
}

/* The first block stays inside, and the index grows with the block's. */
static bool fix_grid_index(struct fault_report *report, struct trail *trail) {
    const struct fault *fault = report->fault;
    if (fault->object.space != PTX_SHARED || report->dialect->block_index ||
        !(fault->access.block[0] | fault->access.block[1] | fault->access.block[2]) ||
        !trail_find(trail, is_block_index) || trail_find(trail, is_from_memory))
        return false;
    finding_fix(report->finding,
                "each block has its own %s: index it by the thread's place in the block, as with "
                "%sthreadIdx.x, and not by its place in the grid",
                report->subject.named ? report->subject.name : "shared memory",
                report->dialect->index_prefix);
    return true;
}

/* A test of the index against an argument is there, but its limit is too high. */
static bool fix_limit(struct fault_report *report, struct trail *trail,
                      const struct trace_step *test, const struct trace_step *index,
                      int64_t length) {
    if (test->operation != TRACE_COMPARE || !test->sources[0] || !test->sources[1])
        return false;
    unsigned side = test->sources[1]->operation == TRACE_ARGUMENT;
    const struct trace_step *limit = test->sources[side];
    unsigned outcomes = test->value ? test->detail : TRACE_IF_ANY & ~test->detail;
    bool is_inclusive = outcomes & TRACE_IF_EQUAL;
    const char *name = limit->operation == TRACE_ARGUMENT ? trail_name(trail, limit) : NULL;
    int64_t end = trace_integer(test->operands[side], test->operand_type) + is_inclusive;
    if (!name || test->sources[!side] != index || number_of(index) < length ||
        !(outcomes & (side ? TRACE_IF_LESS : TRACE_IF_GREATER)))
        return false;
    /* A limit that is the number of threads stops none, and is as good as no test. */
    if ((uint64_t)end == launch_volume(report->launch->grid) * launch_volume(report->launch->block))
        return false;
    const char *place = fault_at(report, NULL, test->at);
    if (is_inclusive && end == length + 1)
        finding_fix(report->finding,
                    "the test at %s lets an index that equals %s through: test for index < %s",
                    place, name, name);
    else
        finding_fix(
            report->finding,
            "the test at %s lets the index through, since %s is %s: make that limit %" PRId64
            ", or give %s %" PRId64 " elements%s",
            place, name, trail_operand(trail, test, side), length - is_inclusive,
            subject_again(&report->subject), end,
            report->subject.has_axes && report->subject.rank > 1 ? " along that axis" : "");
    return true;
}

bool index_advice_outside(struct fault_report *report, struct trail *trail,
                          const struct trace_step *index, int64_t length) {
    bool is_found =
        length > 0 &&
        (fix_remainder(report, trail, index, length) ||
         fix_signed_byte(report, trail, index, length) || fix_top_of_range(report, index, length) ||
         fix_counter(report, trail, index, length) || fix_grid_index(report, trail));
    if (is_found)
        report->size_needed = 0;
    for (size_t i = trail->shown.count; report->asks_for_test && length > 0 && !is_found && i--;)
        is_found = fix_limit(report, trail, trail->shown.items[i], index, length);
    return is_found ||
           (report->asks_for_test && length > 0 && guard_advice(report, trail, index, length));
}

static bool is_special(const struct trace_step *step, enum trace_operation operation) {
    return step && step->operation == operation && step->detail == 0;
}

/* What blockIdx.x is multiplied by, in the step's first two sources; else 0. */
static int64_t factor_of_block(const struct trace_step *product) {
    for (unsigned i = 0; i < 2; i++)
        if (is_special(product->sources[i], TRACE_BLOCK_INDEX))
            return trace_integer(product->operands[!i], product->operand_type);
    return 0;
}

/* The k of an index that is blockIdx.x * k + threadIdx.x; else 0. */
static int64_t find_block_step(const struct trace_step *index) {
    if (index->operation == TRACE_MULTIPLY_ADD)
        return is_special(index->sources[2], TRACE_THREAD_INDEX) ? factor_of_block(index) : 0;
    for (unsigned i = 0; i < 2 && index->operation == TRACE_ADD; i++) {
        const struct trace_step *term = index->sources[!i];
        if (!term || !is_special(index->sources[i], TRACE_THREAD_INDEX))
            continue;
        if (term->operation == TRACE_SHIFT_LEFT && term->operands[1] < 31)
            return is_special(term->sources[0], TRACE_BLOCK_INDEX) ? 1 << term->operands[1] : 0;
        return term->operation == TRACE_MULTIPLY ? factor_of_block(term)
                                                 : is_special(term, TRACE_BLOCK_INDEX);
    }
    return 0;
}

bool index_advice_race(struct fault_report *report, const struct trace_step *index) {
    const struct fault *fault = report->fault;
    int64_t step = find_block_step(index), threads = report->launch->block[0];
    if (step <= 0 || step >= threads || fault->access.block[0] == fault->other.block[0] ||
        !access_same_line(&fault->access, &fault->other) || report->dialect->block_index ||
        number_of(index) != (int64_t)fault->other.block[0] * step + fault->other.thread[0])
        return false;
    finding_fix(report->finding,
                "blocks of %" PRId64 " threads start only %" PRId64 " apart in %s: use %s as the "
                "index; if they are meant to overlap, %s",
                threads, step, subject_again(&report->subject), report->dialect->grid_index,
                fault->race.updates ? "use an atomic" : "let only one of them write each element");
    return true;
}
