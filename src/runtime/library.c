/* Libraries that the program loads itself. The handles are the driver's own. */
#include "runtime/call.h"

RUNTIME_CALL(cudaLibraryLoadData, CONTEXT, (cudaLibrary_t *, library), (const void *, image),
             (enum cudaJitOption *, jit_options), (void **, jit_values), (unsigned, jit_count),
             (enum cudaLibraryOption *, options), (void **, values), (unsigned, count)) {
    return cuLibraryLoadData(library, image, (CUjit_option *)jit_options, jit_values, jit_count,
                             (CUlibraryOption *)options, values, count);
}

RUNTIME_CALL(cudaLibraryLoadFromFile, CONTEXT, (cudaLibrary_t *, library), (const char *, path),
             (enum cudaJitOption *, jit_options), (void **, jit_values), (unsigned, jit_count),
             (enum cudaLibraryOption *, options), (void **, values), (unsigned, count)) {
    return cuLibraryLoadFromFile(library, path, (CUjit_option *)jit_options, jit_values, jit_count,
                                 (CUlibraryOption *)options, values, count);
}

RUNTIME_CALL(cudaLibraryUnload, CONTEXT, (cudaLibrary_t, library)) {
    return cuLibraryUnload(library);
}

RUNTIME_CALL(cudaLibraryGetKernel, CONTEXT, (cudaKernel_t *, kernel), (cudaLibrary_t, library),
             (const char *, name)) {
    return cuLibraryGetKernel(kernel, library, name);
}

RUNTIME_CALL(cudaLibraryGetGlobal, CONTEXT, (void **, address), (size_t *, size),
             (cudaLibrary_t, library), (const char *, name)) {
    return cuLibraryGetGlobal((CUdeviceptr *)address, size, library, name);
}

RUNTIME_CALL(cudaLibraryGetManaged, CONTEXT, (void **, address), (size_t *, size),
             (cudaLibrary_t, library), (const char *, name)) {
    return cuLibraryGetManaged((CUdeviceptr *)address, size, library, name);
}

RUNTIME_CALL(cudaLibraryGetKernelCount, CONTEXT, (unsigned *, count), (cudaLibrary_t, library)) {
    return cuLibraryGetKernelCount(count, library);
}

RUNTIME_CALL(cudaLibraryEnumerateKernels, CONTEXT, (cudaKernel_t *, kernels), (unsigned, count),
             (cudaLibrary_t, library)) {
    return cuLibraryEnumerateKernels(kernels, count, library);
}
