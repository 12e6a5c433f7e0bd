/* A pool's hooks run for each new array, and a call through ctypes costs more than the pool does.
 */
#include "host/python_api.h"
#include "ledger/adapter_python.h"

static void *address_keyword, *size_keyword;

/* Null if it was not given. Python interns the names of keywords in code. */
static void *find_argument(void *const *values, ssize_t count, void *keywords, ssize_t index,
                           void *keyword) {
    if (index < count)
        return values[index];
    ssize_t keyword_count = keywords ? python_api.PyTuple_Size(keywords) : 0;
    for (ssize_t i = 0; i < keyword_count; i++)
        if (python_api.PyTuple_GetItem(keywords, i) == keyword)
            return values[count + i];
    for (ssize_t i = 0; i < keyword_count; i++)
        if (python_api.PyUnicode_Compare(python_api.PyTuple_GetItem(keywords, i), keyword) == 0)
            return values[count + i];
    return NULL;
}

static bool read_number(void *value, int64_t *number) {
    if (!value)
        python_api.PyErr_BadArgument();
    return python_integer(value, number);
}

static void *allocate(void *self, void *const *values, ssize_t count, void *keywords) {
    (void)self;
    int64_t address, size;
    if (!read_number(find_argument(values, count, keywords, 0, address_keyword), &address) ||
        !read_number(find_argument(values, count, keywords, 1, size_keyword), &size))
        return NULL;
    if (address) {
        /* The back end may wait for work, which may be a function in Python. */
        void *thread = python_api.PyEval_SaveThread();
        cuwhy_pool_allocate((uint64_t)address, (uint64_t)size);
        python_api.PyEval_RestoreThread(thread);
    }
    return python_share(python_api.none);
}

static void *release(void *self, void *const *values, ssize_t count, void *keywords) {
    (void)self;
    int64_t address;
    if (!read_number(find_argument(values, count, keywords, 0, address_keyword), &address))
        return NULL;
    cuwhy_pool_free((uint64_t)address);
    return python_share(python_api.none);
}

static void *ignore(void *self, void *const *values, ssize_t count, void *keywords) {
    (void)self, (void)values, (void)count, (void)keywords;
    return python_share(python_api.none);
}

void *cuwhy_pool_functions(void) {
    enum { FLAGS = PYTHON_TAKES_ARRAY | PYTHON_TAKES_KEYWORDS };
    static struct python_method_definition methods[] = {{"allocate", (void *)allocate, FLAGS, NULL},
                                                        {"free", (void *)release, FLAGS, NULL},
                                                        {"ignore", (void *)ignore, FLAGS, NULL}};
    if (!python_api_find() ||
        !(address_keyword = python_api.PyUnicode_InternFromString("mem_ptr")) ||
        !(size_keyword = python_api.PyUnicode_InternFromString("size")))
        return NULL;
    return python_api.Py_BuildValue("NNN", python_api.PyCFunction_NewEx(&methods[0], NULL, NULL),
                                    python_api.PyCFunction_NewEx(&methods[1], NULL, NULL),
                                    python_api.PyCFunction_NewEx(&methods[2], NULL, NULL));
}
