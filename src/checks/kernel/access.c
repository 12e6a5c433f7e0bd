#include "checks/kernel/access.h"

#include "base/heap.h"
#include "base/text.h"
#include "image/source.h"

typedef VECTOR(const struct ptx_location *) location_stack;

/* Innermost first, through inlining and calls. */
static location_stack stack_of(const struct fault_access *access) {
    location_stack stack = {0};
    for (size_t i = 0; i <= FAULT_MAX_CALLERS; i++) {
        const struct ptx_instruction *instruction =
            i ? access->callers[i - 1] : access->instruction;
        const struct ptx_location *location = instruction ? instruction->location : NULL;
        for (; location; location = location->inlined_at)
            if (location->line && location->file)
                VECTOR_PUSH(&stack, location);
    }
    return stack;
}

const struct ptx_location *access_location(const struct fault_access *access) {
    location_stack stack = stack_of(access);
    const struct ptx_location *best = NULL;
    enum source_owner best_owner = SOURCE_FRAMEWORK;
    for (size_t i = 0; i < stack.count && best_owner != SOURCE_USER; i++) {
        enum source_owner owner = source_owner_of(stack.items[i]->file);
        if (owner < best_owner) {
            best = stack.items[i];
            best_owner = owner;
        }
    }
    VECTOR_FREE(&stack);
    return best;
}

bool access_is_in_installed_header(const struct fault_access *access) {
    static const char *const suffixes[] = {".h", ".cuh", ".hpp", ".inl"};
    if (access_location(access) || access->callers[FAULT_MAX_CALLERS - 1])
        return false;
    location_stack stack = stack_of(access);
    bool is_header = false;
    for (size_t i = 0; i < COUNT_OF(suffixes) && stack.count; i++)
        is_header |= string_ends_with(stack.items[stack.count - 1]->file, suffixes[i]);
    VECTOR_FREE(&stack);
    return is_header;
}

bool access_same_line(const struct fault_access *a, const struct fault_access *b) {
    const struct ptx_location *first = access_location(a), *second = access_location(b);
    if (!first || !second)
        return a->instruction == b->instruction;
    return first->line == second->line && string_equals(first->file, second->file);
}

const char *access_place(struct finding *finding, const char *role,
                         const struct fault_access *access) {
    enum source_owner blamed = source_owner_of(access_location(access)->file);
    location_stack stack = stack_of(access);
    struct site_frame *frames = ARENA_ARRAY(&finding->arena, struct site_frame, stack.count);
    for (size_t i = 0; i < stack.count; i++)
        frames[i] = (struct site_frame){.file = stack.items[i]->file,
                                        .line = stack.items[i]->line,
                                        .foreign = source_owner_of(stack.items[i]->file) > blamed};
    frames[stack.count - 1].function = finding->kernel;
    struct site site = {frames, (uint32_t)stack.count};
    VECTOR_FREE(&stack);
    return finding_place(finding, role, &site);
}
