/* The variables of a cubin that has no PTX, described as PTX would describe them. A card gives them
 * memory and initial values, and the program may use them without launching anything. */
#include "vgpu/code/code.h"

#include "base/ranges.h"
#include "image/elf.h"

enum { OFFSET_BITS = 40, ADDRESS_SIZE = 8 };

struct placed_variable {
    struct range_node node; /* Starts at place_of() its first byte. */
    struct ptx_variable variable;
    VECTOR(struct ptx_relocation) relocations;
};

struct variable_reader {
    struct elf_file file;
    struct elf_symbols symbols;
    struct range_tree places;
};

static uint64_t place_of(uint64_t section, uint64_t offset) {
    return section << OFFSET_BITS | min_u64(offset, ((uint64_t)1 << OFFSET_BITS) - 1);
}

/* The one that holds `size` bytes from there on, or null. */
static struct placed_variable *variable_at(const struct variable_reader *reader, uint64_t place,
                                           uint64_t size) {
    struct placed_variable *found =
        RANGE_ITEM(range_at_or_before(&reader->places, place), struct placed_variable, node);
    return found && place - found->node.start + size <= found->variable.size ? found : NULL;
}

static void add_variable(struct variable_reader *reader, const struct cubin_variable *source,
                         uint32_t id, struct placed_variable *placed) {
    struct elf_section section = elf_section_at(&reader->file, source->section);
    bool has_value = source->offset < section.size && source->size <= section.size - source->offset;
    placed->variable = (struct ptx_variable){
        .name = source->name,
        .id = id,
        .space = source->is_constant ? PTX_CONST : PTX_GLOBAL,
        .type = PTX_B8,
        .is_array = true,
        .managed = source->is_managed,
        .alignment = 1,
        .size = source->size,
        .initial = has_value ? section.bytes + source->offset : NULL,
    };
    placed->node.start = place_of(source->section, source->offset);
    if (source->size && !variable_at(reader, placed->node.start, 1))
        range_insert(&reader->places, &placed->node);
}

/* Notes an initial value that is another variable's address. A function's address stays null, as
 * nothing that could call it can run. */
static void add_address(const struct variable_reader *reader, const struct elf_section *table,
                        const Elf64_Rela *entry) {
    uint64_t place = place_of(table->header.sh_info, entry->r_offset);
    struct placed_variable *holder = variable_at(reader, place, ADDRESS_SIZE);
    if (!holder || !holder->variable.initial || ELF64_R_SYM(entry->r_info) >= reader->symbols.count)
        return;
    Elf64_Sym symbol;
    elf_symbol_at(&reader->symbols, ELF64_R_SYM(entry->r_info), &symbol);
    const struct placed_variable *target =
        variable_at(reader, place_of(symbol.st_shndx, symbol.st_value), 1);
    if (!target)
        return;
    struct ptx_relocation relocation = {.offset = place - holder->node.start,
                                        .size = ADDRESS_SIZE,
                                        .variable = &target->variable,
                                        .addend = entry->r_addend};
    if (table->header.sh_type == SHT_REL)
        memcpy(&relocation.addend, holder->variable.initial + relocation.offset, ADDRESS_SIZE);
    VECTOR_PUSH(&holder->relocations, relocation);
}

static void add_addresses(const struct variable_reader *reader) {
    for (size_t i = 0; i < reader->file.section_count; i++) {
        struct elf_section table = elf_section_at(&reader->file, i);
        if (table.header.sh_type != SHT_REL && table.header.sh_type != SHT_RELA)
            continue;
        size_t size = table.header.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
        for (size_t offset = 0; offset + size <= table.size; offset += size) {
            Elf64_Rela entry = {0};
            memcpy(&entry, table.bytes + offset, size);
            add_address(reader, &table, &entry);
        }
    }
}

struct ptx_module *vgpu_cubin_variables(const struct cubin *cubin) {
    struct variable_reader reader = {0};
    if (!elf_open(&reader.file, cubin->bytes, cubin->size))
        return NULL;
    reader.symbols = elf_find_symbols(&reader.file, SHT_SYMTAB);
    struct ptx_module *module = HEAP_NEW(struct ptx_module);
    uint32_t count = module->variable_count = cubin->variable_count;
    struct placed_variable *all = ARENA_ARRAY(&module->arena, struct placed_variable, count);
    module->variables = ARENA_ARRAY(&module->arena, const struct ptx_variable *, count);
    for (uint32_t i = 0; i < count; i++)
        add_variable(&reader, &cubin->variables[i], i, &all[i]);
    add_addresses(&reader);
    for (uint32_t i = 0; i < count; i++) {
        struct ptx_variable *variable = &all[i].variable;
        variable->relocation_count = all[i].relocations.count;
        if (variable->relocation_count)
            variable->relocations =
                arena_copy(&module->arena, all[i].relocations.items,
                           variable->relocation_count * sizeof *variable->relocations);
        VECTOR_FREE(&all[i].relocations);
        module->variables[i] = variable;
        name_map_put(&module->variable_names, variable->name, strlen(variable->name), variable);
    }
    return module;
}
