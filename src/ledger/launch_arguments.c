/* A launch's arguments, as its parameters and the adapter's note describe them. */
#include "base/numbers.h"
#include "ledger/launch_parts.h"

#include <string.h>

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

/* ---- The note ---- */

static uint32_t rank_in(int64_t head) {
    return head >> 8 & 0xff;
}

/* How many words follow an argument's first. */
static uint32_t length_after(int64_t head) {
    enum cuwhy_argument_kind kind = head & 0xff;
    return kind == CUWHY_ARGUMENT_ARRAY    ? 1 + 2 * rank_in(head)
           : kind == CUWHY_ARGUMENT_BUFFER ? 3 + 2 * rank_in(head)
                                           : 0;
}

int64_t launch_note_argument_count(const struct launch_note *note) {
    int64_t count = 0;
    uint64_t at = 0;
    for (; at < note->word_count; count++)
        at += 1 + length_after(note->words[at]);
    return at == note->word_count ? count : -1;
}

/* A note with an array that has no type is dropped whole. */
void launch_unpack_note(struct launch *launch) {
    const int64_t *word = launch->note.words;
    for (size_t i = 0; i < launch->described.count; i++) {
        int64_t head = *word++;
        struct argument *argument = &launch->described.items[i];
        *argument =
            (struct argument){.kind = head & 0xff, .type = notes_type((uint32_t)(head >> 16))};
        bool is_array = argument->kind == CUWHY_ARGUMENT_ARRAY;
        if (is_array && !argument->type) {
            launch->note.words = NULL;
            launch->note.word_count = launch->described.count = 0;
        } else if (is_array && !argument->type->size) {
            /* A type past the ledger's limit has no size, and so gives no extent. */
            *argument = (struct argument){.kind = CUWHY_ARGUMENT_OTHER};
        } else if (is_array) {
            argument->data = (uint64_t)word[0];
            argument->rank = rank_in(head);
            argument->shape = word + 1;
            argument->strides = word + 1 + argument->rank;
            find_extent(argument, argument->type->size);
        } else if (argument->kind == CUWHY_ARGUMENT_BUFFER) {
            argument->data = (uint64_t)word[0];
            argument->start = (uint64_t)word[1];
            argument->size = (uint64_t)word[2];
            /* An empty view has no address, whatever its storage. */
            if (!argument->data)
                argument->start = argument->size = 0;
            argument->rank = rank_in(head);
            argument->shape = word + 3;
            argument->strides = word + 3 + argument->rank;
        }
        word += length_after(head);
    }
}

/* ---- Parameters ---- */

uint64_t launch_slot_value(const struct launch *launch, uint32_t slot) {
    const struct slot *place = &launch->kernel->signature.slots[slot];
    uint64_t value = 0;
    if (place->size >= sizeof value)
        memcpy(&value, launch->bytes + place->offset, sizeof value);
    else
        memcpy(&value, launch->bytes + place->offset, place->size);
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

static int64_t *byte_strides(const struct launch *launch, const struct parameter *array) {
    const struct signature *signature = &launch->kernel->signature;
    size_t offset = signature->slots[parameter_shape_slot(array) + array->rank].offset;
    offset += array->is_memref ? round_up(signature->size, 8) : 0;
    return (int64_t *)(launch->bytes + offset);
}

void launch_scale_strides(struct launch *launch) {
    const struct signature *signature = &launch->kernel->signature;
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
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
