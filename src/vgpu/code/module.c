/* Modules: code in one context, with its variables. */
#include "vgpu/code/code.h"

#include "vgpu/work/work.h"

static bool has_storage(const struct ptx_variable *variable) {
    return (variable->space == PTX_GLOBAL || variable->space == PTX_CONST) &&
           variable->linkage != PTX_EXTERN;
}

static void free_variables(struct vgpu_program *program) {
    const struct ptx_module *ptx = program->variables;
    for (uint32_t i = 0; program->addresses && i < ptx->variable_count; i++)
        if (program->addresses[i] && !ptx->variables[i]->managed)
            vgpu_object_destroy(&vgpu_allocation_starting(program->addresses[i])->object);
    free(program->addresses);
    program->addresses = NULL;
}

/* Lists in `fresh` the variables that still need their initial values. */
static CUresult place_variables(struct vgpu_program *program, struct vgpu_allocation **fresh) {
    struct code *code = program->code;
    for (uint32_t i = 0; i < program->variables->variable_count; i++) {
        const struct ptx_variable *variable = program->variables->variables[i];
        if (!has_storage(variable))
            continue;
        struct vgpu_allocation *allocation = map_get(&code->managed, i);
        if (!allocation) {
            struct allocation_request request = {
                .kind = variable->managed ? ALLOCATION_MANAGED : ALLOCATION_DEVICE,
                .device = program->context->device,
                .size = max_u64(variable->size, 1),
                .read_only = variable->space == PTX_CONST,
            };
            TRY(vgpu_allocate(&request, &allocation));
            allocation->variable = variable;
            allocation->owner = program->context;
            fresh[i] = allocation;
            if (variable->managed)
                map_put(&code->managed, i, allocation);
        }
        program->addresses[i] = allocation->node.start;
    }
    return CUDA_SUCCESS;
}

CUresult vgpu_program_prepare(struct vgpu_program *program) {
    if (program->executable)
        return CUDA_SUCCESS;
    const struct ptx_module *ptx = program->variables = vgpu_code_variables(program->code);
    program->addresses = HEAP_ARRAY(uint64_t, ptx->variable_count);
    struct vgpu_allocation **fresh = HEAP_ARRAY(struct vgpu_allocation *, ptx->variable_count);
    CUresult error = place_variables(program, fresh);
    if (error)
        free_variables(program);
    else
        program->executable = exec_module_create(ptx, program->addresses);
    for (uint32_t i = 0; !error && i < ptx->variable_count; i++) {
        if (!fresh[i])
            continue;
        const struct ptx_variable *variable = ptx->variables[i];
        /* The rest are zero already, and stay uncommitted. */
        if (variable->initial || variable->relocation_count)
            exec_module_initialize(program->executable, variable, fresh[i]->host);
        exec_memory_mark_written(vgpu.memory, fresh[i]->node.start, fresh[i]->size);
    }
    free((void *)fresh);
    return error;
}

void vgpu_program_release(struct vgpu_program *program) {
    if (--program->references)
        return;
    if (program->executable)
        exec_module_destroy(program->executable);
    vgpu_code_release(program->code);
    free(program);
}

static void destroy_module(struct vgpu_object *object) {
    struct vgpu_module *module = (struct vgpu_module *)object;
    for (size_t i = 0; i < module->functions.capacity; i++)
        if (module->functions.slots[i].value)
            vgpu_object_destroy(module->functions.slots[i].value);
    name_map_free(&module->functions);
    free_variables(module->program);
    module->program->unloaded = true;
    vgpu_program_release(module->program);
}

static const struct object_type module_type = {destroy_module};

struct vgpu_module *vgpu_module_create(struct code *code, struct vgpu_context *context) {
    struct vgpu_module *module = vgpu_object_create(&module_type, sizeof *module, context);
    module->program = HEAP_NEW(struct vgpu_program);
    *module->program = (struct vgpu_program){.references = 1, .code = code, .context = context};
    code->references++;
    return module;
}

struct vgpu_module *vgpu_module(CUmodule handle) {
    return vgpu_object_find(&module_type, handle);
}

static CUresult find_module(CUmodule handle, struct vgpu_module **module) {
    *module = vgpu_module(handle);
    REQUIRE_HANDLE(*module);
    return (*module)->object.context->sticky_error;
}

static CUresult load(CUmodule *handle, struct image *image, const struct jit_log *log) {
    struct code *code;
    TRY(vgpu_code_load(image, false, log, &code));
    struct vgpu_context *context;
    CUresult error = vgpu_context(NULL, &context);
    if (!error) {
        *handle = HANDLE_OF(vgpu_module_create(code, context));
        vgpu_flush_output(context);
    }
    vgpu_code_release(code);
    return error;
}

CUresult vgpu_cuModuleLoadDataEx(CUmodule *handle, const void *image, unsigned option_count,
                                 CUjit_option *options, void **values) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(handle && image);
    struct jit_log log;
    TRY(vgpu_jit_log_open(&log, option_count, options, values));
    return load(handle, vgpu_image_open(image, SIZE_MAX), &log);
}

CUresult vgpu_cuModuleLoadData(CUmodule *handle, const void *image) {
    return vgpu_cuModuleLoadDataEx(handle, image, 0, NULL, NULL);
}

CUresult vgpu_cuModuleLoad(CUmodule *handle, const char *path) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(handle);
    struct text content = {0};
    TRY(vgpu_read_file(path, &content));
    CUresult error = load(handle, vgpu_image_open(content.bytes, content.length), NULL);
    text_free(&content);
    return error;
}

CUresult vgpu_cuModuleUnload(CUmodule handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_module *module;
    TRY(find_module(handle, &module));
    REQUIRE_OR(CUDA_ERROR_NOT_PERMITTED, !module->in_library);
    vgpu_drain_context(module->object.context);
    TRY(find_module(handle, &module));
    vgpu_object_destroy(&module->object);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuModuleGetLoadingMode(CUmoduleLoadingMode *mode) {
    ENTER(NEEDS_INIT);
    REQUIRE(mode);
    *mode = CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

CUresult vgpu_module_function(struct vgpu_module *module, const char *name,
                              struct function **result) {
    *result = name_map_get(&module->functions, name, strlen(name));
    if (*result)
        return CUDA_SUCCESS;
    struct kernel_facts facts;
    if (!vgpu_code_describe(module->program->code, name, &facts))
        return vgpu_code_missing(module->program->code, name);
    struct function *function = vgpu_object_create(&vgpu_function_type, sizeof *function, NULL);
    function->module = module;
    function->facts = facts;
    name_map_put(&module->functions, facts.name, strlen(facts.name), function);
    *result = function;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuModuleGetFunction(CUfunction *result, CUmodule handle, const char *name) {
    ENTER(NEEDS_TURN);
    REQUIRE(result && name);
    struct vgpu_module *module;
    struct function *function;
    TRY(find_module(handle, &module));
    TRY(vgpu_module_function(module, name, &function));
    *result = HANDLE_OF(function);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuModuleGetFunctionCount(unsigned *count, CUmodule handle) {
    ENTER(NEEDS_TURN);
    REQUIRE(count);
    struct vgpu_module *module;
    TRY(find_module(handle, &module));
    *count = vgpu_code_list(module->program->code, NULL, 0);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuModuleEnumerateFunctions(CUfunction *functions, unsigned capacity,
                                         CUmodule handle) {
    ENTER(NEEDS_TURN);
    unsigned count;
    REQUIRE(functions);
    TRY(vgpu_cuModuleGetFunctionCount(&count, handle));
    count = min_u64(count, capacity);
    const char **names = HEAP_ARRAY(const char *, count);
    vgpu_code_list(vgpu_module(handle)->program->code, names, count);
    for (unsigned i = 0; i < count; i++)
        vgpu_cuModuleGetFunction(&functions[i], handle, names[i]);
    free((void *)names);
    return CUDA_SUCCESS;
}

static bool cubin_has_variable(struct code *code, const char *name) {
    const struct cubin *cubin = vgpu_code_cubin(code);
    for (size_t i = 0; cubin && i < cubin->variable_count; i++)
        if (strcmp(cubin->variables[i].name, name) == 0)
            return true;
    return false;
}

CUresult vgpu_cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule handle,
                                   const char *name) {
    ENTER(NEEDS_TURN);
    REQUIRE(name && (address || size));
    struct vgpu_module *module;
    TRY(find_module(handle, &module));
    struct code *code = module->program->code;
    const struct ptx_module *ptx = vgpu_code_variables(code);
    const struct ptx_variable *variable = ptx ? ptx_find_variable(ptx, name) : NULL;
    REQUIRE(variable || !ptx || !ptx_find_function(ptx, name));
    if (!variable || !has_storage(variable))
        return cubin_has_variable(code, name) ? vgpu_code_lacks_ptx(code, name)
                                              : vgpu_code_missing(code, name);
    TRY(vgpu_program_prepare(module->program));
    if (address)
        *address = module->program->addresses[variable->id];
    if (size)
        *size = variable->size;
    return CUDA_SUCCESS;
}

/* CUDA 12 dropped texture and surface references, so code that it compiles has none. */
static CUresult find_reference(const void *answer, CUmodule handle, const char *name) {
    ENTER(NEEDS_TURN);
    REQUIRE(answer && name);
    struct vgpu_module *module;
    TRY(find_module(handle, &module));
    const struct ptx_module *ptx = vgpu_code_ptx(module->program->code);
    const struct ptx_variable *variable = ptx ? ptx_find_variable(ptx, name) : NULL;
    REQUIRE_OR(CUDA_ERROR_NOT_FOUND, variable && variable->type == PTX_OPAQUE);
    return vgpu_unsupported("texture and surface references");
}

CUresult vgpu_cuModuleGetTexRef(CUtexref *reference, CUmodule module, const char *name) {
    return find_reference(reference, module, name);
}

CUresult vgpu_cuModuleGetSurfRef(CUsurfref *reference, CUmodule module, const char *name) {
    return find_reference(reference, module, name);
}
