/* Calls that copy and fill memory. Each is put as a `struct copy`, checked, and submitted as work.
 */
#include "base/heap.h"
#include "base/settings.h"
#include "checks/calls/copy.h"
#include "checks/kernel/held_nans.h"
#include "checks/operator/surveys.h"
#include "checks/order/order.h"
#include "checks/outputs/fetches.h"
#include "checks/outputs/types.h"
#include "checks/wording/wording.h"
#include "driver/intercept.h"
#include "driver/launch_runs.h"
#include "driver/work.h"
#include "host/peek.h"

static bool is_on_device(const struct copy_side *side) {
    const struct allocation *allocation = allocation_at(side->address);
    return side->space == COPY_NOWHERE ||
           (allocation && !allocation->freed_at && allocation_is_on_device(allocation));
}

static bool is_pageable(const struct copy_side *side) {
    const struct allocation *allocation = allocation_at(side->address);
    return (side->space == COPY_HOST || side->space == COPY_EITHER) &&
           (!allocation || allocation->freed_at);
}

static bool is_on_host(const struct copy_side *side) {
    const struct allocation *allocation = allocation_at(side->address);
    return is_pageable(side) || (allocation && (allocation->kind == ALLOCATION_PINNED ||
                                                allocation->kind == ALLOCATION_REGISTERED));
}

/* A plain copy from pageable memory may return while its last bytes are still on their way. That
 * is counted as a wait too: the gap is not one that programs allow for, or are seen to fall into.
 */
static bool host_waits_for(const struct copy *copy) {
    if (copy->is_async)
        return is_pageable(&copy->to) || (!is_on_device(&copy->to) && is_pageable(&copy->from)) ||
               (is_on_host(&copy->to) && is_on_host(&copy->from));
    return !is_on_device(&copy->to) || !is_on_device(&copy->from);
}

/* The program can ask for this of one allocation, or of a context. */
static bool is_made_synchronous(const struct copy *copy) {
    unsigned flags = 0, to = 0, from = 0;
    BACKEND(cuCtxGetFlags)(&flags);
    BACKEND(cuPointerGetAttribute)(&to, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, copy->to.address);
    if (!copy->is_fill)
        BACKEND(cuPointerGetAttribute)(&from, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, copy->from.address);
    return to || from || flags & CU_CTX_SYNC_MEMOPS;
}

static struct context *context_of(const struct copy_side *side) {
    const struct allocation *allocation = allocation_at(side->address);
    return allocation && allocation_is_on_device(allocation) ? allocation->context : NULL;
}

static struct work *work_of_copies(struct call *call) {
    return order_wants_spans() ? work_create(WORK_COPY, wording_call(call), call)
                               : work_create(WORK_COPY, NULL, NULL);
}

/* A plain copy between contexts takes turns with all the work of both, and of the current one. */
static void submit_between_contexts(struct call *call, const struct copy *copy, struct work *work) {
    const struct context *contexts[] = {context_of(&copy->to), context_of(&copy->from),
                                        context_current()};
    uint64_t event = handle_next_serial();
    for (size_t i = 0; i < COUNT_OF(contexts); i++) {
        order_context_records(contexts[i], event);
        work_submit(call, NULL, work_of_own_event(WORK_WAIT_FOR_EVENT, event));
    }
    work_submit(call, NULL, work);
    work_submit(call, NULL, work_of_own_event(WORK_RECORD_EVENT, event));
    for (size_t i = 0; i < COUNT_OF(contexts); i++)
        order_context_waits(contexts[i], event);
    order_event_ends(event);
}

static void submit(struct call *call, const struct copy *copy) {
    struct work *work = work_of_copies(call);
    bool is_checked = order_wants_spans();
    if (is_checked)
        copy_add_spans(copy, work);
    const struct context *to = is_checked && !copy->is_async ? context_of(&copy->to) : NULL;
    const struct context *from = to ? context_of(&copy->from) : NULL;
    if (from && (from != to || copy->is_peer))
        submit_between_contexts(call, copy, work);
    else
        work_submit(call, copy->stream, work);
    if (host_waits_for(copy) || (is_checked && !copy->is_async && is_made_synchronous(copy)))
        work_note_stream_wait(call, copy->stream);
}

static void follow_contents(struct call *call, const struct copy *copy, bool is_wrong) {
    if (!(settings_get()->checks & CHECK_INIT) ||
        stream_is_capturing(call_stream(call, copy->stream)))
        return;
    if (backend->note_copy)
        backend->note_copy(copy);
    if (is_wrong)
        return;
    /* Findings about the kernels before it come first, and may account for what it finds. */
    work_collect(call->has_waited ? BACKEND_WAITED : BACKEND_NOT_WAITED);
    fetches_check(call, copy);
    enum api_id id = api_entries[call->id].handled;
    if (id == API_cuMemsetD8_v2 || id == API_cuMemsetD8Async)
        types_note_fill(call, copy, (uint8_t)call->arguments[1]);
}

static void follow_nans(struct call *call, const struct copy *copy) {
    if (stream_is_capturing(call_stream(call, copy->stream)))
        return;
    bool has_arrived = !copy->is_fill && is_on_host(&copy->to) && host_waits_for(copy) &&
                       copy->height * copy->depth == 1 && !order_has_held_streams();
    if (has_arrived)
        surveys_note_copy(copy->from.address, copy->width, (const char *)copy->to.address);
    else if (copy->is_fill || is_on_host(&copy->from))
        surveys_note_copy(copy->to.address, copy->width, NULL);
    held_nans_note_copy(copy, has_arrived);
}

static CUresult finish(struct call *call) {
    const struct copy *copy = call->copy;
    call->bytes = copy->width * copy->height * copy->depth;
    bool is_sound = !(call->bytes && copy_check(call, NULL)) && call->result == CUDA_SUCCESS;
    call->keeps_epoch = is_sound && copy->is_async &&
                        launch_run_goes_on(call_stream(call, copy->stream)) &&
                        !host_waits_for(copy);
    if (call->result == CUDA_SUCCESS && call->bytes && !call->keeps_epoch)
        submit(call, copy);
    if (call->result == CUDA_SUCCESS && call->bytes)
        follow_contents(call, copy, !is_sound);
    if (is_sound && call->bytes && settings_get()->checks & CHECK_NUMBERS)
        follow_nans(call, copy);
    call->described = true;
    call->copy = NULL;
    return call->result;
}

/* The back end may crash on the copy, and the crash is then explained from `call->copy`. */
#define COPY(symbol, description, ...)    \
    const struct copy copy = description; \
    call->copy = &copy;                   \
    FORWARD(call, symbol, __VA_ARGS__);   \
    return finish(call)

#define HOST(pointer) ((struct copy_side){.space = COPY_HOST, .address = (uintptr_t)(pointer)})
#define DEVICE(pointer) ((struct copy_side){.space = COPY_DEVICE, .address = (pointer)})
#define EITHER(pointer) ((struct copy_side){.space = COPY_EITHER, .address = (pointer)})
#define ARRAY ((struct copy_side){.space = COPY_NOWHERE})

static struct copy linear(struct copy_side to, struct copy_side from, size_t size) {
    return (struct copy){.to = to, .from = from, .width = size, .height = 1, .depth = 1};
}

static struct copy on(CUstream stream, struct copy copy) {
    copy.is_async = true;
    copy.stream = stream;
    return copy;
}

static struct copy between_peers(struct copy copy) {
    copy.is_peer = true;
    return copy;
}

/* ---- In one dimension ---- */

#define LINEAR_HANDLERS(plain, async, to_type, to_side, from_type, from_side)               \
    CUresult on_##plain(struct call *call, to_type to, from_type from, size_t size) {       \
        COPY(plain, linear(to_side(to), from_side(from), size), to, from, size);            \
    }                                                                                       \
    CUresult on_##async(struct call *call, to_type to, from_type from, size_t size,         \
                        CUstream stream) {                                                  \
        COPY(async, on(stream, linear(to_side(to), from_side(from), size)), to, from, size, \
             stream);                                                                       \
    }

LINEAR_HANDLERS(cuMemcpy, cuMemcpyAsync, CUdeviceptr, EITHER, CUdeviceptr, EITHER)
LINEAR_HANDLERS(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, CUdeviceptr, DEVICE, const void *, HOST)
LINEAR_HANDLERS(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, void *, HOST, CUdeviceptr, DEVICE)
LINEAR_HANDLERS(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, CUdeviceptr, DEVICE, CUdeviceptr, DEVICE)

CUresult on_cuMemcpyPeer(struct call *call, CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                         CUcontext from_context, size_t size) {
    COPY(cuMemcpyPeer, between_peers(linear(DEVICE(to), DEVICE(from), size)), to, to_context, from,
         from_context, size);
}

CUresult on_cuMemcpyPeerAsync(struct call *call, CUdeviceptr to, CUcontext to_context,
                              CUdeviceptr from, CUcontext from_context, size_t size,
                              CUstream stream) {
    COPY(cuMemcpyPeerAsync, on(stream, linear(DEVICE(to), DEVICE(from), size)), to, to_context,
         from, from_context, size, stream);
}

CUresult on_cuMemcpyHtoA_v2(struct call *call, CUarray to, size_t offset, const void *from,
                            size_t size) {
    COPY(cuMemcpyHtoA_v2, linear(ARRAY, HOST(from), size), to, offset, from, size);
}

CUresult on_cuMemcpyAtoH_v2(struct call *call, void *to, CUarray from, size_t offset, size_t size) {
    COPY(cuMemcpyAtoH_v2, linear(HOST(to), ARRAY, size), to, from, offset, size);
}

CUresult on_cuMemcpyDtoA_v2(struct call *call, CUarray to, size_t offset, CUdeviceptr from,
                            size_t size) {
    COPY(cuMemcpyDtoA_v2, linear(ARRAY, DEVICE(from), size), to, offset, from, size);
}

CUresult on_cuMemcpyAtoD_v2(struct call *call, CUdeviceptr to, CUarray from, size_t offset,
                            size_t size) {
    COPY(cuMemcpyAtoD_v2, linear(DEVICE(to), ARRAY, size), to, from, offset, size);
}

CUresult on_cuMemcpyAtoA_v2(struct call *call, CUarray to, size_t to_offset, CUarray from,
                            size_t from_offset, size_t size) {
    COPY(cuMemcpyAtoA_v2, linear(ARRAY, ARRAY, size), to, to_offset, from, from_offset, size);
}

CUresult on_cuMemcpyHtoAAsync_v2(struct call *call, CUarray to, size_t offset, const void *from,
                                 size_t size, CUstream stream) {
    COPY(cuMemcpyHtoAAsync_v2, on(stream, linear(ARRAY, HOST(from), size)), to, offset, from, size,
         stream);
}

CUresult on_cuMemcpyAtoHAsync_v2(struct call *call, void *to, CUarray from, size_t offset,
                                 size_t size, CUstream stream) {
    COPY(cuMemcpyAtoHAsync_v2, on(stream, linear(HOST(to), ARRAY, size)), to, from, offset, size,
         stream);
}

/* ---- In two and three ---- */

/* Parameters that cannot be read give an empty copy. */
static struct copy in_2d(const CUDA_MEMCPY2D *parameters) {
    CUDA_MEMCPY2D given;
    if (!peek(&given, parameters, sizeof given))
        return (struct copy){0};
#define SAME(field) .field = given.field
    return copy_from_3d(&(CUDA_MEMCPY3D){
        SAME(srcXInBytes), SAME(srcY), SAME(srcMemoryType), SAME(srcHost), SAME(srcDevice),
        SAME(srcArray), SAME(srcPitch), SAME(dstXInBytes), SAME(dstY), SAME(dstMemoryType),
        SAME(dstHost), SAME(dstDevice), SAME(dstArray), SAME(dstPitch), SAME(WidthInBytes),
        SAME(Height), .Depth = 1});
#undef SAME
}

/* CUDA_MEMCPY3D_PEER has the same layout, with contexts in the reserved fields. */
static struct copy in_3d(const void *parameters) {
    CUDA_MEMCPY3D given;
    return peek(&given, parameters, sizeof given) ? copy_from_3d(&given) : (struct copy){0};
}

static struct copy peers_in_3d(const void *parameters) {
    return between_peers(in_3d(parameters));
}

#define SHAPED_HANDLERS(plain, async, type, describe)                                 \
    CUresult on_##plain(struct call *call, const type *parameters) {                  \
        COPY(plain, describe(parameters), parameters);                                \
    }                                                                                 \
    CUresult on_##async(struct call *call, const type *parameters, CUstream stream) { \
        COPY(async, on(stream, describe(parameters)), parameters, stream);            \
    }

SHAPED_HANDLERS(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, CUDA_MEMCPY2D, in_2d)
SHAPED_HANDLERS(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, CUDA_MEMCPY3D, in_3d)
SHAPED_HANDLERS(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, CUDA_MEMCPY3D_PEER, peers_in_3d)

CUresult on_cuMemcpy2DUnaligned_v2(struct call *call, const CUDA_MEMCPY2D *parameters) {
    return on_cuMemcpy2D_v2(call, parameters);
}

/* ---- Fills ---- */

#define FILL_HANDLERS(bits, type)                                                                 \
    CUresult on_cuMemsetD##bits##_v2(struct call *call, CUdeviceptr to, type value, size_t n) {   \
        COPY(cuMemsetD##bits##_v2, copy_of_fill(to, 0, n * sizeof value, 1), to, value, n);       \
    }                                                                                             \
    CUresult on_cuMemsetD##bits##Async(struct call *call, CUdeviceptr to, type value, size_t n,   \
                                       CUstream stream) {                                         \
        COPY(cuMemsetD##bits##Async, on(stream, copy_of_fill(to, 0, n * sizeof value, 1)), to,    \
             value, n, stream);                                                                   \
    }                                                                                             \
    CUresult on_cuMemsetD2D##bits##_v2(struct call *call, CUdeviceptr to, size_t pitch,           \
                                       type value, size_t width, size_t height) {                 \
        COPY(cuMemsetD2D##bits##_v2, copy_of_fill(to, pitch, width * sizeof value, height), to,   \
             pitch, value, width, height);                                                        \
    }                                                                                             \
    CUresult on_cuMemsetD2D##bits##Async(struct call *call, CUdeviceptr to, size_t pitch,         \
                                         type value, size_t width, size_t height,                 \
                                         CUstream stream) {                                       \
        COPY(cuMemsetD2D##bits##Async,                                                            \
             on(stream, copy_of_fill(to, pitch, width * sizeof value, height)), to, pitch, value, \
             width, height, stream);                                                              \
    }

FILL_HANDLERS(8, unsigned char)
FILL_HANDLERS(16, unsigned short)
FILL_HANDLERS(32, unsigned)
