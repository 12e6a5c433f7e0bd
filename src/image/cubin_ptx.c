/* Restores the PTX that ptxas keeps in a cubin. Its lines end in NUL, and each .loc, .file and line
 * of section data has been blanked. So the lines between two blanks, a run, shared one .loc.
 * Machine code that one table maps to a line of the run, the other table maps to that .loc. A run
 * that left no machine code gets line 0, and never its neighbour's line.
 *
 *   \0ld.param.u64 %rd1, [p];\0\0mov.u32 %r1, 1;\0st.global.u32 [%rd1], %r1;\0\0ret;\0    three
 * runs
 */
#include "base/heap.h"
#include "base/map.h"
#include "base/text.h"
#include "image/cubin.h"
#include "image/line_table.h"

#include <string.h>

enum { INLINE_DEPTH_LIMIT = 64 };

struct ptx_line {
    const char *text;
    size_t length;
    const struct line_row *source;
};

struct ptx_listing {
    VECTOR(struct ptx_line) lines;
};

struct restorer {
    struct line_table sources;
    struct elf_section names;
    struct text out;
    struct map used_names; /* Offsets in `names`. */
};

struct ptx_texts *ptx_texts_copy(const char *const *texts, const size_t *lengths, size_t count) {
    size_t size = sizeof(struct ptx_texts) + count * (sizeof *texts + sizeof *lengths);
    for (size_t i = 0; i < count; i++)
        size += lengths[i] + 1;
    struct ptx_texts *copy = heap_allocate(size);
    copy->count = count;
    copy->texts = (const char **)(copy + 1);
    copy->lengths = (size_t *)(copy->texts + count);
    char *next = (char *)(copy->lengths + count);
    for (size_t i = 0; i < count; i++) {
        copy->texts[i] = memcpy(next, texts[i], lengths[i]);
        copy->lengths[i] = lengths[i];
        next += lengths[i] + 1;
    }
    return copy;
}

static void split_lines(struct ptx_listing *listing, const struct elf_section *section) {
    for (size_t at = 0; at < section->size;) {
        const char *text = (const char *)section->bytes + at;
        size_t length = strnlen(text, section->size - at);
        VECTOR_PUSH(&listing->lines, (struct ptx_line){.text = text, .length = length});
        at += length + 1;
    }
}

/* A row with no file of its own is about the only listing. */
static void place_lines(struct ptx_listing *listing, const char *name, bool is_only,
                        const struct line_table *code, const struct line_table *sources) {
    for (size_t i = 0; i < code->rows.count; i++) {
        const struct line_row *row = &code->rows.items[i];
        if (row->ends_sequence || !row->line || row->line > listing->lines.count)
            continue;
        if (!is_only && !(row->file && string_ends_with(code->files.items[row->file - 1], name)))
            continue;
        struct ptx_line *line = &listing->lines.items[row->line - 1];
        if (!line->source && line_table_find(code, row->address) == row)
            line->source = line_table_find(sources, row->address);
    }
}

static bool line_starts_with(const struct ptx_line *line, const char *prefix) {
    return line->length >= strlen(prefix) && memcmp(line->text, prefix, strlen(prefix)) == 0;
}

static bool is_instruction(const struct ptx_line *line) {
    return line->length && (line->text[0] == '@' || (line->text[0] >= 'a' && line->text[0] <= 'z'));
}

static void write_location(struct restorer *restorer, const struct line_row *row, unsigned depth) {
    if (!row || !row->file) {
        text_add(&restorer->out, ".loc 1 0 0\n");
        return;
    }
    const struct line_row *caller = NULL;
    if (row->caller && depth < INLINE_DEPTH_LIMIT)
        caller = &restorer->sources.rows.items[row->caller - 1];
    if (caller && !caller->file)
        caller = NULL;
    if (caller)
        write_location(restorer, caller, depth + 1);
    text_format(&restorer->out, ".loc %u %u %u", row->file, row->line, row->column);
    if (caller) {
        map_put(&restorer->used_names, row->function, restorer);
        text_format(&restorer->out, ", function_name $L__inlined%u, inlined_at %u %u %u",
                    row->function, caller->file, caller->line, caller->column);
    }
    text_add(&restorer->out, "\n");
}

/* The run's first known place. Loads of parameters are left out: ptxas moves them to their uses. */
static const struct line_row *source_of_run(const struct ptx_listing *listing, size_t start) {
    for (size_t i = start; i < listing->lines.count && listing->lines.items[i].length; i++) {
        const struct ptx_line *line = &listing->lines.items[i];
        if (line->source && is_instruction(line) && !line_starts_with(line, "ld.param"))
            return line->source;
    }
    return NULL;
}

static void write_lines(struct restorer *restorer, const struct ptx_listing *listing) {
    const struct line_row *run = NULL, *written = NULL;
    bool run_starts = true, in_section = false, in_statement = false;
    for (size_t i = 0; i < listing->lines.count; i++) {
        const struct ptx_line *line = &listing->lines.items[i];
        run_starts |= !line->length;
        in_section |= line_starts_with(line, ".section");
        if (in_section || !line->length) {
            in_section &= !memchr(line->text, '}', line->length);
            continue;
        }
        bool starts_instruction = is_instruction(line) && !in_statement;
        if (starts_instruction && restorer->sources.files.count) {
            if (run_starts)
                run = source_of_run(listing, i);
            const struct line_row *source = line->source ? line->source : run;
            if (run_starts || source != written)
                write_location(restorer, source, 0);
            written = source;
            run_starts = false;
        }
        /* "debug" promises DWARF sections, which are gone. */
        const char *option = line_starts_with(line, ".target")
                                 ? memmem(line->text, line->length, ", debug", 7)
                                 : NULL;
        text_add_bytes(&restorer->out, line->text,
                       option ? (size_t)(option - line->text) : line->length);
        text_add(&restorer->out, "\n");

        bool is_label = line->text[line->length - 1] == ':';
        bool ends = is_label || memchr(line->text, ';', line->length) ||
                    line_starts_with(line, "{") || line_starts_with(line, "}");
        in_statement = !ends && !line_starts_with(line, "//");
    }
}

static void write_tables(struct restorer *restorer) {
    struct text *out = &restorer->out;
    for (size_t i = 0; i < restorer->sources.files.count; i++) {
        text_format(out, ".file %zu \"", i + 1);
        for (const char *next = restorer->sources.files.items[i]; *next; next++)
            text_format(out, strchr("\"\n\\", *next) ? "\\%03o" : "%c", *next);
        text_add(out, "\"\n");
    }
    if (!restorer->used_names.count)
        return;
    text_add(out, ".section .debug_str\n{\n");
    for (size_t i = 0; i < restorer->used_names.capacity; i++) {
        const struct map_slot *slot = &restorer->used_names.slots[i];
        if (!slot->value)
            continue;
        text_format(out, "$L__inlined%u:\n.b8 ", (unsigned)slot->key);
        for (const char *c = elf_string_at(&restorer->names, slot->key); *c; c++)
            text_format(out, "%u,", (unsigned char)*c);
        text_add(out, "0\n");
    }
    text_add(out, "}\n");
    map_free(&restorer->used_names);
}

struct ptx_texts *cubin_extract_ptx(const struct cubin *cubin) {
    struct elf_file file;
    if (!cubin->has_ptx || !elf_open(&file, cubin->bytes, cubin->size))
        return NULL;
    VECTOR(struct elf_section) sections = {0};
    for (size_t i = 0, total = 0; i < file.section_count; i++) {
        struct elf_section section = elf_section_at(&file, i);
        /* Sections that overlap could make a small file stand for any amount of text. */
        if (string_starts_with(section.name, CUBIN_PTX_SECTION) && section.size &&
            section.size <= cubin->size - total) {
            total += section.size;
            VECTOR_PUSH(&sections, section);
        }
    }
    if (!sections.count)
        return NULL;

    struct restorer restorer = {0};
    struct line_table code;
    line_table_read(&code, &file, ".nv_debug_line_sass");
    line_table_read(&restorer.sources, &file, ".debug_line");
    elf_find_section(&file, ".debug_str", &restorer.names);
    char **texts = HEAP_ARRAY(char *, sections.count);
    size_t *lengths = HEAP_ARRAY(size_t, sections.count);
    for (size_t i = 0; i < sections.count; i++) {
        struct ptx_listing listing = {0};
        split_lines(&listing, &sections.items[i]);
        place_lines(&listing, sections.items[i].name, sections.count == 1, &code,
                    &restorer.sources);
        write_lines(&restorer, &listing);
        write_tables(&restorer);
        lengths[i] = restorer.out.length;
        texts[i] = text_take(&restorer.out);
        VECTOR_FREE(&listing.lines);
    }
    struct ptx_texts *result = ptx_texts_copy((const char **)texts, lengths, sections.count);

    for (size_t i = 0; i < sections.count; i++)
        free(texts[i]);
    free(texts);
    free(lengths);
    VECTOR_FREE(&sections);
    line_table_free(&code);
    line_table_free(&restorer.sources);
    return result;
}
