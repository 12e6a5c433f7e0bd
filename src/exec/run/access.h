/* Loads and stores. All the active threads' addresses are checked at once where they lie in one
 * object and nothing is amiss; otherwise each thread goes alone. */
#pragma once

#include "exec/addresses.h"
#include "exec/events.h"
#include "exec/run/objects.h"
#include "exec/run/value.h"

enum { EVERY_ACTIVE_LANE = MOST_LANES };

/* The places that one thread, or all the active ones, access. All are valid and in one object. */
struct exec_access {
    const struct op *op;
    const struct exec_object *object;
    uint64_t offset;         /* In the object's backing, to which the rest is added. */
    const uint64_t *offsets; /* By lane; or null, and then `step` times the thread's index. */
    int64_t step[3];
    uint64_t low, high; /* No byte outside [low, high) of the backing is touched. */
    const void *data;   /* What one thread stores; or a cp.async's, by lane. Else see the op. */
    uint32_t size;      /* For each thread. */
    uint16_t lane;      /* Or EVERY_ACTIVE_LANE. */
    bool linear;        /* The steps come to `step[0]` for each lane. */
    bool contiguous;    /* Each lane's bytes follow the last one's, from `low` on. */
    /* It has `offsets`, but its threads are whole warps in a row, each of which accesses one run of
     * bytes beyond those of the warp before. Libraries give each warp its own stretch of an array.
     */
    bool has_warp_runs;
};

static inline bool access_is_alone(const struct exec_access *access) {
    return access->lane != EVERY_ACTIVE_LANE;
}

/* The threads that make an access, among the 64 from `word` times 64 on. */
static inline uint64_t access_lanes(const struct block *block, const struct exec_access *access,
                                    unsigned word) {
    return access_is_alone(access) ? (uint64_t)1 << access->lane % 64
                                   : block->active.mask.words[word];
}

/* Two loops in one: leave it by `return`, not by `break`. */
#define FOR_ACCESSORS(thread, block, access)                                        \
    FOR_LANES_OF (thread, access_lanes(block, access, thread##_word),               \
                  access_is_alone(access) ? (access)->lane : (block)->active.first, \
                  access_is_alone(access) ? (access)->lane + 1u : (block)->active.end)

/* Within which the access is atomic or volatile. */
static inline enum op_scope access_scope(const struct exec_access *access) {
    return access->op->code <= OP_ATOMIC || access->op->code == OP_BULK_COPY
               ? access->op->memory.scope
               : SCOPE_NONE;
}

static inline uint64_t access_offset(const struct block *block, const struct exec_access *access,
                                     unsigned lane) {
    return access->offsets ? access->offset + access->offsets[lane]
                           : affine_at(block->shape, access->offset, access->step, lane);
}

/* The generic address. */
static inline uint64_t access_address(const struct block *block, const struct exec_access *access,
                                      unsigned lane) {
    uint64_t base = access->object->description.base;
    return base + access_offset(block, access, lane) -
           object_offset(block, access->object, base, lane);
}

/* Whether the threads are exactly the rows of a box, or one run of lanes, at regular steps. */
static inline bool access_fills_rows(const struct block *block, const struct exec_access *access) {
    return !access_is_alone(access) && !access->offsets &&
           (access->linear ? block->active.solid : block->active.fills_box);
}

/* Whether each row of the active threads' box accesses one run of bytes. */
static inline bool access_has_runs(const struct block *block, const struct exec_access *access) {
    return access->step[0] == access->size && !access_is_alone(access) && !access->offsets &&
           block->active.fills_box;
}

/* The first lane of each row of the active threads' box. Leave it by `return`. */
#define FOR_ROWS(lane, block)                                                              \
    for (unsigned lane##_z = (block)->active.low[2]; lane##_z <= (block)->active.high[2];  \
         lane##_z++)                                                                       \
        for (unsigned lane##_left = (block)->active.high[1] - (block)->active.low[1] + 1,  \
                      lane = (block)->active.first + (lane##_z - (block)->active.low[2]) * \
                                                         (block)->shape->size[1] *         \
                                                         (block)->shape->size[0];          \
             lane##_left--; lane += (block)->shape->size[0])

/* The first lane of each warp that has an active thread. */
#define FOR_WARP_STARTS(first, block)                                              \
    for (size_t first = (block)->active.vector_first; first < (block)->active.end; \
         first += WARP_SIZE)                                                       \
        if ((block)->active.mask.warps[first / WARP_SIZE])

static inline unsigned active_row_length(const struct active *active) {
    return active->high[0] - active->low[0] + 1;
}

static inline bool access_is_one_place(const struct block *block,
                                       const struct exec_access *access) {
    return block->active.count == 1 ||
           (!access->offsets && !(access->step[0] | access->step[1] | access->step[2]));
}

/* Aligned elements are read and written whole, since other host threads may be looking. */
static inline uint64_t element_read(const void *memory, unsigned size, bool is_signed) {
    switch (size) {
    case 1:
        return is_signed ? (uint32_t) * (const int8_t *)memory : *(const uint8_t *)memory;
    case 2:
        return is_signed ? (uint32_t) * (const int16_t *)memory : *(const uint16_t *)memory;
    case 4:
        return *(const uint32_t *)memory;
    default:
        return *(const uint64_t *)memory;
    }
}

static inline void element_write(void *memory, unsigned size, uint64_t bits) {
    switch (size) {
    case 1:
        *(uint8_t *)memory = bits;
        break;
    case 2:
        *(uint16_t *)memory = bits;
        break;
    case 4:
        *(uint32_t *)memory = bits;
        break;
    default:
        *(uint64_t *)memory = bits;
    }
}

/* memcpy, with the common sizes in line. */
static inline void bytes_write(uint8_t *memory, const void *from, unsigned size) {
    if (size == 4)
        __builtin_memcpy(memory, from, 4);
    else if (size == 8)
        __builtin_memcpy(memory, from, 8);
    else if (size == 16)
        __builtin_memcpy(memory, from, 16);
    else
        __builtin_memcpy(memory, from, size);
}

/* False if the threads have to go one at a time. */
bool access_plan(struct block *block, const struct op *op, enum fault_access_kind kind,
                 struct exec_access *access);
/* What follows any atomic or volatile read. */
void access_acquire(struct block *block, const struct exec_access *access);
void access_carry_out_store(struct block *block, const struct exec_access *access);

/* Tells the observers of a store. True if one of them has carried it out. */
static inline bool access_tell_write(struct block *block, const struct exec_access *access) {
    bool is_done = false;
    FOR_BITS (id, access->object->write_watchers)
        if (exec_observers[id]->write)
            is_done |= exec_observers[id]->write(block, access);
    return is_done;
}

/* The bytes that a load of one number for all threads reads, if nothing more needs checking. */
static inline const void *access_direct(const struct block *block, const struct op *op,
                                        const struct value *address, unsigned size) {
    const struct exec_object *object =
        address->state & STATE_IRREGULAR ? NULL : block->objects.items[address->origin];
    if (!object)
        return NULL;
    uint64_t generic =
        address_to_generic(op->memory.window, address->base + (uint64_t)op->memory.offset);
    uint64_t offset = generic - object->description.base;
    return offset < object->direct_ends[size / 8] && !(generic & (size - 1))
               ? object->direct + offset
               : NULL;
}

/* False if the launch has failed. */
bool access_load(struct block *block, const struct op *op);
bool access_store(struct block *block, const struct op *op);

/* ---- lane_access.c: one thread at a time ---- */

/* The access that a memory op makes for one thread. */
static inline struct lane_access lane_access_of(const struct block *block, const struct op *op,
                                                unsigned lane, enum fault_access_kind kind) {
    const struct value *address = block_source(block, op, 0);
    return (struct lane_access){
        .op = op,
        .lane = lane,
        .address = address_to_generic(op->memory.window, value_get(block, address, lane) +
                                                             (uint64_t)op->memory.offset),
        .size = op->memory.size,
        .alignment = op->memory.size,
        .origin = address->origin,
        .kind = kind,
    };
}

/* Checks one thread's access. False if it is not to be made; a read then gives zeros. */
static inline bool lane_access_check(struct block *block, const struct lane_access *request,
                                     struct exec_access *access) {
    const struct exec_object *object = object_check(block, request);
    if (!object)
        return false;
    uint64_t offset = object_offset(block, object, request->address, request->lane);
    *access = (struct exec_access){.op = request->op,
                                   .object = object,
                                   .offset = offset,
                                   .low = offset,
                                   .high = offset + request->size,
                                   .size = request->size,
                                   .lane = request->lane,
                                   .linear = true,
                                   .contiguous = true};
    return true;
}

bool lanes_load(struct block *block, const struct op *op);
bool lanes_store(struct block *block, const struct op *op);
/* Checked copies, for what is not a plain load or store. They fill in `access` if they return true,
 * as lane_access_check() does. */
bool lane_read(struct block *block, const struct lane_access *request, void *to,
               struct exec_access *access);
bool lane_write(struct block *block, const struct lane_access *request, const void *from,
                struct exec_access *access);

/* Addresses that are not simply an op's first source. */
struct lane_addresses {
    const uint64_t *lanes;
    int64_t offset;
    uint64_t window;
    uint32_t origin;
};

/* As access_plan(), for a read of the op's size at each active thread's address. */
bool lanes_plan_read(struct block *block, const struct op *op,
                     const struct lane_addresses *addresses, struct exec_access *access);

/* The checked memory that ops/ is given, for one warp at a time. */
struct warp_services {
    struct ops_services services;
    struct block *block;
    const struct op *op;
    unsigned first_lane;
    uint32_t origin;
    uint64_t window;
    uint64_t handle; /* The last that was looked up, and what it stands for. */
    const struct texture_object *texture;
};

struct warp_services warp_services_for(struct block *block, const struct op *op, unsigned warp);
