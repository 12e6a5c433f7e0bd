#include "api/backend.h"
#include "libraries/cublas/light_product.h"
#include "libraries/versions.h"

#include <inttypes.h>
#include <string.h>

#define DESCRIPTOR(description, call)                                                    \
    {                                                                                    \
        .name = (description), .maker = (call), .size = sizeof(struct light_descriptor), \
        .status = CUBLAS_INVALID_VALUE                                                   \
    }

static const struct library_kind handle_kind = {
    .name = "cuBLASLt handle", .maker = "cublasLtCreate", .status = CUBLAS_NOT_INITIALIZED};
static const struct library_kind layout_kind =
    DESCRIPTOR("matrix layout", "cublasLtMatrixLayoutCreate");
static const struct library_kind preference_kind =
    DESCRIPTOR("matmul preference", "cublasLtMatmulPreferenceCreate");
const struct library_kind light_matmul_kind =
    DESCRIPTOR("matmul descriptor", "cublasLtMatmulDescCreate");
const struct library_kind light_transform_kind =
    DESCRIPTOR("transform descriptor", "cublasLtMatrixTransformDescCreate");

SIGNATURE(object, POINTER object);
SIGNATURE(layout, POINTER matLayout; OPTION type; WIDE rows, cols, ld);
SIGNATURE(layout_init, POINTER matLayout; WIDE size; OPTION type; WIDE rows, cols, ld);
SIGNATURE(matmul, POINTER matmulDesc; OPTION computeType, scaleType);
SIGNATURE(matmul_init, POINTER matmulDesc; WIDE size; OPTION computeType, scaleType);
SIGNATURE(transform, POINTER transformDesc; OPTION scaleType);
SIGNATURE(transform_init, POINTER transformDesc; WIDE size; OPTION scaleType);
SIGNATURE(preference_init, POINTER pref; WIDE size);
SIGNATURE(set, POINTER descriptor; OPTION attr; POINTER buf; WIDE sizeInBytes);
SIGNATURE(get, POINTER descriptor; OPTION attr; POINTER buf; WIDE sizeInBytes; POINTER sizeWritten);

enum { IN_PLACE = 1 }; /* The descriptor lies in the program's own memory. */

static int64_t *make(struct library_call *call) {
    struct light_descriptor *made = call->row->constant == IN_PLACE
                                        ? library_adopt(call, call->words[0], call->row->kind)
                                        : library_create(call, call->words, call->row->kind);
    return made ? made->values : NULL;
}

static void apply_make(struct library_call *call) {
    const int64_t *given = (const int64_t *)call->words + 1 + call->row->constant;
    const struct library_kind *kind = call->row->kind;
    int64_t *values = make(call);
    if (values && kind == &layout_kind) {
        values[LAYOUT_TYPE] = given[0];
        memcpy(&values[LAYOUT_ROWS], given + 1, 3 * sizeof *given);
        values[LAYOUT_BATCH_COUNT] = 1;
    } else if (values && kind == &light_matmul_kind) {
        memcpy(values, given, 2 * sizeof *given);
        values[MATMUL_FILL_MODE] = TRIANGLE_FULL;
        values[MATMUL_EPILOGUE] = EPILOGUE_NONE;
        values[MATMUL_AUX_TYPE] = values[MATMUL_BIAS_TYPE] = -1;
    } else if (values && kind == &light_transform_kind) {
        values[TRANSFORM_SCALE_TYPE] = given[0];
    }
}

/* A digit for each attribute, by its number; 0 for none. */
static size_t attribute_size(const struct library_kind *kind, int64_t attribute) {
    const char *sizes = kind == &layout_kind         ? "448884884"
                        : kind == &light_matmul_kind ? "444444448088888408888848814000044444848"
                        : kind == &preference_kind   ? "4804044444008"
                                                     : "4444";
    return (uint64_t)attribute < strlen(sizes) ? (size_t)(sizes[attribute] - '0') : 0;
}

void light_refuse_size(struct library_call *call, size_t size) {
    const struct set_arguments *a = library_arguments(call);
    finding_fix(library_refuse(call, CUBLAS_INVALID_VALUE,
                               "is given %" PRId64 " bytes for attribute %" PRId64
                               ", which has %zu",
                               a->sizeInBytes, a->attr, size),
                "pass a variable of %zu bytes, and its size", size);
}

static void describe_attribute(struct library_call *call) {
    const struct get_arguments *a = library_arguments(call);
    size_t size = attribute_size(call->row->kind, a->attr);
    bool asks_size = call->row->flags & LIBRARY_VIRTUAL_ONLY && !a->sizeInBytes;
    if (!size) {
        library_forget(backend->is_virtual ? 0 : a->descriptor, call->row->kind);
        call->object = NULL;
        library_unsupported(call, "attribute %" PRId64 " of a %s", a->attr, call->row->kind->name);
    } else if ((size_t)a->sizeInBytes != size && !asks_size) {
        light_refuse_size(call, size);
    } else if (!asks_size) {
        library_require_host(call, &a->buf, size);
    }
}

static void apply_set(struct library_call *call) {
    const struct set_arguments *a = library_arguments(call);
    size_t size = attribute_size(call->row->kind, a->attr), spare = 64 - 8 * size;
    uint64_t value = 0;
    if (!size)
        return;
    memcpy(&value, (const void *)a->buf, size);
    ((struct light_descriptor *)call->object)->values[a->attr] = (int64_t)(value << spare) >> spare;
}

static void apply_get(struct library_call *call) {
    const struct get_arguments *a = library_arguments(call);
    size_t size = attribute_size(call->row->kind, a->attr);
    if (a->sizeInBytes)
        library_answer(call, &a->buf, &((struct light_descriptor *)call->object)->values[a->attr],
                       size);
    if (a->sizeWritten || !a->sizeInBytes)
        library_answer(call, &a->sizeWritten, &size, sizeof size);
}

/* ---- Matrices ---- */

bool light_find_layout(struct library_call *call, const POINTER *argument, const char *name,
                       struct light_layout *layout) {
    const struct light_descriptor *found = library_find(call, argument, &layout_kind);
    if (!found)
        return false;
    const int64_t *values = memcpy(layout->values, found->values, sizeof layout->values);
    bool is_by_rows = values[LAYOUT_ORDER] == ORDER_ROWS;
    int64_t least = values[is_by_rows ? LAYOUT_COLUMNS : LAYOUT_ROWS];
    layout->name = name;
    if (!(layout->type = numbers_type(values[LAYOUT_TYPE])))
        library_unsupported(call, "matrices of the cudaDataType %" PRId64, values[LAYOUT_TYPE]);
    else if ((uint64_t)values[LAYOUT_ORDER] > ORDER_ROWS || values[LAYOUT_PLANE_OFFSET])
        library_unsupported(call, "cuBLASLt's interleaved and planar layouts");
    else if ((uint64_t)(values[LAYOUT_ROWS] | values[LAYOUT_COLUMNS]) > INT32_MAX ||
             values[LAYOUT_LEADING] > INT32_MAX)
        library_unsupported(call, "matrices with sizes beyond 32 bits");
    else if (values[LAYOUT_LEADING] < least)
        finding_fix(
            library_refuse(call, CUBLAS_INVALID_VALUE,
                           "is given a layout for %s whose leading dimension is %" PRId64
                           ", but it must be at least its %" PRId64 " %s",
                           name, values[LAYOUT_LEADING], least, is_by_rows ? "columns" : "rows"),
            values[LAYOUT_LEADING] == values[is_by_rows ? LAYOUT_ROWS : LAYOUT_COLUMNS]
                ? "set ld to %" PRId64 ", or change CUBLASLT_MATRIX_LAYOUT_ORDER: that ld suits "
                  "the other order"
                : "set ld to %" PRId64 " or more",
            least);
    return !call->is_stopped;
}

bool light_require_shape(struct library_call *call, const struct light_layout *layout,
                         OPERATION operation, int64_t rows, int64_t columns) {
    const int64_t *values = layout->values;
    int64_t stored_rows = operation ? columns : rows, stored_columns = operation ? rows : columns;
    if (!call->is_stopped &&
        (values[LAYOUT_ROWS] != stored_rows || values[LAYOUT_COLUMNS] != stored_columns))
        finding_fix(library_refuse(call, CUBLAS_INVALID_VALUE,
                                   "is given a layout of %" PRId64 " by %" PRId64
                                   " for %s, where the others need %" PRId64 " by %" PRId64,
                                   values[LAYOUT_ROWS], values[LAYOUT_COLUMNS], layout->name,
                                   stored_rows, stored_columns),
                    "describe each matrix as it is stored, before any transpose");
    return !call->is_stopped;
}

struct library_operand *light_operand(struct library_call *call, const POINTER *slot,
                                      unsigned access, const struct light_layout *layout) {
    const int64_t *values = layout->values;
    bool is_by_rows = values[LAYOUT_ORDER] == ORDER_ROWS;
    struct library_operand *operand = library_matrix(
        call, slot, access, layout->type, values[is_by_rows ? LAYOUT_COLUMNS : LAYOUT_ROWS],
        values[is_by_rows ? LAYOUT_ROWS : LAYOUT_COLUMNS], &values[LAYOUT_LEADING]);
    operand->is_by_rows = is_by_rows;
    if (values[LAYOUT_BATCH_MODE]) {
        library_repeat_by_pointers(operand, values[LAYOUT_BATCH_COUNT]);
    } else {
        library_repeat(call, operand, values[LAYOUT_BATCH_COUNT], &values[LAYOUT_BATCH_STRIDE]);
        operand->batch_name = "its stride";
    }
    return operand;
}

static void apply_version(struct library_call *call) {
    call->result = (uint64_t)versions_number(&call->library->version);
}

#define DESCRIPTOR_ROWS(name, kind, signature, init)                                               \
    LIBRARY_ROW(name "Create", signature, &(kind), .apply = apply_make, .flags = LIBRARY_CREATES), \
        LIBRARY_ROW(name "Init_internal", init, &(kind), .apply = apply_make,                      \
                    .flags = LIBRARY_CREATES, .constant = IN_PLACE),                               \
        LIBRARY_ROW(name "Destroy", object, &(kind), .apply = library_apply_destroy,               \
                    .flags = LIBRARY_TAKES_NULL),                                                  \
        LIBRARY_ROW(name "SetAttribute", set, &(kind), describe_attribute, .apply = apply_set),    \
        LIBRARY_ROW(name "GetAttribute", get, &(kind), describe_attribute, .apply = apply_get,     \
                    .flags = LIBRARY_VIRTUAL_ONLY)

static const struct library_row rows[] = {
    {"cublasLtCreate", NULL, object_signature, &handle_kind, .apply = library_apply_create,
     .flags = LIBRARY_CREATES | LIBRARY_VIRTUAL_ONLY},
    {"cublasLtDestroy", NULL, object_signature, &handle_kind, .apply = library_apply_destroy,
     .flags = LIBRARY_VIRTUAL_ONLY},
    DESCRIPTOR_ROWS("cublasLtMatrixLayout", layout_kind, layout, layout_init),
    DESCRIPTOR_ROWS("cublasLtMatmulDesc", light_matmul_kind, matmul, matmul_init),
    DESCRIPTOR_ROWS("cublasLtMatmulPreference", preference_kind, object, preference_init),
    DESCRIPTOR_ROWS("cublasLtMatrixTransformDesc", light_transform_kind, transform, transform_init),
    {"cublasLtGetVersion", NULL, "", .apply = apply_version, .flags = LIBRARY_VIRTUAL_ONLY},
    {"cublasLtGetCudartVersion", NULL, "", .apply = cublas_apply_runtime_version,
     .flags = LIBRARY_VIRTUAL_ONLY},
    VERSION_PROPERTY_ROW("cublasLtGetProperty"),
    STATUS_TEXT_ROW("cublasLtGetStatus{Name,String}", "<unknown>"),
    {0},
};

const struct library cublas_light_library = {
    .name = "cuBLASLt",
    .file = "libcublasLt",
    .tables = (const struct library_row *const[]){rows, light_product_rows, light_algorithm_rows,
                                                  light_transform_rows, NULL},
    .statuses = cublas_statuses,
    .not_initialized = CUBLAS_NOT_INITIALIZED,
    .invalid_value = CUBLAS_INVALID_VALUE,
    .not_supported = CUBLAS_NOT_SUPPORTED,
    .execution_failed = CUBLAS_EXECUTION_FAILED,
    .version = CUBLAS_VERSION,
    .mode_call = "the descriptor's POINTER_MODE attribute",
    .needs_openblas = true,
    .lists_its_results = true,
};
