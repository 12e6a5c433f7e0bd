/* cublasLtMatmul's rules and footprint, and the choice of an algorithm, of which the virtual GPU
 * has one. */
#include "libraries/cublas/light_product.h"

#include <inttypes.h>

SIGNATURE(heuristic, POINTER lightHandle, operationDesc, Adesc, Bdesc, Cdesc, Ddesc, preference;
          OPTION requestedAlgoCount; POINTER heuristicResultsArray, returnAlgoCount);
SIGNATURE(check, POINTER lightHandle, operationDesc, Adesc, Bdesc, Cdesc, Ddesc, algo, result);

static bool is_eight_bit_float(const struct value_type *type) {
    return type->kind == 'f' && type->size == 1;
}

/* Cards from Blackwell on take any pair of transposes. */
static void require_eight_bit_form(struct library_call *call, const int64_t *settings) {
    const struct context *context = context_current();
    if ((!settings[MATMUL_TRANSA] || settings[MATMUL_TRANSB]) && context &&
        backend_attribute(context->device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < 10)
        finding_fix(library_refuse(
                        call, CUBLAS_NOT_SUPPORTED,
                        "multiplies 8-bit floats on this card only with A transposed, and B not"),
                    "store A as its transpose, and set CUBLASLT_MATMUL_DESC_TRANSA to CUBLAS_OP_T");
}

static void require_types(struct library_call *call, const struct light_product *product) {
    const int64_t *settings = product->settings.values;
    const struct value_type *a = product->a.type, *b = product->b.type, *d = product->d.type;
    const struct value_type *given = numbers_type(settings[MATMUL_SCALE_TYPE]),
                            *scalars = TYPE_OF(F32);
    if (is_eight_bit_float(a) && is_eight_bit_float(b)) {
        call->type = TYPE_OF(F32);
        require_eight_bit_form(call, settings);
    } else if (a == TYPE_OF(I8) && b == a && d == a) {
        call->type = TYPE_OF(F64);
    } else {
        scalars = cublas_product_types(call, a, b, d, settings[MATMUL_COMPUTE_TYPE]);
    }
    if (scalars && given != scalars)
        finding_fix(library_refuse(call, CUBLAS_INVALID_VALUE,
                                   "is given the scale type %s, which does not go with its compute "
                                   "type",
                                   given ? given->name : "of no known number"),
                    "use %s for the scale type, and for alpha and beta", scalars->name);
}

/* The steps share the bias and the auxiliary matrix, so only these sets have one footprint. */
static bool is_known_epilogue(int64_t steps) {
    int64_t forward = steps & ~(EPILOGUE_BIAS | EPILOGUE_AUX);
    int64_t backward = steps & ~EPILOGUE_BIAS_GRADIENT;
    return steps == EPILOGUE_NONE || steps == EPILOGUE_BIAS || forward == EPILOGUE_RELU ||
           forward == EPILOGUE_GELU || backward == (EPILOGUE_RELU_GRADIENT | EPILOGUE_AUX) ||
           backward == (EPILOGUE_GELU_GRADIENT | EPILOGUE_AUX) || steps == EPILOGUE_SUMS_OF_A ||
           steps == EPILOGUE_SUMS_OF_B;
}

static void require_supported(struct library_call *call, const int64_t *settings) {
    for (int i = MATMUL_FIRST_SCALE_MODE; i < MATMUL_EMULATION; i++)
        if (settings[i])
            library_unsupported(call, "cuBLASLt's scales for blocks and vectors");
    if (settings[MATMUL_AUX_SCALE] || settings[MATMUL_AUX_LARGEST])
        library_unsupported(call, "cuBLASLt's scaling of an auxiliary output");
    if (settings[MATMUL_TRANSC] || settings[MATMUL_FILL_MODE] != TRIANGLE_FULL)
        library_unsupported(call, "cublasLtMatmul with a transposed or triangular C");
    if (!is_known_epilogue(settings[MATMUL_EPILOGUE]))
        library_unsupported(call, "cublasLtMatmul with the epilogue %" PRId64,
                            settings[MATMUL_EPILOGUE]);
    if ((uint64_t)settings[MATMUL_POINTER_MODE] > ALPHA_FOR_EACH_ROW_BETA_ON_HOST ||
        (uint64_t)settings[MATMUL_TRANSA] > OPERATION_ADJOINT ||
        (uint64_t)settings[MATMUL_TRANSB] > OPERATION_ADJOINT)
        library_unsupported(call, "this pointer mode or transpose in cublasLtMatmul");
}

static void require_batches(struct library_call *call, const struct light_product *product) {
    int64_t count = product->d.values[LAYOUT_BATCH_COUNT];
    for (const struct light_layout *each = &product->a; each < &product->d; each++)
        if (each->values[LAYOUT_BATCH_COUNT] != count && !call->is_stopped)
            finding_fix(library_refuse(call, CUBLAS_INVALID_VALUE,
                                       "is given a batch of %" PRId64 " for %s, and of %" PRId64
                                       " for D",
                                       each->values[LAYOUT_BATCH_COUNT], each->name, count),
                        "give all four layouts one batch count; a stride of 0 repeats a matrix");
}

/* Gives the fix, if the layouts fit each other with other transposes. */
static void suggest_transposes(struct finding *finding, const struct light_product *product) {
    const int64_t *a = &product->a.values[LAYOUT_ROWS], *b = &product->b.values[LAYOUT_ROWS];
    for (int transa = 0; transa < 2; transa++)
        for (int transb = 0; transb < 2; transb++)
            if (a[transa] == product->m && b[!transb] == product->n && a[!transa] == b[transb]) {
                finding_fix(finding,
                            "the layouts fit if CUBLASLT_MATMUL_DESC_TRANSA is CUBLAS_OP_%c and "
                            "TRANSB is CUBLAS_OP_%c; or describe each matrix as it is stored, "
                            "before any transpose",
                            "NT"[transa], "NT"[transb]);
                return;
            }
}

/* The layouts are the arguments `step` apart from the first. */
static struct light_product *find_product(struct library_call *call, const POINTER *first,
                                          int step) {
    struct light_product *product = library_state(call);
    const struct light_descriptor *settings =
        library_find(call, call->words + 1, &light_matmul_kind);
    const POINTER *c = first + 2 * step + (step > 1), *d = c + step;
    if (!settings || !light_find_layout(call, first, "A", &product->a) ||
        !light_find_layout(call, first + step, "B", &product->b) ||
        !light_find_layout(call, *c ? c : d, "C", &product->c) ||
        !light_find_layout(call, d, "D", &product->d))
        return NULL;
    product->settings = *settings;
    OPERATION transa = settings->values[MATMUL_TRANSA], transb = settings->values[MATMUL_TRANSB];
    product->m = product->d.values[LAYOUT_ROWS];
    product->n = product->d.values[LAYOUT_COLUMNS];
    product->k = product->a.values[transa ? LAYOUT_ROWS : LAYOUT_COLUMNS];
    require_supported(call, settings->values);
    if (!call->is_stopped &&
        (!light_require_shape(call, &product->a, transa, product->m, product->k) ||
         !light_require_shape(call, &product->b, transb, product->k, product->n)))
        suggest_transposes(call->refusal, product);
    light_require_shape(call, &product->c, OPERATION_NONE, product->m, product->n);
    require_batches(call, product);
    if (!call->is_stopped)
        require_types(call, product);
    return call->is_stopped ? NULL : product;
}

/* ---- The footprint ---- */

static struct library_operand *add_factor(struct library_call *call, const POINTER *slot,
                                          bool for_each_row, bool on_device,
                                          const int64_t *stride) {
    const struct light_product *product = library_state(call);
    const struct value_type *type = numbers_type(product->settings.values[MATMUL_SCALE_TYPE]);
    call->scalars_on_device = on_device;
    if (!for_each_row)
        return library_scalar(call, slot, READ, type);
    struct library_operand *factors = library_array(call, slot, READ, type, product->m);
    library_repeat(call, factors, product->d.values[LAYOUT_BATCH_COUNT], stride);
    return NULL;
}

static struct library_operand *name_extra(struct library_call *call,
                                          struct library_operand *operand, const char *name,
                                          const int64_t *stride) {
    const struct light_product *product = library_state(call);
    if (!operand->address && !call->is_stopped)
        finding_fix(library_refuse(call, CUBLAS_INVALID_VALUE,
                                   "has an epilogue that needs %s, and none is set", name),
                    "set its pointer with cublasLtMatmulDescSetAttribute");
    operand->name = name;
    library_repeat(call, operand, product->d.values[LAYOUT_BATCH_COUNT], stride);
    return operand;
}

static const struct value_type *extra_type(const struct light_product *product, int64_t given) {
    const struct value_type *result = product->d.type;
    if (numbers_type(given))
        return numbers_type(given);
    if (result->kind == 'i')
        return numbers_type(product->settings.values[MATMUL_SCALE_TYPE]);
    if (is_eight_bit_float(product->a.type) && result->size != 2)
        return product->c.type == TYPE_OF(F16) ? TYPE_OF(F16) : TYPE_OF(BF16);
    return result;
}

static void add_epilogue(struct library_call *call, struct light_product *product) {
    const int64_t *settings = product->settings.values;
    int64_t steps = settings[MATMUL_EPILOGUE];
    bool is_mask = steps & (EPILOGUE_RELU | EPILOGUE_RELU_GRADIENT);
    if (steps & (EPILOGUE_BIAS | EPILOGUE_BIAS_GRADIENT | EPILOGUE_SUMS_OF_A | EPILOGUE_SUMS_OF_B))
        name_extra(call,
                   library_array(call, light_slot(product, MATMUL_BIAS),
                                 steps & EPILOGUE_BIAS ? READ : WRITE,
                                 extra_type(product, settings[MATMUL_BIAS_TYPE]),
                                 steps & EPILOGUE_SUMS_OF_B ? product->n : product->m),
                   "the bias", &settings[MATMUL_BIAS_STRIDE]);
    if (!(steps & EPILOGUE_AUX))
        return;
    product->aux_leading = settings[MATMUL_AUX_LEADING] / (is_mask ? 8 : 1);
    product->aux_stride = settings[MATMUL_AUX_STRIDE] / (is_mask ? 8 : 1);
    name_extra(call,
               library_matrix(
                   call, light_slot(product, MATMUL_AUX),
                   steps & (EPILOGUE_RELU | EPILOGUE_GELU) ? WRITE : READ,
                   is_mask ? TYPE_OF(U8) : extra_type(product, settings[MATMUL_AUX_TYPE]),
                   is_mask ? (product->m + 7) / 8 : product->m, product->n, &product->aux_leading),
               "the auxiliary matrix", &product->aux_stride);
}

static void add_scales(struct library_call *call, const struct light_product *product) {
    static const char *const names[] = {"A's scale", "B's scale", "C's scale", "D's scale",
                                        "D's largest value"};
    for (int i = MATMUL_A_SCALE; i <= MATMUL_D_LARGEST; i++)
        if (product->settings.values[i])
            library_array(call, light_slot(product, i), i == MATMUL_D_LARGEST ? WRITE : READ,
                          TYPE_OF(F32), 1)
                ->name = names[i - MATMUL_A_SCALE];
}

static void describe_matmul(struct library_call *call) {
    static const int64_t no_stride;
    const struct light_matmul_arguments *a = library_arguments(call);
    struct light_product *product = find_product(call, &a->Adesc, 2);
    if (!product)
        return;
    int64_t mode = product->settings.values[MATMUL_POINTER_MODE];
    call->work.stream = a->stream ? (CUstream)a->stream : CU_STREAM_LEGACY;
    struct library_operand *alpha =
        add_factor(call, &a->alpha, mode >= SCALARS_FOR_EACH_ROW, mode == SCALARS_ON_DEVICE,
                   &product->settings.values[MATMUL_ALPHA_STRIDE]);
    struct library_operand *left = light_operand(call, &a->A, READ, &product->a);
    struct library_operand *right = light_operand(call, &a->B, READ, &product->b);
    left->factor = right->factor = alpha;
    left->is_apart = right->is_apart = true;
    if (mode != ALPHA_FOR_EACH_ROW_NO_BETA) {
        struct library_operand *beta = add_factor(call, &a->beta, mode == SCALARS_FOR_EACH_ROW,
                                                  mode == SCALARS_ON_DEVICE, &no_stride);
        light_operand(call, &a->C, READ, &product->c)->factor = beta;
    }
    light_operand(call, &a->D, WRITE, &product->d);
    add_epilogue(call, product);
    add_scales(call, product);
    if (a->workspace)
        library_array(call, &a->workspace, WRITE | PARTLY, TYPE_OF(U8), a->workspaceSizeInBytes);
    cublas_skip_if(call, !product->m || !product->n);
}

/* ---- Algorithms ---- */

/* cublasLtMatmulHeuristicResult_t */
struct light_choice {
    uint64_t algorithm[8];
    size_t workspace_size;
    int status;
    float waves;
    int reserved[4];
};

static void describe_choice(struct library_call *call) {
    find_product(call, call->words + 2, 1);
}

static void apply_heuristic(struct library_call *call) {
    const struct heuristic_arguments *a = library_arguments(call);
    library_require_range(call, &a->requestedAlgoCount, 1, INT32_MAX);
    library_answer(call, &a->heuristicResultsArray, &(struct light_choice){.waves = 1},
                   sizeof(struct light_choice));
    library_answer(call, &a->returnAlgoCount, INT(1), sizeof(int));
}

static void apply_check(struct library_call *call) {
    const struct check_arguments *a = library_arguments(call);
    library_answer(call, &a->result, &(struct light_choice){.waves = 1},
                   sizeof(struct light_choice));
}

const struct library_row light_product_rows[] = {
    {"cublasLtMatmul", NULL, light_matmul_signature, NULL, describe_matmul, light_compute_product},
    {"cublasLtMatmulAlgoGetHeuristic", NULL, heuristic_signature, NULL, describe_choice,
     .apply = apply_heuristic},
    {"cublasLtMatmulAlgoCheck", NULL, check_signature, NULL, describe_choice, .apply = apply_check,
     .flags = LIBRARY_ASKS | LIBRARY_VIRTUAL_ONLY},
    {0},
};
