/* cuSPARSE's handles, and the matrix descriptors of its older calls. */
#include "libraries/cusparse/cusparse.h"

/* Programs choose their calls by it, so it is that of the release whose calls are covered. */
enum { CUSPARSE_VERSION = 12603 };

const struct library_kind cusparse_handle = {.name = "cuSPARSE handle",
                                             .maker = "cusparseCreate",
                                             .size = sizeof(struct library_handle),
                                             .status = CUSPARSE_INVALID_VALUE,
                                             .stream_call = "cusparseSetStream",
                                             .is_handle = true};

const struct library_kind cusparse_properties = {.name = "cusparseMatDescr_t",
                                                 .maker = "cusparseCreateMatDescr",
                                                 .size = sizeof(struct sparse_properties),
                                                 .status = CUSPARSE_INVALID_VALUE};

static const struct library_status statuses[] = {
    {0, "CUSPARSE_STATUS_SUCCESS"},
    {1, "CUSPARSE_STATUS_NOT_INITIALIZED"},
    {2, "CUSPARSE_STATUS_ALLOC_FAILED"},
    {3, "CUSPARSE_STATUS_INVALID_VALUE"},
    {4, "CUSPARSE_STATUS_ARCH_MISMATCH"},
    {5, "CUSPARSE_STATUS_MAPPING_ERROR"},
    {6, "CUSPARSE_STATUS_EXECUTION_FAILED"},
    {7, "CUSPARSE_STATUS_INTERNAL_ERROR"},
    {8, "CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED"},
    {9, "CUSPARSE_STATUS_ZERO_PIVOT"},
    {10, "CUSPARSE_STATUS_NOT_SUPPORTED"},
    {11, "CUSPARSE_STATUS_INSUFFICIENT_RESOURCES"},
    {0},
};

SIGNATURE(handle, POINTER handle);
SIGNATURE(stream, POINTER handle, streamId);
SIGNATURE(set_mode, POINTER handle; OPTION mode);
SIGNATURE(get_mode, POINTER handle, mode);
SIGNATURE(version, POINTER handle, version);
SIGNATURE(status, OPTION status);
SIGNATURE(property, OPTION type; POINTER value);
SIGNATURE(set_property, POINTER descrA; OPTION value);
SIGNATURE(get_property, POINTER descrA);

static void describe_two_choices(struct library_call *call) {
    library_require_range(call, (const int64_t *)&call->words[1], 0, 1);
}

static void describe_matrix_type(struct library_call *call) {
    library_require_range(call, (const int64_t *)&call->words[1], 0, 3);
}

static void apply_return_property(struct library_call *call) {
    call->result = (uint64_t) * (const int *)((const char *)call->object + call->row->constant);
}

static void apply_version(struct library_call *call) {
    const struct version_arguments *a = library_arguments(call);
    library_answer(call, &a->version, &(int){CUSPARSE_VERSION}, sizeof(int));
}

static void apply_property(struct library_call *call) {
    static const int parts[] = {CUSPARSE_VERSION / 1000, CUSPARSE_VERSION / 100 % 10,
                                CUSPARSE_VERSION % 100};
    const struct property_arguments *a = library_arguments(call);
    if (library_require_range(call, &a->type, 0, 2))
        library_answer(call, &a->value, &parts[a->type], sizeof(int));
}

/* NVIDIA's own text needs no card. A placeholder gives 1. */
static void apply_status_text(struct library_call *call) {
    const struct library_status *status = statuses;
    while (status->name && status->value != (int)call->words[0])
        status++;
    call->result = library_forward(call);
    if ((int)call->result == 1)
        call->result = (uintptr_t)(status->name ? status->name : "unrecognized error code");
}

#define PROPERTY_ROWS(name, rule, field)                                           \
    {"cusparseSetMat" name,                                                        \
     NULL,                                                                         \
     set_property_signature,                                                       \
     &cusparse_properties,                                                         \
     rule,                                                                         \
     .apply = library_apply_set,                                                   \
     .constant = offsetof(struct sparse_properties, field)},                       \
    {                                                                              \
        "cusparseGetMat" name, NULL, get_property_signature, &cusparse_properties, \
            .apply = apply_return_property, .flags = LIBRARY_VIRTUAL_ONLY,         \
            .constant = offsetof(struct sparse_properties, field)                  \
    }
#define POINTER_MODE .constant = offsetof(struct library_handle, scalars_on_device)

static const struct library_row rows[] = {
    SPARSE_ROW("Create", NULL, handle, .apply = library_apply_create,
               .flags = LIBRARY_CREATES | LIBRARY_ALWAYS_FOLLOWED),
    SPARSE_ROW("Destroy", NULL, handle, .apply = library_apply_destroy,
               .flags = LIBRARY_ALWAYS_FOLLOWED),
    SPARSE_ROW("SetStream", NULL, stream, .apply = library_apply_set_stream,
               .flags = LIBRARY_ALWAYS_FOLLOWED),
    SPARSE_ROW("GetStream", NULL, stream, .apply = library_apply_get_stream,
               .flags = LIBRARY_VIRTUAL_ONLY),
    SPARSE_ROW("SetPointerMode", NULL, set_mode, describe_two_choices, .apply = library_apply_set,
               .flags = LIBRARY_ALWAYS_FOLLOWED, POINTER_MODE),
    SPARSE_ROW("GetPointerMode", NULL, get_mode, .apply = library_apply_get,
               .flags = LIBRARY_VIRTUAL_ONLY, POINTER_MODE),
    {"cusparseGetVersion", NULL, version_signature, .apply = apply_version,
     .flags = LIBRARY_VIRTUAL_ONLY},
    {"cusparseGetProperty", NULL, property_signature, .apply = apply_property,
     .flags = LIBRARY_VIRTUAL_ONLY},
    {"cusparseGetError{Name,String}", NULL, status_signature, .apply = apply_status_text,
     .flags = LIBRARY_VIRTUAL_ONLY},
    SPARSE_OBJECT_ROWS("CreateMatDescr", "DestroyMatDescr", cusparse_properties),
    PROPERTY_ROWS("Type", describe_matrix_type, type),
    PROPERTY_ROWS("FillMode", describe_two_choices, triangle),
    PROPERTY_ROWS("DiagType", describe_two_choices, diagonal),
    PROPERTY_ROWS("IndexBase", describe_two_choices, base),
    {0},
};

const struct library cusparse_library = {
    .name = "cuSPARSE",
    .file = "libcusparse",
    .tables =
        (const struct library_row *const[]){rows, cusparse_descriptor_rows, cusparse_vector_rows,
                                            cusparse_product_rows, cusparse_sparse_product_rows,
                                            cusparse_sum_rows, cusparse_triangular_rows,
                                            cusparse_incomplete_rows, cusparse_tridiagonal_rows,
                                            cusparse_dense_rows, cusparse_conversion_rows, NULL},
    .statuses = statuses,
    .not_initialized = CUSPARSE_NOT_INITIALIZED,
    .invalid_value = CUSPARSE_INVALID_VALUE,
    .not_supported = CUSPARSE_NOT_SUPPORTED,
    .execution_failed = CUSPARSE_EXECUTION_FAILED,
    .mode_call = "cusparseSetPointerMode",
};
