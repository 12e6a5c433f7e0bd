/* A cubin is an ELF file. Kernels are symbols, and their properties are records in .nv.info (for
 * the module, by symbol index) and .nv.info.NAME (for one function):
 *
 *   04 2f 08 00  19 00 00 00  1e 00 00 00    sized record, REGISTER_COUNT: symbol 25 needs 30
 *   03 19 20 00                              short record, PARAMETER_SIZE: 32 bytes
 */
#include "image/cubin.h"

#include "base/heap.h"
#include "base/text.h"
#include "image/cursor.h"
#include "image/elf.h"

#include <stdlib.h>

enum {
    RECORD_SIZED = 4,
    INFO_MAX_THREADS = 0x05,
    INFO_REQUIRED_THREADS = 0x10,
    INFO_FRAME_SIZE = 0x11,
    INFO_STACK_SIZE = 0x12,
    INFO_PARAMETER = 0x17,
    INFO_PARAMETER_SIZE = 0x19,
    INFO_REGISTER_COUNT = 0x2f,
    INFO_LARGE_PARAMETER = 0x45,
    INFO_BARRIER_COUNT = 0x4c,
    COMPATIBILITY_ONE_ARCHITECTURE = 0x09,

    SYMBOL_IS_MANAGED = 0x04,
    SYMBOL_IS_KERNEL = 0x10,
    SYMBOL_TYPE_CUDA_OBJECT = 13,

    NEW_ABI_VERSION = 8,
    OLD_FLAG_ONE_ARCHITECTURE = 0x800,
    NEW_FLAG_ONE_ARCHITECTURE = 0x8,
    RESERVED_SHARED_SIZE = 1024,
};

struct record {
    unsigned attribute, value;
    struct cursor content;
};

static bool next_record(struct cursor *records, struct record *record) {
    uint64_t format = cursor_integer(records, 1);
    record->attribute = cursor_integer(records, 1);
    record->value = cursor_integer(records, 2);
    record->content = cursor_take(records, format == RECORD_SIZED ? record->value : 0);
    return !records->overrun;
}

static struct cursor section_cursor(const struct elf_section *section) {
    return (struct cursor){.at = section->bytes, .left = section->size};
}

static void read_target(struct cubin *cubin, const struct elf_file *file) {
    uint32_t flags = file->header.e_flags;
    if (file->header.e_ident[EI_ABIVERSION] < NEW_ABI_VERSION) {
        cubin->target.sm = flags & 0xff;
        cubin->target.suffix = flags & OLD_FLAG_ONE_ARCHITECTURE ? 'a' : 0;
        cubin->virtual_sm = flags >> 16 & 0xff;
        cubin->toolkit_version = file->header.e_version > 1 ? file->header.e_version : 0;
    } else {
        cubin->target.sm = flags >> 8 & 0xff;
        cubin->target.suffix = flags & NEW_FLAG_ONE_ARCHITECTURE ? 'a' : 0;
        struct elf_section section;
        elf_find_section(file, ".note.nv.cuinfo", &section);
        struct cursor note = section_cursor(&section);
        cursor_take(&note, sizeof(Elf64_Nhdr) + sizeof "NVIDIA Corp" + 2);
        cubin->virtual_sm = cursor_integer(&note, 2);
        cubin->toolkit_version = cursor_integer(&note, 2);

        elf_find_section(file, ".nv.compat", &section);
        struct cursor records = section_cursor(&section);
        for (struct record record; next_record(&records, &record);)
            if (record.attribute == COMPATIBILITY_ONE_ARCHITECTURE && record.value)
                cubin->target.suffix = 'a';
    }
    cubin->toolkit_version = cubin->toolkit_version / 10 * 1000 + cubin->toolkit_version % 10 * 10;
}

static bool is_kernel(const Elf64_Sym *symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_other & SYMBOL_IS_KERNEL &&
           symbol->st_shndx != SHN_UNDEF;
}

static void add_variable(struct cubin *cubin, const struct elf_file *file, const char *name,
                         const Elf64_Sym *symbol) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if (type != STT_OBJECT && type != SYMBOL_TYPE_CUDA_OBJECT)
        return;
    const char *section = elf_section_at(file, symbol->st_shndx).name;
    bool is_constant = string_equals(section, ".nv.constant3");
    if (is_constant || string_starts_with(section, ".nv.global"))
        cubin->variables[cubin->variable_count++] =
            (struct cubin_variable){name,
                                    symbol->st_size,
                                    is_constant,
                                    symbol->st_other & SYMBOL_IS_MANAGED,
                                    symbol->st_shndx,
                                    symbol->st_value};
}

static int compare_kernels(const void *a, const void *b) {
    return strcmp(((const struct cubin_kernel *)a)->name, ((const struct cubin_kernel *)b)->name);
}

const struct cubin_kernel *cubin_find_kernel(const struct cubin *cubin, const char *name) {
    struct cubin_kernel key = {.name = name};
    return bsearch(&key, cubin->kernels, cubin->kernel_count, sizeof key, compare_kernels);
}

static void read_symbols(struct cubin *cubin, const struct elf_file *file,
                         const struct elf_symbols *symbols) {
    Elf64_Sym symbol;
    size_t kernel_count = 0;
    for (size_t i = 0; i < symbols->count; i++) {
        elf_symbol_at(symbols, i, &symbol);
        kernel_count += is_kernel(&symbol);
    }
    cubin->kernels = ARENA_ARRAY(&cubin->arena, struct cubin_kernel, kernel_count);
    cubin->variables =
        ARENA_ARRAY(&cubin->arena, struct cubin_variable, symbols->count - kernel_count);
    for (size_t i = 0; i < symbols->count; i++) {
        const char *name = elf_symbol_at(symbols, i, &symbol);
        if (!is_kernel(&symbol)) {
            add_variable(cubin, file, name, &symbol);
            continue;
        }
        /* Older cubins keep these two in the code's section header. Records override them. */
        Elf64_Shdr code = elf_section_at(file, symbol.st_shndx).header;
        cubin->kernels[cubin->kernel_count++] = (struct cubin_kernel){
            .name = name,
            .registers = code.sh_info >> 24,
            .barrier_count = code.sh_flags >> 20 & 0x7f,
        };
    }
    qsort(cubin->kernels, cubin->kernel_count, sizeof *cubin->kernels, compare_kernels);
}

static bool is_parameter(const struct record *record) {
    return record->attribute == INFO_PARAMETER || record->attribute == INFO_LARGE_PARAMETER;
}

static void read_parameter(struct cubin_kernel *kernel, struct record *record) {
    cursor_take(&record->content, 4);
    uint64_t ordinal = cursor_integer(&record->content, 2);
    uint32_t offset = cursor_integer(&record->content, 2);
    uint32_t bits = cursor_integer(&record->content, 4);
    if (ordinal < kernel->parameter_count)
        kernel->parameters[ordinal] = (struct cubin_parameter){
            offset, record->attribute == INFO_PARAMETER ? bits >> 18 : bits & 0xffff};
}

static void read_kernel_records(struct cubin *cubin, struct cubin_kernel *kernel,
                                const struct elf_section *section) {
    if (kernel->parameters)
        return;
    struct record record;
    for (struct cursor records = section_cursor(section); next_record(&records, &record);)
        kernel->parameter_count += is_parameter(&record);
    kernel->parameters =
        ARENA_ARRAY(&cubin->arena, struct cubin_parameter, kernel->parameter_count);

    for (struct cursor records = section_cursor(section); next_record(&records, &record);) {
        uint32_t *threads = record.attribute == INFO_MAX_THREADS        ? kernel->max_threads
                            : record.attribute == INFO_REQUIRED_THREADS ? kernel->required_threads
                                                                        : NULL;
        for (int axis = 0; threads && axis < 3; axis++)
            threads[axis] = cursor_integer(&record.content, 4);
        if (is_parameter(&record))
            read_parameter(kernel, &record);
        else if (record.attribute == INFO_PARAMETER_SIZE)
            kernel->parameter_size = record.value;
        else if (record.attribute == INFO_BARRIER_COUNT)
            kernel->barrier_count = record.value;
    }
}

static void read_module_records(struct cubin *cubin, const struct elf_symbols *symbols,
                                const struct elf_section *section) {
    struct record record;
    for (struct cursor records = section_cursor(section); next_record(&records, &record);) {
        if (record.attribute != INFO_REGISTER_COUNT && record.attribute != INFO_FRAME_SIZE &&
            record.attribute != INFO_STACK_SIZE)
            continue;
        Elf64_Sym symbol;
        const char *name = elf_symbol_at(symbols, cursor_integer(&record.content, 4), &symbol);
        struct cubin_kernel *kernel = (struct cubin_kernel *)cubin_find_kernel(cubin, name);
        uint32_t value = cursor_integer(&record.content, 4);
        if (!kernel)
            continue;
        if (record.attribute == INFO_REGISTER_COUNT)
            kernel->registers = value;
        else if (value != UINT32_MAX && value > kernel->local_size) /* All ones: recursion. */
            kernel->local_size = value;
    }
}

/* The kernel that a section named PREFIX + NAME is about, or null. */
static struct cubin_kernel *kernel_of(struct cubin *cubin, const struct elf_section *section,
                                      const char *prefix) {
    if (!string_starts_with(section->name, prefix))
        return NULL;
    return (struct cubin_kernel *)cubin_find_kernel(cubin, section->name + strlen(prefix));
}

static void read_section(struct cubin *cubin, const struct elf_symbols *symbols,
                         const struct elf_section *section) {
    uint64_t size = section->header.sh_size;
    struct cubin_kernel *kernel = kernel_of(cubin, section, ".nv.info.");
    if (kernel)
        read_kernel_records(cubin, kernel, section);

    kernel = kernel_of(cubin, section, ".nv.shared.");
    if (kernel) {
        if (cubin->target.sm >= 90 && !cubin->is_relocatable && size >= RESERVED_SHARED_SIZE)
            kernel->reserved_shared = RESERVED_SHARED_SIZE;
        kernel->shared_size = size - kernel->reserved_shared;
    }

    kernel = kernel_of(cubin, section, ".nv.constant0.");
    if (kernel)
        kernel->constant_size = size;

    if (string_equals(section->name, ".nv.info"))
        read_module_records(cubin, symbols, section);
    else if (string_equals(section->name, ".nv.constant3"))
        cubin->constant_size = size;
    else if (string_starts_with(section->name, CUBIN_PTX_SECTION))
        cubin->has_ptx = true;
}

struct cubin *cubin_read(const void *bytes, size_t size) {
    struct elf_file file;
    if (!elf_open(&file, bytes, size) || file.header.e_machine != EM_CUDA)
        return NULL;
    struct cubin *cubin = HEAP_NEW(struct cubin);
    cubin->bytes = bytes;
    cubin->size = size;
    cubin->is_relocatable = file.header.e_type == ET_REL;
    read_target(cubin, &file);
    struct elf_symbols symbols = elf_find_symbols(&file, SHT_SYMTAB);
    read_symbols(cubin, &file, &symbols);
    for (size_t i = 0; i < file.section_count; i++) {
        struct elf_section section = elf_section_at(&file, i);
        read_section(cubin, &symbols, &section);
    }
    return cubin;
}

struct image_target cubin_target(const void *bytes, size_t size) {
    struct elf_file file;
    struct cubin cubin = {0};
    if (elf_open(&file, bytes, size))
        read_target(&cubin, &file);
    return cubin.target;
}

void cubin_free(struct cubin *cubin) {
    if (!cubin)
        return;
    arena_free(&cubin->arena);
    free(cubin);
}
