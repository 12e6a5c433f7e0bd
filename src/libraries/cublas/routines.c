/* Most of cuBLAS takes the reference BLAS's arguments in its order, so one function passes them on.
 */
#include "base/text.h"
#include "libraries/cublas/cublas.h"
#include "libraries/entry.h"

#include <inttypes.h>
#include <string.h>

const struct value_type *cublas_type(struct library_call *call, const OPTION *argument) {
    return library_require_type(call, argument, CUBLAS_NOT_SUPPORTED);
}

struct library_operand *cublas_matrix(struct library_call *call, const POINTER *slot,
                                      unsigned access, const struct value_type *type,
                                      OPERATION operation, int64_t rows, int64_t columns,
                                      const int64_t *leading) {
    return operation == OPERATION_NONE
               ? library_matrix(call, slot, access, type, rows, columns, leading)
               : library_matrix(call, slot, access, type, columns, rows, leading);
}

void cublas_require_batch(struct library_call *call, const int64_t *count, int64_t least,
                          int status) {
    if (*count < least && !call->is_stopped)
        finding_fix(library_refuse(call, status, "is given a batch of %" PRId64, *count),
                    "pass %" PRId64 " or more for %s", least, library_name_of(call, count));
}

void cublas_skip_if(struct library_call *call, bool is_empty) {
    if (is_empty) {
        call->work.operand_count = 0;
        call->work.compute = NULL;
    }
}

static void convert(const struct library_operand *operand, const struct value_type *to_type,
                    void *to, const struct value_type *from_type, const void *from) {
    if (operand->form == LIBRARY_MATRIX)
        numbers_convert(to_type, to, operand->strides[1], from_type, from, operand->strides[1],
                        operand->shape[0], operand->shape[1]);
    else
        numbers_convert(to_type, to, operand->strides[0], from_type, from, operand->strides[0], 1,
                        operand->shape[0]);
}

void *blas_operand(struct blas_step *step, const POINTER *slot) {
    const struct library_operand *operand = library_operand_in(step->run, slot);
    const struct value_type *real = numbers_real_type(library_call_of(step->run)->type);
    bool is_batched = operand->pointer_count || operand->batch_name;
    void *host = library_member(step->run, slot, is_batched ? step->member : 0);
    if (numbers_real_type(operand->type) == real)
        return host;
    struct library_operand member = *operand;
    member.rank -= operand->batch_name != NULL;
    const struct value_type *type = numbers_is_complex(operand->type) ? real + DATA_C32 : real;
    void *converted = library_scratch(
        step->run, library_operand_extent(&member) / operand->type->size, type->size);
    if (!converted)
        return NULL;
    convert(operand, type, converted, operand->type, host);
    step->copies[step->copy_count++] = (struct blas_copy){operand, type, host, converted};
    return converted;
}

void blas_finish(struct blas_step *step) {
    for (struct blas_copy *copy = step->copies; copy < step->copies + step->copy_count; copy++)
        if (copy->operand->access & WRITE)
            convert(copy->operand, copy->operand->type, copy->original, copy->type,
                    copy->converted);
    step->copy_count = 0;
}

static size_t list_arguments(struct blas_step *step, const void **arguments) {
    const struct library_call *call = library_call_of(step->run);
    const struct library_signature *signature = call->entry->signature;
    size_t count = 0;
    for (uint32_t i = 1; i < signature->count; i++) {
        const uint64_t *word = &call->words[i];
        switch (signature->types[i]) {
        case TYPE_POINTER:
            arguments[count++] = blas_operand(step, word);
            break;
        case TYPE_OPERATION:
            arguments[count++] = openblas_operation((OPERATION)*word);
            break;
        case TYPE_TRIANGLE:
            arguments[count++] = *word == TRIANGLE_LOWER ? "L" : "U";
            break;
        case TYPE_SIDE:
            arguments[count++] = *word == SIDE_LEFT ? "L" : "R";
            break;
        case TYPE_DIAGONAL:
            arguments[count++] = *word == DIAGONAL_UNIT ? "U" : "N";
            break;
        case TYPE_COUNT:
        case TYPE_INTEGER:
            if (!string_equals(signature->names[i], "batchCount"))
                arguments[count++] = word; /* Its low half is the int. */
            break;
        default:
            break;
        }
    }
    return count;
}

void blas_compute(struct library_run *run) {
    const struct library_call *call = library_call_of(run);
    const int64_t *batch = library_argument_named(call, "batchCount");
    char *own = arena_string(&run->arena, call->work.name + strlen("cublasS"));
    own[strcspn(own, "_")] = 0;
    for (int64_t member = 0; member < (batch ? *batch : 1); member++) {
        struct arena earlier = run->arena;
        run->arena = (struct arena){0};
        struct blas_step step = {.run = run, .member = member};
        const void *arguments[LIBRARY_MOST_PARAMETERS];
        size_t count = list_arguments(&step, arguments);
        if (!run->failure) {
            openblas_call(call->type, call->row->routine ? call->row->routine : own, arguments,
                          count);
            blas_finish(&step);
        }
        arena_free(&run->arena);
        run->arena = earlier;
    }
}
