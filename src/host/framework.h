/* The frameworks that can stand between the user's code and CUDA. The adapters know the numbers. */
#pragma once

enum cuwhy_framework {
    CUWHY_CUDA_C,
    CUWHY_NUMBA,
    CUWHY_PYCUDA,
    CUWHY_CUPY,
    CUWHY_TRITON,
    CUWHY_PYTORCH,
    CUWHY_JAX,
};

enum { CUWHY_FRAMEWORK_COUNT = CUWHY_JAX + 1 };
