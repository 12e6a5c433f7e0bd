/* Libraries: code that belongs to no context, and becomes a module in each one that uses it. */
#include "vgpu/code/code.h"

#include "vgpu/work/work.h"

struct code_library {
    struct vgpu_object object;
    struct code *code;
    CUresult error; /* With no code: why the image did not load. */
    struct name_map kernels;
    struct map modules; /* Handles, by the context's handle. Stale once it has been reset. */
};

static void destroy_kernel(struct vgpu_object *object) {
    struct vgpu_kernel *kernel = (struct vgpu_kernel *)object;
    free(kernel->facts.parameters);
    free(kernel->settings);
}

static void destroy_library(struct vgpu_object *object) {
    struct code_library *library = (struct code_library *)object;
    for (size_t i = 0; i < library->modules.capacity; i++) {
        struct vgpu_module *module = vgpu_module(library->modules.slots[i].value);
        if (module)
            vgpu_object_destroy(&module->object);
    }
    for (size_t i = 0; i < library->kernels.capacity; i++)
        if (library->kernels.slots[i].value)
            vgpu_object_destroy(library->kernels.slots[i].value);
    map_free(&library->modules);
    name_map_free(&library->kernels);
    if (library->code)
        vgpu_code_release(library->code);
}

static const struct object_type kernel_type = {destroy_kernel}, library_type = {destroy_library};

struct vgpu_kernel *vgpu_kernel(CUkernel handle) {
    return vgpu_object_find(&kernel_type, handle);
}

struct code *vgpu_kernel_code(const struct vgpu_kernel *kernel) {
    return kernel->library->code;
}

static CUresult find_library(CUlibrary handle, struct code_library **library) {
    *library = vgpu_object_find(&library_type, handle);
    REQUIRE_HANDLE(*library);
    return (*library)->error;
}

/* A card loads lazily: unless it cannot even measure the image, it objects only on first use. */
static CUresult load(CUlibrary *handle, struct image *image, bool borrows,
                     const struct jit_log *log) {
    bool measurable = image->problem == IMAGE_SOUND || image->problem == IMAGE_NOT_AN_IMAGE ||
                      image->problem == IMAGE_32_BIT;
    struct code *code = NULL;
    CUresult error = vgpu_code_load(image, borrows, log, &code);
    if (error && (!measurable || error == CUDA_ERROR_NOT_SUPPORTED))
        return error;
    struct code_library *library = vgpu_object_create(&library_type, sizeof *library, NULL);
    library->code = code;
    library->error = error;
    *handle = HANDLE_OF(library);
    return CUDA_SUCCESS;
}

static CUresult read_options(const CUlibraryOption *options, void **values, unsigned count,
                             bool *preserved) {
    REQUIRE(count == 0 || (options && values));
    *preserved = false;
    for (unsigned i = 0; i < count; i++) {
        REQUIRE((unsigned)options[i] < CU_LIBRARY_NUM_OPTIONS);
        *preserved |= options[i] == CU_LIBRARY_BINARY_IS_PRESERVED && values[i];
    }
    return CUDA_SUCCESS;
}

CUresult vgpu_cuLibraryLoadData(CUlibrary *handle, const void *image, CUjit_option *jit_options,
                                void **jit_values, unsigned jit_count, CUlibraryOption *options,
                                void **values, unsigned count) {
    ENTER(NEEDS_TURN);
    REQUIRE(handle && image);
    struct jit_log log;
    bool preserved;
    TRY(vgpu_jit_log_open(&log, jit_count, jit_options, jit_values));
    TRY(read_options(options, values, count, &preserved));
    return load(handle, vgpu_image_open(image, SIZE_MAX), preserved, &log);
}

CUresult vgpu_cuLibraryLoadFromFile(CUlibrary *handle, const char *path, CUjit_option *jit_options,
                                    void **jit_values, unsigned jit_count, CUlibraryOption *options,
                                    void **values, unsigned count) {
    ENTER(NEEDS_TURN);
    REQUIRE(handle);
    struct jit_log log;
    bool preserved;
    TRY(vgpu_jit_log_open(&log, jit_count, jit_options, jit_values));
    TRY(read_options(options, values, count, &preserved));
    struct text content = {0};
    TRY(vgpu_read_file(path, &content));
    CUresult error = load(handle, vgpu_image_open(content.bytes, content.length), false, &log);
    text_free(&content);
    return error;
}

CUresult vgpu_cuLibraryUnload(CUlibrary handle) {
    ENTER(NEEDS_TURN);
    struct code_library *library = vgpu_object_find(&library_type, handle);
    /* Queued launches must end first. Waiting lets go, so the library is looked up again. */
    for (size_t i = 0; library && i < library->modules.capacity; i++) {
        const struct vgpu_module *module = vgpu_module(library->modules.slots[i].value);
        if (module)
            vgpu_drain_context(module->object.context);
        library = vgpu_object_find(&library_type, handle);
    }
    REQUIRE_HANDLE(library);
    vgpu_object_destroy(&library->object);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuLibraryGetKernel(CUkernel *result, CUlibrary handle, const char *name) {
    ENTER(NEEDS_TURN);
    REQUIRE(result && name);
    struct code_library *library;
    TRY(find_library(handle, &library));
    struct vgpu_kernel *kernel = name_map_get(&library->kernels, name, strlen(name));
    if (!kernel) {
        struct kernel_facts facts;
        if (!vgpu_code_describe(library->code, name, &facts))
            return vgpu_code_missing(library->code, name);
        kernel = vgpu_object_create(&kernel_type, sizeof *kernel, NULL);
        kernel->library = library;
        kernel->facts = facts;
        kernel->settings = HEAP_ARRAY(struct function_settings, vgpu.options.device_count);
        name_map_put(&library->kernels, facts.name, strlen(facts.name), kernel);
    }
    *result = HANDLE_OF(kernel);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuLibraryGetKernelCount(unsigned *count, CUlibrary handle) {
    ENTER(NEEDS_TURN);
    REQUIRE(count);
    struct code_library *library;
    TRY(find_library(handle, &library));
    *count = vgpu_code_list(library->code, NULL, 0);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuLibraryEnumerateKernels(CUkernel *kernels, unsigned capacity, CUlibrary handle) {
    ENTER(NEEDS_TURN);
    REQUIRE(kernels);
    struct code_library *library;
    TRY(find_library(handle, &library));
    size_t count = min_u64(vgpu_code_list(library->code, NULL, 0), capacity);
    const char **names = HEAP_ARRAY(const char *, count);
    vgpu_code_list(library->code, names, count);
    for (size_t i = 0; i < count; i++)
        vgpu_cuLibraryGetKernel(&kernels[i], handle, names[i]);
    free((void *)names);
    return CUDA_SUCCESS;
}

static struct vgpu_module *module_in(struct code_library *library, struct vgpu_context *context) {
    struct vgpu_module *module = vgpu_module(map_get(&library->modules, context->object.handle));
    if (!module) {
        module = vgpu_module_create(library->code, context);
        module->in_library = true;
        map_put(&library->modules, context->object.handle, HANDLE_OF(module));
    }
    return module;
}

CUresult vgpu_cuLibraryGetModule(CUmodule *module, CUlibrary handle) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(module);
    struct code_library *library;
    TRY(find_library(handle, &library));
    *module = HANDLE_OF(module_in(library, vgpu_current()));
    return CUDA_SUCCESS;
}

CUresult vgpu_cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library,
                                 const char *name) {
    CUmodule module;
    TRY(vgpu_cuLibraryGetModule(&module, library));
    return vgpu_cuModuleGetGlobal_v2(address, size, module, name);
}

CUresult vgpu_cuLibraryGetManaged(CUdeviceptr *address, size_t *size, CUlibrary library,
                                  const char *name) {
    ENTER(NEEDS_TURN);
    REQUIRE(address || size);
    CUdeviceptr found;
    TRY(vgpu_cuLibraryGetGlobal(&found, size, library, name));
    REQUIRE_OR(CUDA_ERROR_NOT_FOUND, vgpu_allocation_at(found)->kind == ALLOCATION_MANAGED);
    if (address)
        *address = found;
    return CUDA_SUCCESS;
}

CUresult vgpu_kernel_function(struct vgpu_kernel *kernel, struct vgpu_context *context,
                              struct function **function) {
    TRY(vgpu_module_function(module_in(kernel->library, context), kernel->facts.name, function));
    (*function)->kernel = kernel;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuKernelGetFunction(CUfunction *result, CUkernel handle) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(result);
    struct vgpu_kernel *kernel = vgpu_kernel(handle);
    REQUIRE_HANDLE(kernel);
    struct function *function;
    TRY(vgpu_kernel_function(kernel, vgpu_current(), &function));
    *result = HANDLE_OF(function);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuKernelGetLibrary(CUlibrary *library, CUkernel handle) {
    ENTER(NEEDS_INIT);
    REQUIRE(library);
    const struct vgpu_kernel *kernel = vgpu_kernel(handle);
    REQUIRE_HANDLE(kernel);
    *library = HANDLE_OF(kernel->library);
    return CUDA_SUCCESS;
}
