/* Describing a call's operands, and finding them again to compute it. */
#include "base/numbers.h"
#include "checks/library/operands.h"
#include "checks/wording/wording.h"
#include "libraries/library.h"

#include <inttypes.h>
#include <string.h>
#include <sys/sysinfo.h>

struct library_operand *library_array(struct library_call *call, const POINTER *slot,
                                      unsigned access, const struct value_type *type,
                                      int64_t count) {
    struct library_work *work = &call->work;
    assert(work->operand_count < LIBRARY_MOST_OPERANDS);
    struct library_operand *operand =
        call->is_stopped ? &call->ignored : &work->operands[work->operand_count++];
    *operand = (struct library_operand){.name = library_name_of(call, slot),
                                        .slot = slot,
                                        .address = *slot,
                                        .access = access,
                                        .type = type,
                                        .rank = 1,
                                        .shape = {count},
                                        .strides = {1}};
    return operand;
}

struct library_operand *library_vector(struct library_call *call, const POINTER *slot,
                                       unsigned access, const struct value_type *type,
                                       int64_t count, const int64_t *step) {
    struct library_operand *operand = library_array(call, slot, access, type, count);
    operand->form = LIBRARY_VECTOR;
    operand->strides[0] = *step >= 0 ? *step : *step == INT64_MIN ? INT64_MAX : -*step;
    operand->step_name = library_name_of(call, step);
    return operand;
}

static void refuse_leading(struct library_call *call, const struct library_operand *matrix) {
    int64_t rows = matrix->shape[0], columns = matrix->shape[1], leading = matrix->strides[1];
    const char *name = matrix->name ? matrix->name : "the matrix", *step = matrix->step_name;
    struct finding *finding =
        library_refuse(call, call->library->invalid_value,
                       "is given %s = %" PRId64
                       ", but the leading dimension of %s must be at least its %" PRId64 " rows",
                       step, leading, name, rows ? rows : 1);
    finding_note(finding, "this call takes %s as %" PRId64 " row%s by %" PRId64 " column%s", name,
                 rows, wording_plural((uint64_t)rows), columns, wording_plural((uint64_t)columns));
    if (leading != columns || leading <= 1) {
        finding_fix(finding,
                    "set %s to the number of elements from one column's start to the next: "
                    "%" PRId64 " if there is no padding",
                    step, rows ? rows : 1);
        return;
    }
    finding_note(finding,
                 "%s is its number of columns, as for a row-major matrix, but %s stores matrices "
                 "column by column",
                 step, call->library->name);
    if (call->work.row_major_fix)
        finding_fix(finding, "%s; if not, set %s to %" PRId64, call->work.row_major_fix, step,
                    rows);
    else
        finding_fix(finding,
                    "if %s is column-major, set %s to %" PRId64
                    "; if it is row-major, pass it as its transpose, of %" PRId64
                    " rows by %" PRId64 " columns",
                    name, step, rows, columns, rows);
}

struct library_operand *library_matrix(struct library_call *call, const POINTER *slot,
                                       unsigned access, const struct value_type *type, int64_t rows,
                                       int64_t columns, const int64_t *leading) {
    struct library_operand *operand = library_array(call, slot, access, type, rows);
    const char *step_name = library_name_of(call, leading);
    operand->form = LIBRARY_MATRIX;
    operand->rank = 2;
    operand->shape[1] = columns;
    operand->strides[1] = *leading;
    operand->step_name = step_name ? step_name : "ld";
    if ((*leading < rows || *leading < 1) && !call->is_stopped)
        refuse_leading(call, operand);
    return operand;
}

struct library_operand *library_scalar(struct library_call *call, const POINTER *slot,
                                       unsigned access, const struct value_type *type) {
    if (!call->scalars_on_device && !*slot)
        library_require_host(call, slot, 0);
    struct library_operand *operand = library_array(call, slot, access, type, 1);
    operand->form = LIBRARY_SCALAR;
    operand->is_on_host = !call->scalars_on_device;
    operand->mode_call = call->library->mode_call;
    call->work.waits |= operand->is_on_host && access & WRITE;
    return operand;
}

struct library_operand *library_host_array(struct library_call *call, const POINTER *slot,
                                           unsigned access, const struct value_type *type,
                                           int64_t count) {
    if (count > 0 && !*slot)
        library_require_host(call, slot, 0);
    struct library_operand *operand = library_array(call, slot, access, type, count);
    operand->is_on_host = count > 0;
    call->work.waits = true;
    return operand;
}

void library_repeat(struct library_call *call, struct library_operand *operand, int64_t count,
                    const int64_t *stride) {
    if (call->is_stopped)
        return;
    assert(operand->rank < LIBRARY_MOST_AXES);
    uint64_t step = *stride < 0 ? -(uint64_t)*stride : (uint64_t)*stride;
    if (*stride < 0 && count > 0)
        operand->address -= (uint64_t)(count - 1) * step * operand->type->size;
    operand->batch_name = library_name_of(call, stride);
    operand->shape[operand->rank] = count;
    operand->strides[operand->rank++] = (int64_t)min_u64(step, INT64_MAX);
}

void library_repeat_by_pointers(struct library_operand *operand, int64_t count) {
    if (count <= 0)
        operand->shape[0] = 0;
    operand->pointer_count = operand->shape[0] > 0 ? count : 0;
}

void library_triangle(struct library_operand *operand, TRIANGLE triangle, DIAGONAL diagonal) {
    if (triangle != TRIANGLE_FULL)
        operand->part = (diagonal == DIAGONAL_UNIT ? LIBRARY_BELOW_DIAGONAL : LIBRARY_LOWER) +
                        (triangle == TRIANGLE_UPPER);
}

/* ---- Computing ---- */

const struct library_operand *library_operand_in(const struct library_run *run,
                                                 const POINTER *slot) {
    for (uint32_t i = 0; i < run->work->operand_count; i++)
        if (run->work->operands[i].slot == slot)
            return &run->work->operands[i];
    return NULL;
}

void *library_host(const struct library_run *run, const POINTER *slot) {
    return library_member(run, slot, 0);
}

void *library_member(const struct library_run *run, const POINTER *slot, int64_t index) {
    const struct library_operand *operand = library_operand_in(run, slot);
    if (!operand)
        return NULL;
    void **hosts = run->hosts[operand - run->work->operands];
    if (operand->pointer_count)
        return hosts[index];
    uint64_t before = *slot - operand->address; /* With a negative stride. */
    uint64_t step = (uint64_t)operand->strides[operand->rank - 1] * operand->type->size;
    if (!library_operand_extent(operand))
        return hosts[0];
    return (char *)hosts[0] + (before ? before - (uint64_t)index * step : (uint64_t)index * step);
}

void *library_reach(struct library_run *run, const char *name, uint64_t address, unsigned access,
                    const struct value_type *type, int64_t count) {
    return run->reach(run, &(struct library_operand){.name = name,
                                                     .address = address,
                                                     .access = access,
                                                     .type = type,
                                                     .rank = 1,
                                                     .shape = {count},
                                                     .strides = {1}});
}

void library_fail(struct library_run *run, struct finding *finding, CUresult error) {
    run->failure = error ? error : run->failure;
    if (cause_stands(run->work->cause)) {
        finding_discard(finding);
        return;
    }
    run->work->cause = cause_of(finding);
    finding_send(finding);
}

void *library_scratch(struct library_run *run, uint64_t count, size_t size) {
    struct sysinfo host;
    uint64_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes) && !sysinfo(&host) &&
        bytes / host.mem_unit < host.totalram / 2)
        return arena_allocate(&run->arena, bytes + 1);
    struct finding *finding = library_finding(run->work, FINDING_UNSUPPORTED, "memory");
    finding->severity = FINDING_WARNING;
    finding->stops_program = true;
    finding_title(finding, "the virtual GPU lacks the host memory to compute %s", run->work->name);
    finding_fix(finding, "use smaller sizes, or run it on a real GPU, with --device gpu");
    library_fail(run, finding, CUDA_ERROR_LAUNCH_FAILED);
    return NULL;
}
