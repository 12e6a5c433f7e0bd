/* Collects what checked kernels report (instrument/record.h), and hands it to
 * checks/kernel/faults.h. While no kernel has faulted, that costs one read of the host's memory for
 * each context. */
#pragma once

#include "instrument/record.h"
#include "ledger/launch.h"

/* Where one loaded kernel reports. */
struct mail_drop {
    const struct check_plan *plan;
    uint32_t slot_count;
    CUdeviceptr tallies;
    /* Filled by mailbox_add_drop(). */
    struct check_record *records;
    CUdeviceptr device_records;
    uint8_t *deliveries; /* By slot. */
    struct mailbox *mailbox;
    struct mail_drop *next;
};

/* The context must be current. */
CUresult mailbox_add_drop(struct context *context, struct mail_drop *drop);
/* Reports what it still holds. Accepts a drop that was never added. Hold the ledger's lock. */
void mailbox_remove_drop(struct mail_drop *drop);

/* Keeps a launch that is about to be made, and gives the number for its briefing. A captured one is
 * kept for as long as its context. Hold the ledger's lock. */
uint32_t mailbox_expect(struct mail_drop *drop, struct launch *launch, CUstream stream,
                        bool is_captured);

enum collection {
    COLLECT_ENDED,      /* From launches whose streams are idle. */
    COLLECT_AFTER_WAIT, /* And from graphs, and others whose stream cannot be asked. */
    COLLECT_ALL,        /* From all, after giving them a short while to end. */
};

bool mailbox_has_mail(void);
void mailbox_collect(enum collection collection);

/* The launch as the instrumenter sees it. */
static inline struct check_launch check_launch_of(const struct launch *launch) {
    return (struct check_launch){.grid = {launch->grid[0], launch->grid[1], launch->grid[2]},
                                 .block = {launch->block[0], launch->block[1], launch->block[2]},
                                 .dynamic_shared_size = launch->dynamic_shared_size,
                                 .arguments = launch->bytes,
                                 .pointers = launch->pointers.items,
                                 .pointer_count = launch->pointers.count};
}
