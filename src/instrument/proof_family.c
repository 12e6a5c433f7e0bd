#include "instrument/proof_family.h"

#include "base/heap.h"
#include "base/map.h"

/* These bound the time and the memory that a family can cost. */
enum { MOST_SAMPLES = 16, MOST_OUTCOMES = 64, EAGER_DOUBTS = 16, MOST_WORK = 8000000 };

/* What is worked out anew when a sample is added. */
struct conditions {
    struct arena arena;
    VECTOR(uint32_t) points;     /* That the common proof leaves. */
    VECTOR(struct range) ranges; /* Two for each. */
    struct formula_program *program;
    uint8_t *outcome;       /* What each of the points needs, in the latest launch. */
    struct name_map proofs; /* By outcome. */
};

struct proof_family {
    const struct shape_layout *layout;
    const int64_t *shape;
    const struct check_proof *common;
    struct arena arena;
    const int64_t *samples[MOST_SAMPLES];
    size_t sample_count;
    uint64_t doubts; /* Launches that were left with checks. */
    struct conditions conditions;
};

struct proof_family *proof_family_create(const struct shape_layout *layout, const int64_t *shape,
                                         const struct check_proof *common) {
    struct proof_family *family = HEAP_NEW(struct proof_family);
    *family = (struct proof_family){.layout = layout, .shape = shape, .common = common};
    return family;
}

static void clear_conditions(struct conditions *conditions) {
    VECTOR_FREE(&conditions->points);
    VECTOR_FREE(&conditions->ranges);
    name_map_free(&conditions->proofs);
    arena_free(&conditions->arena);
    *conditions = (struct conditions){0};
}

void proof_family_free(struct proof_family *family) {
    clear_conditions(&family->conditions);
    arena_free(&family->arena);
    free(family);
}

/* A point with no formula can still gain from the size of its object. */
static bool may_gain(const struct proof_family *family, uint32_t point,
                     const struct range ranges[2]) {
    const struct check_point *points = family->layout->plan->points;
    bool may = ranges[0].formula || ranges[1].formula;
    for (size_t i = 0; !may && i < family->sample_count; i++)
        may = shape_needs(family->layout, family->samples[i], &points[point],
                          (struct check_reach){ranges[0].known, ranges[1].known}) !=
              family->common->needs[point];
    return may;
}

static void add_points(void *context, uint32_t instruction) {
    struct proof_family *family = context;
    const struct check_plan *plan = family->layout->plan;
    for (uint32_t i = plan->first_point[instruction]; i < plan->first_point[instruction + 1]; i++) {
        if (!family->common->needs[i])
            continue;
        struct range ranges[2];
        shape_ask_ranges(plan, &plan->points[i], ranges);
        if (!may_gain(family, i, ranges))
            continue;
        VECTOR_PUSH(&family->conditions.points, i);
        VECTOR_PUSH(&family->conditions.ranges, ranges[0]);
        VECTOR_PUSH(&family->conditions.ranges, ranges[1]);
    }
}

static void add_sample(struct proof_family *family, const int64_t *shape) {
    family->samples[family->sample_count++] =
        arena_copy(&family->arena, shape, family->layout->length * sizeof *shape);
    const struct check_plan *plan = family->layout->plan;
    struct conditions *conditions = &family->conditions;
    clear_conditions(conditions);
    struct ptx_facts facts = shape_facts(family->layout, family->shape, &conditions->arena);
    facts.formulas = formulas_create(family->samples, family->sample_count);
    if (!ptx_ranges_solve(plan->ranges, &facts, plan->has_point, add_points, family))
        conditions->points.count = conditions->ranges.count = 0;
    conditions->program = formulas_compile(facts.formulas, &conditions->arena,
                                           conditions->ranges.items, conditions->ranges.count);
    conditions->outcome = ARENA_ARRAY(&conditions->arena, uint8_t, conditions->points.count);
    formulas_free(facts.formulas);
}

static const struct check_proof *keep_outcome(struct proof_family *family) {
    struct conditions *conditions = &family->conditions;
    if (conditions->proofs.count == MOST_OUTCOMES)
        return family->common;
    struct check_proof *proof = arena_copy(&family->arena, family->common, sizeof *proof);
    proof->needs = arena_copy(&family->arena, proof->needs, family->layout->plan->point_count);
    for (size_t i = 0; i < conditions->points.count; i++) {
        uint8_t *needs = &proof->needs[conditions->points.items[i]];
        *needs &= conditions->outcome[i];
        proof->need_count -= !*needs;
    }
    name_map_put(&conditions->proofs,
                 arena_copy(&conditions->arena, conditions->outcome, conditions->points.count),
                 conditions->points.count, proof);
    return proof;
}

static const struct check_proof *judge(struct proof_family *family, const int64_t *shape) {
    struct conditions *conditions = &family->conditions;
    const struct interval *results = formula_program_run(conditions->program, shape);
    const struct range *ranges = conditions->ranges.items;
    for (size_t i = 0; i < conditions->points.count; i++, ranges += 2)
        conditions->outcome[i] = shape_needs(
            family->layout, shape, &family->layout->plan->points[conditions->points.items[i]],
            (struct check_reach){results[ranges[0].formula], results[ranges[1].formula]});
    const struct check_proof *known = name_map_get(
        &conditions->proofs, (const char *)conditions->outcome, conditions->points.count);
    return known ? known : keep_outcome(family);
}

/* The formulas may lack a narrowing that no sample needed. So a launch that is left with checks is
 * analysed by itself, at first always and then ever more seldom. */
static bool is_worth_a_sample(struct proof_family *family, const int64_t *shape,
                              const struct check_proof *proof) {
    if (!proof->need_count || family->sample_count == MOST_SAMPLES ||
        ptx_ranges_work(family->layout->plan->ranges) > MOST_WORK)
        return false;
    uint64_t doubts = ++family->doubts;
    if (doubts > EAGER_DOUBTS && doubts & (doubts - 1))
        return false;
    struct arena scratch = {0};
    bool is_better = proof_make(family->layout, shape, &scratch)->need_count < proof->need_count;
    arena_free(&scratch);
    return is_better;
}

const struct check_proof *proof_family_prove(struct proof_family *family, const int64_t *shape) {
    if (!family->common->need_count)
        return family->common;
    const struct check_proof *proof = family->sample_count ? judge(family, shape) : NULL;
    if (proof && !is_worth_a_sample(family, shape, proof))
        return proof;
    add_sample(family, shape);
    return judge(family, shape);
}
