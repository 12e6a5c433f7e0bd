/* A launch's record, and its arguments. */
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

/* Fills in `described`. A note that is cut short is dropped whole. */
static void unpack_note(struct launch *launch) {
    const int64_t *word = launch->note.words, *end = word + launch->note.word_count;
    while (word < end) {
        int64_t head = *word++;
        VECTOR_PUSH(&launch->described, (struct argument){.kind = head & 0xff});
        struct argument *argument = &VECTOR_LAST(&launch->described);
        argument->type = notes_type((uint32_t)(head >> 16));
        uint32_t rank = head >> 8 & 0xff;
        bool is_array = argument->kind == CUWHY_ARGUMENT_ARRAY;
        ptrdiff_t length = is_array                                  ? 1 + 2 * rank
                           : argument->kind == CUWHY_ARGUMENT_BUFFER ? 3 + 2 * rank
                                                                     : 0;
        if (length > end - word || (is_array && !argument->type)) {
            free(launch->note.words);
            launch->note.words = NULL;
            launch->described.count = 0;
            return;
        }
        /* A type past the ledger's limit has no size, and so gives no extent. */
        if (is_array && !argument->type->size) {
            *argument = (struct argument){.kind = CUWHY_ARGUMENT_OTHER};
        } else if (is_array) {
            argument->data = (uint64_t)word[0];
            argument->rank = rank;
            argument->shape = word + 1;
            argument->strides = word + 1 + rank;
            find_extent(argument, argument->type->size);
        } else if (length) {
            argument->data = (uint64_t)word[0];
            argument->start = (uint64_t)word[1];
            argument->size = (uint64_t)word[2];
            argument->rank = rank;
            argument->shape = word + 3;
            argument->strides = word + 3 + rank;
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

/* With memrefs, the arguments are followed by a second buffer that has their strides in bytes. */
static size_t room_for_arguments(const struct signature *signature) {
    return signature->has_memrefs ? 2 * round_up(signature->size, 8) : signature->size;
}

static int64_t *byte_strides(const struct launch *launch, const struct parameter *array) {
    const struct signature *signature = &launch->kernel->signature;
    size_t offset = signature->slots[parameter_shape_slot(array) + array->rank].offset;
    offset += array->is_memref ? round_up(signature->size, 8) : 0;
    return (int64_t *)(launch->bytes + offset);
}

static void scale_strides(struct launch *launch) {
    const struct signature *signature = &launch->kernel->signature;
    for (uint32_t i = 0; signature->has_memrefs && i < signature->parameter_count; i++) {
        const struct parameter *array = &signature->parameters[i];
        for (uint32_t axis = 0; array->is_memref && axis < array->rank; axis++) {
            uint64_t stride =
                launch_slot_value(launch, parameter_shape_slot(array) + array->rank + axis);
            byte_strides(launch, array)[axis] = (int64_t)(stride * array->type->size);
        }
    }
}

static struct argument numba_array(const struct launch *launch, const struct parameter *parameter) {
    const struct slot *slots = launch->kernel->signature.slots;
    struct argument array = {
        .kind = CUWHY_ARGUMENT_ARRAY,
        .type = parameter->type,
        .data = launch_slot_value(launch, parameter_data_slot(parameter)),
        .rank = parameter->rank,
    };
    if (array.rank) {
        array.shape =
            (const int64_t *)(launch->bytes + slots[parameter_shape_slot(parameter)].offset);
        array.strides = byte_strides(launch, parameter);
    }
    find_extent(&array, parameter->is_memref
                            ? parameter->type->size
                            : launch_slot_value(launch, parameter->slot + NUMBA_ITEM_SIZE_SLOT));
    return array;
}

struct argument launch_argument(const struct launch *launch, const struct parameter *parameter) {
    const struct signature *signature = &launch->kernel->signature;
    if (parameter->kind == PARAMETER_SHAPED_ARRAY)
        return numba_array(launch, parameter);
    size_t index = (size_t)(parameter - signature->parameters);
    if (index >= launch->described.count || parameter->slot >= signature->slot_count)
        return (struct argument){0};
    const struct argument *described = &launch->described.items[index];
    bool is_memory =
        described->kind == CUWHY_ARGUMENT_ARRAY || described->kind == CUWHY_ARGUMENT_BUFFER;
    if (is_memory && launch_slot_value(launch, parameter->slot) != described->data)
        return (struct argument){0};
    return *described;
}

uint64_t argument_element_count(const struct argument *array) {
    return shape_element_count(array->shape, array->rank);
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

struct launch *launch_create(struct call *call, const struct launch_request *request,
                             struct kernel *kernel, struct context *context) {
    struct launch *launch = heap_allocate(sizeof *launch + room_for_arguments(&kernel->signature));
    atomic_init(&launch->references, 1);
    launch->bytes = (uint8_t *)(launch + 1);
    launch->kernel = kernel;
    launch->context = context;
    launch->site = call_site(call);
    launch->framework = call_framework(call);
    memcpy(launch->grid, request->grid, sizeof launch->grid);
    memcpy(launch->block, request->block, sizeof launch->block);
    memcpy(launch->cluster, request->cluster, sizeof launch->cluster);
    launch->dynamic_shared_size = request->dynamic_shared_size;
    launch->cooperative = request->cooperative;
    launch->may_overlap = request->may_overlap;
    launch->note = notes_take_launch();
    if (launch->note.flags & CUWHY_GRID_BY_FORALL && !launch->note.word_count) {
        free(launch->note.words);
        launch->note.words = NULL;
    }
    if (launch->note.words)
        unpack_note(launch);

    bool careful =
        kernel->readable_launches < CAREFUL_LAUNCHES ||
        (launch->note.words && launch->described.count != kernel->signature.parameter_count);
    if (request->parameters)
        read_listed(launch, request->parameters, careful);
    else if (request->extra)
        read_packed(launch, request->extra, careful);
    if (careful && launch->readable_slots == kernel->signature.slot_count)
        kernel->readable_launches++;

    launch->from_runtime = call_is_from_runtime(call);
    scale_strides(launch);
    launch_find_pointers(launch);
    return launch;
}

struct launch *launch_of_child(const struct launch *root, struct kernel *kernel,
                               const struct exec_child *child) {
    struct launch *launch = heap_allocate(sizeof *launch + room_for_arguments(&kernel->signature));
    atomic_init(&launch->references, 1);
    launch->bytes = memcpy(launch + 1, child->arguments,
                           min_u64(child->kernel->parameter_size, kernel->signature.size));
    launch->readable_slots = kernel->signature.slot_count;
    launch->kernel = kernel;
    launch->context = root->context;
    launch->site = root->site;
    launch->made_at = &child->made_at;
    launch->framework = root->framework;
    launch->from_runtime = root->from_runtime;
    memcpy(launch->grid, child->grid, sizeof launch->grid);
    memcpy(launch->block, child->block, sizeof launch->block);
    launch->dynamic_shared_size = child->dynamic_shared_size;
    launch_find_pointers(launch);
    return launch;
}

struct launch *launch_copy(const struct launch *original) {
    size_t size = room_for_arguments(&original->kernel->signature);
    struct launch *launch = heap_allocate(sizeof *launch + size);
    atomic_init(&launch->references, 1);
    memcpy(&launch->kernel, &original->kernel,
           offsetof(struct launch, described) - offsetof(struct launch, kernel));
    launch->bytes = memcpy(launch + 1, original->bytes, size);
    launch->arguments_wrong = original->arguments_wrong;
    if (launch->note.words) {
        launch->note.words =
            heap_copy(launch->note.words, launch->note.word_count * sizeof *launch->note.words);
        unpack_note(launch);
    }
    for (size_t i = 0; i < original->pointers.count; i++)
        VECTOR_PUSH(&launch->pointers, original->pointers.items[i]);
    return launch;
}

struct launch *launch_retain(struct launch *launch) {
    if (launch)
        launch->references++;
    return launch;
}

void launch_release(struct launch *launch) {
    if (!launch || --launch->references)
        return;
    if (launch->replayed)
        arena_free(&launch->replayed->arena);
    free(launch->replayed);
    free(launch->note.words);
    VECTOR_FREE(&launch->described);
    VECTOR_FREE(&launch->pointers);
    VECTOR_FREE(&launch->owners);
    free(launch);
}
