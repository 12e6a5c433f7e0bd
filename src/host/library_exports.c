#include "host/library_exports.h"

#include "base/map.h"
#include "base/numbers.h"
#include "host/rebind.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct export_table {
    ElfW(Sym) * symbols;
    const char *names;
    size_t count;
    uintptr_t size; /* Of the library in memory. */
};

/* The table has no size of its own. It ends with the chain of the highest bucket. */
static size_t count_by_gnu_hash(const uint32_t *header) {
    uint32_t bucket_count = header[0], first = header[1], last = 0;
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(header + 4) + header[2]);
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    while (last >= first && !(buckets[bucket_count + last - first] & 1))
        last++;
    return last < first ? 0 : last + 1;
}

static void read_dynamic(const struct dl_phdr_info *library, const ElfW(Dyn) * entry,
                         struct export_table *table) {
    for (; entry->d_tag; entry++) {
        void *address = rebind_dynamic_address(library, entry->d_un.d_ptr);
        if (entry->d_tag == DT_SYMTAB)
            table->symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            table->names = address;
        else if (entry->d_tag == DT_HASH)
            table->count = ((const uint32_t *)address)[1];
        else if (entry->d_tag == DT_GNU_HASH)
            table->count = count_by_gnu_hash(address);
    }
}

static struct export_table find_table(const struct dl_phdr_info *library) {
    struct export_table table = {0};
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_DYNAMIC)
            read_dynamic(library, (void *)(library->dlpi_addr + segment->p_vaddr), &table);
        else if (segment->p_type == PT_LOAD)
            table.size = max_u64(table.size, segment->p_vaddr + segment->p_memsz);
    }
    return table;
}

static int protection_at(const struct dl_phdr_info *library, const void *address) {
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - library->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                   (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return PROT_READ;
}

static bool protect(const struct export_table *table, int protection) {
    uintptr_t start = (uintptr_t)table->symbols & -(uintptr_t)getpagesize();
    return !mprotect((void *)start, (uintptr_t)(table->symbols + table->count) - start, protection);
}

static bool is_function(const ElfW(Sym) * symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

void library_exports_replace(const struct dl_phdr_info *library, export_chooser *choose,
                             void *data) {
    struct export_table table = find_table(library);
    if (!table.symbols || !table.names)
        return;
    for (size_t i = 0; i < table.count; i++)
        if (is_function(&table.symbols[i]) && table.symbols[i].st_value >= table.size)
            return;
    int protection = protection_at(library, table.symbols);
    if (!protect(&table, protection | PROT_WRITE))
        return;
    struct name_map replacements = {0};
    for (ElfW(Sym) *symbol = table.symbols; symbol < table.symbols + table.count; symbol++) {
        const char *name = table.names + symbol->st_name;
        void *ours = is_function(symbol)
                         ? choose(name, (void *)(library->dlpi_addr + symbol->st_value), data)
                         : NULL;
        if (!ours)
            continue;
        symbol->st_value = (uintptr_t)ours - library->dlpi_addr;
        name_map_put(&replacements, name, strlen(name), ours);
    }
    protect(&table, protection);
    rebind_library(library->dlpi_addr, table.size, &replacements);
    name_map_free(&replacements);
}
