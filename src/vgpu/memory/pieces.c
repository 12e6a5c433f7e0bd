/* Registered buffers and mappings come in pieces, and a kernel may go through adjacent pieces as
 * through one array. Each stretch of them is therefore one region to the executor. */
#include "vgpu/memory/memory.h"

#include "host/lock.h"

struct stretch {
    struct range_node node;
    uint64_t size;
    char *host;
    bool read_only;
};

static struct range_tree stretches; /* Changes under LOCK_VIRTUAL_ADDRESSES too. */

static struct stretch *stretch_at(uint64_t address) {
    struct stretch *found =
        RANGE_ITEM(range_at_or_before(&stretches, address), struct stretch, node);
    return found && address - found->node.start < found->size ? found : NULL;
}

static void add(uint64_t start, uint64_t end, const struct vgpu_allocation *piece) {
    if (start == end)
        return;
    struct stretch *stretch = HEAP_NEW(struct stretch);
    *stretch = (struct stretch){.node.start = start,
                                .size = end - start,
                                .host = piece->host + (start - piece->node.start),
                                .read_only = piece->read_only};
    exec_memory_add(vgpu.memory, start, stretch->host, stretch->size,
                    EXEC_REGION_WRITTEN | (piece->read_only ? EXEC_REGION_READ_ONLY : 0));
    LOCKED(LOCK_VIRTUAL_ADDRESSES);
    range_insert(&stretches, &stretch->node);
}

/* Widens [start, end) to include it. */
static void take_out(struct stretch *stretch, uint64_t *start, uint64_t *end) {
    *start = min_u64(*start, stretch->node.start);
    *end = max_u64(*end, stretch->node.start + stretch->size);
    exec_memory_remove(vgpu.memory, stretch->node.start);
    LOCKED(LOCK_VIRTUAL_ADDRESSES);
    range_remove(&stretches, &stretch->node);
    free(stretch);
}

static bool continues(const struct stretch *stretch, const struct vgpu_allocation *piece) {
    return stretch && stretch->read_only == piece->read_only &&
           (uint64_t)stretch->host - stretch->node.start ==
               (uint64_t)piece->host - piece->node.start;
}

void vgpu_piece_add(const struct vgpu_allocation *piece) {
    uint64_t start = piece->node.start, end = start + piece->size;
    struct stretch *neighbours[] = {stretch_at(start - 1), stretch_at(end)};
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        if (continues(neighbours[i], piece))
            take_out(neighbours[i], &start, &end);
    add(start, end, piece);
}

void vgpu_piece_remove(const struct vgpu_allocation *piece) {
    uint64_t first = piece->node.start, start = first, end = first;
    take_out(stretch_at(first), &start, &end);
    /* The executor must remember only this piece as freed. */
    exec_memory_add(vgpu.memory, first, piece->host, piece->size, EXEC_REGION_WRITTEN);
    exec_memory_remove(vgpu.memory, first);
    add(start, first, piece);
    add(first + piece->size, end, piece);
}

uint64_t vgpu_pieces_end(uint64_t address) {
    const struct stretch *stretch = stretch_at(address);
    return stretch ? stretch->node.start + stretch->size : address;
}
