/* A launch's record: its arguments, and the object that each pointer among them may reach. */
#include "ledger/launch.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "host/peek.h"

#include <string.h>

/* An argument list has no length, so it is read fault-safely, at a system call for each argument.
 * After this many good launches of a kernel it is read directly, as the driver reads it. */
enum { CAREFUL_LAUNCHES = 8 };
enum { MOST_EXTRA_ENTRIES = 16 };

static bool read_bytes(void *to, const void *from, size_t size, bool careful) {
    if (careful || !from)
        return peek(to, from, size);
    memcpy(to, from, size);
    return true;
}

static void read_listed(struct launch *launch, void **parameters, bool careful) {
    const struct signature *signature = &launch->kernel->signature;
    for (uint32_t i = 0; i < signature->slot_count; i++) {
        const struct slot *slot = &signature->slots[i];
        void *value;
        if (!read_bytes(&value, parameters + i, sizeof value, careful))
            return;
        if (!read_bytes(launch->bytes + slot->offset, value, slot->size, careful)) {
            launch->unreadable_entry = (uint64_t)value;
            return;
        }
        launch->readable_slots++;
    }
}

static void read_packed(struct launch *launch, void **extra, bool careful) {
    const struct signature *signature = &launch->kernel->signature;
    void *buffer = NULL, *key, *value;
    for (size_t i = 0; i < MOST_EXTRA_ENTRIES; i += 2) {
        if (!read_bytes(&key, extra + i, sizeof key, careful) || key == CU_LAUNCH_PARAM_END ||
            !read_bytes(&value, extra + i + 1, sizeof value, careful))
            break;
        if (key == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = value;
        else if (key == CU_LAUNCH_PARAM_BUFFER_SIZE)
            launch->packed = read_bytes(&launch->packed_size, value, sizeof(size_t), careful);
    }
    size_t size = min_u64(launch->packed_size, signature->size);
    if (!size || !read_bytes(launch->bytes, buffer, size, careful))
        return;
    while (launch->readable_slots < signature->slot_count &&
           signature->slots[launch->readable_slots].offset < size)
        launch->readable_slots++;
}

static void find_extent(struct argument *array, uint64_t item_size) {
    uint64_t before = 0, after = item_size;
    for (uint32_t axis = 0; axis < array->rank; axis++) {
        if (array->shape[axis] <= 0) {
            before = after = 0;
            break;
        }
        int64_t stride = array->strides[axis];
        uint64_t steps = (uint64_t)array->shape[axis] - 1;
        if (stride < 0)
            before -= steps * (uint64_t)stride;
        else
            after += steps * (uint64_t)stride;
    }
    array->start = array->data - before;
    array->size = before + after;
}

/* A record that ends early is dropped whole. */
static void unpack_note(struct launch *launch) {
    const int64_t *word = launch->note.words, *end = word + launch->note.word_count;
    while (word < end) {
        int64_t head = *word++;
        VECTOR_PUSH(&launch->told, (struct argument){.kind = head & 0xff});
        struct argument *argument = &VECTOR_LAST(&launch->told);
        argument->type = notes_type((uint32_t)(head >> 16));
        uint32_t rank = head >> 8 & 0xff;
        bool is_array = argument->kind == CUWHY_ARGUMENT_ARRAY;
        ptrdiff_t length = is_array                                  ? 1 + 2 * rank
                           : argument->kind == CUWHY_ARGUMENT_BUFFER ? 3
                                                                     : 0;
        if (length > end - word || (is_array && !argument->type)) {
            free(launch->note.words);
            launch->note.words = NULL;
            launch->told.count = 0;
            return;
        }
        if (is_array) {
            argument->data = (uint64_t)word[0];
            argument->rank = rank;
            argument->shape = word + 1;
            argument->strides = word + 1 + rank;
            find_extent(argument, argument->type->size);
        } else if (length) {
            argument->data = (uint64_t)word[0];
            argument->start = (uint64_t)word[1];
            argument->size = (uint64_t)word[2];
        }
        word += length;
    }
}

uint64_t launch_slot_value(const struct launch *launch, uint32_t slot) {
    const struct slot *place = &launch->kernel->signature.slots[slot];
    uint64_t value = 0;
    memcpy(&value, launch->bytes + place->offset, min_u64(place->size, sizeof value));
    return value;
}

const struct parameter *launch_parameter_at(const struct launch *launch, uint32_t offset) {
    const struct signature *signature = &launch->kernel->signature;
    const struct parameter *found = NULL;
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        uint32_t slot = signature->parameters[i].slot;
        if (slot < signature->slot_count && signature->slots[slot].offset <= offset)
            found = &signature->parameters[i];
    }
    return found;
}

const struct kernel_pointer *launch_pointer_to(const struct launch *launch, uint64_t address) {
    const struct kernel_pointer *found = NULL;
    uint64_t nearest = UINT64_MAX;
    for (size_t i = 0; i < launch->pointers.count; i++) {
        const struct kernel_pointer *pointer = &launch->pointers.items[i];
        uint64_t value;
        memcpy(&value, launch->bytes + pointer->offset, sizeof value);
        if (address - pointer->base < pointer->size && (!found || address - value < nearest)) {
            found = pointer;
            nearest = address - value;
        }
    }
    return found;
}

const char *launch_name_at(const struct launch *launch, uint64_t address) {
    const struct kernel_pointer *pointer = launch_pointer_to(launch, address);
    const struct parameter *parameter =
        pointer ? launch_parameter_at(launch, pointer->offset) : NULL;
    return parameter && parameter->named ? parameter->name : NULL;
}

static struct argument numba_array(const struct launch *launch, const struct parameter *parameter) {
    const struct slot *slots = launch->kernel->signature.slots + parameter->slot;
    struct argument array = {
        .kind = CUWHY_ARGUMENT_ARRAY,
        .type = parameter->type,
        .data = launch_slot_value(launch, parameter->slot + NUMBA_DATA_SLOT),
        .rank = parameter->rank,
    };
    if (array.rank) {
        array.shape = (const int64_t *)(launch->bytes + slots[NUMBA_SHAPE_SLOT].offset);
        array.strides = array.shape + array.rank;
    }
    find_extent(&array, launch_slot_value(launch, parameter->slot + NUMBA_ITEM_SIZE_SLOT));
    return array;
}

struct argument launch_argument(const struct launch *launch, const struct parameter *parameter) {
    const struct signature *signature = &launch->kernel->signature;
    if (parameter->kind == PARAMETER_NUMBA_ARRAY)
        return numba_array(launch, parameter);
    size_t index = (size_t)(parameter - signature->parameters);
    if (index >= launch->told.count || parameter->slot >= signature->slot_count)
        return (struct argument){0};
    const struct argument *told = &launch->told.items[index];
    bool is_memory = told->kind == CUWHY_ARGUMENT_ARRAY || told->kind == CUWHY_ARGUMENT_BUFFER;
    if (is_memory && launch_slot_value(launch, parameter->slot) != told->data)
        return (struct argument){0};
    return *told;
}

uint64_t argument_element_count(const struct argument *array) {
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < array->rank; axis++)
        count *= (uint64_t)array->shape[axis];
    return count;
}

bool argument_is_contiguous(const struct argument *array, char order) {
    if (!array->type || !argument_element_count(array))
        return true;
    uint64_t stride = array->type->size;
    for (uint32_t i = 0; i < array->rank; i++) {
        uint32_t axis = order == 'C' ? array->rank - 1 - i : i;
        if (array->shape[axis] != 1 && (uint64_t)array->strides[axis] != stride)
            return false;
        stride *= (uint64_t)array->shape[axis];
    }
    return true;
}

/* `whole` is the allocation at the address. Gives its block there, if it has one, or itself. */
static struct allocation *mark_used(struct launch *launch, struct allocation *whole,
                                    uint64_t address) {
    if (!whole)
        return NULL;
    struct allocation *own = whole->pooled ? allocation_or_block_at(address) : whole;
    if (!own->used && !own->pooled && whole->kind == ALLOCATION_DEVICE)
        VECTOR_PUSH(&launch->untouched, own->node.start);
    own->used = whole->used = true;
    return own;
}

static bool is_really_freed(const struct allocation *allocation, uint64_t address) {
    return allocation->freed_at && allocation_is_still_freed(allocation, address);
}

static void hold_to_view(struct launch *launch, uint32_t offset, const struct argument *view) {
    struct allocation *allocation = allocation_at(view->start);
    const struct allocation *own = mark_used(launch, allocation, view->start);
    /* A view of anything else is not believed: the driver's ledger decides what is valid. */
    if (!allocation && view->size)
        return;
    struct kernel_pointer pointer = {offset, view->start, view->size, false};
    if (allocation && view->size) {
        pointer.freed = is_really_freed(own, view->start);
        pointer.size = min_u64(view->size, allocation->node.start + allocation->size - view->start);
    }
    VECTOR_PUSH(&launch->pointers, pointer);
}

/* A bare pointer at the boundary of two objects may be the end of the first, so it gets both. */
static void hold_to_allocation(struct launch *launch, uint32_t offset) {
    uint64_t address;
    memcpy(&address, launch->bytes + offset, sizeof address);
    if (address >> 32 == 0 && !backend_is_virtual())
        return;
    struct argument buffer = {0};
    if (notes_find_buffer(address, &buffer.start, &buffer.size)) {
        hold_to_view(launch, offset, &buffer);
        return;
    }
    struct allocation *inside = allocation_or_block_at(address);
    struct allocation *ending = NULL;
    if (!inside || inside->node.start == address || inside->pooled)
        ending = allocation_or_block_at(address - 1);
    if (ending && (ending->freed_at || ending->node.start + ending->size != address))
        ending = NULL;
    if (inside && inside->freed_at && !is_really_freed(inside, address))
        return;
    if (!inside && !ending)
        return;
    struct kernel_pointer pointer = {.offset = offset};
    uint64_t end = inside ? inside->node.start + inside->size : address;
    pointer.base = inside ? inside->node.start : address;
    if (ending && !(inside && inside->freed_at && inside->node.start == address))
        pointer.base = min_u64(pointer.base, ending->node.start);
    else
        pointer.freed = inside->freed_at != NULL;
    pointer.size = end - pointer.base;
    address -= !inside;
    mark_used(launch, allocation_at(address), address);
    VECTOR_PUSH(&launch->pointers, pointer);
}

static void find_pointers(struct launch *launch) {
    /* PyTorch's own kernels take kilobytes of pointers into its cache, and cannot be checked. */
    bool skips_structs = launch->framework == CUWHY_PYTORCH && launch->kernel->module->why_no_ptx;
    const struct signature *signature = &launch->kernel->signature;
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        if (parameter->slot >= launch->readable_slots)
            continue;
        const struct slot *slot = &signature->slots[parameter->slot];
        if (skips_structs && slot->size > sizeof(void *))
            continue;
        struct argument argument = launch_argument(launch, parameter);
        if (parameter->kind == PARAMETER_NUMBA_ARRAY) {
            hold_to_view(launch, slot[NUMBA_DATA_SLOT].offset, &argument);
        } else if (slot->size == sizeof(void *) && (argument.kind == CUWHY_ARGUMENT_ARRAY ||
                                                    argument.kind == CUWHY_ARGUMENT_BUFFER)) {
            hold_to_view(launch, slot->offset, &argument);
        } else if (parameter->kind != PARAMETER_SCALAR || !parameter->type ||
                   parameter->type->kind != 'f') {
            uint32_t end = slot->offset + slot->size;
            for (uint32_t at = (uint32_t)round_up(slot->offset, 8); at + 8 <= end; at += 8)
                hold_to_allocation(launch, at);
        }
    }
}

struct launch *launch_create(struct call *call, const struct launch_request *request,
                             struct kernel *kernel, struct context *context) {
    struct launch *launch = heap_allocate(sizeof *launch + kernel->signature.size);
    atomic_init(&launch->references, 1);
    launch->bytes = (uint8_t *)(launch + 1);
    launch->kernel = kernel;
    launch->context = context;
    launch->site = call_site(call);
    launch->framework = call_framework(call);
    memcpy(launch->grid, request->grid, sizeof launch->grid);
    memcpy(launch->block, request->block, sizeof launch->block);
    launch->dynamic_shared_size = request->dynamic_shared_size;
    launch->cooperative = request->cooperative;
    launch->note = notes_take_launch();
    if (launch->note.flags & CUWHY_GRID_BY_FORALL && !launch->note.word_count) {
        free(launch->note.words);
        launch->note.words = NULL;
    }
    if (launch->note.words)
        unpack_note(launch);

    bool careful =
        __atomic_load_n(&kernel->readable_launches, __ATOMIC_RELAXED) < CAREFUL_LAUNCHES ||
        (launch->note.words && launch->told.count != kernel->signature.parameter_count);
    if (request->parameters)
        read_listed(launch, request->parameters, careful);
    else if (request->extra)
        read_packed(launch, request->extra, careful);
    if (careful && launch->readable_slots == kernel->signature.slot_count)
        __atomic_fetch_add(&kernel->readable_launches, 1, __ATOMIC_RELAXED);

    ledger_lock();
    launch->from_runtime = call_is_from_runtime(call);
    find_pointers(launch);
    ledger_unlock();
    return launch;
}

struct launch *launch_retain(struct launch *launch) {
    launch->references++;
    return launch;
}

void launch_release(struct launch *launch) {
    if (--launch->references)
        return;
    free(launch->note.words);
    VECTOR_FREE(&launch->told);
    VECTOR_FREE(&launch->untouched);
    VECTOR_FREE(&launch->pointers);
    free(launch);
}

bool launch_find_pool_block(void *unused, uint64_t address, struct kernel_pointer *block) {
    (void)unused;
    ledger_lock();
    const struct allocation *pool = allocation_at(address);
    const struct allocation *found = pool && pool->pooled ? allocation_block_before(address) : NULL;
    /* Past a block's rounding, the memory may have been handed out without our being told. */
    enum { POOL_ROUNDING = 512 };
    bool certain = found && found->node.start >= pool->node.start &&
                   address - found->node.start < round_up(found->size + 1, POOL_ROUNDING);
    if (certain)
        *block =
            (struct kernel_pointer){0, found->node.start, found->size, found->freed_at != NULL};
    ledger_unlock();
    return certain;
}
