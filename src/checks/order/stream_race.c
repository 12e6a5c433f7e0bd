#include "checks/order/stream_race.h"

#include "base/heap.h"
#include "checks/wording/wording.h"
#include "host/site.h"

#include <inttypes.h>

struct race_side {
    const struct work *work;
    const struct span *span;
};

static struct map reported; /* A cause for the hash of two sites, under LOCK_ORDER. */

static const char *verb(const struct race_side *side) {
    if (side->work->kind == WORK_FREE)
        return "frees";
    if (side->work->kind == WORK_ALLOCATE)
        return "allocates";
    if (side->span->is_atomic)
        return "atomically updates";
    return side->span->written ? "writes" : "reads";
}

static const char *describe_stream(struct finding *finding, const struct stream_identity *stream) {
    if (stream->handle == CU_STREAM_LEGACY)
        return "the default stream";
    if (stream->handle == CU_STREAM_PER_THREAD)
        return arena_format(&finding->arena, "a thread's own default stream (stream %u)",
                            stream->number);
    const char *name = arena_format(&finding->arena, "%sstream %u",
                                    stream->non_blocking ? "non-blocking " : "", stream->number);
    if (!stream->created_at)
        return name;
    return arena_format(&finding->arena, "%s, created at %s", name,
                        finding_place(finding, NULL, stream->created_at));
}

static void note_queued(struct finding *finding, const struct work *work, const char *place) {
    if (work->parent && work->parent->kind == WORK_GRAPH)
        finding_note(finding, "%s was added at %s to a graph, which was launched at %s on %s",
                     work->name, place, finding_place(finding, NULL, work->parent->site),
                     describe_stream(finding, &work->stream));
    else
        finding_note(finding, "%s was queued at %s on %s", work->name, place,
                     describe_stream(finding, &work->stream));
}

static void explain_streams(struct finding *finding, const struct work *first,
                            const struct work *second, const char *first_place) {
    note_queued(finding, first, first_place);
    finding_note(finding, "%s was queued on %s, and nothing makes it wait", second->name,
                 describe_stream(finding, &second->stream));
    if (first->stream.context != second->stream.context)
        finding_note(finding, "the two streams belong to different contexts");
    else if (first->stream.handle == CU_STREAM_LEGACY || second->stream.handle == CU_STREAM_LEGACY)
        finding_note(finding, "the default stream and a non-blocking stream do not wait for each "
                              "other");
    const char *where = "this line";
    if (second->parent && second->parent->kind == WORK_GRAPH)
        where = arena_format(&finding->arena, "the graph's launch at %s",
                             finding_place(finding, "launch", second->parent->site));
    const struct work *library = first->stream_call ? first : second;
    const char *together = "queue both on one stream";
    if (library->stream_call && !library->parent && first->stream.context == second->stream.context)
        together = arena_format(&finding->arena, "put %s on the other stream with %s",
                                library->name, library->stream_call);
    /* Work that a loop deals out to streams is seldom meant to share what it writes. */
    if (first->kind == WORK_LAUNCH && second->kind == WORK_LAUNCH && first->launch &&
        second->launch && first->launch->kernel == second->launch->kernel &&
        first->site == second->site)
        together = "if each launch is meant to have its own part of the array, pass it that part; "
                   "otherwise queue both on one stream";
    finding_fix(finding, "%s, or before %s %s", together, where,
                SPELL_FOR(second, PHRASE_ORDER_TWO_STREAMS));
}

/* The two touch different arrays, which a pool gave the same memory. */
static bool explain_reuse(struct finding *finding, const struct work *first,
                          const struct work *second, const struct allocation *block,
                          const char *first_place) {
    const char *fix = SPELL_FOR(second, PHRASE_RECORD_STREAM);
    if (!block || block->kind != ALLOCATION_BLOCK || block->serial <= first->last_allocation ||
        !*fix)
        return false;
    note_queued(finding, first, first_place);
    finding_note(finding,
                 "what it used was then freed, and the pool gave that memory out again for %s",
                 describe_stream(finding, &second->stream));
    finding_fix(finding, "%s", fix);
    return true;
}

static void explain_graph(struct finding *finding, const struct work *first,
                          const char *first_place) {
    finding_note(finding,
                 "both are nodes of the graph launched at %s, and neither depends on the other",
                 finding_place(finding, "launch", first->parent->site));
    finding_note(finding, "%s was added at %s", first->name, first_place);
    finding_fix(finding, "make one node depend on the other; in a capture, record an event on one "
                         "stream and make the other stream wait for it");
}

/* Null if this pair of lines has such a finding that stands. */
static struct finding *begin(const struct site *first, const struct site *second,
                             enum finding_severity severity, const char **first_place) {
    uint64_t pair = site_user_hash(first) + site_user_hash(second) + (severity != FINDING_ERROR);
    lock_take(LOCK_ORDER);
    cause_mark *mark = map_get(&reported, pair);
    if (!mark)
        map_put(&reported, pair, (void *)(mark = HEAP_NEW(cause_mark)));
    lock_release(LOCK_ORDER);
    struct finding *finding = finding_create(FINDING_STREAM_RACE, severity);
    if (!cause_claim(mark, finding)) {
        finding_free(finding);
        return NULL;
    }
    finding_place(finding, "access", second);
    *first_place = finding_place(finding, "other access", first);
    finding_key(finding, "%" PRIx64, pair);
    return finding;
}

static const char *describe_memory(struct finding *finding, const struct work *work,
                                   uint64_t address) {
    const char *name = work_name_at(work, address);
    return name ? arena_format(&finding->arena, "bytes of %s", name) : "memory";
}

static void note_doubt(struct finding *finding, enum atomic_verdict verdict) {
    if (verdict == ATOMIC_MAY_BE_POLL)
        finding_note(finding, "the copy may get unfinished values; this is a warning, since it may "
                              "be a deliberate poll of the kernel's progress");
    else if (verdict == ATOMIC_MAY_BE_POLLED)
        finding_note(finding, "this is a warning, since the host may have polled the kernel's "
                              "progress until its updates had ended");
}

static void draw_side(struct finding *finding, const struct work *work, const char *deed,
                      bool in_one_graph) {
    finding_mark(finding, FINDING_MARK_ACCESS, 0, "%s\n%s %s\n%s",
                 in_one_graph ? "a node of the graph" : describe_stream(finding, &work->stream),
                 work->name, deed, finding_place(finding, NULL, work->site));
}

bool stream_race_report(const struct step_race *race) {
    const struct history_conflict *conflict = &race->conflict;
    struct race_side first = {conflict->earlier.work, &conflict->earlier_span};
    struct race_side second = {race->later.work, &conflict->later_span};
    /* The one that was submitted later is blamed. */
    if (first.work->id > second.work->id) {
        first = second;
        second = (struct race_side){conflict->earlier.work, &conflict->earlier_span};
    }
    const char *first_place;
    enum finding_severity severity =
        race->verdict == ATOMIC_RACES ? FINDING_ERROR : FINDING_WARNING;
    struct finding *finding = begin(first.work->site, second.work->site, severity, &first_place);
    if (!finding)
        return true;
    bool in_one_graph = first.work->parent && first.work->parent == second.work->parent;
    finding_title(finding, "%s %s %s that %s %s %s, with no order between them", second.work->name,
                  verb(&second), describe_memory(finding, second.work, conflict->start),
                  first.work->name, verb(&first),
                  in_one_graph ? "in the same graph" : "on another stream");
    if (second.work->kind == WORK_LAUNCH || first.work->kind == WORK_LAUNCH)
        finding->kernel = second.work->kind == WORK_LAUNCH ? second.work->name : first.work->name;
    const struct allocation *allocation = allocation_or_block_at(conflict->start);
    if (allocation)
        finding_note(finding, "both touch bytes %" PRIu64 " to %" PRIu64 " of %s",
                     conflict->start - allocation->node.start,
                     conflict->end - 1 - allocation->node.start,
                     wording_allocation(finding, allocation));
    if (in_one_graph)
        explain_graph(finding, first.work, first_place);
    else if (!explain_reuse(finding, first.work, second.work, allocation, first_place))
        explain_streams(finding, first.work, second.work, first_place);
    note_doubt(finding, race->verdict);
    draw_side(finding, first.work, verb(&first), in_one_graph);
    draw_side(finding, second.work, verb(&second), in_one_graph);
    finding_mark(finding, FINDING_MARK_ORDER, 0, "%s",
                 in_one_graph ? "no edge between them" : "no event or wait between them");
    return finding_send(finding);
}

static const char *how_to_wait(const struct work *work, bool from_runtime) {
    bool is_default = work->stream.handle == CU_STREAM_LEGACY;
    return phrase_spell(is_default ? PHRASE_WAIT_FOR_DEVICE : PHRASE_WAIT_FOR_STREAM,
                        work->framework, from_runtime);
}

bool stream_race_report_host(const struct work *work, bool work_reads, uint64_t address,
                             const char *host_verb, const struct site *site) {
    const struct allocation *allocation = allocation_or_block_at(address);
    const char *first_place;
    struct finding *finding =
        allocation ? begin(work->site, site, FINDING_ERROR, &first_place) : NULL;
    if (!finding)
        return true;
    finding->kernel = work->kind == WORK_LAUNCH ? work->name : NULL;
    finding_title(finding, "host code %s %s that %s %s, without waiting for it", host_verb,
                  describe_memory(finding, work, address), work->name,
                  work_reads ? "reads" : "writes");
    finding_note(finding, "the address is byte %" PRIu64 " of %s", address - allocation->node.start,
                 wording_allocation(finding, allocation));
    note_queued(finding, work, first_place);
    const char *why = work->kind == WORK_COPY ? SPELL_FOR(work, PHRASE_WHY_COPY_RETURNS) : "";
    finding_note(finding, "%s that call returns at once, so the work may not have run yet",
                 *why ? why : "on a card");
    draw_side(finding, work, work_reads ? "reads" : "writes", false);
    finding_mark(finding, FINDING_MARK_ACCESS, 0, "the host\n%s\n%s", host_verb,
                 finding_place(finding, NULL, site));
    finding_mark(finding, FINDING_MARK_ORDER, 0, "no wait between them");
    finding_fix(finding, "call %s before this line%s", how_to_wait(work, allocation->from_runtime),
                work_reads ? ", or write to another buffer" : "");
    return finding_send(finding);
}
