/* Operations that have been queued and have not ended, and which of them waits for which. Adding or
 * ending one costs the same however many there are. All of this needs the lock. */
#pragma once

#include "vgpu/work/work.h"

typedef VECTOR(struct pending_item *) pending_list;

struct pending_item {
    struct range_node node;    /* Its start is the item's number. Later ones have higher ones. */
    struct range_node place;   /* The same, for the caller's use. */
    struct stream_queue queue; /* Zeroed for one that follows everything before it. */
    struct operation operation;
    size_t waiting; /* For so many others. */
    pending_list followers;
    struct vgpu_run *run; /* Of a launch that is under way. */
};

/* Whether the operation would have to wait for some item. */
bool pending_holds(struct stream_queue queue, const struct operation *operation);
/* Adds the items that it would wait for directly. */
void pending_list_holders(struct stream_queue queue, const struct operation *operation,
                          pending_list *holders);
struct pending_item *pending_add(struct stream_queue queue, const struct operation *operation,
                                 uint64_t number);
/* The operation is run without being queued. */
void pending_note_bypass(const struct operation *operation);
/* Frees the item, and gives each one that it was the last to hold. */
void pending_end(struct pending_item *item, void (*release)(struct pending_item *item));

bool pending_is_empty(void);
bool pending_has_number(uint64_t number);
bool pending_has_context(const struct vgpu_context *context);
/* The event's latest record, or null if that has ended. */
const struct pending_item *pending_record_of(CUevent event);
