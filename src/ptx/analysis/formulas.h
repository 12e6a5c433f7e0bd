/* Ranges as formulas in a launch's numbers. The analysis of a family of launches keeps its steps
 * here, and those that lead to what is wanted become a short program, to be run for each launch.
 *
 * A formula holds for every launch of the family. A few sample launches only choose what is worth
 * keeping: a narrowing that changes nothing in any of them is left out. */
#pragma once

#include "base/arena.h"
#include "ptx/analysis/range_rules.h"

struct range {
    struct interval known; /* For the whole family. To use this alone is always sound. */
    uint32_t formula;      /* A sharper one for each launch, or 0. */
};

static inline struct range range_of(struct interval known) {
    return (struct range){known, 0};
}

static inline bool range_equals(struct range a, struct range b) {
    return a.formula == b.formula && interval_equals(a.known, b.known);
}

struct formulas;

/* A sample is a launch's row of numbers. They are borrowed. */
struct formulas *formulas_create(const int64_t *const *samples, size_t sample_count);
void formulas_free(struct formulas *formulas);
/* The number at this place in the row, sign-extended from the width. */
uint32_t formula_of_number(struct formulas *formulas, uint32_t place, unsigned width);
/* Gives 0 where nothing is gained, and once there are too many formulas. */
uint32_t formula_of_step(struct formulas *formulas, struct range_rule rule,
                         const struct range operands[RANGE_OPERANDS]);
struct interval formula_in_sample(const struct formulas *formulas, struct range range,
                                  size_t sample);

/* Not thread-safe. */
struct formula_program;

/* Sets the `formula` of each wanted range to its place among the program's results. */
struct formula_program *formulas_compile(const struct formulas *formulas, struct arena *arena,
                                         struct range *wanted, size_t count);
/* The results last until the next run. */
const struct interval *formula_program_run(struct formula_program *program, const int64_t *numbers);
