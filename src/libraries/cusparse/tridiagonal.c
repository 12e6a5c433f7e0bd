/* Tridiagonal systems. LAPACK solves each, with pivots. */
#include "api/backend.h"
#include "libraries/cusparse/cusparse.h"
#include "libraries/openblas.h"

#include <math.h>

#define SHARED            \
    POINTER handle;       \
    COUNT m, n;           \
    POINTER dl, d, du, B; \
    INTEGER ldb
#define STRIDED           \
    POINTER handle;       \
    COUNT m;              \
    POINTER dl, d, du, x; \
    COUNT batchCount;     \
    INTEGER batchStride
#define INTERLEAVED       \
    POINTER handle;       \
    OPTION alg;           \
    COUNT m;              \
    POINTER dl, d, du, x; \
    COUNT batchCount

SIGNATURE(shared, SHARED; POINTER pBuffer);
SIGNATURE(shared_size, SHARED; POINTER pBufferSizeInBytes);
SIGNATURE(strided, STRIDED; POINTER pBuffer);
SIGNATURE(strided_size, STRIDED; POINTER pBufferSizeInBytes);
SIGNATURE(interleaved, INTERLEAVED; POINTER pBuffer);
SIGNATURE(interleaved_size, INTERLEAVED; POINTER pBufferSizeInBytes);

struct system {
    const POINTER *arrays; /* dl, d, du and the right sides. */
    int64_t count, step, diagonal_stride, side_stride;
};

static struct system system_of(struct library_call *call) {
    const struct sparse_binding *p = &((struct sparse_state *)library_state(call))->p;
    const struct shared_arguments *shared = library_arguments(call);
    const struct strided_arguments *strided = library_arguments(call);
    const struct interleaved_arguments *interleaved = library_arguments(call);
    if (library_has(p->n))
        return (struct system){&shared->dl, shared->n, 1, 0, shared->ldb};
    if (library_has(p->alg))
        return (struct system){&interleaved->dl, *p->batchCount, *p->batchCount, 1, 1};
    return (struct system){&strided->dl, *p->batchCount, 1, strided->batchStride,
                           strided->batchStride};
}

static void describe(struct library_call *call) {
    const struct sparse_binding *p = &sparse_begin(call)->p;
    struct system system = system_of(call);
    const int64_t *stride = (const int64_t *)&system.arrays[library_has(p->n) ? 4 : 5];
    library_require_range(call, p->m, library_has(p->alg) ? 0 : 3, INT32_MAX);
    library_require_range(call, p->alg, 0, 2);
    if (!library_has(p->n) && !library_has(p->alg))
        library_require_range(call, p->batchCount, 1, INT32_MAX);
    for (int i = 0; i < 4; i++) {
        /* The first of dl and the last of du have no meaning. */
        unsigned access = i == 3 ? UPDATE : i == 1 ? READ : READ | PARTLY;
        if (library_has(p->alg) || (library_has(p->n) && i < 3))
            library_array(call, &system.arrays[i], access, call->type, *p->m * system.step);
        else
            library_matrix(call, &system.arrays[i], access, call->type, *p->m, system.count,
                           stride);
    }
    sparse_end(call, !*p->m || !system.count);
    if (call->work.compute)
        library_require_openblas(call);
}

static void compute(struct library_run *run) {
    struct library_call *call = library_call_of(run);
    const struct value_type *type = call->type;
    struct system system = system_of(call);
    int64_t m = *sparse_state_of(run)->p.m, bytes = m * type->size;
    char *copies = library_scratch(run, 4 * (uint64_t)m, type->size), *array = NULL;
    for (int64_t member = 0; copies && member < system.count; member++) {
        int info;
        for (int i = 0; i < 4; i++) {
            array = (char *)library_host(run, &system.arrays[i]) +
                    member * (i == 3 ? system.side_stride : system.diagonal_stride) * type->size;
            numbers_convert(type, copies + i * bytes, 1, type, array, system.step, 1, m);
        }
        OPENBLAS(type, "gtsv", &m, INT(1), copies + type->size, copies + bytes, copies + 2 * bytes,
                 copies + 3 * bytes, &m, &info);
        for (int64_t i = 0; info && i < m; i++)
            numbers_store(type, copies + 3 * bytes, i, NAN);
        numbers_convert(type, array, system.step, type, copies + 3 * bytes, 1, 1, m);
    }
}

#define ROWS(name, signature, key)                                                        \
    SPARSE_ROW("{S,D,C,Z}" name, "SDCZ", signature, describe, compute, .routine = (key)), \
        SPARSE_SIZE_ROW("{S,D,C,Z}" name "_bufferSizeExt", "SDCZ", signature##_size,      \
                        sparse_describe_size, 0, .routine = (key), .flags = LIBRARY_NO_RULES)

const struct library_row cusparse_tridiagonal_rows[] = {
    ROWS("gtsv2", shared, NULL),
    ROWS("gtsv2_nopivot", shared, "nopivot"),
    ROWS("gtsv2StridedBatch", strided, NULL),
    ROWS("gtsvInterleavedBatch", interleaved, NULL),
    {0},
};
