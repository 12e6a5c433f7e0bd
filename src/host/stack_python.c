/* The calling thread's Python frames. */
#include "base/heap.h"
#include "base/map.h"
#include "base/text.h"
#include "host/lock.h"
#include "host/python_layout.h"
#include "host/site.h"
#include "host/stack.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

enum {
    MOST_USER_FRAMES = 6, /* The stack is cut after this many, to keep deep ones cheap. */
    MOST_PROBES = 64,     /* A thread may have no frame yet, or one that has not started. */
};

static const struct python_symbols *_Atomic python; /* Null until they have been looked for. */
static const struct python_layout *_Atomic layout;  /* Null until a probe has succeeded. */
static atomic_uint failed_probes;

/* What tells a place in the code from all others, even once its objects' addresses are reused. */
struct frame_key {
    struct python_place place;
    uint64_t content;
};

static struct name_map frames; /* By the bytes of a frame_key, or of "file:line". */

/* The latest frames, by their code and offset. */
static struct recent_frame {
    struct frame_key key;
    const struct site_frame *frame;
} recent_frames[512];

/* ---- Code that dies ---- */

/* New code may get the address of code that has been freed, and digests are made of addresses. So
 * they all change when code that a walk has met is freed. Before 3.12, CPython tells of that in no
 * way that can be set up without the GIL, so we stand in front of the type's destructor. */
static _Atomic uint64_t generation;
static atomic_bool walked_code[1 << 16]; /* By a hash of its address, so it errs toward true. */
static _Atomic python_destructor plain_destructor;

static atomic_bool *is_walked(const void *code) {
    return &walked_code[hash_integer((uintptr_t)code) % COUNT_OF(walked_code)];
}

void site_python_forget(void) {
    generation++;
}

static void destroy_code(void *code) {
    if (*is_walked(code))
        site_python_forget();
    plain_destructor(code);
}

/* ---- The interpreter ---- */

/* This cannot run only once: a thread that waited for that could be holding the loader's lock. */
static void find_python(void) {
    struct python_symbols *found = HEAP_NEW(struct python_symbols);
    *found = (struct python_symbols){
        .this_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState"),
        .line_at = dlsym(RTLD_DEFAULT, "PyCode_Addr2Line"),
        .is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized"),
        .type_slot = dlsym(RTLD_DEFAULT, "PyType_GetSlot"),
        .type_type = dlsym(RTLD_DEFAULT, "PyType_Type"),
        .code_type = dlsym(RTLD_DEFAULT, "PyCode_Type"),
        .bytes_type = dlsym(RTLD_DEFAULT, "PyBytes_Type"),
    };
    if (found->this_thread && found->line_at && found->is_initialized && found->type_slot)
        found->version = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    else
        dlerror(); /* The program's next dlerror() must not give our error. */
    if (!atomic_compare_exchange_strong(&python, &(const struct python_symbols *){NULL}, found))
        free(found);
}

static const void *this_thread(void) {
    const struct python_symbols *symbols = python;
    return symbols->version && symbols->is_initialized() ? symbols->this_thread() : NULL;
}

uintptr_t site_python_interpreter(void) {
    if (!python)
        find_python();
    const struct python_symbols *symbols = python;
    return (uintptr_t)symbols->version;
}

void site_python_prepare(void) {
    lock_assert_none();
    if (layout || !site_python_interpreter() || failed_probes >= MOST_PROBES || !this_thread())
        return;
    const struct python_layout *found = python_layout_probe(python, this_thread());
    if (!found) {
        failed_probes++;
        return;
    }
    LOCKED(LOCK_SITES);
    if (!layout) {
        _Atomic python_destructor *slot = python_code_destructor(found, python);
        plain_destructor = *slot;
        *slot = destroy_code;
        layout = found;
    }
}

const char *site_unknown_python(void) {
    site_python_prepare();
    const struct python_symbols *symbols = python;
    return !layout && failed_probes ? symbols->version() : NULL;
}

/* ---- Frames ---- */

static void add_code_point(struct text *text, uint32_t point) {
    /* Python keeps a path's undecodable bytes as surrogates. */
    bool escaped = point >= 0xDC80 && point <= 0xDCFF;
    size_t more = escaped ? 0 : (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    uint8_t bytes[4] = {more ? 0xFF80 >> more | point >> 6 * more : point};
    for (size_t i = 1; i <= more; i++)
        bytes[i] = 0x80 | (point >> 6 * (more - i) & 0x3F);
    text_add_bytes(text, bytes, more + 1);
}

/* Python's own conversion needs the GIL, and iconv refuses the surrogates. */
static char *utf8_of(const void *string) {
    struct python_characters characters = python_string(layout, string);
    struct text text = {0};
    text_add(&text, "");
    for (size_t i = 0; i < characters.count; i++) {
        uint32_t point = 0;
        memcpy(&point, characters.data + i * characters.width, characters.width);
        add_code_point(&text, point);
    }
    return text_take(&text);
}

/* Takes the two strings. Call it without the lock, since it looks at files. */
static const struct site_frame *add_frame(const void *key, size_t key_size, char *file,
                                          char *function, int line) {
    /* Inductor makes a function of this name with exec() for each kernel. */
    bool is_launcher = string_equals(file, "<string>") && string_equals(function, "launcher");
    struct site_frame frame = {.file = file,
                               .function = function,
                               .line = line > 0 ? line : 0,
                               .foreign = is_launcher || site_path_is_foreign(file)};
    LOCKED(LOCK_SITES);
    struct site_frame *known = name_map_get(&frames, key, key_size);
    if (known) {
        free(file);
        free(function);
    } else {
        known = heap_copy(&frame, sizeof frame);
        name_map_put(&frames, heap_copy(key, key_size), key_size, known);
    }
    return known;
}

static uint64_t hash_content(const struct python_place *place) {
    struct python_characters table = python_line_table(layout, place->code);
    struct python_characters file = python_string(layout, place->file);
    return hash_bytes(table.data, table.count, hash_bytes(file.data, file.count * file.width, 0));
}

/* Lets go of the lock for a frame that is new. */
static const struct site_frame *describe(const struct python_place *place) {
    struct recent_frame *recent =
        &recent_frames[hash_step(place->offset, (uintptr_t)place->code) % COUNT_OF(recent_frames)];
    bool is_same_place = memcmp(&recent->key.place, place, sizeof *place) == 0;
    /* A framework's functions stay loaded, so their addresses are not reused. A module's own code,
     * which starts at line 1, does not. */
    if (is_same_place && recent->frame->foreign && place->first_line > 1)
        return recent->frame;
    struct frame_key key = {*place, hash_content(place)};
    if (is_same_place && recent->key.content == key.content)
        return recent->frame;
    const struct site_frame *known = name_map_get(&frames, (const char *)&key, sizeof key);
    if (!known) {
        const struct python_symbols *symbols = python;
        lock_release(LOCK_SITES);
        known = add_frame(&key, sizeof key, utf8_of(place->file), utf8_of(place->name),
                          symbols->line_at(place->code, place->offset));
        lock_take(LOCK_SITES);
    }
    *recent = (struct recent_frame){key, known};
    return known;
}

bool site_python_walk(struct site_stack *stack) {
    if (!layout)
        return false;
    const void *thread = this_thread();
    const void *frame = thread ? python_first_frame(layout, thread) : NULL;
    for (size_t depth = 0, users = 0; frame && users < MOST_USER_FRAMES && depth < SITE_MOST_PYTHON;
         depth++, frame = python_calling_frame(layout, frame)) {
        struct python_place place;
        if (python_frame_place(layout, python, frame, &place)) {
            atomic_store_explicit(is_walked(place.code), true, memory_order_relaxed);
            const struct site_frame *described = stack->frames[stack->count++] = describe(&place);
            users += !described->foreign;
        }
    }
    return true;
}

uint64_t site_python_digest(void) {
    const struct python_layout *known = layout;
    const void *thread = known ? this_thread() : NULL;
    uint64_t digest = thread ? python_frames_digest(known, thread, SITE_MOST_PYTHON) : 0;
    return digest ? hash_step(digest, generation) : 0;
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
    const struct site_frame *known = add_frame(key.bytes, key.length, file, function, line);
    text_free(&key);
    return known;
}

void site_python_ask(struct site_stack *stack) {
    if (!this_thread() || !dlsym(RTLD_DEFAULT, "PyFrame_GetBack"))
        return;
    int state = PYTHON(int, PyGILState_Ensure, void)();
    void *frame = PYTHON(void *, PyThreadState_GetFrame, void *)((void *)this_thread());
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
