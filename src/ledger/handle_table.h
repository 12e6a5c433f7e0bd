/* Records by handle, of which only the latest to have ended are kept. A zeroed table is empty.
 * These functions take LOCK_LEDGER. */
#pragma once

#include "base/map.h"
#include "ledger/cause.h"

/* How each such record begins. */
struct handle_record {
    uint64_t handle;
    uint64_t serial; /* Unlike the handle, never reused. */
    const struct site *created_at, *_Atomic destroyed_at;
    cause_mark misuse; /* It was used after it was destroyed. */
};

enum { HANDLE_TABLE_MOST_ENDED = 1024 };

struct handle_table {
    struct map records;
    uint64_t ended[HANDLE_TABLE_MOST_ENDED]; /* A ring of handles. */
    size_t ended_count;
};

/* For what has no record in a table. */
uint64_t handle_next_serial(void);
/* Copies the record, which replaces any other for its handle, and gives it a serial number. */
void *handle_add(struct handle_table *table, const struct handle_record *record, size_t size);
/* Live or recently destroyed, else null. */
void *handle_find(struct handle_table *table, uint64_t handle);
/* Takes null, and a record that has been replaced since it was found. */
void handle_retire(struct handle_table *table, struct handle_record *record,
                   const struct site *site);
