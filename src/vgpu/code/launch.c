/* The launch calls: a card's checks, and gathering the arguments. */
#include "vgpu/code/launch.h"

#include "vgpu/graph/graph.h"

/* Of the calls from before cuLaunchKernel. */
enum { LEGACY_ARGUMENT_LIMIT = 4096 };

static CUresult check_shape(const struct vgpu_launch_request *request,
                            const struct function *function, uint64_t *resident_blocks) {
    struct profile_kernel needs = vgpu_function_needs(function);
    const uint32_t *grid = request->grid, *block = request->block;
    enum profile_misfit misfit =
        profile_check_launch(vgpu.profile, &needs, grid, block, request->dynamic_shared_size, NULL);
    REQUIRE_OR(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, misfit != PROFILE_REGISTERS);
    REQUIRE(misfit == PROFILE_FITS);
    *resident_blocks = (uint64_t)vgpu.profile->multiprocessors *
                       profile_occupancy(vgpu.profile, &needs, block[0] * block[1] * block[2],
                                         request->dynamic_shared_size);
    if (request->cooperative) {
        REQUIRE_OR(CUDA_ERROR_NOT_SUPPORTED, DEVICE_ATTRIBUTE(COOPERATIVE_LAUNCH));
        REQUIRE_OR(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
                   (uint64_t)grid[0] * grid[1] * grid[2] <= *resident_blocks);
    }
    return CUDA_SUCCESS;
}

static CUresult gather_buffer(void **extra, const struct kernel_facts *facts, uint8_t *arguments) {
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        REQUIRE(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER ||
                extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else
            size = extra[1];
    }
    REQUIRE(!size || peek_readable(size, 1));
    if (facts->parameter_count == 0 && (!size || *size == 0))
        return CUDA_SUCCESS;
    REQUIRE_HOST(buffer);
    REQUIRE(size && *size);
    REQUIRE_OR(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, *size <= facts->parameter_size);
    memcpy(arguments, buffer, *size);
    return CUDA_SUCCESS;
}

static CUresult gather(const struct vgpu_launch_request *request, const struct kernel_facts *facts,
                       uint8_t *arguments) {
    if (request->extra && request->extra[0] != CU_LAUNCH_PARAM_END) {
        REQUIRE(!request->parameters);
        return gather_buffer(request->extra, facts, arguments);
    }
    REQUIRE(request->parameters || facts->parameter_count == 0);
    for (uint32_t i = 0; i < facts->parameter_count; i++) {
        struct cubin_parameter parameter = facts->parameters[i];
        if (i == 0 || !peek_is_same_page(request->parameters[i], request->parameters[i - 1]))
            REQUIRE_HOST(request->parameters[i]);
        REQUIRE_OR(CUDA_ERROR_INVALID_IMAGE,
                   (uint64_t)parameter.offset + parameter.size <= facts->parameter_size);
        memcpy(arguments + parameter.offset, request->parameters[i], parameter.size);
    }
    return CUDA_SUCCESS;
}

static CUresult make_runnable(struct function *function) {
    struct vgpu_program *program = function->module->program;
    if (!function->ptx) {
        const struct ptx_module *ptx = vgpu_code_ptx(program->code);
        const struct ptx_function *kernel =
            ptx ? ptx_find_function(ptx, function->facts.name) : NULL;
        if (!kernel || !kernel->is_defined ||
            kernel->parameter_size != function->facts.parameter_size)
            return vgpu_code_lacks_ptx(program->code, function->facts.name);
        function->ptx = kernel;
    }
    return vgpu_program_prepare(program);
}

static CUresult fill_launch(const struct vgpu_launch_request *request, struct function *function,
                            struct vgpu_launch *launch) {
    TRY(check_shape(request, function, &launch->resident_blocks));
    TRY(gather(request, &function->facts, launch->arguments));
    TRY(make_runnable(function));
    memcpy(launch->grid, request->grid, sizeof request->grid);
    TRY(vgpu_launch_set_cluster(launch, function, request->cluster));
    /* A kernel with more than a thread may have fails once it runs. */
    struct vgpu_context *context = function->module->object.context;
    uint32_t local_size = function->facts.local_size;
    if (context && local_size > context->limits[CU_LIMIT_STACK_SIZE] &&
        local_size <= MAX_STACK_SIZE)
        TRY(vgpu_set_stack_size(context, local_size));
    launch->references = 1;
    launch->function = HANDLE_OF(function);
    launch->cooperative = request->cooperative;
    launch->program = function->module->program;
    launch->program->references++;
    launch->kernel = function->ptx;
    launch->dynamic_shared_size = request->dynamic_shared_size;
    memcpy(launch->block, request->block, sizeof request->block);
    return CUDA_SUCCESS;
}

CUresult vgpu_launch_create(const struct vgpu_launch_request *request, struct vgpu_context *context,
                            struct vgpu_launch **result) {
    struct function *function;
    TRY(vgpu_function(request->function, context, &function));
    REQUIRE_HANDLE(!context || function->module->object.context == context);
    struct vgpu_launch *launch = heap_allocate(sizeof *launch + function->facts.parameter_size);
    CUresult error = fill_launch(request, function, launch);
    if (error) {
        free(launch);
        return error;
    }
    *result = launch;
    return CUDA_SUCCESS;
}

void vgpu_launch_retain(struct vgpu_launch *launch) {
    launch->references++;
}

void vgpu_launch_release(struct vgpu_launch *launch) {
    if (--launch->references)
        return;
    vgpu_program_release(launch->program);
    free(launch);
}

static CUresult submit(struct vgpu_launch_request request, CUstream handle, struct vgpu_job *job,
                       bool *is_accepted) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    struct operation operation = {
        .kind = OPERATION_LAUNCH, .job = stream->capture ? NULL : job, .is_accepted = is_accepted};
    CUresult error = vgpu_launch_create(&request, stream->queue.context, &operation.launch);
    if (error)
        return vgpu_capture_fail(stream, error);
    error = vgpu_submit(stream, &operation);
    vgpu_launch_release(operation.launch);
    return error;
}

CUresult vgpu_cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                             CUstream stream, void **parameters, void **extra) {
    struct vgpu_launch_request request = {
        function,      {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, parameters,
        .extra = extra};
    return submit(request, stream, NULL, NULL);
}

CUresult vgpu_cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                        unsigned grid_z, unsigned block_x, unsigned block_y,
                                        unsigned block_z, unsigned shared, CUstream stream,
                                        void **parameters) {
    struct vgpu_launch_request request = {
        function,   {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared,
        parameters, .cooperative = true};
    return submit(request, stream, NULL, NULL);
}

/* Attributes that are not named here are hints about speed. */
CUresult vgpu_launch(const CUlaunchConfig *config, CUfunction function, void **parameters,
                     void **extra, struct vgpu_job *job, bool *is_accepted) {
    *is_accepted = false;
    ENTER(NEEDS_TURN);
    REQUIRE(config && (!config->numAttrs || peek_readable(config->attrs, 1)));
    struct vgpu_launch_request request = {
        .function = function,
        .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
        .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
        .dynamic_shared_size = config->sharedMemBytes,
        .parameters = parameters,
        .extra = extra,
    };
    CUevent event = NULL;
    for (unsigned i = 0; i < config->numAttrs; i++) {
        CUlaunchAttributeID id = config->attrs[i].id;
        const CUlaunchAttributeValue *value = &config->attrs[i].value;
        REQUIRE((unsigned)id <= CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING);
        if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            request.cooperative = value->cooperative;
        else if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
            event = value->programmaticEvent.event;
        else if (id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            event = value->launchCompletionEvent.event;
        else if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(request.cluster, &value->clusterDim, sizeof request.cluster);
    }
    TRY(submit(request, config->hStream, job, is_accepted));
    return event ? vgpu_cuEventRecord(event, config->hStream) : CUDA_SUCCESS;
}

CUresult vgpu_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                               void **extra) {
    return vgpu_launch(config, function, parameters, extra, NULL, &(bool){0});
}

/* ---- The calls from before cuLaunchKernel, which keep the launch in the function ---- */

CUresult vgpu_cuFuncSetBlockShape(CUfunction handle, int x, int y, int z) {
    ENTER(NEEDS_TURN);
    struct function *function;
    TRY(vgpu_function(handle, NULL, &function));
    uint32_t block[3] = {x, y, z}, grid[3] = {1, 1, 1};
    REQUIRE(profile_check_launch(vgpu.profile, &(struct profile_kernel){0}, grid, block, 0, NULL) ==
            PROFILE_FITS);
    memcpy(function->block, block, sizeof block);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuFuncSetSharedSize(CUfunction handle, unsigned size) {
    ENTER(NEEDS_TURN);
    struct function *function;
    TRY(vgpu_function(handle, NULL, &function));
    function->dynamic_shared_size = size;
    return CUDA_SUCCESS;
}

static CUresult find_with_arguments(CUfunction handle, struct function **function) {
    TRY(vgpu_function(handle, NULL, function));
    if (!(*function)->arguments)
        (*function)->arguments = heap_allocate(LEGACY_ARGUMENT_LIMIT);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuParamSetSize(CUfunction handle, unsigned size) {
    ENTER(NEEDS_TURN);
    struct function *function;
    TRY(find_with_arguments(handle, &function));
    REQUIRE(size <= LEGACY_ARGUMENT_LIMIT);
    function->argument_size = size;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuParamSetv(CUfunction handle, int offset, void *bytes, unsigned size) {
    ENTER(NEEDS_TURN);
    struct function *function;
    TRY(find_with_arguments(handle, &function));
    REQUIRE_HOST(bytes);
    REQUIRE(offset >= 0 && (uint64_t)offset + size <= LEGACY_ARGUMENT_LIMIT);
    memcpy(function->arguments + offset, bytes, size);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuParamSeti(CUfunction function, int offset, unsigned value) {
    return vgpu_cuParamSetv(function, offset, &value, sizeof value);
}

CUresult vgpu_cuParamSetf(CUfunction function, int offset, float value) {
    return vgpu_cuParamSetv(function, offset, &value, sizeof value);
}

CUresult vgpu_cuLaunchGridAsync(CUfunction handle, int width, int height, CUstream stream) {
    ENTER(NEEDS_TURN);
    struct function *function;
    TRY(find_with_arguments(handle, &function));
    size_t size = function->argument_size;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, function->arguments,
                     CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    const uint32_t *block = function->block;
    return vgpu_cuLaunchKernel(handle, width, height, 1, block[0], block[1], block[2],
                               function->dynamic_shared_size, stream, NULL, extra);
}

CUresult vgpu_cuLaunchGrid(CUfunction function, int width, int height) {
    return vgpu_cuLaunchGridAsync(function, width, height, NULL);
}

CUresult vgpu_cuLaunch(CUfunction function) {
    return vgpu_cuLaunchGrid(function, 1, 1);
}
