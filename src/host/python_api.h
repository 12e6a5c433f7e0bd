/* Functions of Python's stable ABI, so that one build serves every version. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct python_method_definition {
    const char *name;
    void *function;
    int flags;
    const char *documentation;
};

enum { PYTHON_TAKES_TUPLE = 0x1, PYTHON_TAKES_KEYWORDS = 0x2, PYTHON_TAKES_ARRAY = 0x80 };

struct python_type_definition {
    const char *name;
    int size, item_size;
    unsigned flags;
    struct python_slot {
        int number;
        void *function;
    } * slots;
};

enum { PYTHON_CALL_SLOT = 50, PYTHON_MAY_BE_BASE = 1 << 10 };

#define PYTHON_API_FUNCTIONS(X)                                                  \
    X(void, Py_IncRef, void *)                                                   \
    X(void, Py_DecRef, void *)                                                   \
    X(void *, Py_BuildValue, const char *, ...)                                  \
    X(int, PyErr_BadArgument, void)                                              \
    X(int, PyUnicode_Compare, void *, void *)                                    \
    X(void, PyErr_Clear, void)                                                   \
    X(void *, PyEval_SaveThread, void)                                           \
    X(void, PyEval_RestoreThread, void *)                                        \
    X(void *, PyObject_Type, void *)                                             \
    X(void *, PyObject_GetAttr, void *, void *)                                  \
    X(void *, PyUnicode_InternFromString, const char *)                          \
    X(char *, PyBytes_AsString, void *)                                          \
    X(ssize_t, PyTuple_Size, void *)                                             \
    X(void *, PyTuple_GetItem, void *, ssize_t)                                  \
    X(ssize_t, PyList_Size, void *)                                              \
    X(void *, PyList_GetItem, void *, ssize_t)                                   \
    X(int, PyDict_Next, void *, ssize_t *, void **, void **)                     \
    X(void *, PyDict_GetItem, void *, void *)                                    \
    X(double, PyFloat_AsDouble, void *)                                          \
    X(void *, PyLong_FromLong, long)                                             \
    X(unsigned long long, PyLong_AsUnsignedLongLongMask, void *)                 \
    X(void *, PyObject_Call, void *, void *, void *)                             \
    X(void *, PyCapsule_GetPointer, void *, const char *)                        \
    X(void *, PyObject_CallFunctionObjArgs, void *, ...)                         \
    X(void *, PyObject_GetItem, void *, void *)                                  \
    X(int, PyCallable_Check, void *)                                             \
    X(void *, PyErr_Occurred, void)                                              \
    X(int, PyErr_ExceptionMatches, void *)                                       \
    X(void, PyErr_Fetch, void **, void **, void **)                              \
    X(void, PyErr_NormalizeException, void **, void **, void **)                 \
    X(void *, PyCapsule_New, void *, const char *, void (*)(void *))             \
    X(void *, PyType_GetSlot, void *, int)                                       \
    X(void *, PyType_FromSpecWithBases, struct python_type_definition *, void *) \
    X(void *, PyCFunction_NewEx, struct python_method_definition *, void *, void *)

#define PYTHON_API_OBJECTS(X)                                          \
    X(none, _Py_NoneStruct)                                            \
    X(truth, _Py_TrueStruct)                                           \
    X(exception_type, PyExc_Exception) /* The address of a pointer. */ \
    X(bool_type, PyBool_Type)                                          \
    X(int_type, PyLong_Type)                                           \
    X(float_type, PyFloat_Type)                                        \
    X(complex_type, PyComplex_Type) X(tuple_type, PyTuple_Type) X(list_type, PyList_Type)

extern struct python_api {
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
    PYTHON_API_FUNCTIONS(DECLARE)
#undef DECLARE
#define DECLARE(name, symbol) void *name;
    PYTHON_API_OBJECTS(DECLARE)
#undef DECLARE
    /* PyObject_Vectorcall, or null before 3.11. */
    void *(*call_with_array)(void *function, void *const *values, size_t count, void *keywords);
} python_api;

/* Fills that in. False if the process lacks one of them. Hold no lock. */
bool python_api_find(void);

/* Gives a new reference to it. */
static inline void *python_share(void *object) {
    python_api.Py_IncRef(object);
    return object;
}

/* Borrowed. */
static inline void *python_type_of(void *object) {
    void *type = python_api.PyObject_Type(object);
    python_api.Py_DecRef(type);
    return type;
}

/* These give false with a Python exception set. A null `object` stands for one that is. */

static inline bool python_integer(void *object, int64_t *value) {
    *value = object ? (int64_t)python_api.PyLong_AsUnsignedLongLongMask(object) : -1;
    return *value != -1 || !python_api.PyErr_Occurred();
}

static inline bool python_integers(void *tuple, size_t count, int64_t *values) {
    for (size_t i = 0; i < count; i++)
        if (!python_integer(python_api.PyTuple_GetItem(tuple, (ssize_t)i), &values[i]))
            return false;
    return true;
}
