#include "checks/order/stream_race.h"

#include "base/map.h"
#include "base/numbers.h"
#include "checks/wording/wording.h"
#include "host/site.h"

#include <inttypes.h>
#include <string.h>

static struct map reported; /* By the hash of two sites. */

bool stream_race_find(struct stream_race *race, const struct order_span *spans, size_t count,
                      const struct footprint *reads, const struct footprint *writes,
                      uint64_t after) {
    for (const struct order_span *span = spans; span != spans + count; span++) {
        uint64_t end = span->address + span->size;
        const struct footprint_range *range = footprint_find(writes, span->address, end, after);
        race->first.writes = range != NULL;
        if (!range && span->written)
            range = footprint_find(reads, span->address, end, after);
        if (!range)
            continue;
        race->first.work = range->work;
        race->second.writes = span->written;
        race->start = max_u64(span->address, range->node.start);
        race->end = min_u64(end, range->end);
        race->name = span->name;
        return true;
    }
    return false;
}

void stream_race_remember(struct footprint *reads, struct footprint *writes,
                          const struct footprint_work *work, const struct order_span *spans,
                          size_t count) {
    for (size_t i = 0; i < count; i++)
        footprint_add(spans[i].written ? writes : reads, spans[i].address,
                      spans[i].address + spans[i].size, work);
}

static const char *verb(const struct stream_race_side *side) {
    if (!side->work.is_launch && strcasestr(side->work.what, "free"))
        return "frees";
    if (!side->work.is_launch && strcasestr(side->work.what, "alloc"))
        return "allocates";
    return side->writes ? "writes" : "reads";
}

static const char *describe_stream(struct finding *finding, const struct stream *stream) {
    if (stream->handle == CU_STREAM_LEGACY)
        return "the default stream";
    if (stream->per_thread)
        return arena_format(&finding->arena, "a thread's own default stream (stream %u)",
                            stream->number);
    const char *name = arena_format(&finding->arena, "%sstream %u",
                                    stream->non_blocking ? "non-blocking " : "", stream->number);
    if (!stream->created_at)
        return name;
    return arena_format(&finding->arena, "%s, created at %s", name,
                        finding_place(finding, NULL, stream->created_at));
}

static void describe_bytes(struct finding *finding, const struct stream_race *race) {
    const struct allocation *allocation = allocation_or_block_at(race->start);
    if (allocation)
        finding_note(finding, "both touch bytes %" PRIu64 " to %" PRIu64 " of %s",
                     race->start - allocation->node.start, race->end - 1 - allocation->node.start,
                     wording_allocation(finding, allocation));
}

static void explain_streams(struct call *call, struct finding *finding,
                            const struct stream_race *race, const char *first_place) {
    const struct stream *first = race->first.stream, *second = race->second.stream;
    finding_note(finding, "%s was queued at %s on %s", race->first.work.what, first_place,
                 describe_stream(finding, first));
    finding_note(finding, "%s was queued on %s, and nothing makes it wait", race->second.work.what,
                 describe_stream(finding, second));
    if (first->context != second->context)
        finding_note(finding, "the two streams belong to different contexts");
    else if (first->handle == CU_STREAM_LEGACY || second->handle == CU_STREAM_LEGACY)
        finding_note(finding, "the default stream and a non-blocking stream do not wait for each "
                              "other");
    finding_fix(finding, "queue both on one stream, or before this line %s",
                SPELL(call,
                      .runtime = "wait for the first: cudaStreamSynchronize, or cudaEventRecord "
                                 "on its stream and cudaStreamWaitEvent on this one",
                      .driver = "wait for the first: cuStreamSynchronize, or cuEventRecord on its "
                                "stream and cuStreamWaitEvent on this one",
                      .numba = "call synchronize() on the first, or event.record(first) and "
                               "event.wait(second)",
                      .pycuda = "call synchronize() on the first, or event.record(first) and "
                                "second.wait_for_event(event)",
                      .cupy = "call first.synchronize(), or second.wait_event(first.record())",
                      .other = "call first.synchronize(), or second.wait_stream(first)"));
}

static void explain_graph(struct call *call, struct finding *finding,
                          const struct stream_race *race, const char *first_place) {
    finding_note(finding,
                 "both are nodes of the graph launched at %s, and neither depends on the other",
                 finding_place(finding, "launch", call_site(call)));
    finding_note(finding, "%s was added at %s", race->first.work.what, first_place);
    finding_fix(finding, "make one node depend on the other; in a capture, record an event on one "
                         "stream and make the other stream wait for it");
}

/* Null if this pair of lines has had its finding. */
static struct finding *begin(const struct stream_race *race, const char **first_place) {
    uint64_t pair = site_user_hash(race->first.work.site) + site_user_hash(race->second.work.site);
    if (map_get(&reported, pair))
        return NULL;
    map_put(&reported, pair, &reported);
    struct finding *finding = finding_create(FINDING_STREAM_RACE, FINDING_ERROR);
    finding_place(finding, "access", race->second.work.site);
    *first_place = finding_place(finding, "other access", race->first.work.site);
    finding_key(finding, "%" PRIx64, pair);
    return finding;
}

static const char *describe_memory(struct finding *finding, const struct stream_race *race) {
    return race->name ? arena_format(&finding->arena, "bytes of %s", race->name) : "memory";
}

void stream_race_report(struct call *call, const struct stream_race *race) {
    const struct stream_race_side *first = &race->first, *second = &race->second;
    const char *first_place;
    struct finding *finding = begin(race, &first_place);
    if (!finding)
        return;
    finding_title(finding, "%s %s %s that %s %s %s, with no order between them", second->work.what,
                  verb(second), describe_memory(finding, race), first->work.what, verb(first),
                  first->stream ? "on another stream" : "in the same graph");
    if (second->work.is_launch || first->work.is_launch)
        finding->kernel = second->work.is_launch ? second->work.what : first->work.what;
    describe_bytes(finding, race);
    if (first->stream)
        explain_streams(call, finding, race, first_place);
    else
        explain_graph(call, finding, race, first_place);
    call_report(call, finding);
}

static const char *how_to_wait(const struct stream_race_side *side, bool from_runtime) {
    static const struct spellings device = {.runtime = "cudaDeviceSynchronize()",
                                            .driver = "cuCtxSynchronize()",
                                            .numba = "cuda.synchronize()",
                                            .pycuda = "Context.synchronize()",
                                            .cupy = "cp.cuda.Device().synchronize()",
                                            .pytorch = "torch.cuda.synchronize()"};
    static const struct spellings stream = {.runtime = "cudaStreamSynchronize on that stream",
                                            .driver = "cuStreamSynchronize on that stream",
                                            .other = "that stream's synchronize()"};
    return wording_spell_for(site_framework(side->work.site), from_runtime,
                             side->stream->handle == CU_STREAM_LEGACY ? &device : &stream);
}

struct finding *stream_race_with_host(const struct stream_race *race, const char *host_verb) {
    const struct stream_race_side *first = &race->first;
    const struct allocation *allocation = allocation_or_block_at(race->start);
    const char *first_place;
    struct finding *finding = allocation ? begin(race, &first_place) : NULL;
    if (!finding)
        return NULL;
    finding->kernel = first->work.is_launch ? first->work.what : NULL;
    finding_title(finding, "host code %s %s that %s writes, without waiting for it", host_verb,
                  describe_memory(finding, race), first->work.what);
    finding_note(finding, "the address is byte %" PRIu64 " of %s",
                 race->start - allocation->node.start, wording_allocation(finding, allocation));
    finding_note(finding, "%s was queued at %s on %s", first->work.what, first_place,
                 describe_stream(finding, first->stream));
    finding_note(finding, "on a card that call returns at once, so the work may not have run yet");
    finding_fix(finding, "call %s before this line", how_to_wait(first, allocation->from_runtime));
    return finding;
}
