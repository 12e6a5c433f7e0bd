#include "device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A card may hold the last row of a 2D call to its whole pitch, so allocations have room after. */
enum { BYTES = sizeof(buffer_words), ROOM = 2 * BYTES, BLOCK = 64 };

struct device device;

void must(CUresult result, const char *call) {
    if (result == CUDA_SUCCESS)
        return;
    printf("%s failed with %d\n", call, result);
    _exit(1);
}

/* to[y * to_pitch + x * to_step] = from[y * from_pitch + x * from_step] * 3 + value */
#define KERNEL_TEXT(name, before_store)                                                \
    ".visible .entry " name "(.param .u64 to, .param .u64 from, .param .u32 width,\n"  \
    "  .param .u32 to_step, .param .u32 to_pitch, .param .u32 from_step,\n"            \
    "  .param .u32 from_pitch, .param .u32 value) {\n"                                 \
    ".reg .pred %p; .reg .b32 %x, %y, %a, %b, %word; .reg .b64 %to, %from, %offset;\n" \
    "mov.u32 %a, %ctaid.x; mov.u32 %b, %ntid.x; mov.u32 %x, %tid.x;\n"                 \
    "mad.lo.s32 %x, %a, %b, %x; mov.u32 %y, %ctaid.y;\n"                               \
    "ld.param.u32 %a, [width]; setp.ge.u32 %p, %x, %a; @%p bra END;\n" ADDRESS("to")   \
        ADDRESS("from") "ld.global.u32 %word, [%from]; ld.param.u32 %a, [value];\n"    \
                        "mad.lo.s32 %word, %word, 3, %a;\n" before_store               \
                        "st.global.u32 [%to], %word;\nEND: ret;\n}\n"
#define ADDRESS(side)                                                \
    "ld.param.u64 %" side ", [" side "];\n"                          \
    "cvta.to.global.u64 %" side ", %" side ";\n"                     \
    "ld.param.u32 %a, [" side "_pitch]; mul.lo.s32 %a, %a, %y;\n"    \
    "ld.param.u32 %b, [" side "_step]; mad.lo.s32 %a, %b, %x, %a;\n" \
    "mul.wide.u32 %offset, %a, 4; add.s64 %" side ", %" side ", %offset;\n"

static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n" KERNEL_TEXT("store", "")
    KERNEL_TEXT("accumulate", "ld.global.u32 %a, [%to]; add.s32 %word, %word, %a;\n");

/* ---- Memory ---- */

static const CUmemLocation on_device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};

static CUdeviceptr address_of(const struct region *region) {
    return (CUdeviceptr)(device.buffers[region->buffer] + region->first);
}

static uint32_t *allocate(enum memory memory) {
    CUdeviceptr address = 0;
    void *host = NULL;
    if (memory == DEVICE)
        MUST(cuMemAlloc(&address, ROOM));
    else if (memory == MANAGED)
        MUST(cuMemAllocManaged(&address, ROOM, CU_MEM_ATTACH_GLOBAL));
    else if (memory == PINNED)
        MUST(cuMemAllocHost(&host, ROOM));
    else if (memory == REGISTERED || memory == PAGEABLE)
        host = aligned_alloc(BYTES, ROOM);
    if (memory == REGISTERED)
        MUST(cuMemHostRegister(host, ROOM, CU_MEMHOSTREGISTER_DEVICEMAP));
    return host ? host : (uint32_t *)address;
}

static void release(enum memory memory, uint32_t *buffer) {
    if (memory == DEVICE || memory == MANAGED || memory == POOLED)
        MUST(cuMemFree((CUdeviceptr)buffer));
    if (memory == PINNED)
        MUST(cuMemFreeHost(buffer));
    if (memory == REGISTERED)
        MUST(cuMemHostUnregister(buffer));
    if (memory == REGISTERED || memory == PAGEABLE)
        free(buffer);
}

/* Each buffer after the first lies across the seam between the new granule and the one before. */
static uint32_t *map_granule(void) {
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = on_device};
    CUmemAccessDesc access = {on_device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory;
    if (!device.reserved) {
        MUST(cuMemGetAllocationGranularity(&device.granule, &kind, 0));
        MUST(cuMemAddressReserve(&device.reserved, MOST_GRANULES * device.granule, 0, 0, 0));
    }
    CUdeviceptr start = device.reserved + device.granules_mapped++ * device.granule;
    MUST(cuMemCreate(&memory, device.granule, &kind, 0));
    MUST(cuMemMap(start, device.granule, 0, memory, 0));
    MUST(cuMemSetAccess(start, device.granule, &access, 1));
    MUST(cuMemRelease(memory));
    return (uint32_t *)(start == device.reserved ? start : start - BYTES / 2);
}

void device_start(const struct program *program, buffer_words *buffers) {
    CUmodule module;
    CUmemPoolProps pool = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = on_device};
    device.program = program;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&device.context, 0));
    MUST(cuCtxSetCurrent(device.context));
    MUST(cuModuleLoadData(&module, ptx));
    MUST(cuModuleGetFunction(&device.kernels[0], module, "store"));
    MUST(cuModuleGetFunction(&device.kernels[1], module, "accumulate"));
    MUST(cuMemPoolCreate(&device.pool, &pool));
    for (int i = 0; i < EVENTS; i++)
        MUST(cuEventCreate(&device.events[i], 0));
    for (int i = 0; i < program->buffer_count; i++) {
        enum memory memory = program->buffers[i].memory;
        device.buffers[i] = allocate(memory);
        if (memory == DEVICE)
            MUST(cuMemcpyHtoD((CUdeviceptr)device.buffers[i], buffers[i], BYTES));
        else if (memory >= MANAGED)
            memcpy(device.buffers[i], buffers[i], BYTES);
    }
}

void device_end(buffer_words *buffers) {
    const struct program *program = device.program;
    for (int i = 0; i < program->buffer_count; i++) {
        enum memory memory = program->buffers[i].memory;
        if (program->buffers[i].is_freed)
            continue;
        if (memory < MANAGED)
            MUST(cuMemcpyDtoH(buffers[i], (CUdeviceptr)device.buffers[i], BYTES));
        else
            memcpy(buffers[i], device.buffers[i], BYTES);
        release(memory, device.buffers[i]);
    }
    for (size_t i = 0; i < device.granules_mapped; i++)
        MUST(cuMemUnmap(device.reserved + i * device.granule, device.granule));
    if (device.reserved)
        MUST(cuMemAddressFree(device.reserved, MOST_GRANULES * device.granule));
}

/* ---- Parameters ---- */

CUDA_KERNEL_NODE_PARAMS kernel_parameters(const struct work *work,
                                          struct kernel_arguments *arguments) {
    const struct region *to = &work->parts[0].to, *from = &work->parts[0].from;
    *arguments = (struct kernel_arguments){
        address_of(to),
        address_of(from),
        {to->width, to->step, to->pitch, from->step, from->pitch, work->value},
        {&arguments->to, &arguments->from}};
    for (int i = 0; i < 6; i++)
        arguments->pointers[2 + i] = &arguments->numbers[i];
    return (CUDA_KERNEL_NODE_PARAMS){device.kernels[work->accumulates],
                                     (to->width + BLOCK - 1) / BLOCK,
                                     to->rows,
                                     1,
                                     BLOCK,
                                     1,
                                     1,
                                     .kernelParams = arguments->pointers};
}

static CUmemorytype type_of(const struct region *region) {
    enum memory memory = device.program->buffers[region->buffer].memory;
    return memory > MANAGED    ? CU_MEMORYTYPE_HOST
           : memory == MANAGED ? CU_MEMORYTYPE_UNIFIED
                               : CU_MEMORYTYPE_DEVICE;
}

#define COPY_SIDE(side, region)                                              \
    .side##MemoryType = type_of(region), .side##Device = address_of(region), \
    .side##Host = (void *)address_of(region),                                \
    .side##Pitch = 4 * (size_t)((region)->rows > 1 ? (region)->pitch : (region)->width)
#define COPY_SHAPE(part)                                        \
    COPY_SIDE(dst, &(part)->to), COPY_SIDE(src, &(part)->from), \
        .WidthInBytes = 4 * (size_t)(part)->to.width, .Height = (part)->to.rows

CUDA_MEMCPY3D copy_parameters(const struct work *work) {
    size_t rows = work->parts[0].to.rows;
    return (CUDA_MEMCPY3D){COPY_SHAPE(work->parts), .Depth = 1, .srcHeight = rows,
                           .dstHeight = rows};
}

CUDA_MEMSET_NODE_PARAMS fill_parameters(const struct work *work) {
    const struct region *to = &work->parts[0].to;
    unsigned size = work->variant % 4 == 1 ? 1 : work->variant % 4 == 2 ? 2 : 4;
    return (CUDA_MEMSET_NODE_PARAMS){
        address_of(to), 4 * (size_t)to->pitch,        work->value >> (32 - 8 * size),
        size,           4 * (size_t)to->width / size, to->rows};
}

static void run_on_host(void *work) {
    bytes_apply(work, device.buffers);
}

CUDA_HOST_NODE_PARAMS host_parameters(const struct work *work) {
    return (CUDA_HOST_NODE_PARAMS){run_on_host, (void *)work};
}

/* ---- Submitting ---- */

static void launch(const struct work *work, CUstream stream) {
    struct kernel_arguments arguments;
    CUDA_KERNEL_NODE_PARAMS kernel = kernel_parameters(work, &arguments);
    CUlaunchConfig config = {kernel.gridDimX, kernel.gridDimY, 1, BLOCK, 1, 1, 0, stream};
    if (work->variant & 4)
        MUST(cuLaunchKernelEx(&config, kernel.func, kernel.kernelParams, NULL));
    else
        MUST(cuLaunchKernel(kernel.func, kernel.gridDimX, kernel.gridDimY, 1, BLOCK, 1, 1, 0,
                            stream, kernel.kernelParams, NULL));
}

/* Makes the plain call or the asynchronous one. */
#define EITHER(call, ...) \
    MUST(work->is_plain ? call(__VA_ARGS__) : call##Async(__VA_ARGS__, stream))

static void copy(const struct work *work, CUstream stream) {
    CUDA_MEMCPY3D shaped = copy_parameters(work);
    CUdeviceptr to = shaped.dstDevice, from = shaped.srcDevice;
    size_t size = shaped.WidthInBytes;
    if (shaped.Height > 1 && work->variant & 4)
        EITHER(cuMemcpy3D, &shaped);
    else if (shaped.Height > 1)
        EITHER(cuMemcpy2D, &(CUDA_MEMCPY2D){COPY_SHAPE(work->parts)});
    else if (work->variant & 4)
        EITHER(cuMemcpy, to, from, size);
    else if (shaped.dstMemoryType == CU_MEMORYTYPE_HOST)
        EITHER(cuMemcpyDtoH, (void *)to, from, size);
    else if (shaped.srcMemoryType == CU_MEMORYTYPE_HOST)
        EITHER(cuMemcpyHtoD, to, (void *)from, size);
    else
        EITHER(cuMemcpyDtoD, to, from, size);
}

static void copy_batch(const struct work *work, CUstream stream) {
    CUdeviceptr to[MOST_PARTS], from[MOST_PARTS];
    size_t sizes[MOST_PARTS], first = 0;
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    for (int i = 0; i < work->part_count; i++) {
        to[i] = address_of(&work->parts[i].to);
        from[i] = address_of(&work->parts[i].from);
        sizes[i] = 4 * (size_t)work->parts[i].to.width;
    }
    MUST(cuMemcpyBatchAsync(to, from, sizes, work->part_count, &attributes, &first, 1, stream));
}

#define FILL_WITH(bits)                                                                       \
    if (fill.elementSize * 8 == (bits) && fill.height > 1)                                    \
        EITHER(cuMemsetD2D##bits, fill.dst, fill.pitch, fill.value, fill.width, fill.height); \
    else if (fill.elementSize * 8 == (bits))                                                  \
    EITHER(cuMemsetD##bits, fill.dst, fill.value, fill.width)

static void fill_words(const struct work *work, CUstream stream) {
    CUDA_MEMSET_NODE_PARAMS fill = fill_parameters(work);
    FILL_WITH(8);
    FILL_WITH(16);
    FILL_WITH(32);
}

static void submit(const struct work *work, void *stream) {
    uint32_t **buffer = &device.buffers[work->parts[0].to.buffer];
    CUdeviceptr address;
    switch (work->kind) {
    case KERNEL:
        launch(work, stream);
        break;
    case COPY:
        copy(work, stream);
        break;
    case BATCH:
        copy_batch(work, stream);
        break;
    case FILL:
        fill_words(work, stream);
        break;
    case CALLBACK:
        MUST(cuLaunchHostFunc(stream, run_on_host, (void *)work));
        break;
    case HOST_CODE:
        run_on_host((void *)work);
        break;
    case ALLOCATE:
        MUST(work->variant & 4 ? cuMemAllocFromPoolAsync(&address, ROOM, device.pool, stream)
                               : cuMemAllocAsync(&address, ROOM, stream));
        *buffer = (uint32_t *)address;
        break;
    case FREE:
        MUST(cuMemFreeAsync((CUdeviceptr)*buffer, stream));
        break;
    case MAP:
        *buffer = map_granule();
        break;
    }
}

void submit_work(int work, CUstream stream) {
    as_work(work, submit, stream);
}

/* ---- Names ---- */

#define SIXTEEN(each, high)                                                                 \
    each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5)     \
        each(high##6) each(high##7) each(high##8) each(high##9) each(high##a) each(high##b) \
            each(high##c) each(high##d) each(high##e) each(high##f)
#define FOUR_ROWS(each, a, b, c, d) \
    SIXTEEN(each, a) SIXTEEN(each, b) SIXTEEN(each, c) SIXTEEN(each, d)
#define EVERY_WORK(each)                \
    FOUR_ROWS(each, 0x0, 0x1, 0x2, 0x3) \
    FOUR_ROWS(each, 0x4, 0x5, 0x6, 0x7) \
    FOUR_ROWS(each, 0x8, 0x9, 0xa, 0xb) FOUR_ROWS(each, 0xc, 0xd, 0xe, 0xf)

typedef void work_function(const struct work *work, void *data);

/* The empty statement keeps the call from becoming a jump, which would leave no frame. */
#define DEFINE_NAME(number)                                          \
    static void work_##number(work_function *function, void *data) { \
        function(&device.program->works[number], data);              \
        __asm__ volatile("");                                        \
    }
#define LIST_NAME(number) work_##number,

EVERY_WORK(DEFINE_NAME)

void as_work(int work, work_function *function, void *data) {
    static void (*const names[MOST_WORKS])(work_function *, void *) = {EVERY_WORK(LIST_NAME)};
    names[work](function, data);
}
