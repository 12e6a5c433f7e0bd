#include "channel/wire.h"

#include "base/numbers.h"
#include "base/utf8.h"
#include "channel/launcher.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

struct wire_shared *wire_map(int file, size_t *size) {
    off_t length = lseek(file, 0, SEEK_END);
    if (length < (off_t)WIRE_SHARED_LEAST)
        return NULL;
    *size = max_u64((size_t)length, sizeof(struct wire_shared) + 1);
    void *whole = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (whole == MAP_FAILED)
        return NULL;
    if (mmap(whole, (size_t)length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) ==
        whole)
        return whole;
    munmap(whole, *size);
    return NULL;
}

struct sockaddr_un wire_address(const char *folder) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%.*s/" WIRE_SOCKET, WIRE_FOLDER_SIZE - 1,
             folder);
    return address;
}

bool wire_read_to_end(int descriptor, struct text *text) {
    for (;;) {
        char buffer[512];
        ssize_t size = read(descriptor, buffer, sizeof buffer);
        if (size == 0 || (size < 0 && errno != EINTR))
            return size == 0;
        if (size > 0 && text)
            text_add_bytes(text, buffer, (size_t)size);
    }
}

static void add_quoted(struct text *message, const char *string) {
    if (!string) {
        text_add(message, "null");
        return;
    }
    text_add(message, "\"");
    while (*string) {
        const char *start = string;
        uint32_t point = utf8_next(&string);
        if (point < ' ' || point == '"' || point == '\\' || point == UTF8_REPLACEMENT)
            text_format(message, "\\u%04" PRIx32, point);
        else
            text_add_bytes(message, start, (size_t)(string - start));
    }
    text_add(message, "\"");
}

static void add_comma_if_needed(struct text *message) {
    char last = message->bytes[message->length - 1];
    if (last != '{' && last != '[')
        text_add(message, ",");
}

static void open_field(struct text *message, const char *field, const char *opening) {
    add_comma_if_needed(message);
    text_format(message, "\"%s\":%s", field, opening);
}

static void open_item(struct text *message) {
    add_comma_if_needed(message);
    text_add(message, "{");
}

void wire_string(struct text *message, const char *field, const char *value) {
    open_field(message, field, "");
    add_quoted(message, value);
}

void wire_integer(struct text *message, const char *field, int64_t value) {
    open_field(message, field, "");
    text_format(message, "%" PRId64, value);
}

void wire_boolean(struct text *message, const char *field, bool value) {
    open_field(message, field, value ? "true" : "false");
}

void wire_begin(struct text *message, const char *type) {
    text_add(message, "{");
    wire_string(message, "type", type);
    wire_integer(message, "pid", getpid());
    int rank = launcher_rank();
    if (rank >= 0)
        wire_integer(message, "rank", rank);
}

void wire_end(struct text *message) {
    text_add(message, "}\n");
}

void wire_site(struct text *message, const struct site *site) {
    if (!site)
        return;
    open_field(message, "frames", "[");
    for (uint32_t i = 0; i < site->frame_count; i++) {
        const struct site_frame *frame = &site->frames[i];
        open_item(message);
        wire_string(message, "file", frame->file);
        wire_string(message, "function", frame->function);
        if (frame->native)
            wire_integer(message, "address", (int64_t)frame->address);
        else
            wire_integer(message, "line", frame->line);
        if (frame->foreign)
            wire_boolean(message, "foreign", true);
        text_add(message, "}");
    }
    text_add(message, "]");
}

static void add_triple(struct text *message, const char *field, const uint32_t values[3]) {
    open_field(message, field, "");
    text_format(message, "[%" PRIu32 ",%" PRIu32 ",%" PRIu32 "]", values[0], values[1], values[2]);
}

static void add_picture(struct text *message, const struct finding_picture *picture) {
    open_field(message, "picture", "{");
    add_triple(message, "grid", picture->grid);
    add_triple(message, "block", picture->block);
    add_triple(message, "first_block", picture->first_block);
    add_triple(message, "first_thread", picture->first_thread);
    wire_string(message, "array", picture->array);
    wire_integer(message, "element_count", (int64_t)picture->element_count);
    wire_integer(message, "lowest_index", picture->lowest_index);
    wire_integer(message, "highest_index", picture->highest_index);
    if (picture->hole.cells) {
        open_field(message, "hole", "{");
        wire_integer(message, "rows", (int64_t)picture->hole.rows);
        wire_integer(message, "columns", (int64_t)picture->hole.columns);
        wire_integer(message, "cells_across", picture->hole.cells_across);
        wire_string(message, "cells", picture->hole.cells);
        text_add(message, "}");
    }
    open_field(message, "marks", "[");
    for (uint32_t i = 0; i < picture->mark_count; i++) {
        text_add(message, i ? ",{" : "{");
        wire_string(message, "role", finding_mark_roles[picture->marks[i].role]);
        wire_string(message, "text", picture->marks[i].text);
        wire_integer(message, "bytes", (int64_t)min_u64(picture->marks[i].bytes, INT64_MAX));
        text_add(message, "}");
    }
    text_add(message, "]}");
}

void wire_finding(struct text *message, const struct finding *finding) {
    static const char *const severities[] = {
        [FINDING_ERROR] = "error",
        [FINDING_WARNING] = "warning",
        [FINDING_ERROR_IF_PROGRAM_FAILS] = "error-if-program-fails",
        [FINDING_ONLY_IF_PROGRAM_FAILS] = "only-if-program-fails",
        [FINDING_HINT] = "hint",
    };
    wire_string(message, "kind", finding_kind_name(finding->kind));
    wire_string(message, "severity", severities[finding->severity]);
    wire_integer(message, "count", (int64_t)finding->count);
    wire_string(message, "title", finding->title);
    wire_string(message, "fix", finding->fix);
    wire_string(message, "kernel", finding->kernel);
    wire_string(message, "key", finding->key);
    wire_boolean(message, "stops_program", finding->stops_program);
    open_field(message, "notes", "[");
    for (size_t i = 0; i < finding->notes.count; i++) {
        add_comma_if_needed(message);
        add_quoted(message, finding->notes.items[i]);
    }
    text_add(message, "]");
    open_field(message, "places", "[");
    for (size_t i = 0; i < finding->places.count; i++) {
        open_item(message);
        wire_string(message, "role", finding->places.items[i].role);
        wire_site(message, &finding->places.items[i].site);
        text_add(message, "}");
    }
    text_add(message, "]");
    open_field(message, "trail", "[");
    for (size_t i = 0; i < finding->trail.count; i++) {
        open_item(message);
        wire_string(message, "text", finding->trail.items[i].text);
        wire_integer(message, "place", finding->trail.items[i].place);
        text_add(message, "}");
    }
    text_add(message, "]");
    if (finding_has_picture(&finding->picture))
        add_picture(message, &finding->picture);
}
