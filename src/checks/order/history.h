/* Which work last wrote each byte, and which has read it or updated it atomically since. A zeroed
 * history is empty. Not thread-safe. */
#pragma once

#include "base/span.h"
#include "checks/order/clock.h"

#include <stddef.h>

struct work;

/* A piece of work, and its place in the order. */
struct history_author {
    struct work *work;
    uint32_t slot;
    uint64_t tick;
};

/* An earlier access that shares bytes with a new one, where one of them writes, they are not both
 * atomic, and nothing orders the two. */
struct history_conflict {
    struct history_author earlier;
    struct span earlier_span, later_span; /* Without their masks. */
    uint64_t start, end;                  /* Bytes that both touch. */
    /* An access in between raced with the earlier one too, and stands for it if that is reported.
     */
    bool is_overtaken;
};

struct history {
    struct history_access *reads, *updates, *writes;
    size_t count, count_after_sweep;
};

struct history_update {
    struct history_author author;
    const struct clock *before;   /* What comes before the author, besides its own slot. */
    const struct clock *finished; /* What comes before all work from now on. */
    void (*on_conflict)(void *data, const struct history_conflict *conflict);
    void *data;
};

/* Reports the span's conflicts, and then remembers it. Retains the work. */
void history_add(struct history *history, const struct history_update *update,
                 const struct span *span);
/* Whether work that has not finished writes any of the span. */
bool history_has_writer(const struct history *history, const struct span *span,
                        const struct clock *finished);
/* Gives each remembered access that conflicts with the span, whatever their order, until `visit`
 * returns false. */
typedef bool history_visitor(void *data, const struct history_conflict *conflict);
void history_list(const struct history *history, const struct span *span, history_visitor *visit,
                  void *data);
void history_clear(struct history *history);
