/* A framework's pool has run out, which need not make any call of the driver's fail. */
#include "channel/channel.h"
#include "checks/calls/shortage.h"
#include "checks/calls/survivals.h"
#include "checks/wording/wording.h"
#include "host/site.h"
#include "ledger/adapter_operators.h"
#include "ledger/allocator.h"

#include <inttypes.h>

/* Fills in the rest of the shortage. `limit` is the most that the pool may have. */
static struct finding *begin(struct shortage *shortage, uint64_t limit) {
    size_t available = 0, total = 0;
    bool is_pushed = context_enter(context_primary(shortage->device));
    if (BACKEND(cuMemGetInfo_v2)(&available, &total) != CUDA_SUCCESS) {
        BACKEND(cuDeviceTotalMem_v2)(&total, shortage->device);
        available = total; /* A pool can refuse before there is a context. */
    }
    context_leave(is_pushed);
    shortage->total = total;
    shortage->available = available;
    bool is_limited = limit < total && shortage->size <= total;
    shortage->taken = is_limited && available > shortage->size ? 0 : total - available;
    shortage->from_pool = true;
    shortage->limit = is_limited ? limit : 0;

    const struct site *site = site_in_python();
    struct finding *finding = finding_create(FINDING_OUT_OF_MEMORY, FINDING_ERROR_IF_PROGRAM_FAILS);
    finding_place(finding, "allocation", site);
    finding_key(finding, "%" PRIx64, site_user_hash(site));
    survivals_note_shortage(site_user_hash(site));
    /* It has more to say than the finding of a call that the pool made. */
    channel_withdraw(FINDING_OUT_OF_MEMORY, finding->key);
    /* A pool that lists its own holders gives only a rounded size. */
    const char *asked =
        (shortage->holders ? wording_amount : wording_bytes)(finding, shortage->size);
    if (is_limited && !shortage->taken)
        finding_title(finding,
                      "this line asks for %s, which takes the process past its limit of %s", asked,
                      wording_amount(finding, limit));
    else
        finding_title(finding, "this line asks for %s, but the device has only %s free", asked,
                      wording_amount(finding, available));
    finding_note(finding, "%s has %s in all", backend_device_name(shortage->device),
                 wording_amount(finding, total));
    if (is_limited && *SPELL_FOR(shortage, PHRASE_RAISE_LIMIT))
        finding_note(finding, "%s", SPELL_FOR(shortage, PHRASE_RAISE_LIMIT));
    return finding;
}

void cuwhy_allocator_exhausted(int32_t device, uint64_t segment_size, uint64_t limit,
                               const int64_t *saved, uint32_t saved_count, uint32_t passes,
                               const char *keeper) {
    PINNED;
    struct shortage shortage = {.size = allocator_refused_size(),
                                .device = device,
                                .framework = site_framework(site_in_python()),
                                .graphs = {saved, saved_count, passes, keeper}};
    struct finding *finding = begin(&shortage, limit);
    /* The virtual GPU had room, so the limit was the host's, which has had its finding. */
    if (backend->is_virtual && limit >= shortage.total && segment_size <= shortage.available) {
        finding_discard(finding);
        return;
    }
    if (segment_size > shortage.size + shortage.size / 2)
        finding_note(finding, "for a request of that size, the pool takes a new segment of %s",
                     wording_amount(finding, segment_size));
    shortage_explain(finding, &shortage);
    finding_send(finding);
}

void cuwhy_pool_exhausted(uint32_t framework, int32_t device, uint64_t size, uint64_t limit,
                          const struct cuwhy_holder *given, uint32_t count) {
    PINNED;
    struct holders holders = {0};
    struct shortage shortage = {
        .size = size, .device = device, .framework = framework, .holders = given ? &holders : NULL};
    struct finding *finding = begin(&shortage, limit);
    /* If the pool is not followed, its idle part cannot be told from what other programs hold. */
    if (given)
        shortage.taken = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct site_frame *frame = ARENA_NEW(&finding->arena, struct site_frame);
        struct site *site = ARENA_NEW(&finding->arena, struct site);
        *frame = (struct site_frame){.file = given[i].file, .line = given[i].line};
        *site = (struct site){frame, 1};
        VECTOR_PUSH(&holders.all, (struct holder){site, NULL, given[i].bytes, given[i].count});
    }
    shortage_explain(finding, &shortage);
    finding_send(finding);
}
