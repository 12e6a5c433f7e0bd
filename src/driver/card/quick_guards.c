/* The guards that nearly every training step meets: embedding, index_select and nll_loss. A way
 * through Python costs them tens of microseconds, so their C++ functions are wrapped instead. Each
 * one's mangled name proves its parameters. */
#include "base/heap.h"
#include "driver/card/tensors.h"
#include "host/rebind.h"
#include "ledger/adapter_operators.h"

#include <dlfcn.h>
#include <string.h>

enum { MOST_AXES = 16 };

static uint32_t embedding_name, index_select_name, loss_name;

/* ---- Describing a call ---- */

/* False unless it is a plain one on a card, and not empty. */
static bool read_tensor(const struct tensor *tensor, struct tensor_facts *facts) {
    return tensor_read(tensor, facts) && facts->address && facts->rank <= MOST_AXES;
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
        values.device != target.device || !tensors_find_stream(values.device, &stream))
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
    end = tensor_describe(end, &values, (int64_t)values_names[guard.kind] << 32);
    end = tensor_describe(end, &target, (int64_t)target_names[guard.kind] << 32);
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
    for (bool has_api = tensors_learn(library);
         has_api && count < COUNT_OF(wrapped) && wrap(library, count);)
        count++;
    dlclose(library);
    return count;
}
