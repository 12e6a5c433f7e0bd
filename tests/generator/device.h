/* What a running program has made, and the calls by which it submits work. */
#pragma once

#include "program.h"

#include <cuda.h>

#define MUST(call) must((call), #call)

void must(CUresult result, const char *call);

extern struct device {
    const struct program *program;
    CUcontext context;
    CUfunction kernels[2]; /* The second accumulates. */
    CUmemoryPool pool;
    CUevent events[EVENTS];
    uint32_t *buffers[MOST_BUFFERS];
    CUdeviceptr reserved;
    size_t granule, granules_mapped;
} device;

/* ---- device_work.c ---- */

void device_start(const struct program *program, buffer_words *buffers);
void device_end(buffer_words *buffers);

/* Calls the function from one that is named for the work, such as work_0x2a, so that a finding's
 * stack says which work it means. */
void as_work(int work, void (*function)(const struct work *work, void *data), void *data);
void submit_work(int work, CUstream stream);

struct kernel_arguments {
    CUdeviceptr to, from;
    uint32_t numbers[6];
    void *pointers[8];
};

/* The parameters point into `arguments`. */
CUDA_KERNEL_NODE_PARAMS kernel_parameters(const struct work *work,
                                          struct kernel_arguments *arguments);
CUDA_MEMCPY3D copy_parameters(const struct work *work);
CUDA_MEMSET_NODE_PARAMS fill_parameters(const struct work *work);
CUDA_HOST_NODE_PARAMS host_parameters(const struct work *work);

/* ---- device_graphs.c ---- */

/* For INSTANTIATE and the actions after it. */
void graphs_act(const struct action *action, CUstream stream);
void graphs_end(void);
