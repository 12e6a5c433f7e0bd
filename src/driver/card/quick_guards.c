/* The guards that nearly every training step meets: embedding, index_select and nll_loss. A way
 * through Python costs them tens of microseconds, so their C++ functions are wrapped instead. Each
 * one's mangled name proves its parameters, and tensors are read through PyTorch's stable C API. */
#include "base/heap.h"
#include "host/rebind.h"
#include "ledger/adapter_operators.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { MOST_AXES = 16, MOST_TYPES = 64 };

struct tensor;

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
static uint32_t embedding_name, index_select_name, loss_name;

/* ---- Describing a call ---- */

struct tensor_facts {
    int32_t device;
    uint32_t type;
    int64_t rank, address;
    const int64_t *sizes, *strides;
};

/* False unless it is a plain one on a card, and not empty. */
static bool read_tensor(const struct tensor *tensor, struct tensor_facts *facts) {
    int32_t device_type, layout, dtype;
    if (get.device_type(tensor, &device_type) || device_type != on_cuda ||
        get.layout(tensor, &layout) || layout != strided || get.dtype(tensor, &dtype) ||
        get.device_index(tensor, &facts->device) || get.dim(tensor, &facts->rank) ||
        get.sizes(tensor, &facts->sizes) || get.strides(tensor, &facts->strides) ||
        get.data_ptr(tensor, &facts->address))
        return false;
    facts->type = (uint32_t)dtype < MOST_TYPES ? types[dtype] : 0;
    return facts->type && facts->address && facts->rank <= MOST_AXES;
}

static int64_t *add_operand(int64_t *word, const struct tensor_facts *facts, uint32_t name) {
    *word++ = CUWHY_HEAD(0, facts->type, facts->rank) | (int64_t)name << 32;
    *word++ = facts->address;
    word = mempcpy(word, facts->sizes, facts->rank * sizeof *word);
    return mempcpy(word, facts->strides, facts->rank * sizeof *word);
}

struct quick_guard {
    uint32_t name;
    enum cuwhy_guard_kind kind;
    const struct tensor *values, *target;
    int64_t axis, extra;
};

static uint32_t values_names[CUWHY_GUARD_KIND_COUNT], target_names[CUWHY_GUARD_KIND_COUNT];

static void submit(struct quick_guard guard) {
    struct tensor_facts values, target;
    int64_t words[CUWHY_OPERATOR_WORDS + 2 * (2 + 2 * MOST_AXES) + CUWHY_GUARD_WORDS];
    int64_t stream;
    if (!read_tensor(guard.values, &values) || !read_tensor(guard.target, &target) ||
        values.device != target.device || get.current_cuda_stream(values.device, &stream))
        return;
    bool is_class = guard.kind == CUWHY_GUARD_CLASS;
    int64_t axis = is_class ? target.rank > 1 : guard.axis + (guard.axis < 0 ? target.rank : 0);
    if (axis < 0 || axis >= target.rank)
        return;
    const int64_t head[CUWHY_OPERATOR_WORDS] = {
        [CUWHY_OPERATOR_NAME] = guard.name, [CUWHY_OPERATOR_DEVICE] = values.device,
        [CUWHY_OPERATOR_STREAM] = stream,   [CUWHY_OPERATOR_RECORDS] = -1,
        [CUWHY_OPERATOR_BACKWARD] = -1,     [CUWHY_OPERATOR_OPERAND_COUNT] = 2};
    const int64_t tail[CUWHY_GUARD_WORDS] = {[CUWHY_GUARD_KIND] = guard.kind,
                                             [CUWHY_GUARD_TARGET] = is_class ? -1 : 1,
                                             [CUWHY_GUARD_AXIS] = is_class ? -1 : axis,
                                             [CUWHY_GUARD_LIMIT] = target.sizes[axis],
                                             [CUWHY_GUARD_EXTRA] = guard.extra};
    int64_t *end = mempcpy(words, head, sizeof head);
    end = add_operand(end, &values, values_names[guard.kind]);
    end = add_operand(end, &target, target_names[guard.kind]);
    end = mempcpy(end, tail, sizeof tail);
    cuwhy_operator_submit(words, (uint32_t)(end - words));
}

/* ---- The wrappers. A tensor is returned through a first parameter. ---- */

static void *(*embedding)(void *result, const struct tensor *weight, const struct tensor *indices,
                          void *padding, bool scales, bool is_sparse);
static void *(*index_select)(void *result, const struct tensor *input, int64_t axis,
                             const struct tensor *index);
static void (*loss)(void *self, const struct tensor *input, const struct tensor *target,
                    void *weight, int64_t reduction, int64_t ignored, void *output, void *total);

/* An embedding goes on to select from this. */
static _Thread_local const struct tensor *guarded_table;

static void *guard_embedding(void *result, const struct tensor *weight,
                             const struct tensor *indices, void *padding, bool scales,
                             bool is_sparse) {
    submit((struct quick_guard){embedding_name, CUWHY_GUARD_ROW, indices, weight, 0, 0});
    guarded_table = weight;
    void *returned = embedding(result, weight, indices, padding, scales, is_sparse);
    guarded_table = NULL;
    return returned;
}

static void *guard_index_select(void *result, const struct tensor *input, int64_t axis,
                                const struct tensor *index) {
    if (input != guarded_table)
        submit((struct quick_guard){index_select_name, CUWHY_GUARD_INDEX, index, input, axis, 0});
    guarded_table = NULL;
    return index_select(result, input, axis, index);
}

static void guard_loss(void *self, const struct tensor *input, const struct tensor *target,
                       void *weight, int64_t reduction, int64_t ignored, void *output,
                       void *total) {
    submit((struct quick_guard){loss_name, CUWHY_GUARD_CLASS, target, input, 0, ignored});
    loss(self, input, target, weight, reduction, ignored, output, total);
}

/* ---- Starting ---- */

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

static bool learn_api(void *library) {
#define FIND(name) (get.name = find(library, "get", #name))
    on_cuda = constant(library, "device_type", "cuda");
    strided = constant(library, "layout", "strided");
    learn_types(library);
    return on_cuda >= 0 && strided >= 0 && FIND(device_type) && FIND(device_index) &&
           FIND(layout) && FIND(dtype) && FIND(dim) && FIND(sizes) && FIND(strides) &&
           FIND(data_ptr) && FIND(current_cuda_stream);
#undef FIND
}

static const struct {
    const char *symbol;
    void **original, *wrapper;
} wrapped[] = {
    {"_ZN2at6native16embedding_symintERKNS_6TensorES3_N3c106SymIntEbb", (void **)&embedding,
     (void *)guard_embedding},
    {"_ZN2at6native17index_select_cudaERKNS_6TensorElS3_", (void **)&index_select,
     (void *)guard_index_select},
    {"_ZN2at6native36structured_nll_loss_forward_out_cuda4implERKNS_6TensorES4_NS_"
     "17OptionalTensorRefEllS4_S4_",
     (void **)&loss, (void *)guard_loss},
};

static bool wrap(void *library, size_t index) {
    void *original = *wrapped[index].original = dlsym(library, wrapped[index].symbol);
    return original && rebind_one(original, wrapped[index].symbol, wrapped[index].wrapper);
}

uint32_t cuwhy_guard_quickly(const char *path, uint32_t of_embedding, uint32_t of_index_select,
                             uint32_t of_loss) {
    void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    if (!library)
        return 0;
    embedding_name = of_embedding;
    index_select_name = of_index_select;
    loss_name = of_loss;
    values_names[CUWHY_GUARD_ROW] = cuwhy_name("indices");
    target_names[CUWHY_GUARD_ROW] = cuwhy_name("weight");
    values_names[CUWHY_GUARD_INDEX] = cuwhy_name("index");
    values_names[CUWHY_GUARD_CLASS] = cuwhy_name("target");
    target_names[CUWHY_GUARD_INDEX] = target_names[CUWHY_GUARD_CLASS] = cuwhy_name("input");
    uint32_t count = 0;
    for (bool has_api = learn_api(library);
         has_api && count < COUNT_OF(wrapped) && wrap(library, count);)
        count++;
    dlclose(library);
    return count;
}
