#include "ledger/python/arguments.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "host/lock.h"
#include "host/python_api.h"
#include "ledger/python/arrays.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_QUICK_CLASSES = 32, USUAL_WORDS = 192 };

/* Its objects are kept alive by the reader's `describers`. */
struct describer {
    void *type;
    void *function; /* Null if every value has the same `head`. */
    int64_t head;
    struct cuwhy_array_layout *layout;
};

struct cuwhy_reader {
    void *describers, *on_error;
    /* The classes that were met first. They are added under LOCK_LEDGER, and read without it. */
    atomic_uint quick_count;
    struct describer quick[MOST_QUICK_CLASSES];
};

/* On the stack until it outgrows that. */
struct word_list {
    int64_t *items;
    size_t count, capacity;
    int64_t usual[USUAL_WORDS];
};

/* Gives the end of the list. */
static int64_t *make_room(struct word_list *words, size_t more) {
    if (words->count + more > words->capacity) {
        words->capacity = 2 * (words->count + more);
        int64_t *items = HEAP_ARRAY(int64_t, words->capacity);
        memcpy(items, words->items, words->count * sizeof *items);
        if (words->items != words->usual)
            free(words->items);
        words->items = items;
    }
    return words->items + words->count;
}

struct cuwhy_reader *cuwhy_reader_create(void *describers, void *on_error) {
    if (!python_api_find())
        return NULL;
    struct cuwhy_reader *reader = HEAP_NEW(struct cuwhy_reader);
    python_api.Py_IncRef(reader->describers = describers);
    python_api.Py_IncRef(reader->on_error = on_error);
    return reader;
}

/* ---- Describers ---- */

static const struct describer *find_quick(const struct cuwhy_reader *reader, const void *type) {
    for (unsigned i = 0, count = reader->quick_count; i < count; i++)
        if (reader->quick[i].type == type)
            return &reader->quick[i];
    return NULL;
}

static void add_quick(struct cuwhy_reader *reader, const struct describer *describer) {
    LOCKED(LOCK_LEDGER);
    if (reader->quick_count < MOST_QUICK_CLASSES && !find_quick(reader, describer->type)) {
        reader->quick[reader->quick_count] = *describer;
        reader->quick_count++;
    }
}

/* From here on, false means that a Python exception is set. */

static bool ask_for_describer(struct cuwhy_reader *reader, void *type, struct describer *found) {
    void *pair = python_api.PyObject_GetItem(reader->describers, type);
    int64_t layout = 0;
    *found = (struct describer){.type = type};
    bool is_sound = pair && python_integer(python_api.PyTuple_GetItem(pair, 1), &layout);
    void *how = is_sound ? python_api.PyTuple_GetItem(pair, 0) : NULL;
    if (how && python_api.PyCallable_Check(how))
        found->function = how;
    else
        is_sound = python_integer(how, &found->head);
    found->layout = (struct cuwhy_array_layout *)layout;
    python_api.Py_DecRef(pair);
    if (is_sound)
        add_quick(reader, found);
    return is_sound;
}

/* ---- Arguments ---- */

static bool describe_in_python(struct word_list *words, const struct describer *describer,
                               void *argument) {
    void *tuple = python_api.PyObject_CallFunctionObjArgs(describer->function, argument, NULL);
    ssize_t count = tuple ? python_api.PyTuple_Size(tuple) : -1;
    int64_t *added = count >= 0 ? make_room(words, (size_t)count) : NULL;
    bool is_sound = added && python_integers(tuple, (size_t)count, added);
    python_api.Py_DecRef(tuple);
    if (!is_sound)
        return false;
    words->count += (size_t)count;
    if (describer->layout && count)
        python_array_learn(describer->layout, argument, added, (size_t)count);
    return true;
}

static bool add_argument(struct word_list *words, struct cuwhy_reader *reader, void *argument) {
    void *type = python_type_of(argument);
    struct describer asked;
    const struct describer *describer = find_quick(reader, type);
    if (!describer && !ask_for_describer(reader, type, &asked))
        return false;
    describer = describer ? describer : &asked;
    int64_t *end = make_room(words, PYTHON_ARRAY_MOST_WORDS);
    size_t count = 0;
    if (!describer->function)
        end[count++] = describer->head;
    else if (describer->layout)
        count = python_array_read(describer->layout, argument, end);
    words->count += count;
    return count || describe_in_python(words, describer, argument);
}

bool python_arguments_send(struct cuwhy_reader *reader, const struct python_items *items,
                           const struct cuwhy_argument_places *places) {
    struct word_list words;
    words.items = words.usual;
    words.count = 0;
    words.capacity = USUAL_WORDS;
    size_t length = items->length;
    size_t count = places->count ? places->count : length - min_u64(places->first, length);
    bool is_sound = true;
    for (size_t i = 0; i < count && is_sound; i++) {
        ssize_t index = places->count ? places->indices[i] : (ssize_t)(places->first + i);
        index += index < 0 ? (ssize_t)length : 0;
        void *argument =
            items->tuple ? python_api.PyTuple_GetItem(items->tuple, index) : items->array[index];
        is_sound = argument && add_argument(&words, reader, argument);
    }
    if (is_sound)
        cuwhy_next_launch(words.items, (uint32_t)words.count, 0);
    if (words.items != words.usual)
        free(words.items);
    return is_sound;
}

bool python_arguments_excuse(struct cuwhy_reader *reader) {
    if (!python_api.PyErr_ExceptionMatches(*(void **)python_api.exception_type))
        return false;
    void *type, *error, *traceback;
    python_api.PyErr_Fetch(&type, &error, &traceback);
    python_api.PyErr_NormalizeException(&type, &error, &traceback);
    void *result =
        python_api.PyObject_CallFunctionObjArgs(reader->on_error, error, traceback, NULL);
    void *owned[] = {type, error, traceback, result};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        python_api.Py_DecRef(owned[i]);
    return result != NULL;
}
