#include "instrument/proof_family.h"

#include "base/heap.h"
#include "base/map.h"

/* These bound the time and the memory that a family can cost. */
enum { MOST_SAMPLES = 16, MOST_OUTCOMES = 64, MOST_WORK = 8000000 };

struct family_outcome {
    struct check_proof proof;
    uint64_t launches;
};

/* What is worked out anew when a sample is added. */
struct conditions {
    struct arena arena;
    VECTOR(uint32_t) points;     /* That the common proof leaves. */
    VECTOR(struct range) ranges; /* Two for each. */
    struct formula_program *program;
    uint8_t *needs;           /* What each of the points needs, in the latest launch. */
    struct name_map outcomes; /* By those needs. */
};

struct proof_family {
    const struct shape_layout *layout;
    const int64_t *shape;
    const struct check_proof *common;
    struct arena arena;
    const int64_t *samples[MOST_SAMPLES];
    size_t sample_count;
    struct formulas *formulas; /* While a sample is added. */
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
    name_map_free(&conditions->outcomes);
    arena_free(&conditions->arena);
    *conditions = (struct conditions){0};
}

void proof_family_free(struct proof_family *family) {
    clear_conditions(&family->conditions);
    arena_free(&family->arena);
    free(family);
}

static size_t samples_cleared(const struct proof_family *family, const struct check_point *point,
                              const struct range ranges[2]) {
    size_t count = 0;
    for (size_t i = 0; i < family->sample_count; i++) {
        struct check_reach reach = {formula_in_sample(family->formulas, ranges[0], i),
                                    formula_in_sample(family->formulas, ranges[1], i)};
        count += !shape_needs(family->layout, family->samples[i], point, reach);
    }
    return count;
}

/* The longer formulas are taken only where they clear more samples. */
static void add_point(struct proof_family *family, uint32_t index) {
    const struct check_plan *plan = family->layout->plan;
    const struct check_point *point = &plan->points[index];
    struct range quick[2], thorough[2], *chosen = quick;
    shape_ask_ranges(plan, point, RANGE_QUICK, quick);
    size_t cleared = samples_cleared(family, point, quick);
    if (cleared < family->sample_count && shape_has_object(point)) {
        shape_ask_ranges(plan, point, RANGE_THOROUGH, thorough);
        chosen = samples_cleared(family, point, thorough) > cleared ? thorough : quick;
    }
    VECTOR_PUSH(&family->conditions.points, index);
    VECTOR_PUSH(&family->conditions.ranges, chosen[0]);
    VECTOR_PUSH(&family->conditions.ranges, chosen[1]);
}

static void add_points(void *context, uint32_t instruction) {
    struct proof_family *family = context;
    const struct check_plan *plan = family->layout->plan;
    for (uint32_t i = plan->first_point[instruction]; i < plan->first_point[instruction + 1]; i++) {
        if (family->common->needs[i])
            add_point(family, i);
    }
}

static void add_sample(struct proof_family *family, const int64_t *shape) {
    family->samples[family->sample_count++] =
        arena_copy(&family->arena, shape, family->layout->length * sizeof *shape);
    const struct check_plan *plan = family->layout->plan;
    struct conditions *conditions = &family->conditions;
    clear_conditions(conditions);
    struct ptx_facts facts = shape_facts(family->layout, family->shape, &conditions->arena);
    facts.formulas = family->formulas = formulas_create(family->samples, family->sample_count);
    if (!ptx_ranges_solve(plan->ranges, &facts, plan->has_point, add_points, family))
        conditions->points.count = conditions->ranges.count = 0;
    conditions->program = formulas_compile(facts.formulas, &conditions->arena,
                                           conditions->ranges.items, conditions->ranges.count);
    conditions->needs = ARENA_ARRAY(&conditions->arena, uint8_t, conditions->points.count);
    formulas_free(facts.formulas);
}

static struct family_outcome *keep_outcome(struct proof_family *family) {
    struct conditions *conditions = &family->conditions;
    struct family_outcome *outcome = ARENA_NEW(&family->arena, struct family_outcome);
    struct check_proof *proof = &outcome->proof;
    *proof = *family->common;
    proof->needs = arena_copy(&family->arena, proof->needs, family->layout->plan->point_count);
    for (size_t i = 0; i < conditions->points.count; i++) {
        uint8_t *needs = &proof->needs[conditions->points.items[i]];
        *needs &= conditions->needs[i];
        proof->need_count -= !*needs;
    }
    name_map_put(&conditions->outcomes,
                 arena_copy(&conditions->arena, conditions->needs, conditions->points.count),
                 conditions->points.count, outcome);
    return outcome;
}

/* Null if it is one outcome too many. */
static struct family_outcome *judge(struct proof_family *family, const int64_t *shape) {
    struct conditions *conditions = &family->conditions;
    const struct interval *results = formula_program_run(conditions->program, shape);
    const struct range *ranges = conditions->ranges.items;
    for (size_t i = 0; i < conditions->points.count; i++, ranges += 2)
        conditions->needs[i] = shape_needs(
            family->layout, shape, &family->layout->plan->points[conditions->points.items[i]],
            (struct check_reach){results[ranges[0].formula], results[ranges[1].formula]});
    struct family_outcome *known = name_map_get(
        &conditions->outcomes, (const char *)conditions->needs, conditions->points.count);
    return known || conditions->outcomes.count == MOST_OUTCOMES ? known : keep_outcome(family);
}

/* The formulas may lack a step that no sample needed. So the launches of an outcome that leaves
 * checks are analysed by themselves, ever more seldom. */
static bool is_worth_a_sample(struct proof_family *family, const int64_t *shape,
                              struct family_outcome *outcome) {
    uint64_t launches = ++outcome->launches;
    if (!outcome->proof.need_count || launches & (launches - 1) ||
        family->sample_count == MOST_SAMPLES ||
        ptx_ranges_work(family->layout->plan->ranges) > MOST_WORK)
        return false;
    struct arena scratch = {0};
    uint32_t alone = proof_make(family->layout, shape, &scratch)->need_count;
    arena_free(&scratch);
    return alone < outcome->proof.need_count;
}

const struct check_proof *proof_family_prove(struct proof_family *family, const int64_t *shape) {
    if (!family->common->need_count)
        return family->common;
    struct family_outcome *outcome = family->sample_count ? judge(family, shape) : NULL;
    if (!family->sample_count || (outcome && is_worth_a_sample(family, shape, outcome))) {
        add_sample(family, shape);
        outcome = judge(family, shape);
    }
    return outcome ? &outcome->proof : family->common;
}
