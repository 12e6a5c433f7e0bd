/* cuBLAS's handles and their settings. */
#include "libraries/cublas/cublas.h"
#include "libraries/versions.h"

struct cublas_settings {
    struct library_handle handle;
    int math_mode, atomics_mode, processor_count, emulation;
};

const struct library_kind cublas_handle = {.name = "cuBLAS handle",
                                           .maker = "cublasCreate",
                                           .size = sizeof(struct cublas_settings),
                                           .status = CUBLAS_NOT_INITIALIZED,
                                           .stream_call = "cublasSetStream",
                                           .is_handle = true,
                                           .has_plain_calls = true};

const struct library_status cublas_statuses[] = {
    {0, "CUBLAS_STATUS_SUCCESS"},
    {1, "CUBLAS_STATUS_NOT_INITIALIZED"},
    {3, "CUBLAS_STATUS_ALLOC_FAILED"},
    {7, "CUBLAS_STATUS_INVALID_VALUE"},
    {8, "CUBLAS_STATUS_ARCH_MISMATCH"},
    {11, "CUBLAS_STATUS_MAPPING_ERROR"},
    {13, "CUBLAS_STATUS_EXECUTION_FAILED"},
    {14, "CUBLAS_STATUS_INTERNAL_ERROR"},
    {15, "CUBLAS_STATUS_NOT_SUPPORTED"},
    {16, "CUBLAS_STATUS_LICENSE_ERROR"},
    {0},
};

SIGNATURE(workspace, POINTER handle, workspace; WIDE workspaceSizeInBytes);

static void describe_math_mode(struct library_call *call) {
    const struct library_set_mode_arguments *a = library_arguments(call);
    library_require_range(call, &a->mode, 0, 31);
}

static void describe_processor_count(struct library_call *call) {
    const struct library_set_mode_arguments *a = library_arguments(call);
    library_require_range(call, &a->mode, 0, INT32_MAX);
}

static void describe_workspace(struct library_call *call) {
    const struct workspace_arguments *a = library_arguments(call);
    if (a->workspace)
        library_array(call, &a->workspace, WRITE | PARTLY, TYPE_OF(U8), a->workspaceSizeInBytes);
}

void cublas_apply_runtime_version(struct library_call *call) {
    call->result = CUDA_VERSION;
}

#define SETTING(field) .constant = offsetof(struct cublas_settings, field)
#define GETTER(name, field)                                            \
    BLAS_ROW(name, NULL, library_get_mode, .apply = library_apply_get, \
             .flags = LIBRARY_VIRTUAL_ONLY, SETTING(field))
#define SETTER(name, rule, field) \
    BLAS_ROW(name, NULL, library_set_mode, rule, .apply = library_apply_set, SETTING(field))

static const struct library_row rows[] = {
    LIBRARY_HANDLE_ROWS("cublas", "_v2", cublas_handle),
    LIBRARY_POINTER_MODE_ROWS("cublas", "_v2", cublas_handle),
    SETTER("cublasSetMathMode", describe_math_mode, math_mode),
    GETTER("cublasGetMathMode", math_mode),
    SETTER("cublasSetAtomicsMode", library_describe_two_choices, atomics_mode),
    GETTER("cublasGetAtomicsMode", atomics_mode),
    SETTER("cublasSetSmCountTarget", describe_processor_count, processor_count),
    GETTER("cublasGetSmCountTarget", processor_count),
    SETTER("cublasSetEmulationStrategy", NULL, emulation),
    GETTER("cublasGetEmulationStrategy", emulation),
    BLAS_ROW("cublasSetWorkspace_v2", NULL, workspace, .describe = describe_workspace),
    VERSION_ROW("cublasGetVersion_v2", handles_version),
    VERSION_PROPERTY_ROW("cublasGetProperty"),
    {"cublasGetCudartVersion", NULL, "", .apply = cublas_apply_runtime_version,
     .flags = LIBRARY_VIRTUAL_ONLY},
    STATUS_TEXT_ROW("cublasGetStatus{Name,String}", "<unknown>"),
    {0},
};

const struct library cublas_library = {
    .name = "cuBLAS",
    .file = "libcublas",
    .tables = (const struct library_row *const[]){rows, cublas_transfer_rows, cublas_level1_rows,
                                                  cublas_level2_rows, cublas_product_rows,
                                                  cublas_level3_rows, cublas_extension_rows,
                                                  cublas_factor_rows, NULL},
    .statuses = cublas_statuses,
    .not_initialized = CUBLAS_NOT_INITIALIZED,
    .invalid_value = CUBLAS_INVALID_VALUE,
    .not_supported = CUBLAS_NOT_SUPPORTED,
    .execution_failed = CUBLAS_EXECUTION_FAILED,
    .version = CUBLAS_VERSION,
    .mode_call = "cublasSetPointerMode",
    .has_wide_forms = true,
    .needs_openblas = true,
    .lists_its_results = true,
};
