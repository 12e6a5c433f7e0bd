#include "exec/run/objects.h"

#include "base/numbers.h"
#include "exec/addresses.h"
#include "exec/run/access.h"
#include "exec/run/faults.h"
#include "exec/run/partial_sums.h"

#include <string.h>

/* How far before a shared variable an address still counts as that variable's. */
enum { SHARED_UNDERRUN = 16 << 10 };

static struct exec_object *add_object(struct block *block, struct fault_object description,
                                      struct backing *backing, uint64_t offset) {
    struct exec_object *object = worker_allocate(block->worker, sizeof *object);
    *object = (struct exec_object){.description = description,
                                   .backing = backing,
                                   .offset = offset,
                                   .origin = block->objects.count};
    VECTOR_PUSH(&block->objects, object);
    partial_sums_settle_around(block, object);
    return object;
}

static struct exec_object *add_in_region(struct block *block, struct fault_object description,
                                         struct exec_region *region) {
    struct exec_object *object =
        add_object(block, description, &region->backing, description.base - region->node.start);
    object->region = region;
    object->read_only = region->flags & EXEC_REGION_READ_ONLY;
    return object;
}

static struct exec_object *add_with_memory(struct block *block, struct fault_object description,
                                           bool tracked) {
    struct backing *backing = worker_allocate(block->worker, sizeof *backing);
    backing_init(backing, description.space,
                 worker_allocate_zeroed(block->worker, description.size), description.size,
                 tracked);
    return add_object(block, description, backing, 0);
}

/* The region that holds all of a range, or null. */
static struct exec_region *region_around(const struct block *block, uint64_t base, uint64_t size) {
    struct exec_region *region = exec_memory_nearest(block->run->launch->memory, base);
    uint64_t offset = region ? base - region->node.start : 0;
    return region && offset <= region->backing.size && size <= region->backing.size - offset
               ? region
               : NULL;
}

void objects_create(struct block *block) {
    const struct exec_run *run = block->run;
    uint32_t count = run->kernel->shared_count;
    for (unsigned i = 0; i < FIRST_ORIGIN; i++)
        VECTOR_PUSH(&block->objects, NULL);
    block->arguments = worker_allocate_zeroed(block->worker, run->launch->pointer_count *
                                                                 sizeof *block->arguments);
    block->shared = worker_allocate(block->worker, (count + 1) * sizeof *block->shared);
    for (uint32_t i = 0; i <= count; i++) {
        const struct ptx_variable *variable = i < count ? run->kernel->shared[i] : NULL;
        struct fault_object description = {
            .kind = variable ? FAULT_VARIABLE : FAULT_DYNAMIC_SHARED,
            .space = PTX_SHARED,
            .base = SHARED_WINDOW + ((uint64_t)(i + 1) << SHARED_SPACING_LOG),
            .size = variable ? variable->size : run->launch->dynamic_shared_size,
            .variable = variable,
        };
        block->shared[i] = add_with_memory(block, description,
                                           run->checks_init && description.size &&
                                               variable != &program_reserved_shared);
        if (variable)
            map_put(&block->objects_by_variable, variable->id, block->shared[i]);
    }
}

void objects_destroy(struct block *block) {
    for (uint32_t i = 0; i <= block->run->kernel->shared_count; i++)
        backing_release(block->shared[i]->backing);
    backing_release(&block->local);
    sparse_free(block->local.host, block->local.size);
    VECTOR_FREE(&block->objects);
    VECTOR_FREE(&block->summed);
    map_free(&block->objects_by_address);
    map_free(&block->objects_by_variable);
}

void objects_reset_shared(struct block *block) {
    for (uint32_t i = 0; i <= block->run->kernel->shared_count; i++) {
        struct backing *backing = block->shared[i]->backing;
        if (block->shared[i]->description.variable == &program_reserved_shared)
            memset(backing->host, 0, backing->size);
        else if (backing->written)
            backing_mark_unwritten(backing, 0, backing->size);
    }
}

static const struct exec_object *add_local(struct block *block, const struct ptx_variable *variable,
                                           uint32_t offset, uint64_t size) {
    struct fault_object description = {.kind = FAULT_VARIABLE,
                                       .space = PTX_LOCAL,
                                       .base = LOCAL_WINDOW + LOCAL_START + offset,
                                       .size = size,
                                       .variable = variable};
    return add_object(block, description, &block->local, offset);
}

const struct exec_object *objects_on_stack(struct block *block, const struct exec_frame *frame,
                                           const struct exec_object *earlier, uint32_t offset,
                                           uint32_t size) {
    static const struct ptx_variable unnamed = {.name = "stack memory",
                                                .id = UINT32_MAX,
                                                .space = PTX_LOCAL,
                                                .type = PTX_B8,
                                                .is_array = true};
    if (earlier && earlier->offset == offset && earlier->description.size == size)
        return earlier;
    const struct ptx_function *function = frame->program->function;
    const struct ptx_variable *variable = &unnamed;
    for (uint32_t i = function->variable_count; i-- > 0 && offset == frame->stack_base;)
        if (function->variables[i]->space == PTX_LOCAL)
            variable = function->variables[i];
    return add_local(block, variable, offset, size);
}

static const struct exec_object *parameters_object(struct block *block) {
    const struct exec_launch *launch = block->run->launch;
    if (!block->parameters) {
        uint32_t size = launch->kernel->parameter_size;
        struct fault_object description = {
            .kind = FAULT_PARAMETERS, .space = PTX_PARAM, .base = PARAMETER_WINDOW, .size = size};
        block->parameters = add_with_memory(block, description, false);
        block->parameters->read_only = true;
        if (size)
            memcpy(block->parameters->backing->host, launch->arguments, size);
    }
    return block->parameters;
}

static bool overlap(const struct kernel_pointer *a, const struct kernel_pointer *b) {
    return a->base < b->base + b->size && b->base < a->base + a->size;
}

static bool may_be_written(const struct exec_run *run, const struct kernel_pointer *pointer) {
    const struct exec_launch *launch = run->launch;
    uint64_t pointers = TARGET_VARIABLE, aliases = 0;
    for (size_t i = 0; i < launch->pointer_count; i++) {
        pointers |= target_bit(launch->pointers[i].offset);
        if (overlap(pointer, &launch->pointers[i]))
            aliases |= target_bit(launch->pointers[i].offset);
    }
    for (uint32_t i = 0; i < run->program->store_count; i++)
        if (run->program->store_targets[i] & aliases ||
            !(run->program->store_targets[i] & pointers))
            return true;
    return run->kernel->callees_store;
}

static bool needs_read_stamps(const struct exec_run *run, const struct kernel_pointer *pointer) {
    return run->checks_races && (run->launch->wants_footprint || may_be_written(run, pointer));
}

static uint32_t argument_origin(struct block *block, uint32_t offset) {
    const struct exec_launch *launch = block->run->launch;
    for (size_t i = 0; i < launch->pointer_count; i++) {
        const struct kernel_pointer *pointer = &launch->pointers[i];
        if (pointer->offset != offset)
            continue;
        if (!block->arguments[i]) {
            struct fault_object description = {.kind = FAULT_ARGUMENT,
                                               .space = PTX_GLOBAL,
                                               .base = pointer->base,
                                               .size = pointer->size,
                                               .pointer = i};
            struct exec_region *region = region_around(block, pointer->base, pointer->size);
            if (!region && pointer->size && !pointer->freed)
                return ORIGIN_NONE;
            block->arguments[i] = region ? add_in_region(block, description, region)
                                         : add_object(block, description, NULL, 0);
            block->arguments[i]->freed = pointer->freed;
            block->arguments[i]->reads_unstamped =
                !block->plain && !needs_read_stamps(block->run, pointer);
        }
        return block->arguments[i]->origin;
    }
    return ORIGIN_NONE;
}

void objects_read_argument(struct block *block, const struct op *op) {
    uint64_t aligned = 0;
    memcpy(&aligned, (const char *)block->run->launch->arguments + op->place.offset,
           op->place.size);
    value_set_uniform(block, op->result, element_read(&aligned, op->place.size, op->is_signed),
                      op->place.size == 8 ? argument_origin(block, op->place.offset) : ORIGIN_NONE);
}

static const struct exec_object *module_variable(struct block *block,
                                                 const struct ptx_variable *variable) {
    struct exec_object *object = map_get(&block->objects_by_variable, variable->id);
    if (object)
        return object;
    if (variable->space == PTX_SHARED) {
        object = block->shared[block->run->kernel->shared_count];
        object->description.variable = variable;
        return object;
    }
    struct fault_object description = {.kind = FAULT_VARIABLE,
                                       .space = variable->space,
                                       .size = variable->size,
                                       .base = block->run->launch->module->addresses[variable->id],
                                       .variable = variable};
    struct exec_region *region = region_around(block, description.base, description.size);
    if (!region)
        description.size = 0;
    object = region ? add_in_region(block, description, region)
                    : add_object(block, description, NULL, 0);
    object->read_only |= variable->space == PTX_CONST;
    map_put(&block->objects_by_variable, variable->id, object);
    return object;
}

/* The frame's own object for the local variable that the op names. */
static const struct exec_object *local_named_by(struct block *block, const struct op *op,
                                                uint64_t size) {
    struct op_cache *cache = &block->frame->caches[op->cache];
    if (!cache->object)
        cache->object =
            add_local(block, op->place.variable, block->frame->stack_base + op->place.offset, size);
    return cache->object;
}

void objects_take_address(struct block *block, const struct op *op) {
    const struct ptx_variable *variable = op->place.variable;
    if (!variable) {
        value_set_uniform(block, op->result,
                          exec_function_address(block->run->launch->module, op->place.function),
                          ORIGIN_NONE);
    } else if (variable->space == PTX_PARAM && op->function->is_kernel) {
        value_set_uniform(block, op->result, PARAMETER_WINDOW + variable->offset,
                          parameters_object(block)->origin);
    } else {
        const struct exec_object *object =
            variable->space == PTX_LOCAL || variable->space == PTX_PARAM
                ? local_named_by(block, op,
                                 variable->space == PTX_PARAM ? round_up(variable->size, 8)
                                                              : variable->size)
                : module_variable(block, variable);
        value_set_uniform(block, op->result,
                          object->description.base - address_window(object->description.space),
                          object->origin);
    }
}

void objects_confine(struct block *block, const struct op *op) {
    uint64_t address = value_get(block, block_source(block, op, 0), block->active.first);
    value_set_uniform(block, op->result, address,
                      local_named_by(block, op, op->place.size)->origin);
}

static const struct exec_object *global_at(struct block *block, uint64_t address) {
    const struct exec_launch *launch = block->run->launch;
    struct exec_region *region = exec_memory_nearest(launch->memory, address);
    if (!region)
        return NULL;
    bool in_heap = region->node.start >= HEAP_WINDOW;
    struct kernel_pointer extent = {.base = region->node.start, .size = region->backing.size},
                          pooled;
    if (!in_heap && !region->freed && address - extent.base < extent.size &&
        launch->host.find_pool_block &&
        launch->host.find_pool_block(launch->host.context, address, &pooled) &&
        region_around(block, pooled.base, pooled.size) == region)
        extent = pooled;
    uint64_t key = extent.base ^ hash_integer(extent.size);
    struct exec_object *object = map_get(&block->objects_by_address, key);
    if (!object) {
        struct fault_object description = {.kind = in_heap ? FAULT_HEAP : FAULT_ALLOCATION,
                                           .space = PTX_GLOBAL,
                                           .base = extent.base,
                                           .size = extent.size};
        object = add_in_region(block, description, region);
        object->freed = extent.freed;
        map_put(&block->objects_by_address, key, object);
    }
    return object;
}

static const struct exec_object *local_at(const struct block *block, uint64_t address) {
    const struct exec_object *nearest = NULL;
    for (const struct exec_frame *frame = block->frame; frame; frame = frame->caller) {
        nearest = frame->locals ? frame->locals : nearest;
        if (nearest && address >= nearest->description.base)
            break;
    }
    return nearest;
}

static const struct exec_object *object_at(struct block *block, uint64_t address) {
    uint64_t index = (((uint32_t)address + (uint64_t)SHARED_UNDERRUN) >> SHARED_SPACING_LOG) - 1;
    switch (address_space(address)) {
    case PTX_SHARED:
        return index <= block->run->kernel->shared_count ? block->shared[index] : NULL;
    case PTX_LOCAL:
        return local_at(block, address);
    case PTX_PARAM:
        return parameters_object(block);
    default:
        return global_at(block, address);
    }
}

const struct exec_object *object_for(struct block *block, const struct op *op, uint32_t origin,
                                     uint64_t address) {
    if (origin >= FIRST_ORIGIN)
        return block->objects.items[origin];
    struct op_cache *cache = &block->frame->caches[op->cache];
    if (!cache->object || !object_holds(cache->object, address, 1))
        cache->object = object_at(block, address);
    return cache->object;
}

static bool is_near(const struct exec_object *object, uint64_t address) {
    const struct fault_object *description = &object->description;
    if (description->space == PTX_SHARED || description->space == PTX_LOCAL)
        return address_space(address) == description->space;
    uint64_t reach = max_u64(FAULT_NEAR_BYTES,
                             object->region ? object->region->backing.size : description->size);
    return address - (description->base - reach) < description->size + 2 * reach;
}

const struct exec_object *object_judge(struct block *block, const struct lane_access *access) {
    uint64_t address = access->address;
    const struct exec_object *object = object_for(block, access->op, access->origin, address);
    /* No overrun crosses the gap to another allocation and hits it. The pointer was rebased by
     * arithmetic that did not show, as when an offset is added to a pointer from memory. */
    if (object && access->origin >= FIRST_ORIGIN && !is_near(object, address)) {
        const struct exec_object *there = object_at(block, address);
        if (there && object_holds(there, address, access->size))
            object = there;
    }
    if (object)
        partial_sums_settle(block, object);
    struct fault_event event = {.op = access->op,
                                .lane = access->lane,
                                .object = object,
                                .address = address,
                                .size = access->size,
                                .access = access->kind};
    bool is_inside = object && object_holds(object, address, access->size);
    if (!object || !is_near(object, address)) {
        event.kind = FAULT_FAR_ACCESS;
        event.object = access->origin >= FIRST_ORIGIN ? object : NULL;
    } else if (address & (access->alignment - 1)) {
        event.kind = FAULT_MISALIGNED;
    } else if (!object_allows(object, FAULT_READ)) {
        event.kind = FAULT_USE_AFTER_FREE;
    } else if (!is_inside) {
        event.kind = FAULT_OUT_OF_BOUNDS;
    } else if (!object_allows(object, access->kind)) {
        event.kind = FAULT_READ_ONLY;
    } else {
        return object;
    }
    fault_raise(block, &event);
    return NULL;
}
