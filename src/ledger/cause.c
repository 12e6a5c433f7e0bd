#include "ledger/cause.h"

#include "base/bitset.h"
#include "channel/channel.h"
#include "host/lock.h"

#include <stdatomic.h>

/* A cause has the channel's epoch in its high bits, and a serial number in its low ones. */
enum { SERIAL_BITS = 40 };

static atomic_uint_fast64_t last_serial;
static VECTOR(uint64_t) revoked; /* A bit for each serial number, under LOCK_CAUSES. */

static uint64_t serial_of(uint64_t cause) {
    return cause & ((UINT64_C(1) << SERIAL_BITS) - 1);
}

static uint64_t in_present_epoch(uint64_t serial) {
    return (uint64_t)channel_epoch() << SERIAL_BITS | serial;
}

uint64_t cause_of(struct finding *finding) {
    if (!finding->cause)
        finding->cause = in_present_epoch(++last_serial);
    return finding->cause;
}

bool cause_stands(uint64_t cause) {
    uint64_t serial = serial_of(cause);
    if (!cause || cause != in_present_epoch(serial))
        return false;
    LOCKED(LOCK_CAUSES);
    return serial / 64 >= revoked.count || !bitset_has(revoked.items, serial);
}

bool cause_claim(cause_mark *mark, struct finding *finding) {
    uint64_t earlier = *mark;
    return !cause_stands(earlier) &&
           atomic_compare_exchange_strong(mark, &earlier, cause_of(finding));
}

void cause_revoke(uint64_t cause) {
    uint64_t serial = serial_of(cause);
    if (!serial)
        return;
    LOCKED(LOCK_CAUSES);
    while (revoked.count <= serial / 64)
        VECTOR_PUSH(&revoked, 0);
    bitset_add(revoked.items, serial);
}

void finding_discard(struct finding *finding) {
    cause_revoke(finding->cause);
    finding_free(finding);
}

bool finding_send(struct finding *finding) {
    lock_assert_none();
    uint64_t cause = finding->cause;
    if (finding->severity == FINDING_HINT)
        finding_note(finding, "this may be meant; it is shown because the program failed, and "
                              "nothing else was found");
    bool stands = channel_send_finding(finding);
    if (!stands)
        cause_revoke(cause);
    return stands;
}
