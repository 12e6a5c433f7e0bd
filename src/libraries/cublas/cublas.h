/* What cuBLAS's and cuBLASLt's rows share. */
#pragma once

#include "libraries/library.h"
#include "libraries/openblas.h"

enum {
    CUBLAS_NOT_INITIALIZED = 1,
    CUBLAS_INVALID_VALUE = 7,
    CUBLAS_MAPPING_ERROR = 11,
    CUBLAS_EXECUTION_FAILED = 13,
    CUBLAS_NOT_SUPPORTED = 15,
};

#define CUBLAS_VERSION \
    { 13, 1, 0, .major_unit = 10000, .is_fixed = true }

extern const struct library_kind cublas_handle;
extern const struct library_status cublas_statuses[];
extern const struct library_row cublas_level1_rows[], cublas_level2_rows[], cublas_level3_rows[],
    cublas_product_rows[], cublas_extension_rows[], cublas_factor_rows[], cublas_transfer_rows[];

/* A row for a routine that takes a handle. */
#define BLAS_ROW(name, types, signature, ...) \
    { name, types, signature##_signature, &cublas_handle, __VA_ARGS__ }

void cublas_apply_runtime_version(struct library_call *call);

/* ---- Describing ---- */

/* The type that the argument names, or null with the call refused. */
const struct value_type *cublas_type(struct library_call *call, const OPTION *argument);
/* A matrix that is `rows` by `columns` once the operation has been applied to it. */
struct library_operand *cublas_matrix(struct library_call *call, const POINTER *slot,
                                      unsigned access, const struct value_type *type,
                                      OPERATION operation, int64_t rows, int64_t columns,
                                      const int64_t *leading);
/* For a call that does not check its batch's size, and so fails later with `status`. */
void cublas_require_batch(struct library_call *call, const int64_t *count, int64_t least,
                          int status);
/* Call last: an empty problem touches nothing, so its pointers may be null. */
void cublas_skip_if(struct library_call *call, bool is_empty);
/* The type of alpha and beta in a product of these types, with the compute type given as
 * cublasComputeType_t. Sets `call->type` to the one to compute in. Null with the call refused. */
const struct value_type *cublas_product_types(struct library_call *call, const struct value_type *a,
                                              const struct value_type *b,
                                              const struct value_type *c, int64_t compute_type);

/* ---- Computing ---- */

/* One call of OpenBLAS, in the precision of the call's type. */
struct blas_step {
    struct library_run *run;
    int64_t member; /* Of the batch. */
    size_t copy_count;
    struct blas_copy {
        const struct library_operand *operand;
        const struct value_type *type;
        void *original, *converted;
    } copies[LIBRARY_MOST_OPERANDS];
};

/* An operand's memory, or a copy in that precision. Check `run->failure` before using it. */
void *blas_operand(struct blas_step *step, const POINTER *slot);
/* Stores the results that were computed in copies. */
void blas_finish(struct blas_step *step);

/* Computes a row by the routine that it names, or else the one of the call's own name, for each
 * member of its batch. The arguments after the handle are the routine's, but for OPTION, WIDE and
 * the batchCount. */
void blas_compute(struct library_run *run);
