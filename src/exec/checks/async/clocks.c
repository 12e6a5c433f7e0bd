/* The clocks, and what advances them. */
#include "exec/checks/async/async.h"
#include "exec/run/faults.h"

#include <string.h>

enum { GROUP_WARPS = TILE_LANES / WARP_SIZE };

/* Entries from `agent_count` on are always zero. */
static void reset_clock(struct block *block, uint32_t **clock, unsigned used) {
    size_t size = async_block_of(block)->cluster->agent_limit * sizeof **clock;
    if (*clock)
        memset(*clock, 0, used * sizeof **clock);
    else
        *clock = worker_allocate_zeroed(block->worker, size);
}

static void begin_cluster(struct block *leader) {
    struct async_cluster *cluster = async_block_of(leader)->cluster;
    if (!cluster) {
        unsigned barriers = MBARRIERS_PER_BLOCK * cluster_size(leader->run);
        cluster = async_block_of(leader)->cluster =
            worker_allocate_zeroed(leader->worker, sizeof *cluster);
        cluster->warp_count = async_warp_count(leader) * cluster_size(leader->run);
        cluster->agent_count = AGENT_MBARRIERS * cluster->warp_count;
        cluster->agent_limit = cluster->agent_count + barriers;
        cluster->mbarriers =
            worker_allocate_zeroed(leader->worker, barriers * sizeof *cluster->mbarriers);
    }
    for (unsigned i = 0; i < cluster->agent_count - AGENT_MBARRIERS * cluster->warp_count; i++)
        cluster->mbarriers[i].barrier = NULL;
    reset_clock(leader, &cluster->flags, cluster->agent_count);
    reset_clock(leader, &cluster->arrived, cluster->agent_count);
    reset_clock(leader, &cluster->last_opened, cluster->agent_count);
}

void async_begin_block(struct block *block) {
    struct async_block *state = async_block_of(block);
    if (!block->rank)
        begin_cluster(block);
    state->cluster = async_block_of(cluster_block(block, 0))->cluster;
    unsigned used = state->cluster->agent_count;
    for (unsigned warp = 0; warp < async_warp_count(block); warp++) {
        reset_clock(block, &state->clocks[warp], used);
        state->clocks[warp][async_agent(block, AGENT_WARP, warp)] = 1;
        if (warp % GROUP_WARPS == 0)
            reset_clock(block, &state->at_products[warp / GROUP_WARPS], used);
        for (unsigned kind = 0; kind < GROUP_KIND_COUNT; kind++)
            state->open_groups[kind][warp] = 1;
    }
    for (unsigned number = 0; number < BARRIER_LIMIT; number++)
        reset_clock(block, &state->at_barriers[number], used);
    for (unsigned kind = 0; kind < GROUP_KIND_COUNT; kind++)
        for (unsigned lane = 0; state->groups[kind] && lane < block->shape->width; lane++)
            state->groups[kind][lane].count = 0;
    if (!state->visits)
        state->visits = worker_allocate_zeroed(block->worker,
                                               state->cluster->agent_limit * sizeof *state->visits);
    memset(state->visits, 0, used * sizeof *state->visits);
    if (state->sums)
        memset(state->sums, 0, (block->run->program->followed_count + 1) * sizeof *state->sums);
    memset(state->sums_awaited, 0, sizeof state->sums_awaited);
    state->groups_under_way = 0;
    state->exit.op = NULL;
    async_clear_cells(block);
}

void async_free_block(struct block *block) {
    struct async_cluster *cluster = async_block_of(block)->cluster;
    if (block->rank || !cluster)
        return;
    VECTOR_FREE(&cluster->sites);
    map_free(&cluster->site_numbers);
}

void async_join(const struct block *block, uint32_t *to, const uint32_t *from) {
    for (unsigned i = 0, count = async_block_of(block)->cluster->agent_count; i < count; i++)
        to[i] = from[i] > to[i] ? from[i] : to[i];
}

void async_release(struct block *block, unsigned warp, uint32_t *to) {
    uint32_t *clock = async_block_of(block)->clocks[warp];
    async_join(block, to, clock);
    clock[async_agent(block, AGENT_WARP, warp)]++;
}

void async_synchronize(struct block *block) {
    uint32_t *const *clocks = async_block_of(block)->clocks;
    unsigned count = async_warp_count(block);
    for (unsigned warp = 1; warp < count; warp++)
        async_join(block, clocks[0], clocks[warp]);
    for (unsigned warp = count; warp-- > 0;) {
        if (warp)
            async_join(block, clocks[warp], clocks[0]);
        clocks[warp][async_agent(block, AGENT_WARP, warp)]++;
    }
}

void async_fence(struct block *block) {
    unsigned count = async_block_of(block)->cluster->warp_count;
    FOR_ACTIVE_WARPS(warp, block) {
        uint32_t *clock = async_block_of(block)->clocks[warp];
        memcpy(clock + AGENT_FENCED * count, clock, count * sizeof *clock);
        clock[async_agent(block, AGENT_WARP, warp)]++;
    }
}

struct async_mbarrier *async_mbarrier_of(struct block *block, const struct mbarrier *barrier) {
    static const struct exec_give_up too_many = {
        "race", "a block had more mbarriers than the check can follow"};
    struct async_cluster *cluster = async_block_of(block)->cluster;
    unsigned agent = AGENT_MBARRIERS * cluster->warp_count + barrier->number;
    if (agent >= cluster->agent_limit) {
        run_give_up(block->run, &too_many);
        return NULL;
    }
    struct async_mbarrier *state = &cluster->mbarriers[barrier->number];
    if (!state->barrier) {
        cluster->agent_count = max_u64(cluster->agent_count, agent + 1);
        state->barrier = barrier;
        state->phases = 0;
        reset_clock(block, &state->gathered, cluster->agent_count);
        reset_clock(block, &state->ended, cluster->agent_count);
    }
    return state;
}

/* ---- Groups. Threads have their own, but one's wait covers what its warp began as early. ---- */

static unsigned owner_of(unsigned lane, enum group_kind kind) {
    return lane / WARP_SIZE & (kind == GROUP_OF_PRODUCTS ? -GROUP_WARPS : -1);
}

void async_mark_in_group(const struct block *block, struct async_mark *mark, enum group_kind kind) {
    unsigned owner = owner_of(mark->lane, kind);
    mark->agent = async_agent(block, AGENT_COPIES + kind, owner);
    mark->time = async_block_of(block)->open_groups[kind][owner];
}

void async_commit(struct block *block, const struct mask *lanes, enum group_kind kind) {
    struct async_block *state = async_block_of(block);
    if (!state->groups[kind])
        state->groups[kind] =
            worker_allocate_zeroed(block->worker, block->shape->width * sizeof **state->groups);
    uint32_t owners = 0;
    FOR_LANES_BETWEEN (lane, lanes, 0, block->shape->width) {
        struct async_groups *groups = &state->groups[kind][lane];
        groups->times[groups->count++ % REMEMBERED_GROUPS] =
            state->open_groups[kind][owner_of(lane, kind)];
        owners |= 1u << owner_of(lane, kind);
    }
    FOR_BITS (owner, owners)
        state->open_groups[kind][owner]++;
}

/* A product is one operation of four warps, so it ends after all of them have begun it. */
void async_await(struct block *block, const struct mask *lanes, enum group_kind kind,
                 uint64_t pending) {
    struct async_block *state = async_block_of(block);
    pending = min_u64(pending, REMEMBERED_GROUPS - 1);
    FOR_LANES_BETWEEN (lane, lanes, 0, state->groups[kind] ? block->shape->width : 0) {
        const struct async_groups *groups = &state->groups[kind][lane];
        if (groups->count <= pending)
            continue;
        uint32_t time = groups->times[(groups->count - 1 - pending) % REMEMBERED_GROUPS],
                 *clock = async_clock(block, lane),
                 *known = &clock[async_agent(block, AGENT_COPIES + kind, owner_of(lane, kind))];
        if (kind == GROUP_OF_PRODUCTS)
            async_await_sums(block, lane / TILE_LANES, time);
        if (time <= *known)
            continue;
        *known = time;
        if (kind == GROUP_OF_PRODUCTS)
            async_join(block, clock, state->at_products[lane / TILE_LANES]);
    }
}

/* ---- Marks ---- */

static uint32_t site_number(struct async_cluster *cluster, struct async_site site) {
    if (cluster->sites.count && cluster->sites.items[cluster->latest_site].op == site.op &&
        cluster->sites.items[cluster->latest_site].chain == site.chain)
        return cluster->latest_site;
    uint64_t key = hash_step((uintptr_t)site.op, (uintptr_t)site.chain);
    if (!map_get(&cluster->site_numbers, key)) {
        VECTOR_PUSH(&cluster->sites, site);
        map_put(&cluster->site_numbers, key, (void *)cluster->sites.count);
    }
    return cluster->latest_site = (uintptr_t)map_get(&cluster->site_numbers, key) - 1;
}

struct async_mark async_mark_now(struct block *block, const struct op *op, unsigned lane,
                                 enum fault_access_kind kind) {
    uint32_t site =
        site_number(async_block_of(block)->cluster, (struct async_site){op, block->frame->chain});
    unsigned agent = async_agent(block, AGENT_WARP, lane / WARP_SIZE);
    return (struct async_mark){.time = async_clock(block, lane)[agent],
                               .site = site,
                               .agent = agent,
                               .lane = lane,
                               .rank = block->rank,
                               .kind = kind,
                               .words = 0xf};
}

struct fault_access async_describe(const struct block *block, struct async_mark mark) {
    struct async_site site = async_block_of(block)->cluster->sites.items[mark.site];
    struct fault_access access = fault_access_at(
        block->run, cluster_block(block, mark.rank)->number, mark.lane, site.op, site.chain);
    access.kind = mark.kind;
    return access;
}
