/* Every call that launches a kernel, turned into one request. */
#include "base/heap.h"
#include "driver/launch.h"
#include "driver/work.h"
#include "host/peek.h"

#include <string.h>

CUresult on_cuLaunchKernel(struct call *call, CUfunction function, unsigned grid_x, unsigned grid_y,
                           unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                           unsigned shared_size, CUstream stream, void **parameters, void **extra) {
    struct launch_request request = {
        .form = LAUNCH_PLAIN,
        .function = function,
        .grid = {grid_x, grid_y, grid_z},
        .block = {block_x, block_y, block_z},
        .dynamic_shared_size = shared_size,
        .stream = stream,
        .parameters = parameters,
        .extra = extra,
    };
    return launch_submit(call, &request);
}

CUresult on_cuLaunchCooperativeKernel(struct call *call, CUfunction function, unsigned grid_x,
                                      unsigned grid_y, unsigned grid_z, unsigned block_x,
                                      unsigned block_y, unsigned block_z, unsigned shared_size,
                                      CUstream stream, void **parameters) {
    struct launch_request request = {
        .form = LAUNCH_COOPERATIVE,
        .function = function,
        .grid = {grid_x, grid_y, grid_z},
        .block = {block_x, block_y, block_z},
        .dynamic_shared_size = shared_size,
        .stream = stream,
        .parameters = parameters,
        .cooperative = true,
    };
    return launch_submit(call, &request);
}

/* A look at memory that is not on the stack costs a system call, and a real driver is about to
 * crash on what cannot be read. */
static bool read_given(void *to, const void *from, size_t size) {
    return backend->is_virtual || !from ? peek(to, from, size) : memcpy(to, from, size) != NULL;
}

struct launch_attributes {
    bool cooperative, may_overlap;
    uint32_t cluster[3];
    CUevent events[2]; /* That the launch records; null where it does not. */
};

static struct launch_attributes read_attributes(const CUlaunchConfig *config) {
    struct launch_attributes read = {0};
    CUlaunchAttribute attribute;
    for (unsigned i = 0; i < config->numAttrs; i++) {
        if (!read_given(&attribute, config->attrs + i, sizeof attribute))
            break;
        if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            read.cooperative = attribute.value.cooperative;
        else if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            read.may_overlap = attribute.value.programmaticStreamSerializationAllowed;
        else if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(read.cluster, &attribute.value.clusterDim, sizeof read.cluster);
        else if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
            read.events[0] = attribute.value.programmaticEvent.event;
        else if (attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            read.events[1] = attribute.value.launchCompletionEvent.event;
    }
    return read;
}

CUresult on_cuLaunchKernelEx(struct call *call, const CUlaunchConfig *given, CUfunction function,
                             void **parameters, void **extra) {
    CUlaunchConfig config;
    if (!read_given(&config, given, sizeof config))
        return FORWARD(call, cuLaunchKernelEx, given, function, parameters, extra);
    config.hStream = call_stream(call, config.hStream);
    struct launch_attributes attributes = read_attributes(&config);
    struct launch_request request = {
        .form = LAUNCH_EXTENDED,
        .function = function,
        .grid = {config.gridDimX, config.gridDimY, config.gridDimZ},
        .block = {config.blockDimX, config.blockDimY, config.blockDimZ},
        .dynamic_shared_size = config.sharedMemBytes,
        .stream = config.hStream,
        .parameters = parameters,
        .extra = extra,
        .config = &config,
        .cluster = {attributes.cluster[0], attributes.cluster[1], attributes.cluster[2]},
        .cooperative = attributes.cooperative,
        .may_overlap = attributes.may_overlap,
    };
    if (call->is_brief && (attributes.events[0] || attributes.events[1]))
        return CUDA_ERROR_NOT_READY;
    if (launch_submit(call, &request) != CUDA_SUCCESS)
        return call->result;
    /* Such an event may fire before the kernel ends, but is counted as following all of it. */
    for (size_t i = 0; i < COUNT_OF(attributes.events); i++)
        if (attributes.events[i])
            work_submit(call, config.hStream,
                        work_of_event(WORK_RECORD_EVENT, attributes.events[i]));
    return call->result;
}
