/* Calls that allocate and free memory. */
#include "checks/calls/invalid_free.h"
#include "checks/calls/out_of_memory.h"
#include "checks/order/order.h"
#include "checks/wording/wording.h"
#include "driver/intercept.h"
#include "driver/work.h"

#include <unistd.h>

/* The driver has handed out these addresses again, so a thread that is freeing what was there has
 * only to record that. Until it has, work on the new memory would seem to race with the free. */
static void await_frees(uint64_t start, uint64_t size) {
    enum { PAUSE_MICROSECONDS = 20, MOST_PAUSES = 50000 };
    const struct allocation *each = allocation_at(start);
    for (each = each ? each : allocation_after(start); each && each->node.start < start + size;
         each = allocation_after(each->node.start))
        for (unsigned i = 0; each->is_being_freed && i < MOST_PAUSES; i++)
            usleep(PAUSE_MICROSECONDS);
}

static void record(struct call *call, struct allocation fields) {
    call->described = true;
    call->bytes = fields.size;
    if (!fields.node.start)
        return;
    await_frees(fields.node.start, fields.size);
    /* Pools and mappings belong to the device, and outlive a context. */
    if (fields.kind != ALLOCATION_STREAM_ORDERED && fields.kind != ALLOCATION_MAPPED)
        fields.context = context_current();
    fields.allocated_at = call_site(call);
    fields.from_runtime = call_is_from_runtime(call);
    allocation_add(&fields);
}

/* `address` is read only if the call succeeded, and may be null for memory that has none. */
static CUresult allocated(struct call *call, const void *address, struct allocation fields) {
    call->bytes = fields.size;
    if (call->result == CUDA_SUCCESS) {
        fields.node.start = address ? *(const CUdeviceptr *)address : 0;
        record(call, fields);
        out_of_memory_note_success(call, fields.size);
    } else if (call->result == CUDA_ERROR_OUT_OF_MEMORY) {
        out_of_memory_report(call, fields.kind, fields.size);
    }
    return call->result;
}

#define MEMORY(kind_name, bytes, ...) \
    ((struct allocation){.kind = ALLOCATION_##kind_name, .size = (bytes), __VA_ARGS__})

CUresult on_cuMemAlloc_v2(struct call *call, CUdeviceptr *address, size_t size) {
    FORWARD(call, cuMemAlloc_v2, address, size);
    return allocated(call, address, MEMORY(DEVICE, size, ));
}

CUresult on_cuMemAllocPitch_v2(struct call *call, CUdeviceptr *address, size_t *pitch, size_t width,
                               size_t height, unsigned element_size) {
    FORWARD(call, cuMemAllocPitch_v2, address, pitch, width, height, element_size);
    size_t row = call->result == CUDA_SUCCESS ? *pitch : width;
    return allocated(call, address, MEMORY(DEVICE, row * height, .pitch = row, .row_size = width));
}

CUresult on_cuMemAllocManaged(struct call *call, CUdeviceptr *address, size_t size,
                              unsigned flags) {
    FORWARD(call, cuMemAllocManaged, address, size, flags);
    return allocated(call, address, MEMORY(MANAGED, size, ));
}

CUresult on_cuMemAllocHost_v2(struct call *call, void **address, size_t size) {
    FORWARD(call, cuMemAllocHost_v2, address, size);
    return allocated(call, address, MEMORY(PINNED, size, ));
}

CUresult on_cuMemHostAlloc(struct call *call, void **address, size_t size, unsigned flags) {
    FORWARD(call, cuMemHostAlloc, address, size, flags);
    return allocated(call, address, MEMORY(PINNED, size, ));
}

CUresult on_cuMemHostRegister_v2(struct call *call, void *address, size_t size, unsigned flags) {
    if (FORWARD(call, cuMemHostRegister_v2, address, size, flags) == CUDA_SUCCESS)
        record(call, MEMORY(REGISTERED, size, .node.start = (uintptr_t)address));
    /* If all of it is, that only says that what was asked for is already so. */
    const struct allocation *pinned = call->result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
                                          ? allocation_at((uintptr_t)address)
                                          : NULL;
    call->explained |= pinned && !pinned->freed_at &&
                       size <= pinned->node.start + pinned->size - (uintptr_t)address;
    return call->result;
}

CUresult on_cuMemHostRegister(struct call *call, void *address, size_t size, unsigned flags) {
    return on_cuMemHostRegister_v2(call, address, size, flags);
}

CUresult on_cuIpcOpenMemHandle_v2(struct call *call, CUdeviceptr *address, CUipcMemHandle handle,
                                  unsigned flags) {
    CUdeviceptr base;
    size_t size;
    if (FORWARD(call, cuIpcOpenMemHandle_v2, address, handle, flags) == CUDA_SUCCESS &&
        BACKEND(cuMemGetAddressRange_v2)(&base, &size, *address) == CUDA_SUCCESS)
        record(call, MEMORY(MAPPED, size, .node.start = base));
    return call->result;
}

CUresult on_cuIpcOpenMemHandle(struct call *call, CUdeviceptr *address, CUipcMemHandle handle,
                               unsigned flags) {
    return on_cuIpcOpenMemHandle_v2(call, address, handle, flags);
}

static void submit(struct call *call, CUstream stream, enum work_kind kind, uint64_t address,
                   uint64_t size) {
    bool is_checked = order_wants_spans() && size;
    struct work *work =
        work_create(kind, is_checked ? wording_call(call) : NULL, is_checked ? call : NULL);
    if (is_checked)
        VECTOR_PUSH(&work->spans, span_of(address, size, true));
    work_submit(call, stream, work);
}

static CUresult allocated_on(struct call *call, const CUdeviceptr *address, size_t size,
                             CUstream stream) {
    struct allocation fields = MEMORY(STREAM_ORDERED, size, );
    if (call->result == CUDA_SUCCESS) {
        fields.in_graph = stream_is_capturing(call_stream(call, stream));
        /* Only a pool that the program names can be of pinned or managed memory. */
        fields.host_reaches = api_entries[call->id].handled == API_cuMemAllocFromPoolAsync &&
                              backend_host_reaches(*address);
    }
    if (allocated(call, address, fields) == CUDA_SUCCESS && size)
        submit(call, stream, WORK_ALLOCATE, *address, size);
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

/* ---- Reserved ranges and their mappings ---- */

CUresult on_cuMemAddressReserve(struct call *call, CUdeviceptr *address, size_t size,
                                size_t alignment, CUdeviceptr wish, unsigned long long flags) {
    if (FORWARD(call, cuMemAddressReserve, address, size, alignment, wish, flags) == CUDA_SUCCESS)
        reservation_add(*address, size);
    call->described = true;
    return call->result;
}

CUresult on_cuMemAddressFree(struct call *call, CUdeviceptr address, size_t size) {
    if (FORWARD(call, cuMemAddressFree, address, size) == CUDA_SUCCESS)
        reservation_remove(address);
    call->described = true;
    return call->result;
}

CUresult on_cuMemCreate(struct call *call, CUmemGenericAllocationHandle *handle, size_t size,
                        const CUmemAllocationProp *properties, unsigned long long flags) {
    FORWARD(call, cuMemCreate, handle, size, properties, flags);
    return allocated(call, NULL, MEMORY(MAPPED, size, ));
}

static const struct allocation *live_mapping_at(uint64_t address) {
    const struct allocation *found = allocation_at(address);
    return found && found->kind == ALLOCATION_MAPPED && !found->freed_at ? found : NULL;
}

CUresult on_cuMemMap(struct call *call, CUdeviceptr address, size_t size, size_t offset,
                     CUmemGenericAllocationHandle handle, unsigned long long flags) {
    if (FORWARD(call, cuMemMap, address, size, offset, handle, flags) != CUDA_SUCCESS)
        return call->result;
    /* Mappings that touch are one buffer to the program. */
    const struct allocation *before = live_mapping_at(address - 1);
    const struct allocation *after = live_mapping_at(address + size);
    uint64_t start = before ? before->node.start : address;
    uint64_t end = after ? after->node.start + after->size : address + size;
    bool is_pooled = (before && before->pooled) || (after && after->pooled);
    record(call, MEMORY(MAPPED, end - start, .node.start = start, .pooled = is_pooled));
    return call->result;
}

static struct allocation *add_part(const struct allocation *whole, uint64_t start, uint64_t end) {
    return allocation_add(&MEMORY(MAPPED, end - start, .node.start = start,
                                  .allocated_at = whole->allocated_at, .pooled = whole->pooled));
}

CUresult on_cuMemUnmap(struct call *call, CUdeviceptr address, size_t size) {
    call->described = true;
    const struct allocation *whole = live_mapping_at(address);
    if (FORWARD(call, cuMemUnmap, address, size) != CUDA_SUCCESS || !whole)
        return call->result;
    uint64_t start = whole->node.start, end = start + whole->size;
    allocation_retire(add_part(whole, address, address + size), call_site(call));
    order_note_unmapping();
    if (start < address)
        add_part(whole, start, address);
    if (address + size < end)
        add_part(whole, address + size, end);
    return call->result;
}

/* ---- Freeing ---- */

/* What starts at the address, found before the call: afterwards another thread may own it. */
static struct allocation *about_to_free(struct call *call, uint64_t address) {
    struct allocation *found = allocation_at(address);
    found = found && found->node.start == address && !found->freed_at ? found : NULL;
    if (found)
        found->is_being_freed = true;
    call->bytes = found ? found->size : 0;
    call->described = true;
    return found;
}

static void retire(struct call *call, struct allocation *allocation) {
    /* Unregistered memory is still the program's, and an imported buffer is counted. */
    if (allocation->kind == ALLOCATION_REGISTERED || allocation->kind == ALLOCATION_MAPPED)
        allocation_forget(allocation);
    else
        allocation_retire(allocation, call_site(call));
}

static CUresult end_free(const struct call *call, struct allocation *allocation) {
    if (allocation)
        allocation->is_being_freed = false;
    return call->result;
}

/* These wait for the whole device first, except for memory from a stream-ordered pool. */
static CUresult free_now(struct call *call, uint64_t address, enum free_kind kind) {
    struct allocation *allocation = about_to_free(call, address);
    if (forward_unchanged(call) != CUDA_SUCCESS) {
        if (call->id != API_cuIpcCloseMemHandle)
            invalid_free_explain(call, address, kind);
        return end_free(call, allocation);
    }
    if (address && !(allocation && allocation->kind == ALLOCATION_STREAM_ORDERED)) {
        work_collect(BACKEND_WAITED);
        order_context_done(allocation && allocation->context ? allocation->context
                                                             : context_current());
    }
    if (allocation)
        retire(call, allocation);
    return end_free(call, allocation);
}

CUresult on_cuMemFree_v2(struct call *call, CUdeviceptr address) {
    return free_now(call, address, FREE_DEVICE);
}

CUresult on_cuMemFreeHost(struct call *call, void *address) {
    return free_now(call, (uintptr_t)address, FREE_PINNED);
}

CUresult on_cuMemHostUnregister(struct call *call, void *address) {
    return free_now(call, (uintptr_t)address, FREE_REGISTERED);
}

CUresult on_cuIpcCloseMemHandle(struct call *call, CUdeviceptr address) {
    return free_now(call, address, FREE_DEVICE);
}

CUresult on_cuMemFreeAsync(struct call *call, CUdeviceptr address, CUstream stream) {
    struct allocation *allocation = about_to_free(call, address);
    if (FORWARD(call, cuMemFreeAsync, address, stream) != CUDA_SUCCESS) {
        invalid_free_explain(call, address, FREE_DEVICE);
        return end_free(call, allocation);
    }
    if (address)
        submit(call, stream, WORK_FREE, address, call->bytes);
    /* A free that is captured takes place each time that the graph runs. */
    if (allocation && !stream_is_capturing(call_stream(call, stream)))
        retire(call, allocation);
    return end_free(call, allocation);
}
