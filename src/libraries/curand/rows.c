/* cuRAND's generators: making them, setting them, and drawing from them. */
#include "api/backend.h"
#include "checks/wording/wording.h"
#include "libraries/curand/generator.h"
#include "libraries/curand/poisson.h"
#include "libraries/numbers.h"

#include <inttypes.h>

SIGNATURE(create, POINTER generator; OPTION rng_type);
SIGNATURE(generator, POINTER generator);
SIGNATURE(stream, POINTER generator, stream);
SIGNATURE(seed, POINTER generator; WIDE seed);
SIGNATURE(offset, POINTER generator; WIDE offset);
SIGNATURE(ordering, POINTER generator; OPTION order);
SIGNATURE(dimensions, POINTER generator; OPTION num_dimensions);
SIGNATURE(plain, POINTER generator, outputPtr; WIDE num);
SIGNATURE(normal, POINTER generator, outputPtr; WIDE n; SINGLE mean, stddev);
SIGNATURE(wide_normal, POINTER generator, outputPtr; WIDE n; REAL mean, stddev);
SIGNATURE(poisson, POINTER generator, outputPtr; WIDE n; REAL lambda);

enum { MOST_DIMENSIONS = 20000 };

/* ---- Making ---- */

static void describe_create(struct library_call *call) {
    const struct create_arguments *given = library_arguments(call);
    const struct generator_type *type = generator_type_of(given->rng_type);
    if (!given->rng_type)
        library_unsupported(call, "CURAND_RNG_TEST");
    else if (!type)
        finding_fix(library_refuse(call, CURAND_TYPE_ERROR,
                                   "is given rng_type = %" PRId64 ", which is none of its choices",
                                   given->rng_type),
                    "pass a CURAND_RNG_ constant, such as CURAND_RNG_PSEUDO_DEFAULT");
    else if (type->is_borrowed && backend->is_virtual && !generator_borrow(call, call->work.name))
        library_unsupported(call, "%s unless NVIDIA's cuRAND is installed", type->name);
}

static void apply_create(struct library_call *call) {
    const struct create_arguments *given = library_arguments(call);
    const struct generator_type *type = generator_type_of(given->rng_type);
    struct generator *generator = library_create(call, &given->generator, &generator_kind);
    if (generator)
        *generator =
            (struct generator){.type = type,
                               .is_on_host = call->row->constant,
                               .ordering = type->is_quasi ? ORDERING_QUASI : ORDERING_DEFAULT,
                               .dimensions = 1};
}

static void describe_restart(struct library_call *call) {
    const struct generator *generator = call->object;
    if (generator->type->starts_once && generator->supply && !generator->is_on_host)
        library_unsupported(call, "%s on a %s generator that has given numbers", call->work.name,
                            generator->type->name);
}

static void apply_restart(struct library_call *call) {
    generator_restart(call->object);
}

static void apply_destroy(struct library_call *call) {
    generator_restart(call->object);
    library_apply_destroy(call);
}

/* ---- Settings ---- */

static void require_type(struct library_call *call, bool holds, const char *lack, const char *fix) {
    const struct generator *generator = call->object;
    if (!holds && !call->is_stopped)
        finding_fix(library_refuse(call, CURAND_TYPE_ERROR,
                                   "is given a generator of the type %s, which %s",
                                   generator->type->name, lack),
                    "%s", fix);
}

static void describe_seed(struct library_call *call) {
    const struct generator *generator = call->object;
    require_type(call, !generator->type->is_quasi, "has no seed",
                 "leave this call out; for other points, use curandSetGeneratorOffset");
    if (generator->seed != call->words[1])
        describe_restart(call);
}

static void apply_seed(struct library_call *call) {
    struct generator *generator = call->object;
    if (generator->seed != call->words[1])
        generator_restart(generator);
    generator->seed = call->words[1];
}

static void describe_offset(struct library_call *call) {
    const struct generator *generator = call->object;
    require_type(call, !generator->type->has_no_offset, "has no offset",
                 "leave this call out, or use CURAND_RNG_PSEUDO_PHILOX4_32_10");
}

static void apply_offset(struct library_call *call) {
    struct generator *generator = call->object;
    generator_restart(generator);
    generator->offset = generator->item = call->words[1];
}

static void describe_ordering(struct library_call *call) {
    const struct generator *generator = call->object;
    const struct generator_type *type = generator->type;
    int64_t order = ((const struct ordering_arguments *)library_arguments(call))->order;
    bool is_pseudo = order >= ORDERING_BEST && order <= ORDERING_DYNAMIC;
    bool needs_card =
        order == ORDERING_DYNAMIC || (order == ORDERING_BEST && type->is_best_for_card);
    bool is_valid = type->is_quasi ? order == ORDERING_QUASI
                                   : is_pseudo && type->lanes[order - ORDERING_BEST] &&
                                         !(needs_card && generator->is_on_host);
    if (is_valid && order != generator->ordering)
        describe_restart(call);
    if (is_valid)
        return;
    finding_fix(library_refuse(call, CURAND_OUT_OF_RANGE,
                               "is given order = %" PRId64 ", which %s does not have%s", order,
                               type->name, generator->is_on_host ? " on the host" : ""),
                "pass CURAND_ORDERING_%s_DEFAULT", type->is_quasi ? "QUASI" : "PSEUDO");
}

static void apply_ordering(struct library_call *call) {
    struct generator *generator = call->object;
    if (generator->ordering != call->words[1])
        generator_restart(generator);
    generator->ordering = call->words[1];
}

static void describe_dimensions(struct library_call *call) {
    const struct generator *generator = call->object;
    const struct dimensions_arguments *given = library_arguments(call);
    require_type(call, generator->type->is_quasi, "has no dimensions",
                 "leave this call out, or use CURAND_RNG_QUASI_SOBOL32");
    library_require_range(call, &given->num_dimensions, 1, MOST_DIMENSIONS);
}

static void apply_dimensions(struct library_call *call) {
    struct generator *generator = call->object;
    generator_restart(generator);
    generator->dimensions = call->words[1];
}

/* ---- Drawing ---- */

void curand_require_lambda(struct library_call *call, double lambda) {
    if (!(lambda > 0 && lambda <= POISSON_LIMIT) && !call->is_stopped)
        finding_fix(library_refuse(call, CURAND_OUT_OF_RANGE,
                                   "is given lambda = %g, which is out of range", lambda),
                    "pass a lambda above 0 and at most %d", POISSON_LIMIT);
}

static void require_multiple(struct library_call *call, const struct draw *draw, uint64_t count) {
    const struct generator *generator = call->object;
    const struct generator_type *type = generator->type;
    const char *name = library_name_of(call, &call->words[2]);
    uint64_t unit = generator->dimensions;
    if (!type->is_borrowed && lanes_draw_pairs(type->engine, draw))
        unit = 2;
    if (count % unit == 0 || call->is_stopped)
        return;
    struct finding *finding = library_refuse(
        call, CURAND_LENGTH_NOT_MULTIPLE,
        "is given %s = %" PRIu64 ", which is not a multiple of %" PRIu64, name, count, unit);
    if (type->is_quasi)
        finding_note(finding, "the generator has %" PRIu64 " dimensions", unit);
    else
        finding_note(finding, "%s makes normal values in pairs", type->name);
    finding_note(finding, "the call writes nothing");
    finding_fix(finding, "ask for %" PRIu64 " values, and give outputPtr room for them all",
                count - count % unit + unit);
}

static const struct value_type *type_of(const struct draw *draw) {
    if (draw->kind == DRAW_BITS || draw->kind == DRAW_POISSON)
        return draw->is_wide ? TYPE_OF(U64) : TYPE_OF(U32);
    return draw->is_wide ? TYPE_OF(F64) : TYPE_OF(F32);
}

/* A host generator needs no context or stream. */
static void draw_on_host(struct library_call *call, const struct draw *draw, uint64_t count) {
    const struct plain_arguments *given = library_arguments(call);
    size_t size;
    call->work.compute = NULL;
    if (__builtin_mul_overflow(count, type_of(draw)->size, &size))
        size = SIZE_MAX;
    if (count && backend->is_virtual && library_require_host(call, &given->outputPtr, size)) {
        generator_reserve(call, draw, count);
        generator_fill(call, (void *)given->outputPtr);
    } else if (call->refusal && allocation_at(given->outputPtr)) {
        finding_fix(call->refusal, "make the generator with curandCreateGenerator, or pass an "
                                   "array on the host");
    }
}

static void describe_draw(struct library_call *call) {
    const struct generator *generator = call->object;
    const struct wide_normal_arguments *given = library_arguments(call);
    struct draw draw = {.kind = call->row->constant, .is_wide = call->type == TYPE_OF(F64)};
    if (draw.kind == DRAW_BITS)
        require_type(call, !given->n || draw.is_wide == generator->type->is_wide,
                     draw.is_wide ? "makes 32 bits at a time" : "makes 64 bits at a time",
                     draw.is_wide ? "call curandGenerate for twice as many 32-bit values"
                                  : "call curandGenerateLongLong");
    else if (draw.kind != DRAW_UNIFORM)
        draw.mean = given->mean;
    if (draw.kind == DRAW_POISSON)
        curand_require_lambda(call, draw.mean);
    else if (draw.kind > DRAW_UNIFORM)
        draw.deviation = given->stddev;
    require_multiple(call, &draw, given->n);
    /* There a card's numbers are not those of the host generator that stands in for it. */
    if (backend->is_virtual && generator->type->is_wide && !generator->is_on_host &&
        generator->offset > UINT32_MAX)
        library_unsupported(call, "an offset beyond 32 bits for %s", generator->type->name);
    if (call->is_stopped)
        return;
    if (generator->is_on_host) {
        draw_on_host(call, &draw, given->n);
        return;
    }
    library_array(call, &given->outputPtr, WRITE, type_of(&draw),
                  given->n < 0 ? INT64_MAX : given->n);
    if (backend->is_virtual)
        generator_reserve(call, &draw, given->n);
}

static void compute_draw(struct library_run *run) {
    struct library_call *call = library_call_of(run);
    const struct plain_arguments *given = library_arguments(call);
    generator_fill(call, library_host(run, &given->outputPtr));
}

#define SETTING(name, signature, rule, change) \
    { name, NULL, signature##_signature, &generator_kind, .describe = (rule), .apply = (change) }
#define DRAW(name, types, signature, kind)                                                \
    {                                                                                     \
        name, types, signature##_signature, &generator_kind, describe_draw, compute_draw, \
            .constant = (kind)                                                            \
    }

static const struct library_row rows[] = {
    {"curandCreateGenerator", NULL, create_signature, &generator_kind, describe_create,
     .apply = apply_create, .flags = LIBRARY_CREATES | LIBRARY_ALWAYS_FOLLOWED},
    {"curandCreateGeneratorHost", NULL, create_signature, .describe = describe_create,
     .apply = apply_create, .flags = LIBRARY_ALWAYS_FOLLOWED, .constant = true},
    {"curandDestroyGenerator", NULL, generator_signature, &generator_kind, .apply = apply_destroy,
     .flags = LIBRARY_ALWAYS_FOLLOWED},
    {"curandSetStream", NULL, stream_signature, &generator_kind, .apply = library_apply_set_stream,
     .flags = LIBRARY_ALWAYS_FOLLOWED},
    SETTING("curandSetPseudoRandomGeneratorSeed", seed, describe_seed, apply_seed),
    SETTING("curandSetGeneratorOffset", offset, describe_offset, apply_offset),
    SETTING("curandSetGeneratorOrdering", ordering, describe_ordering, apply_ordering),
    SETTING("curandSetQuasiRandomGeneratorDimensions", dimensions, describe_dimensions,
            apply_dimensions),
    SETTING("curandGenerateSeeds", generator, describe_restart, apply_restart),
    DRAW("curandGenerate{,LongLong}", "SD", plain, DRAW_BITS),
    DRAW("curandGenerateUniform{,Double}", "SD", plain, DRAW_UNIFORM),
    DRAW("curandGenerateNormal", "S", normal, DRAW_NORMAL),
    DRAW("curandGenerateNormalDouble", "D", wide_normal, DRAW_NORMAL),
    DRAW("curandGenerateLogNormal", "S", normal, DRAW_LOG_NORMAL),
    DRAW("curandGenerateLogNormalDouble", "D", wide_normal, DRAW_LOG_NORMAL),
    DRAW("curandGeneratePoisson", "S", poisson, DRAW_POISSON),
    {0},
};

const struct library curand_library = {
    .name = "cuRAND",
    .file = "libcurand",
    .tables = (const struct library_row *const[]){rows, curand_distribution_rows, NULL},
    .statuses = (const struct library_status[]){{101, "CURAND_STATUS_NOT_INITIALIZED"},
                                                {102, "CURAND_STATUS_ALLOCATION_FAILED"},
                                                {103, "CURAND_STATUS_TYPE_ERROR"},
                                                {104, "CURAND_STATUS_OUT_OF_RANGE"},
                                                {105, "CURAND_STATUS_LENGTH_NOT_MULTIPLE"},
                                                {201, "CURAND_STATUS_LAUNCH_FAILURE"},
                                                {202, "CURAND_STATUS_PREEXISTING_FAILURE"},
                                                {203, "CURAND_STATUS_INITIALIZATION_FAILED"},
                                                {204, "CURAND_STATUS_ARCH_MISMATCH"},
                                                {999, "CURAND_STATUS_INTERNAL_ERROR"},
                                                {0}},
    .not_initialized = 203,
    .invalid_value = CURAND_OUT_OF_RANGE,
    .not_supported = CURAND_ARCH_MISMATCH,
    .execution_failed = CURAND_LAUNCH_FAILURE,
    .version = {10, 4, 0, .major_unit = 1000},
};
