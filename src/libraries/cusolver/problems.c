/* What all of the dense routines have in common: types, batches, workspaces and `info`. */
#include "api/backend.h"
#include "base/map.h"
#include "libraries/cusolver/cusolver.h"
#include "libraries/workspaces.h"

#include <inttypes.h>
#include <math.h>

struct solver_state {
    struct problem problem;
    solver_routine *routine; /* Null for an empty problem. */
};
_Static_assert(sizeof(struct solver_state) <= LIBRARY_STATE_BYTES, "it must fit in a call");

static const struct problem *bind(struct library_call *call) {
    struct solver_state *state = library_state(call);
    library_bind(call, problem_fields, &state->problem, sizeof state->problem);
    return &state->problem;
}

static int64_t batch_of(const struct problem *p) {
    return library_has(p->batchSize) ? *p->batchSize : 1;
}

const struct problem *solver_begin(struct library_call *call) {
    const struct problem *p = bind(call);
    int64_t code = *p->dataTypeA;
    bool is_known = code == DATA_F32 || code == DATA_F64 || code == DATA_C32 || code == DATA_C64;
    if (!call->type)
        call->type = is_known ? numbers_type(code) : TYPE_OF(F32);
    if (!is_known && !call->is_stopped)
        finding_fix(library_refuse(
                        call, CUSOLVER_INVALID_VALUE,
                        "is given dataTypeA = %" PRId64 ", which is no type that it takes", code),
                    "pass CUDA_R_32F, CUDA_R_64F, CUDA_C_32F or CUDA_C_64F");
    solver_require_type(call, p->dataTypeB, call->type);
    library_require_range(call, p->jobz, 0, 1);
    if (call->row->constant & SOLVER_NEEDS_BATCH)
        library_require_range(call, p->batchSize, 1, INT32_MAX);
    return p;
}

void solver_require_type(struct library_call *call, const int64_t *argument,
                         const struct value_type *type) {
    static const char *const names[] = {[DATA_F32] = "CUDA_R_32F",
                                        [DATA_F64] = "CUDA_R_64F",
                                        [DATA_C32] = "CUDA_C_32F",
                                        [DATA_C64] = "CUDA_C_64F"};
    if (call->is_stopped || !library_has(argument) || numbers_type(*argument) == type)
        return;
    const char *name = library_name_of(call, argument);
    const struct value_type *given = numbers_type(*argument);
    finding_fix(library_refuse(call, CUSOLVER_INVALID_VALUE,
                               "is given %s for %s, but a matrix of %s needs %s there",
                               given ? given->name : "no type", name, call->type->name, type->name),
                "pass %s for %s", names[numbers_code(type)], name);
}

void solver_require_tall(struct library_call *call) {
    const struct problem *p = library_state(call);
    if (*p->m && *p->m < *p->n && !call->is_stopped)
        finding_fix(library_refuse(call, CUSOLVER_INVALID_VALUE,
                                   "is given %" PRId64 " rows by %" PRId64
                                   " columns, and takes no matrix that is wider than it is tall",
                                   *p->m, *p->n),
                    "pass its conjugate transpose, and exchange the left and right results");
}

void solver_require_settings(struct library_call *call, const struct library_kind *kind) {
    const struct problem *p = library_state(call);
    if (backend->is_virtual)
        library_find(call, p->params, kind);
}

/* Only gesvda names its strides. */
static void repeat(struct library_call *call, struct library_operand *operand, uint64_t stride) {
    const struct problem *p = library_state(call);
    const int64_t *named = operand->slot == p->A   ? p->strideA
                           : operand->slot == p->S ? p->strideS
                           : operand->slot == p->U ? p->strideU
                                                   : p->strideV;
    if (call->row->constant & SOLVER_BY_POINTERS)
        library_repeat_by_pointers(operand, *p->batchSize);
    else if (library_has(p->batchSize))
        library_repeat(call, operand, *p->batchSize,
                       library_has(named) ? named : &(int64_t){(int64_t)(stride & INT64_MAX)});
}

struct library_operand *solver_matrix(struct library_call *call, const POINTER *slot,
                                      unsigned access, int64_t rows, int64_t columns,
                                      const int64_t *leading) {
    struct library_operand *operand =
        library_matrix(call, slot, access, call->type, rows, columns, leading);
    repeat(call, operand, (uint64_t)*leading * (uint64_t)columns);
    return operand;
}

void solver_array(struct library_call *call, const POINTER *slot, unsigned access,
                  const struct value_type *type, int64_t count) {
    repeat(call, library_array(call, slot, access, type, count), (uint64_t)count);
}

void solver_triangle(struct library_call *call, const POINTER *slot, unsigned access,
                     const int64_t *leading) {
    const struct problem *p = library_state(call);
    library_triangle(solver_matrix(call, slot, access, *p->n, *p->n, leading), *p->uplo, *p->diag);
}

void solver_restate(struct library_call *call, int status) {
    if (!call->refusal || call->result != CUSOLVER_INVALID_VALUE)
        return;
    call->result = (uint64_t)status;
    if (!status)
        call->refusal->severity = FINDING_WARNING;
}

/* ---- Workspaces ---- */

static uint64_t key_of(const struct library_call *call, const struct problem *p) {
    const int64_t *const parts[] = {p->m,    p->n,     p->k,    p->nrhs,      p->rank,     p->jobz,
                                    p->econ, p->jobvr, p->side, p->batchSize, p->dataTypeA};
    uint64_t key = workspace_key(call);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        key = hash_step(key, (uint64_t)*parts[i]);
    return key;
}

/* The stand-ins need none. They ask for a little, so that a mistake with it shows. */
void solver_answer_size(struct library_call *call) {
    const struct problem *p = bind(call);
    uint64_t count = 4 * (uint64_t)solver_least(solver_most(*p->m, *p->n) + 1, 1 << 20);
    const int64_t *bytes =
        library_has(p->lwork_bytes) ? p->lwork_bytes : p->workspaceInBytesOnDevice;
    if (library_has(bytes))
        workspace_answer(call, (const POINTER *)bytes, sizeof(size_t), key_of(call, p), 16 * count);
    else
        workspace_answer(call, (const POINTER *)p->lwork, sizeof(int), key_of(call, p), count);
    if (library_has(p->workspaceInBytesOnHost))
        library_answer(call, p->workspaceInBytesOnHost, &(size_t){0}, sizeof(size_t));
}

static void describe_workspace(struct library_call *call, const struct problem *p) {
    const POINTER *slot = library_has(p->work) ? p->work : p->bufferOnDevice;
    const int64_t *bytes =
        library_has(p->lwork_bytes) ? p->lwork_bytes : p->workspaceInBytesOnDevice;
    const int64_t *given = library_has(bytes) ? bytes : p->lwork;
    if (!library_has(slot))
        return;
    int64_t needed = workspace_needed(key_of(call, p));
    if (call->row->constant & SOLVER_CHECKS_SPACE && *given < needed && !call->is_stopped) {
        const char *name = library_name_of(call, given);
        finding_fix(
            library_refuse(call,
                           library_has(bytes) ? CUSOLVER_INVALID_WORKSPACE : CUSOLVER_INVALID_VALUE,
                           "is given %s = %" PRId64 ", but %s_bufferSize asked for %" PRId64, name,
                           *given, call->work.name, needed),
            "pass that for %s, with a workspace of so many %s", name,
            library_has(bytes) ? "bytes" : "elements");
    }
    int64_t count = needed >= 0 ? needed : library_has(given) ? *given : 1;
    library_array(call, slot, WRITE, library_has(bytes) ? TYPE_OF(U8) : call->type, count)
        ->is_workspace = true;
}

void solver_end(struct library_call *call, solver_routine *routine, bool is_empty) {
    struct solver_state *state = library_state(call);
    const struct problem *p = &state->problem;
    struct library_work *work = &call->work;
    is_empty |= !batch_of(p);
    state->routine = is_empty ? NULL : routine;
    for (uint32_t i = 0; is_empty && i < work->operand_count; i++)
        if (!work->operands[i].is_on_host)
            work->operands[i].shape[0] = work->operands[i].pointer_count = 0;
    if (!is_empty)
        describe_workspace(call, p);
    if (*p->devInfo || (call->row->constant & SOLVER_NEEDS_INFO && !is_empty))
        library_array(call, p->devInfo, WRITE, TYPE_OF(I32),
                      call->row->constant & SOLVER_ONE_INFO ? 1 : batch_of(p));
}

/* ---- Computing ---- */

void solver_compute(struct library_run *run) {
    struct library_call *call = library_call_of(run);
    const struct solver_state *state = library_state(call);
    struct solver_step step = {run, &state->problem, call->type, 0};
    int *infos = library_host(run, step.p->devInfo);
    for (; step.member < batch_of(step.p) && !run->failure; step.member++) {
        struct arena earlier = run->arena;
        run->arena = (struct arena){0};
        int info = state->routine ? state->routine(&step) : 0;
        arena_free(&run->arena);
        run->arena = earlier;
        if (infos)
            infos[call->row->constant & SOLVER_ONE_INFO ? 0 : step.member] = info;
    }
}

void *solver_scratch(struct solver_step *step, int64_t count) {
    /* LAPACK could not index more. */
    return library_scratch(step->run, count > INT32_MAX ? UINT64_MAX : (uint64_t)count,
                           step->type->size);
}

static bool is_in(TRIANGLE triangle, int64_t row, int64_t column) {
    return triangle == TRIANGLE_FULL ||
           (triangle == TRIANGLE_LOWER ? row >= column : row <= column);
}

bool solver_is_finite(const struct value_type *type, const void *matrix, int64_t rows,
                      int64_t columns, int64_t leading, TRIANGLE triangle) {
    for (int64_t column = 0; column < columns; column++)
        for (int64_t row = 0; row < rows; row++) {
            double complex value = numbers_load(type, matrix, row + column * leading);
            if (is_in(triangle, row, column) && !(isfinite(creal(value)) && isfinite(cimag(value))))
                return false;
        }
    return true;
}

void solver_fill_with_nan(const struct value_type *type, void *matrix, int64_t rows,
                          int64_t columns, int64_t leading, TRIANGLE triangle) {
    for (int64_t column = 0; column < columns; column++)
        for (int64_t row = 0; row < rows; row++)
            if (is_in(triangle, row, column))
                numbers_store(type, matrix, row + column * leading,
                              __builtin_complex((double)NAN, (double)NAN));
}
