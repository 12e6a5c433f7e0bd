/* The Python functions of cuwhy_operator_tellers(). The adapter has the same steps for all that is
 * not plain. */
#include "base/vector.h"
#include "driver/card/tensors.h"
#include "host/python_api.h"
#include "ledger/adapter_operators.h"
#include "ledger/notes.h"

#include <dlfcn.h>
#include <math.h>
#include <string.h>

static const struct python_api *const python = &python_api;
static void *plain_types, *implementation_name, *gradient_name;

static int64_t number_of(void *number) {
    return (int64_t)python->PyLong_AsUnsignedLongLongMask(number);
}

static bool is_plain(const void *type) {
    for (ssize_t i = 0, count = python->PyTuple_Size(plain_types); i < count; i++)
        if (python->PyTuple_GetItem(plain_types, i) == type)
            return true;
    return false;
}

/* An at::Tensor is only the pointer that Python has as `_cdata`. */
static bool read_tensor(void *tensor, struct tensor_facts *facts) {
    void *number = python->PyObject_GetAttr(tensor, implementation_name);
    if (!number) {
        python->PyErr_Clear();
        return false;
    }
    int64_t pointer = number_of(number);
    python->Py_DecRef(number);
    return tensor_read((const struct tensor *)&pointer, facts);
}

static bool needs_gradient(void *tensor) {
    void *answer = python->PyObject_GetAttr(tensor, gradient_name);
    if (!answer)
        python->PyErr_Clear();
    python->Py_DecRef(answer);
    return answer == python->truth;
}

/* ---- Describing a call. Each step gives false if it must be left to the adapter. ---- */

struct quick_call {
    int64_t form[CUWHY_FORM_WORDS];
    VECTOR(int64_t) words;
    unsigned given;
    int64_t records; /* What that word becomes once an input needs a gradient. */
};

static void begin(struct quick_call *call, void *form, unsigned flags, void *backward) {
    enum { USUAL_WORDS = 96 };
    *call = (struct quick_call){.records = -1};
    memcpy(call->form, python->PyBytes_AsString(form), sizeof call->form);
    const int64_t words[CUWHY_OPERATOR_WORDS] = {
        [CUWHY_OPERATOR_NAME] = call->form[CUWHY_FORM_NAME],
        [CUWHY_OPERATOR_FLAGS] = call->form[CUWHY_FORM_FLAGS] | flags,
        [CUWHY_OPERATOR_RECORDS] = -1,
        [CUWHY_OPERATOR_BACKWARD] = number_of(backward)};
    VECTOR_RESERVE(&call->words, USUAL_WORDS);
    memcpy(call->words.items, words, sizeof words);
    call->words.count = CUWHY_OPERATOR_WORDS;
}

static bool add_operand(struct quick_call *call, const struct tensor_facts *facts, int64_t head) {
    VECTOR_RESERVE(&call->words, call->words.count + 2 + 2 * (size_t)facts->rank);
    int64_t *words = call->words.items;
    call->words.count = (size_t)(tensor_describe(words + call->words.count, facts, head) - words);
    if (words[CUWHY_OPERATOR_OPERAND_COUNT]++)
        return !call->form[CUWHY_FORM_IS_COPY] || words[CUWHY_OPERATOR_DEVICE] == facts->device;
    words[CUWHY_OPERATOR_DEVICE] = facts->device;
    return tensors_find_stream(facts->device, &words[CUWHY_OPERATOR_STREAM]);
}

static void judge_numbers(struct quick_call *call, void *value) {
    const void *type = python_type_of(value);
    double number = type == python->float_type ? python->PyFloat_AsDouble(value) : 0;
    if (isnan(number) || type == python->complex_type)
        call->given |= CUWHY_GIVEN_NAN;
    if (isinf(number))
        call->given |= CUWHY_GIVEN_INFINITY;
    for (ssize_t i = 0; type == python->list_type && i < python->PyList_Size(value); i++)
        judge_numbers(call, python->PyList_GetItem(value, i));
}

static bool is_number(const void *type) {
    return type == python->float_type || type == python->int_type || type == python->bool_type ||
           type == python->complex_type;
}

static bool add_input(struct quick_call *call, void *tensor, int64_t head) {
    struct tensor_facts facts;
    if (tensor == python->none)
        return true;
    if (!is_plain(python_type_of(tensor)) || !read_tensor(tensor, &facts))
        return false;
    char kind = notes_type(facts.type)->kind;
    if (kind == 'c')
        call->given |= CUWHY_GIVEN_NAN;
    if (facts.device < 0)
        return kind != 'f' && !call->form[CUWHY_FORM_IS_COPY];
    int64_t *records = &call->words.items[CUWHY_OPERATOR_RECORDS];
    if (*records != call->records && needs_gradient(tensor))
        *records = call->records;
    return add_operand(call, &facts, head);
}

/* Takes null for the head. */
static bool add_argument(struct quick_call *call, void *value, void *head_number) {
    const void *type = python_type_of(value);
    int64_t head = head_number ? number_of(head_number) : 0;
    if (!head || is_number(type)) {
        judge_numbers(call, value);
        call->given |= head ? CUWHY_GIVEN_NUMBERS : 0;
        return !head || !call->form[CUWHY_FORM_IS_COPY];
    }
    if (type != python->list_type)
        return add_input(call, value, head);
    for (ssize_t i = 0; i < python->PyList_Size(value); i++)
        if (!add_input(call, python->PyList_GetItem(value, i), head))
            return false;
    return true;
}

static bool add_results(struct quick_call *call, void *value) {
    const void *type = python_type_of(value);
    struct tensor_facts facts;
    if (is_plain(type))
        return read_tensor(value, &facts) &&
               (facts.device < 0 || add_operand(call, &facts, call->form[CUWHY_FORM_RESULT_HEAD]));
    bool is_list = type == python->list_type;
    if (!is_list && type != python->tuple_type)
        return value == python->none || is_number(type);
    for (ssize_t i = 0; i < (is_list ? python->PyList_Size : python->PyTuple_Size)(value); i++)
        if (!add_results(call,
                         (is_list ? python->PyList_GetItem : python->PyTuple_GetItem)(value, i)))
            return false;
    return true;
}

/* A launch may wait for room in a queue that a callback in Python holds up. */
static void submit(struct quick_call *call, bool is_done) {
    void *state = python->PyEval_SaveThread();
    if (call->words.items[CUWHY_OPERATOR_OPERAND_COUNT])
        cuwhy_operator_submit(call->words.items, (uint32_t)call->words.count);
    if (is_done)
        cuwhy_operator_done(call->given);
    python->PyEval_RestoreThread(state);
}

/* ---- The functions ---- */

static void *tell_inputs(void *self, void *const *given, ssize_t count) {
    enum { FORM, HEADS, KEYWORD_HEADS, ARGUMENTS, KEYWORDS, RECORDS, BACKWARD, COUNT };
    (void)self;
    if (count != COUNT)
        return python_share(python->none);
    struct quick_call call;
    begin(&call, given[FORM], 0, given[BACKWARD]);
    call.records = number_of(given[RECORDS]);
    ssize_t argument_count = python->PyTuple_Size(given[ARGUMENTS]), position = 0;
    bool is_whole = argument_count <= python->PyTuple_Size(given[HEADS]);
    for (ssize_t i = 0; is_whole && i < argument_count; i++)
        is_whole = add_argument(&call, python->PyTuple_GetItem(given[ARGUMENTS], i),
                                python->PyTuple_GetItem(given[HEADS], i));
    for (void *name, *value;
         is_whole && python->PyDict_Next(given[KEYWORDS], &position, &name, &value);)
        is_whole = add_argument(&call, value, python->PyDict_GetItem(given[KEYWORD_HEADS], name));
    if (is_whole)
        submit(&call, false);
    VECTOR_FREE(&call.words);
    return is_whole ? python->PyLong_FromLong(call.given) : python_share(python->none);
}

static void *tell_results(void *self, void *const *given, ssize_t count) {
    enum { FORM, RESULTS, GIVEN, BACKWARD, COUNT };
    (void)self;
    if (count != COUNT)
        return python_share(python->none);
    struct quick_call call;
    begin(&call, given[FORM], CUWHY_CONTINUED, given[BACKWARD]);
    call.given = (unsigned)number_of(given[GIVEN]);
    bool is_whole = add_results(&call, given[RESULTS]);
    if (is_whole)
        submit(&call, true);
    VECTOR_FREE(&call.words);
    return python_share(is_whole ? python->truth : python->none);
}

static bool reads_sample(void *sample) {
    struct tensor_facts facts;
    return read_tensor(sample, &facts) && facts.rank == 2 && facts.sizes[0] == 2 &&
           facts.sizes[1] == 3 && facts.strides[0] == 1 && facts.strides[1] == 2;
}

void *cuwhy_operator_tellers(const char *path, void *types, void *sample) {
    static struct python_method_definition methods[] = {
        {"tell_inputs", (void *)tell_inputs, PYTHON_TAKES_ARRAY, NULL},
        {"tell_results", (void *)tell_results, PYTHON_TAKES_ARRAY, NULL}};
    if (!python_api_find())
        return NULL;
    void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    bool has_api = library && tensors_learn(library);
    if (library)
        dlclose(library);
    plain_types = python_share(types);
    implementation_name = python->PyUnicode_InternFromString("_cdata");
    gradient_name = python->PyUnicode_InternFromString("requires_grad");
    if (!has_api || !reads_sample(sample))
        return python_share(python->none);
    return python->Py_BuildValue("NN", python->PyCFunction_NewEx(&methods[0], NULL, NULL),
                                 python->PyCFunction_NewEx(&methods[1], NULL, NULL));
}
