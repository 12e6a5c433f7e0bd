#include "report/symbols.h"

#include "base/vector.h"
#include "image/names.h"
#include "report/paths.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

enum { MOST_INLINED = 64 };

struct symbols_object {
    const char *path;
    Elf *elf, *debug_elf; /* The second if the debug info was split off. */
    Dwarf *dwarf;
    struct map answers;
};

static Elf *open_elf(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    if (elf)
        elf_cntl(elf, ELF_C_FDDONE);
    close(file);
    return elf;
}

static void open_debug_info(struct arena *arena, struct symbols_object *object) {
    object->dwarf = dwarf_begin_elf(object->elf, DWARF_C_READ, NULL);
    GElf_Word checksum;
    const char *link = object->dwarf ? NULL : dwelf_elf_gnu_debuglink(object->elf, &checksum);
    if (!link)
        return;
    object->debug_elf = open_elf(path_join(arena, path_folder(arena, object->path), link));
    if (object->debug_elf)
        object->dwarf = dwarf_begin_elf(object->debug_elf, DWARF_C_READ, NULL);
}

static struct symbols_object *find_object(struct report_symbols *symbols, const char *path) {
    struct symbols_object *object = name_map_get(&symbols->objects, path, strlen(path));
    if (object)
        return object;
    object = ARENA_NEW(&symbols->arena, struct symbols_object);
    object->path = arena_string(&symbols->arena, path);
    name_map_put(&symbols->objects, object->path, strlen(path), object);
    if (!frame_object_is_foreign(path))
        object->elf = open_elf(path);
    if (object->elf)
        open_debug_info(&symbols->arena, object);
    return object;
}

static const char *search_symbol_table(Elf *elf, Elf_Scn *section, uint64_t address) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
        return NULL;
    Elf_Data *table = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && address - symbol.st_value < symbol.st_size)
            return elf_strptr(elf, header.sh_link, symbol.st_name);
    return NULL;
}

static const char *function_from_symbols(struct arena *arena, Elf *elf, uint64_t address) {
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        const char *name = search_symbol_table(elf, section, address);
        /* Compilers name the parts of a split function "f.cold" or "f.part.0". */
        if (name)
            return name_decode(arena, arena_substring(arena, name, strcspn(name, "."))).qualified;
    }
    return NULL;
}

static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit) {
    if (dwarf_addrdie(dwarf, address, unit))
        return true;
    /* clang writes no index of addresses. */
    Dwarf_CU *current = NULL;
    while (dwarf_get_units(dwarf, current, &current, NULL, NULL, unit, NULL) == 0)
        if (dwarf_haspc(unit, address) == 1)
            return true;
    return false;
}

static const char *string_attribute(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) == 0 ? value : 0;
}

static const char *function_name(struct arena *arena, Dwarf_Die *function) {
    const char *symbol = string_attribute(function, DW_AT_linkage_name);
    if (symbol)
        return name_decode(arena, symbol).qualified;
    return string_attribute(function, DW_AT_name);
}

static void set_line(struct arena *arena, Dwarf_Die *unit, struct report_frame *frame,
                     const char *file, Dwarf_Word line) {
    if (!file || !line)
        return;
    frame->file = path_join(arena, string_attribute(unit, DW_AT_comp_dir), file);
    frame->line = (uint32_t)line;
}

static void set_calling_line(struct arena *arena, Dwarf_Die *unit, struct report_frame *caller,
                             Dwarf_Die *inlined) {
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return;
    const char *file = dwarf_filesrc(files, number_attribute(inlined, DW_AT_call_file), NULL, NULL);
    set_line(arena, unit, caller, file, number_attribute(inlined, DW_AT_call_line));
}

struct function_chain {
    Dwarf_Die entries[MOST_INLINED]; /* The real function, then what is inlined into it. */
    size_t count;
};

/* A function's entry may sit in a namespace, or, for a lambda, in a function that does not hold the
 * address. So until the first match, everything is searched. */
static void find_functions(Dwarf_Die *parent, uint64_t address, struct function_chain *chain,
                           unsigned depth) {
    enum { MOST_DEPTH = 256 };
    Dwarf_Die entry;
    if (depth > MOST_DEPTH || dwarf_child(parent, &entry) != 0)
        return;
    size_t found_before = chain->count;
    do {
        int tag = dwarf_tag(&entry);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        bool holds =
            (is_function || tag == DW_TAG_lexical_block) && dwarf_haspc(&entry, address) == 1;
        if (holds && is_function && chain->count < MOST_INLINED)
            chain->entries[chain->count++] = entry;
        if (holds || !found_before)
            find_functions(&entry, address, chain, depth + 1);
    } while (chain->count == found_before && dwarf_siblingof(&entry, &entry) == 0);
}

/* Fills `frames`, which has room for MOST_INLINED, and returns how many. */
static size_t read_debug_info(struct arena *arena, Dwarf_Die *unit, uint64_t address,
                              struct report_frame *frames) {
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    int number;
    if (line && dwarf_lineno(line, &number) == 0)
        set_line(arena, unit, &frames[0], dwarf_linesrc(line, NULL, NULL), (Dwarf_Word)number);
    struct function_chain chain = {0};
    find_functions(unit, address, &chain, 0);
    for (size_t i = 0; i < chain.count; i++) {
        Dwarf_Die *function = &chain.entries[chain.count - 1 - i];
        frames[i].function = function_name(arena, function);
        if (i + 1 < chain.count)
            set_calling_line(arena, unit, &frames[i + 1], function);
    }
    return chain.count ? chain.count : 1;
}

const struct symbols_answer *symbols_find(struct report_symbols *symbols, const char *path,
                                          uint64_t address) {
    struct symbols_object *object = find_object(symbols, path);
    struct symbols_answer *answer = map_get(&object->answers, address);
    if (answer)
        return answer;
    struct arena *arena = &symbols->arena;
    struct report_frame frames[MOST_INLINED] = {0};
    size_t count = 1;
    Dwarf_Die unit;
    if (object->dwarf && find_unit(object->dwarf, address, &unit))
        count = read_debug_info(arena, &unit, address, frames);
    if (!frames[count - 1].function)
        frames[count - 1].function = function_from_symbols(arena, object->elf, address);
    for (size_t i = 0; i < count; i++)
        frames[i].object = object->path;

    answer = ARENA_NEW(arena, struct symbols_answer);
    *answer = (struct symbols_answer){arena_copy(arena, frames, count * sizeof *frames), count};
    map_put(&object->answers, address, answer);
    return answer;
}

void symbols_free(struct report_symbols *symbols) {
    for (size_t i = 0; i < symbols->objects.capacity; i++) {
        struct symbols_object *object = symbols->objects.slots[i].value;
        if (!object)
            continue;
        dwarf_end(object->dwarf);
        elf_end(object->debug_elf);
        elf_end(object->elf);
        map_free(&object->answers);
    }
    name_map_free(&symbols->objects);
    arena_free(&symbols->arena);
}
