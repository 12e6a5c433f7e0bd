/* From descriptors to operands, with the rules and the buffers that cuSPARSE's routines share. */
#include "checks/library/operands.h"
#include "base/map.h"
#include "base/text.h"
#include "libraries/cusparse/cusparse.h"
#include "libraries/workspaces.h"

#include <inttypes.h>
#include <string.h>

struct sparse_state *sparse_begin(struct library_call *call) {
    struct sparse_state *state = library_state(call);
    const struct sparse_binding *p = &state->p;
    library_bind(call, sparse_binding_fields, &state->p, sizeof state->p);
    const int64_t *const parts[] = {p->opA, p->opB, p->computeType, p->alg,  p->m,
                                    p->n,   p->nnz, p->nnzA,        p->nnzB, p->batchCount};
    state->sparse_count = state->dense_count = state->result = 0;
    state->key = workspace_key(call);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        state->key = hash_step(state->key, (uint64_t)*parts[i]);
    return state;
}

static void add_to_key(struct sparse_state *state, int64_t rows, int64_t columns, uint64_t rest) {
    state->key =
        hash_step(hash_step(hash_step(state->key, (uint64_t)rows), (uint64_t)columns), rest);
}

#define ARRAY_NAMES(name)                                                  \
    {                                                                      \
        {NULL, "vecX.indices", "vecX.values"},                             \
            {name ".csrRowOffsets", name ".csrColInd", name ".csrValues"}, \
            {name ".cscColOffsets", name ".cscRowInd", name ".cscValues"}, \
            {name ".cooRowInd", name ".cooColInd", name ".cooValues"},     \
    }

struct sparse_matrix *sparse_take(struct library_call *call, const POINTER *argument,
                                  const struct library_kind *kind) {
    static const char *const names[][4][SPARSE_ARRAYS] = {ARRAY_NAMES("matA"), ARRAY_NAMES("matB"),
                                                          ARRAY_NAMES("matC")};
    struct sparse_state *state = library_state(call);
    const struct sparse_matrix *record = library_find(call, argument, kind);
    if (!record)
        return NULL;
    struct sparse_matrix *matrix = &state->sparse[state->sparse_count++];
    *matrix = *record;
    for (int i = 0; i < SPARSE_ARRAYS; i++)
        matrix->arrays[i].name =
            names[argument == state->p.matC ? 2 : argument == state->p.matB][matrix->format][i];
    add_to_key(state, matrix->rows, matrix->columns, (uint64_t)matrix->count);
    add_to_key(state, matrix->format, matrix->batch, matrix->arrays[SPARSE_MINOR].type->size);
    return matrix;
}

struct dense_matrix *dense_take(struct library_call *call, const POINTER *argument,
                                const struct library_kind *kind) {
    struct sparse_state *state = library_state(call);
    const struct dense_matrix *record = library_find(call, argument, kind);
    if (!record)
        return NULL;
    struct dense_matrix *matrix = &state->dense[state->dense_count++];
    *matrix = *record;
    matrix->name = library_name_of(call, argument);
    matrix->leading += !matrix->leading;
    add_to_key(state, matrix->rows, matrix->columns,
               (uint64_t)matrix->batch * 2 + matrix->is_by_rows);
    return matrix;
}

struct sparse_matrix *sparse_take_arrays(struct library_call *call, const POINTER *properties,
                                         int64_t rows, int64_t columns, int64_t count,
                                         const POINTER *offsets, const POINTER *indices,
                                         const POINTER *values) {
    struct sparse_state *state = library_state(call);
    struct sparse_matrix *matrix = &state->sparse[state->sparse_count++];
    const struct sparse_properties *record =
        properties ? library_find(call, properties, &cusparse_properties) : NULL;
    const POINTER *const slots[] = {offsets, indices, values};
    *matrix = (struct sparse_matrix){
        rows, columns, count, .format = SPARSE_CSR, .base = record ? record->base : 0, .batch = 1};
    for (int i = 0; i < SPARSE_ARRAYS; i++)
        matrix->arrays[i] = (struct sparse_array){slots[i] ? *slots[i] : 0,
                                                  i == SPARSE_VALUES ? call->type : TYPE_OF(I32),
                                                  library_name_of(call, slots[i])};
    if (record && record->type)
        finding_fix(library_refuse(call, CUSPARSE_MATRIX_TYPE_NOT_SUPPORTED,
                                   "takes only general matrices, and %s has another type",
                                   library_name_of(call, properties)),
                    "store the whole matrix, and set CUSPARSE_MATRIX_TYPE_GENERAL");
    return matrix;
}

/* ---- Rules ---- */

const struct value_type *sparse_type_named(struct library_call *call, const int64_t *argument) {
    return library_require_type(call, argument, CUSPARSE_INVALID_VALUE);
}

bool sparse_is_usual_type(const struct value_type *type) {
    return numbers_real_type(type) == TYPE_OF(F32) || numbers_real_type(type) == TYPE_OF(F64);
}

void sparse_require_types(struct library_call *call, bool is_good) {
    const struct sparse_state *state = library_state(call);
    const struct value_type *compute = numbers_type(*state->p.computeType);
    if (is_good || call->is_stopped)
        return;
    struct text list = {0};
    for (size_t i = 0; i < state->sparse_count; i++)
        text_format(&list, ", %s for %.4s", sparse_type(&state->sparse[i])->name,
                    state->sparse[i].arrays[SPARSE_VALUES].name);
    for (size_t i = 0; i < state->dense_count; i++)
        text_format(&list, ", %s for %s", state->dense[i].type->name, state->dense[i].name);
    if (library_has(state->p.computeType) && compute)
        text_format(&list, ", %s for computeType", compute->name);
    finding_fix(library_refuse(call, CUSPARSE_NOT_SUPPORTED,
                               "does not take these types together: %s", list.bytes + strlen(", ")),
                "use one type for all of them, such as CUDA_R_32F");
    text_free(&list);
}

void sparse_require_format(struct library_call *call, const POINTER *argument,
                           const struct sparse_matrix *matrix, unsigned formats) {
    if (!call->is_stopped && !(formats >> matrix->format & 1))
        finding_fix(library_refuse(call, CUSPARSE_NOT_SUPPORTED,
                                   "does not take %s in the %s format",
                                   library_name_of(call, argument),
                                   matrix->format == SPARSE_CSC ? "CSC" : "COO"),
                    "convert it to CSR");
}

void sparse_require_same(struct library_call *call, int64_t first, const char *first_name,
                         int64_t second, const char *second_name) {
    const struct sparse_state *state = library_state(call);
    if (first == second || call->is_stopped)
        return;
    struct finding *finding =
        library_refuse(call, CUSPARSE_INVALID_VALUE, "is given %" PRId64 " %s, but %" PRId64 " %s",
                       first, first_name, second, second_name);
    for (size_t i = 0; i < state->sparse_count; i++)
        if (state->sparse[i].format != SPARSE_VECTOR)
            finding_note(finding, "%.4s has %" PRId64 " rows and %" PRId64 " columns",
                         state->sparse[i].arrays[SPARSE_VALUES].name, state->sparse[i].rows,
                         state->sparse[i].columns);
    for (size_t i = 0; i < state->dense_count; i++)
        if (!state->dense[i].is_vector)
            finding_note(finding, "%s has %" PRId64 " rows and %" PRId64 " columns",
                         state->dense[i].name, state->dense[i].rows, state->dense[i].columns);
    finding_fix(finding, "make these two agree: correct the sizes in the descriptors%s",
                library_has(state->p.opA) ? ", or the operation" : "");
}

/* ---- Operands ---- */

void sparse_describe(struct library_call *call, const struct sparse_matrix *matrix, unsigned major,
                     unsigned minor, unsigned values) {
    const unsigned accesses[] = {matrix->format == SPARSE_VECTOR ? 0 : major, minor, values};
    for (int i = 0; i < SPARSE_ARRAYS && !call->is_stopped; i++) {
        const struct sparse_array *array = &matrix->arrays[i];
        bool is_offsets = i == SPARSE_MAJOR && sparse_has_offsets(matrix);
        /* A matrix with no entries may have no offsets. */
        if (!accesses[i] || (is_offsets && !matrix->count && (!array->address || major == READ)))
            continue;
        struct library_operand *operand = library_array(
            call, &array->address, accesses[i], array->type,
            is_offsets ? (int64_t)((uint64_t)sparse_major_count(matrix) + 1) : matrix->count);
        operand->name = array->name;
        if (matrix->batch > 1)
            library_repeat(call, operand, matrix->batch, &array->stride);
    }
}

struct library_operand *dense_describe(struct library_call *call, const struct dense_matrix *matrix,
                                       unsigned access) {
    bool by_rows = matrix->is_by_rows;
    struct library_operand *operand =
        matrix->is_vector
            ? library_array(call, &matrix->values, access, matrix->type, matrix->rows)
            : library_matrix(call, &matrix->values, access, matrix->type,
                             by_rows ? matrix->columns : matrix->rows,
                             by_rows ? matrix->rows : matrix->columns, &matrix->leading);
    operand->name = matrix->name;
    operand->is_by_rows = by_rows;
    if (matrix->batch > 1)
        library_repeat(call, operand, matrix->batch, &matrix->stride);
    return operand;
}

void sparse_describe_kept(struct library_call *call, POINTER buffer, const char *name) {
    struct sparse_state *state = library_state(call);
    state->kept = buffer;
    if (buffer)
        library_array(call, &state->kept, READ | PARTLY, TYPE_OF(U8), 1)->name = name;
}

void sparse_end(struct library_call *call, bool is_empty) {
    const struct sparse_state *state = library_state(call);
    const POINTER *slot =
        library_has(state->p.pBuffer) ? state->p.pBuffer : state->p.externalBuffer;
    if (is_empty || call->row->constant & SPARSE_ONLY_RULES) {
        call->work.operand_count = 0;
        call->work.compute = NULL;
        call->work.waits = false;
    }
    int64_t needed = is_empty || !library_has(slot) ? 0 : workspace_needed(state->key);
    if (needed > 0 && !*slot && !call->is_stopped) {
        const char *name = library_name_of(call, slot);
        finding_fix(
            library_refuse(call, CUSPARSE_INVALID_VALUE,
                           "is given a null pointer for %s, and asked for %" PRId64 " bytes there",
                           name, needed),
            "allocate as many bytes as the _bufferSize call gives, and pass them for %s", name);
    }
    if (needed > 0)
        library_array(call, slot, WRITE | PARTLY, TYPE_OF(U8), needed);
}

void sparse_describe_size(struct library_call *call) {
    sparse_begin(call);
}

/* The stand-ins need none. They ask for a little where a card does, so that a mistake shows. */
void sparse_answer_size(struct library_call *call) {
    enum { BYTES = 128 };
    struct sparse_state *state = library_state(call);
    library_bind(call, sparse_binding_fields, &state->p, sizeof state->p);
    const POINTER *slot =
        library_has(state->p.bufferSize) ? state->p.bufferSize : state->p.pBufferSizeInBytes;
    bool needs_none =
        call->row->constant & SPARSE_NO_COO_BUFFER && state->sparse->format == SPARSE_COO;
    workspace_answer(call, slot,
                     call->row->constant & SPARSE_SIZE_IS_INT ? sizeof(int) : sizeof(size_t),
                     state->key, needs_none ? 0 : BYTES);
}

void dense_note_rows_read(struct library_run *run, const struct dense_matrix *matrix,
                          OPERATION operation, int64_t member, const bool *is_read) {
    enum { MOST_PARTS = 256 };
    const struct library_operand *whole = library_operand_in(run, &matrix->values);
    int axis = matrix->is_by_rows != (operation != OPERATION_NONE);
    int64_t rows = whole->shape[axis];
    struct library_operand part = *whole;
    part.access = READ;
    part.rank = matrix->is_vector ? 1 : 2;
    for (int64_t first = 0, end, parts = 0;
         first < rows && parts < MOST_PARTS && !cause_stands(run->work->cause); first = end + 1) {
        for (end = first; end < rows && is_read[end];)
            end++;
        if (end == first)
            continue;
        int64_t offset =
            first * whole->strides[axis] + (matrix->batch > 1 ? member * matrix->stride : 0);
        part.address = matrix->values + (uint64_t)offset * matrix->type->size;
        part.shape[axis] = end - first;
        if (end - first < rows)
            part.name = arena_format(&run->arena, "%s[%s%" PRId64 ":%" PRId64 "]", matrix->name,
                                     operation ? ":, " : "", first, end);
        run->reach(run, &part);
        parts++;
    }
}
