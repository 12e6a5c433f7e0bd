/* The ledger's texture and surface objects, and the CUDA arrays that they may read. Ended ones stay
 * until their handles are reused, or until enough others have ended after them. */
#pragma once

#include "ledger/ledger.h"

struct array {
    struct handle_record record;
};

struct texture {
    struct handle_record record;
    bool is_surface;
    struct context *context;
    CUarray array;          /* What it reads: this, or if it is null, */
    uint64_t address;       /* the memory here. */
    uint64_t memory_serial; /* Of that array or allocation; 0 if the ledger lacked it. */
};

void array_add(CUarray handle, const struct site *site);
struct array *array_find(CUarray handle);
/* Takes null. */
void array_retire(struct array *array, const struct site *site);

void texture_add(uint64_t handle, bool is_surface, const CUDA_RESOURCE_DESC *resource,
                 const struct site *site);
/* The latest object of either sort with this handle, live or recently destroyed; else null. */
struct texture *texture_find(uint64_t handle);
void texture_retire(struct texture *texture, const struct site *site);
/* What the object was made for, live or not; null if that is of the other sort or forgotten. */
const struct array *texture_array(const struct texture *texture);
struct allocation *texture_allocation(const struct texture *texture);
