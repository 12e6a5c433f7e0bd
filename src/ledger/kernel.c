/* The ledger's kernels, by the handles that stand for them. */
#include "api/backend.h"
#include "base/checks.h"
#include "base/heap.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "channel/channel.h"
#include "host/site.h"
#include "image/names.h"
#include "image/source.h"
#include "ledger/module.h"

#include <string.h>

enum { MOST_SLOTS = 8192, CACHE_LINE = 64 };

static _Atomic uint64_t attribute_changes;
static struct arena kernel_memory;
static struct map functions, portable_kernels; /* By CUfunction and by CUkernel. */

/* The kernels that were last looked up, by a hash of their `recent_handle`. They are read with no
 * lock, and changed under LOCK_LEDGER. */
static struct kernel *_Atomic *recent_kernel(const void *handle) {
    static struct kernel *_Atomic recent_kernels[1024];
    return &recent_kernels[hash_step(0, (uintptr_t)handle) % COUNT_OF(recent_kernels)];
}

struct kernel *kernel_add(struct module *module, const char *symbol, void *handle,
                          bool is_portable) {
    LOCKED(LOCK_LEDGER);
    struct kernel *kernel = name_map_get(&module->kernels, symbol, strlen(symbol));
    if (!kernel) {
        size_t size = round_up(sizeof *kernel, CACHE_LINE);
        kernel = memset(heap_aligned(size, CACHE_LINE), 0, size);
        kernel->module = module;
        kernel->name = kernel->symbol = arena_string(&kernel_memory, symbol);
        name_map_put(&module->kernels, kernel->symbol, strlen(symbol), kernel);
    }
    *recent_kernel(handle) = NULL;
    map_put(is_portable ? &portable_kernels : &functions, (uintptr_t)handle, kernel);
    map_remove(is_portable ? &functions : &portable_kernels, (uintptr_t)handle);
    return kernel;
}

/* Needs LOCK_LEDGER. */
static struct kernel *kernel_of_handle(const void *handle) {
    struct kernel *kernel = map_get(&portable_kernels, (uintptr_t)handle);
    return kernel ? kernel : map_get(&functions, (uintptr_t)handle);
}

static struct kernel *known_kernel(const void *handle) {
    LOCKED(LOCK_LEDGER);
    struct kernel *kernel = kernel_of_handle(handle);
    if (kernel && kernel->described) {
        kernel->recent_handle = handle;
        *recent_kernel(handle) = kernel;
    }
    return kernel;
}

__attribute__((noinline)) static void add_alias(const void *known, CUfunction handle) {
    lock_take(LOCK_LEDGER);
    struct kernel *kernel = kernel_of_handle(known);
    bool is_new = kernel && known != handle && map_get(&functions, (uintptr_t)handle) != kernel;
    if (kernel)
        kernel->alias_source = known;
    lock_release(LOCK_LEDGER);
    if (is_new)
        kernel_add(kernel->module, kernel->symbol, handle, false);
}

/* Libraries ask for a kernel's function again at each launch. */
void kernel_add_alias(const void *known, CUfunction handle) {
    const struct kernel *kernel = *recent_kernel(handle);
    if (!kernel || kernel->recent_handle != handle || kernel->alias_source != known ||
        kernel->module->unloaded_at)
        add_alias(known, handle);
}

void kernel_forget(CUfunction handle) {
    LOCKED(LOCK_LEDGER);
    *recent_kernel(handle) = NULL;
    map_remove(&functions, (uintptr_t)handle);
    map_remove(&portable_kernels, (uintptr_t)handle);
}

void kernel_list_unchecked(struct kernel *kernel, const char *reason) {
    if (kernel->listed_reason != reason) {
        kernel->listed_reason = reason;
        channel_send_unchecked(kernel->name, reason);
    }
}

bool kernel_is_portable(CUfunction handle) {
    LOCKED(LOCK_LEDGER);
    return map_get(&portable_kernels, (uintptr_t)handle) != NULL;
}

CUfunction kernel_function(CUfunction handle) {
    if (kernel_is_portable(handle) && BACKEND(cuKernelGetFunction)(&handle, (CUkernel)handle))
        return NULL;
    return handle;
}

int kernel_attribute(CUfunction handle, CUdevice device, CUfunction_attribute attribute) {
    int value = 0;
    if (kernel_is_portable(handle))
        BACKEND(cuKernelGetAttribute)(&value, attribute, (CUkernel)handle, device);
    else
        BACKEND(cuFuncGetAttribute)(&value, attribute, handle);
    return value;
}

void kernel_note_attribute_change(void) {
    attribute_changes++;
}

uint64_t kernel_attribute_changes(void) {
    return attribute_changes;
}

const struct ptx_function *kernel_ptx(struct kernel *kernel, CUfunction handle, CUdevice device,
                                      const struct ptx_module **module) {
    const struct ptx_module *ptx = backend->find_ptx(kernel->module, handle, device);
    if (module)
        *module = ptx;
    return ptx ? ptx_find_function(ptx, kernel->symbol) : NULL;
}

bool kernel_runs_other_build(const struct kernel *kernel, CUfunction handle, CUdevice device,
                             const struct ptx_module *ptx) {
    unsigned built_from = (unsigned)kernel_attribute(handle, device, CU_FUNC_ATTRIBUTE_PTX_VERSION);
    unsigned capability = device_profile(device)->reported_capability;
    if (ptx->target > capability || notes_have_ptx(kernel->module->notes))
        return ptx->target > capability;
    struct image *image = kernel->module->image;
    return (built_from && built_from != ptx->target) ||
           (image &&
            image_runs_other_build(image, capability,
                                   (struct image_target){ptx->target, ptx->target_suffix}));
}

const struct cubin_kernel *kernel_cubin(const struct kernel *kernel, CUdevice device) {
    struct image *image = kernel->module->image;
    struct image_part *part =
        image ? image_choose(image, device_profile(device)->reported_capability) : NULL;
    const struct cubin *cubin = part ? image_part_cubin(part) : NULL;
    return cubin ? cubin_find_kernel(cubin, kernel->symbol) : NULL;
}

/* For handles that came by enumeration, or through NVIDIA's export tables. */
static struct kernel *ask_backend(CUfunction handle) {
    const char *symbol = NULL;
    void *owner = NULL;
    bool is_portable = BACKEND(cuFuncGetName)(&symbol, handle) != CUDA_SUCCESS ||
                       BACKEND(cuFuncGetModule)((CUmodule *)&owner, handle) != CUDA_SUCCESS;
    if (is_portable) {
        if (BACKEND(cuKernelGetName)(&symbol, (CUkernel)handle) != CUDA_SUCCESS)
            return NULL;
        BACKEND(cuKernelGetLibrary)((CUlibrary *)&owner, (CUkernel)handle);
    }
    struct module *module = module_find(owner);
    if (!module || module->unloaded_at)
        module = module_add(owner, is_portable, NULL, site_here());
    return kernel_add(module, symbol, handle, is_portable);
}

struct slots {
    VECTOR(struct slot) list;
    bool known;
};

static void slots_from_driver(struct slots *slots, CUfunction handle) {
    bool is_portable = kernel_is_portable(handle);
    for (size_t i = 0; i < MOST_SLOTS; i++) {
        size_t offset, size;
        CUresult result = is_portable
                              ? BACKEND(cuKernelGetParamInfo)((CUkernel)handle, i, &offset, &size)
                              : BACKEND(cuFuncGetParamInfo)(handle, i, &offset, &size);
        if (result != CUDA_SUCCESS) {
            slots->known = result == CUDA_ERROR_INVALID_VALUE;
            return;
        }
        VECTOR_PUSH(&slots->list, (struct slot){(uint32_t)offset, (uint32_t)size});
    }
}

static struct slots find_slots(const struct kernel *kernel, CUfunction handle, CUdevice device,
                               const struct ptx_function *ptx) {
    struct slots slots = {.known = ptx != NULL};
    for (uint32_t i = 0; ptx && i < ptx->parameter_count; i++)
        VECTOR_PUSH(&slots.list,
                    (struct slot){ptx->parameters[i]->offset, (uint32_t)ptx->parameters[i]->size});
    if (!slots.known)
        slots_from_driver(&slots, handle);
    if (slots.known)
        return slots;
    slots.list.count = 0;
    const struct cubin_kernel *cubin = kernel_cubin(kernel, device);
    slots.known = cubin != NULL;
    for (uint32_t i = 0; cubin && i < cubin->parameter_count; i++)
        VECTOR_PUSH(&slots.list,
                    (struct slot){cubin->parameters[i].offset, cubin->parameters[i].size});
    return slots;
}

/* The file that line information places the kernel in, if it is the user's CUDA C. */
static const char *read_own_source(struct arena *arena, const struct ptx_function *ptx) {
    for (uint32_t i = 0; ptx && i < ptx->instruction_count; i++) {
        const struct ptx_location *location = ptx->instructions[i].location;
        while (location && location->inlined_at)
            location = location->inlined_at;
        if (location && location->file)
            return source_owner_of(location->file) == SOURCE_FRAMEWORK
                       ? NULL
                       : source_read(arena, location->file);
    }
    return NULL;
}

/* A compiler places the loads of the parameters at the kernel's own line. */
static const struct ptx_location *find_declaration(const struct ptx_function *ptx) {
    for (uint32_t i = 0; ptx && i < ptx->instruction_count; i++) {
        const struct ptx_location *location = ptx->instructions[i].location;
        if (location && location->file)
            return ptx->instructions[i].mnemonic->space == PTX_PARAM && !location->inlined_at &&
                           source_owner_of(location->file) != SOURCE_FRAMEWORK
                       ? location
                       : NULL;
    }
    return NULL;
}

/* Several threads may do this at once. The result of the first to finish is kept. */
static void describe(struct kernel *kernel, CUfunction handle, CUdevice device) {
    bool wants_ptx = backend->is_virtual || settings_get()->checks & ~CHECK_API;
    const struct ptx_function *ptx = wants_ptx ? kernel_ptx(kernel, handle, device, NULL) : NULL;
    const struct cuwhy_image *notes = kernel->module->notes;
    const struct kernel_note *note = notes_find_kernel(notes, kernel->symbol);
    struct slots slots = find_slots(kernel, handle, device, ptx);
    struct arena scratch = {0};
    struct signature signature = {.known = slots.known,
                                  .slots = slots.list.items,
                                  .slot_count = (uint32_t)slots.list.count,
                                  .grid_by_ufunc = note && note->flags & CUWHY_GRID_BY_UFUNC};
    if (slots.list.count)
        signature.size = VECTOR_LAST(&slots.list).offset + VECTOR_LAST(&slots.list).size;
    signature_describe(&signature, &scratch, kernel->symbol, note ? note->parameters : NULL,
                       note ? note->parameter_count : 0,
                       notes ? notes->source : read_own_source(&scratch, ptx));
    const char *name =
        note && note->name ? note->name : kernel_short_name(&scratch, kernel->symbol);
    bool selected = settings_checks_kernel(name), shown = settings_shows_kernel(name);
    const struct ptx_location *declared = find_declaration(ptx);

    lock_take(LOCK_LEDGER);
    if (!kernel->described) {
        kernel->signature = signature_copy(&signature, &kernel_memory);
        kernel->name = arena_string(&kernel_memory, name);
        if (declared)
            kernel->declared = (struct site_frame){arena_string(&kernel_memory, declared->file),
                                                   .line = declared->line};
        kernel->selected = selected;
        kernel->shown = shown;
        kernel->described = true;
    }
    lock_release(LOCK_LEDGER);
    arena_free(&scratch);
    VECTOR_FREE(&slots.list);
}

const char *kernel_short_name(struct arena *arena, const char *symbol) {
    enum { LONGEST_USEFUL_NAME = 60 };
    struct readable_name name = name_decode(arena, symbol);
    return strlen(name.qualified) > LONGEST_USEFUL_NAME ? name.base : name.qualified;
}

__attribute__((noinline)) static struct kernel *look_up(CUfunction handle, CUdevice device) {
    struct kernel *kernel = known_kernel(handle);
    if (!kernel && handle)
        kernel = ask_backend(handle);
    if (kernel && !kernel->described && !kernel->module->unloaded_at)
        describe(kernel, handle, device);
    return kernel;
}

struct kernel *kernel_find(CUfunction handle, CUdevice device) {
    struct kernel *kernel = *recent_kernel(handle);
    return kernel && kernel->recent_handle == handle ? kernel : look_up(handle, device);
}
