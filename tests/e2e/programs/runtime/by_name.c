/* by_name LIBRARY 12|13|batch: uses a shared runtime the way ctypes or cuda-bindings does. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* CUDA 12's form says which copy of a batch failed. Here the second is too long. */
static int copies_a_batch(void *library, void *memory) {
    int (*copy)(void **, void **, size_t *, size_t, int *, size_t *, size_t, size_t *, void *) =
        dlsym(library, "cudaMemcpyBatchAsync_ptsz");
    int attributes[6] = {1}, value = 7, back[32];
    size_t sizes[] = {4, 4, sizeof back}, first = 0, failed = 0;
    return !copy((void *[]){memory, back}, (void *[]){&value, memory}, sizes, 2, attributes, &first,
                 1, &failed, NULL) &&
           back[0] == 7 &&
           copy((void *[]){back, back}, (void *[]){memory, memory}, sizes + 1, 2, attributes,
                &first, 1, &failed, NULL) &&
           failed == 1;
}

int main(int count, char **arguments) {
    void *library = dlopen(arguments[1], RTLD_NOW), *memory;
    int is_12 = !strcmp(arguments[count - 1], "12"), properties[258];
    int (*allocate)(void **, size_t) = dlsym(library, "cudaMalloc");
    int (*describe)(void *, int) =
        dlsym(library, is_12 ? "cudaGetDeviceProperties_v2" : "cudaGetDeviceProperties");
    int (*get_version)(int *) = dlsym(library, "cudaRuntimeGetVersion"), version;
    if (allocate(&memory, 64) || describe(properties, 0) || get_version(&version))
        return 1;
    if (!strcmp(arguments[2], "batch"))
        return !copies_a_batch(library, memory) || puts("ok") < 0;
    /* The offsets of `major` and `sharedMemPerBlockOptin` in each version's header. */
    printf("runtime %d, major %d, shared %d\n", version / 1000, properties[360 / 4],
           properties[(is_12 ? 696 : 672) / 4]);
    return 0;
}
