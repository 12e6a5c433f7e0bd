/* The calls that load code, look up names in it and set up its kernels. */
#include "checks/calls/images.h"
#include "checks/calls/symbols.h"
#include "checks/launch/limits.h"
#include "driver/intercept.h"
#include "driver/work.h"
#include "host/peek.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct image *open_in_memory(struct call *call, const void *pointer) {
    struct image *image = image_open_pointer(pointer);
    if (pointer && !backend->is_virtual)
        images_check_readable(call, image);
    return image;
}

static CUresult finish_load(struct call *call, void *handle_out, bool is_library,
                            struct image *image, const char *path) {
    if (call->result == CUDA_SUCCESS) {
        module_add(*(void **)handle_out, is_library, image, call_site(call));
    } else {
        if (image && handle_out && !call->explained)
            images_explain_load(call, image, path);
        image_free(image);
    }
    return call->result;
}

static CUresult finish_file_load(struct call *call, void *handle_out, bool is_library,
                                 const char *given_path) {
    struct arena arena = {0};
    const char *path = peek_string(&arena, given_path, PATH_MAX);
    int file = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    struct stat status = {0};
    if (path && call->result == CUDA_ERROR_FILE_NOT_FOUND)
        images_explain_missing_file(call, path);
    void *bytes = MAP_FAILED;
    if (file >= 0 && fstat(file, &status) == 0)
        bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    struct image *image = NULL;
    if (bytes != MAP_FAILED)
        image = image_open(bytes, (size_t)status.st_size);
    else if (S_ISREG(status.st_mode) && !status.st_size)
        image = image_open("", 0);
    finish_load(call, handle_out, is_library, image, path);
    if (bytes != MAP_FAILED)
        munmap(bytes, (size_t)status.st_size);
    if (file >= 0)
        close(file);
    arena_free(&arena);
    return call->result;
}

CUresult on_cuModuleLoad(struct call *call, CUmodule *module, const char *path) {
    FORWARD(call, cuModuleLoad, module, path);
    return finish_file_load(call, module, false, path);
}

CUresult on_cuModuleLoadData(struct call *call, CUmodule *module, const void *code) {
    struct image *image = open_in_memory(call, code);
    FORWARD(call, cuModuleLoadData, module, code);
    return finish_load(call, module, false, image, NULL);
}

CUresult on_cuModuleLoadDataEx(struct call *call, CUmodule *module, const void *code,
                               unsigned option_count, CUjit_option *options, void **values) {
    struct image *image = open_in_memory(call, code);
    FORWARD(call, cuModuleLoadDataEx, module, code, option_count, options, values);
    return finish_load(call, module, false, image, NULL);
}

CUresult on_cuModuleLoadFatBinary(struct call *call, CUmodule *module, const void *code) {
    struct image *image = open_in_memory(call, code);
    FORWARD(call, cuModuleLoadFatBinary, module, code);
    return finish_load(call, module, false, image, NULL);
}

CUresult on_cuLibraryLoadData(struct call *call, CUlibrary *library, const void *code,
                              CUjit_option *jit_options, void **jit_values, unsigned jit_count,
                              CUlibraryOption *options, void **values, unsigned count) {
    struct image *image = open_in_memory(call, code);
    FORWARD(call, cuLibraryLoadData, library, code, jit_options, jit_values, jit_count, options,
            values, count);
    return finish_load(call, library, true, image, NULL);
}

CUresult on_cuLibraryLoadFromFile(struct call *call, CUlibrary *library, const char *path,
                                  CUjit_option *jit_options, void **jit_values, unsigned jit_count,
                                  CUlibraryOption *options, void **values, unsigned count) {
    FORWARD(call, cuLibraryLoadFromFile, library, path, jit_options, jit_values, jit_count, options,
            values, count);
    return finish_file_load(call, library, true, path);
}

static CUresult finish_unload(struct call *call, struct module *module) {
    if (module && call->result == CUDA_SUCCESS)
        work_end_module(module, call_site(call));
    return call->result;
}

CUresult on_cuModuleUnload(struct call *call, CUmodule handle) {
    struct module *module = module_find(handle);
    FORWARD(call, cuModuleUnload, handle);
    return finish_unload(call, module);
}

CUresult on_cuLibraryUnload(struct call *call, CUlibrary handle) {
    struct module *module = module_find(handle);
    FORWARD(call, cuLibraryUnload, handle);
    return finish_unload(call, module);
}

CUresult on_cuLibraryGetModule(struct call *call, CUmodule *handle, CUlibrary library) {
    struct module *module = module_find(library);
    if (FORWARD(call, cuLibraryGetModule, handle, library) != CUDA_SUCCESS)
        images_explain_lazy_load(call, module);
    else if (module)
        module_add_alias(module, *handle);
    return call->result;
}

/* The module that a successful lookup was made in; null after a failure, which it explains. */
static struct module *finish_lookup(struct call *call, void *handle, bool is_library,
                                    const char *name, enum lookup_kind kind) {
    struct module *module = module_find(handle);
    if (call->result != CUDA_SUCCESS) {
        symbols_explain_lookup(call, module, name, kind);
        return NULL;
    }
    if (!module || module->unloaded_at)
        module = module_add(handle, is_library, NULL, call_site(call));
    return module;
}

CUresult on_cuModuleGetFunction(struct call *call, CUfunction *function, CUmodule handle,
                                const char *name) {
    FORWARD(call, cuModuleGetFunction, function, handle, name);
    struct module *module = finish_lookup(call, handle, false, name, LOOKUP_KERNEL);
    if (module)
        kernel_add(module, name, *function, false);
    return call->result;
}

CUresult on_cuLibraryGetKernel(struct call *call, CUkernel *kernel, CUlibrary handle,
                               const char *name) {
    FORWARD(call, cuLibraryGetKernel, kernel, handle, name);
    struct module *module = finish_lookup(call, handle, true, name, LOOKUP_KERNEL);
    if (module)
        kernel_add(module, name, *kernel, true);
    return call->result;
}

CUresult on_cuKernelGetFunction(struct call *call, CUfunction *function, CUkernel handle) {
    if (FORWARD(call, cuKernelGetFunction, function, handle) == CUDA_SUCCESS)
        kernel_add_alias(handle, *function);
    else if (!call->is_brief && kernel_is_portable((CUfunction)handle))
        images_explain_lazy_load(call, kernel_find((CUfunction)handle, 0)->module);
    return call->result;
}

/* The three calls that find a variable differ only in their handle. Either output may be null. */
static CUresult get_variable(struct call *call, CUdeviceptr *address_out, size_t *size_out,
                             void *handle, bool is_library, const char *name) {
    CUdeviceptr address = 0;
    size_t size = 0;
    if (FORWARD(call, cuModuleGetGlobal_v2, address_out, size_out, handle, name) == CUDA_SUCCESS)
        FORWARD(call, cuModuleGetGlobal_v2, &address, &size, handle, name);
    struct module *module = finish_lookup(call, handle, is_library, name, LOOKUP_VARIABLE);
    if (module)
        allocation_add_variable(address, size, name, module, call_site(call));
    return call->result;
}

CUresult on_cuModuleGetGlobal_v2(struct call *call, CUdeviceptr *address, size_t *size,
                                 CUmodule handle, const char *name) {
    return get_variable(call, address, size, handle, false, name);
}

CUresult on_cuLibraryGetGlobal(struct call *call, CUdeviceptr *address, size_t *size,
                               CUlibrary handle, const char *name) {
    return get_variable(call, address, size, handle, true, name);
}

CUresult on_cuLibraryGetManaged(struct call *call, CUdeviceptr *address, size_t *size,
                                CUlibrary handle, const char *name) {
    return get_variable(call, address, size, handle, true, name);
}

CUresult on_cuFuncSetAttribute(struct call *call, CUfunction function,
                               CUfunction_attribute attribute, int value) {
    FORWARD(call, cuFuncSetAttribute, function, attribute, value);
    kernel_note_attribute_change();
    limits_explain_attribute(call, function, attribute, value);
    return call->result;
}

CUresult on_cuKernelSetAttribute(struct call *call, CUfunction_attribute attribute, int value,
                                 CUkernel kernel, CUdevice device) {
    FORWARD(call, cuKernelSetAttribute, attribute, value, kernel, device);
    kernel_note_attribute_change();
    limits_explain_attribute(call, (CUfunction)kernel, attribute, value);
    return call->result;
}
