#include "ledger/backend.h"

#include "base/heap.h"
#include "base/settings.h"
#include "ledger/ledger.h"
#include "vgpu/vgpu.h"

#include <string.h>

enum { MOST_DEVICES = 64, MOST_NAME = 256 };

struct backend backend;

static void *entries[API_COUNT];

CUresult backend_not_supported(void) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

void backend_fill(void *(*find_entry)(enum api_id id)) {
    /* The struct's members are in the table's order. */
    _Static_assert(sizeof backend == sizeof entries, "one function for each entry");
    void *functions[API_COUNT];
    for (size_t id = 0; id < API_COUNT; id++) {
        entries[id] = find_entry(id);
        functions[id] = entries[id] ? entries[id] : (void *)backend_not_supported;
    }
    memcpy(&backend, functions, sizeof backend);
}

bool backend_is_virtual(void) {
    return settings_get()->profile && !settings_get()->simulated_card;
}

bool backend_is_simulated(void) {
    return settings_get()->profile && settings_get()->simulated_card;
}

void *backend_entry(enum api_id id) {
    return entries[id];
}

const char *backend_device_name(CUdevice device) {
    static const char *names[MOST_DEVICES];
    if (device < 0 || device >= MOST_DEVICES)
        return "the GPU";
    char name[MOST_NAME];
    ledger_lock();
    if (!names[device] && backend.cuDeviceGetName(name, sizeof name, device) == CUDA_SUCCESS)
        names[device] = heap_string(name);
    const char *known = names[device];
    ledger_unlock();
    return known ? known : "the GPU";
}

int backend_attribute(CUdevice device, CUdevice_attribute attribute) {
    int value = 0;
    return backend.cuDeviceGetAttribute(&value, attribute, device) == CUDA_SUCCESS ? value : 0;
}

bool backend_knows_address(uint64_t address) {
    CUmemorytype type;
    return backend.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ==
           CUDA_SUCCESS;
}

bool backend_host_reaches(uint64_t address) {
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED};
    unsigned type = 0, is_managed = 0;
    backend.cuPointerGetAttributes(COUNT_OF(asked), asked, (void *[]){&type, &is_managed}, address);
    return type == CU_MEMORYTYPE_HOST || is_managed;
}

bool backend_read_memory(CUcontext context, void *to, uint64_t address, size_t size) {
    if (backend_is_virtual())
        return vgpu_read_memory(to, address, size);
    bool pushed = context && backend.cuCtxPushCurrent_v2(context) == CUDA_SUCCESS;
    bool read = backend.cuMemcpyDtoH_v2(to, address, size) == CUDA_SUCCESS;
    if (pushed)
        backend.cuCtxPopCurrent_v2(&context);
    return read;
}

const struct ptx_variable *backend_variable_at(uint64_t address) {
    uint64_t base;
    return backend_is_virtual() ? vgpu_variable_at(address, &base) : NULL;
}

bool backend_has_queued_work(void) {
    return vgpu_has_queued_work();
}
