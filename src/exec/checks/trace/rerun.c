/* Runs one block again, in memory of its own. A page is copied in when it is first touched, and the
 * block's journal puts back what the block had overwritten. The program's memory is only read. */
#include "base/heap.h"
#include "exec/checks/trace/trace.h"
#include "exec/explain.h"
#include "exec/run/cluster.h"

#include <string.h>

enum { PAGE_SIZE = 16 << 10, HOST_ALIGNMENT = 256 };

struct copied_region {
    uint64_t start, size;
    uint8_t *mapping, *host;
};

static const bool is_known[] = {false, true};

static const struct copied_region *add_region_at(struct exec_rerun *rerun, uint64_t address) {
    struct copied_region region;
    if (!rerun->recall->find(rerun->recall->context, address, &region.start, &region.size))
        return NULL;
    struct copied_region *known = map_get(&rerun->regions, region.start);
    if (known || !(region.mapping = sparse_allocate(region.size + HOST_ALIGNMENT)))
        return known;
    region.host = region.mapping + region.start % HOST_ALIGNMENT;
    map_put(&rerun->regions, region.start, known = heap_copy(&region, sizeof region));
    exec_memory_add(rerun->memory, region.start, region.host, region.size, EXEC_REGION_WRITTEN);
    return known;
}

static uint64_t page_key(const uint8_t *host, uint64_t offset) {
    return (uintptr_t)host + offset / PAGE_SIZE * PAGE_SIZE;
}

static void copy_in(struct exec_rerun *rerun, const struct copied_region *region, uint64_t offset,
                    uint64_t size) {
    for (uint64_t at = offset / PAGE_SIZE * PAGE_SIZE; at < offset + size; at += PAGE_SIZE) {
        if (map_get(&rerun->pages, page_key(region->host, at)))
            continue;
        bool is_read =
            rerun->recall->read(rerun->recall->context, region->host + at, region->start + at,
                                min_u64(PAGE_SIZE, region->size - at));
        map_put(&rerun->pages, page_key(region->host, at), (void *)&is_known[is_read]);
    }
}

bool rerun_knows(const struct exec_rerun *rerun, const struct backing *backing, uint64_t offset) {
    return map_get(&rerun->pages, page_key(backing->host, offset)) != &is_known[false];
}

static void undo(struct exec_rerun *rerun, const struct journal *journal) {
    const struct copied_region *region = NULL;
    size_t end = journal->bytes.count;
    for (size_t i = journal->entries.count; i--; end -= journal->entries.items[i].size) {
        struct journal_entry entry = journal->entries.items[i];
        if (!region || entry.address - region->start >= region->size)
            region = add_region_at(rerun, entry.address);
        if (!region || entry.address + entry.size > region->start + region->size)
            continue;
        copy_in(rerun, region, entry.address - region->start, entry.size);
        memcpy(region->host + (entry.address - region->start),
               journal->bytes.items + end - entry.size, entry.size);
    }
}

static void add_if_pointer(struct exec_rerun *rerun, const void *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    if (word >> 32 && !(word >> 48))
        add_region_at(rerun, word);
}

static void on_access(struct block *block, const struct exec_access *access) {
    struct exec_rerun *rerun = block->run->launch->rerun;
    const struct exec_region *own = access->object->region;
    const struct copied_region *region = own ? map_get(&rerun->regions, own->node.start) : NULL;
    if (!region)
        return;
    bool may_load_pointers = access->op->code == OP_LOAD && access->op->memory.element_size == 8;
    FOR_ACCESSORS (lane, block, access) {
        uint64_t offset = access_offset(block, access, lane);
        copy_in(rerun, region, offset, access->size);
        for (uint32_t at = 0; may_load_pointers && at < access->size; at += 8)
            add_if_pointer(rerun, region->host + offset + at);
    }
}

static bool on_write(struct block *block, const struct exec_access *access) {
    on_access(block, access);
    return false;
}

const struct exec_observer rerun_observer = {
    .read = on_access,
    .write = on_write,
    .update = on_access,
};

static void add_known_regions(struct exec_rerun *rerun) {
    const struct exec_launch *launch = rerun->original;
    for (size_t i = 0; i < launch->pointer_count; i++) {
        const struct kernel_pointer *pointer = &launch->pointers[i];
        const struct copied_region *piece = add_region_at(rerun, pointer->base);
        while (piece && piece->start + piece->size < pointer->base + pointer->size)
            piece = add_region_at(rerun, piece->start + piece->size);
    }
    for (uint32_t at = 0; at + 8 <= launch->kernel->parameter_size; at += 8)
        add_if_pointer(rerun, (const char *)launch->arguments + at);
    struct arena arena = {0};
    struct ptx_uses uses = ptx_uses_of(&arena, launch->module->ptx, launch->kernel);
    for (uint32_t i = 0; i < uses.variable_count; i++)
        if (uses.variables[i]->space != PTX_SHARED)
            add_region_at(rerun, launch->module->addresses[uses.variables[i]->id]);
    arena_free(&arena);
}

static void free_memory(struct exec_rerun *rerun) {
    exec_memory_destroy(rerun->memory);
    for (size_t i = 0; i < rerun->regions.capacity; i++) {
        struct copied_region *region = rerun->regions.slots[i].value;
        if (region)
            sparse_free(region->mapping, region->size + HOST_ALIGNMENT);
        free(region);
    }
    map_free(&rerun->regions);
    map_free(&rerun->pages);
}

bool rerun_block(struct exec_rerun *rerun) {
    rerun->memory = exec_memory_create();
    add_known_regions(rerun);
    if (rerun->journal)
        undo(rerun, rerun->journal);
    struct exec_questions questions = {.follow = rerun->trace};
    struct exec_launch launch = *rerun->original;
    launch.memory = rerun->memory;
    launch.checks = CHECK_BOUNDS;
    launch.wants_footprint = launch.records_writes = launch.explains = launch.may_overlap = false;
    launch.is_replay = true;
    launch.threads = 1;
    launch.timeout = rerun->seconds;
    launch.host = (struct exec_host){.context = launch.host.context,
                                     .find_texture = launch.host.find_texture,
                                     .find_pool_block = launch.host.find_pool_block};
    launch.questions = &questions;
    launch.rerun = rerun;
    struct exec_result result;
    exec_run(&launch, &result);
    bool is_late = result.fatal && result.fatal->kind == FAULT_TIMEOUT;
    exec_result_free(&result);
    free_memory(rerun);
    return !is_late;
}

unsigned explain_choose_observers(const struct exec_launch *launch) {
    const struct exec_questions *questions = launch->questions;
    return (launch->rerun ? EXEC_RERUNS : 0) |
           (launch->rerun && launch->rerun->search ? EXEC_FOLLOWS_NANS : 0) |
           (questions && questions->follow ? EXEC_TRACES : 0) |
           (questions && questions->watch_count ? EXEC_WATCHES : 0);
}

void explain_choose_blocks(struct exec_run *run) {
    if (!run->launch->rerun)
        return;
    uint32_t index[3];
    uint64_t cluster = 0;
    block_index_of(run, run->launch->rerun->block, index);
    for (unsigned axis = 3; axis--;)
        cluster = cluster * (run->launch->grid[axis] / run->cluster[axis]) +
                  index[axis] / run->cluster[axis];
    run->next_block = cluster * cluster_size(run);
    run->block_count = run->next_block + cluster_size(run);
}
