/* PyTorch's caching allocator. Its calls to the profiler give the lines of blocks for next to
 * nothing. Its hook for tracing gives every block, exactly. That is C++ and is not exported, so
 * this relies on private layouts, which it probes. */
#include "ledger/allocator.h"

#include "base/heap.h"
#include "base/map.h"
#include "base/mapped_file.h"
#include "base/text.h"
#include "host/lock.h"
#include "host/rebind.h"
#include "host/site.h"
#include "image/elf.h"
#include "ledger/adapter_operators.h"
#include "ledger/allocations.h"
#include "ledger/pin.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

static const char allocator_symbol[] = "_ZN3c104cuda20CUDACachingAllocator9allocatorE";

/* The start of c10's TraceEntry. */
struct trace_entry {
    enum { TRACE_ALLOCATE, TRACE_FREE } action;
    int8_t device;
    uint64_t address;
    void *context[2], *stream;
    uint64_t size;
    uint64_t pool[2]; /* Both are 0 unless it is a private one, such as a graph's. */
};

/* libstdc++'s std::function, with no state of its own. */
struct trace_function {
    void *state[2];
    bool (*manage)(void *to, const void *from, int request);
    void (*invoke)(const void *state, const struct trace_entry *entry);
};

static atomic_bool is_attached, is_confirmed, is_refuted, is_followed;
/* It shows whose a block is, where the user's own line has no frame of PyTorch's above it. */
static struct site_frame own_frame = {.native = true, .foreign = true};
static _Thread_local uint64_t refused_size;
static int (*_Atomic adapter_follows)(void *unused);

/* ---- Lines ---- */

/* Where the block at each address was last allocated. Under LOCK_LEDGER. */
static struct map lines;

/* No two large blocks begin in one MiB while they live, so their keys are few. */
static uint64_t key_of(uint64_t address, uint64_t size) {
    enum { MIB = 1 << 20 };
    return size > MIB ? address / MIB * MIB + 1 : address;
}

static void (*report_usage)(void *address, int64_t size, size_t used, size_t reserved, int device);
static void (*report_refusal)(int64_t size, size_t used, size_t reserved, int device);

static void note_usage(void *address, int64_t size, size_t used, size_t reserved, int device) {
    if (size > 0 && !is_followed) {
        const struct site *site = site_in_python_through(&own_frame);
        LOCKED(LOCK_LEDGER);
        map_put(&lines, key_of((uintptr_t)address, (uint64_t)size), (void *)site);
    }
    report_usage(address, size, used, reserved, device);
}

static void note_refusal(int64_t size, size_t used, size_t reserved, int device) {
    refused_size = (uint64_t)size;
    report_refusal(size, used, reserved, device);
}

uint32_t cuwhy_allocator_attach(const char *library, int (*follow)(void *unused)) {
    static const char usage[] = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
    static const char refusal[] = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";
    void *handle = dlopen(library, RTLD_NOW | RTLD_NOLOAD);
    if (!handle)
        return false;
    const void *allocator = dlsym(handle, allocator_symbol);
    struct link_map *object = NULL;
    report_usage = dlsym(handle, usage);
    report_refusal = dlsym(handle, refusal);
    is_attached = allocator && report_usage && report_refusal &&
                  dlinfo(handle, RTLD_DI_LINKMAP, (void *)&object) == 0;
    if (object) {
        adapter_follows = follow;
        own_frame.file = heap_string(library);
        rebind_one(object->l_ld, usage, (void *)note_usage);
        rebind_one(object->l_ld, refusal, (void *)note_refusal);
    }
    dlclose(handle);
    return is_attached;
}

static const struct site *line_of(uint64_t address, uint64_t size) {
    LOCKED(LOCK_LEDGER);
    return map_get(&lines, key_of(address, size));
}

void cuwhy_allocator_add_blocks(const int64_t *words, uint32_t word_count) {
    PINNED;
    for (const int64_t *word = words; word + 1 < words + word_count; word += 2) {
        uint64_t address = (uint64_t)word[0], size = (uint64_t)word[1];
        struct allocation *segment = allocation_at(address);
        if (!segment || segment->freed_at)
            continue;
        segment->pooled = true;
        const struct site *site = line_of(address, size);
        if (allocation_or_block_at(address) != segment)
            continue;
        allocation_add_block(address, size, site ? site : segment->allocated_at);
        allocation_or_block_at(address)->is_older = true;
    }
}

/* ---- Every block ---- */

static bool manage(void *to, const void *from, int request) {
    (void)to, (void)from, (void)request;
    return false;
}

/* The probe: a block that the allocator tells of must lie in memory that the driver has given. */
static void confirm(const struct trace_entry *entry) {
    PINNED;
    const struct allocation *segment = allocation_at(entry->address);
    if (segment && !segment->freed_at && entry->size &&
        (segment->kind == ALLOCATION_MAPPED ||
         entry->address + entry->size <= segment->node.start + segment->size))
        is_confirmed = true;
    else if (!atomic_exchange(&is_refuted, true))
        cuwhy_adapter_steps_aside("PyTorch's allocator", "its records have an unknown layout",
                                  NULL);
}

/* A graph goes on using its pool's blocks after they were given back, and so do its results. */
static void trace(const void *state, const struct trace_entry *entry) {
    (void)state;
    if (entry->action != TRACE_ALLOCATE && entry->action != TRACE_FREE)
        return;
    if (!is_confirmed && !is_refuted)
        confirm(entry);
    if (!is_confirmed || entry->pool[0] || entry->pool[1])
        return;
    if (entry->action == TRACE_ALLOCATE)
        allocation_add_block(entry->address, entry->size, site_in_python_through(&own_frame));
    else
        allocation_retire_block(entry->address, site_in_python_through(&own_frame));
}

/* From the library's base; 0 if it has none. */
static uint64_t find_hook(const char *library) {
    struct mapped_file mapped;
    struct elf_file file;
    uint64_t offset = 0;
    mapped_file_open(&mapped, library);
    struct elf_symbols symbols = {0};
    if (elf_open(&file, mapped.bytes, mapped.size))
        symbols = elf_find_symbols(&file, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count && !offset; i++) {
        Elf64_Sym symbol;
        const char *name = elf_symbol_at(&symbols, i, &symbol);
        if (string_starts_with(name, "_ZN3c104cuda20CUDACachingAllocator6Native22NativeCaching"
                                     "Allocator27attachAllocatorTraceTrackerESt8functionI") &&
            !strchr(name, '.'))
            offset = symbol.st_value;
    }
    mapped_file_close(&mapped);
    return offset;
}

uint32_t cuwhy_allocator_follow(void) {
    if (!is_attached || atomic_exchange(&is_followed, true))
        return false;
    void *handle = dlopen(own_frame.file, RTLD_NOW | RTLD_NOLOAD);
    struct link_map *object = NULL;
    uint64_t offset = find_hook(own_frame.file);
    if (offset && dlinfo(handle, RTLD_DI_LINKMAP, (void *)&object) == 0) {
        void (*attach)(void *self, struct trace_function *) = (void *)(object->l_addr + offset);
        attach(*(void **)dlsym(handle, allocator_symbol),
               &(struct trace_function){.manage = manage, .invoke = trace});
    } else {
        cuwhy_adapter_steps_aside("PyTorch's allocator", "its hook for tracing was not found",
                                  NULL);
    }
    dlclose(handle);
    return object != NULL;
}

void allocator_follow_soon(void) {
    int (*follow)(void *) = is_followed ? NULL : atomic_exchange(&adapter_follows, NULL);
    int (*add_call)(int (*)(void *), void *) =
        follow ? dlsym(RTLD_DEFAULT, "Py_AddPendingCall") : NULL;
    if (add_call)
        add_call(follow, NULL);
}

bool allocator_made_call(const struct site *site) {
    uint32_t i = 0;
    while (i < site->frame_count && strstr(site->frames[i].file, "/libcudart."))
        i++;
    return is_attached && !is_refuted && i < site->frame_count &&
           strstr(site->frames[i].file, "/libc10_cuda.");
}

uint64_t allocator_refused_size(void) {
    return refused_size;
}
