/* The ledger's texture and surface objects, and the CUDA arrays that they may read. Ended ones stay
 * until their handles are reused, or until enough others have ended after them. Hold the lock. */
#pragma once

#include "ledger/ledger.h"

struct array {
    uint64_t serial; /* Unlike the handle, never reused. */
    const struct site *created_at, *destroyed_at;
};

struct texture {
    bool is_surface;
    struct context *context;
    const struct site *created_at, *destroyed_at;
    CUarray array;    /* What it reads: this, or if it is null, */
    uint64_t address; /* the memory here. */
    uint64_t serial;  /* Of that array or allocation; 0 if the ledger lacked it. */
};

void array_add(CUarray handle, const struct site *site);
void array_retire(CUarray handle, const struct site *site);

void texture_add(uint64_t handle, bool is_surface, const CUDA_RESOURCE_DESC *resource,
                 const struct site *site);
void texture_retire(uint64_t handle, bool is_surface, const struct site *site);
/* The latest object of either sort with this handle, live or recently destroyed; else null. */
const struct texture *texture_find(uint64_t handle);
/* What the object was made for, live or not; null if that is of the other sort or forgotten. */
const struct array *texture_array(const struct texture *texture);
struct allocation *texture_allocation(const struct texture *texture);
