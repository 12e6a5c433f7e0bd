#include "checks/kernel/guard_advice.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_GUARDS = 8, MOST_STEPS = 256 };

/* A test of whether a part of the index is below an argument. */
struct index_guard {
    const struct trace_step *test, *part;
    const char *limit_name;
    int64_t value, limit;
    int64_t weight; /* What the index gains if the part gains 1. */
    bool is_mask;   /* It belongs to the access itself. */
};

struct guard_search {
    struct trail *trail;
    const struct trace_step *index, *access;
    unsigned steps_left, count;
    struct index_guard guards[MOST_GUARDS];
};

static uint64_t weight_in(struct guard_search *search, const struct trace_step *step,
                          const struct trace_step *part) {
    if (step == part)
        return 1;
    if (!step || !trace_is_computed(step) || step->number < part->number || !search->steps_left)
        return 0;
    search->steps_left--;
    uint64_t weights[TRACE_MOST_SOURCES] = {0}, operands[TRACE_MOST_SOURCES] = {0};
    for (unsigned i = 0; i < step->source_count; i++) {
        weights[i] = weight_in(search, step->sources[i], part);
        operands[i] = (uint64_t)trace_integer(step->operands[i], step->operand_type);
    }
    switch (step->operation) {
    case TRACE_OR: /* As compilers write a sum whose bits do not meet. */
        return operands[0] & operands[1] ? 0 : weights[0] + weights[1];
    case TRACE_ADD:
        return weights[0] + weights[1];
    case TRACE_SUBTRACT:
        return weights[0] - weights[1];
    case TRACE_MULTIPLY:
    case TRACE_MULTIPLY_ADD:
        return weights[0] * operands[1] + weights[1] * operands[0] + weights[2];
    case TRACE_SHIFT_LEFT:
        return operands[1] < 32 ? weights[0] << operands[1] : 0;
    default:
        return 0;
    }
}

static void add_guards(struct guard_search *search, const struct trace_step *branch,
                       const struct trace_step *test, unsigned depth) {
    enum { DEEPEST = 4 };
    if (!test || !trace_is_computed(test) || depth > DEEPEST || search->count == MOST_GUARDS)
        return;
    for (unsigned i = 0; test->operation != TRACE_COMPARE && i < test->source_count; i++)
        add_guards(search, branch, test->sources[i], depth + 1);
    if (test->operation != TRACE_COMPARE || !test->sources[0] || !test->sources[1] ||
        trace_format_of(test->operand_type))
        return;
    unsigned side = test->sources[1]->operation == TRACE_ARGUMENT;
    unsigned below = side ? TRACE_IF_LESS : TRACE_IF_GREATER;
    if (test->sources[side]->operation != TRACE_ARGUMENT ||
        (test->detail != below && test->detail != (TRACE_IF_ANY & ~below)))
        return;
    search->steps_left = MOST_STEPS;
    struct index_guard guard = {
        .test = test,
        .part = test->sources[!side],
        .limit_name = trail_name(search->trail, test->sources[side]),
        .value = trace_integer(test->operands[!side], test->operand_type),
        .limit = trace_integer(test->operands[side], test->operand_type),
        .weight = (int64_t)weight_in(search, search->index, test->sources[!side]),
        .is_mask = branch->at->instruction == search->access->at->instruction};
    if (guard.limit_name && guard.weight > 0 && guard.limit > 0 && search->steps_left &&
        guard.part->operation != TRACE_ARGUMENT && access_location(test->at))
        search->guards[search->count++] = guard;
}

static bool has_any(const char *line, const char *const *words) {
    while (*words && !strstr(line, *words))
        words++;
    return *words;
}

/* The thread is the first that the test should have stopped, and the one before it is inside. */
static bool fix_unheeded(struct fault_report *report, const struct guard_search *search,
                         const struct index_guard *guard, int64_t length) {
    static const char *const loops[] = {"for ", "for(", "while ", "while(", NULL};
    static const char *const joints[] = {"||", "&&", " or ", " and ", NULL};
    int64_t index = trace_integer(search->index->value, search->index->type);
    const char *line = trail_source(search->trail, guard->test->at);
    if (guard->value != guard->limit || index < length || index < guard->weight ||
        index - guard->weight >= length || !strpbrk(line, "<>") || has_any(line, loops))
        return false;
    const char *place = fault_at(report, NULL, guard->test->at);
    bool is_in_c = !strstr(line, " or ") && !strstr(line, " and ");
    if (*SPELL_FOR(report->launch, PHRASE_MASK_ACCESS))
        finding_fix(report->finding,
                    "the test against %s at %s leaves this element out, but this access does not: "
                    "put that test in its mask too%s",
                    guard->limit_name, place, guard->is_mask ? ", joined with & and not |" : "");
    else if (has_any(line, joints))
        finding_fix(report->finding,
                    "this thread is past %s, and the test at %s does not keep it from this line: "
                    "make the access only if each index is below its limit, joined with %s; or "
                    "return if any is not, joined with %s",
                    guard->limit_name, place, is_in_c ? "&&" : "and", is_in_c ? "||" : "or");
    else
        finding_fix(report->finding,
                    "this thread is past %s, as the test at %s finds, but this access is outside "
                    "that test: put it inside",
                    guard->limit_name, place);
    return true;
}

/* An argument with this value that the index depends on, or null. */
static const struct trace_step *find_argument(const struct trail *trail, int64_t value) {
    const struct trace_step *found = NULL;
    for (size_t i = 0; i < trail->slice.capacity; i++) {
        const struct trace_step *step = trail->slice.slots[i].value;
        if (step && step->operation == TRACE_ARGUMENT && !trace_format_of(step->type) &&
            trace_integer(step->value, step->type) == value &&
            (!found || step->number < found->number))
            found = step;
    }
    return found;
}

/* The column's limit and another argument are the array's extents, and the index has only the
 * other in it. */
static bool fix_row_length(struct fault_report *report, struct guard_search *search,
                           const struct index_guard *column, int64_t length) {
    if (column->value >= column->limit || column->limit < 2 || column->weight != 1 ||
        length % column->limit || length / column->limit <= column->limit ||
        find_argument(search->trail, column->limit))
        return false;
    const struct trace_step *rows = find_argument(search->trail, length / column->limit);
    const char *name = rows ? trail_name(search->trail, rows) : NULL;
    search->steps_left = MOST_STEPS;
    if (!name || (int64_t)weight_in(search, search->index, rows) < 2)
        return false;
    finding_fix(report->finding,
                "the index steps by %s, %" PRId64
                ", from row to row, but a row's length is %s, %" PRId64
                ": step by that, or else multiply the other index in its place",
                name, length / column->limit, column->limit_name, column->limit);
    return true;
}

static bool fix_loose_mask(struct fault_report *report, const struct index_guard *guard) {
    if (!guard->is_mask || guard->value >= guard->limit ||
        !*SPELL_FOR(report->launch, PHRASE_MASK_ACCESS))
        return false;
    finding_fix(report->finding,
                "its mask lets this element through: give the mask a test for each axis, and "
                "compare its limits and the offset's strides with the shape of %s",
                subject_again(&report->subject));
    return true;
}

bool guard_advice(struct fault_report *report, struct trail *trail, const struct trace_step *index,
                  int64_t length) {
    struct guard_search search = {trail, index, .access = report->fault->trail.step};
    for (const struct trace_step *step = search.access;
         (step = trail_branch_before(step, search.access));)
        add_guards(&search, step, step->sources[0], 0);
    const struct index_guard *first = search.guards, *end = first + search.count;
    for (const struct index_guard *guard = first; guard < end; guard++)
        if (fix_unheeded(report, &search, guard, length))
            return true;
    for (const struct index_guard *guard = first; guard < end; guard++)
        if (fix_row_length(report, &search, guard, length))
            return true;
    for (const struct index_guard *guard = first; guard < end; guard++)
        if (fix_loose_mask(report, guard))
            return true;
    return false;
}
