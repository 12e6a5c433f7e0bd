#include "checks/launch/culprit.h"

#include "checks/wording/operators.h"
#include "checks/wording/wording.h"
#include "host/site.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_LISTED = 6, MOST_ARGUMENTS = 4 };

struct failure_search {
    struct suspects *suspects;
    const struct context *context;
    struct finding *finding;
};

/* ---- Evidence ---- */

/* Keeps those that fit, unless none does. */
static void narrow(const struct failure_search *search,
                   bool (*fits)(const struct failure_search *, const struct suspect *)) {
    struct suspects *suspects = search->suspects;
    size_t kept = 0;
    for (size_t i = 0; i < suspects->all.count; i++)
        if (fits(search, &suspects->all.items[i]))
            suspects->all.items[kept++] = suspects->all.items[i];
    suspects->all.count = kept ? kept : suspects->all.count;
}

/* A checked kernel reports most faults itself. */
static bool is_unchecked(const struct failure_search *search, const struct suspect *suspect) {
    (void)search;
    return kernel_runs_unchecked(suspect->kernel);
}

/* The text has the function's bare name, or its whole declaration. */
static bool has_asserting_function(const struct failure_search *search,
                                   const struct suspect *suspect) {
    const char *function = search->suspects->text.function;
    const char *end = strchrnul(function, '('), *start = end;
    while (start > function && (start[-1] == '_' || isalnum((unsigned char)start[-1])))
        start--;
    const char *part = arena_format(&search->finding->arena, "%d%.*s", (int)(end - start),
                                    (int)(end - start), start);
    return suspect->kernel && start < end &&
           (strstr(suspect->kernel->symbol, part) ||
            string_equals(suspect->kernel->symbol, part + strspn(part, "0123456789")));
}

enum pointer_flaw { POINTER_SOUND, POINTER_FREED, POINTER_ELSEWHERE, POINTER_TO_HOST };

static const struct parameter *parameter_of(const struct suspect *suspect, size_t word) {
    const struct signature *signature = &suspect->kernel->signature;
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        if (signature->parameters[i].slot == suspect->pointers.slots[word])
            return &signature->parameters[i];
    return NULL;
}

/* A plain free waits for the device, so it came before any launch that has not ended. */
static enum pointer_flaw flaw_of(const struct failure_search *search, const struct suspect *suspect,
                                 size_t word) {
    uint64_t address = suspect->pointers.values[word];
    const struct allocation *allocation = allocation_at(address);
    const struct parameter *parameter = parameter_of(suspect, word);
    if (!allocation)
        return parameter && parameter->kind == PARAMETER_POINTER &&
                       wording_host_memory((const void *)address)
                   ? POINTER_TO_HOST
                   : POINTER_SOUND;
    if (allocation->serial > suspect->last_allocation || allocation->kind != ALLOCATION_DEVICE)
        return POINTER_SOUND;
    if (allocation->freed_at)
        return POINTER_FREED;
    return allocation->context && allocation->context->device != search->context->device &&
                   !search->context->has_peers
               ? POINTER_ELSEWHERE
               : POINTER_SOUND;
}

static bool has_flawed_pointer(const struct failure_search *search, const struct suspect *suspect) {
    for (size_t i = 0; i < suspect->pointers.count; i++)
        if (flaw_of(search, suspect, i) != POINTER_SOUND)
            return true;
    return false;
}

static bool are_alike(const struct suspect *a, const struct suspect *b) {
    return a->name == b->name && site_user_hash(a->site) == site_user_hash(b->site);
}

static void drop_repeats(struct suspects *suspects) {
    size_t kept = 0;
    for (size_t i = 0; i < suspects->all.count; i++) {
        size_t k = 0;
        while (k < kept && !are_alike(&suspects->all.items[k], &suspects->all.items[i]))
            k++;
        if (k == kept)
            suspects->all.items[kept++] = suspects->all.items[i];
    }
    suspects->all.count = kept;
}

static bool is_stock(const struct suspect *suspect) {
    return suspect->kernel && suspect->kernel->is_stock;
}

/* Stock kernels seldom fail, so the others are listed first. */
static void put_stock_last(struct suspects *suspects) {
    struct suspect *items = suspects->all.items;
    for (size_t i = 0, placed = 0; i < suspects->all.count; i++) {
        struct suspect suspect = items[i];
        if (is_stock(&suspect))
            continue;
        memmove(items + placed + 1, items + placed, (i - placed) * sizeof *items);
        items[placed++] = suspect;
    }
}

/* A guard that was broken to no effect is not to blame for a later error. */
static bool is_guards_doing(const struct suspects *suspects) {
    const struct operator_call *op = suspects->op;
    uint64_t line = site_user_hash(op->backward_site ? op->backward_site : op->site);
    for (size_t i = 0; i < suspects->all.count; i++)
        if (site_user_hash(suspects->all.items[i].site) == line)
            return true;
    return suspects->has_older;
}

/* ---- Wording ---- */

static const char *describe(struct finding *finding, const struct suspect *suspect) {
    const char *parent = callers_find_operator(suspect->callers, &finding->arena);
    return parent ? arena_format(&finding->arena, "%s, a kernel of %s,", suspect->name, parent)
                  : suspect->name;
}

static void note_graph(struct finding *finding, const struct suspect *suspect) {
    if (suspect->graph_site)
        finding_note(finding, "it ran as part of the graph that was launched at %s",
                     finding_place(finding, "graph", suspect->graph_site));
}

static const char *argument_name(struct finding *finding, const struct suspect *suspect,
                                 size_t word) {
    const struct parameter *parameter = parameter_of(suspect, word);
    return parameter && parameter->named
               ? parameter->name
               : arena_format(&finding->arena, "argument %u", suspect->pointers.slots[word] + 1U);
}

static bool blames_pointer(const struct failure_search *search, const struct suspect *suspect,
                           size_t word) {
    struct finding *finding = search->finding;
    uint64_t address = suspect->pointers.values[word];
    const struct allocation *owner = allocation_or_block_at(address);
    const char *name = argument_name(finding, suspect, word);
    switch (flaw_of(search, suspect, word)) {
    case POINTER_FREED:
        finding->kind = wording_freed_kind(owner);
        finding_note(finding, "%s points into memory that had been freed", name);
        wording_freed(finding, owner);
        return true;
    case POINTER_ELSEWHERE:
        finding->kind = FINDING_KERNEL_ARGUMENTS;
        finding_note(finding, "it ran on device %d, and %s points into %s on device %d",
                     search->context->device, name, wording_allocation(finding, owner),
                     owner->context->device);
        finding_fix(finding, "launch it with that device current, or move the data");
        return true;
    case POINTER_TO_HOST:
        finding->kind = FINDING_KERNEL_ARGUMENTS;
        finding_note(finding, "%s points to %s", name, wording_host_memory((const void *)address));
        finding_fix(finding, "%s",
                    phrase_spell(PHRASE_REPLACE_HOST_POINTER, site_framework(suspect->site), true));
        return true;
    default:
        return false;
    }
}

static void describe_pointers(const struct failure_search *search, const struct suspect *suspect) {
    struct finding *finding = search->finding;
    for (size_t i = 0; i < suspect->pointers.count; i++)
        if (blames_pointer(search, suspect, i))
            return;
    for (size_t i = 0, noted = 0; i < suspect->pointers.count && noted < MOST_ARGUMENTS; i++) {
        uint64_t address = suspect->pointers.values[i];
        const struct allocation *owner = allocation_or_block_at(address);
        if (!owner || (owner->serial > suspect->last_allocation && !owner->is_older) ||
            (owner->kind != ALLOCATION_BLOCK && traits_is_for_pool(owner)))
            continue;
        finding_note(finding, "%s points to byte %" PRIu64 " of %s",
                     argument_name(finding, suspect, i), address - owner->node.start,
                     wording_allocation(finding, owner));
        noted++;
    }
}

static void word_one(const struct failure_search *search, CUresult error, const char *deed) {
    struct finding *finding = search->finding;
    const struct suspect *suspect = search->suspects->all.items;
    finding->kernel = suspect->name;
    finding_title(finding, "%s %s", describe(finding, suspect), deed);
    finding_place(finding, "launch", suspect->site);
    note_graph(finding, suspect);
    if (error == CUDA_ERROR_ILLEGAL_ADDRESS)
        describe_pointers(search, suspect);
    if (!finding->fix && search->suspects->has_text)
        finding_fix(finding, "find which of this line's inputs makes that condition false");
    else if (!finding->fix)
        finding_fix(finding, "check this launch's pointers, sizes and indices%s",
                    backend->is_virtual || is_stock(suspect)
                        ? ""
                        : "; if the kernel is yours, build it with -lineinfo to have it checked "
                          "line by line");
}

static void word_several(const struct failure_search *search, const char *deed) {
    struct finding *finding = search->finding;
    const struct suspects *suspects = search->suspects;
    finding_title(finding, "a kernel %s", deed);
    for (size_t i = 0; i < suspects->all.count && i < MOST_LISTED; i++)
        finding_note(finding, "it may have been %s launched at %s",
                     describe(finding, &suspects->all.items[i]),
                     finding_place(finding, "launch", suspects->all.items[i].site));
    if (suspects->all.count > MOST_LISTED)
        finding_note(finding, "or one of %zu more, up to that at %s",
                     suspects->all.count - MOST_LISTED,
                     finding_place(finding, NULL, VECTOR_LAST(&suspects->all).site));
    if (suspects->all.count > 1 && !is_stock(suspects->all.items) &&
        is_stock(suspects->all.items + 1))
        finding_note(finding, "only %s is not a stock kernel of the framework or of NVIDIA",
                     suspects->all.items->name);
    if (suspects->has_older)
        finding_note(finding, "or one launched before those");
    if (suspects->all.count)
        note_graph(finding, suspects->all.items);
    finding_fix(finding, "check the pointers, sizes and indices of these launches; with "
                         "--sync-launches the report names one");
}

struct finding *culprit_word(struct suspects *suspects, const struct context *context,
                             CUresult error, enum finding_kind kind, const char *deed) {
    struct finding *finding;
    if (suspects->guard && is_guards_doing(suspects)) {
        finding = operators_word_violation(suspects->op, suspects->guard, &suspects->violation);
    } else {
        struct failure_search search = {suspects, context,
                                        finding = finding_create(kind, FINDING_ERROR)};
        if (suspects->has_text) {
            narrow(&search, has_asserting_function);
            deed = arena_format(&finding->arena, "%s: %s", deed, suspects->text.condition);
            finding_note(finding, "the assertion is at %s", basename(suspects->text.place));
        }
        if (error == CUDA_ERROR_ILLEGAL_ADDRESS)
            narrow(&search, has_flawed_pointer);
        if (error == CUDA_ERROR_ASSERT)
            narrow(&search, is_unchecked);
        drop_repeats(suspects);
        put_stock_last(suspects);
        if (suspects->all.count == 1 && !suspects->has_older)
            word_one(&search, error, deed);
        else
            word_several(&search, deed);
    }
    operator_release(suspects->op);
    VECTOR_FREE(&suspects->all);
    return finding;
}
