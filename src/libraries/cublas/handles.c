/* cuBLAS's handles and their settings. */
#include "libraries/cublas/cublas.h"

struct cublas_settings {
    struct library_handle handle;
    int math_mode, atomics_mode, processor_count, emulation;
};

const struct library_kind cublas_handle = {.name = "cuBLAS handle",
                                           .maker = "cublasCreate",
                                           .size = sizeof(struct cublas_settings),
                                           .status = CUBLAS_NOT_INITIALIZED,
                                           .stream_call = "cublasSetStream",
                                           .is_handle = true};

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

SIGNATURE(handle, POINTER handle);
SIGNATURE(stream, POINTER handle, streamId);
SIGNATURE(set_mode, POINTER handle; OPTION mode);
SIGNATURE(get_mode, POINTER handle, mode);
SIGNATURE(version, POINTER handle, version);
SIGNATURE(workspace, POINTER handle, workspace; WIDE workspaceSizeInBytes);
SIGNATURE(status, OPTION status);
SIGNATURE(property, OPTION type; POINTER value);

static void describe_two_modes(struct library_call *call) {
    const struct set_mode_arguments *a = library_arguments(call);
    library_require_range(call, &a->mode, 0, 1);
}

static void describe_math_mode(struct library_call *call) {
    const struct set_mode_arguments *a = library_arguments(call);
    library_require_range(call, &a->mode, 0, 31);
}

static void describe_processor_count(struct library_call *call) {
    const struct set_mode_arguments *a = library_arguments(call);
    library_require_range(call, &a->mode, 0, INT32_MAX);
}

static void describe_workspace(struct library_call *call) {
    const struct workspace_arguments *a = library_arguments(call);
    if (a->workspace)
        library_array(call, &a->workspace, WRITE | PARTLY, TYPE_OF(U8), a->workspaceSizeInBytes);
}

static void apply_version(struct library_call *call) {
    const struct version_arguments *a = library_arguments(call);
    library_answer(call, &a->version, &(int){CUBLAS_VERSION}, sizeof(int));
}

void cublas_apply_property(struct library_call *call) {
    static const int parts[] = {CUBLAS_VERSION / 10000, CUBLAS_VERSION / 100 % 100,
                                CUBLAS_VERSION % 100};
    const struct property_arguments *a = library_arguments(call);
    if (library_require_range(call, &a->type, 0, 2))
        library_answer(call, &a->value, &parts[a->type], sizeof(int));
}

void cublas_apply_status_name(struct library_call *call) {
    const struct library_status *status = cublas_statuses;
    while (status->name && status->value != (int)call->words[0])
        status++;
    call->result = (uintptr_t)(status->name ? status->name : "<unknown>");
}

void cublas_apply_constant(struct library_call *call) {
    call->result = call->row->constant;
}

#define SETTING(field) .constant = offsetof(struct cublas_settings, field)
#define GETTER(name, field)                                                                   \
    BLAS_ROW(name, NULL, get_mode, .apply = library_apply_get, .flags = LIBRARY_VIRTUAL_ONLY, \
             SETTING(field))
#define SETTER(name, rule, field) \
    BLAS_ROW(name, NULL, set_mode, rule, .apply = library_apply_set, SETTING(field))

static const struct library_row rows[] = {
    BLAS_ROW("cublasCreate_v2", NULL, handle, .apply = library_apply_create,
             .flags = LIBRARY_CREATES | LIBRARY_ALWAYS_FOLLOWED),
    BLAS_ROW("cublasDestroy_v2", NULL, handle, .apply = library_apply_destroy,
             .flags = LIBRARY_ALWAYS_FOLLOWED),
    BLAS_ROW("cublasSetStream_v2", NULL, stream, .apply = library_apply_set_stream,
             .flags = LIBRARY_ALWAYS_FOLLOWED),
    BLAS_ROW("cublasGetStream_v2", NULL, stream, .apply = library_apply_get_stream,
             .flags = LIBRARY_VIRTUAL_ONLY),
    BLAS_ROW("cublasSetPointerMode_v2", NULL, set_mode, describe_two_modes,
             .apply = library_apply_set, .flags = LIBRARY_ALWAYS_FOLLOWED,
             SETTING(handle.scalars_on_device)),
    GETTER("cublasGetPointerMode_v2", handle.scalars_on_device),
    SETTER("cublasSetMathMode", describe_math_mode, math_mode),
    GETTER("cublasGetMathMode", math_mode),
    SETTER("cublasSetAtomicsMode", describe_two_modes, atomics_mode),
    GETTER("cublasGetAtomicsMode", atomics_mode),
    SETTER("cublasSetSmCountTarget", describe_processor_count, processor_count),
    GETTER("cublasGetSmCountTarget", processor_count),
    SETTER("cublasSetEmulationStrategy", NULL, emulation),
    GETTER("cublasGetEmulationStrategy", emulation),
    BLAS_ROW("cublasSetWorkspace_v2", NULL, workspace, .describe = describe_workspace),
    {"cublasGetVersion_v2", NULL, version_signature, .apply = apply_version,
     .flags = LIBRARY_VIRTUAL_ONLY},
    {"cublasGetProperty", NULL, property_signature, .apply = cublas_apply_property,
     .flags = LIBRARY_VIRTUAL_ONLY},
    {"cublasGetCudartVersion", NULL, "", .apply = cublas_apply_constant,
     .flags = LIBRARY_VIRTUAL_ONLY, .constant = CUDA_VERSION},
    {"cublasGetStatus{Name,String}", NULL, status_signature, .apply = cublas_apply_status_name,
     .flags = LIBRARY_VIRTUAL_ONLY},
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
    .mode_call = "cublasSetPointerMode",
    .has_wide_forms = true,
    .needs_openblas = true,
    .lists_its_results = true,
};
