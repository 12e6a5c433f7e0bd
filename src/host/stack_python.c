/* The calling thread's Python frames. Only the thread itself changes them, and they keep their code
 * objects alive, so it can read them without the GIL. That needs each version's private layout. */
#include "base/heap.h"
#include "base/map.h"
#include "base/text.h"
#include "host/lock.h"
#include "host/stack.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* The stack is cut after this many of the user's own frames, to keep deep ones cheap. */
enum { MOST_USER_FRAMES = 6 };

/* Offsets in bytes, from offsetof() in each version's headers; 0 where noted means "none". */
static const struct layout {
    const char *version;
    uint8_t thread_frame; /* PyThreadState's frame, or its cframe if `through_cframe`. */
    bool through_cframe;
    uint8_t cframe_frame;
    uint8_t frame_previous, frame_code, frame_instruction;
    uint8_t frame_owner; /* Or 0. */
    uint8_t code_file, code_name, code_first_line, code_line_table;
    uint8_t code_instructions; /* Or 0, where the frame holds an index and not a pointer. */
    uint8_t ascii_characters, other_characters;
} layouts[] = {
    {"3.10.", 24, false, 0, 24, 32, 96, 0, 104, 112, 40, 120, 0, 48, 72},
    {"3.11.", 56, true, 8, 48, 32, 56, 69, 112, 120, 72, 136, 184, 48, 72},
    {"3.12.", 56, true, 0, 8, 0, 56, 70, 112, 120, 68, 136, 192, 40, 56},
    {"3.13.", 72, false, 0, 8, 0, 56, 70, 112, 120, 68, 136, 200, 40, 56},
    {"3.14.", 72, false, 0, 8, 0, 56, 74, 112, 120, 68, 136, 208, 40, 56},
};

enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    BYTES_DATA = 32,
    STRING_STATE = 32,
    STRING_COMPACT = 1 << 5,
    STRING_ASCII = 1 << 6,
    FIRST_SHIM_OWNER = 3, /* Frames from this owner on are the interpreter's, and have no source. */
    REFERENCE_TAGS = 3,
};

static struct {
    const char *(*version)(void);
    void *(*this_thread)(void);
    int (*line_at)(const void *code, int offset);
    int (*is_initialized)(void);
    const void *code_type;
    const struct layout *layout;
} python;

/* What tells a place in the code from all others, even once its objects' addresses are reused. */
struct frame_key {
    const void *code, *file, *name;
    uint64_t content;
    int32_t first_line, offset;
};

static struct name_map frames; /* By the bytes of a frame_key, or of "file:line". */

/* The latest frames, by their code and offset. */
static struct recent_frame {
    struct frame_key key;
    const struct site_frame *frame;
} recent_frames[512];

static void find_python(void) {
    python.version = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    python.this_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    python.line_at = dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
    python.is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    python.code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    if (!python.version || !python.this_thread || !python.line_at || !python.is_initialized) {
        python.version = NULL;
        return;
    }
    /* Free-threaded and reference-tracing builds lay out every object differently. */
    if (dlsym(RTLD_DEFAULT, "_Py_DecRefShared") || dlsym(RTLD_DEFAULT, "_Py_ForgetReference"))
        return;
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (string_starts_with(python.version(), layouts[i].version))
            python.layout = &layouts[i];
}

uintptr_t site_python_interpreter(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
    return (uintptr_t)python.version;
}

static const char *pointer_at(const char *object, size_t offset) {
    return *(const char *const *)(object + offset);
}

static int32_t integer_at(const char *object, size_t offset) {
    return *(const int32_t *)(object + offset);
}

struct characters {
    const char *data;
    size_t count, width;
};

static struct characters characters_of(const char *string) {
    int32_t state = integer_at(string, STRING_STATE);
    if (!(state & STRING_COMPACT))
        return (struct characters){"", 0, 1};
    size_t start =
        state & STRING_ASCII ? python.layout->ascii_characters : python.layout->other_characters;
    return (struct characters){string + start, (size_t)pointer_at(string, OBJECT_LENGTH),
                               state >> 2 & 7};
}

static void add_code_point(struct text *text, uint32_t point) {
    /* Python keeps a path's undecodable bytes as surrogates. */
    bool escaped = point >= 0xDC80 && point <= 0xDCFF;
    size_t more = escaped ? 0 : (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    uint8_t bytes[4] = {more ? 0xFF80 >> more | point >> 6 * more : point};
    for (size_t i = 1; i <= more; i++)
        bytes[i] = 0x80 | (point >> 6 * (more - i) & 0x3F);
    text_add_bytes(text, bytes, more + 1);
}

static char *utf8_of(const char *string) {
    struct characters characters = characters_of(string);
    struct text text = {0};
    text_add(&text, "");
    for (size_t i = 0; i < characters.count; i++) {
        uint32_t point = 0;
        memcpy(&point, characters.data + i * characters.width, characters.width);
        add_code_point(&text, point);
    }
    return text_take(&text);
}

/* Takes the two strings. */
static const struct site_frame *add_frame(const void *key, size_t key_size, char *file,
                                          char *function, int line) {
    struct site_frame *frame = HEAP_NEW(struct site_frame);
    *frame = (struct site_frame){.file = file,
                                 .function = function,
                                 .line = line > 0 ? line : 0,
                                 .foreign = site_path_is_foreign(file)};
    name_map_put(&frames, heap_copy(key, key_size), key_size, frame);
    return frame;
}

static uint64_t hash_tail(const char *bytes, size_t size, uint64_t hash) {
    enum { TAIL = 32 };
    hash = hash_step(hash, size);
    if (size < sizeof hash)
        return hash_bytes(bytes, size, hash);
    for (size_t back = sizeof hash; back <= TAIL; back += sizeof hash) {
        uint64_t word;
        memcpy(&word, bytes + (back < size ? size - back : 0), sizeof word);
        hash = hash_step(hash, word);
    }
    return hash;
}

static uint64_t hash_content(const char *code) {
    const char *table = pointer_at(code, python.layout->code_line_table);
    struct characters file = characters_of(pointer_at(code, python.layout->code_file));
    return hash_tail(table + BYTES_DATA, (size_t)pointer_at(table, OBJECT_LENGTH),
                     hash_tail(file.data, file.count * file.width, 0));
}

static const struct site_frame *describe(const char *frame) {
    const struct layout *layout = python.layout;
    if (layout->frame_owner && frame[layout->frame_owner] >= FIRST_SHIM_OWNER)
        return NULL;
    const char *code =
        (const char *)((uintptr_t)pointer_at(frame, layout->frame_code) & ~REFERENCE_TAGS);
    if (!code || pointer_at(code, OBJECT_TYPE) != python.code_type)
        return NULL;
    struct frame_key key = {.code = code,
                            .file = pointer_at(code, layout->code_file),
                            .name = pointer_at(code, layout->code_name),
                            .first_line = integer_at(code, layout->code_first_line),
                            .offset = layout->code_instructions
                                          ? pointer_at(frame, layout->frame_instruction) -
                                                (code + layout->code_instructions)
                                          : integer_at(frame, layout->frame_instruction) * 2};
    struct recent_frame *recent =
        &recent_frames[hash_step(key.offset, (uintptr_t)code) % COUNT_OF(recent_frames)];
    bool is_same_place = recent->key.code == code && recent->key.offset == key.offset &&
                         recent->key.file == key.file && recent->key.name == key.name &&
                         recent->key.first_line == key.first_line;
    /* A framework's functions stay loaded, so their addresses are not reused. A module's own code,
     * which starts at line 1, does not. */
    if (is_same_place && recent->frame->foreign && key.first_line > 1)
        return recent->frame;
    key.content = hash_content(code);
    if (is_same_place && recent->key.content == key.content)
        return recent->frame;
    const struct site_frame *known = name_map_get(&frames, (const char *)&key, sizeof key);
    if (!known)
        known = add_frame(&key, sizeof key, utf8_of(key.file), utf8_of(key.name),
                          python.line_at(code, key.offset));
    *recent = (struct recent_frame){key, known};
    return known;
}

void site_python_walk(struct site_stack *stack) {
    const struct layout *layout = site_python_interpreter() ? python.layout : NULL;
    const char *thread = layout && python.is_initialized() ? python.this_thread() : NULL;
    const char *frame = thread ? pointer_at(thread, layout->thread_frame) : NULL;
    if (frame && layout->through_cframe)
        frame = pointer_at(frame, layout->cframe_frame);
    if (!frame)
        return;
    for (size_t users = 0;
         frame && users < MOST_USER_FRAMES && stack->count < COUNT_OF(stack->frames);
         frame = pointer_at(frame, layout->frame_previous)) {
        const struct site_frame *described = describe(frame);
        if (described) {
            stack->frames[stack->count++] = described;
            users += !described->foreign;
        }
    }
}

/* ---- Any other interpreter ---- */

#define PYTHON(result, name, ...) ((result(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))

static char *attribute_text(void *object, const char *name) {
    void *value = PYTHON(void *, PyObject_GetAttrString, void *, const char *)(object, name);
    const char *utf8 = value ? PYTHON(const char *, PyUnicode_AsUTF8, void *)(value) : NULL;
    char *copy = heap_string(utf8 ? utf8 : "");
    PYTHON(void, Py_DecRef, void *)(value);
    return copy;
}

static const struct site_frame *ask_about(void *frame) {
    void *code = PYTHON(void *, PyFrame_GetCode, void *)(frame);
    char *file = attribute_text(code, "co_filename"), *function = attribute_text(code, "co_name");
    int line = PYTHON(int, PyFrame_GetLineNumber, void *)(frame);
    PYTHON(void, Py_DecRef, void *)(code);
    struct text key = {0};
    text_format(&key, "%s:%d", file, line);
    lock_take(LOCK_SITES);
    const struct site_frame *known = name_map_get(&frames, key.bytes, key.length);
    if (!known)
        known = add_frame(key.bytes, key.length, heap_string(file), heap_string(function), line);
    lock_release(LOCK_SITES);
    text_free(&key);
    free(file);
    free(function);
    return known;
}

void site_python_ask(struct site_stack *stack) {
    if (!site_python_interpreter() || python.layout || !python.is_initialized() ||
        !python.this_thread() || !dlsym(RTLD_DEFAULT, "PyFrame_GetBack"))
        return;
    int state = PYTHON(int, PyGILState_Ensure, void)();
    void *frame = PYTHON(void *, PyThreadState_GetFrame, void *)(python.this_thread());
    while (frame) {
        stack->frames[stack->count++] = ask_about(frame);
        void *caller = stack->count < COUNT_OF(stack->frames)
                           ? PYTHON(void *, PyFrame_GetBack, void *)(frame)
                           : NULL;
        PYTHON(void, Py_DecRef, void *)(frame);
        frame = caller;
    }
    PYTHON(void, PyGILState_Release, int)(state);
}
