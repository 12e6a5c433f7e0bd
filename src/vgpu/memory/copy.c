/* The many spellings of a copy, each turned into the general one. */
#include "vgpu/graph/graph.h"

static CUresult copy_3d(const CUDA_MEMCPY3D *parameters, CUstream handle, bool waits) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    struct operation operation = {.kind = OPERATION_COPY};
    TRY(vgpu_copy_prepare(parameters, &operation.copy.prepared));
    TRY(vgpu_check_awake(stream, operation.copy.prepared.to.address));
    TRY(vgpu_check_awake(stream, operation.copy.prepared.from.address));
    operation.copy.parameters = *parameters;
    /* The program may reuse pageable memory as soon as the call returns. */
    bool pageable = operation.copy.prepared.to.pageable || operation.copy.prepared.from.pageable;
    if (waits)
        TRY(vgpu_capture_forbid(stream));
    if (waits || (pageable && !stream->capture))
        return vgpu_submit_and_wait(stream, &operation);
    return vgpu_submit(stream, &operation);
}

/* One end of a copy of plain bytes. */
struct copy_end {
    CUmemorytype type;
    uint64_t pointer;
    CUarray array;
    size_t offset;
};

static struct copy_end on_host(const void *pointer) {
    return (struct copy_end){.type = CU_MEMORYTYPE_HOST, .pointer = (uint64_t)pointer};
}

static struct copy_end on_device(CUdeviceptr address) {
    return (struct copy_end){.type = CU_MEMORYTYPE_DEVICE, .pointer = address};
}

static struct copy_end anywhere(CUdeviceptr address) {
    return (struct copy_end){.type = CU_MEMORYTYPE_UNIFIED, .pointer = address};
}

static struct copy_end in_array(CUarray array, size_t offset) {
    return (struct copy_end){.type = CU_MEMORYTYPE_ARRAY, .array = array, .offset = offset};
}

static CUresult copy_1d(struct copy_end to, struct copy_end from, size_t size, CUstream stream,
                        bool waits) {
    CUDA_MEMCPY3D parameters = {
        .srcXInBytes = from.offset,
        .srcMemoryType = from.type,
        .srcHost = (const void *)from.pointer,
        .srcDevice = from.pointer,
        .srcArray = from.array,
        .dstXInBytes = to.offset,
        .dstMemoryType = to.type,
        .dstHost = (void *)to.pointer,
        .dstDevice = to.pointer,
        .dstArray = to.array,
        .WidthInBytes = size,
        .Height = 1,
        .Depth = 1,
    };
    return copy_3d(&parameters, stream, waits);
}

static CUresult copy_2d(const CUDA_MEMCPY2D *flat, CUstream stream, bool waits) {
    REQUIRE(flat);
    CUDA_MEMCPY3D parameters = {
        .srcXInBytes = flat->srcXInBytes,
        .srcY = flat->srcY,
        .srcMemoryType = flat->srcMemoryType,
        .srcHost = flat->srcHost,
        .srcDevice = flat->srcDevice,
        .srcArray = flat->srcArray,
        .srcPitch = flat->srcPitch,
        .dstXInBytes = flat->dstXInBytes,
        .dstY = flat->dstY,
        .dstMemoryType = flat->dstMemoryType,
        .dstHost = flat->dstHost,
        .dstDevice = flat->dstDevice,
        .dstArray = flat->dstArray,
        .dstPitch = flat->dstPitch,
        .WidthInBytes = flat->WidthInBytes,
        .Height = flat->Height,
        .Depth = 1,
    };
    return copy_3d(&parameters, stream, waits);
}

static CUresult check_contexts(CUcontext to, CUcontext from) {
    ENTER(NEEDS_INIT);
    struct vgpu_context *context;
    TRY(vgpu_context(to, &context));
    return vgpu_context(from, &context);
}

static CUresult copy_1d_peer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                             CUcontext from_context, size_t size, CUstream stream, bool waits) {
    TRY(check_contexts(to_context, from_context));
    return copy_1d(on_device(to), on_device(from), size, stream, waits);
}

static CUresult copy_3d_peer(const CUDA_MEMCPY3D_PEER *peer, CUstream stream, bool waits) {
    REQUIRE(peer);
    TRY(check_contexts(peer->dstContext, peer->srcContext));
    /* The two differ only in that the contexts stand where the reserved fields do. */
    CUDA_MEMCPY3D parameters;
    _Static_assert(sizeof parameters == sizeof *peer, "the layouts must agree");
    memcpy(&parameters, peer, sizeof parameters);
    parameters.reserved0 = parameters.reserved1 = NULL;
    return copy_3d(&parameters, stream, waits);
}

SYNCHRONOUS_CALL(cuMemcpy, (CUdeviceptr to, CUdeviceptr from, size_t size),
                 copy_1d(anywhere(to), anywhere(from), size, stream, true))

CUresult vgpu_cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return copy_1d(anywhere(to), anywhere(from), size, stream, false);
}

SYNCHRONOUS_CALL(cuMemcpyHtoD_v2, (CUdeviceptr to, const void *from, size_t size),
                 copy_1d(on_device(to), on_host(from), size, stream, true))

CUresult vgpu_cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    return copy_1d(on_device(to), on_host(from), size, stream, false);
}

SYNCHRONOUS_CALL(cuMemcpyDtoH_v2, (void *to, CUdeviceptr from, size_t size),
                 copy_1d(on_host(to), on_device(from), size, stream, true))

CUresult vgpu_cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    return copy_1d(on_host(to), on_device(from), size, stream, false);
}

SYNCHRONOUS_CALL(cuMemcpyDtoD_v2, (CUdeviceptr to, CUdeviceptr from, size_t size),
                 copy_1d(on_device(to), on_device(from), size, stream, true))

CUresult vgpu_cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return copy_1d(on_device(to), on_device(from), size, stream, false);
}

SYNCHRONOUS_CALL(cuMemcpyHtoA_v2, (CUarray to, size_t to_offset, const void *from, size_t size),
                 copy_1d(in_array(to, to_offset), on_host(from), size, stream, true))

CUresult vgpu_cuMemcpyHtoAAsync_v2(CUarray to, size_t to_offset, const void *from, size_t size,
                                   CUstream stream) {
    return copy_1d(in_array(to, to_offset), on_host(from), size, stream, false);
}

SYNCHRONOUS_CALL(cuMemcpyAtoH_v2, (void *to, CUarray from, size_t from_offset, size_t size),
                 copy_1d(on_host(to), in_array(from, from_offset), size, stream, true))

CUresult vgpu_cuMemcpyAtoHAsync_v2(void *to, CUarray from, size_t from_offset, size_t size,
                                   CUstream stream) {
    return copy_1d(on_host(to), in_array(from, from_offset), size, stream, false);
}

SYNCHRONOUS_CALL(cuMemcpyDtoA_v2, (CUarray to, size_t to_offset, CUdeviceptr from, size_t size),
                 copy_1d(in_array(to, to_offset), on_device(from), size, stream, true))

SYNCHRONOUS_CALL(cuMemcpyAtoD_v2, (CUdeviceptr to, CUarray from, size_t from_offset, size_t size),
                 copy_1d(on_device(to), in_array(from, from_offset), size, stream, true))

SYNCHRONOUS_CALL(cuMemcpyAtoA_v2,
                 (CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size),
                 copy_1d(in_array(to, to_offset), in_array(from, from_offset), size, stream, true))

SYNCHRONOUS_CALL(cuMemcpyPeer,
                 (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                  size_t size),
                 copy_1d_peer(to, to_context, from, from_context, size, stream, true))

SYNCHRONOUS_CALL(cuMemcpy2D_v2, (const CUDA_MEMCPY2D *parameters),
                 copy_2d(parameters, stream, true))

SYNCHRONOUS_CALL(cuMemcpy3D_v2, (const CUDA_MEMCPY3D *parameters),
                 copy_3d(parameters, stream, true))

SYNCHRONOUS_CALL(cuMemcpy3DPeer, (const CUDA_MEMCPY3D_PEER *parameters),
                 copy_3d_peer(parameters, stream, true))

CUresult vgpu_cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                                CUcontext from_context, size_t size, CUstream stream) {
    return copy_1d_peer(to, to_context, from, from_context, size, stream, false);
}

CUresult vgpu_cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *parameters, CUstream stream) {
    return copy_2d(parameters, stream, false);
}

CUresult vgpu_cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *parameters, CUstream stream) {
    return copy_3d(parameters, stream, false);
}

CUresult vgpu_cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *parameters, CUstream stream) {
    return copy_3d_peer(parameters, stream, false);
}

CUresult vgpu_cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                                 CUmemcpyAttributes *attributes, size_t *attribute_starts,
                                 size_t attribute_count, size_t *failed, CUstream stream) {
    if (failed)
        *failed = SIZE_MAX;
    REQUIRE(to && from && sizes && count && attributes && attribute_starts && attribute_count);
    REQUIRE(stream && stream != CU_STREAM_LEGACY);
    for (size_t i = 0; i < count; i++) {
        CUresult error = vgpu_cuMemcpyAsync(to[i], from[i], sizes[i], stream);
        if (error && failed)
            *failed = i;
        TRY(error);
    }
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemcpyBatchAsync_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                                    CUmemcpyAttributes *attributes, size_t *attribute_starts,
                                    size_t attribute_count, CUstream stream) {
    return vgpu_cuMemcpyBatchAsync(to, from, sizes, count, attributes, attribute_starts,
                                   attribute_count, NULL, stream);
}
