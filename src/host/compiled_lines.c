#include "host/compiled_lines.h"

#include "base/heap.h"
#include "base/map.h"
#include "base/text.h"
#include "host/lock.h"
#include "host/stack.h"

#include <string.h>

struct compiled_line {
    const struct site_frame *shown;
    bool is_shared; /* Several of the user's functions compile to this code. */
    VECTOR(struct indexing_line {
        struct site_frame frame;
        int64_t limit;
    })
    indexing;
};

static struct map compiled; /* Under LOCK_SITES. */

static uint64_t key_of(const char *file, uint32_t line) {
    return hash_bytes(file, strlen(file), line);
}

static bool are_same(const struct site_frame *a, const struct site_frame *b) {
    return a->line == b->line && string_equals(a->file, b->file);
}

void compiled_lines_add(const char *generated_file, uint32_t generated_line,
                        const struct site_frame *own, int64_t limit) {
    struct site_frame frame = *own;
    frame.file = heap_string(own->file);
    frame.function = heap_string(own->function);
    uint64_t key = key_of(generated_file, generated_line);
    LOCKED(LOCK_SITES);
    struct compiled_line *line = map_get(&compiled, key);
    if (!line)
        map_put(&compiled, key, line = HEAP_NEW(struct compiled_line));
    if (limit) {
        VECTOR_PUSH(&line->indexing, (struct indexing_line){frame, limit});
    } else if (!line->shown) {
        line->shown = heap_copy(&frame, sizeof frame);
    } else {
        line->is_shared |= !are_same(line->shown, &frame);
        free((char *)frame.file);
        free((char *)frame.function);
    }
    site_python_forget();
}

/* Looking at the function's name first keeps other frames cheap. */
static const struct compiled_line *line_of(const struct site_frame *frame) {
    bool may_be_generated = compiled.count && frame->foreign && frame->function &&
                            (string_equals(frame->function, "call") ||
                             string_starts_with(frame->function, "partition_"));
    return may_be_generated ? map_get(&compiled, key_of(frame->file, frame->line)) : NULL;
}

const struct site_frame *compiled_lines_find(const struct site_frame *frame) {
    const struct compiled_line *line = line_of(frame);
    return line && !line->is_shared ? line->shown : NULL;
}

static size_t list_lines(const struct compiled_line *line, int64_t limit, struct site_frame *lines,
                         size_t most) {
    size_t count = 0;
    for (size_t i = 0; i < line->indexing.count && count < most; i++) {
        const struct indexing_line *each = &line->indexing.items[i];
        bool is_new = !limit || each->limit == limit;
        for (size_t k = 0; k < count; k++)
            is_new &= !are_same(&lines[k], &each->frame);
        if (is_new)
            lines[count++] = each->frame;
    }
    return count;
}

size_t compiled_lines_indexing(const struct site *site, int64_t limit, struct site_frame *lines,
                               size_t most) {
    const struct compiled_line *line = NULL;
    LOCKED(LOCK_SITES);
    for (uint32_t i = 0; i < site->frame_count && !line; i++)
        line = line_of(&site->frames[i]);
    size_t count = line ? list_lines(line, limit, lines, most) : 0;
    return count || !line ? count : list_lines(line, 0, lines, most);
}
