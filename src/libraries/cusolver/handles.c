/* cuSOLVER's handles, and the objects that hold settings. */
#include "libraries/cusolver/cusolver.h"
#include "libraries/versions.h"

struct cusolver_settings {
    struct library_handle handle;
    int determinism, math_mode, emulation;
};

#define HANDLE(prefix)                                                                            \
    {                                                                                             \
        .name = #prefix " handle", .maker = #prefix "Create", .stream_call = #prefix "SetStream", \
        .size = sizeof(struct cusolver_settings), .status = CUSOLVER_NOT_INITIALIZED,             \
        .is_handle = true                                                                         \
    }
#define SETTINGS(title, function) \
    { .name = (title), .maker = (function), .status = CUSOLVER_INVALID_VALUE }

const struct library_kind cusolver_handle = HANDLE(cusolverDn);
const struct library_kind cusolver_sparse_handle = HANDLE(cusolverSp);
const struct library_kind cusolver_syevj_info =
    SETTINGS("syevjInfo_t", "cusolverDnCreateSyevjInfo");
const struct library_kind cusolver_gesvdj_info =
    SETTINGS("gesvdjInfo_t", "cusolverDnCreateGesvdjInfo");
static const struct library_kind parameters =
    SETTINGS("cusolverDnParams_t", "cusolverDnCreateParams");

static const struct library_status statuses[] = {
    {0, "CUSOLVER_STATUS_SUCCESS"},
    {1, "CUSOLVER_STATUS_NOT_INITIALIZED"},
    {2, "CUSOLVER_STATUS_ALLOC_FAILED"},
    {3, "CUSOLVER_STATUS_INVALID_VALUE"},
    {4, "CUSOLVER_STATUS_ARCH_MISMATCH"},
    {5, "CUSOLVER_STATUS_MAPPING_ERROR"},
    {6, "CUSOLVER_STATUS_EXECUTION_FAILED"},
    {7, "CUSOLVER_STATUS_INTERNAL_ERROR"},
    {8, "CUSOLVER_STATUS_MATRIX_TYPE_NOT_SUPPORTED"},
    {9, "CUSOLVER_STATUS_NOT_SUPPORTED"},
    {10, "CUSOLVER_STATUS_ZERO_PIVOT"},
    {13, "CUSOLVER_STATUS_IRS_PARAMS_INVALID"},
    {20, "CUSOLVER_STATUS_IRS_INTERNAL_ERROR"},
    {21, "CUSOLVER_STATUS_IRS_NOT_SUPPORTED"},
    {31, "CUSOLVER_STATUS_INVALID_WORKSPACE"},
    {0},
};

SIGNATURE(params, POINTER params);
SIGNATURE(options, POINTER params; OPTION function, algo);
SIGNATURE(tolerance, POINTER params; REAL tolerance);
SIGNATURE(number, POINTER params; INTEGER value);
SIGNATURE(outcome, POINTER handle, params, result);

static void describe_two_modes(struct library_call *call) {
    const struct library_set_mode_arguments *a = library_arguments(call);
    library_require_range(call, &a->mode, 1, 2);
}

/* A mode that was never set is the first one. */
static void apply_get_mode(struct library_call *call) {
    const struct library_get_mode_arguments *a = library_arguments(call);
    int mode = *(const int *)((const char *)call->object + call->row->constant);
    library_answer(call, &a->mode, &(int){mode ? mode : 1}, sizeof mode);
}

/* The stand-ins converge at once. */
static void apply_residual(struct library_call *call) {
    const struct outcome_arguments *a = library_arguments(call);
    library_answer(call, &a->result, &(double){0}, sizeof(double));
}

static void apply_sweeps(struct library_call *call) {
    const struct outcome_arguments *a = library_arguments(call);
    library_answer(call, &a->result, INT(1), sizeof(int));
}

#define ROW(name, signature, kind, ...) \
    LIBRARY_ROW("cusolver" name, signature, &(kind), __VA_ARGS__)
#define MODE_ROWS(name, rule, getter, field)                                                   \
    ROW("DnSet" name, library_set_mode, cusolver_handle, rule, .apply = library_apply_set,     \
        .flags = LIBRARY_VIRTUAL_ONLY, .constant = offsetof(struct cusolver_settings, field)), \
        ROW("DnGet" name, library_get_mode, cusolver_handle, .apply = (getter),                \
            .flags = LIBRARY_VIRTUAL_ONLY, .constant = offsetof(struct cusolver_settings, field))
#define SETTINGS_ROWS(name, kind)                                           \
    ROW("DnCreate" name, params, kind, .apply = library_apply_create,       \
        .flags = LIBRARY_CREATES | LIBRARY_VIRTUAL_ONLY),                   \
        ROW("DnDestroy" name, params, kind, .apply = library_apply_destroy, \
            .flags = LIBRARY_VIRTUAL_ONLY)
#define JACOBI_ROWS(name, kind)                                                                \
    ROW("DnX" name "SetTolerance", tolerance, kind, .flags = LIBRARY_VIRTUAL_ONLY),            \
        ROW("DnX" name "Set{MaxSweeps,SortEig}", number, kind, .flags = LIBRARY_VIRTUAL_ONLY), \
        ROW("DnX" name "GetResidual", outcome, cusolver_handle, .apply = apply_residual,       \
            .flags = LIBRARY_VIRTUAL_ONLY),                                                    \
        ROW("DnX" name "GetSweeps", outcome, cusolver_handle, .apply = apply_sweeps,           \
            .flags = LIBRARY_VIRTUAL_ONLY)

static const struct library_row rows[] = {
    LIBRARY_HANDLE_ROWS("cusolverDn", "", cusolver_handle),
    LIBRARY_HANDLE_ROWS("cusolverSp", "", cusolver_sparse_handle),
    MODE_ROWS("DeterministicMode", describe_two_modes, apply_get_mode, determinism),
    MODE_ROWS("MathMode", describe_two_modes, apply_get_mode, math_mode),
    MODE_ROWS("EmulationStrategy", NULL, library_apply_get, emulation),
    SETTINGS_ROWS("Params", parameters),
    ROW("DnSetAdvOptions", options, parameters, .flags = LIBRARY_VIRTUAL_ONLY),
    SETTINGS_ROWS("SyevjInfo", cusolver_syevj_info),
    JACOBI_ROWS("syevj", cusolver_syevj_info),
    SETTINGS_ROWS("GesvdjInfo", cusolver_gesvdj_info),
    JACOBI_ROWS("gesvdj", cusolver_gesvdj_info),
    VERSION_ROWS("cusolver"),
    {0},
};

const struct library cusolver_library = {
    .name = "cuSOLVER",
    .file = "libcusolver",
    .tables =
        (const struct library_row *const[]){rows, cusolver_factor_rows, cusolver_reflector_rows,
                                            cusolver_eigenvalue_rows, cusolver_singular_rows,
                                            cusolver_refinement_rows, cusolver_sparse_rows, NULL},
    .statuses = statuses,
    .not_initialized = CUSOLVER_NOT_INITIALIZED,
    .invalid_value = CUSOLVER_INVALID_VALUE,
    .not_supported = CUSOLVER_NOT_SUPPORTED,
    .execution_failed = CUSOLVER_EXECUTION_FAILED,
    .version = {12, 0, 4, .major_unit = 1000},
    .needs_openblas = true,
};
