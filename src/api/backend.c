#include "api/backend.h"

#include "base/heap.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_DEVICES = 64, MOST_NAME = 256 };

const struct backend *backend;
void *backend_entries[API_COUNT];

CUresult backend_not_supported(void) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

void backend_install(const struct backend *chosen) {
    for (size_t id = 0; id < API_COUNT; id++)
        backend_entries[id] = chosen->find_entry(id);
    backend = chosen;
}

const char *backend_device_name(CUdevice device) {
    static _Atomic(char *) names[MOST_DEVICES];
    if (device < 0 || device >= MOST_DEVICES)
        return "the GPU";
    char name[MOST_NAME];
    if (!names[device] && BACKEND(cuDeviceGetName)(name, sizeof name, device) == CUDA_SUCCESS) {
        char *copy = heap_string(name), *none = NULL;
        if (!atomic_compare_exchange_strong(&names[device], &none, copy))
            free(copy);
    }
    return names[device] ? names[device] : "the GPU";
}

int backend_attribute(CUdevice device, CUdevice_attribute attribute) {
    int value = 0;
    return BACKEND(cuDeviceGetAttribute)(&value, attribute, device) == CUDA_SUCCESS ? value : 0;
}

bool backend_knows_address(uint64_t address) {
    CUmemorytype type;
    return BACKEND(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ==
           CUDA_SUCCESS;
}

bool backend_host_reaches(uint64_t address) {
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED};
    unsigned type = 0, is_managed = 0;
    BACKEND(cuPointerGetAttributes)
    (COUNT_OF(asked), asked, (void *[]){&type, &is_managed}, address);
    return type == CU_MEMORYTYPE_HOST || is_managed;
}
