/* Calls that allocate and free memory. */
#include "checks/calls/invalid_free.h"
#include "checks/calls/out_of_memory.h"
#include "checks/order/order.h"
#include "checks/wording/wording.h"
#include "driver/intercept.h"

static void record(struct call *call, enum allocation_kind kind, uint64_t address, uint64_t size) {
    const struct site *site = call_site(call);
    /* Pools and mappings belong to the device, and outlive a context. */
    bool in_context = kind != ALLOCATION_STREAM_ORDERED && kind != ALLOCATION_MAPPED;
    call->bytes = size;
    if (!address)
        return;
    ledger_lock();
    allocation_add(kind, address, size, in_context ? context_current() : NULL, site)->from_runtime =
        call_is_from_runtime(call);
    order_forget(address, size);
    ledger_unlock();
}

/* `address` is read only if the call succeeded. */
static CUresult allocated(struct call *call, enum allocation_kind kind, const void *address,
                          uint64_t size) {
    if (call->result == CUDA_SUCCESS) {
        record(call, kind, *(const CUdeviceptr *)address, size);
        out_of_memory_note_success(call, size);
    } else if (call->result == CUDA_ERROR_OUT_OF_MEMORY) {
        out_of_memory_report(call, kind, size);
    }
    return call->result;
}

CUresult on_cuMemAlloc_v2(struct call *call, CUdeviceptr *address, size_t size) {
    FORWARD(call, cuMemAlloc_v2, address, size);
    return allocated(call, ALLOCATION_DEVICE, address, size);
}

CUresult on_cuMemAllocPitch_v2(struct call *call, CUdeviceptr *address, size_t *pitch, size_t width,
                               size_t height, unsigned element_size) {
    if (FORWARD(call, cuMemAllocPitch_v2, address, pitch, width, height, element_size) !=
        CUDA_SUCCESS)
        return allocated(call, ALLOCATION_DEVICE, address, width * height);
    allocated(call, ALLOCATION_DEVICE, address, *pitch * height);
    ledger_lock();
    struct allocation *allocation = allocation_at(*address);
    if (allocation)
        allocation->pitch = *pitch;
    ledger_unlock();
    return call->result;
}

CUresult on_cuMemAllocManaged(struct call *call, CUdeviceptr *address, size_t size,
                              unsigned flags) {
    FORWARD(call, cuMemAllocManaged, address, size, flags);
    return allocated(call, ALLOCATION_MANAGED, address, size);
}

CUresult on_cuMemAllocHost_v2(struct call *call, void **address, size_t size) {
    FORWARD(call, cuMemAllocHost_v2, address, size);
    return allocated(call, ALLOCATION_PINNED, address, size);
}

CUresult on_cuMemHostAlloc(struct call *call, void **address, size_t size, unsigned flags) {
    FORWARD(call, cuMemHostAlloc, address, size, flags);
    return allocated(call, ALLOCATION_PINNED, address, size);
}

CUresult on_cuMemHostRegister_v2(struct call *call, void *address, size_t size, unsigned flags) {
    if (FORWARD(call, cuMemHostRegister_v2, address, size, flags) == CUDA_SUCCESS)
        record(call, ALLOCATION_REGISTERED, (uintptr_t)address, size);
    return call->result;
}

CUresult on_cuMemCreate(struct call *call, CUmemGenericAllocationHandle *handle, size_t size,
                        const CUmemAllocationProp *properties, unsigned long long flags) {
    FORWARD(call, cuMemCreate, handle, size, properties, flags);
    return allocated(call, ALLOCATION_MAPPED, &(CUdeviceptr){0}, size);
}

CUresult on_cuMemMap(struct call *call, CUdeviceptr address, size_t size, size_t offset,
                     CUmemGenericAllocationHandle handle, unsigned long long flags) {
    if (FORWARD(call, cuMemMap, address, size, offset, handle, flags) != CUDA_SUCCESS)
        return call->result;
    /* Mappings that touch are one buffer to the program. */
    call_site(call);
    ledger_lock();
    const struct allocation *before = allocation_at(address - 1);
    const struct allocation *after = allocation_at(address + size);
    uint64_t start = address, end = address + size;
    if (before && before->kind == ALLOCATION_MAPPED && !before->freed_at)
        start = before->node.start;
    if (after && after->kind == ALLOCATION_MAPPED && !after->freed_at)
        end = after->node.start + after->size;
    record(call, ALLOCATION_MAPPED, start, end - start);
    ledger_unlock();
    return call->result;
}

CUresult on_cuMemUnmap(struct call *call, CUdeviceptr address, size_t size) {
    if (FORWARD(call, cuMemUnmap, address, size) != CUDA_SUCCESS)
        return call->result;
    const struct site *site = call_site(call);
    ledger_lock();
    const struct allocation *whole = allocation_at(address);
    if (whole && whole->kind == ALLOCATION_MAPPED) {
        uint64_t start = whole->node.start, end = start + whole->size;
        const struct site *mapped_at = whole->allocated_at;
        allocation_retire(allocation_add(ALLOCATION_MAPPED, address, size, NULL, mapped_at), site);
        if (start < address)
            allocation_add(ALLOCATION_MAPPED, start, address - start, NULL, mapped_at);
        if (address + size < end)
            allocation_add(ALLOCATION_MAPPED, address + size, end - address - size, NULL,
                           mapped_at);
    }
    ledger_unlock();
    return call->result;
}

CUresult on_cuIpcOpenMemHandle_v2(struct call *call, CUdeviceptr *address, CUipcMemHandle handle,
                                  unsigned flags) {
    CUdeviceptr base;
    size_t size;
    if (FORWARD(call, cuIpcOpenMemHandle_v2, address, handle, flags) == CUDA_SUCCESS &&
        backend.cuMemGetAddressRange_v2(&base, &size, *address) == CUDA_SUCCESS)
        record(call, ALLOCATION_MAPPED, base, size);
    return call->result;
}

static CUresult allocated_on(struct call *call, const CUdeviceptr *address, size_t size,
                             CUstream stream) {
    if (allocated(call, ALLOCATION_STREAM_ORDERED, address, size) != CUDA_SUCCESS)
        return call->result;
    /* Only a pool that the program names can be of pinned or managed memory. */
    bool host_reaches = api_entries[call->id].handled == API_cuMemAllocFromPoolAsync &&
                        backend_host_reaches(*address);
    ledger_lock();
    struct allocation *allocation = allocation_at(*address);
    if (allocation) {
        allocation->in_graph = order_is_capturing(call_stream(call, stream));
        allocation->host_reaches = host_reaches;
    }
    ledger_unlock();
    order_work(call, stream, wording_call(call), &(struct order_span){*address, size, true, NULL},
               1);
    return call->result;
}

CUresult on_cuMemAllocAsync(struct call *call, CUdeviceptr *address, size_t size, CUstream stream) {
    FORWARD(call, cuMemAllocAsync, address, size, stream);
    return allocated_on(call, address, size, stream);
}

CUresult on_cuMemAllocFromPoolAsync(struct call *call, CUdeviceptr *address, size_t size,
                                    CUmemoryPool pool, CUstream stream) {
    FORWARD(call, cuMemAllocFromPoolAsync, address, size, pool, stream);
    return allocated_on(call, address, size, stream);
}

/* ---- Freeing ---- */

/* What starts at the address, noted before the call: afterwards another thread may own it. */
static struct allocation about_to_free(uint64_t address) {
    ledger_lock();
    const struct allocation *found = allocation_at(address);
    struct allocation copy = {.node.start = address};
    if (found && found->node.start == address && !found->freed_at)
        copy = *found;
    ledger_unlock();
    return copy;
}

/* Needs the ledger's lock. */
static struct allocation *still_there(const struct allocation *before) {
    struct allocation *allocation = allocation_at(before->node.start);
    return allocation && allocation->serial == before->serial ? allocation : NULL;
}

static CUresult freed(struct call *call, const struct allocation *before, enum free_kind kind) {
    if (call->result != CUDA_SUCCESS) {
        invalid_free_explain(call, before->node.start, kind);
        return call->result;
    }
    const struct site *site = call_site(call);
    call->bytes = before->size;
    ledger_lock();
    struct allocation *allocation = still_there(before);
    if (allocation) {
        /* Unregistered memory is still the program's, and an imported buffer is counted. */
        if (allocation->kind == ALLOCATION_REGISTERED || allocation->kind == ALLOCATION_MAPPED ||
            allocation->in_graph)
            allocation_forget(allocation);
        else
            allocation_retire(allocation, site);
    }
    ledger_unlock();
    return call->result;
}

/* These wait for the whole device first, except for memory from a stream-ordered pool. */
static CUresult freed_now(struct call *call, const struct allocation *before, enum free_kind kind) {
    if (call->result == CUDA_SUCCESS && before->node.start &&
        before->kind != ALLOCATION_STREAM_ORDERED)
        order_context_done(before->context ? before->context : context_current());
    return freed(call, before, kind);
}

CUresult on_cuMemFree_v2(struct call *call, CUdeviceptr address) {
    struct allocation before = about_to_free(address);
    FORWARD(call, cuMemFree_v2, address);
    return freed_now(call, &before, FREE_DEVICE);
}

CUresult on_cuMemFreeHost(struct call *call, void *address) {
    struct allocation before = about_to_free((uintptr_t)address);
    FORWARD(call, cuMemFreeHost, address);
    return freed_now(call, &before, FREE_PINNED);
}

CUresult on_cuMemHostUnregister(struct call *call, void *address) {
    struct allocation before = about_to_free((uintptr_t)address);
    FORWARD(call, cuMemHostUnregister, address);
    return freed_now(call, &before, FREE_REGISTERED);
}

CUresult on_cuIpcCloseMemHandle(struct call *call, CUdeviceptr address) {
    struct allocation before = about_to_free(address);
    if (FORWARD(call, cuIpcCloseMemHandle, address) != CUDA_SUCCESS)
        return call->result;
    return freed_now(call, &before, FREE_DEVICE);
}

CUresult on_cuMemFreeAsync(struct call *call, CUdeviceptr address, CUstream stream) {
    struct allocation before = about_to_free(address);
    if (FORWARD(call, cuMemFreeAsync, address, stream) == CUDA_SUCCESS) {
        call_site(call);
        ledger_lock();
        order_work(call, stream, wording_call(call),
                   &(struct order_span){address, before.size, true, NULL},
                   still_there(&before) ? 1 : 0);
        ledger_unlock();
    }
    return freed(call, &before, FREE_DEVICE);
}
