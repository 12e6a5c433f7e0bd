/* Bounds-checked access to a 64-bit little-endian ELF file in memory: a cubin or a host object. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_file {
    const uint8_t *bytes;
    size_t size;
    Elf64_Ehdr header;
    size_t section_count;
    const char *section_names;
    size_t section_names_size;
};

struct elf_section {
    const char *name;
    Elf64_Shdr header;
    const uint8_t *bytes; /* Null, with size 0, if it has no content inside the file. */
    size_t size;
};

struct elf_symbols {
    struct elf_section table, names;
    size_t count;
};

/* False unless the header and the section table are whole. */
bool elf_open(struct elf_file *file, const void *bytes, size_t size);
/* An index out of range gives an empty section. */
struct elf_section elf_section_at(const struct elf_file *file, size_t index);
bool elf_find_section(const struct elf_file *file, const char *name, struct elf_section *section);
/* `type` is SHT_SYMTAB or SHT_DYNSYM. The count is 0 if the file has no such table. */
struct elf_symbols elf_find_symbols(const struct elf_file *file, uint32_t type);
/* Returns the symbol's name, never null. */
const char *elf_symbol_at(const struct elf_symbols *symbols, size_t index, Elf64_Sym *symbol);
/* The terminated string at an offset in a section, or "". */
const char *elf_string_at(const struct elf_section *section, uint64_t offset);
