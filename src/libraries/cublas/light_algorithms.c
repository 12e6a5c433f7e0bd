/* What a program may ask about the virtual GPU's one algorithm for cublasLtMatmul. */
#include "base/heap.h"
#include "libraries/cublas/light_product.h"

#include <inttypes.h>
#include <string.h>

#define TYPES            \
    POINTER lightHandle; \
    OPTION computeType, scaleType, Atype, Btype, Ctype, Dtype

SIGNATURE(list, TYPES; OPTION requestedAlgoCount; POINTER algoIdsArray, returnAlgoCount);
SIGNATURE(init, TYPES; OPTION algoId; POINTER algo);
SIGNATURE(set, POINTER algo; OPTION attr; POINTER buf; WIDE sizeInBytes);
SIGNATURE(get, POINTER algo; OPTION attr; POINTER buf; WIDE sizeInBytes; POINTER sizeWritten);

/* A cublasLtMatmulAlgo_t, which the program may copy and store. Each setting is kept as the bits
 * that differ from its default, so all zeros is the algorithm as it is first given out. */
struct algorithm {
    uint32_t settings[16];
};

struct attribute {
    bool is_known;
    size_t size; /* 0 for an empty list. */
    uint64_t value;
};

/* By cublasLtMatmulAlgoConfigAttributes_t, with their defaults. None changes a result. */
static const struct attribute settings[] = {
    {true, 4}, {true, 4}, {true, 4, 1}, {true, 4}, {true, 4},
    {true, 4}, {true, 4}, {true, 2},    {true, 2},
};

/* By cublasLtMatmulAlgoCapAttributes_t. */
static const struct attribute capabilities[] = {
    [0] = {true, 4, 0},             /* SPLITK_SUPPORT */
    [1] = {true, 4, 0},             /* REDUCTION_SCHEME_MASK */
    [2] = {true, 4, 0},             /* CTA_SWIZZLING_SUPPORT */
    [3] = {true, 4, 1},             /* STRIDED_BATCH_SUPPORT */
    [4] = {true, 4, 1},             /* OUT_OF_PLACE_RESULT_SUPPORT */
    [5] = {true, 4, 0},             /* UPLO_SUPPORT */
    [6] = {true, 0, 0},             /* TILE_IDS */
    [7] = {true, 4, 0},             /* CUSTOM_OPTION_MAX */
    [10] = {true, 4, 0},            /* CUSTOM_MEMORY_ORDER */
    [11] = {true, 4, 0x1f},         /* POINTER_MODE_MASK */
    [12] = {true, 4, EPILOGUE_ALL}, /* EPILOGUE_MASK */
    [13] = {true, 0, 0},            /* STAGES_IDS */
    [14] = {true, 4, 0},            /* LD_NEGATIVE */
    [15] = {true, 8, 1},            /* NUMERICAL_IMPL_FLAGS: fused multiply-add */
    [16] = {true, 4, 1},            /* MIN_ALIGNMENT_A_BYTES */
    [17] = {true, 4, 1},            /* MIN_ALIGNMENT_B_BYTES */
    [18] = {true, 4, 1},            /* MIN_ALIGNMENT_C_BYTES */
    [19] = {true, 4, 1},            /* MIN_ALIGNMENT_D_BYTES */
    [20] = {true, 4, 0},            /* ATOMIC_SYNC, of CUDA 12 */
    [21] = {true, 4, 1},            /* POINTER_ARRAY_BATCH_SUPPORT */
    [22] = {true, 4, 0},            /* FLOATING_POINT_EMULATION_SUPPORT */
};

static void apply_list(struct library_call *call) {
    const struct list_arguments *a = library_arguments(call);
    library_require_range(call, &a->requestedAlgoCount, 1, INT32_MAX);
    library_answer(call, &a->algoIdsArray, INT(0), sizeof(int));
    library_answer(call, &a->returnAlgoCount, INT(1), sizeof(int));
}

/* A program may have stored a card's number for an algorithm, so any will do. */
static void apply_init(struct library_call *call) {
    const struct init_arguments *a = library_arguments(call);
    library_answer(call, &a->algo, &(struct algorithm){{(uint32_t)a->algoId}},
                   sizeof(struct algorithm));
}

/* Null with the call refused. `may_ask_size` is for a call that takes a size of 0. */
static const struct attribute *find(struct library_call *call, const struct attribute *table,
                                    size_t count, bool may_ask_size) {
    const struct set_arguments *a = library_arguments(call);
    if (!library_require_host(call, &a->algo, sizeof(struct algorithm)))
        return NULL;
    if ((uint64_t)a->attr >= count || !table[a->attr].is_known) {
        finding_fix(library_refuse(call, CUBLAS_INVALID_VALUE,
                                   "is given attr = %" PRId64 ", which is none of its choices",
                                   a->attr),
                    "pass one of CUBLASLT_ALGO_%s_*", table == settings ? "CONFIG" : "CAP");
        return NULL;
    }
    size_t size = table[a->attr].size;
    if (size && (size_t)a->sizeInBytes != size && (a->sizeInBytes || !may_ask_size))
        light_refuse_size(call, size);
    return call->is_stopped ? NULL : &table[a->attr];
}

static void answer(struct library_call *call, uint64_t value, size_t size) {
    const struct get_arguments *a = library_arguments(call);
    if (a->sizeInBytes && size)
        library_answer(call, &a->buf, &value, size);
    if (a->sizeWritten || !a->sizeInBytes)
        library_answer(call, &a->sizeWritten, &size, sizeof size);
}

static void apply_capability(struct library_call *call) {
    const struct attribute *capability = find(call, capabilities, COUNT_OF(capabilities), true);
    if (capability)
        answer(call, capability->value, capability->size);
}

static void apply_get(struct library_call *call) {
    const struct get_arguments *a = library_arguments(call);
    const struct attribute *setting = find(call, settings, COUNT_OF(settings), true);
    if (setting)
        answer(call, ((const struct algorithm *)a->algo)->settings[a->attr] ^ setting->value,
               setting->size);
}

static void apply_set(struct library_call *call) {
    const struct set_arguments *a = library_arguments(call);
    const struct attribute *setting = find(call, settings, COUNT_OF(settings), false);
    uint32_t value = 0;
    if (!setting || !library_require_host(call, &a->buf, setting->size))
        return;
    memcpy(&value, (const void *)a->buf, setting->size);
    ((struct algorithm *)a->algo)->settings[a->attr] = value ^ (uint32_t)setting->value;
}

#define ROW(name, signature, function, more)                            \
    {                                                                   \
        "cublasLtMatmulAlgo" name, NULL, signature##_signature,         \
            .apply = (function), .flags = LIBRARY_VIRTUAL_ONLY | (more) \
    }

const struct library_row light_algorithm_rows[] = {
    ROW("GetIds", list, apply_list, 0),
    ROW("Init", init, apply_init, 0),
    ROW("CapGetAttribute", get, apply_capability, LIBRARY_ASKS),
    ROW("ConfigGetAttribute", get, apply_get, LIBRARY_ASKS),
    ROW("ConfigSetAttribute", set, apply_set, 0),
    {0},
};
