/* A finding as the program's process builds it. The command resolves its places, merges and prints.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

enum finding_kind {
#define FINDING_KIND(constant, name) FINDING_##constant,
#include "base/finding_kinds.def"
#undef FINDING_KIND
    FINDING_KIND_COUNT
};

const char *finding_kind_name(enum finding_kind kind);

enum finding_severity {
    FINDING_ERROR,
    FINDING_WARNING,
    FINDING_ERROR_IF_PROGRAM_FAILS, /* A warning if the program goes on to exit 0. */
    FINDING_ONLY_IF_PROGRAM_FAILS,  /* An error, or left out if the program goes on to exit 0. */
    /* For what may be meant: a warning if the program fails and nothing else is found, and
     * otherwise left out. */
    FINDING_HINT,
};

static inline bool finding_needs_failure(enum finding_severity severity) {
    return severity == FINDING_ONLY_IF_PROGRAM_FAILS || severity == FINDING_HINT;
}

static inline bool finding_awaits_status(enum finding_severity severity) {
    return severity == FINDING_ERROR_IF_PROGRAM_FAILS || finding_needs_failure(severity);
}

/* Either a line of source (Python or device code) or an instruction in a native object. */
struct site_frame {
    const char *file; /* The source file, or the object's path. */
    const char *function;
    uint32_t line;
    bool native;
    bool foreign;     /* Known to be a framework's or a toolkit's code, and not the user's. */
    uint64_t address; /* Native: inside the instruction, relative to the object's load bias. */
};

/* Where something happened: a stack, innermost frame first. The place shown is its first frame in
 * the user's own code. */
struct site {
    const struct site_frame *frames;
    uint32_t frame_count;
};

struct finding_place {
    const char
        *role; /* "access", "launch", "allocation", ...; null if only mentioned in the text. */
    struct site site;
};

/* One step of the trail that led to a fault. */
struct finding_step {
    const char *text;
    int place; /* Among the finding's places, or -1. */
};

/* One part of a picture of a race or of memory. */
enum finding_mark_role {
    FINDING_MARK_ACCESS, /* A line each: who, what, and where. A race has two. */
    FINDING_MARK_ORDER,  /* What does not come between them. */
    FINDING_MARK_HELD,
    FINDING_MARK_IDLE,
    FINDING_MARK_FREE,
    FINDING_MARK_WANTED,
    FINDING_MARK_ROLE_COUNT
};

enum { FINDING_MOST_MARKS = 8 };

struct finding_mark {
    enum finding_mark_role role;
    const char *text; /* It may hold markers. */
    uint64_t bytes;
};

extern const char *const finding_mark_roles[FINDING_MARK_ROLE_COUNT];

struct finding {
    struct arena arena; /* Holds every string and frame; free to use for more. */
    enum finding_kind kind;
    enum finding_severity severity;
    uint64_t count; /* Starts at 1. */
    const char *title, *fix;
    VECTOR(const char *) notes;
    VECTOR(struct finding_place) places; /* The main one first. */
    VECTOR(struct finding_step) trail;   /* The earliest first. */
    const char *kernel;                  /* Readable name, or null. */
    /* Findings of one kind with the same main place and the same key are one finding. */
    const char *key;
    uint64_t cause;     /* Belongs to ledger/cause.h. */
    bool stops_program; /* An unsupported thing that made a call fail. */
    /* For a kernel's fault, what the picture in the HTML report needs; zero where unknown. */
    struct finding_picture {
        uint32_t grid[3], block[3], first_block[3], first_thread[3];
        const char *array;
        uint64_t element_count;
        int64_t lowest_index, highest_index;
        /* Which parts of the array were written. A finding may have this and no grid. */
        struct finding_hole {
            uint64_t rows, columns; /* The array's; one row if it has no shape. */
            uint32_t cells_across;  /* The cells divide the rows and the columns evenly. */
            const char *cells;      /* Row by row, an enum finding_cell each; null for none. */
        } hole;
        struct finding_mark marks[FINDING_MOST_MARKS];
        uint32_t mark_count;
    } picture;
};

enum finding_cell {
    FINDING_CELL_WRITTEN = '#',
    FINDING_CELL_MIXED = '+',
    FINDING_CELL_UNWRITTEN = '.'
};

struct finding *finding_create(enum finding_kind kind, enum finding_severity severity);
void finding_free(struct finding *finding);

#define FINDING_FORMAT __attribute__((format(printf, 2, 3)))
void finding_title(struct finding *finding, const char *format, ...) FINDING_FORMAT;
void finding_note(struct finding *finding, const char *format, ...) FINDING_FORMAT;
void finding_fix(struct finding *finding, const char *format, ...) FINDING_FORMAT;
void finding_key(struct finding *finding, const char *format, ...) FINDING_FORMAT;

/* Copies the site, which may be null if unknown. Returns a marker that, put in the title, a note or
 * the fix, becomes the place's "file:line" in the report. */
const char *finding_place(struct finding *finding, const char *role, const struct site *site);

/* Adds a step to the trail, and the same as a note. Give the steps one after another, after a note
 * that heads them. `marker` is from finding_place(), or null. */
void finding_step(struct finding *finding, const char *marker, const char *text);

/* Adds to the picture, if there is room. The notes must say the same in words. */
void finding_mark(struct finding *finding, enum finding_mark_role role, uint64_t bytes,
                  const char *format, ...) __attribute__((format(printf, 4, 5)));

static inline bool finding_has_picture(const struct finding_picture *picture) {
    return picture->grid[0] || picture->hole.cells || picture->mark_count;
}

/* A marker is these two bytes around the place's index in decimal. */
enum { FINDING_MARKER_START = 1, FINDING_MARKER_END = 2 };
