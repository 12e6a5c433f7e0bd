/* A call of cublasLtMatmul, as its state holds it. */
#pragma once

#include "libraries/cublas/light.h"

SIGNATURE(light_matmul, POINTER lightHandle, computeDesc, alpha, A, Adesc, B, Bdesc, beta, C, Cdesc,
          D, Ddesc, algo, workspace;
          WIDE workspaceSizeInBytes; POINTER stream);

/* cublasLtEpilogue_t is a set of these. */
enum epilogue_step {
    EPILOGUE_NONE = 1,
    EPILOGUE_RELU = 2,
    EPILOGUE_BIAS = 4,
    EPILOGUE_RELU_GRADIENT = 8,
    EPILOGUE_BIAS_GRADIENT = 16,
    EPILOGUE_GELU = 32,
    EPILOGUE_GELU_GRADIENT = 64,
    EPILOGUE_AUX = 128,
    EPILOGUE_SUMS_OF_A = 256,
    EPILOGUE_SUMS_OF_B = 512,
    EPILOGUE_ALL = 1023,
};

enum light_pointer_mode {
    SCALARS_ON_HOST,
    SCALARS_ON_DEVICE,
    SCALARS_FOR_EACH_ROW,
    ALPHA_FOR_EACH_ROW_NO_BETA,
    ALPHA_FOR_EACH_ROW_BETA_ON_HOST,
};

struct light_product {
    struct light_descriptor settings;
    struct light_layout a, b, c, d;
    int64_t m, n, k;
    int64_t aux_leading, aux_stride; /* In its elements, which for a mask are bytes. */
};

_Static_assert(sizeof(struct light_product) <= LIBRARY_STATE_BYTES, "it is a call's state");

static inline const POINTER *light_slot(const struct light_product *product,
                                        enum matmul_attribute attribute) {
    return (const POINTER *)&product->settings.values[attribute];
}

void light_compute_product(struct library_run *run);
