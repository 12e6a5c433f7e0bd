/* Epoch-based reclamation. A pin counts itself in the present epoch. The epoch advances once the
 * one before it has no pins, and what was retired in that one is then out of every pin's reach. */
#include "ledger/pin.h"

#include "base/vector.h"
#include "host/lock.h"

#include <stdatomic.h>

struct retired {
    void *record;
    void (*destroy)(void *record);
};

typedef VECTOR(struct retired) retired_list;

static atomic_uint epoch, pins[2];
static retired_list retired[2]; /* Under LOCK_LEDGER. */
static atomic_bool has_retired;

ledger_pin pin_begin(void) {
    for (;;) {
        unsigned present = epoch;
        pins[present % 2]++;
        if (epoch == present)
            return present;
        pins[present % 2]--;
    }
}

static retired_list advance(void) {
    LOCKED(LOCK_LEDGER);
    retired_list due = {0};
    unsigned earlier = (epoch + 1) % 2;
    if (!pins[earlier]) {
        due = retired[earlier];
        retired[earlier] = (retired_list){0};
        has_retired = retired[!earlier].count != 0;
        epoch++;
    }
    return due;
}

void pin_end(const ledger_pin *pin) {
    pins[*pin % 2]--;
    if (!atomic_load_explicit(&has_retired, memory_order_relaxed) || lock_any_held())
        return;
    retired_list due = advance();
    for (size_t i = 0; i < due.count; i++)
        due.items[i].destroy(due.items[i].record);
    VECTOR_FREE(&due);
}

void pin_retire(void *record, void (*destroy)(void *record)) {
    assert(lock_is_held(LOCK_LEDGER));
    if (!record)
        return;
    VECTOR_PUSH(&retired[epoch % 2], (struct retired){record, destroy});
    has_retired = true;
}

bool pin_exists(void) {
    return pins[0] || pins[1];
}
