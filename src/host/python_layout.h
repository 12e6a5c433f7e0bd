/* Where CPython keeps a thread's frames and their code. That is private, so each layout is tried on
 * the running interpreter before it is trusted. Only a thread itself changes its frames, and they
 * keep their code objects alive, so it can read them without the GIL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The interpreter's functions that need no GIL, and its types. */
struct python_symbols {
    const char *(*version)(void);
    void *(*this_thread)(void);
    int (*line_at)(const void *code, int offset);
    int (*is_initialized)(void);
    void *(*type_slot)(const void *type, int slot);
    const void *type_type, *bytes_type;
    void *code_type;
};

struct python_layout;

/* The layout that makes sense of all of this thread's frames. Null if none does, or there are no
 * frames. Safe with any interpreter. */
const struct python_layout *python_layout_probe(const struct python_symbols *python,
                                                const void *thread);

/* Both give null after the outermost frame. */
const void *python_first_frame(const struct python_layout *layout, const void *thread);
const void *python_calling_frame(const struct python_layout *layout, const void *frame);

/* Stands for the instructions of a thread's innermost frames, for as long as their code lives. 0 if
 * it has none. */
uint64_t python_frames_digest(const struct python_layout *layout, const void *thread, size_t most);

/* Where the type of code objects keeps the function that frees one. */
typedef void (*python_destructor)(void *object);
_Atomic python_destructor *python_code_destructor(const struct python_layout *layout,
                                                  const struct python_symbols *python);

struct python_place {
    const void *code, *file, *name; /* A code object and two strings. */
    int32_t first_line, offset;     /* `offset` is the instruction's, in bytes. */
};

/* False for a frame of the interpreter's own, which has no source. */
bool python_frame_place(const struct python_layout *layout, const struct python_symbols *python,
                        const void *frame, struct python_place *place);

struct python_characters {
    const char *data;
    size_t count, width;
};

struct python_characters python_string(const struct python_layout *layout, const void *string);
struct python_characters python_line_table(const struct python_layout *layout, const void *code);
