/* The ledger's allocations, pool blocks and reserved ranges. Freed ones stay until their addresses
 * are reused, or until enough others have been freed after them. */
#pragma once

#include "base/ranges.h"
#include "ledger/contexts.h"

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
    bool host_reaches; /* A block, a variable or a pool's memory that is pinned or managed. */
    bool in_graph;     /* A graph allocates it, each time that it runs. */
    bool from_runtime; /* The program allocated it through the runtime API. */
    uint64_t pitch, row_size; /* Or 0. The latter is the width that was asked for. */
    const char *name;         /* A variable's; else null. */
    const void *owner;        /* A variable's module. */

    const struct site *_Atomic freed_at; /* Null while it is live. */
    _Atomic bool is_being_freed;         /* A call that frees it is under way. */
    _Atomic bool freed_with_context;
    _Atomic bool meets_capture; /* It was allocated or freed while some stream was captured. */
    _Atomic bool pooled;        /* It has held blocks. */
    _Atomic bool is_older;      /* Than its serial number says: it was recorded late. */
    _Atomic bool used;          /* A copy or a launch has been given it. */
    bool has_written_record;    /* Belongs to driver/card/written.c. */

    cause_mark misuse;    /* It was misused or lost. Freeing it clears this. */
    cause_mark unwritten; /* Parts of it were left unwritten. */
    /* It is shorter than a copy or a kernel needs. */
    cause_mark shortage;
    _Atomic uint64_t size_needed, size_given; /* The second is less than `size` for a view. */
    const void *_Atomic needed_by;            /* The kernel, or null. */

    /* Among its context's live ones, or among the freed. Only allocations.c uses these. */
    struct allocation *older, *newer;
    bool is_removed;
};

/* The live allocation that holds the address, else a recently freed one, else null. No blocks. */
struct allocation *allocation_at(uint64_t address);
/* Likewise, but a pool's block where one holds the address. */
struct allocation *allocation_or_block_at(uint64_t address);

/* All that a launch asks about a pointer. Each record may be null. */
struct allocation_place {
    struct allocation *whole;  /* As allocation_at() gives. */
    struct allocation *own;    /* As allocation_or_block_at() gives. */
    struct allocation *ending; /* The live one of either sort that ends at the address. */
    bool is_reserved;          /* By reservation_add(). */
};

/* The answer lasts until the thread asks again. */
const struct allocation_place *allocation_place_of(uint64_t address);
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
/* How much device memory is live. */
uint64_t allocation_device_bytes(void);
/* Grows whenever an allocation, comes or goes, or a block that a graph may need. */
uint64_t allocation_changes(void);
/* Grows with those changes, and with those of every block and reserved range. Never 0. */
uint64_t allocation_version(void);

/* Something that cuwhy does not follow may have written any memory that exists now. */
void allocation_note_unseen_writes(void);
bool allocation_may_be_written_unseen(const struct allocation *allocation);
/* The serial number of the last for which that holds. */
uint64_t allocation_last_written_unseen(void);

/* Takes the fields from `node.start` to `owner`, but for `serial`, and copies `name`. Replaces
 * whatever the range overlaps, except that with `pooled` the blocks there stay. */
struct allocation *allocation_add(const struct allocation *fields);
/* Marks it and its blocks as freed. */
void allocation_retire(struct allocation *allocation, const struct site *site);
void allocation_retire_context(struct context *context);
/* Removes its record, so that later lookups do not find it even as freed. */
void allocation_forget(struct allocation *allocation);
/* For cuModuleGetGlobal and its like. */
void allocation_add_variable(uint64_t address, uint64_t size, const char *name, const void *owner,
                             const struct site *site);
void allocation_retire_variables(const void *owner, const struct site *site);

/* As cuwhy_pool_allocate() and cuwhy_pool_free(). These need no pin. */
void allocation_add_block(uint64_t address, uint64_t size, const struct site *site);
void allocation_retire_block(uint64_t address, const struct site *site);

/* ---- Pools' blocks in graphs ---- */

void allocation_note_capture(bool begins);
/* Call when a graph's node is given its addresses. Gives the latest serial number. */
uint64_t allocation_note_graph_node(void);
/* The block at the address, if it was there when a node got that number and has been freed. Null if
 * it met a capture: a graph's temporaries go back to their pool, and the graph goes on using them.
 */
struct allocation *allocation_dropped_block(uint64_t address, uint64_t node_serial);

/* ---- Memory that is one object to the program ---- */

void reservation_add(uint64_t address, uint64_t size);
void reservation_remove(uint64_t address);
/* Whether the address is in a reserved range, or in a host buffer that is registered in pieces. If
 * so, gives the bounds of the whole. */
bool allocation_find_whole(uint64_t address, uint64_t *start, uint64_t *size);
