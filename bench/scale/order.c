/* Jobs that the host does not wait for, so that the race check has all of their work in hand. */
#include "jobs.h"

#include "base/heap.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

enum { SLICE = 128 }; /* What a small launch writes. */

static CUstream create_stream(void) {
    CUstream stream;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static CUevent create_event(void) {
    CUevent event;
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

static CUdeviceptr allocate_bytes(size_t size) {
    CUdeviceptr address;
    OK(cuMemAlloc(&address, size));
    return address;
}

void order_slices(size_t count) {
    CUfunction kernel = load_small_kernel();
    CUstream streams[] = {create_stream(), create_stream()};
    CUdeviceptr out = allocate_bytes(count * SLICE);
    for (size_t i = 0; i < count; i++)
        launch_small(kernel, out + i * SLICE, streams[i % 2]);
}

/* Every column's extent overlaps every other's. */
void order_columns(size_t count) {
    enum { ROWS = 16 };
    CUstream streams[] = {create_stream(), create_stream()};
    CUdeviceptr matrix = allocate_bytes(ROWS * count * 4);
    for (size_t i = 0; i < count; i++)
        OK(cuMemsetD2D32Async(matrix + 4 * i, 4 * count, 0, 1, ROWS, streams[i % 2]));
}

/* Each append is one byte, so that copying does not outweigh the check. */
void order_growing_reads(size_t count) {
    CUstream writer = create_stream(), reader = create_stream();
    CUevent written = create_event();
    CUdeviceptr log = allocate_bytes(count), copy = allocate_bytes(count);
    for (size_t i = 0; i < count; i++) {
        OK(cuMemsetD8Async(log + i, 1, 1, writer));
        OK(cuEventRecord(written, writer));
        OK(cuStreamWaitEvent(reader, written, 0));
        OK(cuMemcpyDtoDAsync(copy, log, i + 1, reader));
    }
}

static void await_release(void *is_released) {
    while (!*(atomic_bool *)is_released)
        usleep(1000);
}

static atomic_bool is_released;

void order_callbacks(size_t count) {
    CUfunction kernel = load_small_kernel();
    CUstream stream = create_stream();
    CUdeviceptr out = allocate();
    for (size_t i = 0; i < count; i++) {
        OK(cuLaunchHostFunc(stream, await_release, &is_released));
        launch_small(kernel, out, stream);
    }
    is_released = true;
}

void order_held_streams(size_t count) {
    CUfunction kernel = load_small_kernel();
    CUstream first = create_stream(), *streams = HEAP_ARRAY(CUstream, count);
    CUevent released = create_event();
    CUdeviceptr out = allocate_bytes(count * SLICE);
    OK(cuLaunchHostFunc(first, await_release, &is_released));
    OK(cuEventRecord(released, first));
    for (size_t i = 0; i < count; i++) {
        OK(cuStreamWaitEvent(streams[i] = create_stream(), released, 0));
        launch_small(kernel, out + i * SLICE, streams[i]);
    }
    is_released = true;
    for (size_t i = 0; i < count; i++)
        OK(cuStreamSynchronize(streams[i]));
    free((void *)streams);
}

/* Each stream gets all its turns before the other, so the first waits for writes that come later.
 */
void order_values(size_t count) {
    CUdeviceptr out = allocate(), *flags;
    OK(cuMemAllocHost((void **)&flags, 2 * sizeof *flags));
    flags[0] = flags[1] = 0;
    for (unsigned side = 0; side < 2; side++) {
        CUstream stream = create_stream();
        for (unsigned turn = 1; turn <= count / 2; turn++) {
            OK(cuStreamWaitValue32(stream, (CUdeviceptr)&flags[side], turn - side, 0));
            OK(cuMemsetD8Async(out, side, SLICE, stream));
            OK(cuStreamWriteValue32(stream, (CUdeviceptr)&flags[!side], turn, 0));
        }
    }
}

void order_captured_forks(size_t count) {
    CUfunction kernel = load_small_kernel();
    CUstream origin = create_stream(), *forks = HEAP_ARRAY(CUstream, count);
    CUevent event = create_event();
    CUdeviceptr out = allocate_bytes(count * SLICE);
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuEventRecord(event, origin));
    for (size_t i = 0; i < count; i++) {
        OK(cuStreamWaitEvent(forks[i] = create_stream(), event, 0));
        launch_small(kernel, out + i * SLICE, forks[i]);
    }
    for (size_t i = 0; i < count; i++) {
        OK(cuEventRecord(event, forks[i]));
        OK(cuStreamWaitEvent(origin, event, 0));
    }
    launch_small(kernel, out, origin);
    OK(cuStreamEndCapture(origin, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < 3; i++)
        OK(cuGraphLaunch(executable, origin));
    free((void *)forks);
}

void order_graphs(size_t count) {
    CUfunction kernel = load_small_kernel();
    CUstream stream = create_stream();
    CUdeviceptr out = allocate();
    for (size_t i = 0; i < count; i++) {
        CUgraph graph;
        CUgraphExec executable;
        OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        launch_small(kernel, out, stream);
        OK(cuStreamEndCapture(stream, &graph));
        OK(cuGraphInstantiate(&executable, graph, 0));
        OK(cuGraphLaunch(executable, stream));
    }
}
