/* The ledger with a collector that the test controls, and a back end that answers nothing. */
#pragma once

#include "base/heap.h"
#include "host/site.h"
#include "ledger/ledger.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

extern struct rig_collector {
    uint32_t epoch;
    bool suppresses;
    unsigned sent, withdrawn;
} rig_collector;

/* A group's setup. */
int rig_start(void **state);
/* Ends enough pins that all which was retired and is out of reach has been destroyed. */
void rig_reclaim(void);
