#include "runtime/module.h"

#include "base/heap.h"
#include "base/map.h"
#include "base/ranges.h"
#include "base/vector.h"
#include "host/lock.h"
#include "host/peek.h"
#include "image/names.h"

#include <ctype.h>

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

/* Never freed, since another thread may be loading it when its object is unloaded at exit. */
struct runtime_module {
    const void *image; /* First: nvcc's code takes the handle for a pointer to this. */
    CUlibrary library;
    VECTOR(struct entity *) entities;
};

/* LOCK_RUNTIME_MODULES guards this, the modules and the entities. It is never held over a driver
 * call: a thread works on copies, and then publishes its result unless another has. */
static struct {
    struct range_tree entities;
    struct map host_functions; /* By the driver's CUfunction. */
} registry;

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
    LOCKED(LOCK_RUNTIME_MODULES);
    VECTOR_PUSH(&entity->module->entities, entity);
    if (address)
        link_entity(entity);
}

/* Zeroed if there is none. */
static struct entity copy_entity(struct entity *(*find)(const void *), const void *address) {
    LOCKED(LOCK_RUNTIME_MODULES);
    const struct entity *entity = find(address);
    return entity ? *entity : (struct entity){0};
}

/* ---- Loading ---- */

struct managed_variables {
    VECTOR(struct managed_variable {
        size_t index; /* Among its module's entities. */
        const char *name;
        CUdeviceptr address;
    })
    all;
};

/* Gives the module's library, or else null and the variables that loading it must place. */
static CUlibrary find_library(const struct runtime_module *module,
                              struct managed_variables *managed) {
    LOCKED(LOCK_RUNTIME_MODULES);
    for (size_t i = 0; !module->library && i < module->entities.count; i++)
        if (module->entities.items[i]->managed_pointer)
            VECTOR_PUSH(&managed->all,
                        (struct managed_variable){i, module->entities.items[i]->name, 0});
    return module->library;
}

/* Gives the library that stands, which may be another thread's. */
static CUlibrary publish_library(struct runtime_module *module, CUlibrary library,
                                 const struct managed_variables *managed) {
    LOCKED(LOCK_RUNTIME_MODULES);
    if (module->library)
        return module->library;
    for (size_t i = 0; i < managed->all.count; i++) {
        const struct managed_variable *variable = &managed->all.items[i];
        if (!variable->address || variable->index >= module->entities.count)
            continue;
        /* The program names a managed variable by its real address, known only now. */
        struct entity *entity = module->entities.items[variable->index];
        *entity->managed_pointer = (void *)variable->address;
        entity->node.start = variable->address;
        link_entity(entity);
    }
    return module->library = library;
}

static int load(struct runtime_module *module, CUlibrary *library) {
    struct managed_variables managed = {0};
    if ((*library = find_library(module, &managed)))
        return 0;
    CUlibrary own = NULL;
    int error = cuLibraryLoadData(&own, module->image, NULL, NULL, 0, NULL, NULL, 0);
    for (size_t i = 0, size; !error && i < managed.all.count; i++)
        error = cuLibraryGetManaged(&managed.all.items[i].address, &size, own,
                                    managed.all.items[i].name);
    if (own && (*library = publish_library(module, own, &managed)) != own)
        cuLibraryUnload(own);
    VECTOR_FREE(&managed.all);
    return error;
}

/* ---- What nvcc's start-up code calls ---- */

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
    LOCKED(LOCK_RUNTIME_MODULES);
    for (size_t i = 0; i < module->entities.count; i++) {
        struct entity *entity = module->entities.items[i];
        unlink_entity(entity);
        free(entity);
    }
    VECTOR_FREE(&module->entities);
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
    CUlibrary library;
    if (!error)
        error = load((struct runtime_module *)handle, &library);
    return (char)(runtime_leave(error, &(struct text){0}) == cudaSuccess);
}

/* ---- Kernels ---- */

int runtime_find_kernel(const void *function, CUkernel *kernel) {
    struct entity entity = copy_entity(entity_at, function);
    if (!function || (entity.module && !entity.is_kernel))
        return cudaErrorInvalidDeviceFunction;
    *kernel = entity.module ? entity.kernel : (CUkernel)function;
    if (*kernel)
        return 0;
    CUlibrary library;
    TRY(load(entity.module, &library));
    TRY(cuLibraryGetKernel(kernel, library, entity.name));
    LOCKED(LOCK_RUNTIME_MODULES);
    struct entity *registered = entity_at(function);
    if (registered && registered->module == entity.module)
        registered->kernel = *kernel;
    return 0;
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
    LOCKED(LOCK_RUNTIME_MODULES);
    map_put(&registry.host_functions, (uintptr_t)*result, (void *)function);
    return 0;
}

const void *runtime_host_function(const void *handle) {
    LOCKED(LOCK_RUNTIME_MODULES);
    const void *function = map_get(&registry.host_functions, (uintptr_t)handle);
    return function ? function : handle;
}

/* ---- Variables ---- */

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
    VECTOR(const char *) symbols = {0};
    lock_take(LOCK_RUNTIME_MODULES);
    for (struct range_node *node = range_after(&registry.entities, 0); node;
         node = range_after(&registry.entities, node->start)) {
        const struct entity *entity = RANGE_ITEM(node, struct entity, node);
        if (!entity->is_kernel)
            VECTOR_PUSH(&symbols, entity->name);
    }
    lock_release(LOCK_RUNTIME_MODULES);
    bool found = false;
    for (size_t i = 0; i < symbols.count && !found; i++)
        found = string_equals(name_decode(arena, symbols.items[i]).base, text);
    VECTOR_FREE(&symbols);
    return found ? text : NULL;
}

static int reject_symbol(const void *pointer) {
    struct arena arena = {0};
    const char *title = "the symbol is not a __device__ or __constant__ variable";
    const char *note = "a symbol is passed as the variable itself, not as a pointer or with &";
    const char *fix = "pass the variable's plain name; for memory from cudaMalloc, use cudaMemcpy";
    const void *held = NULL;
    peek(&held, pointer, sizeof held);

    const char *quoted = variable_named(&arena, pointer);
    const void *inside = copy_entity(entity_around, pointer).module ? pointer : held;
    struct entity entity = copy_entity(entity_around, inside);
    const char *name =
        entity.module && !entity.is_kernel ? name_decode(&arena, entity.name).qualified : NULL;
    uintptr_t offset = (uintptr_t)inside - entity.node.start;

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

static int find_symbol(const void *host_address, struct runtime_symbol *symbol) {
    struct entity entity = copy_entity(entity_at, host_address);
    if (!entity.module || entity.is_kernel)
        return reject_symbol(host_address);
    CUlibrary library;
    TRY(load(entity.module, &library));
    symbol->name = entity.name;
    return (entity.managed_pointer ? cuLibraryGetManaged : cuLibraryGetGlobal)(
        &symbol->address, &symbol->size, library, entity.name);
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
    struct entity entity = copy_entity(entity_around, pointer);
    if (!entity.size || entity.managed_pointer)
        return 0;
    struct arena arena = {0};
    runtime_reject(0, "invalid-copy",
                   "in host code, a __device__ or __constant__ variable's name is only a stand-in",
                   fix, "%s is a device variable, and its host address is not a device pointer",
                   name_decode(&arena, entity.name).qualified);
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
