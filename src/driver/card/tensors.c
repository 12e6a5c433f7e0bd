#include "driver/card/tensors.h"

#include "base/heap.h"
#include "ledger/adapter.h"

#include <dlfcn.h>
#include <stdio.h>

enum { MOST_TYPES = 64 };

/* Each gives 0 if it succeeds. */
static struct {
    int32_t (*device_type)(const struct tensor *, int32_t *);
    int32_t (*device_index)(const struct tensor *, int32_t *);
    int32_t (*layout)(const struct tensor *, int32_t *);
    int32_t (*dtype)(const struct tensor *, int32_t *);
    int32_t (*dim)(const struct tensor *, int64_t *);
    int32_t (*sizes)(const struct tensor *, const int64_t **);
    int32_t (*strides)(const struct tensor *, const int64_t **);
    int32_t (*data_ptr)(const struct tensor *, int64_t *);
    int32_t (*current_cuda_stream)(int32_t device, int64_t *);
} get;

static int32_t on_cuda, strided;
static uint32_t types[MOST_TYPES]; /* From cuwhy_type(), by PyTorch's number. */

static void *find(void *library, const char *group, const char *name) {
    char symbol[64];
    snprintf(symbol, sizeof symbol, "aoti_torch_%s_%s", group, name);
    return dlsym(library, symbol);
}

/* Gives -1 for one that is missing. */
static int32_t constant(void *library, const char *group, const char *name) {
    int32_t (*function)(void) = find(library, group, name);
    return function ? function() : -1;
}

static void learn_types(void *library) {
    static const struct {
        const char *name;
        char kind;
        uint32_t size;
    } known[] = {{"bool", 'b', 1},    {"uint8", 'u', 1},     {"int8", 'i', 1},
                 {"int16", 'i', 2},   {"int32", 'i', 4},     {"int64", 'i', 8},
                 {"float16", 'f', 2}, {"bfloat16", 'f', 2},  {"float32", 'f', 4},
                 {"float64", 'f', 8}, {"complex64", 'c', 8}, {"complex128", 'c', 16}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        uint32_t number = (uint32_t)constant(library, "dtype", known[i].name);
        if (number < MOST_TYPES)
            types[number] = cuwhy_type(known[i].name, known[i].kind, known[i].size);
    }
}

bool tensors_learn(void *library) {
#define FIND(name) (get.name = find(library, "get", #name))
    on_cuda = constant(library, "device_type", "cuda");
    strided = constant(library, "layout", "strided");
    learn_types(library);
    return on_cuda >= 0 && strided >= 0 && FIND(device_type) && FIND(device_index) &&
           FIND(layout) && FIND(dtype) && FIND(dim) && FIND(sizes) && FIND(strides) &&
           FIND(data_ptr) && FIND(current_cuda_stream);
#undef FIND
}

bool tensor_read(const struct tensor *tensor, struct tensor_facts *facts) {
    int32_t device_type, layout, dtype;
    if (get.layout(tensor, &layout) || layout != strided || get.dtype(tensor, &dtype) ||
        (uint32_t)dtype >= MOST_TYPES || !types[dtype] || get.device_type(tensor, &device_type))
        return false;
    *facts = (struct tensor_facts){.device = -1, .type = types[dtype]};
    return !(device_type == on_cuda && get.device_index(tensor, &facts->device)) &&
           !get.dim(tensor, &facts->rank) && !get.sizes(tensor, &facts->sizes) &&
           !get.strides(tensor, &facts->strides) &&
           !(device_type == on_cuda && get.data_ptr(tensor, &facts->address));
}

int64_t *tensor_describe(int64_t *words, const struct tensor_facts *facts, int64_t head) {
    *words++ = CUWHY_HEAD(0, facts->type, facts->rank) | head;
    *words++ = facts->address;
    for (int64_t axis = 0; axis < facts->rank; axis++) {
        words[axis] = facts->sizes[axis];
        words[facts->rank + axis] = facts->strides[axis];
    }
    return words + 2 * facts->rank;
}

bool tensors_find_stream(int32_t device, int64_t *stream) {
    return !get.current_cuda_stream(device, stream);
}
