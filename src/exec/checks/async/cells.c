/* Holds each access to shared memory against the marks that earlier ones left there. */
#include "base/heap.h"
#include "exec/checks/async/async.h"
#include "exec/run/faults.h"

#include <string.h>

/* What an access does to a cell. */
struct cell_outcome {
    bool is_quiet, clears_readers;
    unsigned place; /* For a reader. */
};

typedef uint32_t mark_words
    __attribute__((vector_size(sizeof(struct async_mark)), aligned(4), may_alias));

/* An access as it goes over its cells. */
struct visitor {
    struct block *block;
    const struct op *op;
    const struct exec_object *object;
    struct async_cell *cells;
    struct async_mark mark;
    unsigned warp_count;
    const uint32_t *clocks[4]; /* Of those warps. */
    /* Neighbours mostly have the same marks but for their lanes, and so the same outcome. */
    struct {
        bool is_valid; /* While the mark, but for its lane, and the clocks stay as they were. */
        struct async_cell cell;
        struct cell_outcome outcome;
    } last;
};

static size_t size_of_cells(const struct backing *backing) {
    return divide_up(backing->size, BULK_UNIT) * sizeof(struct async_cell);
}

void async_clear_cells(struct block *block) {
    for (uint32_t i = 0; i <= block->run->kernel->shared_count; i++) {
        struct backing *backing = block->shared[i]->backing;
        if (backing->shadows[OBSERVER_ASYNC])
            memset(backing->shadows[OBSERVER_ASYNC], 0, size_of_cells(backing));
    }
}

static struct async_cell *cells_of(struct backing *backing) {
    if (!backing->shadows[OBSERVER_ASYNC])
        backing->shadows[OBSERVER_ASYNC] = heap_allocate(size_of_cells(backing));
    return backing->shadows[OBSERVER_ASYNC];
}

static bool is_known_to_any(const struct block *block, struct async_mark mark) {
    for (unsigned rank = 0; rank < cluster_size(block->run); rank++)
        for (unsigned warp = 0; warp < async_warp_count(block); warp++)
            if (async_is_over(async_block_of(cluster_block(block, rank))->clocks[warp], mark))
                return true;
    return false;
}

/* Bytes that a barrier did not expect in the phase which has just ended fall into the next. */
static uint32_t unexpected_bytes(const struct async_cluster *cluster, struct async_mark mark) {
    unsigned first = AGENT_MBARRIERS * cluster->warp_count;
    const struct async_mbarrier *state =
        mark.agent >= first ? &cluster->mbarriers[mark.agent - first] : NULL;
    if (!state || !state->phases || state->phases >= mark.time ||
        state->barrier->phase.bytes_expected || state->barrier->phase.arrivals)
        return 0;
    return state->barrier->phase.bytes;
}

__attribute__((noinline)) static void report(const struct visitor *visitor, enum fault_kind kind,
                                             unsigned warp, size_t cell, struct async_mark other) {
    const struct async_cluster *cluster = async_block_of(visitor->block)->cluster;
    const struct exec_object *object = visitor->object;
    struct fault_event event = {.kind = kind,
                                .op = visitor->op,
                                .other_op = cluster->sites.items[other.site].op,
                                .lane = visitor->mark.lane + warp * WARP_SIZE,
                                .object = object,
                                .address = object->description.base - object->offset +
                                           cell * BULK_UNIT +
                                           4 * __builtin_ctz(other.words & visitor->mark.words),
                                .size = visitor->op->memory.size,
                                .access = visitor->mark.kind};
    struct fault *fault = fault_raise(visitor->block, &event);
    if (!fault)
        return;
    fault->other = async_describe(visitor->block, other);
    block_index_of(visitor->block->run, cluster_owner(visitor->block, object)->number,
                   fault->async.owner);
    fault->async.ender = other.agent;
    fault->async.is_awaited = is_known_to_any(visitor->block, other);
    fault->async.unexpected_bytes = unexpected_bytes(cluster, other);
}

/* False if that is a fault. */
static inline bool check_pair(const struct visitor *visitor, size_t cell, struct async_mark other) {
    const struct async_mark *own = &visitor->mark;
    if (!(own->is_async | other.is_async) || !(own->words & other.words) ||
        (own->kind == FAULT_ATOMIC && other.kind == FAULT_ATOMIC))
        return true;
    unsigned warps = async_block_of(visitor->block)->cluster->warp_count;
    bool needs_fence = own->kind == FAULT_READ && other.agent < warps;
    for (unsigned warp = 0; warp < visitor->warp_count; warp++) {
        const uint32_t *clock = visitor->clocks[warp];
        bool is_over = async_is_over(clock, other);
        if (is_over && (!needs_fence || clock[AGENT_FENCED * warps + other.agent] >= other.time))
            continue;
        report(visitor, is_over ? FAULT_PROXY_FENCE : FAULT_ASYNC_RACE, warp, cell, other);
        return false;
    }
    return true;
}

/* A reader gives way to a later one of its agent's, or else the first that is known to be over. */
static unsigned place_for_reader(const struct visitor *visitor, const struct async_cell *cell) {
    unsigned place = READERS_PER_CELL;
    for (unsigned i = READERS_PER_CELL; i-- > 0;) {
        const struct async_mark *reader = &cell->reads[i];
        if (reader->agent == visitor->mark.agent && reader->words == visitor->mark.words) {
            place = i;
            break;
        }
        if (!reader->time ||
            (place == READERS_PER_CELL && async_is_over(visitor->clocks[0], *reader)))
            place = i;
    }
    return place < READERS_PER_CELL ? place : visitor->mark.agent % READERS_PER_CELL;
}

static struct cell_outcome judge(const struct visitor *visitor, size_t index) {
    const struct async_cell *cell = &visitor->cells[index];
    if (visitor->mark.kind == FAULT_READ)
        return (struct cell_outcome){.is_quiet = check_pair(visitor, index, cell->write),
                                     .place = place_for_reader(visitor, cell)};
    bool is_quiet = true;
    for (unsigned i = 0; i < READERS_PER_CELL; i++)
        is_quiet = is_quiet && check_pair(visitor, index, cell->reads[i]);
    return (struct cell_outcome){.is_quiet = is_quiet && check_pair(visitor, index, cell->write),
                                 .clears_readers =
                                     visitor->mark.is_async && visitor->mark.words == 0xf};
}

static inline mark_words words_of(const struct async_mark *mark) {
    return *(const mark_words *)mark;
}

/* The bits that a mark's outcome depends on. */
static const struct async_mark weighty = {
    .time = UINT32_MAX, .agent = UINT16_MAX, .kind = 3, .words = UINT8_MAX, .is_async = true};

static inline bool are_alike(const struct async_cell *a, const struct async_cell *b) {
    mark_words differences = words_of(&a->write) ^ words_of(&b->write);
    for (unsigned i = 0; i < READERS_PER_CELL; i++)
        differences |= words_of(&a->reads[i]) ^ words_of(&b->reads[i]);
    differences &= words_of(&weighty);
    return !(differences[0] | differences[1] | differences[2] | differences[3]);
}

/* The visitor's own mark is left as it is, since reading it whole just after a field has changed
 * would stall. */
static inline void visit(struct visitor *visitor, size_t index, unsigned lane) {
    struct async_cell *cell = &visitor->cells[index];
    if (!visitor->last.is_valid || !are_alike(cell, &visitor->last.cell)) {
        visitor->mark.lane = lane;
        visitor->last.cell = *cell;
        visitor->last.outcome = judge(visitor, index);
        visitor->last.is_valid = visitor->last.outcome.is_quiet && !visitor->block->plain;
    }
    struct async_mark *mark =
        visitor->mark.kind == FAULT_READ ? &cell->reads[visitor->last.outcome.place] : &cell->write;
    *mark = visitor->mark;
    mark->lane = lane;
    if (visitor->last.outcome.clears_readers)
        memset(cell->reads, 0, sizeof cell->reads);
}

/* An access is aligned to its size, or to a cell. */
static inline void visit_bytes(struct visitor *visitor, uint64_t offset, uint64_t size,
                               unsigned lane) {
    uint8_t words = size >= BULK_UNIT ? 0xf : ((1u << divide_up(size, 4)) - 1) << offset / 4 % 4;
    if (words != visitor->mark.words) {
        visitor->mark.words = words;
        visitor->last.is_valid = false;
    }
    for (size_t cell = offset / BULK_UNIT; cell * BULK_UNIT < offset + size; cell++)
        visit(visitor, cell, lane);
}

void async_check_ordinary(struct block *block, const struct exec_access *access,
                          enum fault_access_kind kind) {
    const struct exec_object *object = access->object;
    struct visitor visitor = {block, access->op, object, .warp_count = 1};
    bool is_remote = cluster_owner(block, object) != block;
    if (block->run->kernel->has_async_proxy)
        visitor.cells = cells_of(object->backing);
    else if (!is_remote)
        return;
    uint64_t last = UINT64_MAX;
    FOR_ACCESSORS (lane, block, access) {
        uint64_t offset = access_offset(block, access, lane);
        if (visitor.clocks[0] != async_clock(block, lane)) {
            visitor.clocks[0] = async_clock(block, lane);
            visitor.last.is_valid = false;
            visitor.mark = async_mark_now(block, access->op, lane, kind);
            if (access->op->code == OP_ASYNC_COPY)
                async_mark_in_group(block, &visitor.mark, GROUP_OF_COPIES);
            if (is_remote)
                async_note_visit(block, object, access_address(block, access, lane), visitor.mark);
        } else if (offset == last) {
            continue;
        }
        last = offset;
        if (visitor.cells)
            visit_bytes(&visitor, offset, access->size, lane);
    }
}

void async_check_operation(struct block *block, const struct async_access *access) {
    const struct exec_object *object = access->object;
    if (!access->size || !(object->write_watchers >> OBSERVER_ASYNC & 1))
        return;
    struct visitor visitor = {block,
                              access->op,
                              object,
                              cells_of(object->backing),
                              async_mark_now(block, access->op, access->lane, access->kind),
                              .warp_count = access->warp_count};
    for (unsigned warp = 0; warp < access->warp_count; warp++)
        visitor.clocks[warp] = async_clock(block, access->lane + warp * WARP_SIZE);
    visitor.mark.is_async = true;
    if (access->op->code == OP_TILE_PRODUCT) {
        async_mark_in_group(block, &visitor.mark, GROUP_OF_PRODUCTS);
    } else if (access->op->memory.bulk->to_global) {
        async_mark_in_group(block, &visitor.mark, GROUP_OF_BULK_COPIES);
    } else {
        const struct async_mbarrier *state =
            access->barrier ? async_mbarrier_of(block, access->barrier) : NULL;
        if (!state)
            return;
        visitor.mark.agent =
            AGENT_MBARRIERS * async_block_of(block)->cluster->warp_count + access->barrier->number;
        visitor.mark.time = state->phases + 1;
    }
    async_note_visit(block, object,
                     object->description.base - object->offset +
                         (access->units ? *access->units : access->offset),
                     visitor.mark);
    if (!access->units)
        visit_bytes(&visitor, access->offset, access->size, access->lane);
    for (unsigned i = 0; access->units && i < access->size / BULK_UNIT; i++)
        visit(&visitor, access->units[i] / BULK_UNIT, access->lane);
}
