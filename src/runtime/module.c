#include "runtime/module.h"

#include "base/heap.h"
#include "base/map.h"
#include "base/ranges.h"
#include "base/vector.h"
#include "host/peek.h"
#include "image/names.h"

#include <ctype.h>
#include <pthread.h>

/* A kernel or a variable. Names belong to the object that registered them. */
struct entity {
    struct range_node node;   /* Starts at the host address. */
    struct entity *duplicate; /* The same inline variable or template, in another object file. */
    struct runtime_module *module;
    const char *name;
    size_t size; /* 0 for a kernel. */
    bool is_kernel;
    void **managed_pointer;
    CUkernel kernel;
};

struct runtime_module {
    const void *image; /* First: nvcc's code takes the handle for a pointer to this. */
    CUlibrary library;
    VECTOR(struct entity *) entities;
};

static struct {
    pthread_mutex_t lock;
    struct range_tree entities;
    struct map host_functions; /* By the driver's CUfunction. */
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void) {
    pthread_mutex_lock(&registry.lock);
}

static void unlock(void) {
    pthread_mutex_unlock(&registry.lock);
}

__attribute__((constructor)) static void survive_fork(void) {
    pthread_atfork(lock, unlock, unlock);
}

static struct entity *entity_around(const void *address) {
    struct entity *entity =
        RANGE_ITEM(range_at_or_before(&registry.entities, (uintptr_t)address), struct entity, node);
    uintptr_t offset = entity ? (uintptr_t)address - entity->node.start : 0;
    return entity && (!offset || offset < entity->size) ? entity : NULL;
}

static struct entity *entity_at(const void *address) {
    struct entity *entity = entity_around(address);
    return entity && entity->node.start == (uintptr_t)address ? entity : NULL;
}

static void link_entity(struct entity *entity) {
    struct entity *first = entity_at((void *)entity->node.start);
    if (first) {
        entity->duplicate = first->duplicate;
        first->duplicate = entity;
    } else {
        range_insert(&registry.entities, &entity->node);
    }
}

static void unlink_entity(struct entity *entity) {
    struct entity *first = entity_at((void *)entity->node.start);
    if (first == entity) {
        range_remove(&registry.entities, &entity->node);
        if (entity->duplicate)
            range_insert(&registry.entities, &entity->duplicate->node);
        return;
    }
    while (first && first->duplicate != entity)
        first = first->duplicate;
    if (first)
        first->duplicate = entity->duplicate;
}

static void add_entity(void **handle, const void *address, struct entity fields) {
    struct entity *entity = heap_copy(&fields, sizeof fields);
    entity->node.start = (uintptr_t)address;
    entity->module = (struct runtime_module *)handle;
    lock();
    VECTOR_PUSH(&entity->module->entities, entity);
    if (address)
        link_entity(entity);
    unlock();
}

static int load(struct runtime_module *module) {
    if (module->library)
        return 0;
    CUlibrary library;
    TRY(cuLibraryLoadData(&library, module->image, NULL, NULL, 0, NULL, NULL, 0));
    module->library = library;
    for (size_t i = 0; i < module->entities.count; i++) {
        struct entity *entity = module->entities.items[i];
        if (!entity->managed_pointer)
            continue;
        /* The program names a managed variable by its real address, known only now. */
        CUdeviceptr address;
        size_t size;
        TRY(cuLibraryGetManaged(&address, &size, library, entity->name));
        *entity->managed_pointer = (void *)address;
        entity->node.start = address;
        link_entity(entity);
    }
    return 0;
}

RUNTIME_EXPORT(void **, __cudaRegisterFatBinary, void *image) {
    struct runtime_module *module = HEAP_NEW(struct runtime_module);
    module->image = image;
    return (void **)module;
}

RUNTIME_EXPORT(void, __cudaRegisterFatBinaryEnd, __attribute__((unused)) void **handle) {
}

/* The library stays loaded. This runs at exit, when the context may be gone or belong to the parent
 * of a fork, and work that was queued may still need the code. */
RUNTIME_EXPORT(void, __cudaUnregisterFatBinary, void **handle) {
    struct runtime_module *module = (struct runtime_module *)handle;
    lock();
    for (size_t i = 0; i < module->entities.count; i++) {
        struct entity *entity = module->entities.items[i];
        unlink_entity(entity);
        free(entity);
    }
    unlock();
    VECTOR_FREE(&module->entities);
    free(module);
}

/* nvcc passes more arguments to these three, which say nothing that the image does not. */
RUNTIME_EXPORT(void, __cudaRegisterFunction, void **handle, const void *address, const char *name) {
    add_entity(handle, address, (struct entity){.name = name, .is_kernel = true});
}

RUNTIME_EXPORT(void, __cudaRegisterVar, void **handle, const void *address,
               __attribute__((unused)) const char *label, const char *name, int is_extern,
               size_t size) {
    if (!is_extern)
        add_entity(handle, address, (struct entity){.name = name, .size = size});
}

RUNTIME_EXPORT(void, __cudaRegisterManagedVar, void **handle, void **pointer,
               __attribute__((unused)) const char *label, const char *name,
               __attribute__((unused)) int is_extern, size_t size) {
    add_entity(handle, NULL,
               (struct entity){.name = name, .size = size, .managed_pointer = pointer});
}

/* Host code calls this before it first touches a managed variable. */
RUNTIME_EXPORT(char, __cudaInitModule, void **handle) {
    int error = runtime_enter("a __managed__ variable's first use", RUNTIME_NEEDS_CONTEXT);
    if (!error) {
        lock();
        error = load((struct runtime_module *)handle);
        unlock();
    }
    return (char)(runtime_leave(error, &(struct text){0}) == cudaSuccess);
}

static int resolve_kernel(struct entity *entity) {
    if (entity->kernel)
        return 0;
    TRY(load(entity->module));
    CUkernel kernel;
    TRY(cuLibraryGetKernel(&kernel, entity->module->library, entity->name));
    entity->kernel = kernel;
    return 0;
}

int runtime_find_kernel(const void *function, CUkernel *kernel) {
    if (!function)
        return cudaErrorInvalidDeviceFunction;
    lock();
    struct entity *entity = entity_at(function);
    int error = !entity             ? 0
                : entity->is_kernel ? resolve_kernel(entity)
                                    : cudaErrorInvalidDeviceFunction;
    *kernel = entity ? entity->kernel : (CUkernel)function;
    unlock();
    return error;
}

int runtime_find_function(const void *function, CUfunction *result) {
    CUkernel kernel;
    TRY(runtime_find_kernel(function, &kernel));
    if ((const void *)kernel == function) {
        if (cuKernelGetFunction(result, kernel) != CUDA_SUCCESS)
            *result = (CUfunction)function;
        return 0;
    }
    TRY(cuKernelGetFunction(result, kernel));
    lock();
    map_put(&registry.host_functions, (uintptr_t)*result, (void *)function);
    unlock();
    return 0;
}

const void *runtime_host_function(const void *handle) {
    lock();
    const void *function = map_get(&registry.host_functions, (uintptr_t)handle);
    unlock();
    return function ? function : handle;
}

static bool is_identifier(const char *text) {
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_')
            return false;
    return *text;
}

/* A name in quotes counts only if a variable really has that name. */
static const char *variable_named(struct arena *arena, const void *pointer) {
    const char *text = peek_string(arena, pointer, 256);
    if (!text || !is_identifier(text))
        return NULL;
    for (struct range_node *node = range_after(&registry.entities, 0); node;
         node = range_after(&registry.entities, node->start)) {
        struct entity *entity = RANGE_ITEM(node, struct entity, node);
        if (!entity->is_kernel && string_equals(name_decode(arena, entity->name).base, text))
            return text;
    }
    return NULL;
}

static int reject_symbol(const void *pointer) {
    struct arena arena = {0};
    const char *title = "the symbol is not a __device__ or __constant__ variable";
    const char *note = "a symbol is passed as the variable itself, not as a pointer or with &";
    const char *fix = "pass the variable's plain name; for memory from cudaMalloc, use cudaMemcpy";
    const void *held = NULL;
    peek(&held, pointer, sizeof held);

    lock();
    const char *quoted = variable_named(&arena, pointer);
    struct entity *around = entity_around(pointer);
    struct entity *entity = around ? around : entity_around(held);
    const char *name =
        entity && !entity->is_kernel ? name_decode(&arena, entity->name).qualified : NULL;
    uintptr_t offset = name ? (uintptr_t)(around ? pointer : held) - entity->node.start : 0;
    unlock();

    if (quoted) {
        title = arena_format(&arena, "the symbol is given as the string \"%s\"", quoted);
        note = "the runtime has not taken a symbol's name as a string since CUDA 5";
        fix = arena_format(&arena, "pass %s itself, without quotes", quoted);
    } else if (name && offset) {
        title = arena_format(&arena, "the symbol points %zu bytes into %s", offset, name);
        note = "a symbol must be a whole variable";
        fix = arena_format(&arena, "pass %s itself, and %zu as the offset argument", name, offset);
    } else if (name) {
        title =
            arena_format(&arena, "the symbol is a pointer to %s, and not %s itself", name, name);
        note =
            "the C++ overload takes its symbol by reference, so it saw the pointer's own address";
        fix = arena_format(&arena, "pass %s, without &", name);
    }
    runtime_reject(0, "symbol-not-found", note, fix, "%s", title);
    arena_free(&arena);
    return cudaErrorInvalidSymbol;
}

struct runtime_symbol {
    const char *name;
    CUdeviceptr address;
    size_t size;
};

static int resolve_symbol(struct entity *entity, struct runtime_symbol *symbol) {
    TRY(load(entity->module));
    symbol->name = entity->name;
    return (entity->managed_pointer ? cuLibraryGetManaged : cuLibraryGetGlobal)(
        &symbol->address, &symbol->size, entity->module->library, entity->name);
}

static int find_symbol(const void *host_address, struct runtime_symbol *symbol) {
    lock();
    struct entity *entity = entity_at(host_address);
    bool is_variable = entity && !entity->is_kernel;
    int error = is_variable ? resolve_symbol(entity, symbol) : 0;
    unlock();
    return is_variable ? error : reject_symbol(host_address);
}

int runtime_find_symbol_range(const void *host_address, size_t offset, size_t size,
                              void **address) {
    struct runtime_symbol symbol;
    TRY(find_symbol(host_address, &symbol));
    *address = (void *)(symbol.address + offset);
    if (offset <= symbol.size && size <= symbol.size - offset)
        return 0;
    struct arena arena = {0};
    const char *name = name_decode(&arena, symbol.name).qualified;
    runtime_reject(
        0, "invalid-copy", "the count and the offset are in bytes",
        arena_format(&arena, "keep the copy within sizeof(%s), or make %s larger", name, name),
        "the copy of %zu bytes%s runs past the end of %s, which has %zu bytes", size,
        offset ? arena_format(&arena, " at offset %zu", offset) : "", name, symbol.size);
    arena_free(&arena);
    return cudaErrorInvalidValue;
}

int runtime_refuse_stand_in(const void *pointer, const char *fix) {
    lock();
    struct entity *entity = entity_around(pointer);
    const char *symbol = entity && entity->size && !entity->managed_pointer ? entity->name : NULL;
    unlock();
    if (!symbol)
        return 0;
    struct arena arena = {0};
    runtime_reject(0, "invalid-copy",
                   "in host code, a __device__ or __constant__ variable's name is only a stand-in",
                   fix, "%s is a device variable, and its host address is not a device pointer",
                   name_decode(&arena, symbol).qualified);
    arena_free(&arena);
    return cudaErrorInvalidValue;
}

RUNTIME_CALL(cudaGetSymbolAddress, CONTEXT, (void **, address), (const void *, symbol)) {
    REQUIRE(address);
    return runtime_find_symbol_range(symbol, 0, 0, address);
}

RUNTIME_CALL(cudaGetSymbolSize, CONTEXT, (size_t *, size), (const void *, symbol)) {
    struct runtime_symbol found;
    REQUIRE(size);
    TRY(find_symbol(symbol, &found));
    *size = found.size;
    return 0;
}
