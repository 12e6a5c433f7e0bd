#include "host/python_layout.h"

#include "base/heap.h"
#include "base/map.h"
#include "base/text.h"
#include "host/peek.h"

/* Offsets in bytes, from offsetof() in each version's headers. Those in objects count from the end
 * of the object's header. */
struct python_layout {
    const char *version;
    uint8_t header;       /* The size of a PyObject, which is larger in a free-threaded build. */
    uint8_t thread_frame; /* PyThreadState's frame, or its cframe if `through_cframe`. */
    bool through_cframe;
    uint8_t cframe_frame;
    uint8_t frame_previous, frame_code, frame_instruction;
    uint8_t frame_owner; /* Or 0. */
    uint8_t code_file, code_name, code_first_line, code_line_table;
    uint8_t code_instructions; /* Or 0, where the frame holds an index and not a pointer. */
    uint8_t ascii_characters, other_characters;
    uint8_t kind_bit; /* In a string's state: three bits of width, then "compact", then "ASCII". */
    /* Where each thread may run its own copy of the instructions; otherwise 0. */
    uint8_t frame_copy_index, code_copies;
};

static const struct python_layout layouts[] = {
    {"3.10.", 16, 24, false, 0, 24, 32, 96, 0, 88, 96, 24, 104, 0, 32, 56, 2, 0, 0},
    {"3.11.", 16, 56, true, 8, 48, 32, 56, 69, 96, 104, 56, 120, 168, 32, 56, 2, 0, 0},
    {"3.12.", 16, 56, true, 0, 8, 0, 56, 70, 96, 104, 52, 120, 176, 24, 40, 2, 0, 0},
    {"3.13.", 16, 72, false, 0, 8, 0, 56, 70, 96, 104, 52, 120, 184, 24, 40, 2, 0, 0},
    {"3.13.", 32, 72, false, 0, 8, 0, 56, 70, 96, 104, 52, 120, 184, 24, 40, 2, 0, 0},
    {"3.14.", 16, 72, false, 0, 8, 0, 56, 74, 96, 104, 52, 120, 192, 24, 40, 2, 0, 0},
    {"3.14.", 32, 72, false, 0, 8, 0, 56, 78, 96, 104, 52, 120, 200, 24, 40, 8, 72, 192},
    {"3.15.", 16, 72, false, 0, 8, 0, 56, 74, 96, 104, 52, 120, 192, 24, 40, 2, 0, 0},
};

enum {
    OBJECT_TYPE = -8,
    OBJECT_LENGTH = 0,
    BYTES_DATA = 16,
    STRING_STATE = 16,
    TYPE_BASIC_SIZE = 16,
    TYPE_DESTRUCTOR = 32,
    DESTRUCTOR_SLOT = 52, /* Py_tp_dealloc */
    TYPE_FLAGS = 152,
    TYPE_IS_STRING = 1 << 28,
    FIRST_SHIM_OWNER = 3, /* Frames from this owner on are the interpreter's. */
    REFERENCE_TAGS = 3,
    INSTRUCTION_SIZE = 2,
    MOST_PROBED_FRAMES = 16,
    PROBED_FRAME_SIZE = 80,
};

static const char *pointer_at(const void *start, ptrdiff_t offset) {
    return *(const char *const *)((const char *)start + offset);
}

static int32_t integer_at(const void *start, ptrdiff_t offset) {
    return *(const int32_t *)((const char *)start + offset);
}

static const char *field(const struct python_layout *layout, const void *object, int offset) {
    return pointer_at(object, layout->header + offset);
}

const void *python_first_frame(const struct python_layout *layout, const void *thread) {
    const void *frame = pointer_at(thread, layout->thread_frame);
    return frame && layout->through_cframe ? pointer_at(frame, layout->cframe_frame) : frame;
}

const void *python_calling_frame(const struct python_layout *layout, const void *frame) {
    return pointer_at(frame, layout->frame_previous);
}

uint64_t python_frames_digest(const struct python_layout *layout, const void *thread, size_t most) {
    const void *frame = python_first_frame(layout, thread);
    const size_t previous = layout->frame_previous, instruction = layout->frame_instruction;
    uint64_t digest = 0;
    if (layout->code_instructions && !layout->code_copies) {
        for (; frame && most; most--, frame = pointer_at(frame, previous))
            digest = hash_step(digest, (uintptr_t)pointer_at(frame, instruction));
        return digest;
    }
    /* Here the instruction is an index, or lies in a copy, and so does not tell the code. */
    for (; frame && most; most--, frame = pointer_at(frame, previous))
        digest = hash_step(hash_step(digest, (uintptr_t)pointer_at(frame, layout->frame_code)),
                           (uint32_t)integer_at(frame, instruction));
    return digest;
}

_Atomic python_destructor *python_code_destructor(const struct python_layout *layout,
                                                  const struct python_symbols *python) {
    return (void *)((char *)python->code_type + layout->header + TYPE_DESTRUCTOR);
}

/* Null for a shim. */
static const char *code_of(const struct python_layout *layout, const char *frame) {
    if (layout->frame_owner && frame[layout->frame_owner] >= FIRST_SHIM_OWNER)
        return NULL;
    return (const char *)((uintptr_t)pointer_at(frame, layout->frame_code) & ~REFERENCE_TAGS);
}

/* Negative before the first instruction, and if the frame makes no sense. */
static int32_t instruction_offset(const struct python_layout *layout, const void *frame,
                                  const char *code) {
    if (!layout->code_instructions)
        return integer_at(frame, layout->frame_instruction) * INSTRUCTION_SIZE;
    const char *first = code + layout->header + layout->code_instructions;
    int32_t copy = layout->code_copies ? integer_at(frame, layout->frame_copy_index) : 0;
    /* Another thread may free the list of copies while we read it, having made a longer one. */
    if (copy && !peek(&first, field(layout, code, layout->code_copies) + sizeof first * (copy + 1),
                      sizeof first))
        return -1;
    size_t offset = pointer_at(frame, layout->frame_instruction) - first;
    return offset / INSTRUCTION_SIZE < (size_t)field(layout, code, OBJECT_LENGTH) ? (int32_t)offset
                                                                                  : -1;
}

bool python_frame_place(const struct python_layout *layout, const struct python_symbols *python,
                        const void *frame, struct python_place *place) {
    const char *code = code_of(layout, frame);
    if (!code || field(layout, code, OBJECT_TYPE) != python->code_type)
        return false;
    *place = (struct python_place){
        .code = code,
        .file = field(layout, code, layout->code_file),
        .name = field(layout, code, layout->code_name),
        .first_line = integer_at(code, layout->header + layout->code_first_line),
        .offset = instruction_offset(layout, frame, code),
    };
    return true;
}

struct python_characters python_string(const struct python_layout *layout, const void *string) {
    int32_t state = integer_at(string, layout->header + STRING_STATE) >> layout->kind_bit;
    if (!(state & 1 << 3))
        return (struct python_characters){"", 0, 1};
    size_t start = state & 1 << 4 ? layout->ascii_characters : layout->other_characters;
    return (struct python_characters){(const char *)string + layout->header + start,
                                      (size_t)field(layout, string, OBJECT_LENGTH), state & 7};
}

struct python_characters python_line_table(const struct python_layout *layout, const void *code) {
    const char *table = field(layout, code, layout->code_line_table);
    return (struct python_characters){table + layout->header + BYTES_DATA,
                                      (size_t)field(layout, table, OBJECT_LENGTH), 1};
}

/* ---- The probe, which follows no pointer before it has tried it ---- */

static bool is_readable(const void *start, size_t size) {
    return peek_readable(start, size) == size;
}

static const char *type_of(const struct python_layout *layout, const void *object) {
    return is_readable(object, layout->header + STRING_STATE + sizeof(int32_t))
               ? field(layout, object, OBJECT_TYPE)
               : NULL;
}

static bool is_string(const struct python_layout *layout, const void *object) {
    const char *type = type_of(layout, object);
    if (!is_readable(type, layout->header + TYPE_FLAGS + sizeof(long)) ||
        !((uintptr_t)field(layout, type, TYPE_FLAGS) & TYPE_IS_STRING))
        return false;
    struct python_characters characters = python_string(layout, object);
    char end;
    return __builtin_popcountl(characters.width) == 1 &&
           peek(&end, characters.data + characters.count * characters.width, 1) && !end;
}

static bool fits_code(const struct python_layout *layout, const struct python_symbols *python,
                      const void *frame) {
    struct python_place place;
    return python_frame_place(layout, python, frame, &place) && is_string(layout, place.file) &&
           is_string(layout, place.name) &&
           type_of(layout, field(layout, place.code, layout->code_line_table)) ==
               python->bytes_type &&
           place.offset >= 0 && python->line_at(place.code, -1) == place.first_line;
}

static bool fits_frames(const struct python_layout *layout, const struct python_symbols *python,
                        const void *thread) {
    if (!is_readable(pointer_at(thread, layout->thread_frame), PROBED_FRAME_SIZE))
        return false;
    bool has_code = false;
    const void *frame = python_first_frame(layout, thread);
    for (size_t i = 0; frame && i < MOST_PROBED_FRAMES; i++) {
        if (!is_readable(frame, PROBED_FRAME_SIZE))
            return false;
        const char *code = code_of(layout, frame);
        if (code && !type_of(layout, code))
            return false;
        if (code && type_of(layout, code) == python->code_type) {
            if (!fits_code(layout, python, frame))
                return false;
            has_code = true;
        }
        frame = python_calling_frame(layout, frame);
    }
    return has_code;
}

const struct python_layout *python_layout_probe(const struct python_symbols *python,
                                                const void *thread) {
    for (const struct python_layout *layout = layouts; layout < layouts + COUNT_OF(layouts);
         layout++) {
        if (!string_starts_with(python->version(), layout->version) ||
            type_of(layout, python->code_type) != python->type_type ||
            field(layout, python->code_type, TYPE_DESTRUCTOR) !=
                python->type_slot(python->code_type, DESTRUCTOR_SLOT))
            continue;
        size_t code_size = (size_t)field(layout, python->code_type, TYPE_BASIC_SIZE);
        if ((!layout->code_instructions ||
             code_size == (size_t)layout->header + layout->code_instructions) &&
            fits_frames(layout, python, thread))
            return layout;
    }
    return NULL;
}
