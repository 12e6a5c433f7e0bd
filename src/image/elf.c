#include "image/elf.h"

#include <string.h>

static bool holds(const struct elf_file *file, uint64_t offset, uint64_t size) {
    return offset <= file->size && size <= file->size - offset;
}

bool elf_open(struct elf_file *file, const void *bytes, size_t size) {
    *file = (struct elf_file){.bytes = bytes, .size = size};
    if (size < sizeof file->header)
        return false;
    memcpy(&file->header, bytes, sizeof file->header);
    const Elf64_Ehdr *header = &file->header;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    if (!header->e_shoff)
        return true;
    if (header->e_shentsize != sizeof(Elf64_Shdr) ||
        !holds(file, header->e_shoff, sizeof(Elf64_Shdr)))
        return false;

    /* Counts too large for the header are kept in the first section. */
    Elf64_Shdr first;
    memcpy(&first, file->bytes + header->e_shoff, sizeof first);
    uint64_t count = header->e_shnum ? header->e_shnum : first.sh_size;
    if (count > (size - header->e_shoff) / sizeof first)
        return false;
    file->section_count = count;
    struct elf_section names =
        elf_section_at(file, header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx);
    file->section_names = (const char *)names.bytes;
    file->section_names_size = names.size;
    return true;
}

static const char *string_at(const char *strings, size_t size, uint64_t offset) {
    if (offset >= size || (strings[size - 1] && !memchr(strings + offset, 0, size - offset)))
        return "";
    return strings + offset;
}

const char *elf_string_at(const struct elf_section *section, uint64_t offset) {
    return string_at((const char *)section->bytes, section->size, offset);
}

struct elf_section elf_section_at(const struct elf_file *file, size_t index) {
    struct elf_section section = {.name = ""};
    if (index >= file->section_count)
        return section;
    Elf64_Shdr *header = &section.header;
    memcpy(header, file->bytes + file->header.e_shoff + index * sizeof *header, sizeof *header);
    section.name = string_at(file->section_names, file->section_names_size, header->sh_name);
    if (header->sh_type != SHT_NOBITS && holds(file, header->sh_offset, header->sh_size)) {
        section.bytes = file->bytes + header->sh_offset;
        section.size = header->sh_size;
    }
    return section;
}

bool elf_find_section(const struct elf_file *file, const char *name, struct elf_section *section) {
    for (size_t i = 0; i < file->section_count; i++) {
        *section = elf_section_at(file, i);
        if (strcmp(section->name, name) == 0)
            return true;
    }
    *section = (struct elf_section){.name = ""};
    return false;
}

struct elf_symbols elf_find_symbols(const struct elf_file *file, uint32_t type) {
    for (size_t i = 0; i < file->section_count; i++) {
        struct elf_section table = elf_section_at(file, i);
        if (table.header.sh_type == type)
            return (struct elf_symbols){table, elf_section_at(file, table.header.sh_link),
                                        table.size / sizeof(Elf64_Sym)};
    }
    return (struct elf_symbols){0};
}

const char *elf_symbol_at(const struct elf_symbols *symbols, size_t index, Elf64_Sym *symbol) {
    if (index >= symbols->count) {
        *symbol = (Elf64_Sym){0};
        return "";
    }
    memcpy(symbol, symbols->table.bytes + index * sizeof *symbol, sizeof *symbol);
    return elf_string_at(&symbols->names, symbol->st_name);
}
