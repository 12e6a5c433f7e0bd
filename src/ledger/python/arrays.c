#include "ledger/python/arrays.h"

#include "base/heap.h"
#include "host/lock.h"
#include "host/peek.h"
#include "host/python_api.h"
#include "ledger/notes.h"

#include <stdatomic.h>
#include <string.h>

enum { MOST_ELEMENTS = 32 };

/* An element type, which only Python can name. */
struct element {
    uintptr_t key; /* A dtype, which we keep alive, or PyTorch's number for one. */
    uint32_t type, size;
};

/* An array's fields. */
struct array_fields {
    uintptr_t key;
    size_t rank;
    const int64_t *shape, *strides;
    int64_t address;
    int64_t copies[2 * PYTHON_ARRAY_MOST_RANK];
    /* A tensor's strides and offset are in elements, and its address is its storage's. */
    int64_t offset, storage_size;
};

struct cuwhy_array_layout {
    enum { LAYOUT_CUPY, LAYOUT_TENSOR, LAYOUT_PYCUDA } kind;
    union {
        struct cuwhy_cupy_offsets cupy;
        struct cuwhy_tensor_offsets tensor;
        struct pycuda_names {
            void *dtype, *shape, *strides, *memory, *address;
        } pycuda;
    };
    atomic_bool is_refuted;
    /* These are added under LOCK_LEDGER, and read without it. */
    atomic_uint element_count;
    struct element elements[MOST_ELEMENTS];
};

size_t cuwhy_peek(void *to, const void *from, size_t size) {
    size = peek_readable(from, size);
    return peek(to, from, size) ? size : 0;
}

static int64_t word_at(const void *object, size_t offset) {
    return *(const int64_t *)((const char *)object + offset);
}

static const void *pointer_at(const void *object, size_t offset) {
    return (const void *)word_at(object, offset);
}

/* ---- CuPy ---- */

struct cuwhy_array_layout *cuwhy_cupy_layout(const struct cuwhy_cupy_offsets *offsets) {
    return heap_copy(&(struct cuwhy_array_layout){.kind = LAYOUT_CUPY, .cupy = *offsets},
                     sizeof(struct cuwhy_array_layout));
}

static size_t vector_length(const void *object, size_t offset) {
    return (size_t)(word_at(object, offset + sizeof(void *)) - word_at(object, offset)) /
           sizeof(int64_t);
}

static bool read_cupy(const struct cuwhy_cupy_offsets *at, void *array,
                      struct array_fields *fields) {
    const void *memory = pointer_at(array, at->memory);
    if (memory == python_api.none) /* It has not been initialised. */
        return false;
    fields->key = (uintptr_t)pointer_at(array, at->dtype);
    fields->rank = vector_length(array, at->shape);
    fields->shape = pointer_at(array, at->shape);
    fields->strides = pointer_at(array, at->strides);
    fields->address = word_at(memory, at->address);
    return vector_length(array, at->strides) == fields->rank;
}

/* ---- PyTorch ---- */

struct cuwhy_array_layout *cuwhy_tensor_layout(const struct cuwhy_tensor_offsets *offsets) {
    return heap_copy(&(struct cuwhy_array_layout){.kind = LAYOUT_TENSOR, .tensor = *offsets},
                     sizeof(struct cuwhy_array_layout));
}

static bool read_tensor(const struct cuwhy_tensor_offsets *at, void *tensor,
                        struct array_fields *fields) {
    const char *implementation = pointer_at(tensor, at->implementation);
    if (!implementation || (uint64_t)word_at(implementation, 0) != at->virtual_table)
        return false;
    const void *storage = pointer_at(implementation, at->storage);
    fields->rank = (size_t)word_at(implementation, at->rank);
    /* With more axes than lie before the strides, both are kept elsewhere. */
    if (!storage || fields->rank > (at->strides - at->shape) / sizeof(int64_t))
        return false;
    fields->key = (uint16_t)word_at(implementation, at->type);
    fields->shape = (const int64_t *)(implementation + at->shape);
    fields->strides = (const int64_t *)(implementation + at->strides);
    fields->offset = word_at(implementation, at->storage_offset);
    fields->address = word_at(storage, at->start);
    fields->storage_size = word_at(storage, at->size);
    return fields->address != 0;
}

/* As describe() in adapters/tensors.py. */
static size_t write_tensor(const struct array_fields *fields, const struct element *element,
                           bool keeps_shape, int64_t *words) {
    uint64_t count = 1, size = element->size;
    size_t rank = fields->rank;
    bool is_row = !keeps_shape;
    for (size_t axis = rank; axis--;) {
        is_row &= fields->shape[axis] == 1 || (uint64_t)fields->strides[axis] == count;
        count *= (uint64_t)fields->shape[axis];
        words[4 + axis] = fields->shape[axis];
        words[4 + rank + axis] = (int64_t)((uint64_t)fields->strides[axis] * size);
    }
    if (!count)
        is_row = !keeps_shape;
    if (is_row) {
        rank = 1;
        words[4] = (int64_t)count;
        words[5] = (int64_t)size;
    }
    words[0] = CUWHY_HEAD(CUWHY_ARGUMENT_BUFFER, element->type, rank);
    words[1] = count ? fields->address + (int64_t)((uint64_t)fields->offset * size) : 0;
    words[2] = fields->address;
    words[3] = fields->storage_size;
    return 4 + 2 * rank;
}

/* ---- PyCUDA ---- */

struct cuwhy_array_layout *cuwhy_pycuda_layout(void) {
    if (!python_api_find())
        return NULL;
    void *(*name)(const char *) = python_api.PyUnicode_InternFromString;
    struct pycuda_names names = {name("dtype"), name("shape"), name("strides"), name("gpudata"),
                                 name("_cuwhy_address")};
    if (!names.dtype || !names.shape || !names.strides || !names.memory || !names.address)
        return NULL;
    return heap_copy(&(struct cuwhy_array_layout){.kind = LAYOUT_PYCUDA, .pycuda = names},
                     sizeof(struct cuwhy_array_layout));
}

/* Gives their number, or one that is too large. */
static size_t read_axes(void *array, void *name, int64_t *values) {
    void *tuple = python_api.PyObject_GetAttr(array, name);
    size_t count = tuple ? (size_t)python_api.PyTuple_Size(tuple) : SIZE_MAX;
    if (count <= PYTHON_ARRAY_MOST_RANK && !python_integers(tuple, count, values))
        count = SIZE_MAX;
    python_api.Py_DecRef(tuple);
    return count;
}

static bool read_address(const struct pycuda_names *names, void *array, int64_t *address) {
    void *memory = python_api.PyObject_GetAttr(array, names->memory);
    if (memory && python_type_of(memory) != python_api.int_type) {
        void *allocation = memory;
        memory = python_api.PyObject_GetAttr(allocation, names->address);
        python_api.Py_DecRef(allocation);
    }
    bool is_read = python_integer(memory, address);
    python_api.Py_DecRef(memory);
    return is_read;
}

/* The class has plain attributes, so the array keeps its dtype alive. */
static bool read_pycuda(const struct pycuda_names *names, void *array,
                        struct array_fields *fields) {
    int64_t *shape = fields->copies, *strides = shape + PYTHON_ARRAY_MOST_RANK;
    fields->shape = shape;
    fields->strides = strides;
    fields->rank = read_axes(array, names->shape, shape);
    if (fields->rank <= PYTHON_ARRAY_MOST_RANK &&
        read_axes(array, names->strides, strides) == fields->rank &&
        read_address(names, array, &fields->address) &&
        (fields->key = (uintptr_t)python_api.PyObject_GetAttr(array, names->dtype))) {
        python_api.Py_DecRef((void *)fields->key);
        return true;
    }
    python_api.PyErr_Clear();
    return false;
}

/* ---- Any of them ---- */

static bool read_fields(const struct cuwhy_array_layout *layout, void *array,
                        struct array_fields *fields) {
    if (layout->is_refuted)
        return false;
    bool is_read = layout->kind == LAYOUT_CUPY     ? read_cupy(&layout->cupy, array, fields)
                   : layout->kind == LAYOUT_TENSOR ? read_tensor(&layout->tensor, array, fields)
                                                   : read_pycuda(&layout->pycuda, array, fields);
    return is_read && fields->rank <= PYTHON_ARRAY_MOST_RANK;
}

static size_t write_words(const struct cuwhy_array_layout *layout,
                          const struct array_fields *fields, const struct element *element,
                          int64_t *words) {
    if (layout->kind == LAYOUT_TENSOR)
        return write_tensor(fields, element, layout->tensor.keeps_shape, words);
    words[0] = CUWHY_HEAD(CUWHY_ARGUMENT_ARRAY, element->type, fields->rank);
    words[1] = fields->address;
    for (size_t axis = 0; axis < fields->rank; axis++) {
        words[2 + axis] = fields->shape[axis];
        words[2 + fields->rank + axis] = fields->strides[axis];
    }
    return 2 + 2 * fields->rank;
}

static const struct element *find_element(const struct cuwhy_array_layout *layout, uintptr_t key) {
    for (unsigned i = 0, count = layout->element_count; i < count; i++)
        if (layout->elements[i].key == key)
            return &layout->elements[i];
    return NULL;
}

size_t python_array_read(struct cuwhy_array_layout *layout, void *array,
                         int64_t words[PYTHON_ARRAY_MOST_WORDS]) {
    struct array_fields fields;
    const struct element *element =
        read_fields(layout, array, &fields) ? find_element(layout, fields.key) : NULL;
    return element ? write_words(layout, &fields, element, words) : 0;
}

static bool add_element(struct cuwhy_array_layout *layout, const struct element *element) {
    LOCKED(LOCK_LEDGER);
    if (layout->element_count == MOST_ELEMENTS || find_element(layout, element->key))
        return false;
    layout->elements[layout->element_count] = *element;
    layout->element_count++;
    return true;
}

void python_array_learn(struct cuwhy_array_layout *layout, void *array, const int64_t *words,
                        size_t count) {
    uint32_t number = (uint32_t)(words[0] >> 16);
    const struct value_type *type = notes_type(number);
    bool has_dtype = layout->kind != LAYOUT_TENSOR;
    struct array_fields fields;
    /* A record's fields can be renamed in place. */
    if (!type || !type->size || (has_dtype && type->kind == 'V') ||
        !read_fields(layout, array, &fields))
        return;
    struct element element = {fields.key, number, type->size};
    int64_t ours[PYTHON_ARRAY_MOST_WORDS];
    if (write_words(layout, &fields, &element, ours) != count ||
        memcmp(ours, words, count * sizeof *words) != 0)
        layout->is_refuted = true;
    else if (add_element(layout, &element) && has_dtype)
        python_api.Py_IncRef((void *)element.key);
}
