/* cuBLASLt's descriptors, each of which is a list of attributes by their numbers. */
#pragma once

#include "libraries/cublas/cublas.h"

enum layout_attribute {
    LAYOUT_TYPE,
    LAYOUT_ORDER,
    LAYOUT_ROWS,
    LAYOUT_COLUMNS,
    LAYOUT_LEADING,
    LAYOUT_BATCH_COUNT,
    LAYOUT_BATCH_STRIDE,
    LAYOUT_PLANE_OFFSET,
    LAYOUT_BATCH_MODE,
    LAYOUT_ATTRIBUTES
};

enum matmul_attribute {
    MATMUL_COMPUTE_TYPE,
    MATMUL_SCALE_TYPE,
    MATMUL_POINTER_MODE,
    MATMUL_TRANSA,
    MATMUL_TRANSB,
    MATMUL_TRANSC,
    MATMUL_FILL_MODE,
    MATMUL_EPILOGUE,
    MATMUL_BIAS,
    MATMUL_BIAS_STRIDE = 10,
    MATMUL_AUX,
    MATMUL_AUX_LEADING,
    MATMUL_AUX_STRIDE,
    MATMUL_ALPHA_STRIDE,
    MATMUL_PROCESSOR_COUNT,
    MATMUL_A_SCALE = 17,
    MATMUL_B_SCALE,
    MATMUL_C_SCALE,
    MATMUL_D_SCALE,
    MATMUL_D_LARGEST,
    MATMUL_AUX_TYPE,
    MATMUL_AUX_SCALE,
    MATMUL_AUX_LARGEST,
    MATMUL_FAST_SUMS,
    MATMUL_BIAS_TYPE,
    MATMUL_FIRST_SCALE_MODE = 31,
    MATMUL_EMULATION = 38,
    LIGHT_MOST_ATTRIBUTES
};

enum { TRANSFORM_SCALE_TYPE, TRANSFORM_POINTER_MODE, TRANSFORM_TRANSA, TRANSFORM_TRANSB };
enum { ORDER_COLUMNS, ORDER_ROWS };

struct light_descriptor {
    int64_t values[LIGHT_MOST_ATTRIBUTES];
};

/* A matrix as a call sees it. */
struct light_layout {
    int64_t values[LAYOUT_ATTRIBUTES];
    const struct value_type *type;
    const char *name; /* "A" */
};

extern const struct library_kind light_matmul_kind, light_transform_kind;
extern const struct library_row light_product_rows[], light_algorithm_rows[],
    light_transform_rows[];

/* For a call that sets or gets an attribute of `size` bytes, and is given another number. */
void light_refuse_size(struct library_call *call, size_t size);
/* Copies the descriptor that the argument names. False with the call stopped. */
bool light_find_layout(struct library_call *call, const POINTER *argument, const char *name,
                       struct light_layout *layout);
/* Requires it to be `rows` by `columns` once the operation has been applied to it. */
bool light_require_shape(struct library_call *call, const struct light_layout *layout,
                         OPERATION operation, int64_t rows, int64_t columns);
struct library_operand *light_operand(struct library_call *call, const POINTER *slot,
                                      unsigned access, const struct light_layout *layout);

/* Where an element of the matrix lies, once the operation has been applied to it. */
static inline int64_t light_index(const struct light_layout *layout, OPERATION operation,
                                  int64_t row, int64_t column) {
    bool is_turned = (operation != OPERATION_NONE) != (layout->values[LAYOUT_ORDER] == ORDER_ROWS);
    int64_t leading = layout->values[LAYOUT_LEADING];
    return is_turned ? column + row * leading : row + column * leading;
}
