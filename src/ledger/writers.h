/* The latest writes to device memory, so that a bad value can be traced to the work that stored it.
 * They are known only while the race check gathers spans. */
#pragma once

#include "ledger/work.h"

struct last_writer {
    const char *name;
    const struct site *site;
};

/* For work whose spans are final. */
void writers_note(const struct work *work);
/* The last to write the byte before the launch. False if that is not known for sure. */
bool writers_find(const struct launch *before, uint64_t address, struct last_writer *writer);
