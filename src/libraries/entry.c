#include "libraries/entry.h"

#include "base/heap.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

static void visit_row(const struct library_row *row, library_row_visitor *visit, void *data) {
    const char *open = strchr(row->name, '{'), *close = strchr(row->name, '}');
    const char *letters = row->types ? row->types : "";
    if (!open) {
        visit(row->name, row, *letters, data);
        return;
    }
    for (const char *choice = open; choice < close; letters += *letters != 0) {
        char symbol[128];
        int length = (int)strcspn(++choice, ",}");
        snprintf(symbol, sizeof symbol, "%.*s%.*s%s", (int)(open - row->name), row->name, length,
                 choice, close + 1);
        visit(symbol, row, *letters, data);
        choice += length;
    }
}

void library_visit_rows(const struct library *library, library_row_visitor *visit, void *data) {
    for (const struct library_row *const *table = library->tables; *table; table++)
        for (const struct library_row *row = *table; row->name; row++)
            visit_row(row, visit, data);
}

static void add_parameter(struct library_signature *signature, enum parameter_type type,
                          const char *name, bool is_wide) {
    uint32_t bit = 1U << signature->count;
    bool is_enum = type >= TYPE_OPTION && type <= TYPE_DIAGONAL;
    if (is_enum || (!is_wide && (type == TYPE_COUNT || type == TYPE_INTEGER)))
        signature->narrow_mask |= bit;
    if (type == TYPE_COUNT || type == TYPE_WIDE_COUNT || (is_enum && type != TYPE_OPTION))
        signature->ruled_mask |= bit;
    signature->real_mask |= type >= TYPE_REAL ? bit : 0;
    signature->single_mask |= type == TYPE_SINGLE ? bit : 0;
    signature->types[signature->count] = (uint8_t)type;
    signature->names[signature->count++] = name;
}

/* "POINTER handle; COUNT m, n" */
static struct library_signature *parse(const char *text, bool is_wide) {
    static const char *const type_names[] = {"POINTER",    "COUNT",    "INTEGER",   "WIDE",
                                             "WIDE_COUNT", "OPTION",   "OPERATION", "TRIANGLE",
                                             "SIDE",       "DIAGONAL", "REAL",      "SINGLE"};
    struct library_signature *signature = heap_allocate(sizeof *signature + strlen(text) + 1);
    char *rest = memcpy(signature + 1, text, strlen(text));
    enum parameter_type type = TYPE_POINTER;
    for (const char *word; (word = strsep(&rest, " ,;"));) {
        size_t index = 0;
        while (index < COUNT_OF(type_names) && !string_equals(word, type_names[index]))
            index++;
        if (index < COUNT_OF(type_names))
            type = index;
        else if (*word)
            add_parameter(signature, type, word, is_wide);
    }
    return signature;
}

const struct library_signature *library_signature_of(struct library_entry *entry) {
    const struct library_signature *known = entry->signature;
    if (known)
        return known;
    const char *text = entry->row && entry->row->signature ? entry->row->signature : "";
    struct library_signature *parsed = parse(text, entry->is_wide);
    if (!atomic_compare_exchange_strong(&entry->signature, &known, parsed))
        free(parsed);
    return entry->signature;
}

const char *library_name_of(const struct library_call *call, const void *argument) {
    uintptr_t index = ((uintptr_t)argument - (uintptr_t)call->words) / sizeof *call->words;
    const struct library_signature *signature = call->entry->signature;
    return index < signature->count ? signature->names[index] : NULL;
}

const int64_t *library_argument_named(const struct library_call *call, const char *name) {
    const struct library_signature *signature = call->entry->signature;
    for (uint32_t i = 0; i < signature->count; i++)
        if (string_equals(signature->names[i], name))
            return (const int64_t *)&call->words[i];
    return NULL;
}
