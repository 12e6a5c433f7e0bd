#include "instrument/rewrite.h"

#include <assert.h>
#include <string.h>

static uint64_t word_value(const struct check_word *word, const struct check_launch *launch,
                           const uint64_t *addresses) {
    if (word->kind == WORD_VARIABLE)
        return addresses[word->subject];
    if (word->kind == WORD_TILE_SIZE)
        return check_launch_tile_size(launch, word->subject);
    struct check_bounds bounds = check_launch_bounds(launch, word->subject);
    switch (word->kind) {
    case WORD_BASE:
        return bounds.base;
    case WORD_SIZE:
        return (uint64_t)bounds.size;
    case WORD_START:
        return bounds.base - (uint64_t)word->low;
    default:
        return bounds.size < word->span ? 0 : (uint64_t)(bounds.size - word->span + 1);
    }
}

void check_fill_parameter(const struct check_rewrite *rewrite, const struct check_launch *launch,
                          const uint64_t *addresses, struct check_head head,
                          const struct check_bounds *table, size_t table_count, void *parameter) {
    uint64_t *words = (uint64_t *)((struct check_head *)parameter + 1);
    for (uint32_t i = 0; i < rewrite->word_count; i++)
        words[i] = word_value(&rewrite->words[i], launch, addresses);
    if (rewrite->table_capacity) {
        struct check_bounds *entries = (struct check_bounds *)(words + rewrite->word_count);
        assert(table_count <= rewrite->table_capacity);
        size_t searched = 1;
        while (searched < table_count)
            searched *= 2;
        for (size_t i = 0; i < searched; i++)
            entries[i] = i < table_count ? table[i] : (struct check_bounds){UINT64_MAX, 0};
        head.table_step = (uint32_t)(searched / 2 * sizeof *entries);
    }
    memcpy(parameter, &head, sizeof head);
}
