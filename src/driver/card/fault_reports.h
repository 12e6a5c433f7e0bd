/* Collects what checked kernels report (instrument/record.h), as results. While no kernel has
 * faulted, that costs one read of the host's memory for each context. */
#pragma once

#include "instrument/record.h"
#include "ledger/tensor_maps.h"
#include "ledger/work.h"

/* Where one loaded kernel reports. */
struct report_slots {
    const struct check_plan *plan;
    uint32_t count;
    CUdeviceptr tallies;
    /* Filled by fault_reports_add(). */
    struct check_record *records;
    CUdeviceptr device_records;
    uint8_t *deliveries; /* By slot. */
    struct context_reports *owner;
    struct report_slots *next;
};

/* The context must be current. */
CUresult fault_reports_add(struct context *context, struct report_slots *slots);
/* Turns what they still hold into results. Accepts slots that were never added. */
void fault_reports_remove(struct report_slots *slots);
void fault_reports_end_context(struct context *context);

/* Keeps a launch that is about to be made, and gives the number that its records will carry. With
 * no stream it is a graph's, and is kept for as long as anything else holds it. */
uint32_t fault_reports_expect(struct report_slots *slots, struct launch *launch, CUstream stream);

/* For struct backend. */
struct work_result *fault_reports_take(enum backend_wait wait);
void fault_reports_release(struct work_result *result);

/* The launch as the instrumenter sees it. */
static inline struct check_launch check_launch_of(const struct launch *launch) {
    return (struct check_launch){.grid = {launch->grid[0], launch->grid[1], launch->grid[2]},
                                 .block = {launch->block[0], launch->block[1], launch->block[2]},
                                 .dynamic_shared_size = launch->dynamic_shared_size,
                                 .has_clusters = launch->cluster[0],
                                 .arguments = launch->bytes,
                                 .pointers = launch->pointers.items,
                                 .pointer_count = launch->pointers.count,
                                 .box_size = tensor_maps_box_size};
}
