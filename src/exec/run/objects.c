#include "exec/run/objects.h"

#include "base/numbers.h"
#include "exec/addresses.h"
#include "exec/events.h"
#include "exec/run/access.h"
#include "exec/run/cluster.h"
#include "exec/run/partial_sums.h"

#include <assert.h>
#include <string.h>

static struct exec_object *list_object(struct block *block, struct exec_object like) {
    struct exec_object *object = worker_allocate(block->worker, sizeof *object);
    *object = like;
    object->origin = block->objects.count;
    VECTOR_PUSH(&block->objects, object);
    partial_sums_settle_around(block, object);
    return object;
}

static struct exec_object *add_object(struct block *block, struct exec_object like) {
    if (like.region) {
        like.backing = &like.region->backing;
        like.offset = like.description.base - like.region->node.start;
        assert(like.offset + like.description.size <= like.backing->size);
        like.read_only |= (like.region->flags & EXEC_REGION_READ_ONLY) != 0;
    }
    struct exec_object *object = list_object(block, like);
    if (object->backing)
        observers_add_object(block, object);
    return object;
}

static struct backing *create_backing(struct block *block, const struct fault_object *description,
                                      bool tracked) {
    struct backing *backing = worker_allocate(block->worker, sizeof *backing);
    /* With room for the idle lanes of a LENT value's last warp. */
    backing_init(
        backing, description->space,
        worker_allocate_zeroed(block->worker, description->size + WARP_SIZE * sizeof(uint64_t)),
        description->size, tracked);
    return backing;
}

static bool region_holds(const struct exec_region *region, uint64_t base, uint64_t size) {
    uint64_t offset = region ? base - region->node.start : 0;
    return region && offset <= region->backing.size && size <= region->backing.size - offset;
}

static struct exec_region *nearest_region(const struct block *block, uint64_t address) {
    struct exec_memory *memory = block->run->launch->memory;
    struct exec_vicinity *known =
        &block->worker->regions[hash_integer(address / FAULT_NEAR_BYTES) % REMEMBERED_REGIONS];
    bool is_near = address >= known->first && address <= known->last;
    /* A live region holds its own addresses whatever else comes and goes. */
    if (!(is_near && known->layout == memory->layout) &&
        (!region_holds(known->region, address, 1) || known->region->freed))
        *known = exec_memory_nearest(memory, address);
    return known->region;
}

/* The region that holds all of a range, or null. */
static struct exec_region *region_around(const struct block *block, uint64_t base, uint64_t size) {
    struct exec_region *region = nearest_region(block, base);
    return region_holds(region, base, size) ? region : NULL;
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
            .base = shared_layout_base(block, i),
            .size = variable ? variable->size : run->launch->dynamic_shared_size,
            .variable = variable,
        };
        bool tracked = run->launch->checks & CHECK_INIT && description.size &&
                       variable != &program_reserved_shared;
        /* The backing is aligned as the address is. */
        struct fault_object padded = description;
        uint64_t offset = description.base % LARGEST_ACCESS;
        padded.size += offset;
        block->shared[i] = add_object(
            block, (struct exec_object){.description = description,
                                        .backing = create_backing(block, &padded, tracked),
                                        .offset = offset});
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
    map_free(&block->unwatched_objects);
    map_free(&block->rebasing_ops);
}

/* It is the last of the static variables, where the kernel uses it. */
void objects_clear_reserved_shared(struct block *block) {
    const struct exec_kernel *kernel = block->run->kernel;
    if (kernel->shared_count &&
        kernel->shared[kernel->shared_count - 1] == &program_reserved_shared)
        memset(block->shared[kernel->shared_count - 1]->backing->host, 0,
               block->shared[kernel->shared_count - 1]->backing->size);
}

static const struct exec_object *add_local(struct block *block, const struct ptx_variable *variable,
                                           uint32_t offset, uint64_t size) {
    struct fault_object description = {.kind = FAULT_VARIABLE,
                                       .space = PTX_LOCAL,
                                       .base = LOCAL_WINDOW + LOCAL_START + offset,
                                       .size = size,
                                       .variable = variable};
    return add_object(block, (struct exec_object){.description = description,
                                                  .backing = &block->local,
                                                  .offset = offset});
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
        block->parameters = add_object(
            block, (struct exec_object){.description = description,
                                        .backing = create_backing(block, &description, false),
                                        .read_only = true});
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

static struct exec_object *add_argument(struct block *block, size_t index) {
    const struct kernel_pointer *pointer = &block->run->launch->pointers[index];
    struct exec_region *region = region_around(block, pointer->base, pointer->size);
    return add_object(block, (struct exec_object){
                                 .description = {.kind = FAULT_ARGUMENT,
                                                 .space = PTX_GLOBAL,
                                                 .base = pointer->base,
                                                 .size = pointer->size,
                                                 .pointer = index},
                                 .region = region,
                                 .freed = pointer->freed,
                                 .has_pieces = !region && !pointer->freed,
                                 .is_never_written = block->observers && !block->plain &&
                                                     !may_be_written(block->run, pointer),
                             });
}

static uint32_t argument_origin(struct block *block, uint32_t offset) {
    const struct exec_launch *launch = block->run->launch;
    for (size_t i = 0; i < launch->pointer_count; i++) {
        if (launch->pointers[i].offset != offset)
            continue;
        if (!block->arguments[i])
            block->arguments[i] = add_argument(block, i);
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
    object = add_object(block, (struct exec_object){.description = description,
                                                    .region = region,
                                                    .read_only = variable->space == PTX_CONST});
    map_put(&block->objects_by_variable, variable->id, object);
    return object;
}

/* The frame's own object for the local variable that the op names. */
static const struct exec_object *local_named_by(struct block *block, const struct op *op,
                                                uint64_t size) {
    const struct exec_object **object = &block->frame->last_objects[op->cache];
    if (!*object)
        *object =
            add_local(block, op->place.variable, block->frame->stack_base + op->place.offset, size);
    return *object;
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

/* The object for these bytes of a region, which is made on first use. */
static const struct exec_object *part_of_region(struct block *block, struct exec_region *region,
                                                struct kernel_pointer extent,
                                                const struct exec_object *whole) {
    uint64_t key = extent.base ^ hash_integer(extent.size + (uintptr_t)whole + (uintptr_t)region);
    struct exec_object *object = map_get(&block->objects_by_address, key);
    if (object)
        return object;
    object = add_object(
        block,
        (struct exec_object){
            .description = {.kind = extent.base >= HEAP_WINDOW ? FAULT_HEAP : FAULT_ALLOCATION,
                            .space = PTX_GLOBAL,
                            .base = extent.base,
                            .size = extent.size},
            .region = region,
            .freed = extent.freed,
            .whole = whole,
            .is_never_written = whole && whole->is_never_written,
        });
    map_put(&block->objects_by_address, key, object);
    return object;
}

static struct kernel_pointer extent_of(const struct exec_region *region) {
    return (struct kernel_pointer){.base = region->node.start, .size = region->backing.size};
}

static const struct exec_object *whole_region_at(struct block *block, uint64_t address) {
    struct exec_region *region = nearest_region(block, address);
    return region ? part_of_region(block, region, extent_of(region), NULL) : NULL;
}

static const struct exec_object *global_at(struct block *block, uint64_t address) {
    const struct exec_host *host = &block->run->launch->host;
    struct exec_region *region = nearest_region(block, address);
    if (!region)
        return NULL;
    struct kernel_pointer pooled;
    bool is_pooled = address < HEAP_WINDOW && !region->freed && region_holds(region, address, 1) &&
                     host->find_pool_block &&
                     host->find_pool_block(host->context, address, &pooled) &&
                     region_holds(region, pooled.base, pooled.size);
    return part_of_region(block, region, is_pooled ? pooled : extent_of(region), NULL);
}

/* The whole itself, if no live piece of it is at the address. */
static const struct exec_object *piece_at(struct block *block, const struct exec_object *whole,
                                          uint64_t address) {
    struct exec_region *region = region_around(block, address, 1);
    if (!region || region->freed || !object_holds(whole, address, 1))
        return whole;
    const struct fault_object *bounds = &whole->description;
    uint64_t base = max_u64(bounds->base, region->node.start),
             end = min_u64(bounds->base + bounds->size, region->node.start + region->backing.size);
    return part_of_region(block, region, (struct kernel_pointer){.base = base, .size = end - base},
                          whole);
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

/* Another block's variable is an object of this block's too, over the same backing. */
static const struct exec_object *shared_at(struct block *block, uint64_t address) {
    uint64_t index = shared_layout_find(block, address);
    unsigned rank = block->cluster ? address_rank(address) : 0;
    if (index > block->run->kernel->shared_count || rank >= cluster_size(block->run))
        return NULL;
    const struct exec_object *own = cluster_block(block, rank)->shared[index];
    if (rank == block->rank)
        return own;
    struct exec_object *object = map_get(&block->objects_by_address, own->description.base);
    if (!object) {
        object = add_object(block, (struct exec_object){.description = own->description,
                                                        .backing = own->backing,
                                                        .offset = own->offset});
        map_put(&block->objects_by_address, own->description.base, object);
    }
    return object;
}

static const struct exec_object *object_at(struct block *block, uint64_t address) {
    switch (address_space(address)) {
    case PTX_SHARED:
        return shared_at(block, address);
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
    const struct exec_object *whole = block->objects.items[origin];
    if (whole && !whole->has_pieces)
        return whole;
    const struct exec_object **last = &block->frame->last_objects[op->cache];
    if (!*last || (*last)->whole != whole || !object_holds(*last, address, 1))
        *last = whole ? piece_at(block, whole, address) : object_at(block, address);
    /* Only an object with a backing is kept, since an access with no origin may take it next. */
    if (*last && (*last)->has_pieces)
        *last = NULL;
    return *last ? *last : whole;
}

const struct exec_object *object_around(struct block *block, uint64_t address) {
    return address_space(address) == PTX_GLOBAL ? whole_region_at(block, address)
                                                : object_at(block, address);
}

uint32_t objects_origin_of_loaded(struct block *block, uint64_t place, uint64_t pointer) {
    uint32_t origin =
        address_space(place) == PTX_PARAM ? argument_origin(block, (uint32_t)place) : ORIGIN_NONE;
    if (origin || address_space(pointer) != PTX_GLOBAL)
        return origin;
    const struct exec_object *object = global_at(block, pointer);
    return object && object_holds(object, pointer, 1) ? object->origin : ORIGIN_LOST;
}

const struct exec_object *object_unwatched(struct block *block, const struct exec_object *object) {
    struct exec_object *copy = map_get(&block->unwatched_objects, object->origin);
    if (!copy) {
        copy = list_object(block, (struct exec_object){.description = object->description,
                                                       .backing = object->backing,
                                                       .offset = object->offset,
                                                       .region = object->region,
                                                       .read_only = object->read_only});
        map_put(&block->unwatched_objects, object->origin, copy);
    }
    return copy;
}
