/* A driver for CUDA VERSION with one card of CAPABILITY, on which no image but doctor's loads. */
#include <string.h>

static void *current;

int cuInit() {
    return 0;
}

int cuDriverGetVersion(int *version) {
    *version = VERSION;
    return 0;
}

int cuGetErrorName(int error, const char **name) {
    *name = error == 209 ? "CUDA_ERROR_NO_BINARY_FOR_GPU" : "CUDA_ERROR_INVALID_IMAGE";
    return 0;
}

int cuDeviceGetName(char *name, int size) {
    strncpy(name, "Made-up GPU", size);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute) {
    *value = attribute == 75 ? CAPABILITY / 10 : attribute == 76 ? CAPABILITY % 10 : 0;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context) {
    *context = &current;
    return 0;
}

int cuCtxSetCurrent(void *context) {
    current = context;
    return 0;
}

int cuCtxGetCurrent(void **context) {
    *context = current;
    return 0;
}

int cuModuleLoadData(void **module, const char *image) {
    *module = &current;
    return !strncmp(image, ".version 4.3", 12) ? 0 : VERSION < 13000 ? 200 : 209;
}

int cuMemGetInfo_v2(size_t *free, size_t *total) {
    *free = *total = 0;
    return 0;
}

int cuMemcpyDtoH_v2(unsigned *squares, size_t from, size_t size) {
    for (unsigned i = 0; i < size / sizeof *squares; i++)
        squares[i] = i * i;
    return 0;
}

int cuModuleGetFunction() __attribute__((alias("cuInit")));
int cuMemAlloc_v2() __attribute__((alias("cuInit")));
int cuLaunchKernel() __attribute__((alias("cuInit")));
