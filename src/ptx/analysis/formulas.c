#include "ptx/analysis/formulas.h"

#include "base/heap.h"
#include "base/map.h"
#include "base/vector.h"

enum { MOST_FORMULAS = 1 << 16 };

/* It has no padding, since its bytes are a key. */
struct formula {
    enum { FORMULA_CONSTANT, FORMULA_NUMBER, FORMULA_STEP } kind;
    struct range_rule rule; /* Of a number, only the width. */
    union {
        struct interval constant;
        uint32_t place;
        uint32_t operands[RANGE_OPERANDS];
    };
};

_Static_assert(sizeof(struct formula) == 32, "it would have padding");

struct entry {
    struct formula formula;
    uint32_t number;
    struct interval in_sample[];
};

struct formulas {
    struct arena arena;
    const int64_t *const *samples;
    size_t sample_count;
    VECTOR(struct entry *) entries; /* Each follows its operands. The first is null. */
    struct name_map by_formula;
};

struct formula_program {
    struct interval *results; /* The numbers, then the steps, then the constants. */
    struct formula *formulas;
    uint32_t number_count, step_end;
};

struct formulas *formulas_create(const int64_t *const *samples, size_t sample_count) {
    struct formulas *formulas = HEAP_NEW(struct formulas);
    formulas->samples = samples;
    formulas->sample_count = sample_count;
    VECTOR_PUSH(&formulas->entries, NULL);
    return formulas;
}

void formulas_free(struct formulas *formulas) {
    VECTOR_FREE(&formulas->entries);
    name_map_free(&formulas->by_formula);
    arena_free(&formulas->arena);
    free(formulas);
}

static struct interval number_in(const int64_t *numbers, const struct formula *formula) {
    unsigned spare = 64 - formula->rule.width;
    return interval_of((int64_t)((uint64_t)numbers[formula->place] << spare) >> spare);
}

static struct interval evaluate(const struct formulas *formulas, const struct formula *formula,
                                size_t sample) {
    if (formula->kind == FORMULA_CONSTANT)
        return formula->constant;
    if (formula->kind == FORMULA_NUMBER)
        return number_in(formulas->samples[sample], formula);
    const struct interval *operands[RANGE_OPERANDS];
    for (unsigned i = 0; i < RANGE_OPERANDS; i++)
        operands[i] = &formulas->entries.items[formula->operands[i]]->in_sample[sample];
    return range_rule_apply(formula->rule, operands);
}

static const struct entry *enter(struct formulas *formulas, const struct formula *formula) {
    struct entry *entry =
        name_map_get(&formulas->by_formula, (const char *)formula, sizeof *formula);
    if (entry)
        return entry;
    entry = arena_allocate(&formulas->arena,
                           sizeof *entry + formulas->sample_count * sizeof *entry->in_sample);
    entry->formula = *formula;
    entry->number = (uint32_t)formulas->entries.count;
    for (size_t i = 0; i < formulas->sample_count; i++)
        entry->in_sample[i] = evaluate(formulas, formula, i);
    VECTOR_PUSH(&formulas->entries, entry);
    name_map_put(&formulas->by_formula, (const char *)&entry->formula, sizeof *formula, entry);
    return entry;
}

uint32_t formula_of_number(struct formulas *formulas, uint32_t place, unsigned width) {
    struct formula formula = {FORMULA_NUMBER, {.width = (uint8_t)width}, .constant = {0}};
    formula.place = place;
    return enter(formulas, &formula)->number;
}

static bool agree_in_samples(const struct formulas *formulas, const struct entry *entry,
                             uint32_t other) {
    for (size_t i = 0; i < formulas->sample_count; i++) {
        if (!interval_equals(entry->in_sample[i], formulas->entries.items[other]->in_sample[i]))
            return false;
    }
    return true;
}

uint32_t formula_of_step(struct formulas *formulas, struct range_rule rule,
                         const struct range operands[RANGE_OPERANDS]) {
    if (formulas->entries.count >= MOST_FORMULAS)
        return 0;
    struct formula formula = {FORMULA_STEP, rule, .constant = {0}};
    for (unsigned i = 0; i < RANGE_OPERANDS; i++)
        formula.operands[i] =
            operands[i].formula
                ?: enter(formulas, &(struct formula){.constant = operands[i].known})->number;
    const struct entry *entry = enter(formulas, &formula);
    if (range_rule_narrows(rule) && agree_in_samples(formulas, entry, formula.operands[0]))
        return operands[0].formula;
    if (rule.code == RANGE_MEET && agree_in_samples(formulas, entry, formula.operands[1]))
        return operands[1].formula;
    return entry->number;
}

struct interval formula_in_sample(const struct formulas *formulas, struct range range,
                                  size_t sample) {
    return range.formula ? formulas->entries.items[range.formula]->in_sample[sample] : range.known;
}

/* ---- Programs ---- */

static bool *find_used(const struct formulas *formulas, const struct range *wanted, size_t count) {
    bool *is_used = HEAP_ARRAY(bool, formulas->entries.count);
    for (size_t i = 0; i < count; i++)
        is_used[wanted[i].formula] = true;
    for (size_t i = formulas->entries.count; --i;) {
        const struct formula *formula = &formulas->entries.items[i]->formula;
        for (unsigned j = 0; is_used[i] && formula->kind == FORMULA_STEP && j < RANGE_OPERANDS; j++)
            is_used[formula->operands[j]] = true;
    }
    return is_used;
}

typedef VECTOR(struct formula) formula_list;

/* Gives the new length of the list. */
static uint32_t add_kind(formula_list *list, const struct formulas *formulas, unsigned kind,
                         const bool *is_used, uint32_t *place_of) {
    for (size_t i = 1; i < formulas->entries.count; i++) {
        if (!is_used[i] || formulas->entries.items[i]->formula.kind != kind)
            continue;
        place_of[i] = (uint32_t)list->count;
        VECTOR_PUSH(list, formulas->entries.items[i]->formula);
    }
    return (uint32_t)list->count;
}

struct formula_program *formulas_compile(const struct formulas *formulas, struct arena *arena,
                                         struct range *wanted, size_t count) {
    bool *is_used = find_used(formulas, wanted, count);
    uint32_t *place_of = HEAP_ARRAY(uint32_t, formulas->entries.count);
    struct formula_program *program = ARENA_NEW(arena, struct formula_program);
    formula_list list = {0};
    program->number_count = add_kind(&list, formulas, FORMULA_NUMBER, is_used, place_of);
    program->step_end = add_kind(&list, formulas, FORMULA_STEP, is_used, place_of);
    add_kind(&list, formulas, FORMULA_CONSTANT, is_used, place_of);
    for (size_t i = 0; i < count; i++) {
        if (!wanted[i].formula)
            VECTOR_PUSH(&list, (struct formula){.constant = wanted[i].known});
        wanted[i].formula =
            wanted[i].formula ? place_of[wanted[i].formula] : (uint32_t)list.count - 1;
    }
    program->formulas = arena_copy(arena, list.items, program->step_end * sizeof *list.items);
    for (uint32_t i = program->number_count; i < program->step_end; i++)
        for (unsigned j = 0; j < RANGE_OPERANDS; j++)
            program->formulas[i].operands[j] = place_of[program->formulas[i].operands[j]];
    program->results = ARENA_ARRAY(arena, struct interval, list.count);
    for (size_t i = program->step_end; i < list.count; i++)
        program->results[i] = list.items[i].constant;
    VECTOR_FREE(&list);
    free(place_of);
    free(is_used);
    return program;
}

const struct interval *formula_program_run(struct formula_program *program,
                                           const int64_t *numbers) {
    struct interval *results = program->results;
    for (uint32_t i = 0; i < program->number_count; i++)
        results[i] = number_in(numbers, &program->formulas[i]);
    for (uint32_t i = program->number_count; i < program->step_end; i++) {
        const uint32_t *at = program->formulas[i].operands;
        const struct interval *operands[] = {&results[at[0]], &results[at[1]], &results[at[2]],
                                             &results[at[3]]};
        results[i] = range_rule_apply(program->formulas[i].rule, operands);
    }
    return results;
}
