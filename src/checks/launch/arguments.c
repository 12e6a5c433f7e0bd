#include "checks/launch/arguments.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "base/text.h"
#include "checks/kernel/faults.h"
#include "checks/launch/layouts.h"
#include "checks/wording/launches.h"
#include "checks/wording/wording.h"

#include <inttypes.h>
#include <string.h>

struct check {
    struct launch *launch;
    const struct signature *signature;
    const char *kernel;
    struct argument_findings findings;
    bool is_misordered; /* An array stands where a scalar belongs, or the reverse. */
};

/* `about` goes into the key, to keep a launch's findings apart. */
static struct finding *begin(struct check *check, enum finding_severity severity,
                             const char *about) {
    struct finding *finding = launches_begin(check->launch, FINDING_KERNEL_ARGUMENTS, severity);
    finding_key(finding, "%s %s", check->kernel, about);
    check->launch->arguments_wrong |= severity == FINDING_ERROR;
    VECTOR_PUSH(&check->findings.list, finding);
    return finding;
}

static bool is_integer(const struct value_type *type) {
    return type->kind == 'i' || type->kind == 'u' || type->kind == 'b';
}

static bool is_number(const struct value_type *type) {
    return type && (is_integer(type) || type->kind == 'f' || type->kind == 'c');
}

/* "float32" */
static const char *numpy_name(struct finding *finding, const struct value_type *type) {
    if (type->kind == 'b')
        return "bool_";
    if (!is_number(type))
        return type->name;
    const char *kind = type->kind == 'i'   ? "int"
                       : type->kind == 'u' ? "uint"
                       : type->kind == 'f' ? "float"
                                           : "complex";
    return arena_format(&finding->arena, "%s%u", kind, type->size / type->lanes * 8);
}

static const char *article(const char *noun) {
    return strchr("aeio", *noun) || string_starts_with(noun, "un") ? "an" : "a";
}

static void note_parameters(const struct check *check, struct finding *finding) {
    const char *list = "";
    for (uint32_t i = 0; i < check->signature->parameter_count; i++) {
        const struct parameter *parameter = &check->signature->parameters[i];
        const char *type = parameter->declared ? parameter->declared : "";
        if (!parameter->named && !*type)
            return;
        bool spaced = *type && parameter->named && !string_ends_with(type, "*");
        list = arena_format(&finding->arena, "%s%s%s%s%s", list, i ? ", " : "", type,
                            spaced ? " " : "", parameter->named ? parameter->name : "");
    }
    finding_note(finding, "it is declared as %s(%s)", check->kernel, list);
}

/* ---- The list as a whole ---- */

static void report_count(struct check *check, size_t given, const char *bound) {
    uint32_t count = check->signature->parameter_count;
    struct finding *finding = begin(check, FINDING_ERROR, "count");
    finding_title(finding, "%s takes %u argument%s, but is given %s%zu", check->kernel, count,
                  wording_plural(count), bound, given);
    note_parameters(check, finding);
    if (check->launch->unreadable_entry && !check->launch->note.words)
        finding_fix(finding, "pass one entry for each parameter, in order, each the address of its "
                             "value and not the value itself");
    else if (given < count && check->signature->parameters[given].named)
        finding_fix(finding,
                    "pass one argument for each parameter, in order; nothing is left for %s",
                    check->signature->parameters[given].name);
    else
        finding_fix(finding, "pass one argument for each parameter, in order");
}

/* An entry of the argument list is unreadable, so either the list is short or it holds a value. */
static void report_unreadable(struct check *check) {
    const struct launch *launch = check->launch;
    struct allocation *allocation = allocation_or_block_at(launch->unreadable_entry);
    if (allocation && !allocation->freed_at) {
        struct finding *finding = begin(check, FINDING_ERROR, "entry");
        finding_title(finding,
                      "entry %u of %s's argument list is a device pointer, not the address of one",
                      launch->readable_slots, check->kernel);
        finding_note(finding, "it points to %s", wording_allocation(finding, allocation));
        finding_fix(finding, "put the address of each argument in the list, as in &pointer");
        allocation->misuse = cause_of(finding);
    } else {
        report_count(check, launch->readable_slots, "only ");
    }
}

static void check_packed_size(struct check *check) {
    size_t given = check->launch->packed_size, size = check->signature->size;
    if (given == size)
        return;
    struct finding *finding = begin(check, FINDING_ERROR, "size");
    finding_title(finding, "%s takes %zu bytes of arguments, but is given a buffer of %zu",
                  check->kernel, size, given);
    note_parameters(check, finding);
    if (given > size && (given == round_up(size, 8) || given == round_up(size, 16))) {
        finding_note(finding,
                     "%zu is what sizeof gives for a struct of them, which is padded at its end",
                     given);
        finding_fix(finding,
                    "give the size up to the end of the last parameter, %zu bytes: its "
                    "offsetof plus its sizeof",
                    size);
        return;
    }
    const char *layout = "";
    for (uint32_t i = 0; i < check->signature->slot_count; i++)
        layout = arena_format(&finding->arena, "%s%s%u at %u", layout, i ? ", " : "",
                              check->signature->slots[i].size, check->signature->slots[i].offset);
    finding_fix(finding, "pack each argument with its own size and alignment; in bytes, %s",
                *layout ? layout : "none");
}

/* ---- Scalars ---- */

/* Whether the kernel got the integer that was meant, although it read a different width. */
static bool integer_survives(const struct check *check, const struct parameter *parameter,
                             const struct value_type *passed) {
    const struct launch *launch = check->launch;
    const struct slot *slot = &check->signature->slots[parameter->slot];
    if (launch->packed &&
        (slot->offset % passed->size ||
         (parameter->slot + 1 < check->signature->slot_count
              ? round_up(slot->offset + passed->size, slot[1].size) != slot[1].offset
              : launch->packed_size != check->signature->size)))
        return false;
    if (passed->size > slot->size)
        return true;
    return launch_slot_value(launch, parameter->slot) >>
               (passed->size * 8 - (passed->kind == 'i')) ==
           0;
}

static const char *received_value(struct finding *finding, const struct launch *launch,
                                  const struct parameter *parameter) {
    const struct value_type *type = parameter->type;
    uint64_t bits = launch_slot_value(launch, parameter->slot);
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } value = {bits};
    if (type->kind == 'f' && type->lanes == 1 && type->size >= 4)
        return arena_format(&finding->arena, "%g", type->size == 4 ? value.narrow : value.wide);
    if (type->kind == 'i' && type->lanes == 1 && type->size == 4)
        return arena_format(&finding->arena, "%d", (int32_t)bits);
    return is_integer(type) && type->lanes == 1
               ? arena_format(&finding->arena, "%" PRId64, (int64_t)bits)
               : NULL;
}

static void check_scalar(struct check *check, const struct parameter *parameter,
                         const struct value_type *passed) {
    const struct value_type *type = parameter->type;
    uint32_t size = check->signature->slots[parameter->slot].size;
    bool kinds_agree = !is_number(passed) || !type || type->lanes > 1 ||
                       type->kind == passed->kind || (is_integer(type) && is_integer(passed));
    if (!passed->size || (kinds_agree && passed->size == size))
        return;
    bool survives = kinds_agree && is_integer(passed) && size <= 8 &&
                    integer_survives(check, parameter, passed);
    /* Python's int has no width, and its 0 is every type's zero. */
    bool is_zero = is_integer(passed) && passed->size >= size && !check->launch->packed &&
                   !launch_slot_value(check->launch, parameter->slot);
    if ((survives && passed->size > size) || is_zero)
        return;
    struct finding *finding =
        begin(check, survives ? FINDING_WARNING : FINDING_ERROR, parameter->name);
    const char *wanted =
        type ? arena_format(&finding->arena, "%s %s", article(type->name), type->name)
             : wording_bytes(finding, size);
    finding_title(finding, "%s takes %s as %s, but is given %s %s", check->kernel, parameter->name,
                  wanted, article(passed->name), passed->name);
    const char *received =
        type && !survives ? received_value(finding, check->launch, parameter) : NULL;
    finding_note(finding, "it is passed as %s, in %s, and the kernel reads %s unconverted%s%s",
                 numpy_name(finding, passed), wording_bytes(finding, passed->size),
                 wording_bytes(finding, size), received ? ", which gives " : "",
                 received ? received : "");
    if (type && type->lanes == 1)
        finding_fix(finding, "pass np.%s(value)", numpy_name(finding, type));
    else
        finding_fix(finding, "pass a NumPy value of the parameter's own type, %s",
                    wording_bytes(finding, size));
}

static void report_wrong_sort(struct check *check, const struct parameter *parameter,
                              const struct argument *argument) {
    struct finding *finding = begin(check, FINDING_ERROR, parameter->name);
    bool wants_array = parameter->kind != PARAMETER_SCALAR;
    /* A host array travels by value, under a name such as "float32[100]". */
    if (wants_array && argument->type && string_ends_with(argument->type->name, "]")) {
        finding_title(finding, "%s takes %s as a device array, but is given a host array, %s",
                      check->kernel, parameter->name, argument->type->name);
        finding_fix(finding, "%s", SPELL_FOR(check->launch, PHRASE_REPLACE_HOST_ARRAY));
        return;
    }
    check->is_misordered = true;
    const char *given = !wants_array     ? "an array"
                        : argument->type ? argument->type->name
                                         : "a scalar";
    finding_title(finding, "%s takes %s as %s, but is given %s%s%s", check->kernel, parameter->name,
                  wants_array ? "an array" : "a single value",
                  wants_array && argument->type ? article(given) : "",
                  wants_array && argument->type ? " " : "", given);
    note_parameters(check, finding);
    finding_fix(finding, "check the order of the arguments, and pass %s here",
                !wants_array ? arena_format(&finding->arena, "np.%s(value)",
                                            numpy_name(finding, parameter->type))
                             : SPELL_FOR(check->launch, PHRASE_A_DEVICE_ARRAY));
}

/* ---- Arrays ---- */

/* Either of the two lines may be the one to change. */
static void note_both_types(const struct check *check, struct finding *finding,
                            const struct parameter *parameter) {
    const struct site_frame *declared = &check->launch->kernel->declared;
    const struct allocation *allocation =
        allocation_or_block_at(launch_argument(check->launch, parameter).data);
    const char *kernel =
        declared->line ? finding_place(finding, NULL, &(struct site){declared, 1}) : NULL;
    const char *array =
        allocation ? finding_place(finding, "allocation", allocation->allocated_at) : NULL;
    if (kernel || array)
        finding_note(finding, "%s%s%s%s%s", array ? "the array was allocated at " : "",
                     array ? array : "", array && kernel ? "; " : "",
                     kernel ? "the kernel is declared at " : "", kernel ? kernel : "");
}

static void report_element_type(struct check *check, const struct parameter *parameter,
                                const struct value_type *passed, enum finding_severity severity) {
    const struct value_type *type = parameter->type;
    struct finding *finding = begin(check, severity, parameter->name);
    const char *wanted = numpy_name(finding, type);
    bool is_shaped = parameter->kind == PARAMETER_SHAPED_ARRAY;
    finding_title(finding, "%s takes %s as an array of %s, but is given one of %s", check->kernel,
                  parameter->name, type->name, passed->name);
    if (passed->size != type->size)
        finding_note(finding,
                     "nothing converts it: the kernel takes %s at a time from elements of %u",
                     wording_bytes(finding, type->size), passed->size);
    else
        finding_note(finding, "nothing converts it: the kernel takes each element's bits for %s",
                     type->name);
    note_both_types(check, finding, parameter);
    if (is_shaped)
        finding_note(finding, "%s", SPELL_FOR(check->launch, PHRASE_SIGNATURE_IS_UNCHECKED));
    finding_fix(finding, "convert it with .astype(np.%s)%s, or %s", wanted,
                is_shaped ? " before it goes to the device" : "",
                is_shaped
                    ? arena_format(&finding->arena, "declare it %s in the signature", passed->name)
                    : "change the type in the kernel");
}

static void check_shaped_array(struct check *check, const struct parameter *parameter,
                               const struct argument *array) {
    const struct value_type *type = parameter->type, *passed = array->type;
    if (array->rank != parameter->rank) {
        struct finding *finding = begin(check, FINDING_ERROR, parameter->name);
        finding_title(
            finding, "%s takes %s as an array of %u dimension%s, but is given one of shape %s",
            check->kernel, parameter->name, parameter->rank, wording_plural(parameter->rank),
            launches_tuple(finding, array->shape, array->rank));
        finding_note(finding, "%s", SPELL_FOR(check->launch, PHRASE_SIGNATURE_IS_UNCHECKED));
        finding_fix(finding, "reshape it, or give it %u dimension%s in the signature", array->rank,
                    wording_plural(array->rank));
    } else if (type && (type->size != passed->size || type->kind != passed->kind)) {
        bool only_sign = type->size == passed->size && is_integer(type) && is_integer(passed);
        report_element_type(check, parameter, passed, only_sign ? FINDING_WARNING : FINDING_ERROR);
    } else if ((parameter->layout == 'C' || parameter->layout == 'F') &&
               !argument_is_contiguous(array, parameter->layout)) {
        struct finding *finding = begin(check, FINDING_ERROR, parameter->name);
        finding_title(finding, "%s takes %s as %c-contiguous, but is given an array that is not",
                      check->kernel, parameter->name, parameter->layout);
        finding_note(finding, "it has shape %s and strides %s, which the kernel ignores",
                     launches_tuple(finding, array->shape, array->rank),
                     launches_tuple(finding, array->strides, array->rank));
        finding_fix(finding, "write : in place of ::1 in the signature, or pass a contiguous copy");
    }
}

/* Whether reading one type's array through the other's pointer is ordinary practice. */
static bool elements_agree(const struct value_type *type, const struct value_type *passed) {
    if (!is_number(type) || !is_number(passed) || type->size == 1)
        return true;
    uint32_t size = type->size / type->lanes / (type->kind == 'c' ? 2 : 1);
    uint32_t passed_size = passed->size / (passed->kind == 'c' ? 2 : 1);
    /* Wide integers are how memory is moved in bulk, whatever it holds. */
    if (is_integer(type) && type->lanes > 1 && type->size == 16)
        return true;
    return size == passed_size && is_integer(type) == is_integer(passed);
}

static void report_view(struct check *check, const struct parameter *parameter,
                        const struct argument *array) {
    struct finding *finding = begin(check, FINDING_WARNING, parameter->name);
    finding_title(finding, "%s is given a view that is not C-contiguous for %s", check->kernel,
                  parameter->name);
    finding_note(finding,
                 "it has shape %s and strides %s in bytes, and the kernel gets only its address",
                 launches_tuple(finding, array->shape, array->rank),
                 launches_tuple(finding, array->strides, array->rank));
    finding_fix(finding, "pass %s, or pass the strides too and index with them",
                SPELL_FOR(check->launch, PHRASE_A_CONTIGUOUS_ARRAY));
}

static void check_pointer(struct check *check, const struct parameter *parameter,
                          const struct argument *array) {
    if (array->type && !elements_agree(parameter->type, array->type)) {
        /* A buffer of bytes may be raw storage, and integers of the same width its bits. */
        bool may_be_meant =
            array->type->size == 1 || (parameter->type->kind == 'u' && array->type->kind == 'f' &&
                                       parameter->type->size >= array->type->size);
        report_element_type(check, parameter, array->type,
                            may_be_meant ? FINDING_WARNING : FINDING_ERROR);
    } else if (array->kind == CUWHY_ARGUMENT_ARRAY && !argument_is_contiguous(array, 'C') &&
               !layouts_is_known(check->launch, array)) {
        report_view(check, parameter, array);
    }
}

static void check_argument(struct check *check, const struct parameter *parameter,
                           const struct argument *argument) {
    bool is_memory =
        argument->kind == CUWHY_ARGUMENT_ARRAY || argument->kind == CUWHY_ARGUMENT_BUFFER;
    bool is_scalar = argument->kind == CUWHY_ARGUMENT_SCALAR && argument->type;
    if (traits_of(check->launch->framework)->arguments == ARGUMENTS_CONVERTED) {
        if (parameter->kind == PARAMETER_SHAPED_ARRAY && argument->kind == CUWHY_ARGUMENT_ARRAY)
            check_shaped_array(check, parameter, argument);
        return;
    }
    if (parameter->slot >= check->signature->slot_count)
        return;
    uint32_t size = check->signature->slots[parameter->slot].size;
    if (is_memory && parameter->kind == PARAMETER_SCALAR) {
        if (parameter->type && (size != sizeof(void *) || !is_integer(parameter->type)))
            report_wrong_sort(check, parameter, argument);
    } else if (is_memory && size == sizeof(void *)) {
        check_pointer(check, parameter, argument);
    } else if (is_scalar && parameter->kind == PARAMETER_POINTER) {
        if (argument->type->size != size || argument->type->kind == 'f')
            report_wrong_sort(check, parameter, argument);
    } else if (is_scalar) {
        check_scalar(check, parameter, argument->type);
    }
}

/* One slip, such as float64 data or a wrong order, often spoils several arguments. So the latest
 * finding joins the launch's first about the same sort of parameter, which `first` keeps. */
static void join_latest(struct check *check, struct finding **first) {
    struct finding *latest = check->findings.list.items[check->findings.list.count - 1];
    if (!*first || (*first)->severity != latest->severity) {
        *first = latest;
        return;
    }
    const char *title = latest->title + strlen(check->kernel);
    if (string_equals(latest->fix, (*first)->fix))
        finding_note(*first, "likewise, it%s", title);
    else
        finding_note(*first, "also, it%s: %s", title, latest->fix);
    finding_free(latest);
    check->findings.list.count--;
}

static void check_described(struct check *check) {
    const struct launch *launch = check->launch;
    uint32_t count = check->signature->parameter_count;
    if (launch->described.count != count) {
        /* A packed buffer may hold a struct member by member. */
        if (!launch->packed || launch->packed_size != check->signature->size)
            report_count(check, launch->described.count, "");
        return;
    }
    struct finding *first_array = NULL, *first_scalar = NULL;
    for (uint32_t i = 0; i < count; i++) {
        const struct parameter *parameter = &check->signature->parameters[i];
        size_t before = check->findings.list.count;
        check_argument(check, parameter, &launch->described.items[i]);
        bool is_scalar = parameter->kind == PARAMETER_SCALAR && !check->is_misordered;
        if (check->findings.list.count > before)
            join_latest(check, is_scalar ? &first_scalar : &first_array);
    }
}

/* An array's strides are among the parameters, so this needs no note from the adapter. */
static void check_shaped_layouts(struct check *check) {
    struct finding *first = NULL;
    for (uint32_t i = 0; i < check->signature->parameter_count; i++) {
        const struct parameter *parameter = &check->signature->parameters[i];
        if (parameter->kind == PARAMETER_SHAPED_ARRAY && parameter->type) {
            struct argument array = launch_argument(check->launch, parameter);
            size_t before = check->findings.list.count;
            check_shaped_array(check, parameter, &array);
            if (check->findings.list.count > before)
                join_latest(check, &first);
        }
    }
}

/* The kernel was compiled for the arguments' types, but not for their layouts. */
static void check_views(struct check *check) {
    const struct launch *launch = check->launch;
    struct finding *first = NULL;
    if (launch->described.count != check->signature->parameter_count)
        return;
    for (size_t i = 0; i < launch->described.count; i++) {
        const struct argument *view = &launch->described.items[i];
        if (view->rank && !argument_is_contiguous(view, 'C') &&
            !layouts_is_known_by_value(launch, view)) {
            report_view(check, &check->signature->parameters[i], view);
            join_latest(check, &first);
        }
    }
}

__attribute__((noinline)) static struct argument_findings check_all(struct launch *launch) {
    struct check check = {launch, &launch->kernel->signature, launch->kernel->name, {{0}}, false};
    const struct cuwhy_image *notes = launch->kernel->module->notes;
    if (!check.signature->known)
        return check.findings;
    bool is_users = !(notes && notes->flags & CUWHY_FRAMEWORK_CODE);
    enum cuwhy_framework compiler = notes ? notes->framework : launch->framework;
    if (is_users && traits_of(compiler)->arguments == ARGUMENTS_INFERRED)
        check_views(&check);
    else if (launch->note.words && is_users)
        check_described(&check);
    else if (is_users && launch->readable_slots == check.signature->slot_count)
        check_shaped_layouts(&check);
    if (!launch->arguments_wrong && launch->packed)
        check_packed_size(&check);
    else if (!launch->arguments_wrong && launch->readable_slots < check.signature->slot_count)
        report_unreadable(&check);
    return check.findings;
}

/* With no adapter, only a list that is too short or a buffer of the wrong size can be told. */
struct argument_findings arguments_check(struct launch *launch) {
    bool is_plain = !launch->note.words && !launch->kernel->module->notes && !launch->packed &&
                    launch->readable_slots == launch->kernel->signature.slot_count;
    return is_plain ? (struct argument_findings){0} : check_all(launch);
}
