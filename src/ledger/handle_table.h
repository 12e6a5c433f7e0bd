/* Records by handle: all the live ones, and the most recently destroyed. A zeroed table is empty.
 * These functions take LOCK_LEDGER. */
#pragma once

#include "base/map.h"
#include "ledger/cause.h"

/* The first member of each such record. */
struct handle_record {
    uint64_t handle;
    uint64_t serial; /* Unlike the handle, never reused. */
    const struct site *created_at, *_Atomic destroyed_at;
    cause_mark misuse; /* It was used after it was destroyed. */
};

enum { HANDLE_TABLE_MOST_ENDED = 1024 };

struct handle_table {
    struct map records;
    struct ended_handle {
        uint64_t handle, serial;
    } ended[HANDLE_TABLE_MOST_ENDED]; /* A ring. */
    size_t ended_count;
};

/* A serial number for an object that is in no table. */
uint64_t handle_next_serial(void);
/* Copies the record, which replaces any other for its handle, and gives it a serial number. */
void *handle_add(struct handle_table *table, const struct handle_record *record, size_t size);
/* Live or recently destroyed, else null. */
void *handle_find(struct handle_table *table, uint64_t handle);
/* Takes null, and a record that has been replaced since it was found. */
void handle_retire(struct handle_table *table, struct handle_record *record,
                   const struct site *site);
