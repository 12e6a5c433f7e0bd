/* The loop over a launch's arguments, which in Python would cost more than the rest of the launch's
 * checks together. It uses only Python's stable ABI, so that one build serves every version. */
#include "base/vector.h"
#include "ledger/adapter.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

struct python_method {
    const char *name;
    void *(*function)(void *self, void *argument);
    int flags;
    const char *documentation;
};

enum { TAKES_ONE_ARGUMENT = 8, TYPE_IS_INTEGER = 1 << 24, TYPE_IS_TUPLE = 1 << 26 };

#define PYTHON_FUNCTIONS(X)                                      \
    X(void, Py_IncRef, void *)                                   \
    X(void, Py_DecRef, void *)                                   \
    X(void *, PyErr_Occurred, void)                              \
    X(void *, PyObject_Type, void *)                             \
    X(unsigned long, PyType_GetFlags, void *)                    \
    X(void *, PyObject_GetItem, void *, void *)                  \
    X(void *, PyObject_CallFunctionObjArgs, void *, ...)         \
    X(ssize_t, PyTuple_Size, void *)                             \
    X(void *, PyTuple_GetItem, void *, ssize_t)                  \
    X(unsigned long long, PyLong_AsUnsignedLongLongMask, void *) \
    X(void *, PyCFunction_NewEx, struct python_method *, void *, void *)

#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
static struct {
    PYTHON_FUNCTIONS(DECLARE)
    bool is_complete;
} python;

static void find_python(void) {
#define FIND(result, name, ...) &&(python.name = dlsym(RTLD_DEFAULT, #name))
    python.is_complete = true PYTHON_FUNCTIONS(FIND);
}

typedef VECTOR(int64_t) word_list;

static bool has_flag(void *object, unsigned long flag) {
    void *type = python.PyObject_Type(object);
    unsigned long flags = python.PyType_GetFlags(type);
    python.Py_DecRef(type);
    return flags & flag;
}

/* Each of these gives false with a Python exception set. */

static bool add_number(word_list *words, void *number) {
    if (!number)
        return false;
    VECTOR_PUSH(words, (int64_t)python.PyLong_AsUnsignedLongLongMask(number));
    return VECTOR_LAST(words) != -1 || !python.PyErr_Occurred();
}

static bool add_numbers(word_list *words, void *tuple) {
    ssize_t count = tuple ? python.PyTuple_Size(tuple) : -1;
    for (ssize_t i = 0; i < count; i++)
        if (!add_number(words, python.PyTuple_GetItem(tuple, i)))
            return false;
    return count >= 0;
}

static bool add_array(word_list *words, void *heads, void *description) {
    void *head = python.PyObject_GetItem(heads, python.PyTuple_GetItem(description, 0));
    size_t start = words->count;
    bool added = add_number(words, head) &&
                 add_number(words, python.PyTuple_GetItem(description, 1)) &&
                 add_numbers(words, python.PyTuple_GetItem(description, 2));
    python.Py_DecRef(head);
    if (!added)
        return false;
    words->items[start] |= CUWHY_HEAD(0, 0, words->count - start - 2);
    return add_numbers(words, python.PyTuple_GetItem(description, 3));
}

static bool add_argument(word_list *words, void *describers, void *heads, void *argument) {
    void *type = python.PyObject_Type(argument);
    void *describer = python.PyObject_GetItem(describers, type), *description = describer;
    python.Py_DecRef(type);
    if (describer && !has_flag(describer, TYPE_IS_TUPLE)) {
        description = python.PyObject_CallFunctionObjArgs(describer, argument, NULL);
        python.Py_DecRef(describer);
    }
    void *first = description ? python.PyTuple_GetItem(description, 0) : NULL;
    bool added = first && (has_flag(first, TYPE_IS_INTEGER) ? add_numbers(words, description)
                                                            : add_array(words, heads, description));
    python.Py_DecRef(description);
    return added;
}

static void *read_arguments(void *tables, void *arguments) {
    enum { USUAL_WORDS = 64 };
    void *describers = python.PyTuple_GetItem(tables, 0),
         *heads = python.PyTuple_GetItem(tables, 1);
    word_list words = {0};
    VECTOR_RESERVE(&words, USUAL_WORDS);
    ssize_t count = heads ? python.PyTuple_Size(arguments) : -1;
    bool is_whole = count >= 0;
    for (ssize_t i = 0; i < count && is_whole; i++)
        is_whole = add_argument(&words, describers, heads, python.PyTuple_GetItem(arguments, i));
    if (is_whole) {
        cuwhy_next_launch(words.items, words.count, 0);
        python.Py_IncRef(arguments);
    }
    VECTOR_FREE(&words);
    return is_whole ? arguments : NULL;
}

void *cuwhy_argument_reader(void *tables) {
    static struct python_method method = {"read_arguments", read_arguments, TAKES_ONE_ARGUMENT,
                                          NULL};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
    return python.is_complete ? python.PyCFunction_NewEx(&method, tables, NULL) : NULL;
}
