/* Computes cublasLtMatmul: the product by OpenBLAS, and then what follows for each element. */
#include "libraries/cublas/light_product.h"

#include <math.h>

/* An operand of one member of the batch. Its memory is null if the call has none. */
struct light_array {
    const struct value_type *type;
    void *memory;
};

struct light_member {
    const struct light_product *product;
    struct light_array alpha, beta, c, d, bias, aux, sums;
    double product_scale, c_scale, d_scale, largest;
};

static struct light_array array_of(const struct library_run *run, const POINTER *slot,
                                   int64_t member) {
    const struct library_operand *operand = library_operand_in(run, slot);
    if (!operand)
        return (struct light_array){0};
    return (struct light_array){
        operand->type,
        library_member(run, slot, operand->rank > 1 || operand->pointer_count ? member : 0)};
}

static double complex load(struct light_array array, int64_t index) {
    return array.memory ? numbers_load(array.type, array.memory, index) : 0;
}

static double scale_of(const struct library_run *run, const struct light_product *product,
                       enum matmul_attribute attribute) {
    const float *scale = library_host(run, light_slot(product, attribute));
    return scale ? *scale : 1;
}

/* The library uses GELU's approximation by tanh. */
static const double gelu_scale = 0.7978845608028654, gelu_cubic = 0.044715;

static double gelu(double x) {
    return x * (1 + tanh(gelu_scale * (x + gelu_cubic * x * x * x))) / 2;
}

static double gelu_slope(double x) {
    double t = tanh(gelu_scale * (x + gelu_cubic * x * x * x));
    return (1 + t + x * (1 - t * t) * gelu_scale * (1 + 3 * gelu_cubic * x * x)) / 2;
}

static double activate(const struct light_member *member, int64_t row, int64_t column,
                       double value) {
    int64_t steps = member->product->settings.values[MATMUL_EPILOGUE];
    int64_t start = column * member->product->aux_leading;
    uint8_t *mask = member->aux.memory ? (uint8_t *)member->aux.memory + start + row / 8 : NULL;
    unsigned bit = 1U << row % 8;
    if (steps & EPILOGUE_RELU && mask)
        *mask = (uint8_t)((*mask & (bit - 1)) | (value > 0 ? bit : 0));
    else if (steps & EPILOGUE_GELU && mask)
        numbers_store(member->aux.type, member->aux.memory, start + row, value);
    if (steps & EPILOGUE_RELU_GRADIENT)
        return mask && *mask & bit ? value : 0;
    if (steps & EPILOGUE_GELU_GRADIENT)
        return value * gelu_slope(creal(load(member->aux, start + row)));
    return steps & EPILOGUE_GELU ? gelu(value) : steps & EPILOGUE_RELU && value < 0 ? 0 : value;
}

static double complex scaled(double complex factor, double complex value) {
    return cimag(factor) != 0 ? factor * value : creal(factor) * value;
}

static void finish_row(struct light_member *member, int64_t row) {
    const struct light_product *product = member->product;
    int64_t steps = product->settings.values[MATMUL_EPILOGUE];
    int64_t mode = product->settings.values[MATMUL_POINTER_MODE];
    double complex alpha = load(member->alpha, mode >= SCALARS_FOR_EACH_ROW ? row : 0);
    double complex beta = load(member->beta, mode == SCALARS_FOR_EACH_ROW ? row : 0);
    double complex bias = steps & EPILOGUE_BIAS ? load(member->bias, row) : 0, sum = 0;
    for (int64_t column = 0; column < product->n; column++) {
        double complex value = bias;
        if (alpha != 0)
            value += scaled(alpha * member->product_scale,
                            load(member->sums, row + column * product->m));
        if (beta != 0)
            value += scaled(beta * member->c_scale,
                            load(member->c, light_index(&product->c, OPERATION_NONE, row, column)));
        if (steps & ~(EPILOGUE_BIAS | EPILOGUE_NONE))
            value = activate(member, row, column, creal(value));
        sum += value;
        member->largest = fmax(member->largest, fabs(creal(value)));
        numbers_store(member->d.type, member->d.memory,
                      light_index(&product->d, OPERATION_NONE, row, column),
                      member->d_scale * value);
    }
    if (steps & EPILOGUE_BIAS_GRADIENT)
        numbers_store(member->bias.type, member->bias.memory, row, sum);
}

/* The gradient of a bias: a factor's sums along k. */
static void sum_factor(const struct light_member *member, struct light_array factor, bool is_a) {
    const struct light_product *product = member->product;
    const int64_t *settings = product->settings.values;
    for (int64_t i = 0; i < (is_a ? product->m : product->n); i++) {
        double complex sum = 0;
        for (int64_t k = 0; k < product->k; k++)
            sum += load(factor, is_a ? light_index(&product->a, settings[MATMUL_TRANSA], i, k)
                                     : light_index(&product->b, settings[MATMUL_TRANSB], k, i));
        numbers_store(member->bias.type, member->bias.memory, i, sum);
    }
}

/* A matrix that is stored by rows is its transpose stored by columns. OpenBLAS has "R" for a
 * conjugate that is not transposed. */
static const char *operation_of(const struct light_layout *layout, OPERATION operation) {
    if (layout->values[LAYOUT_ORDER] == ORDER_COLUMNS)
        return openblas_operation(operation);
    return !operation                                                           ? "T"
           : operation == OPERATION_ADJOINT && numbers_is_complex(layout->type) ? "R"
                                                                                : "N";
}

static bool multiply(struct library_run *run, int64_t index, void *sums) {
    struct library_call *call = library_call_of(run);
    const struct light_matmul_arguments *a = library_arguments(call);
    const struct light_product *product = library_state(call);
    const int64_t *settings = product->settings.values;
    struct blas_step step = {.run = run, .member = index};
    const void *first = blas_operand(&step, &a->A), *second = blas_operand(&step, &a->B);
    double complex one, zero = 0;
    numbers_store(call->type, &one, 0, 1);
    if (!run->failure && product->k)
        OPENBLAS(call->type, "gemm", operation_of(&product->a, settings[MATMUL_TRANSA]),
                 operation_of(&product->b, settings[MATMUL_TRANSB]), &product->m, &product->n,
                 &product->k, &one, first, &product->a.values[LAYOUT_LEADING], second,
                 &product->b.values[LAYOUT_LEADING], &zero, sums, &product->m);
    return !run->failure;
}

void light_compute_product(struct library_run *run) {
    struct library_call *call = library_call_of(run);
    const struct light_matmul_arguments *a = library_arguments(call);
    const struct light_product *product = library_state(call);
    int64_t steps = product->settings.values[MATMUL_EPILOGUE];
    struct light_member member = {
        .product = product,
        .sums = {call->type,
                 library_scratch(run, (uint64_t)(product->m * product->n), call->type->size)},
        .product_scale =
            scale_of(run, product, MATMUL_A_SCALE) * scale_of(run, product, MATMUL_B_SCALE),
        .c_scale = scale_of(run, product, MATMUL_C_SCALE),
        .d_scale = scale_of(run, product, MATMUL_D_SCALE)};
    for (int64_t i = 0; i < product->d.values[LAYOUT_BATCH_COUNT]; i++) {
        if (!member.sums.memory || !multiply(run, i, member.sums.memory))
            return;
        member.alpha = array_of(run, &a->alpha, i);
        member.beta = array_of(run, &a->beta, i);
        member.c = array_of(run, &a->C, i);
        member.d = array_of(run, &a->D, i);
        member.bias = array_of(run, light_slot(product, MATMUL_BIAS), i);
        member.aux = array_of(run, light_slot(product, MATMUL_AUX), i);
        for (int64_t row = 0; row < product->m; row++)
            finish_row(&member, row);
        if (steps & (EPILOGUE_SUMS_OF_A | EPILOGUE_SUMS_OF_B))
            sum_factor(&member, array_of(run, steps & EPILOGUE_SUMS_OF_A ? &a->A : &a->B, i),
                       steps & EPILOGUE_SUMS_OF_A);
    }
    float *largest = library_host(run, light_slot(product, MATMUL_D_LARGEST));
    if (largest)
        *largest = (float)member.largest;
}
