/* Memory accesses one thread at a time: the general case, with every check in its plainest form. */
#include "base/numbers.h"
#include "exec/addresses.h"
#include "exec/run/access.h"
#include "exec/run/faults.h"
#include "exec/shadow/order.h"
#include "exec/shadow/race.h"
#include "exec/shadow/taint.h"

#include <string.h>

void access_note_polling(struct block *block, const struct exec_object *object) {
    block->polled = true;
    block->polled_host |= object->region && object->region->flags & EXEC_REGION_WRITTEN;
}

static void check_address(struct block *block, const struct op *op) {
    struct value *address = block_source(block, op, 0);
    if (address->tainted)
        taint_report_use(block, op, address, FAULT_USE_ADDRESS);
}

/* Gives the thread's elements, or leaves them zero. */
static inline void load_lane(struct block *block, const struct op *op, unsigned lane,
                             uint64_t *elements) {
    const struct exec_run *run = block->run;
    struct lane_access access = lane_access_of(block, op, lane, FAULT_READ);
    const struct exec_object *object = object_check(block, &access);
    if (!object) {
        memset(elements, 0, op->result_count * sizeof *elements);
        return;
    }
    uint64_t offset = object_offset(block, object, access.address, lane);
    unsigned size = op->memory.element_size;
    if (run->checks_races)
        race_lane(block, &access, object, NULL);
    for (unsigned i = 0; i < op->result_count; i++)
        elements[i] = element_read(object->backing->host + offset + i * size, size, op->is_signed);
    if (run->checks_init && !backing_is_written(object->backing, offset, access.size))
        taint_stage_load(block, &access, object);
    if (op->memory.scope) {
        access_note_polling(block, object);
        if (order_has_releases(block))
            order_acquire(block, op, lane, object->backing, offset);
    }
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

/* Returns the object that was written, or null. */
static const struct exec_object *write_lane(struct block *block, const struct lane_access *access,
                                            const void *from, unsigned scope, bool tainted) {
    const struct exec_run *run = block->run;
    const struct exec_object *object = object_check(block, access);
    if (!object)
        return NULL;
    uint64_t offset = object_offset(block, object, access->address, access->lane);
    uint8_t *memory = object->backing->host + offset;
    if (!block->has_advanced)
        block->has_advanced = memcmp(memory, from, access->size) != 0;
    if (tainted)
        taint_store(block, access, object);
    else if (run->checks_init)
        backing_mark_written(object->backing, offset, access->size);
    if (scope && run->checks_races)
        order_release(block, access->lane, object->backing, offset, scope,
                      access->op->memory.releases);
    if (!run->checks_races || !race_lane(block, access, object, from))
        bytes_write(memory, from, access->size);
    return object;
}

bool lanes_store(struct block *block, const struct op *op) {
    unsigned size = op->memory.element_size;
    check_address(block, op);
    FOR_ACTIVE (lane, block) {
        _Alignas(16) uint8_t data[LARGEST_ACCESS];
        bool tainted = false;
        for (unsigned i = 0; i + 1 < op->source_count; i++) {
            const struct value *source = block_source(block, op, i + 1);
            element_write(data + i * size, size, value_get(block, source, lane));
            tainted |= source->tainted;
        }
        struct lane_access access = lane_access_of(block, op, lane, FAULT_WRITE);
        write_lane(block, &access, data, op->memory.scope, tainted);
    }
    return !block_has_failed(block);
}

const struct exec_object *lane_read(struct block *block, const struct lane_access *access,
                                    void *to) {
    const struct exec_object *object = object_check(block, access);
    if (!object) {
        memset(to, 0, access->size);
        return NULL;
    }
    if (block->run->checks_races)
        race_lane(block, access, object, NULL);
    memcpy(to, object->backing->host + object_offset(block, object, access->address, access->lane),
           access->size);
    return object;
}

const struct exec_object *lane_write(struct block *block, const struct lane_access *access,
                                     const void *from) {
    return write_lane(block, access, from, SCOPE_NONE, false);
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
    struct lane_access access = service_access(services, lane, address, size, FAULT_READ);
    lane_read(((struct warp_services *)services)->block, &access, to);
}

static void service_write(struct ops_services *services, unsigned lane, uint64_t address,
                          const void *from, unsigned size) {
    struct lane_access access = service_access(services, lane, address, size, FAULT_WRITE);
    lane_write(((struct warp_services *)services)->block, &access, from);
}

static const struct texture_object *service_texture(struct ops_services *services, unsigned lane,
                                                    uint64_t handle) {
    const struct warp_services *self = (const struct warp_services *)services;
    const struct exec_host *host = &self->block->run->launch->host;
    const struct texture_object *texture =
        host->find_texture ? host->find_texture(host->context, handle) : NULL;
    if (!texture)
        fault_raise(self->block, &(struct fault_event){.kind = FAULT_BAD_TEXTURE,
                                                       .op = self->op,
                                                       .lane = self->first_lane + lane,
                                                       .address = handle});
    return texture;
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
