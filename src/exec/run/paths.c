/* Which of a block's threads run, and where the others wait. */
#include "exec/run/block.h"

#include <string.h>

/* One lane taken alone costs about as much as this many in a vector. */
enum { SCALAR_COST = 24 };

/* As at an image's edge: whether the threads are all those between the first and the last on each
 * axis. */
static bool find_inner_box(struct active *active, const struct shape *shape) {
    unsigned low[3], high[3], volume = 1;
    for (unsigned axis = 0; axis < 3; axis++) {
        low[axis] = shape->index[axis][active->first];
        high[axis] = shape->index[axis][active->end - 1];
        volume *= high[axis] >= low[axis] ? high[axis] - low[axis] + 1 : 0;
    }
    if (volume != active->count)
        return false;
    for (unsigned z = low[2]; z <= high[2]; z++)
        for (unsigned y = low[1]; y <= high[1]; y++) {
            unsigned row = (z * shape->size[1] + y) * shape->size[0], end = row + high[0] + 1;
            for (unsigned lane = row + low[0]; lane < end; lane = (lane | 63) + 1)
                if (bitset_word_between(lane, end) & ~active->mask.words[lane / 64])
                    return false;
        }
    memcpy(active->low, low, sizeof low);
    memcpy(active->high, high, sizeof high);
    return true;
}

void active_set(struct active *active, const struct shape *shape, const struct mask *mask) {
    unsigned count = 0, first = 0, end = 0;
    for (unsigned word = 0; word * 64 < shape->width; word++) {
        uint64_t bits = mask->words[word];
        if (!bits)
            continue;
        first = count ? first : word * 64 + __builtin_ctzll(bits);
        end = word * 64 + 64 - __builtin_clzll(bits);
        count += __builtin_popcountll(bits);
    }
    active->mask = *mask;
    active->count = count;
    active->first = first;
    active->end = end;
    active->vector_first = first & -WARP_SIZE;
    active->vector_end = (end + WARP_SIZE - 1) & -WARP_SIZE;
    active->solid = count == end - first;
    active->sparse = count * SCALAR_COST < active->vector_end - active->vector_first;
    active->leads_vectors = !active->sparse && !active->vector_first;
    unsigned volume = 1;
    bool spans = false; /* Whether the threads differ in an outer axis. */
    for (unsigned axis = 3; axis-- > 0;) {
        active->low[axis] = spans ? 0 : shape->index[axis][first];
        active->high[axis] = spans ? shape->size[axis] - 1 : shape->index[axis][end - 1];
        spans |= active->low[axis] != active->high[axis];
        volume *= active->high[axis] - active->low[axis] + 1;
    }
    active->fills_box = volume == count || (!active->solid && find_inner_box(active, shape));
    active->identity = count > 1 && (active->solid || active->fills_box)
                           ? first << 16 | end | (uint64_t)count << 32
                           : 0;
}

void path_park(struct block *block, const struct mask *mask, struct exec_frame *frame,
               const struct op *op, unsigned state) {
    for (size_t i = 0; i < block->paths.count; i++) {
        struct path *path = &block->paths.items[i];
        if (path->op == op && path->frame == frame && path->state == state) {
            mask_include(&path->mask, mask);
            return;
        }
    }
    VECTOR_RESERVE(&block->paths, block->paths.count + 1);
    path_add(block, mask, frame, op, state);
}

void path_advance(struct block *block, size_t index, const struct mask *lanes) {
    struct path *path = &block->paths.items[index];
    struct mask leaving = path->mask;
    mask_intersect(&leaving, lanes);
    if (mask_is_empty(&leaving))
        return;
    mask_exclude(&path->mask, lanes);
    block->has_advanced = true;
    path_park(block, &leaving, path->frame, path->op + 1, PATH_READY);
}

static void remove_path(struct block *block, struct path *path) {
    if (path != &block->paths.items[--block->paths.count])
        *path = block->paths.items[block->paths.count];
}

void paths_drop_empty(struct block *block) {
    for (size_t i = block->paths.count; i-- > 0;)
        if (mask_is_empty(&block->paths.items[i].mask))
            remove_path(block, &block->paths.items[i]);
}

bool paths_wake(struct block *block, enum path_state state) {
    bool woke = false;
    for (size_t i = block->paths.count; i-- > 0;) {
        struct path path = block->paths.items[i];
        if (path.state != state)
            continue;
        remove_path(block, &block->paths.items[i]);
        path_park(block, &path.mask, path.frame, path.op, PATH_READY);
        woke = true;
    }
    return woke;
}

void path_enter_frame(struct block *block, struct exec_frame *frame) {
    size_t words = frame->program->live_words;
    for (size_t i = 0; i < words; i++)
        frame->kept[i] = 0;
    block->frame = frame;
    block->meeting = frame->program->ops + frame->program->op_count;
    for (size_t i = 0; i < block->paths.count; i++) {
        const struct path *path = &block->paths.items[i];
        const struct exec_frame *at = path->frame;
        const struct op *op = path->op;
        if (at == frame && path->state == PATH_READY && op < block->meeting)
            block->meeting = op;
        for (; at->depth > frame->depth; at = at->caller)
            op = at->call + 1;
        if (at == frame)
            bitset_merge(frame->kept, op->live, words);
    }
}

__attribute__((noinline)) static bool meet_some(struct block *block, const struct op *op) {
    for (size_t i = 0; op == block->meeting && i < block->paths.count; i++) {
        struct path *path = &block->paths.items[i];
        if (path->op != op || path->frame != block->frame || path->state != PATH_READY)
            continue;
        mask_include(&path->mask, &block->active.mask);
        active_set(&block->active, block->shape, &path->mask);
        remove_path(block, path);
        path_enter_frame(block, block->frame);
        return true;
    }
    path_park(block, &block->active.mask, block->frame, op, PATH_READY);
    return false;
}

bool path_meet(struct block *block, const struct op *op) {
    if (op != block->meeting || block->paths.count > 1 ||
        block->alive_count < block->everyone.count)
        return meet_some(block, op);
    const struct exec_program *program = block->frame->program;
    block->active = block->everyone;
    block->paths.count = 0;
    block->meeting = program->ops + program->op_count;
    for (size_t i = 0; i < program->live_words; i++)
        block->frame->kept[i] = 0;
    return true;
}

/* A callee goes before its caller, so that threads return together. */
static bool goes_before(const struct path *a, const struct path *b) {
    return a->frame->depth != b->frame->depth ? a->frame->depth > b->frame->depth : a->op < b->op;
}

bool path_resume(struct block *block) {
    struct path *best = NULL;
    for (size_t i = 0; i < block->paths.count; i++) {
        struct path *path = &block->paths.items[i];
        if (path->state == PATH_READY && (!best || goes_before(path, best)))
            best = path;
    }
    if (!best)
        return false;
    struct exec_frame *frame = best->frame;
    active_set(&block->active, block->shape, &best->mask);
    block->op = best->op;
    remove_path(block, best);
    path_enter_frame(block, frame);
    return true;
}
