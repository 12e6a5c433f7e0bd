#include "base/finding.h"

#include "base/heap.h"

const char *finding_kind_name(enum finding_kind kind) {
    static const char *const names[] = {
#define FINDING_KIND(constant, name) name,
#include "base/finding_kinds.def"
#undef FINDING_KIND
    };
    return names[kind];
}

struct finding *finding_create(enum finding_kind kind, enum finding_severity severity) {
    struct finding *finding = HEAP_NEW(struct finding);
    finding->kind = kind;
    finding->severity = severity;
    finding->count = 1;
    return finding;
}

void finding_free(struct finding *finding) {
    if (!finding)
        return;
    VECTOR_FREE(&finding->notes);
    VECTOR_FREE(&finding->places);
    VECTOR_FREE(&finding->trail);
    arena_free(&finding->arena);
    free(finding);
}

#define FORMAT_INTO(target)                                     \
    va_list arguments;                                          \
    va_start(arguments, format);                                \
    target = arena_vformat(&finding->arena, format, arguments); \
    va_end(arguments)

void finding_title(struct finding *finding, const char *format, ...) {
    FORMAT_INTO(finding->title);
}

void finding_note(struct finding *finding, const char *format, ...) {
    FORMAT_INTO(const char *note);
    VECTOR_PUSH(&finding->notes, note);
}

void finding_fix(struct finding *finding, const char *format, ...) {
    FORMAT_INTO(finding->fix);
}

void finding_key(struct finding *finding, const char *format, ...) {
    FORMAT_INTO(finding->key);
}

const char *finding_place(struct finding *finding, const char *role, const struct site *site) {
    struct arena *arena = &finding->arena;
    uint32_t count = site ? site->frame_count : 0;
    struct site_frame *frames = ARENA_ARRAY(arena, struct site_frame, count);
    for (uint32_t i = 0; i < count; i++) {
        frames[i] = site->frames[i];
        frames[i].file = arena_string(arena, frames[i].file);
        frames[i].function = arena_string(arena, frames[i].function);
    }
    VECTOR_PUSH(&finding->places,
                (struct finding_place){arena_string(arena, role), {frames, count}});
    return arena_format(arena, "%c%zu%c", FINDING_MARKER_START, finding->places.count - 1,
                        FINDING_MARKER_END);
}

void finding_step(struct finding *finding, const char *marker, const char *text) {
    int place = marker ? (int)strtol(marker + 1, NULL, 10) : -1;
    VECTOR_PUSH(&finding->trail, (struct finding_step){arena_string(&finding->arena, text), place});
    finding_note(finding, "%s%s%s", marker ? marker : "", marker ? "  " : "", text);
}

const char *const finding_mark_roles[] = {
    [FINDING_MARK_ACCESS] = "access", [FINDING_MARK_ORDER] = "order",
    [FINDING_MARK_HELD] = "held",     [FINDING_MARK_IDLE] = "idle",
    [FINDING_MARK_FREE] = "free",     [FINDING_MARK_WANTED] = "wanted",
};

void finding_mark(struct finding *finding, enum finding_mark_role role, uint64_t bytes,
                  const char *format, ...) {
    struct finding_picture *picture = &finding->picture;
    if (picture->mark_count == FINDING_MOST_MARKS)
        return;
    va_list arguments;
    va_start(arguments, format);
    picture->marks[picture->mark_count++] =
        (struct finding_mark){role, arena_vformat(&finding->arena, format, arguments), bytes};
    va_end(arguments);
}
