/* Memory accesses one thread at a time: the general case. */
#include "base/numbers.h"
#include "exec/addresses.h"
#include "exec/run/access.h"
#include "exec/run/faults.h"
#include "exec/run/taint.h"

#include <string.h>

static void check_address(struct block *block, const struct op *op) {
    struct value *address = block_source(block, op, 0);
    if (address->tainted)
        taint_report_use(block, op, address, FAULT_USE_ADDRESS);
}

/* Gives the thread's elements, or leaves them zero. */
static inline void load_lane(struct block *block, const struct op *op, unsigned lane,
                             uint64_t *elements) {
    struct lane_access request = lane_access_of(block, op, lane, FAULT_READ);
    struct exec_access access;
    if (!lane_access_check(block, &request, &access)) {
        memset(elements, 0, op->result_count * sizeof *elements);
        return;
    }
    NOTIFY_SOME(access.object->read_watchers, read, block, &access);
    unsigned size = op->memory.element_size;
    for (unsigned i = 0; i < op->result_count; i++)
        elements[i] = element_read(access.object->backing->host + access.offset + i * size, size,
                                   op->is_signed);
    if (op->memory.scope)
        access_acquire(block, &access);
}

bool lanes_load(struct block *block, const struct op *op) {
    uint64_t elements[SCRATCH_RESULTS];
    const uint32_t *results = op_results(op);
    check_address(block, op);
    if (block->active.count == 1) {
        load_lane(block, op, block->active.first, elements);
        for (unsigned i = 0; i < op->result_count; i++)
            value_set_uniform(block, results[i], elements[i], ORIGIN_NONE);
    } else {
        FOR_ACTIVE (lane, block) {
            load_lane(block, op, lane, elements);
            for (unsigned i = 0; i < op->result_count; i++)
                lanes_put(block->worker->scratch[i], op->memory.element_size == 8, lane,
                          elements[i]);
        }
        for (unsigned i = 0; i < op->result_count; i++)
            value_set_lanes(block, results[i], block->worker->scratch[i], ORIGIN_NONE);
    }
    if (block->staged_taints.count)
        taint_commit(block);
    return !block_has_failed(block);
}

inline bool lane_write(struct block *block, const struct lane_access *request, const void *from,
                       struct exec_access *access) {
    if (!lane_access_check(block, request, access))
        return false;
    uint8_t *memory = access->object->backing->host + access->offset;
    access->data = from;
    if (!block->has_advanced)
        block->has_advanced = memcmp(memory, from, access->size) != 0;
    if (!access_tell_write(block, access))
        bytes_write(memory, from, access->size);
    return true;
}

bool lanes_store(struct block *block, const struct op *op) {
    unsigned size = op->memory.element_size;
    check_address(block, op);
    FOR_ACTIVE (lane, block) {
        _Alignas(16) uint8_t data[LARGEST_ACCESS];
        for (unsigned i = 0; i + 1 < op->source_count; i++)
            element_write(data + i * size, size,
                          value_get(block, block_source(block, op, i + 1), lane));
        struct lane_access request = lane_access_of(block, op, lane, FAULT_WRITE);
        struct exec_access access;
        lane_write(block, &request, data, &access);
    }
    return !block_has_failed(block);
}

bool lane_read(struct block *block, const struct lane_access *request, void *to,
               struct exec_access *access) {
    if (!lane_access_check(block, request, access)) {
        memset(to, 0, request->size);
        return false;
    }
    NOTIFY_SOME(access->object->read_watchers, read, block, access);
    memcpy(to, access->object->backing->host + access->offset, access->size);
    return true;
}

bool lanes_plan_read(struct block *block, const struct op *op,
                     const struct lane_addresses *addresses, struct exec_access *access) {
    const struct active *active = &block->active;
    uint64_t window = addresses->window, size = op->memory.size;
    const struct exec_object *object = object_for(
        block, op, addresses->origin,
        address_to_generic(window, addresses->lanes[active->first] + (uint64_t)addresses->offset));
    if (!object || !object_allows(object, FAULT_READ))
        return false;
    const struct fault_object *place = &object->description;
    if (place->space == PTX_LOCAL || place->size < size || place->base & (size - 1) ||
        (window && window != address_window(place->space)))
        return false;
    struct bounds bounds = {place->base - (uint64_t)addresses->offset, place->size - size,
                            window != 0, size};
    uint64_t *offsets = block->worker->scratch[SCRATCH_OFFSETS];
    *access = (struct exec_access){.op = op,
                                   .object = object,
                                   .offset = object->offset,
                                   .offsets = offsets,
                                   .low = object->offset,
                                   .high = object->offset + place->size,
                                   .size = size,
                                   .lane = EVERY_ACTIVE_LANE};
    return block->simd->offsets(offsets, addresses->lanes, true, active->vector_first,
                                active->vector_end, &active->mask, &bounds);
}

static struct lane_access service_access(const struct ops_services *services, unsigned lane,
                                         uint64_t address, unsigned size,
                                         enum fault_access_kind kind) {
    const struct warp_services *self = (const struct warp_services *)services;
    return (struct lane_access){
        .op = self->op,
        .lane = self->first_lane + lane,
        .address = address_to_generic(self->window, address),
        .size = size,
        .alignment = min_u64(size & -size, 16),
        .origin = self->origin,
        .kind = kind,
    };
}

static void service_read(struct ops_services *services, unsigned lane, uint64_t address, void *to,
                         unsigned size) {
    struct exec_access access;
    struct lane_access request = service_access(services, lane, address, size, FAULT_READ);
    lane_read(((struct warp_services *)services)->block, &request, to, &access);
}

static void service_write(struct ops_services *services, unsigned lane, uint64_t address,
                          const void *from, unsigned size) {
    struct exec_access access;
    struct lane_access request = service_access(services, lane, address, size, FAULT_WRITE);
    lane_write(((struct warp_services *)services)->block, &request, from, &access);
}

static const struct texture_object *service_texture(struct ops_services *services, unsigned lane,
                                                    uint64_t handle) {
    struct warp_services *self = (struct warp_services *)services;
    if (self->texture && self->handle == handle)
        return self->texture;
    const struct exec_host *host = &self->block->run->launch->host;
    const struct texture_object *texture =
        host->find_texture ? host->find_texture(host->context, handle) : NULL;
    if (!texture)
        fault_raise(self->block, &(struct fault_event){.kind = FAULT_BAD_TEXTURE,
                                                       .op = self->op,
                                                       .lane = self->first_lane + lane,
                                                       .address = handle});
    self->handle = handle;
    return self->texture = texture;
}

static void service_trap(struct ops_services *services, unsigned lane, const char *reason) {
    const struct warp_services *self = (const struct warp_services *)services;
    fault_stop(self->block, FAULT_TRAP, self->op, self->first_lane + lane, reason);
}

static void service_unsupported(struct ops_services *services, unsigned lane, const char *what) {
    const struct warp_services *self = (const struct warp_services *)services;
    fault_stop(self->block, FAULT_UNSUPPORTED, self->op, self->first_lane + lane, what);
}

struct warp_services warp_services_for(struct block *block, const struct op *op, unsigned warp) {
    return (struct warp_services){
        .services = {service_read, service_write, service_texture, service_trap,
                     service_unsupported},
        .block = block,
        .op = op,
        .first_lane = warp * WARP_SIZE,
    };
}
