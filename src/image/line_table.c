/* A unit is a header, with its folders and files, and then a program that makes rows:
 *
 *   00 09 02  00 00 00 00 00 00 00 00    set the address, which a relocation fills in
 *   04 01  03 00  01                     file 1, line + 0, add a row
 *   f0                                   address + 16 and line + 1, add a row
 *   02 b0 01  00 01 01                   address + 176, end the sequence
 */
#include "image/line_table.h"

#include "base/map.h"
#include "image/cursor.h"

enum {
    OP_EXTENDED,
    OP_COPY,
    OP_ADVANCE_ADDRESS,
    OP_ADVANCE_LINE,
    OP_SET_FILE,
    OP_SET_COLUMN,
    OP_CONSTANT_ADVANCE = 8,
    OP_FIXED_ADVANCE,

    EXTENDED_END_SEQUENCE = 1,
    EXTENDED_SET_ADDRESS,
    /* NVIDIA's own: the calling row's number in this sequence, then the function's name. */
    EXTENDED_INLINED_CALL = 0x90,
    EXTENDED_FUNCTION_NAME,
};

struct line_reader {
    struct line_table *table;
    const uint8_t *section;
    struct map addresses; /* From an offset in the section to the code address relocated there. */

    /* The unit's header. */
    unsigned address_step, line_range, opcode_base;
    int line_base;
    struct cursor operand_counts;
    size_t first_file, file_count;
    uint32_t name_base;

    struct line_row row;
    uint64_t file;
    size_t sequence_start;
};

static void read_relocations(struct line_reader *reader, const struct elf_file *file,
                             const char *name) {
    struct elf_symbols symbols = elf_find_symbols(file, SHT_SYMTAB);
    for (size_t i = 0; i < file->section_count; i++) {
        struct elf_section section = elf_section_at(file, i);
        uint32_t type = section.header.sh_type;
        if ((type != SHT_REL && type != SHT_RELA) ||
            strcmp(elf_section_at(file, section.header.sh_info).name, name) != 0)
            continue;
        for (struct cursor entries = {.at = section.bytes, .left = section.size}; entries.left;) {
            uint64_t offset = cursor_integer(&entries, 8);
            Elf64_Sym symbol;
            elf_symbol_at(&symbols, ELF64_R_SYM(cursor_integer(&entries, 8)), &symbol);
            uint32_t place = symbol.st_value + (type == SHT_RELA ? cursor_integer(&entries, 8) : 0);
            if (symbol.st_shndx)
                map_put(&reader->addresses, offset,
                        (void *)((uint64_t)symbol.st_shndx << 32 | place));
        }
    }
}

static void read_files(struct line_reader *reader, struct cursor *header) {
    struct line_table *table = reader->table;
    VECTOR(const char *) folders = {0};
    for (const char *folder; *(folder = cursor_string(header));)
        VECTOR_PUSH(&folders, folder);
    reader->first_file = table->files.count;
    for (const char *name; *(name = cursor_string(header));) {
        uint64_t folder = cursor_leb128(header, false);
        cursor_leb128(header, false); /* Time */
        cursor_leb128(header, false); /* Size */
        if (*name != '/' && folder && folder <= folders.count)
            name = arena_format(&table->arena, "%.4096s/%s", folders.items[folder - 1], name);
        VECTOR_PUSH(&table->files, name);
    }
    reader->file_count = table->files.count - reader->first_file;
    VECTOR_FREE(&folders);
}

static bool read_header(struct line_reader *reader, struct cursor *unit) {
    uint64_t version = cursor_integer(unit, 2);
    if (version < 2 || version > 4)
        return false;
    struct cursor header = cursor_take(unit, cursor_integer(unit, 4));
    reader->address_step = cursor_integer(&header, 1);
    cursor_take(&header, version == 4 ? 2 : 1);
    reader->line_base = (int)(cursor_integer(&header, 1) ^ 0x80) - 0x80;
    reader->line_range = cursor_integer(&header, 1);
    reader->opcode_base = cursor_integer(&header, 1);
    reader->operand_counts = cursor_take(&header, reader->opcode_base - 1);
    read_files(reader, &header);
    bool is_whole = !header.overrun;
    reader->name_base = cursor_integer(&header, 4);
    return is_whole && reader->line_range;
}

static void start_sequence(struct line_reader *reader) {
    reader->row = (struct line_row){.line = 1};
    reader->file = 1;
    reader->sequence_start = reader->table->rows.count;
}

static void add_row(struct line_reader *reader) {
    bool is_known = reader->file && reader->file <= reader->file_count;
    reader->row.file = is_known ? reader->first_file + reader->file : 0;
    VECTOR_PUSH(&reader->table->rows, reader->row);
}

static void run_extended(struct line_reader *reader, struct cursor operation) {
    switch (cursor_integer(&operation, 1)) {
    case EXTENDED_END_SEQUENCE:
        reader->row.ends_sequence = true;
        add_row(reader);
        start_sequence(reader);
        break;
    case EXTENDED_SET_ADDRESS:
        reader->row.address = (uint64_t)map_get(&reader->addresses, operation.at - reader->section);
        reader->row.address += (uint32_t)cursor_integer(&operation, operation.left);
        break;
    case EXTENDED_INLINED_CALL: {
        uint64_t number = cursor_leb128(&operation, false);
        bool is_earlier = number && number <= reader->table->rows.count - reader->sequence_start;
        reader->row.caller = is_earlier ? reader->sequence_start + number : 0;
        reader->row.function = reader->name_base + cursor_leb128(&operation, false);
        break;
    }
    case EXTENDED_FUNCTION_NAME:
        reader->row.function = reader->name_base + cursor_leb128(&operation, false);
        break;
    default:
        break;
    }
}

static void run_operation(struct line_reader *reader, struct cursor *program) {
    struct line_row *row = &reader->row;
    unsigned opcode = cursor_integer(program, 1);
    if (opcode >= reader->opcode_base) {
        unsigned special = opcode - reader->opcode_base;
        row->address += special / reader->line_range * reader->address_step;
        row->line += reader->line_base + special % reader->line_range;
        add_row(reader);
        return;
    }
    switch (opcode) {
    case OP_EXTENDED:
        run_extended(reader, cursor_take(program, cursor_leb128(program, false)));
        break;
    case OP_COPY:
        add_row(reader);
        break;
    case OP_ADVANCE_ADDRESS:
        row->address += cursor_leb128(program, false) * reader->address_step;
        break;
    case OP_ADVANCE_LINE:
        row->line += cursor_leb128(program, true);
        break;
    case OP_SET_FILE:
        reader->file = cursor_leb128(program, false);
        break;
    case OP_SET_COLUMN:
        row->column = cursor_leb128(program, false);
        break;
    case OP_CONSTANT_ADVANCE:
        row->address += (255 - reader->opcode_base) / reader->line_range * reader->address_step;
        break;
    case OP_FIXED_ADVANCE:
        row->address += cursor_integer(program, 2);
        break;
    default:
        for (unsigned i = reader->operand_counts.at[opcode - 1]; i > 0; i--)
            cursor_leb128(program, false);
    }
}

/* At one address the last row holds, and a sequence that starts there beats one that ends. */
static int compare_rows(const void *a, const void *b, void *rows) {
    const struct line_row *left = (struct line_row *)rows + *(const uint32_t *)a;
    const struct line_row *right = (struct line_row *)rows + *(const uint32_t *)b;
    if (left->address != right->address)
        return left->address < right->address ? -1 : 1;
    if (left->ends_sequence != right->ends_sequence)
        return left->ends_sequence ? -1 : 1;
    return (left > right) - (left < right);
}

void line_table_read(struct line_table *table, const struct elf_file *file, const char *section) {
    *table = (struct line_table){0};
    struct elf_section lines;
    if (!elf_find_section(file, section, &lines))
        return;
    struct line_reader reader = {.table = table, .section = lines.bytes};
    read_relocations(&reader, file, section);
    for (struct cursor units = {.at = lines.bytes, .left = lines.size}; units.left;) {
        struct cursor unit = cursor_take(&units, cursor_integer(&units, 4));
        if (!read_header(&reader, &unit))
            continue;
        start_sequence(&reader);
        while (unit.left)
            run_operation(&reader, &unit);
    }
    map_free(&reader.addresses);

    table->by_address = ARENA_ARRAY(&table->arena, uint32_t, table->rows.count);
    for (size_t i = 0; i < table->rows.count; i++)
        table->by_address[i] = i;
    qsort_r(table->by_address, table->rows.count, sizeof(uint32_t), compare_rows,
            table->rows.items);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address) {
    size_t low = 0, high = table->rows.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->rows.items[table->by_address[middle]].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    /* With no section, the linker has dropped the code. */
    if (!low || !(address >> 32))
        return NULL;
    const struct line_row *row = &table->rows.items[table->by_address[low - 1]];
    return row->ends_sequence || row->address >> 32 != address >> 32 ? NULL : row;
}

void line_table_free(struct line_table *table) {
    VECTOR_FREE(&table->files);
    VECTOR_FREE(&table->rows);
    arena_free(&table->arena);
}
