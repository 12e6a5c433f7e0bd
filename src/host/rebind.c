#include "host/rebind.h"

#include "base/map.h"
#include "host/processor.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

static void *const *replacements;
static struct name_map wanted; /* The replacements that the loader did not choose, by name. */

void rebind_set_replacements(void *const ours[LIBC_FUNCTION_COUNT]) {
    replacements = ours;
}

static const void *object_of(const void *address) {
    Dl_info symbol;
    return dladdr(address, &symbol) ? symbol.dli_fbase : NULL;
}

void *rebind_dynamic_address(const struct dl_phdr_info *object, uintptr_t value) {
    return (void *)(value < object->dlpi_addr ? object->dlpi_addr + value : value);
}

struct bindings {
    const struct dl_phdr_info *object;
    const struct name_map *functions;
    void *function;        /* In their place, for every name. */
    bool with_own;         /* The object's calls of functions that it has itself. */
    uintptr_t start, size; /* If not 0, only calls that are bound to this range. */
    size_t slot_count;
    size_t relative_count;    /* Of the relocations that come first, and name no symbol. */
    uintptr_t values[DT_NUM]; /* Of the dynamic section, by tag. */
    uintptr_t sealed_start, sealed_end; /* The pages that the loader has made read-only. */
};

static void write_slot(const struct bindings *bindings, void **slot, void *function) {
    uintptr_t page = (uintptr_t)slot & -(uintptr_t)getpagesize();
    bool is_sealed = page >= bindings->sealed_start && page < bindings->sealed_end;
    if (*slot == function || (is_sealed && mprotect((void *)page, 1, PROT_READ | PROT_WRITE) != 0))
        return;
    __atomic_store_n(slot, function, __ATOMIC_RELAXED);
    if (is_sealed)
        mprotect((void *)page, 1, PROT_READ);
}

static void rebind_table(struct bindings *bindings, int table_tag, int size_tag) {
    const struct dl_phdr_info *object = bindings->object;
    const ElfW(Rela) *table = rebind_dynamic_address(object, bindings->values[table_tag]);
    const ElfW(Sym) *symbols = rebind_dynamic_address(object, bindings->values[DT_SYMTAB]);
    const char *names = rebind_dynamic_address(object, bindings->values[DT_STRTAB]);
    for (size_t i = table_tag == DT_RELA ? bindings->relative_count : 0;
         i < bindings->values[size_tag] / sizeof *table; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        void **slot = (void **)(object->dlpi_addr + table[i].r_offset);
        if (!processor_relocation_binds(ELF64_R_TYPE(table[i].r_info)) ||
            (bindings->size && (uintptr_t)*slot - bindings->start >= bindings->size) ||
            (symbol->st_shndx != SHN_UNDEF && !bindings->with_own))
            continue;
        const char *name = names + symbol->st_name;
        void *function = bindings->function ? bindings->function
                                            : name_map_get(bindings->functions, name, strlen(name));
        bindings->slot_count += function != NULL;
        if (function)
            write_slot(bindings, slot, function);
    }
}

/* Says whether the object calls any of them. */
static bool rebind_object(const struct dl_phdr_info *object, struct bindings bindings) {
    bindings.object = object;
    uintptr_t page_mask = -(uintptr_t)getpagesize();
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_RELRO) {
            bindings.sealed_start = start & page_mask;
            bindings.sealed_end = (start + segment->p_memsz) & page_mask;
        }
        for (const ElfW(Dyn) *entry = (void *)start; segment->p_type == PT_DYNAMIC && entry->d_tag;
             entry++)
            if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
                bindings.values[entry->d_tag] = entry->d_un.d_val;
            else if (entry->d_tag == DT_RELACOUNT)
                bindings.relative_count = entry->d_un.d_val;
    }
    rebind_table(&bindings, DT_JMPREL, DT_PLTRELSZ);
    rebind_table(&bindings, DT_RELA, DT_RELASZ);
    return bindings.slot_count;
}

/* New objects come last in the loader's list. Once one has been unloaded, all are done again. */
static int rebind_if_new(struct dl_phdr_info *object, __attribute__((unused)) size_t size,
                         void *data) {
    static size_t done_count;
    static unsigned long long unloads;
    size_t *index = data;
    if (object->dlpi_subs != unloads)
        done_count = 0;
    unloads = object->dlpi_subs;
    if ((*index)++ == done_count) {
        rebind_object(object, (struct bindings){.functions = &wanted});
        done_count++;
    }
    return 0;
}

void cuwhy_rebind_new_objects(void) {
    if (wanted.count)
        dl_iterate_phdr(rebind_if_new, &(size_t){0});
}

void rebind_start(void) {
    void *process = dlopen(NULL, RTLD_LAZY);
    if (!replacements || dlsym(process, "__sysv_signal") == replacements[LIBC___sysv_signal])
        return;
    const void *executable = object_of((void *)getauxval(AT_PHDR));
    for (enum libc_function function = 0; function < LIBC_FUNCTION_COUNT; function++) {
        const char *name = libc_names[function];
        void *original = libc_original(function), *bound = original ? dlsym(process, name) : NULL;
        /* Another library's replacement is left in place. An executable that takes a function's
         * address may give its own stub for it. */
        if (bound && (bound == original || object_of(bound) == executable))
            name_map_put(&wanted, name, strlen(name), replacements[function]);
    }
    cuwhy_rebind_new_objects();
}

struct one_object {
    uintptr_t base;
    struct name_map functions;
    bool is_called;
};

static int rebind_if_it(struct dl_phdr_info *object, __attribute__((unused)) size_t size,
                        void *data) {
    struct one_object *one = data;
    if (object->dlpi_addr == one->base)
        one->is_called = rebind_object(
            object, (struct bindings){.functions = &one->functions, .with_own = true});
    return object->dlpi_addr == one->base;
}

bool rebind_one(const void *in_object, const char *name, void *function) {
    struct one_object one = {.base = (uintptr_t)object_of(in_object)};
    name_map_put(&one.functions, name, strlen(name), function);
    if (one.base)
        dl_iterate_phdr(rebind_if_it, &one);
    name_map_free(&one.functions);
    return one.is_called;
}

struct one_caller {
    uintptr_t code;
    struct bindings bindings;
};

static int rebind_if_caller(struct dl_phdr_info *object, __attribute__((unused)) size_t size,
                            void *data) {
    const struct one_caller *caller = data;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            caller->code - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            rebind_object(object, caller->bindings);
            return true;
        }
    }
    return false;
}

void rebind_caller(uintptr_t code, const void *bound, void *function) {
    struct bindings bindings = {
        .function = function, .with_own = true, .start = (uintptr_t)bound, .size = 1};
    dl_iterate_phdr(rebind_if_caller, &(struct one_caller){code, bindings});
}

static int rebind_each(struct dl_phdr_info *object, __attribute__((unused)) size_t size,
                       void *bindings) {
    rebind_object(object, *(const struct bindings *)bindings);
    return 0;
}

void rebind_library(uintptr_t start, uintptr_t size, const struct name_map *functions) {
    dl_iterate_phdr(rebind_each,
                    &(struct bindings){.functions = functions, .start = start, .size = size});
}
