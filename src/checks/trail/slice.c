/* Walks back from a value, a line at a time, and keeps the few lines that say most. */
#include "checks/kernel/access.h"
#include "checks/trail/trail.h"

#include <math.h>
#include <string.h>

enum { MOST_SHOWN = 5, MOST_OF_A_LINE = 2, MOST_TESTS = 2, MOST_SENTENCES = 64 };

/* An element is named by its index, so what led to that is left out. */
static unsigned first_followed(const struct trace_step *step) {
    return step->access != NULL;
}

static void collect_slice(struct trail *trail, const struct trace_step *root, trail_steps *all) {
    VECTOR_PUSH(all, root);
    map_put(&trail->slice, (uintptr_t)root, (void *)root);
    for (size_t at = 0; at < all->count; at++)
        for (unsigned i = first_followed(all->items[at]); i < TRACE_MOST_SOURCES; i++) {
            const struct trace_step *source = all->items[at]->sources[i];
            if (!source || map_get(&trail->slice, (uintptr_t)source))
                continue;
            map_put(&trail->slice, (uintptr_t)source, (void *)source);
            VECTOR_PUSH(all, source);
        }
}

const struct trace_step *trail_find(const struct trail *trail,
                                    bool (*test)(const struct trace_step *step)) {
    const struct trace_step *found = NULL;
    for (size_t i = 0; i < trail->slice.capacity; i++) {
        const struct trace_step *step = trail->slice.slots[i].value;
        if (step && (!found || step->number > found->number) && test(step))
            found = step;
    }
    return found;
}

/* A loop's earlier turns would say the same in other numbers. */
static bool repeats(const struct trail *trail, const struct trace_step *step) {
    unsigned on_line = 0;
    for (size_t i = 0; i < trail->shown.count; i++) {
        const struct trace_step *shown = trail->shown.items[i];
        const struct ptx_location *a = shown->at->instruction->location,
                                  *b = step->at->instruction->location;
        bool is_unrolled = a && b && a->column == b->column &&
                           access_same_line(shown->at, step->at) &&
                           shown->operation == step->operation && step->operation != TRACE_COMPARE;
        if ((shown->at->instruction == step->at->instruction || is_unrolled) &&
            shown->number != step->number)
            return true;
        on_line += access_location(step->at) && access_same_line(shown->at, step->at);
    }
    return on_line >= MOST_OF_A_LINE;
}

static bool is_odd(const struct trace_step *step) {
    return trace_format_of(step->type) && !isfinite(trace_real(step->value, step->type));
}

/* The sentence that uses a name gives its value as well. */
static bool says_more(const struct trace_step *step) {
    if (step->operation == TRACE_LOAD)
        return step->access->writer || !step->access->is_valid;
    return step->operation >= TRACE_ADD;
}

static bool is_shown(const struct trail *trail, const struct trace_step *step) {
    for (size_t i = 0; i < trail->shown.count; i++)
        if (trail->shown.items[i] == step)
            return true;
    return false;
}

/* The first turn's inputs, for a step of a loop that has been shown for a later turn. */
static void skip_loop(const struct trace_step *step, trail_steps *open) {
    for (bool goes_on = trace_is_computed(step); goes_on;) {
        goes_on = false;
        for (unsigned i = 0; i < step->source_count && !goes_on; i++) {
            const struct trace_step *source = step->sources[i];
            goes_on = source && source->operation == step->operation &&
                      access_same_line(source->at, step->at);
            step = goes_on ? source : step;
        }
    }
    for (unsigned i = 0; i < step->source_count && trace_is_computed(step); i++)
        if (step->sources[i] && step->sources[i]->at &&
            !access_same_line(step->sources[i]->at, step->at))
            VECTOR_PUSH(open, step->sources[i]);
}

/* What is not finite comes first, and then what is nearest to the root. */
static const struct trace_step *take_next(trail_steps *open) {
    size_t best = 0;
    for (size_t i = open->count; i--;)
        best = is_odd(open->items[i]) ? i : best;
    const struct trace_step *step = open->items[best];
    memmove((void *)&open->items[best], (const void *)&open->items[best + 1],
            (--open->count - best) * sizeof *open->items);
    return step;
}

void trail_slice(struct trail *trail, const struct trace_step *root) {
    trail_steps open = {0};
    collect_slice(trail, root, &open);
    open.count = 1;
    if (trail->wrap && trail->wrap != root)
        VECTOR_PUSH(&open, trail->wrap);
    for (unsigned tried = 0;
         open.count && trail->shown.count < MOST_SHOWN && tried < MOST_SENTENCES; tried++) {
        const struct trace_step *step = take_next(&open);
        if (!step->at || is_shown(trail, step) ||
            (step != root && step != trail->wrap && !says_more(step)))
            continue;
        bool is_users = access_location(step->at) || !access_location(root->at);
        if (step != trail->wrap && repeats(trail, step))
            skip_loop(step, &open);
        else if (trail_sentence(trail, step, &open) && is_users)
            VECTOR_PUSH(&trail->shown, step);
    }
    VECTOR_FREE(&open);
}

/* ---- Tests ---- */

static bool is_about(const struct trail *trail, const struct trace_step *comparison,
                     int64_t index) {
    for (unsigned i = 0; i < 2; i++) {
        const struct trace_step *side = comparison->sources[i];
        bool varies =
            side && (side->operation >= TRACE_ADD || side->operation == TRACE_THREAD_INDEX ||
                     side->operation == TRACE_BLOCK_INDEX);
        if (varies && (map_get(&trail->slice, (uintptr_t)side) ||
                       (index > 1 && trace_integer(side->value, side->type) == index)))
            return true;
    }
    return false;
}

/* Compilers and frameworks add tests of their own, on lines that show none. */
static bool is_written_out(struct trail *trail, const struct trace_step *comparison) {
    const char *line = trail_source(trail, comparison->at);
    for (const char *at = line; (at = strpbrk(at, "<>")); at += 1 + (at[1] == *at))
        if (at[1] != *at && (at == line || at[-1] != '-'))
            return true;
    return strstr(line, "range(");
}

static void add_tests_in(struct trail *trail, const struct trace_step *test, int64_t index,
                         size_t most, unsigned depth) {
    enum { DEEPEST = 4 };
    if (!test || !trace_is_computed(test) || depth > DEEPEST || trail->shown.count >= most)
        return;
    if (test->operation != TRACE_COMPARE) {
        for (unsigned i = 0; i < test->source_count; i++)
            add_tests_in(trail, test->sources[i], index, most, depth + 1);
        return;
    }
    bool orders = test->detail && test->detail != TRACE_IF_EQUAL &&
                  test->detail != (TRACE_IF_LESS | TRACE_IF_GREATER);
    if (orders && is_about(trail, test, index) && !is_shown(trail, test) && !repeats(trail, test) &&
        is_written_out(trail, test))
        VECTOR_PUSH(&trail->shown, test);
}

const struct trace_step *trail_branch_before(const struct trace_step *step,
                                             const struct trace_step *end) {
    enum { FURTHEST = 4096 };
    /* The branch that leads to a TRACE_INDEX is the framework's own check of that index. */
    bool is_frameworks = step->operation == TRACE_INDEX;
    while ((step = step->previous) && end->number - step->number < FURTHEST) {
        if (step->operation == TRACE_BRANCH && !is_frameworks)
            return step;
        is_frameworks =
            step->operation == TRACE_INDEX || (is_frameworks && step->operation != TRACE_BRANCH);
    }
    return NULL;
}

void trail_add_tests(struct trail *trail, const struct trace_step *before, int64_t index) {
    size_t most = trail->shown.count + MOST_TESTS;
    for (const struct trace_step *step = before; (step = trail_branch_before(step, before));)
        add_tests_in(trail, step->sources[0], index, most, 0);
}

static int compare_steps(const void *left, const void *right) {
    const struct trace_step *a = *(const struct trace_step *const *)left,
                            *b = *(const struct trace_step *const *)right;
    return (a->number > b->number) - (a->number < b->number);
}

void trail_show(struct trail *trail, const char *heading) {
    if (!trail->shown.count)
        return;
    trail_steps inputs = {0};
    qsort((void *)trail->shown.items, trail->shown.count, sizeof *trail->shown.items,
          compare_steps);
    finding_note(trail->finding, "%s", heading);
    for (size_t i = 0; i < trail->shown.count; i++)
        if (trail->shown.items[i]->operation == TRACE_COMPARE)
            trail_relation(trail, trail->shown.items[i]); /* For the variables that it names. */
    for (size_t i = 0; i < trail->shown.count; i++) {
        const struct trace_step *step = trail->shown.items[i];
        bool is_test = step->operation == TRACE_COMPARE && step->detail;
        inputs.count = 0;
        const char *text =
            is_test ? TRAIL_FORMAT(trail, "the test finds %s", trail_relation(trail, step))
                    : trail_sentence(trail, step, &inputs);
        const char *merged = trail_merged_place(trail, step, &inputs);
        if (merged)
            text = TRAIL_FORMAT(trail, "%s, with the work of %s", text, merged);
        finding_step(trail->finding, trail_place(trail, step->at), text);
    }
    VECTOR_FREE(&inputs);
}
