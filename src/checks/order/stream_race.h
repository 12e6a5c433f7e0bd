/* Finding and wording a `stream-race`, between work whose order is known to be open. */
#pragma once

#include "checks/order/footprint.h"
#include "checks/order/order.h"

struct stream_race {
    /* In the order that the host queued them. Nodes of one graph have no stream. */
    struct stream_race_side {
        const struct stream *stream;
        struct footprint_work work;
        bool writes;
    } first, second;
    uint64_t start, end; /* Bytes that both touch. */
    const char *name;    /* The array's, or null. */
};

/* Looks for work later than the tick `after` that conflicts with the spans. Fills all of the race
 * but its streams and `second.work`. */
bool stream_race_find(struct stream_race *race, const struct order_span *spans, size_t count,
                      const struct footprint *reads, const struct footprint *writes,
                      uint64_t after);
void stream_race_remember(struct footprint *reads, struct footprint *writes,
                          const struct footprint_work *work, const struct order_span *spans,
                          size_t count);
/* Reports each pair of lines once. Needs the ledger's lock. */
void stream_race_report(struct call *call, const struct stream_race *race);

/* Likewise for host code, at `second.work.site`, that touched the byte at `start`; but this gives
 * the finding, or null. */
struct finding *stream_race_with_host(const struct stream_race *race, const char *host_verb);
