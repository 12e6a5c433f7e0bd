/* The life of contexts, and each thread's stack of them. */
#include "vgpu/core/core.h"

#include "vgpu/work/work.h"

#include <pthread.h>
#include <stdio.h>

static const struct object_type context_type;

static _Thread_local struct vgpu_thread *this_thread;
static pthread_key_t thread_key;

static void end_thread(void *argument) {
    struct vgpu_thread *thread = argument;
    CUresult entered = vgpu_enter(NEEDS_TURN);
    for (size_t i = 0; !entered && i < thread->streams.capacity; i++)
        if (thread->streams.slots[i].value)
            vgpu_cuStreamDestroy_v2(thread->streams.slots[i].value);
    vgpu_leave(&entered);
    map_free(&thread->streams);
    VECTOR_FREE(&thread->contexts);
    free(thread->refusal.name);
    free(thread->refusal.detail);
    free(thread);
    this_thread = NULL;
}

static void create_thread_key(void) {
    pthread_key_create(&thread_key, end_thread);
}

struct vgpu_thread *vgpu_thread(void) {
    if (!this_thread) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, create_thread_key);
        this_thread = HEAP_NEW(struct vgpu_thread);
        pthread_setspecific(thread_key, this_thread);
    }
    return this_thread;
}

struct vgpu_context *vgpu_current(void) {
    return this_thread && this_thread->contexts.count ? VECTOR_LAST(&this_thread->contexts) : NULL;
}

CUresult vgpu_context(CUcontext handle, struct vgpu_context **context) {
    *context = handle ? vgpu_object_find(&context_type, handle) : vgpu_current();
    REQUIRE_OR(CUDA_ERROR_INVALID_CONTEXT, *context);
    return (*context)->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult vgpu_check_current(void) {
    struct vgpu_context *context;
    TRY(vgpu_context(NULL, &context));
    return context->sticky_error;
}

static void flush_text(struct text *held, FILE *file) {
    if (held->length == 0)
        return;
    struct text text = *held;
    *held = (struct text){0};
    unsigned depth = vgpu_step_aside();
    fwrite(text.bytes, 1, text.length, file);
    fflush(file);
    vgpu_step_back(depth);
    text_free(&text);
}

void vgpu_flush_output(struct vgpu_context *context) {
    flush_text(&context->output, stdout);
    flush_text(&context->error_output, stderr);
}

static struct vgpu_context *create(struct device *device) {
    struct vgpu_context *context = vgpu_object_create(&context_type, sizeof *context, NULL);
    context->device = device;
    return context;
}

static void activate(struct vgpu_context *context) {
    context->active = true;

#ifdef CUWHY_TEST_SWITCHES
    context->plain = string_equals(getenv("CUWHY_PLAIN"), "1");
#endif
    context->id = ++vgpu.last_id;
    context->sticky_error = CUDA_SUCCESS;
    context->cache_config = CU_FUNC_CACHE_PREFER_NONE;
    context->shared_config = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
    static const size_t limits[CU_LIMIT_MAX] = {
        [CU_LIMIT_STACK_SIZE] = 1024,
        [CU_LIMIT_PRINTF_FIFO_SIZE] = 8650752,
        [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20,
        [CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2,
        [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
        [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64,
    };
    memcpy(context->limits, limits, sizeof limits);
    context->limits[CU_LIMIT_PERSISTING_L2_CACHE_SIZE] =
        (size_t)DEVICE_ATTRIBUTE(L2_CACHE_SIZE) / 16 * 3;
    context->limits[CU_LIMIT_SHMEM_SIZE] = vgpu.profile->shared_per_block_opt_in;
    context->legacy_stream = HANDLE_OF(vgpu_stream_create(context, CU_STREAM_DEFAULT));
}

static void deactivate(struct vgpu_context *context) {
    vgpu_drain_context(context);
    while (context->objects)
        vgpu_object_destroy(context->objects);
    map_free(&context->peers);
    vgpu_set_stack_size(context, 0);

    context->active = false;
}

static bool flags_are_valid(unsigned flags) {
    return !(flags & ~CU_CTX_FLAGS_MASK) && __builtin_popcount(flags & CU_CTX_SCHED_MASK) <= 1;
}

/* ---- Primary contexts ---- */

static CUresult find_primary(CUdevice ordinal, struct vgpu_context **context) {
    struct device *device;
    TRY(vgpu_device(ordinal, &device));
    if (!device->primary)
        device->primary = create(device);
    *context = device->primary;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device) {
    ENTER(NEEDS_INIT);
    REQUIRE(handle);
    struct vgpu_context *context;
    TRY(find_primary(device, &context));
    if (!context->active) {
        TRY(context->device->fault);
        activate(context);
    }
    context->references++;
    *handle = HANDLE_OF(context);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    ENTER(NEEDS_TURN);
    struct vgpu_context *context;
    TRY(find_primary(device, &context));
    REQUIRE_OR(CUDA_ERROR_INVALID_CONTEXT, context->references);
    if (--context->references == 0)
        deactivate(context);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuDevicePrimaryCtxReset_v2(CUdevice device) {
    ENTER(NEEDS_TURN);
    struct vgpu_context *context;
    TRY(find_primary(device, &context));
    deactivate(context);
    context->flags = 0;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
    ENTER(NEEDS_INIT);
    struct vgpu_context *context;
    TRY(find_primary(device, &context));
    REQUIRE(flags_are_valid(flags) && !(flags & CU_CTX_MAP_HOST));
    context->flags = flags;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    ENTER(NEEDS_INIT);
    REQUIRE(flags && active);
    struct vgpu_context *context;
    TRY(find_primary(device, &context));
    *flags = context->flags;
    *active = context->active;
    return CUDA_SUCCESS;
}

/* ---- Contexts of the program's own ---- */

CUresult vgpu_cuCtxCreate_v2(CUcontext *handle, unsigned flags, CUdevice ordinal) {
    ENTER(NEEDS_INIT);
    REQUIRE(handle && flags_are_valid(flags));
    struct device *device;
    TRY(vgpu_device(ordinal, &device));
    TRY(device->fault);
    struct vgpu_context *context = create(device);
    activate(context);
    context->flags = flags;
    context->references = 1;
    *handle = HANDLE_OF(context);
    return vgpu_cuCtxPushCurrent_v2(*handle);
}

CUresult vgpu_cuCtxCreate_v3(CUcontext *handle, CUexecAffinityParam *affinity, int affinity_count,
                             unsigned flags, CUdevice device) {
    REQUIRE_OR(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, !affinity || affinity_count == 0);
    return vgpu_cuCtxCreate_v2(handle, flags, device);
}

CUresult vgpu_cuCtxCreate_v4(CUcontext *handle, CUctxCreateParams *parameters, unsigned flags,
                             CUdevice device) {
    if (!parameters)
        return vgpu_cuCtxCreate_v2(handle, flags, device);
    REQUIRE_OR(CUDA_ERROR_NOT_SUPPORTED, !parameters->cigParams);
    return vgpu_cuCtxCreate_v3(handle, parameters->execAffinityParams,
                               parameters->numExecAffinityParams, flags, device);
}

CUresult vgpu_cuCtxDestroy_v2(CUcontext handle) {
    ENTER(NEEDS_TURN);
    REQUIRE(handle);
    struct vgpu_context *context;
    TRY(vgpu_context(handle, &context));
    REQUIRE_OR(CUDA_ERROR_INVALID_CONTEXT, context != context->device->primary);
    deactivate(context);
    return vgpu_current() == context ? vgpu_cuCtxPopCurrent_v2(NULL) : CUDA_SUCCESS;
}

CUresult vgpu_cuCtxAttach(CUcontext *handle, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(handle && flags == 0);
    vgpu_current()->references++;
    *handle = HANDLE_OF(vgpu_current());
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxDetach(CUcontext handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_context *context;
    TRY(vgpu_context(NULL, &context));
    REQUIRE_OR(CUDA_ERROR_INVALID_CONTEXT, handle == HANDLE_OF(context));
    if (context == context->device->primary)
        return CUDA_SUCCESS;
    return --context->references ? CUDA_SUCCESS : vgpu_cuCtxDestroy_v2(handle);
}

/* ---- The stack ---- */

CUresult vgpu_cuCtxPushCurrent_v2(CUcontext handle) {
    ENTER(NEEDS_INIT);
    REQUIRE(handle);
    struct vgpu_context *context = vgpu_object_find(&context_type, handle);
    REQUIRE_OR(CUDA_ERROR_INVALID_CONTEXT, context);
    struct vgpu_thread *thread = vgpu_thread();
    VECTOR_PUSH(&thread->contexts, context);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxPopCurrent_v2(CUcontext *handle) {
    ENTER(NEEDS_INIT);
    REQUIRE_OR(CUDA_ERROR_INVALID_CONTEXT, vgpu_current());
    if (handle)
        *handle = HANDLE_OF(vgpu_current());
    this_thread->contexts.count--;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxSetCurrent(CUcontext handle) {
    ENTER(NEEDS_INIT);
    REQUIRE_OR(CUDA_ERROR_INVALID_CONTEXT, !handle || vgpu_object_find(&context_type, handle));
    if (vgpu_current())
        this_thread->contexts.count--;
    return handle ? vgpu_cuCtxPushCurrent_v2(handle) : CUDA_SUCCESS;
}

CUresult vgpu_cuCtxGetCurrent(CUcontext *handle) {
    ENTER(NEEDS_INIT);
    REQUIRE(handle);
    *handle = vgpu_current() ? HANDLE_OF(vgpu_current()) : NULL;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxSetFlags(unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(flags_are_valid(flags));
    vgpu_current()->flags = flags;
    return CUDA_SUCCESS;
}
