/* Keeps the ledger's records in memory while they are in use. Each lookup takes the ledger's lock
 * only for itself. What it returns stays readable until the thread's pin ends, even if another
 * thread has removed it meanwhile; so a check can ask the back end or the loader between lookups.
 * Every exported call is pinned. A pin blocks nothing, and pins may nest. */
#pragma once

#include <stdbool.h>

typedef unsigned ledger_pin;

ledger_pin pin_begin(void);
void pin_end(const ledger_pin *pin);

/* Pins to the end of the enclosing block. */
#define PINNED __attribute__((cleanup(pin_end), unused)) const ledger_pin pinned = pin_begin()

/* Calls `destroy` on a record that has been removed, once no pin can still reach it. It then runs
 * with no lock held. Needs LOCK_LEDGER. */
void pin_retire(void *record, void (*destroy)(void *record));

/* For assertions: whether any thread has a pin. */
bool pin_exists(void);
