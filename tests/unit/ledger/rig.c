#include "rig.h"

#include "api/backend.h"
#include "channel/channel.h"

struct rig_collector rig_collector;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
__typeof__(channel_epoch) __wrap_channel_epoch;
__typeof__(channel_send_finding) __wrap_channel_send_finding;
__typeof__(channel_withdraw) __wrap_channel_withdraw;

uint32_t __wrap_channel_epoch(void) {
    return rig_collector.epoch;
}

bool __wrap_channel_send_finding(struct finding *finding) {
    finding_free(finding);
    rig_collector.sent++;
    return !rig_collector.suppresses;
}

void __wrap_channel_withdraw(enum finding_kind kind, const char *key) {
    (void)kind;
    (void)key;
    rig_collector.withdrawn++;
}
/* NOLINTEND(bugprone-reserved-identifier) */

int rig_start(void **state) {
    static const struct backend silent;
    (void)state;
    backend = &silent;
    return 0;
}

void rig_reclaim(void) {
    for (int i = 0; i < 3; i++) {
        PINNED;
    }
}
