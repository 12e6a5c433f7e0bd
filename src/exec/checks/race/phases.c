#include "exec/checks/race/phases.h"
#include "base/numbers.h"

#include <string.h>

/* Accesses that depend on data are learnt in vain, and a short launch never gains from it. So what
 * is spent on learning, and on stamps that are made up, must first be earned by checks and skips.
 */
enum { EARNED_BY_CHECK = 1, EARNED_BY_SKIP = 4, COST_OF_LEARNING = 32, COST_OF_MAKING_UP = 12 };
enum { MOST_BYTES_A_WORKER = 8 << 20 };

void phases_begin(struct block *block) {
    struct race_block *races = race_block_of(block);
    struct block_phases *phases = &races->phases;
    phases->longest = max_u64(phases->longest, phases->length);
    phases->current = NULL;
    phases->meetings = phases->length = 0;
    phases->state =
        phases->credit <= 0 || races->copies.count || block->plain ? PHASE_UNKNOWN : PHASE_REPEATED;
}

static inline bool has_same_threads(const struct block *block, const struct active *known) {
    const struct active *active = &block->active;
    if (active->identity)
        return known->identity == active->identity;
    return known->count == active->count && known->first == active->first &&
           known->end == active->end &&
           (active->solid || memcmp(&known->mask, &active->mask, block->shape->width / 8) == 0);
}

static inline bool is_same(const struct block *block, const struct known_access *known,
                           const struct exec_access *access) {
    const struct exec_access *earlier = &known->access;
    unsigned first = block->active.first;
    const struct block_phases *phases = &race_block_of(block)->phases;
    if (known->before != phases->current || known->meetings != phases->meetings ||
        earlier->op != access->op || earlier->object != access->object ||
        earlier->offset != access->offset || earlier->lane != access->lane ||
        !has_same_threads(block, &known->active))
        return false;
    if (access->offsets)
        return earlier->offsets && memcmp(earlier->offsets + first, access->offsets + first,
                                          (block->active.end - first) * sizeof(uint64_t)) == 0;
    return !earlier->offsets && earlier->step[0] == access->step[0] &&
           earlier->step[1] == access->step[1] && earlier->step[2] == access->step[2];
}

static uint64_t key_of(const struct block *block, const struct exec_access *access) {
    const struct active *active = &block->active;
    uint64_t key =
        hash_step((uintptr_t)race_block_of(block)->phases.current, (uintptr_t)access->op);
    key = hash_step(key, race_block_of(block)->phases.meetings);
    key = hash_step(key, access_offset(block, access, active->first));
    key = hash_step(key, access_offset(block, access, active->end - 1));
    return hash_step(key, active->first | active->count << 16 | (uint64_t)access->lane << 32);
}

static bool may_be_known(const struct block *block, const struct exec_access *access) {
    const struct op *op = access->op;
    return op->code <= OP_STORE && !op->memory.scope && !op->role && block->frame == block->root;
}

static void make_up_stamps(struct block *block) {
    struct race_block *races = race_block_of(block);
    VECTOR(const struct known_access *) skipped = {0};
    for (const struct known_access *each = races->phases.current; each; each = each->before)
        VECTOR_PUSH(&skipped, each);
    struct exec_frame *frame = block->frame;
    struct active active = block->active;
    uint32_t time = races->time;
    uint64_t epoch = races->epoch;
    races->phases.credit -= (int64_t)skipped.count * COST_OF_MAKING_UP;
    races->phases.length = skipped.count;
    block->frame = block->root;
    while (skipped.count) {
        const struct known_access *each = skipped.items[--skipped.count];
        block->active = each->active;
        races->time = each->time;
        races->epoch = each->epoch;
        race_stamp_harmless(block, &each->access);
    }
    block->frame = frame;
    block->active = active;
    races->time = time;
    races->epoch = epoch;
    VECTOR_FREE(&skipped);
}

void phases_leave(struct block *block) {
    struct block_phases *phases = &race_block_of(block)->phases;
    if (phases->state == PHASE_REPEATED && phases->current)
        make_up_stamps(block);
    phases->state = PHASE_UNKNOWN;
}

static void go_on_to(struct race_block *races, struct known_access *known) {
    known->time = races->time;
    known->epoch = races->epoch;
    races->phases.current = races->phases.latest = known;
}

__attribute__((noinline)) static bool look_up(struct block *block,
                                              const struct exec_access *access) {
    struct race_block *races = race_block_of(block);
    bool may_be = may_be_known(block, access);
    struct known_access *known =
        may_be ? map_get(&races->phases.known, key_of(block, access)) : NULL;
    if (known && is_same(block, known, access)) {
        races->phases.latest->after = known;
        go_on_to(races, known);
        races->phases.credit += EARNED_BY_SKIP;
        return true;
    }
    phases_leave(block);
    /* A phase that is learnt only in part saves nothing. */
    if (may_be && races->phases.credit > (int64_t)races->phases.longest * COST_OF_LEARNING)
        races->phases.state = PHASE_LEARNT;
    return false;
}

bool phases_skip(struct block *block, const struct exec_access *access) {
    struct race_block *races = race_block_of(block);
    if (races->phases.state != PHASE_REPEATED)
        return false;
    struct known_access *likely = races->phases.latest ? races->phases.latest->after : NULL;
    if (!likely || block->frame != block->root || !is_same(block, likely, access))
        return look_up(block, access);
    go_on_to(races, likely);
    races->phases.credit += EARNED_BY_SKIP;
    return true;
}

void phases_learn(struct block *block, const struct exec_access *access) {
    struct race_block *races = race_block_of(block);
    races->phases.length++;
    races->phases.credit += EARNED_BY_CHECK;
    if (races->phases.state != PHASE_LEARNT)
        return;
    size_t offsets_size = access->offsets ? block->active.end * sizeof(uint64_t) : 0;
    races->phases.credit -= COST_OF_LEARNING;
    if (races->phases.credit < 0 || !may_be_known(block, access) ||
        races->worker->phase_bytes > MOST_BYTES_A_WORKER) {
        races->phases.state = PHASE_UNKNOWN;
        return;
    }
    struct known_access *known = worker_allocate(block->worker, sizeof *known + offsets_size);
    races->worker->phase_bytes += sizeof *known + offsets_size;
    *known = (struct known_access){.before = races->phases.current,
                                   .access = *access,
                                   .meetings = races->phases.meetings,
                                   .active = block->active};
    if (access->offsets)
        known->access.offsets = memcpy(known + 1, access->offsets, offsets_size);
    map_put(&races->phases.known, key_of(block, access), known);
    if (races->phases.latest)
        races->phases.latest->after = known;
    go_on_to(races, known);
}
