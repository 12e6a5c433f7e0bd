/* Follows the blocks of PyTorch's caching allocator, through its hook for tracing. The hook is C++
 * and is not exported, so this relies on private layouts, which it probes. */
#include "ledger/allocator.h"

#include "api/backend.h"
#include "base/checks.h"
#include "base/heap.h"
#include "base/mapped_file.h"
#include "base/settings.h"
#include "base/text.h"
#include "host/site.h"
#include "image/elf.h"
#include "ledger/adapter_operators.h"
#include "ledger/allocations.h"
#include "ledger/pin.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

/* The start of c10's TraceEntry. */
struct trace_entry {
    enum { TRACE_ALLOCATE, TRACE_FREE, TRACE_EXHAUSTED = 8 } action;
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

static atomic_bool is_attached, is_confirmed, is_refuted;
/* It shows whose a block is, where the user's own line has no frame of PyTorch's above it. */
static struct site_frame own_frame = {.native = true, .foreign = true};
static uint64_t smallest_block;
static _Thread_local uint64_t refused_size;

static bool manage(void *to, const void *from, int request) {
    (void)to, (void)from, (void)request;
    return false;
}

/* The probe: a segment that the allocator tells of must be one that the driver has just given. */
static void confirm(const struct trace_entry *entry) {
    PINNED;
    const struct allocation *segment = allocation_at(entry->address);
    if (segment && !segment->freed_at &&
        entry->address + entry->size == segment->node.start + segment->size)
        is_confirmed = true;
    else if (!atomic_exchange(&is_refuted, true))
        cuwhy_adapter_steps_aside("PyTorch's allocator", "its records have an unknown layout",
                                  NULL);
}

/* A graph goes on using its pool's blocks after they were given back, and so do its results. */
static void trace(const void *state, const struct trace_entry *entry) {
    (void)state;
    if (entry->action == TRACE_EXHAUSTED)
        refused_size = entry->size;
    else if (!is_confirmed && !is_refuted && entry->size)
        confirm(entry);
    if (!is_confirmed || entry->size < smallest_block || entry->pool[0] || entry->pool[1])
        return;
    if (entry->action == TRACE_ALLOCATE)
        allocation_add_block(entry->address, entry->size, site_in_python_through(&own_frame));
    else if (entry->action == TRACE_FREE)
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

uint32_t cuwhy_allocator_attach(const char *library) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_NOLOAD);
    if (!handle)
        return false;
    struct link_map *object = NULL;
    void **allocator = dlsym(handle, "_ZN3c104cuda20CUDACachingAllocator9allocatorE");
    uint64_t offset = find_hook(library);
    bool is_found = allocator && offset && dlinfo(handle, RTLD_DI_LINKMAP, (void *)&object) == 0;
    if (is_found) {
        /* On a card, following every block would slow a program that only launches. The allocator
         * keeps those up to this size in segments of their own, which then count as a whole. */
        enum { LARGEST_SMALL_BLOCK = 1 << 20 };
        bool follows_all = backend->is_virtual || settings_get()->checks & CHECK_RACE;
        smallest_block = follows_all ? 0 : LARGEST_SMALL_BLOCK + 1;
        own_frame.file = heap_string(library);
        own_frame.address = offset;
        void (*attach)(void *self, struct trace_function *) = (void *)(object->l_addr + offset);
        attach(*allocator, &(struct trace_function){.manage = manage, .invoke = trace});
    }
    dlclose(handle);
    return is_attached = is_found;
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
