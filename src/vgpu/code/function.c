/* The attributes of functions and kernels. */
#include "vgpu/code/code.h"
#include "vgpu/code/launch.h"

static void destroy_function(struct vgpu_object *object) {
    struct function *function = (struct function *)object;
    free(function->facts.parameters);
    free(function->arguments);
}

const struct object_type vgpu_function_type = {destroy_function};

static struct function *find_function(CUfunction handle) {
    return vgpu_object_find(&vgpu_function_type, handle);
}

CUresult vgpu_function(CUfunction handle, struct vgpu_context *context,
                       struct function **function) {
    *function = find_function(handle);
    if (*function)
        return CUDA_SUCCESS;
    struct vgpu_kernel *kernel = vgpu_kernel((CUkernel)handle);
    REQUIRE_HANDLE(kernel);
    if (!context)
        TRY(vgpu_context(NULL, &context));
    return vgpu_kernel_function(kernel, context, function);
}

/* Takes a reference to the code, which holds the name. */
static CUresult hold_code(CUfunction handle, struct code **code, const char **name) {
    ENTER(NEEDS_INIT);
    const struct function *function = find_function(handle);
    const struct vgpu_kernel *kernel = vgpu_kernel((CUkernel)handle);
    REQUIRE_HANDLE(function || kernel);
    *code = function ? function->module->program->code : vgpu_kernel_code(kernel);
    *name = function ? function->facts.name : kernel->facts.name;
    (*code)->references++;
    return CUDA_SUCCESS;
}

const struct ptx_function *vgpu_kernel_ptx(CUfunction function, const struct ptx_module **module) {
    struct code *code;
    const char *name;
    if (hold_code(function, &code, &name) != CUDA_SUCCESS)
        return NULL;
    const struct ptx_module *ptx = vgpu_code_ptx_unlocked(code);
    const struct ptx_function *kernel = ptx ? ptx_find_function(ptx, name) : NULL;
    CUresult entered = vgpu_enter(NEEDS_NOTHING);
    bool is_unloaded = code->references == 1;
    vgpu_code_release(code);
    vgpu_leave(&entered);
    if (module)
        *module = is_unloaded ? NULL : ptx;
    return is_unloaded ? NULL : kernel;
}

static bool is_given(const struct function_settings *settings, CUfunction_attribute attribute) {
    return settings->given >> attribute & 1;
}

static int attribute_of(const struct kernel_facts *facts, const struct function_settings *settings,
                        CUfunction_attribute attribute) {
    if (is_given(settings, attribute))
        return settings->values[attribute];
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return (int)profile_largest_block(vgpu.profile, &facts->needs);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
        return (int)facts->needs.static_shared;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
        return (int)facts->constant_size;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
        return (int)facts->local_size;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        return (int)facts->needs.registers;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
        return (int)facts->ptx_target;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        return (int)facts->binary_target;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return (int)facts->needs.max_dynamic_shared;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return CU_SHAREDMEM_CARVEOUT_DEFAULT;
    default:
        return 0;
    }
}

int vgpu_function_setting(const struct function *function, CUfunction_attribute attribute) {
    const struct function_settings *settings = &function->settings;
    if (function->kernel && !is_given(settings, attribute))
        settings = &function->kernel->settings[function->module->object.context->device->ordinal];
    return attribute_of(&function->facts, settings, attribute);
}

struct profile_kernel vgpu_function_needs(const struct function *function) {
    struct profile_kernel needs = function->facts.needs;
    needs.max_dynamic_shared =
        vgpu_function_setting(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    int carve_out =
        vgpu_function_setting(function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
    needs.has_carve_out = carve_out != CU_SHAREDMEM_CARVEOUT_DEFAULT;
    needs.carve_out = carve_out;
    return needs;
}

static CUresult set_attribute(const struct kernel_facts *facts, struct function_settings *settings,
                              CUfunction_attribute attribute, int value) {
    REQUIRE(attribute >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
            attribute < CU_FUNC_ATTRIBUTE_MAX &&
            attribute != CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET);
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
        REQUIRE(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT && value <= 100);
    else
        REQUIRE(value >= 0);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        REQUIRE((uint64_t)value + facts->needs.static_shared <=
                vgpu.profile->shared_per_block_opt_in);
    settings->values[attribute] = value;
    settings->given |= 1u << attribute;
    return CUDA_SUCCESS;
}

static CUresult describe_parameter(const struct kernel_facts *facts, size_t index, size_t *offset,
                                   size_t *size) {
    REQUIRE(index < facts->parameter_count && offset);
    *offset = facts->parameters[index].offset;
    if (size)
        *size = facts->parameters[index].size;
    return CUDA_SUCCESS;
}

/* ---- Functions ---- */

/* A CUkernel will not do. */
static CUresult healthy_function(CUfunction handle, struct function **function) {
    *function = find_function(handle);
    REQUIRE_HANDLE(*function);
    return (*function)->module->object.context->sticky_error;
}

CUresult vgpu_cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle) {
    ENTER(NEEDS_INIT);
    struct function *function;
    TRY(healthy_function(handle, &function));
    REQUIRE(value && (unsigned)attribute < CU_FUNC_ATTRIBUTE_MAX);
    bool is_of_cluster = attribute >= CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET &&
                         attribute <= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH &&
                         DEVICE_ATTRIBUTE(CLUSTER_LAUNCH);
    *value = (is_of_cluster ? vgpu_cluster_attribute : vgpu_function_setting)(function, attribute);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
    ENTER(NEEDS_INIT);
    struct function *function;
    TRY(healthy_function(handle, &function));
    return set_attribute(&function->facts, &function->settings, attribute, value);
}

/* Functions need no loading, and have no cache or banks to configure. */
CUresult vgpu_cuFuncLoad(CUfunction handle) {
    ENTER(NEEDS_INIT);
    struct function *function;
    return healthy_function(handle, &function);
}

CUresult vgpu_cuFuncIsLoaded(CUfunctionLoadingState *state, CUfunction handle) {
    REQUIRE(state);
    TRY(vgpu_cuFuncLoad(handle));
    *state = CU_FUNCTION_LOADING_STATE_LOADED;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuFuncSetCacheConfig(CUfunction handle, CUfunc_cache config) {
    TRY(vgpu_cuFuncLoad(handle));
    REQUIRE((unsigned)config <= CU_FUNC_CACHE_PREFER_EQUAL);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuFuncSetSharedMemConfig(CUfunction handle, CUsharedconfig config) {
    TRY(vgpu_cuFuncLoad(handle));
    REQUIRE((unsigned)config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuFuncGetModule(CUmodule *module, CUfunction handle) {
    ENTER(NEEDS_INIT);
    struct function *function;
    TRY(healthy_function(handle, &function));
    REQUIRE(module);
    *module = HANDLE_OF(function->module);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuFuncGetName(const char **name, CUfunction handle) {
    ENTER(NEEDS_INIT);
    REQUIRE(name && handle);
    const struct function *function = find_function(handle);
    REQUIRE_HANDLE(function);
    *name = function->facts.name;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuFuncGetParamInfo(CUfunction handle, size_t index, size_t *offset, size_t *size) {
    ENTER(NEEDS_INIT);
    struct function *function;
    TRY(healthy_function(handle, &function));
    return describe_parameter(&function->facts, index, offset, size);
}

/* ---- Kernels ---- */

static CUresult find_kernel(CUkernel handle, CUdevice device, struct vgpu_kernel **kernel) {
    *kernel = vgpu_kernel(handle);
    REQUIRE_HANDLE(*kernel);
    return vgpu_device(device, NULL);
}

CUresult vgpu_cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel handle,
                                   CUdevice device) {
    ENTER(NEEDS_INIT);
    struct vgpu_kernel *kernel;
    TRY(find_kernel(handle, device, &kernel));
    REQUIRE(value && (unsigned)attribute < CU_FUNC_ATTRIBUTE_MAX);
    *value = attribute_of(&kernel->facts, &kernel->settings[device], attribute);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel handle,
                                   CUdevice device) {
    ENTER(NEEDS_INIT);
    struct vgpu_kernel *kernel;
    TRY(find_kernel(handle, device, &kernel));
    return set_attribute(&kernel->facts, &kernel->settings[device], attribute, value);
}

CUresult vgpu_cuKernelSetCacheConfig(CUkernel handle, CUfunc_cache config, CUdevice device) {
    ENTER(NEEDS_INIT);
    struct vgpu_kernel *kernel;
    TRY(find_kernel(handle, device, &kernel));
    REQUIRE((unsigned)config <= CU_FUNC_CACHE_PREFER_EQUAL);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuKernelGetName(const char **name, CUkernel handle) {
    ENTER(NEEDS_INIT);
    REQUIRE(name && handle);
    struct vgpu_kernel *kernel;
    TRY(find_kernel(handle, 0, &kernel));
    *name = kernel->facts.name;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuKernelGetParamInfo(CUkernel handle, size_t index, size_t *offset, size_t *size) {
    ENTER(NEEDS_INIT);
    struct vgpu_kernel *kernel;
    TRY(find_kernel(handle, 0, &kernel));
    return describe_parameter(&kernel->facts, index, offset, size);
}
