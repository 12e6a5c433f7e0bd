#include "report/coverage.h"

#include "base/text.h"

struct coverage_gap *coverage_add_gap(struct coverage_gaps *gaps, const char *name,
                                      const char *reason, uint64_t count) {
    name = name ? name : "something unnamed";
    reason = reason ? reason : "no reason was given";
    struct text both = {0};
    text_format(&both, "%s\n%s", name, reason);
    struct coverage_gap *gap = name_map_get(&gaps->by_text, both.bytes, both.length);
    if (!gap) {
        struct arena *arena = &gaps->arena;
        gap = ARENA_NEW(arena, struct coverage_gap);
        *gap = (struct coverage_gap){.name = arena_string(arena, name),
                                     .reason = arena_string(arena, reason),
                                     .index = gaps->list.count};
        name_map_put(&gaps->by_text, arena_string(arena, both.bytes), both.length, gap);
        VECTOR_PUSH(&gaps->list, gap);
    }
    text_free(&both);
    gap->count += count;
    return gap;
}

static void free_gaps(struct coverage_gaps *gaps) {
    VECTOR_FREE(&gaps->list);
    name_map_free(&gaps->by_text);
    arena_free(&gaps->arena);
}

void coverage_free(struct report_coverage *coverage) {
    free_gaps(&coverage->unchecked);
    free_gaps(&coverage->gave_up);
}
