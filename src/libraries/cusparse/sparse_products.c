/* The product of two sparse matrices. Its steps are called twice: with no buffer, to ask for a
 * size, and then with one. The stand-in multiplies once to count the entries, and again to store
 * them. */
#include "api/backend.h"
#include "libraries/cusparse/cusparse.h"

#include <string.h>

enum product_stage { STAGE_NEW, STAGE_ESTIMATED, STAGE_COMPUTED };

struct product_plan {
    enum product_stage stage;
    int64_t product_count;
    POINTER buffer; /* On a card, the result waits in it. */
};

static const struct library_kind plan_kind = {.name = "cusparseSpGEMMDescr_t",
                                              .maker = "cusparseSpGEMM_createDescr",
                                              .size = sizeof(struct product_plan),
                                              .status = CUSPARSE_INVALID_VALUE};

#define PRODUCT                            \
    POINTER handle;                        \
    OPERATION opA, opB;                    \
    POINTER alpha, matA, matB, beta, matC; \
    OPTION computeType, alg;               \
    POINTER descr

SIGNATURE(step, PRODUCT, bufferSize, externalBuffer);
SIGNATURE(memory, PRODUCT; SINGLE chunk_fraction;
          POINTER bufferSize3, externalBuffer3, bufferSize2);
SIGNATURE(copy, PRODUCT);
SIGNATURE(count, POINTER descr, num_prods);

enum { BUFFER_BYTES = 128 };

/* ---- Describing ---- */

static struct product_plan *take_matrices(struct library_call *call) {
    struct sparse_state *state = sparse_begin(call);
    const struct sparse_binding *p = &state->p;
    const POINTER *const arguments[] = {p->matA, p->matB, p->matC};
    const struct sparse_matrix *a = &state->sparse[0], *b = a + 1, *c = a + 2;
    for (int i = 0; i < 3; i++)
        sparse_require_format(call, arguments[i],
                              sparse_take(call, arguments[i], &cusparse_sparse_matrix),
                              1 << SPARSE_CSR);
    struct product_plan *plan = library_find(call, p->descr, &plan_kind);
    const struct value_type *type = sparse_type_named(call, p->computeType);
    if (!type)
        return NULL;
    if (*p->opA || *p->opB)
        finding_fix(library_refuse(call, CUSPARSE_NOT_SUPPORTED, "takes no transpose"),
                    "transpose the matrix beforehand, with cusparseCsr2cscEx2");
    sparse_require_same(call, a->columns, "columns in matA", b->rows, "rows in matB");
    sparse_require_same(call, a->rows, "rows in matA", c->rows, "in matC");
    sparse_require_same(call, b->columns, "columns in matB", c->columns, "in matC");
    sparse_require_types(call, sparse_type(a) == type && sparse_type(b) == type &&
                                   sparse_type(c) == type && type->kind != 'i' &&
                                   type->kind != 'u');
    return call->is_stopped ? NULL : plan;
}

static void describe_step(struct library_call *call) {
    const struct step_arguments *a = library_arguments(call);
    const struct sparse_state *state = library_state(call);
    int64_t size;
    if (!take_matrices(call) || !library_require_host(call, &a->bufferSize, sizeof size))
        return;
    if (!a->externalBuffer) {
        call->work.compute = NULL;
        return;
    }
    memcpy(&size, (const void *)a->bufferSize, sizeof size);
    for (int i = 0; i < 2; i++)
        sparse_describe(call, &state->sparse[i], READ, READ, 0);
    library_array(call, &a->externalBuffer, WRITE | PARTLY, TYPE_OF(U8), size);
    call->work.waits = true;
}

static void apply_step(struct library_call *call) {
    const struct step_arguments *a = library_arguments(call);
    const struct sparse_state *state = library_state(call);
    struct product_plan *plan = library_record(a->descr, &plan_kind);
    struct sparse_matrix *result = library_record(a->matC, &cusparse_sparse_matrix);
    if (!a->externalBuffer)
        library_answer(call, &a->bufferSize, &(size_t){BUFFER_BYTES}, sizeof(size_t));
    if (!a->externalBuffer || !plan)
        return;
    plan->stage = (enum product_stage)call->row->constant;
    plan->buffer = a->externalBuffer;
    if (backend->is_virtual && plan->stage == STAGE_ESTIMATED)
        plan->product_count = state->result;
    else if (result && plan->stage == STAGE_COMPUTED)
        result->count = backend->is_virtual ? state->result : 0;
}

static void describe_memory(struct library_call *call) {
    take_matrices(call);
}

static void apply_memory(struct library_call *call) {
    const struct memory_arguments *a = library_arguments(call);
    library_answer(call, a->externalBuffer3 ? &a->bufferSize2 : &a->bufferSize3,
                   &(size_t){BUFFER_BYTES}, sizeof(size_t));
}

static void apply_count(struct library_call *call) {
    const struct count_arguments *a = library_arguments(call);
    const struct product_plan *plan = call->object;
    library_answer(call, &a->num_prods, &plan->product_count, sizeof plan->product_count);
}

static void describe_copy(struct library_call *call) {
    const struct product_plan *plan = take_matrices(call);
    const struct sparse_state *state = library_state(call);
    if (!plan)
        return;
    if (plan->stage != STAGE_COMPUTED)
        finding_fix(library_refuse(call, 0, "comes before cusparseSpGEMM_compute has had a buffer"),
                    "call cusparseSpGEMM_compute twice first: to get the size, and then with a "
                    "buffer of that size");
    library_scalar(call, state->p.alpha, READ, sparse_type(state->sparse));
    library_scalar(call, state->p.beta, READ, sparse_type(state->sparse));
    for (int i = 0; backend->is_virtual && i < 2; i++)
        sparse_describe(call, &state->sparse[i], READ, READ, READ);
    sparse_describe(call, &state->sparse[2], WRITE, WRITE, WRITE);
    sparse_describe_kept(call, plan->buffer, "the buffer of cusparseSpGEMM_compute");
}

/* ---- Computing ---- */

static bool read_factors(struct library_run *run, struct sparse_rows *left,
                         struct sparse_rows *right) {
    const struct sparse_state *state = sparse_state_of(run);
    return sparse_rows_of(run, &state->sparse[0], OPERATION_NONE, left) &&
           sparse_rows_of(run, &state->sparse[1], OPERATION_NONE, right);
}

static void compute_estimate(struct library_run *run) {
    struct sparse_rows left, right;
    for (int64_t i = 0, is_read = read_factors(run, &left, &right);
         is_read && i < left.starts[left.count]; i++)
        sparse_state_of(run)->result +=
            right.starts[left.items[i].column + 1] - right.starts[left.items[i].column];
}

/* Fills the product's starts, and its items if it has any. `places` has one more than each column's
 * latest place among them. */
static void multiply(const struct sparse_rows *left, const struct sparse_rows *right,
                     struct sparse_rows *product, int64_t *places) {
    for (int64_t row = 0, count = 0; row < left->count; product->starts[++row] = count)
        FOR_ITEMS (first, left, row)
            FOR_ITEMS (second, right, first->column) {
                int64_t *place = &places[second->column];
                if (*place <= product->starts[row])
                    *place = ++count;
                if (product->items) {
                    product->items[*place - 1].column = second->column;
                    product->items[*place - 1].value += sparse_times(first->value, second->value);
                }
            }
}

static bool product_of(struct library_run *run, struct sparse_rows *product, bool wants_items) {
    const struct sparse_matrix *c = &sparse_state_of(run)->sparse[2];
    struct sparse_rows left, right;
    int64_t *places = library_scratch(run, (uint64_t)c->columns, sizeof *places);
    *product =
        (struct sparse_rows){c->rows, library_scratch(run, (uint64_t)c->rows + 1, sizeof(int64_t))};
    if (!read_factors(run, &left, &right))
        return false;
    multiply(&left, &right, product, places);
    if (wants_items && (product->items = library_scratch(run, (uint64_t)product->starts[c->rows],
                                                         sizeof *product->items))) {
        memset(places, 0, (size_t)c->columns * sizeof *places);
        multiply(&left, &right, product, places);
        sparse_rows_sort(product);
    }
    return !run->failure;
}

static void compute_count(struct library_run *run) {
    struct sparse_rows product;
    if (product_of(run, &product, false))
        sparse_state_of(run)->result = product.starts[product.count];
}

static void compute_copy(struct library_run *run) {
    const struct sparse_state *state = sparse_state_of(run);
    const struct sparse_matrix *c = &state->sparse[2];
    double complex alpha = sparse_scalar(run, state->p.alpha),
                   beta = sparse_scalar(run, state->p.beta);
    const void *old = sparse_array(run, c, SPARSE_VALUES, 0);
    struct sparse_rows product;
    if (!product_of(run, &product, true))
        return;
    for (int64_t i = 0; i < product.starts[product.count] && i < c->count; i++)
        product.items[i].value =
            sparse_times(alpha, product.items[i].value) +
            (beta == 0 ? 0 : sparse_times(beta, sparse_load(sparse_type(c), old, i)));
    sparse_rows_store(run, &product, c);
}

const struct library_row cusparse_sparse_product_rows[] = {
    SPARSE_OBJECT_ROWS("SpGEMM_createDescr", "SpGEMM_destroyDescr", plan_kind),
    SPARSE_ROW("SpGEMM_workEstimation", NULL, step, describe_step, compute_estimate, apply_step,
               .constant = STAGE_ESTIMATED),
    {"cusparseSpGEMM_getNumProducts", NULL, count_signature, &plan_kind, .apply = apply_count,
     .flags = LIBRARY_VIRTUAL_ONLY},
    SPARSE_ROW("SpGEMM_estimateMemory", NULL, memory, describe_memory, .apply = apply_memory),
    SPARSE_ROW("SpGEMM_compute", NULL, step, describe_step, compute_count, apply_step,
               .constant = STAGE_COMPUTED),
    SPARSE_ROW("SpGEMM_copy", NULL, copy, describe_copy, compute_copy),
    {0},
};
