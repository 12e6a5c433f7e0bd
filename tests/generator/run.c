/* Performs a program's actions, each on its thread. */
#include "device.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 50, GATE_MICROSECONDS = 3000 };

static CUstream streams[STREAMS];
/* Each action has a flag of its own on each side. */
static _Atomic uint64_t *host_flags;
static CUdeviceptr device_flags;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static bool has_returned[MOST_ACTIONS];

/* ---- Actions ---- */

static void create_stream(int stream) {
    unsigned flags = stream >= FIRST_NON_BLOCKING ? CU_STREAM_NON_BLOCKING : 0;
    MUST(cuStreamCreate(&streams[stream], flags));
}

static void raise_flag(void *flag) {
    *(_Atomic uint64_t *)flag = 1;
}

static void raise_flag_with_status(CUstream stream, CUresult status, void *flag) {
    raise_flag(flag);
}

static void *raise_flag_soon(void *flag) {
    usleep(GATE_MICROSECONDS);
    raise_flag(flag);
    return NULL;
}

static void await_flag(const _Atomic uint64_t *flag) {
    while (!*flag)
        usleep(POLL_MICROSECONDS);
}

static CUdeviceptr flag_of(int write) {
    bool on_host = flag_is_on_host(&device.program->actions[write]);
    return (on_host ? (CUdeviceptr)host_flags : device_flags) + write * sizeof(uint64_t);
}

#define POLL(call)                                        \
    do {                                                  \
        CUresult answer;                                  \
        while ((answer = (call)) == CUDA_ERROR_NOT_READY) \
            usleep(POLL_MICROSECONDS);                    \
        must(answer, #call);                              \
    } while (0)

static void make_host_wait(const struct action *action, CUstream stream, _Atomic uint64_t *flag) {
    bool other_way = action->variant & 2;
    uint32_t word;
    if (action->kind == HOST_WAITS_FOR_EVENT) {
        CUevent event = device.events[action->subject];
        POLL(other_way ? cuEventQuery(event) : cuEventSynchronize(event));
    } else if (action->kind == HOST_WAITS_FOR_STREAM) {
        POLL(other_way ? cuStreamQuery(stream) : cuStreamSynchronize(stream));
    } else if (action->kind == HOST_WAITS_FOR_CONTEXT) {
        MUST(cuCtxSynchronize());
    } else if (action->kind == HOST_WAITS_FOR_COPY) {
        MUST(cuMemcpyDtoH(&word, device_flags + MOST_ACTIONS * sizeof(uint64_t), sizeof word));
    } else if (action->kind == HOST_WAITS_FOR_CALLBACK) {
        MUST(other_way ? cuStreamAddCallback(stream, raise_flag_with_status, flag, 0)
                       : cuLaunchHostFunc(stream, raise_flag, flag));
        await_flag(flag);
    } else {
        MUST(cuStreamWriteValue32(stream, (CUdeviceptr)flag, 1, 0));
        await_flag(flag);
    }
}

static void perform(int index) {
    const struct action *action = &device.program->actions[index];
    CUstream stream = action->stream == NO_STREAM ? NULL : streams[action->stream];
    unsigned condition = action->variant & 4 ? CU_STREAM_WAIT_VALUE_EQ : CU_STREAM_WAIT_VALUE_GEQ;
    bool is_wide = action->variant & 2;
    CUdeviceptr spare;
    pthread_t timer;
    switch (action->kind) {
    case WORK:
        submit_work(action->subject, stream);
        break;
    case RECORD:
        MUST(cuEventRecord(device.events[action->subject], stream));
        break;
    case WAIT_FOR_EVENT:
        MUST(cuStreamWaitEvent(stream, device.events[action->subject], 0));
        break;
    case WRITE_VALUE:
        MUST(is_wide ? cuStreamWriteValue64(stream, flag_of(index), 1, 0)
                     : cuStreamWriteValue32(stream, flag_of(index), 1, 0));
        break;
    case WAIT_FOR_VALUE:
        MUST(is_wide ? cuStreamWaitValue64(stream, flag_of(action->subject), 1, condition)
                     : cuStreamWaitValue32(stream, flag_of(action->subject), 1, condition));
        break;
    case GATE:
        MUST(pthread_create(&timer, NULL, raise_flag_soon, &host_flags[index]) ||
             pthread_detach(timer));
        MUST(cuStreamWaitValue32(stream, (CUdeviceptr)&host_flags[index], 1, condition));
        break;
    case PREFETCH:
        for (int i = 0; i < device.program->buffer_count; i++)
            if (device.program->buffers[i].memory == MANAGED)
                MUST(cuMemPrefetchAsync((CUdeviceptr)device.buffers[i], sizeof(buffer_words),
                                        (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE}, 0, stream));
        break;
    case FREE_SPARE:
        MUST(cuMemAlloc(&spare, 1));
        MUST(cuMemFree(spare));
        break;
    case RENEW_STREAM:
        MUST(cuStreamDestroy(stream));
        create_stream(action->stream);
        break;
    case RENEW_EVENT:
        MUST(cuEventDestroy(device.events[action->subject]));
        MUST(cuEventCreate(&device.events[action->subject], 0));
        break;
    case HAND_OVER:
        break;
    default:
        if (action->kind < ORDERING_KINDS)
            make_host_wait(action, stream, &host_flags[index]);
        else
            graphs_act(action, stream);
    }
}

/* ---- Threads ---- */

static void wait_for_earlier(int index, uint64_t uses) {
    pthread_mutex_lock(&lock);
    for (int i = 0; i < index; i++)
        while (device.program->actions[i].uses & uses && !has_returned[i])
            pthread_cond_wait(&progress, &lock);
    pthread_mutex_unlock(&lock);
}

/* A thread lasts to the end, since its own stream goes with it. */
static void *run_thread(void *thread) {
    const struct program *program = device.program;
    MUST(cuCtxSetCurrent(device.context));
    for (int i = 0; i < program->action_count; i++) {
        if (program->actions[i].thread != (intptr_t)thread)
            continue;
        wait_for_earlier(i, program->takes_turns ? USES_ALL : program->actions[i].uses);
        perform(i);
        pthread_mutex_lock(&lock);
        has_returned[i] = true;
        pthread_cond_broadcast(&progress);
        pthread_mutex_unlock(&lock);
    }
    wait_for_earlier(program->action_count, USES_ALL);
    return NULL;
}

void run(const struct program *program, buffer_words *buffers) {
    const size_t flag_bytes = (MOST_ACTIONS + 1) * sizeof(uint64_t);
    pthread_t threads[THREADS];
    device_start(program, buffers);
    MUST(cuMemAllocHost((void **)&host_flags, flag_bytes));
    memset((void *)host_flags, 0, flag_bytes);
    MUST(cuMemAlloc(&device_flags, flag_bytes));
    MUST(cuMemsetD8(device_flags, 0, flag_bytes));
    for (int i = FIRST_PER_THREAD; i < STREAMS; i++) {
        if (i < FIRST_BLOCKING)
            streams[i] = CU_STREAM_PER_THREAD;
        else
            create_stream(i);
    }
    MUST(cuCtxSynchronize());

    for (intptr_t i = 1; i < THREADS; i++)
        MUST(pthread_create(&threads[i], NULL, run_thread, (void *)i));
    run_thread(0);
    MUST(cuCtxSynchronize());
    for (int i = 1; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    graphs_end();
    device_end(buffers);
    MUST(cuMemFreeHost((void *)host_flags));
    MUST(cuMemFree(device_flags));
}
