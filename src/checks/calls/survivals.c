#include "checks/calls/survivals.h"

#include "base/map.h"
#include "channel/channel.h"
#include "checks/order/order.h"
#include "host/lock.h"

#include <inttypes.h>
#include <stdio.h>

/* More than a program makes as it cleans up after the exception. */
enum { MANY_LAUNCHES = 32 };

/* By line: one more than the launches before its latest finding. Under LOCK_LEDGER. */
static struct map shortages;

void survivals_note_shortage(uint64_t line) {
    LOCKED(LOCK_LEDGER);
    map_put(&shortages, line, (void *)(order_launch_count() + 1));
}

void survivals_settle(bool has_kernel_failed) {
    lock_take(LOCK_LEDGER);
    struct map lines = shortages;
    shortages = (struct map){0};
    lock_release(LOCK_LEDGER);
    for (size_t i = 0; i < lines.capacity; i++) {
        uint64_t next = (uintptr_t)lines.slots[i].value;
        char key[24];
        snprintf(key, sizeof key, "%" PRIx64, lines.slots[i].key);
        if (next && order_launch_count() >= next + (has_kernel_failed ? 0 : MANY_LAUNCHES))
            channel_soften(FINDING_OUT_OF_MEMORY, key);
    }
    map_free(&lines);
}
