#include "checks/kernel/subject.h"

#include "base/heap.h"
#include "base/text.h"
#include "checks/kernel/access.h"
#include "checks/kernel/library_code.h"
#include "checks/wording/dialect.h"
#include "checks/wording/launches.h"
#include "checks/wording/wording.h"
#include "image/c_source.h"
#include "image/source.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* The size of one value that the instruction moves; compilers merge neighbours into vectors. */
static uint32_t accessed_size(const struct fault_access *access) {
    const struct ptx_mnemonic *mnemonic =
        access->instruction ? access->instruction->mnemonic : NULL;
    bool is_plain = mnemonic && (mnemonic->opcode == PTX_OP_LD || mnemonic->opcode == PTX_OP_ST ||
                                 access->kind == FAULT_ATOMIC);
    return is_plain ? access->size / mnemonic->vector_size : 0;
}

static void set_type(struct subject *subject, const struct value_type *type) {
    subject->type = type ? type->name : NULL;
    subject->item_size = type ? type->size : 0;
}

static void set_dense_shape(struct subject *subject, struct arena *arena, const int64_t *shape,
                            uint32_t rank) {
    int64_t *strides = ARENA_ARRAY(arena, int64_t, rank), stride = subject->item_size;
    for (uint32_t axis = rank; axis--;) {
        if (shape[axis] <= 0)
            return;
        strides[axis] = stride;
        stride *= shape[axis];
    }
    subject->rank = rank;
    subject->shape = arena_copy(arena, shape, rank * sizeof *shape);
    subject->strides = strides;
    subject->has_axes = true;
}

static void describe_parameter(struct subject *subject, struct arena *arena,
                               const struct launch *launch, const struct parameter *parameter,
                               uint32_t offset) {
    const struct slot *slot = &launch->kernel->signature.slots[parameter->slot];
    struct argument argument = launch_argument(launch, parameter);
    subject->parameter = parameter;
    subject->name = parameter->name;
    subject->named = parameter->named;
    const char *prefix = traits_of(launch->framework)->parameter_prefix;
    if (prefix && string_starts_with(subject->name, prefix))
        subject->name += strlen(prefix);
    memcpy(&subject->data, launch->bytes + offset, sizeof subject->data);
    if (parameter->kind != PARAMETER_SHAPED_ARRAY && slot->size != sizeof(void *)) {
        /* A framework's array class begins with its pointer, and is indexed as it stands. */
        if (offset == slot->offset && parameter->declared &&
            traits_is_array_class(parameter->declared))
            return;
        subject->named = false;
        subject->name = arena_format(arena, "the array at byte %u of %s", offset - slot->offset,
                                     parameter->name);
        return;
    }
    if (parameter->kind != PARAMETER_SCALAR && (parameter->type || parameter->declared))
        set_type(subject, parameter->type);
    else if (argument.type && argument.kind != CUWHY_ARGUMENT_SCALAR)
        set_type(subject, argument.type);
    if (argument.kind == CUWHY_ARGUMENT_ARRAY && argument.type &&
        argument.type->size == subject->item_size) {
        subject->type = argument.type->name;
        subject->rank = argument.rank;
        subject->shape = argument.shape;
        subject->strides = argument.strides;
        subject->has_axes = parameter->kind == PARAMETER_SHAPED_ARRAY;
    }
}

static void describe_from_note(struct subject *subject, struct arena *arena,
                               const struct variable_note *note) {
    if (note->name) {
        subject->name = note->name;
        subject->named = true;
    }
    set_type(subject, note->type);
    if (note->shape && subject->item_size)
        set_dense_shape(subject, arena, note->shape, note->rank);
}

static bool declaration_fits(const struct c_array *array, uint64_t size) {
    uint64_t declared = array->type ? array->type->size : 0;
    for (uint32_t axis = 0; axis < array->rank; axis++)
        declared *= (uint64_t)array->shape[axis];
    return !declared || declared == size;
}

/* Kernels reuse names, so the declaration nearest above the access comes first. */
static bool find_declaration(const struct subject *subject, struct arena *arena,
                             const struct fault *fault, struct c_array *array) {
    const struct ptx_location *location = access_location(&fault->access);
    const char *source = location ? source_read(arena, location->file) : NULL;
    const char *line = source ? source_line(source, location->line + 1) : NULL;
    if (line &&
        c_find_array(arena, arena_substring(arena, source, (size_t)(line - source)), subject->name,
                     array) &&
        declaration_fits(array, subject->size))
        return true;
    return source && c_find_array(arena, source, subject->name, array) &&
           declaration_fits(array, subject->size);
}

static void describe_from_source(struct subject *subject, struct arena *arena,
                                 const struct fault *fault) {
    struct c_array array;
    if (!find_declaration(subject, arena, fault, &array))
        return;
    set_type(subject, array.type);
    if (array.type && array.rank > 1) {
        set_dense_shape(subject, arena, array.shape, array.rank);
        subject->spelled_in_c = true;
        subject->is_flattened = !subject->has_axes;
    }
}

/* The last name in a C++ variable's symbol: _ZZ7reversePiE4tile, _ZN5maths5tableE. */
static const char *variable_name(struct arena *arena, const char *symbol) {
    if (traits_is_made_up_symbol(symbol) || string_starts_with(symbol, "__local_depot") ||
        strchr(symbol, '$'))
        return NULL;
    if (!string_starts_with(symbol, "_Z"))
        return symbol;
    for (const char *at = symbol + strlen(symbol); --at > symbol;) {
        char *name;
        if (!isdigit((unsigned char)*at) || isdigit((unsigned char)at[-1]))
            continue;
        size_t length = strtoul(at, &name, 10);
        if (!length || length > strlen(name))
            continue;
        const char *rest = name + length;
        if (!*rest || string_equals(rest, "E") ||
            (*rest == '_' && !rest[1 + strspn(rest + 1, "0123456789_")]))
            return arena_substring(arena, name, length);
    }
    return NULL;
}

static bool is_parameter(const struct launch *launch, const char *name) {
    const struct signature *signature = &launch->kernel->signature;
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        if (string_equals(signature->parameters[i].name, name))
            return true;
    return false;
}

/* The one array that the faulting line indexes, apart from the kernel's parameters; else null. */
static const char *name_on_line(struct arena *arena, const struct launch *launch,
                                const struct fault *fault) {
    const struct ptx_location *location = access_location(&fault->access);
    const char *line =
        location ? source_line(source_read(arena, location->file), location->line) : NULL;
    if (!line || location != fault->access.instruction->location)
        return NULL;
    const char *found = NULL;
    for (const char *at = line; *at && *at != '\n' && *at != '#'; at++) {
        const char *start = at;
        while (*at == '[' && start > line && source_is_word(start[-1]))
            start--;
        const char *name = arena_substring(arena, start, (size_t)(at - start));
        if (!*name || is_parameter(launch, name) || (start > line && start[-1] == '.'))
            continue;
        if (found && !string_equals(found, name))
            return NULL;
        found = name;
    }
    return found;
}

static bool declares(const char *line, const char *name) {
    static const char *const marks[] = {"__shared__", "__constant__", "shared.array(",
                                        "local.array("};
    bool has_mark = false;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        has_mark |= strstr(line, marks[i]) != NULL;
    for (const char *at = line; has_mark && (at = strstr(at, name)); at++) {
        const char *rest = at + strlen(name);
        if ((at == line || !source_is_word(at[-1])) &&
            (*rest == '[' || string_starts_with(rest, " = ")))
            return true;
    }
    return false;
}

/* The nearest above the access. */
static void find_declaring_line(struct subject *subject, struct arena *arena,
                                const struct fault *fault) {
    const struct ptx_location *location = access_location(&fault->access);
    char *rest = location ? (char *)source_read(arena, location->file) : NULL;
    for (uint32_t number = 1; rest && number <= location->line; number++)
        if (declares(strsep(&rest, "\n"), subject->name))
            subject->declared = (struct site_frame){location->file, .line = number};
}

static void describe_variable(struct subject *subject, struct arena *arena,
                              const struct launch *launch, const struct fault *fault,
                              const struct ptx_variable *variable) {
    static const char *const phrases[] = {
        [PTX_GENERIC] = "an array",       [PTX_GLOBAL] = "a device variable",
        [PTX_SHARED] = "a shared array",  [PTX_LOCAL] = "a local array",
        [PTX_CONST] = "a constant array", [PTX_PARAM] = "a parameter"};
    const char *name = variable ? variable_name(arena, variable->name) : NULL;
    if (dialect_of(launch)->is_translated)
        name = NULL;
    const struct variable_note *note =
        variable ? notes_find_variable(launch->kernel->module->notes, variable->name) : NULL;
    if (!name && !(note && note->name))
        name = name_on_line(arena, launch, fault);
    subject->named = name != NULL;
    subject->name = name ? name : phrases[subject->space];
    if (note)
        describe_from_note(subject, arena, note);
    else if (name)
        describe_from_source(subject, arena, fault);
    subject->is_scalar = name && variable && !variable->is_array;
    if (subject->named && fault->kind == FAULT_OUT_OF_BOUNDS)
        find_declaring_line(subject, arena, fault);
}

static void describe_pointer(struct subject *subject, struct arena *arena,
                             const struct launch *launch, const struct kernel_pointer *pointer) {
    const struct parameter *parameter = launch_parameter_at(launch, pointer->offset);
    subject->base = pointer->base;
    subject->size = pointer->size;
    if (!parameter)
        return;
    describe_parameter(subject, arena, launch, parameter, pointer->offset);
    /* A pointer between two allocations may reach both, but is spoken of as the second's. */
    const struct allocation *own = allocation_or_block_at(subject->data);
    if (own && own->node.start == subject->data && subject->data - subject->base < subject->size) {
        subject->size -= subject->data - subject->base;
        subject->base = subject->data;
    }
}

static void describe_by_address(struct subject *subject, struct arena *arena,
                                const struct launch *launch, const struct fault *fault) {
    uint64_t address = fault->access.address;
    bool is_inside = address - subject->base < subject->size;
    const struct kernel_pointer *pointer =
        launch_pointer_to(launch, is_inside ? address : subject->base);
    const struct ptx_variable *variable =
        backend->variable_at ? backend->variable_at(subject->base) : NULL;
    if (variable)
        describe_variable(subject, arena, launch, fault, variable);
    else if (pointer &&
             (is_inside || (pointer->base == subject->base && pointer->size == subject->size)))
        describe_pointer(subject, arena, launch, pointer);
}

/* The framework's index check gives the array's first element, or the number of its note. */
static void describe_indexed(struct subject *subject, struct arena *arena,
                             const struct launch *launch, const struct fault *fault) {
    const struct variable_note *note =
        notes_numbered_variable(launch->kernel->module->notes, fault->index.axis >> 8);
    subject->name = "an array";
    if (note) {
        describe_from_note(subject, arena, note);
        subject->rank = note->rank;
        if (subject->named)
            find_declaring_line(subject, arena, fault);
    }
    for (size_t i = 0; i < launch->pointers.count && !subject->shape; i++) {
        struct subject candidate = *subject;
        describe_pointer(&candidate, arena, launch, &launch->pointers.items[i]);
        uint32_t axis = fault->index.axis & 0xff;
        if (candidate.data == fault->access.address && axis < candidate.rank &&
            candidate.shape[axis] == fault->index.extent &&
            (!note || note->rank == candidate.rank)) {
            /* A device function has its own name for the kernel's argument. */
            candidate.name = subject->named ? subject->name : candidate.name;
            *subject = candidate;
        }
    }
}

struct subject subject_of(struct finding *finding, const struct launch *launch,
                          const struct fault *fault) {
    const struct fault_object *object = &fault->object;
    struct arena *arena = &finding->arena;
    struct subject subject = {
        .name = "an allocation",
        .space = object->space,
        .base = object->base,
        .size = object->size,
        .data = object->base,
        .item_size = accessed_size(&fault->access),
    };
    if (fault->kind == FAULT_INDEX) {
        describe_indexed(&subject, arena, launch, fault);
    } else if (object->kind == FAULT_ARGUMENT && object->pointer < launch->pointers.count) {
        describe_pointer(&subject, arena, launch, &launch->pointers.items[object->pointer]);
    } else if (object->kind == FAULT_ALLOCATION) {
        describe_by_address(&subject, arena, launch, fault);
    } else if (object->kind == FAULT_VARIABLE || object->kind == FAULT_DYNAMIC_SHARED) {
        describe_variable(&subject, arena, launch, fault, object->variable);
    } else if (object->kind == FAULT_HEAP) {
        subject.name = "a block from the device's malloc";
    } else if (object->kind == FAULT_PARAMETERS) {
        subject.name = "a struct passed by value";
        subject.item_size = 0;
    }
    /* A framework's names for its parameters are not the user's. */
    if (subject.parameter && library_code_has(launch, fault)) {
        subject.name = "an array";
        subject.named = false;
    }
    if (subject.parameter || (object->kind == FAULT_ALLOCATION && fault->kind != FAULT_INDEX))
        subject.allocation = allocation_or_block_at(subject.base);
    return subject;
}

static int64_t floor_divide(int64_t value, int64_t unit) {
    return value / unit - (value % unit != 0 && (value < 0) != (unit < 0));
}

int64_t subject_index(const struct subject *subject, uint64_t address) {
    int64_t stride = subject->item_size, offset = (int64_t)(address - subject->data);
    if (subject->has_axes && subject->rank == 1 && subject->strides[0] < 0)
        return -floor_divide(offset, -subject->strides[0]);
    if (subject->has_axes && subject->rank == 1 && subject->strides[0])
        stride = subject->strides[0];
    return floor_divide(offset, stride);
}

/* Splits an offset among the axes, from the longest stride down. Null if that does not come out. */
static const char *axis_indices(struct finding *finding, const struct subject *subject,
                                uint64_t address, const char *separator) {
    int64_t *indices = ARENA_ARRAY(&finding->arena, int64_t, subject->rank);
    bool *done = ARENA_ARRAY(&finding->arena, bool, subject->rank);
    int64_t offset = (int64_t)(address - subject->data);
    for (uint32_t step = 0; step < subject->rank; step++) {
        uint32_t axis = subject->rank;
        for (uint32_t i = 0; i < subject->rank; i++)
            if (!done[i] && (axis == subject->rank || subject->strides[i] > subject->strides[axis]))
                axis = i;
        if (subject->strides[axis] <= 0)
            return NULL;
        done[axis] = true;
        indices[axis] = floor_divide(offset, subject->strides[axis]);
        offset -= indices[axis] * subject->strides[axis];
    }
    const char *list = "";
    for (uint32_t axis = 0; axis < subject->rank; axis++)
        list = arena_format(&finding->arena, "%s%s%" PRId64, list, axis ? separator : "",
                            indices[axis]);
    return offset < subject->item_size ? list : NULL;
}

const char *subject_element(struct finding *finding, const struct subject *subject,
                            uint64_t address) {
    struct arena *arena = &finding->arena;
    const char *index = NULL;
    if (subject->is_scalar && address == subject->data)
        return subject->name;
    if (subject->has_axes && subject->rank > 1)
        index = axis_indices(finding, subject, address, subject->spelled_in_c ? "][" : ", ");
    else if (subject->item_size)
        index = arena_format(arena, "%" PRId64, subject_index(subject, address));
    if (!index)
        return arena_format(arena, "byte %" PRId64 " of %s", (int64_t)(address - subject->data),
                            subject->name);
    if (subject->named && !subject->is_flattened)
        return arena_format(arena, "%s[%s]", subject->name, index);
    return arena_format(
        arena, subject->rank > 1 && subject->has_axes ? "element [%s] of %s" : "element %s of %s",
        index, subject->name);
}

uint64_t subject_length(const struct subject *subject) {
    if (subject->has_axes && subject->rank == 1)
        return (uint64_t)subject->shape[0];
    uint64_t end = subject->base + subject->size;
    return subject->item_size && end > subject->data ? (end - subject->data) / subject->item_size
                                                     : 0;
}

const char *subject_extent(struct finding *finding, const struct subject *subject) {
    if (subject->has_axes && subject->rank > 1)
        return arena_format(&finding->arena, "shape %s",
                            launches_tuple(finding, subject->shape, subject->rank));
    if (!subject->item_size)
        return wording_bytes(finding, subject->base + subject->size - subject->data);
    uint64_t length = subject_length(subject);
    return arena_format(&finding->arena, "%" PRIu64 " element%s", length, wording_plural(length));
}

const char *subject_description(struct finding *finding, const struct subject *subject) {
    static const char *const memories[] = {[PTX_SHARED] = " of shared memory",
                                           [PTX_LOCAL] = " of local memory",
                                           [PTX_CONST] = " of constant memory",
                                           [PTX_PARAM] = NULL};
    struct text text = {0};
    text_format(&text, "%s is ", subject_again(subject));
    if (subject->type)
        text_format(&text, "%s, ", subject->type);
    if (subject->shape)
        text_format(&text, "shape %s", launches_tuple(finding, subject->shape, subject->rank));
    const char *memory = memories[subject->space];
    if (!subject->shape || memory)
        text_format(&text, "%s%s%s", subject->shape ? ", " : "",
                    wording_bytes(finding, subject->size), memory ? memory : "");
    if (subject->declared.line)
        text_format(&text, ", declared at %s",
                    finding_place(finding, NULL, &(struct site){&subject->declared, 1}));
    const struct allocation *allocation = subject->allocation;
    if (allocation && allocation->kind != ALLOCATION_VARIABLE) {
        if (allocation->size > subject->size && subject->shape)
            text_format(&text, ", a view of %s", wording_bytes(finding, allocation->size));
        text_format(&text, ", allocated at %s",
                    finding_place(finding, "allocation", allocation->allocated_at));
    }
    const char *description = arena_string(&finding->arena, text_string(&text));
    text_free(&text);
    return description;
}

const char *subject_again(const struct subject *subject) {
    return subject->named || string_starts_with(subject->name, "argument") ? subject->name : "it";
}
