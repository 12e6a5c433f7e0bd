#include "ledger/handle_table.h"

#include "base/heap.h"
#include "host/lock.h"
#include "ledger/pin.h"

uint64_t handle_next_serial(void) {
    static _Atomic uint64_t last;
    return ++last;
}

void *handle_add(struct handle_table *table, const struct handle_record *record, size_t size) {
    struct handle_record *copy = heap_copy(record, size);
    copy->serial = handle_next_serial();
    LOCKED(LOCK_LEDGER);
    pin_retire(map_get(&table->records, copy->handle), free);
    map_put(&table->records, copy->handle, copy);
    return copy;
}

void *handle_find(struct handle_table *table, uint64_t handle) {
    assert(pin_exists());
    LOCKED(LOCK_LEDGER);
    return map_get(&table->records, handle);
}

void handle_retire(struct handle_table *table, struct handle_record *record,
                   const struct site *site) {
    LOCKED(LOCK_LEDGER);
    if (!record || record->destroyed_at)
        return;
    record->destroyed_at = site;
    struct ended_handle *slot = &table->ended[table->ended_count++ % HANDLE_TABLE_MOST_ENDED];
    const struct handle_record *oldest = map_get(&table->records, slot->handle);
    /* The handle may have been reused since, by an object that must be remembered for longer. */
    if (oldest && oldest->serial == slot->serial)
        pin_retire(map_remove(&table->records, slot->handle), free);
    *slot = (struct ended_handle){record->handle, record->serial};
}
