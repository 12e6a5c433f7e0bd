/* cuSPARSE's handles, and the matrix descriptors of its older calls. */
#include "libraries/cusparse/cusparse.h"
#include "libraries/versions.h"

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

SIGNATURE(set_property, POINTER descrA; OPTION value);
SIGNATURE(get_property, POINTER descrA);

static void describe_matrix_type(struct library_call *call) {
    library_require_range(call, (const int64_t *)&call->words[1], 0, 3);
}

static void apply_return_property(struct library_call *call) {
    const int *property = (const int *)((const char *)call->object + call->row->constant);
    call->result = (uint64_t)*property;
}

#define PROPERTY_ROWS(name, rule, field)                                           \
    LIBRARY_ROW("cusparseSetMat" name, set_property, &cusparse_properties, rule,   \
                .apply = library_apply_set,                                        \
                .constant = offsetof(struct sparse_properties, field)),            \
        LIBRARY_ROW("cusparseGetMat" name, get_property, &cusparse_properties,     \
                    .apply = apply_return_property, .flags = LIBRARY_VIRTUAL_ONLY, \
                    .constant = offsetof(struct sparse_properties, field))

static const struct library_row rows[] = {
    LIBRARY_HANDLE_ROWS("cusparse", "", cusparse_handle),
    LIBRARY_POINTER_MODE_ROWS("cusparse", "", cusparse_handle),
    VERSION_ROW("cusparseGetVersion", handles_version),
    VERSION_PROPERTY_ROW("cusparseGetProperty"),
    STATUS_TEXT_ROW("cusparseGetError{Name,String}", "unrecognized error code"),
    SPARSE_OBJECT_ROWS("CreateMatDescr", "DestroyMatDescr", cusparse_properties),
    PROPERTY_ROWS("Type", describe_matrix_type, type),
    PROPERTY_ROWS("FillMode", library_describe_two_choices, triangle),
    PROPERTY_ROWS("DiagType", library_describe_two_choices, diagonal),
    PROPERTY_ROWS("IndexBase", library_describe_two_choices, base),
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
    .version = {12, 6, 3, .major_unit = 1000, .is_fixed = true},
    .mode_call = "cusparseSetPointerMode",
};
