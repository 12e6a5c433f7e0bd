#include "report/fields.h"

#include "base/numbers.h"
#include "base/text.h"
#include "base/utf8.h"
#include "report/report.h"

#include <limits.h>
#include <string.h>

const char *field_string(const json_t *object, const char *name) {
    return json_string_value(json_object_get(object, name));
}

static int64_t whole_number(const json_t *value, int64_t otherwise) {
    /* Some tools write every number back as "3.0". */
    double real = json_real_value(value);
    if (json_is_real(value) && real > -0x1p63 && real < 0x1p63 && real == (double)(int64_t)real)
        return (int64_t)real;
    return json_is_integer(value) ? json_integer_value(value) : otherwise;
}

int64_t field_integer(const json_t *object, const char *name, int64_t otherwise) {
    return whole_number(json_object_get(object, name), otherwise);
}

uint64_t field_count(const json_t *object, const char *name) {
    int64_t value = field_integer(object, name, 0);
    return value > 0 ? (uint64_t)value : 0;
}

int field_natural(const json_t *value) {
    int64_t number = whole_number(value, REPORT_UNKNOWN);
    return number >= 0 && number <= INT_MAX ? (int)number : REPORT_UNKNOWN;
}

int field_number(const json_t *object, const char *name) {
    return field_natural(json_object_get(object, name));
}

bool field_boolean(const json_t *object, const char *name) {
    return json_is_true(json_object_get(object, name));
}

static void read_triple(const json_t *object, const char *name, uint32_t values[3]) {
    for (size_t i = 0; i < 3; i++)
        values[i] = (uint32_t)whole_number(json_array_get(json_object_get(object, name), i), 0);
}

/* One whose cells are not whole rows of the three letters is dropped. */
static struct finding_hole read_hole(const json_t *json, struct arena *arena) {
    enum { MOST_CELLS = 4096 };
    static const char letters[] = {FINDING_CELL_WRITTEN, FINDING_CELL_MIXED, FINDING_CELL_UNWRITTEN,
                                   0};
    const char *cells = field_string(json, "cells");
    uint64_t across = field_count(json, "cells_across"), count = cells ? strlen(cells) : 0;
    if (!count || count > MOST_CELLS || !across || count % across || cells[strspn(cells, letters)])
        return (struct finding_hole){0};
    return (struct finding_hole){field_count(json, "rows"), field_count(json, "columns"),
                                 (uint32_t)across, arena_string(arena, cells)};
}

/* One with no text, or with a role that came later, is dropped. */
static void read_marks(struct finding_picture *picture, const json_t *marks, struct arena *arena) {
    for (size_t i = 0; i < json_array_size(marks) && i < FINDING_MOST_MARKS; i++) {
        const json_t *mark = json_array_get(marks, i);
        const char *name = field_string(mark, "role"), *text = field_string(mark, "text");
        for (enum finding_mark_role role = 0; name && text && role < FINDING_MARK_ROLE_COUNT;
             role++)
            if (string_equals(name, finding_mark_roles[role]))
                picture->marks[picture->mark_count++] = (struct finding_mark){
                    role, arena_string(arena, text), field_count(mark, "bytes")};
    }
}

struct finding_picture field_picture(const json_t *object, struct arena *arena) {
    const json_t *json = json_object_get(object, "picture");
    struct finding_picture picture = {
        .array = arena_string(arena, field_string(json, "array")),
        .element_count = field_count(json, "element_count"),
        .lowest_index = field_integer(json, "lowest_index", 0),
        .highest_index = field_integer(json, "highest_index", 0),
        .hole = read_hole(json_object_get(json, "hole"), arena),
    };
    read_triple(json, "grid", picture.grid);
    read_triple(json, "block", picture.block);
    read_triple(json, "first_block", picture.first_block);
    read_triple(json, "first_thread", picture.first_thread);
    read_marks(&picture, json_object_get(json, "marks"), arena);
    return picture;
}

json_t *field_text(const char *string) {
    struct text valid = {0};
    while (*string) {
        const char *start = string;
        if (utf8_next(&string) == UTF8_REPLACEMENT)
            text_add(&valid, UTF8_REPLACEMENT_BYTES);
        else
            text_add_bytes(&valid, start, (size_t)(string - start));
    }
    json_t *value = json_string(text_string(&valid));
    text_free(&valid);
    return value;
}

void field_set_string(json_t *object, const char *name, const char *value) {
    if (value)
        json_object_set_new(object, name, field_text(value));
}

void field_set_strings(json_t *object, const char *name, const char *const *values, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, field_text(values[i]));
    json_object_set_new(object, name, array);
}

void field_set_count(json_t *object, const char *name, uint64_t value) {
    json_object_set_new(object, name, json_integer((json_int_t)min_u64(value, INT64_MAX)));
}

void field_set_number(json_t *object, const char *name, int value) {
    if (value != REPORT_UNKNOWN)
        json_object_set_new(object, name, json_integer(value));
}

/* Jansson escapes the C0 controls but not DEL, which a terminal would act on. */
static int add_bytes(const char *bytes, size_t size, void *text) {
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\x7F')
            text_add(text, "\\u007F");
        else
            text_add_bytes(text, &bytes[i], 1);
    }
    return 0;
}

void field_dump(struct text *text, json_t *value) {
    json_dump_callback(value, add_bytes, text, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    text_add(text, "\n");
    json_decref(value);
}
