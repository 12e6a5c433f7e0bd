/* Sends other copies of the runtime to this one. NVIDIA's cannot work without a real driver, and
 * nvcc links it statically, so each of its entry points is overwritten with a jump.
 *
 * That must happen before an object's constructors register its kernels; libraries/loading.c gives
 * the moment, which serves host/rebind.h too. */
#include "base/mapped_file.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/vector.h"
#include "host/processor.h"
#include "host/rebind.h"
#include "image/elf.h"
#include "libraries/loading.h"
#include "runtime/exports.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct runtime_object {
    uintptr_t inside; /* An address in it, or 0 for the executable. */
    bool is_executable;
    struct dl_phdr_info place;
};

struct patches {
    VECTOR(struct processor_patch) all;
};

/* The loaded segment that holds all of a range, or null. */
static const ElfW(Phdr) *
    segment_of(const struct dl_phdr_info *place, uintptr_t start, size_t size) {
    for (size_t i = 0; i < place->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &place->dlpi_phdr[i];
        uintptr_t offset = start - place->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz &&
            size <= segment->p_memsz - offset)
            return segment;
    }
    return NULL;
}

static int match_object(struct dl_phdr_info *place, __attribute__((unused)) size_t size,
                        void *data) {
    struct runtime_object *object = data;
    if (object->inside && !segment_of(place, object->inside, 1)) {
        object->is_executable = false;
        return 0;
    }
    object->place = (struct dl_phdr_info){place->dlpi_addr, place->dlpi_name, place->dlpi_phdr,
                                          place->dlpi_phnum, .dlpi_adds = 0};
    return 1;
}

static bool is_defined_function(const Elf64_Sym *symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

/* The major version of the runtime that an object holds; 0 for none, or for one that is too old. */
static int runtime_version(const struct elf_symbols *symbols) {
    static const char mark[] = "__cudaRegisterFatBinaryEnd";
    if (!symbols->count || !symbols->names.size ||
        !memmem(symbols->names.bytes, symbols->names.size, mark, sizeof mark))
        return 0;
    int version = 0;
    for (size_t i = 0; i < symbols->count; i++) {
        Elf64_Sym symbol;
        const char *name = elf_symbol_at(symbols, i, &symbol);
        if (!is_defined_function(&symbol))
            continue;
        if (string_equals(name, "cudaGetDeviceProperties_v2"))
            return 12;
        if (string_equals(name, "cudaMemDiscardBatchAsync"))
            version = 13;
    }
    return version;
}

/* It needs no driver, and only the original knows its own version. */
static bool is_left_alone(const char *name) {
    return string_equals(name, "cudaRuntimeGetVersion");
}

static void list_patches(struct patches *patches, const struct runtime_object *object,
                         const struct elf_file *file, const struct elf_symbols *symbols,
                         int version) {
    for (size_t i = 0; i < symbols->count; i++) {
        Elf64_Sym symbol;
        const char *name = elf_symbol_at(symbols, i, &symbol);
        if (!is_defined_function(&symbol) ||
            !(string_starts_with(name, "cuda") || string_starts_with(name, "__cuda")) ||
            is_left_alone(name))
            continue;
        uintptr_t code = object->place.dlpi_addr + symbol.st_value;
        runtime_function *target = cuwhy_runtime_find(name, version);
        const ElfW(Phdr) *segment = segment_of(&object->place, code, symbol.st_size);
        if (!target || !segment || !(segment->p_flags & PF_X))
            continue;
        size_t offset = segment->p_offset + (symbol.st_value - segment->p_vaddr);
        if (offset + symbol.st_size <= file->size)
            VECTOR_PUSH(&patches->all,
                        (struct processor_patch){(uint8_t *)code, file->bytes + offset,
                                                 symbol.st_size, target});
    }
}

static void apply_patches(const struct patches *patches) {
    uintptr_t low = UINTPTR_MAX, high = 0;
    for (size_t i = 0; i < patches->all.count; i++) {
        const struct processor_patch *patch = &patches->all.items[i];
        low = min_u64(low, (uintptr_t)patch->code & -(uintptr_t)getpagesize());
        high = max_u64(high, (uintptr_t)patch->code + patch->size);
    }
    if (!high || mprotect((void *)low, high - low, PROT_READ | PROT_WRITE) != 0)
        return;
    processor_write_jumps(patches->all.items, patches->all.count);
    mprotect((void *)low, high - low, PROT_READ | PROT_EXEC);
}

/* False if the file was replaced after it was loaded, when its symbols would be wrong. */
static bool is_loaded_file(const struct elf_file *file, const struct dl_phdr_info *place) {
    size_t size = place->dlpi_phnum * sizeof *place->dlpi_phdr;
    return file->header.e_phnum == place->dlpi_phnum && file->header.e_phoff <= file->size &&
           size <= file->size - file->header.e_phoff &&
           memcmp(file->bytes + file->header.e_phoff, place->dlpi_phdr, size) == 0;
}

static bool is_ours(const struct elf_file *file) {
    struct elf_section names;
    static const char mark[] = "cuwhy_runtime_find";
    return elf_find_section(file, ".dynstr", &names) && names.size &&
           memmem(names.bytes, names.size, mark, sizeof mark);
}

/* A copy that cannot be redirected is reported if it is ever used, when it asks the driver for its
 * private interface. */
static void redirect_file(const struct runtime_object *object, const struct elf_file *file) {
    struct elf_symbols symbols = elf_find_symbols(file, SHT_SYMTAB);
    if (!symbols.count)
        symbols = elf_find_symbols(file, SHT_DYNSYM);
    int version = runtime_version(&symbols);
    if (!version || is_ours(file) || !is_loaded_file(file, &object->place))
        return;
    struct patches patches = {0};
    list_patches(&patches, object, file, &symbols, version);
    apply_patches(&patches);
    VECTOR_FREE(&patches.all);
}

static void redirect_object(uintptr_t inside) {
    static _Atomic bool has_done_executable;
    struct runtime_object object = {.inside = inside, .is_executable = true};
    if (!dl_iterate_phdr(match_object, &object) || (object.is_executable && has_done_executable))
        return;
    if (object.is_executable)
        has_done_executable = true;
    int saved_errno = errno;
    struct mapped_file mapped;
    if (mapped_file_open(&mapped,
                         object.is_executable ? "/proc/self/exe" : object.place.dlpi_name)) {
        struct elf_file file;
        if (elf_open(&file, mapped.bytes, mapped.size))
            redirect_file(&object, &file);
        mapped_file_close(&mapped);
    }
    errno = saved_errno;
}

void cuwhy_runtime_object_starts(uintptr_t inside) {
    redirect_object(inside);
    cuwhy_rebind_new_objects();
}

/* An executable that was built for gprof has a __gmon_start__ of its own. */
__attribute__((constructor)) static void redirect_executable(void) {
    cuwhy_on_object_start(cuwhy_runtime_object_starts);
    redirect_object(0);
}
