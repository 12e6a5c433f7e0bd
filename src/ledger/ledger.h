/* What the program holds, and the line that made each thing. Calls through NVIDIA's export tables
 * bypass it, so on a real GPU what it does not know may still be valid: ask the back end. */
#pragma once

#include "base/finding.h"
#include "base/map.h"
#include "base/ranges.h"
#include "ledger/adapter.h"

#include <cuda.h>

/* One recursive lock for all of it, which is free in a forked child. Hold it from a lookup until
 * the last use of what was found; only contexts and sites last for ever. */
void ledger_lock(void);
void ledger_unlock(void);
/* By the calling thread. */
bool ledger_is_held(void);

/* ---- Contexts ---- */

/* One life of a context: a primary context that is reset and used again is a new one. */
struct context {
    CUcontext handle;
    CUdevice device;
    bool primary, destroyed;
    int thread; /* The id of the thread that made it. */
    const struct site *created_at, *destroyed_at;
    const char *destroyed_by; /* The call's name. */
    /* The error that every call now returns has had its finding. Set it on reporting a kernel's
     * fatal fault. */
    bool failure_explained;
    bool misuse_reported; /* A finding has said that it was used after it was destroyed. */
    unsigned attachments; /* By cuCtxAttach. */
    struct map default_streams;
    struct context *older;
};

/* The calling thread's current context, or null. Needs no lock. */
struct context *context_current(void);
/* The handle's latest life, or null. Needs no lock. */
struct context *context_find(CUcontext handle);
/* The last one made; `older` leads to all the others. */
struct context *context_latest(void);
/* Gives the handle's present life if it has one. This and context_retire() need no lock. */
struct context *context_add(CUcontext handle, CUdevice device, bool primary,
                            const struct site *site);
/* Frees its memory too. Null is ignored. */
void context_retire(struct context *context, const char *call, const struct site *site);
bool context_primary_is_active(CUdevice device);
/* The function is called, under the lock, when a context is destroyed or reset. */
void context_on_destroy(void (*function)(struct context *context));

/* ---- Memory ---- */

enum allocation_kind {
    ALLOCATION_DEVICE,
    ALLOCATION_STREAM_ORDERED,
    ALLOCATION_MANAGED,
    ALLOCATION_PINNED,
    ALLOCATION_REGISTERED,
    ALLOCATION_MAPPED,   /* By cuMemMap, or from another process. */
    ALLOCATION_VARIABLE, /* A module's global. */
    ALLOCATION_BLOCK,    /* Part of another one, handed out by a framework's pool. */
};

struct allocation {
    struct range_node node; /* `node.start` is its address. */
    uint64_t size;
    uint64_t serial; /* Counts up from 1, in the order of allocation. */
    enum allocation_kind kind;
    struct context *context; /* Null if it outlives contexts. */
    const struct site *allocated_at;
    const struct site *freed_at; /* Null while it is live. */
    bool freed_with_context;
    bool pooled;          /* It has held blocks. */
    bool host_reaches;    /* A block, a variable or a pool's memory that is pinned or managed. */
    bool in_graph;        /* A graph allocates or frees it, each time that it runs. */
    bool from_runtime;    /* The program allocated it through the runtime API. */
    bool used;            /* A copy or launch has been given it; set this. */
    bool reported;        /* A finding has named it as misused or lost, so it is not also a leak. */
    uint64_t size_needed; /* By a copy or kernel for which a finding showed it too short; or 0. */
    uint64_t pitch;       /* Or 0. */
    const char *name;     /* A variable's; else null. */
    const void *owner;    /* A variable's module. */
    struct allocation *older, *newer; /* Among the freed. */
};

/* The live allocation that holds the address, else a recently freed one, else null. No blocks. */
struct allocation *allocation_at(uint64_t address);
/* Likewise, but a pool's block where one holds the address. */
struct allocation *allocation_or_block_at(uint64_t address);
/* The last allocation, or block, that starts at or before the address, live or freed; or null. */
struct allocation *allocation_before(uint64_t address);
struct allocation *allocation_block_before(uint64_t address);
/* The first allocation that starts after the address, live or freed; or null. */
struct allocation *allocation_after(uint64_t address);
struct allocation *allocation_block_after(uint64_t address);
/* False for memory that the host can read too. */
bool allocation_is_on_device(const struct allocation *allocation);
/* False if a freed allocation's address has since become something that we did not see made. */
bool allocation_is_still_freed(const struct allocation *allocation, uint64_t address);
/* Of the latest allocation or block. */
uint64_t allocation_last_serial(void);
/* How much device memory is live. Needs no lock. */
uint64_t allocation_device_bytes(void);

/* Grows whenever an allocation, other than a block, comes or goes. */
uint64_t allocation_changes(void);

/* Replaces whatever the range overlaps. */
struct allocation *allocation_add(enum allocation_kind kind, uint64_t address, uint64_t size,
                                  struct context *context, const struct site *site);
/* Marks it and its blocks as freed. */
void allocation_retire(struct allocation *allocation, const struct site *site);
void allocation_retire_context(const struct context *context);
/* Removes every trace of it. */
void allocation_forget(struct allocation *allocation);
/* For cuModuleGetGlobal and its like. The name is copied. Both take the lock themselves. */
void allocation_add_variable(uint64_t address, uint64_t size, const char *name, const void *owner,
                             const struct site *site);
void allocation_retire_variables(const void *owner, const struct site *site);

/* ---- Streams and events ---- */

struct stream {
    CUstream handle;
    uint64_t serial; /* Unlike the handle, never reused. */
    uint32_t number; /* For people: 0 is a legacy default stream, and others count up from 1. */
    struct context *context;
    bool non_blocking, per_thread;
    bool reported;  /* A finding has said that it was used after it was destroyed. */
    bool untracked; /* It has waited for something that we cannot follow. */
    const struct site *created_at, *destroyed_at;
};

struct event {
    CUevent handle;
    uint64_t serial;
    bool recorded, reported;
    unsigned flags;
    bool untracked; /* A graph or another process can record it. */
    struct context *context;
    const struct site *created_at, *destroyed_at;
    struct order_clock *order; /* Set by checks/order/order.c, to one block of the heap. */
};

/* Live or recently destroyed, else null. CU_STREAM_LEGACY and CU_STREAM_PER_THREAD give the current
 * context's. */
struct stream *stream_find(CUstream handle);
/* For a handle that the back end has just accepted: one that we did not see made is added. Null if
 * even the back end says nothing of it. */
struct stream *stream_accepted(CUstream handle);
struct stream *stream_add(CUstream handle, struct context *context, unsigned flags,
                          const struct site *site);
void stream_retire(struct stream *stream, const struct site *site);

struct event *event_find(CUevent handle);
struct event *event_add(CUevent handle, struct context *context, unsigned flags,
                        const struct site *site);
void event_retire(struct event *event, const struct site *site);
