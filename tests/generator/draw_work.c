/* Draws pieces of work, and the words that they touch. */
#include "generate.h"

#include <assert.h>

/* A card may refuse to copy rows whose pitch is not a multiple of 512 bytes. */
enum { COPY_PITCH = 128 };

int add_buffer(struct generator *generator, enum memory memory) {
    struct program *program = generator->program;
    assert(program->buffer_count < MOST_BUFFERS);
    program->buffers[program->buffer_count].memory = memory;
    return program->buffer_count++;
}

int draw_buffer(struct generator *generator, unsigned memories) {
    const struct program *program = generator->program;
    int chosen = -1;
    for (int i = 0, count = 0; i < program->buffer_count; i++)
        if (memories & MEMORIES(program->buffers[i].memory) && !program->buffers[i].is_freed &&
            one_in(generator, ++count))
            chosen = i;
    return chosen;
}

static void list_words(struct region *region) {
    region->words = (struct set){0};
    for (int y = 0; y < region->rows; y++)
        for (int x = 0; x < region->width; x++)
            set_add(&region->words, region->first + y * region->pitch + x * region->step);
}

/* Most places lie on a grid, so that regions often touch, coincide or interleave. */
static void place(struct generator *generator, struct region *region) {
    int length = (region->width - 1) * region->step + 1;
    int line = region->rows > 1 ? region->pitch : WORDS;
    int x = below(generator, line - length + 1);
    if (!one_in(generator, 4))
        x -= x % (region->width * region->step) - x % region->step;
    region->first = x + line * below(generator, WORDS / line - region->rows + 1);
    list_words(region);
}

static struct region draw_region(struct generator *generator, enum work_kind kind, int buffer,
                                 int width, int rows) {
    struct region region = {buffer, .width = width, .step = 1, .rows = rows, .pitch = WORDS};
    if (rows > 1)
        region.pitch = COPY_PITCH << (rows <= 4 && one_in(generator, 2));
    if (kind == KERNEL && one_in(generator, 2))
        region.step = 2 + below(generator, 3);
    if (width * region.step > region.pitch)
        region.step = 1;
    place(generator, &region);
    return region;
}

static struct part draw_part(struct generator *generator, enum work_kind kind, int to, int from) {
    static const int widths[] = {1, 3, 16, 32, 64, 100, 128, 256, 256, 512, WORDS, WORDS};
    int rows = kind != BATCH && one_in(generator, 3) ? 2 + below(generator, 7) : 1;
    int width = widths[below(generator, rows > 1 ? 7 : sizeof widths / sizeof *widths)];
    struct part part = {draw_region(generator, kind, to, width, rows), {.buffer = -1}};
    if (from >= 0)
        part.from = draw_region(generator, kind, from, width, rows);
    return part;
}

static bool conflicts_with_itself(const struct work *work) {
    for (int i = 0; i < work->part_count; i++) {
        const struct part *part = &work->parts[i];
        struct work later = {.part_count = 1, .parts = {*part}}, earlier = *work;
        earlier.part_count = i;
        if (works_conflict(&earlier, &later) ||
            (part->to.buffer == part->from.buffer && sets_meet(&part->to.words, &part->from.words)))
            return true;
    }
    return false;
}

static int add_work(struct generator *generator, const struct work *work) {
    struct program *program = generator->program;
    assert(program->work_count < MOST_WORKS);
    program->works[program->work_count] = *work;
    return program->work_count++;
}

int add_whole_work(struct generator *generator, enum work_kind kind, int buffer) {
    struct work work = {kind, 1, {{{buffer, 0, WORDS, 1, 1, WORDS}, {.buffer = -1}}}};
    work.value = kind == FILL ? (uint32_t)below(generator, 1 << 30) : 0;
    work.variant = (unsigned)below(generator, 1 << 16) & ~3U;
    list_words(&work.parts[0].to);
    return add_work(generator, &work);
}

/* A graph may be launched at any time, so it keeps to memory that lasts, and to its own. A copy
 * between two host buffers is left out, since CUDA says little of its place in a stream. */
static void draw_ends(struct generator *generator, enum work_kind kind, bool in_graph, int *to,
                      int *from) {
    unsigned host = MEMORIES(PINNED) | MEMORIES(REGISTERED);
    unsigned device = MEMORIES(DEVICE) | MEMORIES(MAPPED) | MEMORIES(MANAGED) |
                      MEMORIES(in_graph ? IN_GRAPH : POOLED);
    unsigned reached = kind == CALLBACK    ? host
                       : kind == HOST_CODE ? host | MEMORIES(MANAGED)
                                           : host | device;
    *to = draw_buffer(generator, kind == FILL && in_graph ? device : reached);
    bool ends_on_host = host & MEMORIES(generator->program->buffers[*to].memory);
    bool copies = kind == COPY || kind == BATCH;
    *from = kind == FILL ? -1 : draw_buffer(generator, copies && ends_on_host ? device : reached);
}

int draw_work(struct generator *generator, enum work_kind kind, bool in_graph) {
    struct work work = {kind, kind == BATCH ? 1 + below(generator, MOST_PARTS) : 1};
    work.value = (uint32_t)below(generator, 1 << 30);
    work.variant = (unsigned)below(generator, 1 << 16);
    work.accumulates = kind == KERNEL && one_in(generator, 2);
    if (kind == FILL && work.variant % 4 == 1)
        work.value = (work.value & 0xff) * 0x01010101U;
    if (kind == FILL && work.variant % 4 == 2)
        work.value = (work.value & 0xffff) * 0x00010001U;
    do {
        for (int i = 0; i < work.part_count; i++) {
            int to, from;
            draw_ends(generator, kind, in_graph, &to, &from);
            work.parts[i] = draw_part(generator, kind, to, from);
        }
    } while (conflicts_with_itself(&work));
    /* CUDA leaves open when a copy touches pageable memory, so such a buffer has only one user. */
    if ((kind == COPY || kind == HOST_CODE) && !in_graph && one_in(generator, 4)) {
        struct part *part = work.parts;
        bool is_source = generator->program->buffers[part->from.buffer].memory >= PINNED;
        if (kind == HOST_CODE || is_source ||
            generator->program->buffers[part->to.buffer].memory >= PINNED)
            (is_source && kind == COPY ? &part->from : &part->to)->buffer =
                add_buffer(generator, PAGEABLE);
    }
    return add_work(generator, &work);
}

int draw_moved_work(struct generator *generator, int number) {
    struct work work = generator->program->works[number];
    struct part *part = work.parts;
    if (work.kind != FILL)
        work.value++;
    /* A card refuses to move a copy of several rows, or one of registered memory. */
    const struct buffer *buffers = generator->program->buffers;
    if (work.kind == COPY && (part->to.rows > 1 || buffers[part->to.buffer].memory == REGISTERED ||
                              buffers[part->from.buffer].memory == REGISTERED))
        return -1;
    place(generator, &part->to);
    if (part->from.buffer >= 0)
        place(generator, &part->from);
    return conflicts_with_itself(&work) ? -1 : add_work(generator, &work);
}
