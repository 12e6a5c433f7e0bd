/* Rules for a call's arguments. */
#include "api/backend.h"
#include "checks/library/operands.h"
#include "checks/wording/wording.h"
#include "host/peek.h"
#include "libraries/entry.h"
#include "libraries/numbers.h"
#include "libraries/openblas.h"

#include <inttypes.h>

struct finding *library_refuse(struct library_call *call, int status, const char *format, ...) {
    if (call->is_stopped)
        return NULL;
    struct finding *finding = library_finding(&call->work, FINDING_API_ERROR, format);
    va_list arguments;
    va_start(arguments, format);
    finding_title(finding, "%s %s", call->work.name,
                  arena_vformat(&finding->arena, format, arguments));
    va_end(arguments);
    /* A program may try one combination after another. */
    if (status == call->library->not_supported)
        finding->severity = FINDING_ERROR_IF_PROGRAM_FAILS;
    if (!status)
        finding->severity = FINDING_WARNING;
    call->is_stopped = true;
    call->result = (uint64_t)status;
    return call->refusal = finding;
}

void library_unsupported(struct library_call *call, const char *format, ...) {
    if (call->is_stopped || !backend->is_virtual) {
        call->is_stopped = true;
        return;
    }
    struct finding *finding = finding_create(FINDING_UNSUPPORTED, FINDING_WARNING);
    va_list arguments;
    va_start(arguments, format);
    const char *feature = arena_vformat(&finding->arena, format, arguments);
    va_end(arguments);
    finding->stops_program = true;
    finding_place(finding, "call", library_work_site(&call->work));
    finding_title(finding, "the virtual GPU does not support %s", feature);
    finding_key(finding, "%s", feature);
    finding_fix(finding, "run it on a real GPU, with --device gpu");
    call->is_stopped = true;
    call->result = (uint64_t)call->library->not_supported;
    call->refusal = finding;
}

static int status_of_bad_value(const struct library_call *call) {
    return call->row->flags & LIBRARY_LENIENT ? 0 : call->library->invalid_value;
}

static const char *name_of(const struct library_call *call, const void *argument) {
    const char *name = library_name_of(call, argument);
    return name ? name : "a value";
}

bool library_require_range(struct library_call *call, const int64_t *argument, int64_t low,
                           int64_t high) {
    if (call->is_stopped || (*argument >= low && *argument <= high))
        return !call->is_stopped;
    const char *name = name_of(call, argument);
    struct finding *finding =
        library_refuse(call, status_of_bad_value(call), "is given %s = %" PRId64, name, *argument);
    if (high >= INT32_MAX)
        finding_fix(finding, "pass %" PRId64 " or more for %s", low, name);
    else
        finding_fix(finding, "pass a value from %" PRId64 " to %" PRId64 " for %s", low, high,
                    name);
    finding_title(finding, "%s, which is out of range", finding->title);
    return false;
}

bool library_require_not_zero(struct library_call *call, const int64_t *argument) {
    if (call->is_stopped || *argument)
        return !call->is_stopped;
    const char *name = name_of(call, argument);
    finding_fix(library_refuse(call, status_of_bad_value(call), "is given %s = 0", name),
                "pass 1 for %s if the elements lie side by side", name);
    return false;
}

const struct value_type *library_require_type(struct library_call *call, const OPTION *argument,
                                              int status) {
    const struct value_type *type = numbers_type(*argument);
    if (!type && !call->is_stopped)
        finding_fix(library_refuse(call, status,
                                   "is given %s = %" PRId64 ", which is no type that it takes",
                                   name_of(call, argument), *argument),
                    "pass a cudaDataType, such as CUDA_R_32F");
    return call->is_stopped ? NULL : type;
}

void library_require_openblas(struct library_call *call) {
    const char *why_not = backend->is_virtual ? openblas_load() : NULL;
    if (why_not)
        library_unsupported(call, "%s, because OpenBLAS cannot be loaded: %s", call->work.name,
                            why_not);
}

bool library_require_host(struct library_call *call, const POINTER *argument, size_t size) {
    if (call->is_stopped || (*argument && (!backend->is_virtual ||
                                           peek_readable((const void *)*argument, size) == size)))
        return !call->is_stopped;
    const char *name = name_of(call, argument);
    struct finding *finding =
        library_refuse(call, call->library->invalid_value, "is given %s for %s",
                       !*argument                 ? "a null pointer"
                       : allocation_at(*argument) ? "device memory"
                                                  : "a pointer that leads to no memory",
                       name);
    finding_fix(finding, "pass the address of a variable on the host for %s", name);
    return false;
}

void library_answer(struct library_call *call, const POINTER *argument, const void *value,
                    size_t size) {
    if (backend->is_virtual && library_require_host(call, argument, size))
        memcpy((void *)*argument, value, size);
}

/* ---- Types ---- */

static void refuse_choice(struct library_call *call, uint32_t index, const char *choices) {
    const char *name = call->entry->signature->names[index];
    int64_t value = (int64_t)call->words[index];
    struct finding *finding =
        library_refuse(call, status_of_bad_value(call),
                       "is given %s = %" PRId64 ", which is none of its choices", name, value);
    if ((value | 0x20) >= 'a' && (value | 0x20) <= 'z')
        finding_note(finding, "that is the letter '%c', as the Fortran interface takes it",
                     (char)value);
    finding_fix(finding, "pass %s for %s", choices, name);
}

void library_check_types(struct library_call *call) {
    const struct library_signature *signature = call->entry->signature;
    for (uint32_t rest = signature->ruled_mask; rest && !call->is_stopped; rest &= rest - 1) {
        uint32_t i = (uint32_t)__builtin_ctz(rest);
        uint64_t value = call->words[i];
        enum parameter_type type = signature->types[i];
        bool is_count = type == TYPE_COUNT || type == TYPE_WIDE_COUNT;
        if (is_count ? (int64_t)value >= 0 : !value)
            continue;
        if (is_count)
            library_require_range(call, (const int64_t *)&call->words[i], 0, INT64_MAX);
        else if (type == TYPE_OPERATION && value > OPERATION_ADJOINT)
            refuse_choice(call, i, "0 for none, 1 for the transpose or 2 for its conjugate");
        else if (type == TYPE_TRIANGLE && value > TRIANGLE_UPPER)
            refuse_choice(call, i, "CUBLAS_FILL_MODE_LOWER or CUBLAS_FILL_MODE_UPPER");
        else if (type == TYPE_SIDE && value > SIDE_RIGHT)
            refuse_choice(call, i, "CUBLAS_SIDE_LEFT or CUBLAS_SIDE_RIGHT");
        else if (type == TYPE_DIAGONAL && value > DIAGONAL_UNIT)
            refuse_choice(call, i, "CUBLAS_DIAG_NON_UNIT or CUBLAS_DIAG_UNIT");
    }
}
