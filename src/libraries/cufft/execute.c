/* Executing cuFFT's plans: what they touch, and the mistakes that cuFFT itself lets pass. */
#include "api/backend.h"
#include "base/settings.h"
#include "base/text.h"
#include "checks/library/operands.h"
#include "checks/wording/wording.h"
#include "libraries/cufft/compute.h"
#include "libraries/numbers.h"

#include <inttypes.h>
#include <string.h>

SIGNATURE(complex_data, OPTION plan; POINTER idata, odata; OPTION direction);
SIGNATURE(real_data, OPTION plan; POINTER idata, odata);
SIGNATURE(any_data, OPTION plan; POINTER input, output; OPTION direction);

struct execution {
    struct fft_job job;
    POINTER area;
};

static const char *const distance_names[] = {"idist", "odist"};

/* False if cuFFT has accepted a plan that stands for no array, or for one beyond any memory. */
static bool lay_out(const struct fft *fft, enum fft_side side, bool is_in_place,
                    struct fft_array *array) {
    const struct value_type *type = fft->sides[side].type;
    bool is_real = type != fft->sides[!side].type, overflows = false;
    int64_t stride = fft->has_layout ? fft->sides[side].stride : 1;
    int64_t bytes = 2 * sizeof(double complex); /* Bounds what computing one transform takes. */
    *array = (struct fft_array){type, {1, 1, 1, fft->batch}};
    for (int64_t axis = 0; axis < fft->rank; axis++) {
        int64_t length = fft->lengths[fft->rank - 1 - axis], room = length, half = length / 2 + 1;
        if (length < 1)
            return false;
        if (is_real && !axis && numbers_is_complex(type))
            length = room = half;
        else if (is_real && !axis && is_in_place)
            overflows |= __builtin_mul_overflow(half, 2, &room);
        if (fft->has_layout && axis < fft->rank - 1)
            room = fft->sides[side].embed[fft->rank - 1 - axis];
        overflows |= __builtin_mul_overflow(bytes, length, &bytes);
        array->shape[axis] = length;
        array->strides[axis] = stride;
        overflows |= room < 1 || __builtin_mul_overflow(stride, room, &stride);
    }
    array->strides[FFT_MOST_AXES] = fft->has_layout ? fft->sides[side].distance : stride;
    return !overflows;
}

static const char *type_name(const struct fft *fft) {
    static const char *const names[2][3] = {{"R2C", "C2R", "C2C"}, {"D2Z", "Z2D", "Z2Z"}};
    const struct value_type *input = fft->sides[FFT_INPUT].type;
    size_t size = numbers_real_type(input)->size;
    int form = numbers_is_complex(input) + (input == fft->sides[FFT_OUTPUT].type);
    return size < sizeof(float) ? NULL : names[size == sizeof(double)][form];
}

static struct finding *begin_warning(struct library_call *call, const char *subject) {
    const struct plan *plan = call->object;
    struct finding *finding = library_finding(&call->work, FINDING_KERNEL_ARGUMENTS, subject);
    finding->severity = FINDING_WARNING;
    finding_note(finding, "the plan was made at %s", finding_place(finding, "plan", plan->made_at));
    return finding;
}

static void check_type(struct library_call *call, const struct fft *fft) {
    const char *planned = type_name(fft), *called = call->work.name + strlen("cufftExec");
    if (call->row->signature == any_data_signature || !planned || !strcmp(planned, called))
        return;
    struct finding *finding = begin_warning(call, "type");
    finding_title(finding, "%s is given a plan of the type CUFFT_%s", call->work.name, planned);
    finding_note(finding, "cuFFT follows the plan, and so takes idata as %s and odata as %s",
                 fft->sides[FFT_INPUT].type->name, fft->sides[FFT_OUTPUT].type->name);
    finding_fix(finding, "make the plan with CUFFT_%s, or call cufftExec%s", called, planned);
    finding_send(finding);
}

/* Only where a step along one axis is some steps along another. */
static void check_overlap(struct library_call *call, const struct fft_array *output) {
    const int64_t *shape = output->shape, *strides = output->strides;
    for (int outer = 1; outer <= FFT_MOST_AXES; outer++) {
        for (int inner = 0; inner < outer && shape[outer] > 1; inner++) {
            if (shape[inner] < 2 || strides[outer] % strides[inner] ||
                strides[outer] / strides[inner] >= shape[inner])
                continue;
            const char *name = outer == FFT_MOST_AXES ? "odist" : "onembed";
            struct finding *finding = begin_warning(call, "overlap");
            finding_title(finding, "%s writes results on top of each other, since %s is too small",
                          call->work.name, name);
            finding_note(finding,
                         "an axis of the output has %" PRId64 " elements that lie %" PRId64
                         " apart, but %s starts the next after %" PRId64,
                         shape[inner], strides[inner], name, strides[outer]);
            finding_fix(finding, "make %s leave room for all %" PRId64, name, shape[inner]);
            finding_send(finding);
            return;
        }
    }
}

static void require_direction(struct library_call *call, const struct fft *fft, int64_t direction) {
    bool only_forward = !numbers_is_complex(fft->sides[FFT_INPUT].type);
    bool only_inverse = !numbers_is_complex(fft->sides[FFT_OUTPUT].type);
    if (call->is_stopped || (direction == FFT_FORWARD && !only_inverse) ||
        (direction == FFT_INVERSE && !only_forward))
        return;
    if (call->row->signature == real_data_signature)
        finding_fix(library_refuse(call, CUFFT_INVALID_VALUE,
                                   "is given a plan for the %s direction",
                                   only_forward ? "forward" : "inverse"),
                    "make one plan for each direction");
    else
        finding_fix(library_refuse(call, CUFFT_INVALID_VALUE,
                                   "is given direction = %" PRId64 ", which its plan does not have",
                                   direction),
                    "pass %s",
                    only_forward   ? "CUFFT_FORWARD"
                    : only_inverse ? "CUFFT_INVERSE"
                                   : "CUFFT_FORWARD or CUFFT_INVERSE");
}

static void require_pointers(struct library_call *call, const struct fft *fft) {
    uint32_t alignment = 2 * numbers_real_type(fft->sides[FFT_INPUT].type)->size;
    for (const POINTER *data = &call->words[1]; data <= &call->words[2]; data++) {
        if (call->is_stopped || !(*data & (alignment - 1)))
            continue;
        struct finding *finding = library_refuse(
            call, CUFFT_INVALID_VALUE, "is given an address for %s that is not a multiple of %u",
            library_name_of(call, data), alignment);
        finding->kind = FINDING_MISALIGNED;
        finding_note(finding,
                     "it is 0x%" PRIx64 ", and even real data need a complex number's alignment",
                     *data);
        finding_fix(finding,
                    "start it at an even count of reals, or copy it to an array of its own");
    }
    if (!call->words[2] && !call->is_stopped)
        finding_fix(library_refuse(call, CUFFT_EXEC_FAILED, "is given a null pointer for %s",
                                   library_name_of(call, &call->words[2])),
                    "allocate it first; to transform in place, pass the input twice");
}

static void describe_area(struct library_call *call, struct execution *execution) {
    const struct plan *plan = call->object;
    execution->area = plan->area;
    if (plan->area_size && plan->area) {
        library_array(call, &execution->area, WRITE | PARTLY, TYPE_OF(U8), (int64_t)plan->area_size)
            ->name = "workArea";
    } else if (plan->area_size && plan->lacks_own_area && !call->is_stopped) {
        struct finding *finding =
            library_refuse(call, CUFFT_NO_WORKSPACE, "is given a plan that has no work area");
        finding_note(finding, "it was made at %s with automatic allocation off",
                     finding_place(finding, "plan", plan->made_at));
        finding_fix(finding, "allocate the workSize bytes that the plan asked for, and pass them "
                             "to cufftSetWorkArea");
    }
}

/* Says how the plan comes to its size, if the array is too small. */
static const char *explain_size(struct arena *arena, const struct library_work *work,
                                const struct library_operand *operand) {
    const struct library_call *call = (const struct library_call *)work;
    const struct fft_job *job = (const struct fft_job *)call->state;
    enum fft_side side = operand->slot == &call->words[1] ? FFT_INPUT : FFT_OUTPUT;
    const struct fft_array *array = &job->arrays[side], *other = &job->arrays[!side];
    const int64_t *shape = array->shape;
    struct text text = {0};
    text_format(&text, "the plan has %" PRId64 " transform%s, each with ", shape[FFT_MOST_AXES],
                wording_plural(shape[FFT_MOST_AXES]));
    for (int axis = FFT_MOST_AXES - 1; axis > 0; axis--)
        if (array->strides[axis])
            text_format(&text, "%" PRId64 " by ", shape[axis]);
    text_format(&text, "%" PRId64 " %s elements of %s", shape[0], array->type->name, operand->name);
    if (shape[FFT_MOST_AXES] > 1)
        text_format(&text, ", and %s is %" PRId64, distance_names[side],
                    array->strides[FFT_MOST_AXES]);
    if (array->type != other->type && numbers_is_complex(array->type))
        text_format(&text, "; %" PRId64 " reals have %" PRId64 " / 2 + 1 complex coefficients",
                    other->shape[0], other->shape[0]);
    if (array->type != other->type && call->words[1] == call->words[2])
        text_add(&text, "; in place, each row of reals needs padding to hold its coefficients");
    const char *note = arena_string(arena, text.bytes);
    text_free(&text);
    return note;
}

static void describe_array(struct library_call *call, const POINTER *slot, unsigned access,
                           const struct fft_array *array) {
    struct library_operand *operand =
        library_array(call, slot, access, array->type, array->shape[0]);
    operand->strides[0] = array->strides[0];
    operand->explain_size = explain_size;
    for (int axis = 1; axis <= FFT_MOST_AXES; axis++)
        if (array->shape[axis] > 1)
            library_repeat(call, operand, array->shape[axis], &array->strides[axis]);
}

static void describe_execution(struct library_call *call) {
    const struct complex_data_arguments *given = library_arguments(call);
    const struct fft *fft = &((const struct plan *)call->object)->fft;
    struct execution *execution = library_state(call);
    struct fft_job *job = &execution->job;
    struct fft_array *input = &job->arrays[FFT_INPUT], *output = &job->arrays[FFT_OUTPUT];
    int64_t direction = call->row->constant ? (int64_t)call->row->constant : given->direction;
    bool is_in_place = given->idata == given->odata;
    plan_require_made(call);
    if (call->is_stopped)
        return;
    require_direction(call, fft, direction);
    require_pointers(call, fft);
    if (!lay_out(fft, FFT_INPUT, is_in_place, input) ||
        !lay_out(fft, FFT_OUTPUT, is_in_place, output))
        library_unsupported(call, "a cuFFT plan whose lengths are below 1, or overflow");
    const char *why_not = backend->is_virtual ? fft_load() : NULL;
    if (why_not)
        library_unsupported(call, "%s, because its transforms cannot be loaded: %s",
                            call->work.name, why_not);
    if (call->is_stopped)
        return;
    job->is_inverse = direction == FFT_INVERSE;
    job->overwrites_input =
        !numbers_is_complex(output->type) && (input->shape[1] > 1 || input->shape[2] > 1);
    describe_array(call, &given->idata, job->overwrites_input ? UPDATE : READ, input);
    describe_array(call, &given->odata, WRITE, output);
    describe_area(call, execution);
    if (!call->is_stopped && settings_get()->checks & CHECK_API) {
        check_type(call, fft);
        check_overlap(call, output);
    }
}

static void compute_execution(struct library_run *run) {
    struct library_call *call = library_call_of(run);
    const struct complex_data_arguments *given = library_arguments(call);
    const struct execution *execution = library_state(call);
    fft_compute(run, &execution->job, library_host(run, &given->idata),
                library_host(run, &given->odata));
}

#define EXECUTE(name, signature, direction)                                       \
    {                                                                             \
        name, NULL, signature, &plan_kind, describe_execution, compute_execution, \
            .constant = (direction)                                               \
    }

const struct library_row cufft_execution_rows[] = {
    EXECUTE("cufftExec{C2C,Z2Z}", complex_data_signature, 0),
    EXECUTE("cufftExec{R2C,D2Z}", real_data_signature, FFT_FORWARD),
    EXECUTE("cufftExec{C2R,Z2D}", real_data_signature, FFT_INVERSE),
    EXECUTE("cufftXtExec", any_data_signature, 0),
    {0},
};
