/* Making, setting and destroying cuFFT's plans. */
#include "api/backend.h"
#include "base/heap.h"
#include "libraries/cufft/plan.h"
#include "libraries/numbers.h"
#include "libraries/versions.h"

#include <inttypes.h>
#include <string.h>

const struct library_kind plan_kind = {.name = "cuFFT plan",
                                       .maker = "cufftPlanMany or the like",
                                       .size = sizeof(struct plan),
                                       .status = CUFFT_INVALID_PLAN,
                                       .stream_call = "cufftSetStream",
                                       .is_handle = true,
                                       .is_small = true};

/* A transform is described in one of these ways, by calls that do one of three things with it. */
#define ONE      \
    INTEGER nx;  \
    OPTION type; \
    INTEGER batch
#define TWO         \
    INTEGER nx, ny; \
    OPTION type
#define THREE           \
    INTEGER nx, ny, nz; \
    OPTION type
#define MANY(integer)       \
    OPTION rank;            \
    POINTER n, inembed;     \
    integer istride, idist; \
    POINTER onembed;        \
    integer ostride, odist; \
    OPTION type;            \
    integer batch
#define EXPANDED_SIGNATURE(...) SIGNATURE(__VA_ARGS__)
#define FORMS(name, ...)                                                         \
    EXPANDED_SIGNATURE(plan_##name, POINTER plan; __VA_ARGS__);                  \
    EXPANDED_SIGNATURE(make_##name, OPTION plan; __VA_ARGS__; POINTER workSize); \
    EXPANDED_SIGNATURE(estimate_##name, __VA_ARGS__; POINTER workSize)
FORMS(1d, ONE);
FORMS(2d, TWO);
FORMS(3d, THREE);
FORMS(many, MANY(INTEGER));
EXPANDED_SIGNATURE(make_64, OPTION plan; MANY(WIDE); POINTER workSize);
SIGNATURE(make_typed, OPTION plan, rank; POINTER n, inembed; WIDE istride, idist; OPTION inputtype;
          POINTER onembed; WIDE ostride, odist; OPTION outputtype; WIDE batch; POINTER workSize;
          OPTION executiontype);

SIGNATURE(create, POINTER handle);
SIGNATURE(plan, OPTION plan);
SIGNATURE(size, OPTION plan; POINTER workSize);
SIGNATURE(stream, OPTION plan; POINTER stream);
SIGNATURE(area, OPTION plan; POINTER workArea);
SIGNATURE(automatic, OPTION plan, autoAllocate);
SIGNATURE(policy, OPTION plan, policy; POINTER workSize);
SIGNATURE(property, OPTION plan, property);
SIGNATURE(set_property, OPTION plan, property; WIDE inputValueInt);
SIGNATURE(get_property, OPTION plan, property; POINTER returnPtrValue);
SIGNATURE(devices, OPTION handle, nGPUs; POINTER whichGPUs);
SIGNATURE(callback, OPTION plan; POINTER callback_routine; OPTION cbType; POINTER caller_info);
SIGNATURE(linked_callback, OPTION plan; POINTER lto_callback_symbol_name, lto_callback_fatbin;
          WIDE lto_callback_fatbin_size; OPTION type; POINTER caller_info);

/* ---- Reading a transform. Plans are made seldom, so arguments are found by name. ---- */

enum { NEW_PLAN = 1 << 0, MAKES_PLAN = 1 << 1, WIDE_ARRAYS = 1 << 2 };

static const POINTER *pointer_named(const struct library_call *call, const char *name) {
    return (const POINTER *)library_argument_named(call, name);
}

static void read_array(struct library_call *call, const char *name, int64_t rank, int64_t *values) {
    const POINTER *array = pointer_named(call, name);
    bool is_wide = call->row->constant & WIDE_ARRAYS;
    if (!library_require_host(call, array, rank * (is_wide ? sizeof(int64_t) : sizeof(int))))
        return;
    for (int64_t i = 0; i < rank; i++)
        values[i] = is_wide ? ((const int64_t *)*array)[i] : ((const int *)*array)[i];
}

static void read_layout(struct library_call *call, struct fft *fft) {
    static const char *const names[2][3] = {{"inembed", "istride", "idist"},
                                            {"onembed", "ostride", "odist"}};
    fft->has_layout = *pointer_named(call, "inembed");
    if (fft->has_layout != (*pointer_named(call, "onembed") != 0) && !call->is_stopped)
        finding_fix(library_refuse(call, CUFFT_INVALID_VALUE,
                                   "is given a null pointer for %s, but not for %s",
                                   names[fft->has_layout][0], names[!fft->has_layout][0]),
                    "pass both arrays, or null for both if the data are packed");
    for (int side = 0; fft->has_layout && side < 2; side++) {
        const int64_t *stride = library_argument_named(call, names[side][1]);
        const int64_t *distance = library_argument_named(call, names[side][2]);
        read_array(call, names[side][0], fft->rank, fft->sides[side].embed);
        library_require_range(call, stride, 1, INT64_MAX);
        library_require_range(call, distance, 1, INT64_MAX);
        fft->sides[side].stride = *stride;
        fft->sides[side].distance = *distance;
    }
}

static void read_type(struct library_call *call, struct fft *fft, int64_t value) {
    static const struct {
        int value;
        enum data_type input, output;
    } types[] = {{0x29, DATA_C32, DATA_C32}, {0x2a, DATA_F32, DATA_C32},
                 {0x2c, DATA_C32, DATA_F32}, {0x69, DATA_C64, DATA_C64},
                 {0x6a, DATA_F64, DATA_C64}, {0x6c, DATA_C64, DATA_F64}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i].value == value) {
            fft->sides[FFT_INPUT].type = numbers_type(types[i].input);
            fft->sides[FFT_OUTPUT].type = numbers_type(types[i].output);
            return;
        }
    }
    if (!call->is_stopped)
        finding_fix(library_refuse(call, CUFFT_INVALID_TYPE,
                                   "is given type = %" PRId64 ", which is none of its choices",
                                   value),
                    "pass CUFFT_C2C, CUFFT_R2C, CUFFT_C2R, CUFFT_Z2Z, CUFFT_D2Z or CUFFT_Z2D");
}

static void read_data_types(struct library_call *call, struct fft *fft) {
    const struct make_typed_arguments *given = library_arguments(call);
    const struct value_type *input = fft->sides[FFT_INPUT].type = numbers_type(given->inputtype);
    const struct value_type *output = fft->sides[FFT_OUTPUT].type = numbers_type(given->outputtype);
    const struct value_type *inner = numbers_type(given->executiontype);
    const struct value_type *part = inner ? numbers_real_type(inner) : NULL;
    if (call->is_stopped)
        return;
    if (!input || !output || !part || numbers_real_type(input) != part ||
        numbers_real_type(output) != part || (input == part && output == part) ||
        part->size < sizeof(short)) {
        finding_fix(library_refuse(call, CUFFT_INVALID_TYPE, "is given types that do not match"),
                    "give inputtype, outputtype and executiontype one precision, and make at most "
                    "one of the first two real");
        return;
    }
    for (int64_t axis = 0; part->size < sizeof(float) && axis < fft->rank; axis++)
        if (fft->lengths[axis] & (fft->lengths[axis] - 1) && !call->is_stopped)
            finding_fix(library_refuse(call, CUFFT_NOT_SUPPORTED,
                                       "is given the length %" PRId64
                                       ", but a transform in %s needs a power of two",
                                       fft->lengths[axis], part->name),
                        "pad the data to a power of two, or transform them in single precision");
}

static void require_positive(struct library_call *call, const char *name, int64_t value) {
    if (value < 1 && !call->is_stopped)
        finding_fix(library_refuse(call, CUFFT_INVALID_SIZE,
                                   "is given %s = %" PRId64 ", which is out of range", name, value),
                    "pass 1 or more, and make no plan for empty data");
}

static void describe_plan(struct library_call *call) {
    static const char *const lengths[] = {"nx", "ny", "nz"};
    const struct plan *plan = call->object;
    struct fft *fft = memset(library_state(call), 0, sizeof *fft);
    const int64_t *rank = library_argument_named(call, "rank"), *length;
    const int64_t *batch = library_argument_named(call, "batch");
    const int64_t *type = library_argument_named(call, "type");
    if (type)
        read_type(call, fft, *type);
    if (call->row->constant & MAKES_PLAN && plan->fft.rank && !call->is_stopped) {
        struct finding *finding =
            library_refuse(call, CUFFT_INVALID_PLAN, "is given a plan that is made already");
        finding_note(finding, "it was made at %s", finding_place(finding, "plan", plan->made_at));
        finding_fix(finding, "get a new handle from cufftCreate for each plan");
    }
    if (rank && library_require_range(call, rank, 1, FFT_MOST_AXES)) {
        read_array(call, "n", fft->rank = *rank, fft->lengths);
        read_layout(call, fft);
    }
    while (!rank && fft->rank < FFT_MOST_AXES &&
           (length = library_argument_named(call, lengths[fft->rank])))
        fft->lengths[fft->rank++] = *length;
    /* cuFFT looks at no other length. */
    require_positive(call, rank ? "n[0]" : "nx", fft->lengths[0]);
    require_positive(call, "batch", fft->batch = batch ? *batch : 1);
    if (!type)
        read_data_types(call, fft);
    if (!(call->row->constant & NEW_PLAN))
        library_require_host(call, pointer_named(call, "workSize"), sizeof(size_t));
}

/* An H200 needs none where every axis fits one of its kernels, and else about the data's size. */
static uint64_t area_size_of(const struct fft *fft) {
    enum { LONGEST_IN_ONE_KERNEL = 32768 };
    const struct value_type *input = fft->sides[FFT_INPUT].type;
    bool is_real = input != fft->sides[FFT_OUTPUT].type, needs_area = false;
    uint64_t size = fft->batch * 2 * numbers_real_type(input)->size;
    for (int64_t axis = 0; axis < fft->rank; axis++) {
        needs_area |= fft->lengths[axis] > LONGEST_IN_ONE_KERNEL;
        size *= is_real && axis == fft->rank - 1 ? fft->lengths[axis] / 2 + 1 : fft->lengths[axis];
    }
    return needs_area ? size : 0;
}

static void apply_plan(struct library_call *call) {
    const struct fft *fft = library_state(call);
    const POINTER *size = pointer_named(call, "workSize");
    struct plan *plan = call->row->constant & NEW_PLAN
                            ? library_create(call, call->words, &plan_kind)
                        : call->row->constant & MAKES_PLAN ? call->object
                                                           : NULL;
    uint64_t area_size = backend->is_virtual ? area_size_of(fft)
                         : size              ? *(const size_t *)*size
                                             : 0;
    if (size)
        library_answer(call, size, &area_size, sizeof area_size);
    if (plan) {
        plan->fft = *fft;
        plan->made_at = library_work_site(&call->work);
        plan->area_size = area_size;
    }
}

/* ---- Settings ---- */

void plan_require_made(struct library_call *call) {
    const struct plan *plan = call->object;
    if (!plan->fft.rank)
        finding_fix(
            library_refuse(call, CUFFT_INVALID_PLAN, "is given a handle that holds no plan yet"),
            "after cufftCreate, call cufftMakePlanMany or the like, and check that it succeeded");
}

static void apply_get_size(struct library_call *call) {
    const struct plan *plan = call->object;
    library_answer(call, pointer_named(call, "workSize"), &plan->area_size, sizeof(size_t));
}

/* A card's plan may now need less. */
static void apply_policy(struct library_call *call) {
    struct plan *plan = call->object;
    plan->area_size = 0;
    if (*pointer_named(call, "workSize"))
        apply_get_size(call);
}

static void apply_set_area(struct library_call *call) {
    ((struct plan *)call->object)->area = call->words[1];
}

static void apply_automatic(struct library_call *call) {
    struct plan *plan = call->object;
    if (!plan->fft.rank)
        plan->lacks_own_area = !call->words[1];
}

static void describe_property(struct library_call *call) {
    const struct plan *plan = call->object;
    const struct property_arguments *given = library_arguments(call);
    if (library_require_range(call, &given->property, 1, COUNT_OF(plan->properties)) &&
        plan->fft.rank && !pointer_named(call, "returnPtrValue"))
        finding_fix(
            library_refuse(call, CUFFT_NOT_SUPPORTED, "is given a plan that is made already"),
            "set its properties after cufftCreate, and before making the plan");
}

static void apply_property(struct library_call *call) {
    int64_t *property = &((struct plan *)call->object)->properties[call->words[1] - 1];
    const POINTER *answer = pointer_named(call, "returnPtrValue");
    const int64_t *value = library_argument_named(call, "inputValueInt");
    if (answer)
        library_answer(call, answer, property, sizeof *property);
    else
        *property = value ? *value : 0;
}

/* Cleaning up often destroys a handle that was never made. cuFFT lets CUFFT_PLAN_NULL pass. */
static void describe_destroy(struct library_call *call) {
    const struct plan_arguments *given = library_arguments(call);
    if (given->plan != -1 && !library_find(call, &given->plan, &plan_kind) && call->refusal &&
        !given->plan)
        call->refusal->severity = FINDING_ERROR_IF_PROGRAM_FAILS;
}

static void apply_destroy(struct library_call *call) {
    library_destroy(call, &plan_kind);
}

static void describe_opaque(struct library_call *call) {
    if (backend->is_virtual)
        library_unsupported(call, "%s", call->work.name);
    else
        library_forget(call->words[0], &plan_kind);
}

#define PLAN(name, signature, kind, row_flags, what)                                           \
    {                                                                                          \
        name, NULL, signature, kind, describe_plan, .apply = apply_plan, .flags = (row_flags), \
                                                    .constant = (what)                         \
    }
#define PLANS(suffix, form)                                                                   \
    PLAN("cufftPlan" suffix, plan_##form##_signature, &plan_kind, LIBRARY_CREATES, NEW_PLAN), \
        PLAN("cufftMakePlan" suffix, make_##form##_signature, &plan_kind, 0, MAKES_PLAN),     \
        PLAN("cufftGetSize" suffix, make_##form##_signature, &plan_kind, 0, 0),               \
        PLAN("cufftEstimate" suffix, estimate_##form##_signature, NULL, 0, 0)
#define PROPERTY(name, signature)                                                           \
    {                                                                                       \
        name, NULL, signature, &plan_kind, describe_property, .apply = apply_property,      \
                                                              .flags = LIBRARY_VIRTUAL_ONLY \
    }

static const struct library_row rows[] = {
    {"cufftCreate", NULL, create_signature, &plan_kind, .apply = library_apply_create,
     .flags = LIBRARY_CREATES},
    {"cufftDestroy", NULL, plan_signature, .describe = describe_destroy, .apply = apply_destroy,
     .flags = LIBRARY_ALWAYS_FOLLOWED},
    PLANS("1d", 1d),
    PLANS("2d", 2d),
    PLANS("3d", 3d),
    PLANS("Many", many),
    PLAN("cufftMakePlanMany64", make_64_signature, &plan_kind, 0, MAKES_PLAN | WIDE_ARRAYS),
    PLAN("cufftGetSizeMany64", make_64_signature, &plan_kind, 0, WIDE_ARRAYS),
    PLAN("cufftXtMakePlanMany", make_typed_signature, &plan_kind, 0, MAKES_PLAN | WIDE_ARRAYS),
    PLAN("cufftXtGetSizeMany", make_typed_signature, &plan_kind, 0, WIDE_ARRAYS),
    {"cufftGetSize", NULL, size_signature, &plan_kind, plan_require_made, .apply = apply_get_size},
    {"cufftSetStream", NULL, stream_signature, &plan_kind, .apply = library_apply_set_stream},
    {"cufftSetWorkArea", NULL, area_signature, &plan_kind, .apply = apply_set_area},
    {"cufftSetAutoAllocation", NULL, automatic_signature, &plan_kind, .apply = apply_automatic},
    {"cufftXtSetWorkAreaPolicy", NULL, policy_signature, &plan_kind, plan_require_made,
     .apply = apply_policy},
    PROPERTY("cufftSetPlanPropertyInt64", set_property_signature),
    PROPERTY("cufftGetPlanPropertyInt64", get_property_signature),
    PROPERTY("cufftResetPlanProperty", property_signature),
    /* After these, what a plan touches is unknown. */
    {"cufftXtSetGPUs", NULL, devices_signature, .describe = describe_opaque,
     .flags = LIBRARY_UNCOVERED},
    {"cufftXtSetWorkArea", NULL, area_signature, .describe = describe_opaque,
     .flags = LIBRARY_UNCOVERED},
    {"cufftXtSetCallback", NULL, callback_signature, .describe = describe_opaque,
     .flags = LIBRARY_UNCOVERED},
    {"cufftXtSetJITCallback", NULL, linked_callback_signature, .describe = describe_opaque,
     .flags = LIBRARY_UNCOVERED},
    VERSION_ROWS("cufft"),
    {0},
};

const struct library cufft_library = {
    .name = "cuFFT",
    .file = "libcufft",
    .tables = (const struct library_row *const[]){rows, cufft_execution_rows, NULL},
    .statuses = (const struct library_status[]){{1, "CUFFT_INVALID_PLAN"},
                                                {2, "CUFFT_ALLOC_FAILED"},
                                                {3, "CUFFT_INVALID_TYPE"},
                                                {4, "CUFFT_INVALID_VALUE"},
                                                {5, "CUFFT_INTERNAL_ERROR"},
                                                {6, "CUFFT_EXEC_FAILED"},
                                                {7, "CUFFT_SETUP_FAILED"},
                                                {8, "CUFFT_INVALID_SIZE"},
                                                {13, "CUFFT_NO_WORKSPACE"},
                                                {16, "CUFFT_NOT_SUPPORTED"},
                                                {0}},
    .not_initialized = CUFFT_SETUP_FAILED,
    .invalid_value = CUFFT_INVALID_VALUE,
    .not_supported = CUFFT_NOT_SUPPORTED,
    .execution_failed = CUFFT_EXEC_FAILED,
    .version = {12, 0, 0, .major_unit = 1000},
};
