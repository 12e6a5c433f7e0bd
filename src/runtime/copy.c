/* Copies of bytes, of variables, and of rows and planes. */
#include "runtime/copy.h"

#include "runtime/device.h"
#include "runtime/module.h"

DECLARE_PER_THREAD(cuMemcpy);
DECLARE_PER_THREAD(cuMemcpyHtoD);
DECLARE_PER_THREAD(cuMemcpyDtoH);
DECLARE_PER_THREAD(cuMemcpyDtoD);
DECLARE_PER_THREAD(cuMemcpy3D);

static bool reads_device(enum cudaMemcpyKind kind) {
    return kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
}

static bool writes_device(enum cudaMemcpyKind kind) {
    return kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
}

static int check_kind(enum cudaMemcpyKind kind) {
    if (kind <= cudaMemcpyDefault)
        return 0;
    return runtime_reject(cudaErrorInvalidMemcpyDirection, "invalid-copy", NULL,
                          "pass the arguments as (destination, source, bytes, kind)",
                          "the copy's kind is %d, which is no cudaMemcpyKind", (int)kind);
}

int runtime_check_symbol_kind(enum cudaMemcpyKind kind, bool to_symbol) {
    TRY(check_kind(kind));
    if (kind == cudaMemcpyDefault || (to_symbol ? writes_device : reads_device)(kind))
        return 0;
    return runtime_reject(
        cudaErrorInvalidMemcpyDirection, "invalid-copy", NULL,
        to_symbol ? "use cudaMemcpyHostToDevice, or leave the kind out"
                  : "use cudaMemcpyDeviceToHost, or leave the kind out",
        "the copy's kind says that its %s is on the host, but that is a device variable",
        to_symbol ? "destination" : "source");
}

static int copy_bytes(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                      struct timing timing) {
    if (!size)
        return 0;
    TRY(check_kind(kind));
    if (writes_device(kind))
        TRY(runtime_refuse_stand_in(to, "use cudaMemcpyToSymbol"));
    if (reads_device(kind))
        TRY(runtime_refuse_stand_in(from, "use cudaMemcpyFromSymbol"));
    CUdeviceptr target = device_address(to), source = device_address(from);
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return timing.is_queued ? cuMemcpyHtoDAsync(target, from, size, timing.stream)
                                : ON_DEFAULT_STREAM(cuMemcpyHtoD)(target, from, size);
    case cudaMemcpyDeviceToHost:
        return timing.is_queued ? cuMemcpyDtoHAsync(to, source, size, timing.stream)
                                : ON_DEFAULT_STREAM(cuMemcpyDtoH)(to, source, size);
    case cudaMemcpyDeviceToDevice:
        return timing.is_queued ? cuMemcpyDtoDAsync(target, source, size, timing.stream)
                                : ON_DEFAULT_STREAM(cuMemcpyDtoD)(target, source, size);
    default:
        return timing.is_queued ? cuMemcpyAsync(target, source, size, timing.stream)
                                : ON_DEFAULT_STREAM(cuMemcpy)(target, source, size);
    }
}

RUNTIME_STREAM_CALL(cudaMemcpy, _ptds, (void *, to), (const void *, from), (size_t, size),
                    (enum cudaMemcpyKind, kind)) {
    return copy_bytes(to, from, size, kind, TIMING_NOW);
}

RUNTIME_STREAM_CALL(cudaMemcpyAsync, _ptsz, (void *, to), (const void *, from), (size_t, size),
                    (enum cudaMemcpyKind, kind), (cudaStream_t, stream)) {
    return copy_bytes(to, from, size, kind, timing_queued(stream));
}

/* The attributes are hints, or loosen an order that is kept anyway. */
RUNTIME_STREAM_CALL(cudaMemcpyBatchAsync, _ptsz, (void *const *, to), (const void *const *, from),
                    (const size_t *, sizes), (size_t, count),
                    (struct cudaMemcpyAttributes *, attributes), (size_t *, attribute_starts),
                    (size_t, attribute_count), (cudaStream_t, stream)) {
    REQUIRE(to && from && sizes && attributes && attribute_starts && attribute_count && stream);
    for (size_t i = 0; i < count; i++)
        TRY(copy_bytes(to[i], from[i], sizes[i], cudaMemcpyDefault, timing_queued(stream)));
    return 0;
}

static int copy_to_symbol(const void *symbol, const void *from, size_t size, size_t offset,
                          enum cudaMemcpyKind kind, struct timing timing) {
    void *to;
    if (!size)
        return 0;
    TRY(runtime_find_symbol_range(symbol, offset, size, &to));
    TRY(runtime_check_symbol_kind(kind, true));
    return copy_bytes(to, from, size, kind, timing);
}

static int copy_from_symbol(void *to, const void *symbol, size_t size, size_t offset,
                            enum cudaMemcpyKind kind, struct timing timing) {
    void *from;
    if (!size)
        return 0;
    TRY(runtime_find_symbol_range(symbol, offset, size, &from));
    TRY(runtime_check_symbol_kind(kind, false));
    return copy_bytes(to, from, size, kind, timing);
}

RUNTIME_STREAM_CALL(cudaMemcpyToSymbol, _ptds, (const void *, symbol), (const void *, from),
                    (size_t, size), (size_t, offset), (enum cudaMemcpyKind, kind)) {
    return copy_to_symbol(symbol, from, size, offset, kind, TIMING_NOW);
}

RUNTIME_STREAM_CALL(cudaMemcpyToSymbolAsync, _ptsz, (const void *, symbol), (const void *, from),
                    (size_t, size), (size_t, offset), (enum cudaMemcpyKind, kind),
                    (cudaStream_t, stream)) {
    return copy_to_symbol(symbol, from, size, offset, kind, timing_queued(stream));
}

RUNTIME_STREAM_CALL(cudaMemcpyFromSymbol, _ptds, (void *, to), (const void *, symbol),
                    (size_t, size), (size_t, offset), (enum cudaMemcpyKind, kind)) {
    return copy_from_symbol(to, symbol, size, offset, kind, TIMING_NOW);
}

RUNTIME_STREAM_CALL(cudaMemcpyFromSymbolAsync, _ptsz, (void *, to), (const void *, symbol),
                    (size_t, size), (size_t, offset), (enum cudaMemcpyKind, kind),
                    (cudaStream_t, stream)) {
    return copy_from_symbol(to, symbol, size, offset, kind, timing_queued(stream));
}

static int copy_between_peers(void *to, int to_device, const void *from, int from_device,
                              size_t size, struct timing timing) {
    CUcontext to_context, from_context;
    TRY(runtime_primary_context(to_device, &to_context));
    TRY(runtime_primary_context(from_device, &from_context));
    if (!size)
        return 0;
    CUdeviceptr target = device_address(to), source = device_address(from);
    return timing.is_queued
               ? cuMemcpyPeerAsync(target, to_context, source, from_context, size, timing.stream)
               : cuMemcpyPeer(target, to_context, source, from_context, size);
}

RUNTIME_CALL(cudaMemcpyPeer, CONTEXT, (void *, to), (int, to_device), (const void *, from),
             (int, from_device), (size_t, size)) {
    return copy_between_peers(to, to_device, from, from_device, size, TIMING_NOW);
}

RUNTIME_CALL(cudaMemcpyPeerAsync, CONTEXT, (void *, to), (int, to_device), (const void *, from),
             (int, from_device), (size_t, size), (cudaStream_t, stream)) {
    return copy_between_peers(to, to_device, from, from_device, size, timing_queued(stream));
}

/* ---- Copies of rows and planes. Each becomes one 3D copy. ---- */

/* One end of such a copy, with `position.x` in bytes. */
struct side {
    cudaArray_const_t array;
    struct cudaPitchedPtr memory;
    struct cudaPos position;
};

static struct side in_memory(const void *pointer, size_t pitch) {
    return (struct side){.memory = {.ptr = (void *)pointer, .pitch = pitch}};
}

static struct side in_array(cudaArray_const_t array, size_t x, size_t y) {
    return (struct side){.array = array, .position = {x, y, 0}};
}

static int check_side(const struct side *side, const char *role, bool is_device,
                      enum cudaMemcpyKind kind, struct cudaExtent extent) {
    if (side->array && !is_device && kind != cudaMemcpyDefault)
        return runtime_reject(
            cudaErrorInvalidMemcpyDirection, "invalid-copy", NULL, "use cudaMemcpyDefault",
            "the copy's kind says that its %s is on the host, but that is a CUDA array", role);
    if (side->array)
        return 0;
    bool is_one_row = extent.height <= 1 && extent.depth <= 1;
    if (extent.width > side->memory.pitch && (side->memory.pitch || !is_one_row))
        return runtime_reject(is_one_row ? cudaErrorInvalidValue : cudaErrorInvalidPitchValue,
                              "invalid-copy", "the pitch and the width are both in bytes",
                              "pass the distance in bytes from one row to the next as the pitch",
                              "the %s's pitch is %zu bytes, less than a row's %zu", role,
                              side->memory.pitch, extent.width);
    if (extent.depth > 1 && extent.height > side->memory.ysize)
        return runtime_reject(
            cudaErrorInvalidPitchValue, "invalid-copy", NULL,
            "give make_cudaPitchedPtr the count of rows in a plane as its last argument",
            "the %s's planes have %zu rows, and the copy takes %zu from each", role,
            side->memory.ysize, extent.height);
    return 0;
}

static CUmemorytype memory_type(const struct side *side, bool is_device, enum cudaMemcpyKind kind) {
    return side->array                 ? CU_MEMORYTYPE_ARRAY
           : kind == cudaMemcpyDefault ? CU_MEMORYTYPE_UNIFIED
           : is_device                 ? CU_MEMORYTYPE_DEVICE
                                       : CU_MEMORYTYPE_HOST;
}

static int describe_box(struct side to, struct side from, struct cudaExtent extent,
                        enum cudaMemcpyKind kind, CUDA_MEMCPY3D *result) {
    TRY(check_kind(kind));
    TRY(check_side(&to, "destination", writes_device(kind), kind, extent));
    TRY(check_side(&from, "source", reads_device(kind), kind, extent));
#define SIDE(prefix, side, is_device)                                         \
    .prefix##MemoryType = memory_type(&side, is_device, kind),                \
    .prefix##Array = (CUarray)side.array, .prefix##Host = side.memory.ptr,    \
    .prefix##Device = device_address(side.memory.ptr),                        \
    .prefix##Pitch = side.memory.pitch ? side.memory.pitch : extent.width,    \
    .prefix##Height = side.memory.ysize, .prefix##XInBytes = side.position.x, \
    .prefix##Y = side.position.y, .prefix##Z = side.position.z
    *result = (CUDA_MEMCPY3D){SIDE(dst, to, writes_device(kind)),
                              SIDE(src, from, reads_device(kind)), .WidthInBytes = extent.width,
                              .Height = extent.height, .Depth = extent.depth};
#undef SIDE
    return 0;
}

int runtime_convert_copy(const struct cudaMemcpy3DParms *copy, CUDA_MEMCPY3D *result) {
    REQUIRE(copy);
    if (!copy->dstArray == !copy->dstPtr.ptr || !copy->srcArray == !copy->srcPtr.ptr)
        return runtime_reject(cudaErrorInvalidValue, "invalid-copy", NULL,
                              "zero the cudaMemcpy3DParms, then set one of the two for each end",
                              "the copy's %s needs an array or a pointer, and has both or neither",
                              !copy->dstArray == !copy->dstPtr.ptr ? "destination" : "source");
    struct side to = {copy->dstArray, copy->dstPtr, copy->dstPos};
    struct side from = {copy->srcArray, copy->srcPtr, copy->srcPos};
    /* With an array at either end, the width counts its elements. */
    size_t element_size = 1;
    if (to.array) {
        TRY(runtime_array_element_size(to.array, &element_size));
        to.position.x *= element_size;
    }
    if (from.array) {
        TRY(runtime_array_element_size(from.array, &element_size));
        from.position.x *= element_size;
    }
    struct cudaExtent extent = copy->extent;
    REQUIRE(!__builtin_mul_overflow(extent.width, element_size, &extent.width));
    return describe_box(to, from, extent, copy->kind, result);
}

static int submit_box(const CUDA_MEMCPY3D *box, struct timing timing) {
    return timing.is_queued ? cuMemcpy3DAsync(box, timing.stream)
                            : ON_DEFAULT_STREAM(cuMemcpy3D)(box);
}

static int copy_rows(struct side to, struct side from, size_t width, size_t height,
                     enum cudaMemcpyKind kind, struct timing timing) {
    CUDA_MEMCPY3D box;
    if (!width || !height)
        return 0;
    to.memory.ysize = from.memory.ysize = height;
    TRY(describe_box(to, from, (struct cudaExtent){width, height, 1}, kind, &box));
    return submit_box(&box, timing);
}

static int copy_volume(const struct cudaMemcpy3DParms *copy, struct timing timing) {
    CUDA_MEMCPY3D box;
    if (copy && (!copy->extent.width || !copy->extent.height || !copy->extent.depth))
        return 0;
    TRY(runtime_convert_copy(copy, &box));
    return submit_box(&box, timing);
}

RUNTIME_STREAM_CALL(cudaMemcpy3D, _ptds, (const struct cudaMemcpy3DParms *, copy)) {
    return copy_volume(copy, TIMING_NOW);
}

RUNTIME_STREAM_CALL(cudaMemcpy3DAsync, _ptsz, (const struct cudaMemcpy3DParms *, copy),
                    (cudaStream_t, stream)) {
    return copy_volume(copy, timing_queued(stream));
}

static int copy_peer_volume(const struct cudaMemcpy3DPeerParms *peer, struct timing timing) {
    REQUIRE(peer);
    TRY(runtime_check_device(peer->srcDevice));
    TRY(runtime_check_device(peer->dstDevice));
    return copy_volume(&(struct cudaMemcpy3DParms){peer->srcArray, peer->srcPos, peer->srcPtr,
                                                   peer->dstArray, peer->dstPos, peer->dstPtr,
                                                   peer->extent, cudaMemcpyDeviceToDevice},
                       timing);
}

RUNTIME_STREAM_CALL(cudaMemcpy3DPeer, _ptds, (const struct cudaMemcpy3DPeerParms *, copy)) {
    return copy_peer_volume(copy, TIMING_NOW);
}

RUNTIME_STREAM_CALL(cudaMemcpy3DPeerAsync, _ptsz, (const struct cudaMemcpy3DPeerParms *, copy),
                    (cudaStream_t, stream)) {
    return copy_peer_volume(copy, timing_queued(stream));
}

RUNTIME_STREAM_CALL(cudaMemcpy2D, _ptds, (void *, to), (size_t, to_pitch), (const void *, from),
                    (size_t, from_pitch), (size_t, width), (size_t, height),
                    (enum cudaMemcpyKind, kind)) {
    return copy_rows(in_memory(to, to_pitch), in_memory(from, from_pitch), width, height, kind,
                     TIMING_NOW);
}

RUNTIME_STREAM_CALL(cudaMemcpy2DAsync, _ptsz, (void *, to), (size_t, to_pitch),
                    (const void *, from), (size_t, from_pitch), (size_t, width), (size_t, height),
                    (enum cudaMemcpyKind, kind), (cudaStream_t, stream)) {
    return copy_rows(in_memory(to, to_pitch), in_memory(from, from_pitch), width, height, kind,
                     timing_queued(stream));
}

RUNTIME_STREAM_CALL(cudaMemcpy2DToArray, _ptds, (cudaArray_t, to), (size_t, x), (size_t, y),
                    (const void *, from), (size_t, pitch), (size_t, width), (size_t, height),
                    (enum cudaMemcpyKind, kind)) {
    return copy_rows(in_array(to, x, y), in_memory(from, pitch), width, height, kind, TIMING_NOW);
}

RUNTIME_STREAM_CALL(cudaMemcpy2DToArrayAsync, _ptsz, (cudaArray_t, to), (size_t, x), (size_t, y),
                    (const void *, from), (size_t, pitch), (size_t, width), (size_t, height),
                    (enum cudaMemcpyKind, kind), (cudaStream_t, stream)) {
    return copy_rows(in_array(to, x, y), in_memory(from, pitch), width, height, kind,
                     timing_queued(stream));
}

RUNTIME_STREAM_CALL(cudaMemcpy2DFromArray, _ptds, (void *, to), (size_t, pitch),
                    (cudaArray_const_t, from), (size_t, x), (size_t, y), (size_t, width),
                    (size_t, height), (enum cudaMemcpyKind, kind)) {
    return copy_rows(in_memory(to, pitch), in_array(from, x, y), width, height, kind, TIMING_NOW);
}

RUNTIME_STREAM_CALL(cudaMemcpy2DFromArrayAsync, _ptsz, (void *, to), (size_t, pitch),
                    (cudaArray_const_t, from), (size_t, x), (size_t, y), (size_t, width),
                    (size_t, height), (enum cudaMemcpyKind, kind), (cudaStream_t, stream)) {
    return copy_rows(in_memory(to, pitch), in_array(from, x, y), width, height, kind,
                     timing_queued(stream));
}

RUNTIME_STREAM_CALL(cudaMemcpy2DArrayToArray, _ptds, (cudaArray_t, to), (size_t, to_x),
                    (size_t, to_y), (cudaArray_const_t, from), (size_t, from_x), (size_t, from_y),
                    (size_t, width), (size_t, height), (enum cudaMemcpyKind, kind)) {
    return copy_rows(in_array(to, to_x, to_y), in_array(from, from_x, from_y), width, height, kind,
                     TIMING_NOW);
}

/* The older array copies treat an array as its rows end to end: the rest of one row, some whole
 * rows, and the start of another. */
static int copy_flat(struct side array, const void *memory, size_t size, bool to_array,
                     enum cudaMemcpyKind kind, struct timing timing) {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    size_t row_size;
    TRY(cuArray3DGetDescriptor(&shape, (CUarray)array.array));
    TRY(runtime_array_element_size(array.array, &row_size));
    row_size *= shape.Width;
    REQUIRE(array.position.x < row_size);
    for (size_t done = 0; done < size;) {
        size_t width = row_size - array.position.x, left = size - done;
        size_t height = array.position.x || left < row_size ? 1 : left / row_size;
        width = width < left ? width : left;
        struct side linear = in_memory((void *)((uintptr_t)memory + done), row_size);
        TRY(copy_rows(to_array ? array : linear, to_array ? linear : array, width, height, kind,
                      timing));
        done += width * height;
        array.position = (struct cudaPos){0, array.position.y + height, 0};
    }
    return 0;
}

RUNTIME_STREAM_CALL(cudaMemcpyToArray, _ptds, (cudaArray_t, to), (size_t, x), (size_t, y),
                    (const void *, from), (size_t, size), (enum cudaMemcpyKind, kind)) {
    return copy_flat(in_array(to, x, y), from, size, true, kind, TIMING_NOW);
}

RUNTIME_STREAM_CALL(cudaMemcpyToArrayAsync, _ptsz, (cudaArray_t, to), (size_t, x), (size_t, y),
                    (const void *, from), (size_t, size), (enum cudaMemcpyKind, kind),
                    (cudaStream_t, stream)) {
    return copy_flat(in_array(to, x, y), from, size, true, kind, timing_queued(stream));
}

RUNTIME_STREAM_CALL(cudaMemcpyFromArray, _ptds, (void *, to), (cudaArray_const_t, from),
                    (size_t, x), (size_t, y), (size_t, size), (enum cudaMemcpyKind, kind)) {
    return copy_flat(in_array(from, x, y), to, size, false, kind, TIMING_NOW);
}

RUNTIME_STREAM_CALL(cudaMemcpyFromArrayAsync, _ptsz, (void *, to), (cudaArray_const_t, from),
                    (size_t, x), (size_t, y), (size_t, size), (enum cudaMemcpyKind, kind),
                    (cudaStream_t, stream)) {
    return copy_flat(in_array(from, x, y), to, size, false, kind, timing_queued(stream));
}
