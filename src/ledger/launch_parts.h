/* The steps by which a launch's record is made or known again. Only ledger/ uses them. */
#pragma once

#include "ledger/launch.h"

/* How many arguments a note describes; -1 if it is cut short. */
int64_t launch_note_argument_count(const struct launch_note *note);

/* In this order, they fill in `described`, `bytes`, a memref's strides and `pointers`. */
void launch_unpack_note(struct launch *launch);
void launch_read_arguments(struct launch *launch, const struct launch_request *request);
void launch_scale_strides(struct launch *launch);
void launch_find_pointers(struct launch *launch);

/* Whether launch_find_pointers() would give a valid launch the same ones now. If so, makes it valid
 * for the present version. */
bool launch_confirm_pointers(struct launch *launch);

/* Adds the request's arguments to a hash. False if they cannot be read without care. */
bool launch_hash_arguments(uint64_t *hash, const struct launch_request *request,
                           const struct kernel *kernel, const struct launch_note *note);
/* For a request that could be hashed: whether it has the arguments of a launch of its kernel. */
bool launch_has_arguments_of(const struct launch *launch, const struct launch_request *request);

/* Makes room for another pointer, outside the record. */
void launch_spill_pointers(struct launch *launch);

static inline void launch_add_pointer(struct launch *launch, struct kernel_pointer pointer) {
    if (launch->pointers.count == launch->pointers.capacity)
        launch_spill_pointers(launch);
    launch->pointers.items[launch->pointers.count++] = pointer;
}
