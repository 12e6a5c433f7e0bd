#include "checks/calls/shortage.h"

#include "base/heap.h"
#include "checks/calls/holders.h"
#include "checks/launch/stacks.h"
#include "checks/wording/wording.h"
#include "host/card_users.h"
#include "host/site.h"

#include <inttypes.h>

enum { MOST_HOLDERS = 3, MANY_ALLOCATIONS = 8, MANY_PASSES = 3 };

struct evidence {
    struct finding *finding;
    const struct shortage *shortage;
    struct holders holders;
    uint64_t in_use;    /* By the holders. */
    uint64_t of_others; /* Outside the process's allocations, if that is much. */
    uint64_t stacks;    /* For threads, if that is much. */
};

static bool is_like(const struct allocation *allocation, const void *data) {
    const struct shortage *shortage = data;
    if (shortage->is_pinned || !allocation_is_on_device(allocation))
        return shortage->is_pinned && allocation->kind == ALLOCATION_PINNED;
    /* A limit that the program has set is on the pool alone. */
    if (shortage->from_pool && !shortage->taken && site_is_in_library(allocation->allocated_at))
        return false;
    return !allocation->context || shortage->device < 0 ||
           allocation->context->device == shortage->device;
}

static void name_other_processes(struct finding *finding, const struct shortage *shortage) {
    struct card_user users[MOST_HOLDERS];
    char bus_id[32];
    bool may_have_self;
    if (backend->is_virtual ||
        BACKEND(cuDeviceGetPCIBusId)(bus_id, sizeof bus_id, shortage->device) != CUDA_SUCCESS)
        return;
    size_t count = card_users_list(bus_id, users, COUNT_OF(users), &may_have_self);
    for (size_t i = 0; i < count && users[i].bytes > shortage->total / 64; i++)
        finding_note(
            finding, "process %u holds %s%s", users[i].pid, wording_amount(finding, users[i].bytes),
            may_have_self ? "; that is its number on the host, and may be this one's" : "");
}

static void describe_holders(struct evidence *evidence) {
    struct finding *finding = evidence->finding;
    const struct shortage *shortage = evidence->shortage;
    uint64_t rest = 0, idle = 0;
    for (size_t i = 0; i < evidence->holders.all.count; i++) {
        const struct holder *holder = &evidence->holders.all.items[i];
        evidence->in_use += holder->bytes;
        if (i >= MOST_HOLDERS)
            rest += holder->bytes;
        else
            finding_note(finding, "%s holds %s in %" PRIu64 " allocation%s",
                         finding_place(finding, "allocation", holder->site),
                         wording_amount(finding, holder->bytes), holder->count,
                         wording_plural(holder->count));
    }
    if (rest)
        finding_note(finding, "other lines hold %s", wording_amount(finding, rest));
    for (size_t i = 0; i < CUWHY_FRAMEWORK_COUNT; i++)
        idle += evidence->holders.idle[i].bytes;
    if (idle >= 1 << 20)
        finding_note(finding, "memory pools hold %s that they have not handed out",
                     wording_amount(finding, idle));
    if (shortage->taken > evidence->in_use + idle + evidence->stacks + shortage->total / 16) {
        evidence->of_others = shortage->taken - evidence->in_use - idle - evidence->stacks;
        finding_note(finding, "contexts, modules and other programs hold %s",
                     wording_amount(finding, evidence->of_others));
        name_other_processes(finding, shortage);
    }
}

/* ---- Causes. Each gives a fix if its evidence is there, and says whether it did. ---- */

static bool blames_size(const struct evidence *evidence) {
    const struct shortage *shortage = evidence->shortage;
    uint64_t most = shortage->limit ? shortage->limit : shortage->total;
    if ((int64_t)shortage->size < 0)
        finding_fix(evidence->finding,
                    "as a signed number the size is %" PRId64
                    ": compute it in 64 bits, so that it cannot overflow or go negative",
                    (int64_t)shortage->size);
    else if (most && shortage->size > most)
        finding_fix(evidence->finding,
                    "that is more than the whole %s: check the size%s, use a smaller type, or "
                    "work in pieces",
                    shortage->limit ? "limit" : "device",
                    shortage->from_pool ? " and whether shapes broadcast as you mean" : "");
    return evidence->finding->fix;
}

static bool blames_stacks(const struct evidence *evidence) {
    const struct shortage *shortage = evidence->shortage;
    if (evidence->stacks)
        stacks_explain_shortage(evidence->finding,
                                evidence->stacks + shortage->available >= shortage->size &&
                                    evidence->stacks > evidence->in_use / 4,
                                shortage->framework, shortage->from_runtime);
    return evidence->finding->fix;
}

static bool blames_other_pool(const struct evidence *evidence) {
    const struct shortage *shortage = evidence->shortage;
    for (enum cuwhy_framework other = 0; (int)other < CUWHY_FRAMEWORK_COUNT; other++) {
        uint64_t idle = evidence->holders.idle[other].in_empty_segments;
        const char *call = phrase_spell(PHRASE_EMPTY_POOL, other, false);
        if (other == shortage->framework || !*call || !idle || !shortage->taken ||
            idle + shortage->available < shortage->size)
            continue;
        finding_note(evidence->finding, "%s lies idle in another library's pool, which keeps it",
                     wording_amount(evidence->finding, idle));
        finding_fix(evidence->finding, "call %s before this line", call);
        return true;
    }
    return false;
}

static bool blames_other_programs(const struct evidence *evidence) {
    const struct shortage *shortage = evidence->shortage;
    if (evidence->of_others > evidence->in_use &&
        evidence->of_others + shortage->available >= shortage->size)
        finding_fix(evidence->finding,
                    "see with nvidia-smi which programs hold the memory, and stop "
                    "them or choose another card with CUDA_VISIBLE_DEVICES");
    return evidence->finding->fix;
}

static bool blames_graphs(const struct evidence *evidence) {
    const struct kept_graphs *graphs = &evidence->shortage->graphs;
    struct finding *finding = evidence->finding;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < graphs->block_count; i++) {
        const struct allocation *block = allocation_or_block_at((uint64_t)graphs->blocks[i]);
        bytes += block && block->kind == ALLOCATION_BLOCK && !block->freed_at ? block->size : 0;
    }
    if (bytes <= evidence->in_use / 2)
        return false;
    finding_note(finding, "autograd's graph holds %s of that, saved for a backward pass",
                 wording_amount(finding, bytes));
    if (graphs->passes < MANY_PASSES) {
        finding_fix(finding, "%s", SPELL_FOR(evidence->shortage, PHRASE_WORK_IN_PIECES));
        return true;
    }
    finding_note(finding, "it has grown from step to step: it has %u passes over one parameter",
                 graphs->passes);
    const char *keeper = graphs->keeper ? arena_format(&finding->arena, "`%s`", graphs->keeper)
                                        : "whatever lasts from one step to the next";
    finding_fix(finding, "%s",
                FILL(finding, SPELL_FOR(evidence->shortage, PHRASE_DROP_GRAPH), keeper));
    return true;
}

static bool blames_fragments(const struct evidence *evidence) {
    const struct shortage *shortage = evidence->shortage;
    const struct idle_memory *idle = &evidence->holders.idle[shortage->framework];
    const char *fix = SPELL_FOR(shortage, PHRASE_AVOID_FRAGMENTS);
    if (!shortage->from_pool || !*fix || idle->bytes < shortage->size ||
        idle->largest_piece >= shortage->size || idle->bytes < evidence->in_use / 8)
        return false;
    finding_note(evidence->finding,
                 "that would be enough, but it is fragmented: its largest piece has %s",
                 wording_amount(evidence->finding, idle->largest_piece));
    finding_fix(evidence->finding, "%s", fix);
    return true;
}

static void blame_holders(const struct evidence *evidence) {
    struct finding *finding = evidence->finding;
    const struct holder *largest = evidence->holders.all.count ? evidence->holders.all.items : NULL;
    const char *release = SPELL_FOR(evidence->shortage, PHRASE_RELEASE);
    if (largest && largest->count >= MANY_ALLOCATIONS)
        finding_fix(finding, "%s",
                    FILL(finding, SPELL_FOR(evidence->shortage, PHRASE_RELEASE_MANY),
                         finding_place(finding, NULL, largest->site), release));
    else if (largest)
        finding_fix(finding, "first release what is no longer needed, %s, or work in pieces",
                    release);
    else
        finding_fix(finding, "ask for less, or stop the other programs that hold the memory");
}

static void draw_part(struct finding *finding, enum finding_mark_role role, uint64_t bytes,
                      const char *what) {
    if (bytes)
        finding_mark(finding, role, bytes, "%s\n%s", what, wording_amount(finding, bytes));
}

static void draw(const struct evidence *evidence) {
    struct finding *finding = evidence->finding;
    const struct shortage *shortage = evidence->shortage;
    uint64_t rest = evidence->in_use, idle = 0;
    if (!evidence->holders.all.count || (int64_t)shortage->size < 0)
        return;
    for (size_t i = 0; i < evidence->holders.all.count && i < MOST_HOLDERS; i++) {
        const struct holder *holder = &evidence->holders.all.items[i];
        draw_part(finding, FINDING_MARK_HELD, holder->bytes,
                  finding_place(finding, NULL, holder->site));
        rest -= holder->bytes;
    }
    for (size_t i = 0; i < CUWHY_FRAMEWORK_COUNT; i++)
        idle += evidence->holders.idle[i].bytes;
    draw_part(finding, FINDING_MARK_HELD, rest, "other lines");
    draw_part(finding, FINDING_MARK_HELD, evidence->of_others,
              "contexts, modules and other programs");
    draw_part(finding, FINDING_MARK_IDLE, idle >= 1 << 20 ? idle : 0, "idle in memory pools");
    draw_part(finding, FINDING_MARK_FREE, shortage->limit ? 0 : shortage->available, "free");
    draw_part(finding, FINDING_MARK_WANTED, shortage->size, "asked for");
}

void shortage_explain(struct finding *finding, const struct shortage *shortage) {
    static bool (*const causes[])(const struct evidence *evidence) = {
        blames_size,           blames_stacks, blames_other_pool,
        blames_other_programs, blames_graphs, blames_fragments};
    struct evidence evidence = {
        finding,
        shortage,
        shortage->holders ? *shortage->holders : holders_collect(is_like, shortage),
        0,
        0,
        0};
    uint64_t stacks = shortage->is_pinned || !shortage->taken ? 0 : stacks_reserved();
    evidence.stacks = stacks > shortage->total / 64 ? stacks : 0;
    describe_holders(&evidence);
    draw(&evidence);
    for (size_t i = 0; i < COUNT_OF(causes) && !causes[i](&evidence); i++)
        continue;
    if (!finding->fix)
        blame_holders(&evidence);
    VECTOR_FREE(&evidence.holders.all);
}
