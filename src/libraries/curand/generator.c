#include "libraries/curand/generator.h"

#include "base/heap.h"

/* The dynamic ordering differs between cards; these are an H200's lanes. */
static const struct generator_type types[] = {
    {"CURAND_RNG_PSEUDO_XORWOW", 101, ENGINE_XORWOW, .lanes = {4096, 4096, 4096, 4096, 2816}},
    {"CURAND_RNG_PSEUDO_MRG32K3A", 121, ENGINE_MRG, .lanes = {81920, 81920, 0, 4096, 270336}},
    {"CURAND_RNG_PSEUDO_PHILOX4_32_10", 161, ENGINE_PHILOX,
     .lanes = {65536, 65536, 0, 65536, 67584}},
    {"CURAND_RNG_PSEUDO_MTGP32", 141, .lanes = {1, 1, 0, 1, 1}, .is_borrowed = true,
     .has_no_offset = true, .starts_once = true},
    {"CURAND_RNG_PSEUDO_MT19937", 142, .lanes = {1, 1, 0, 1, 0}, .is_borrowed = true,
     .has_no_offset = true, .is_best_for_card = true},
    {"CURAND_RNG_QUASI_SOBOL32", 201, .is_borrowed = true, .is_quasi = true},
    {"CURAND_RNG_QUASI_SCRAMBLED_SOBOL32", 202, .is_borrowed = true, .is_quasi = true},
    {"CURAND_RNG_QUASI_SOBOL64", 203, .is_borrowed = true, .is_quasi = true, .is_wide = true},
    {"CURAND_RNG_QUASI_SCRAMBLED_SOBOL64", 204, .is_borrowed = true, .is_quasi = true,
     .is_wide = true},
};

const struct generator_type *generator_type_of(int64_t value) {
    bool is_default = value == 100 || value == 200;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].value == value + is_default)
            return &types[i];
    return NULL;
}

/* The numbers from one start of a generator. Queued and captured calls may outlive that. */
struct supply {
    atomic_uint references;
    struct lanes *lanes;
    void *borrowed; /* Or a host generator of NVIDIA's. */
    int (*destroy_borrowed)(void *generator);
};

static void release_supply(struct supply *supply) {
    if (!supply || --supply->references)
        return;
    if (supply->borrowed)
        supply->destroy_borrowed(supply->borrowed);
    free(supply->lanes);
    free(supply);
}

void generator_restart(struct generator *generator) {
    release_supply(generator->supply);
    generator->supply = NULL;
}

const struct library_kind generator_kind = {.name = "cuRAND generator",
                                            .maker = "curandCreateGenerator",
                                            .size = sizeof(struct generator),
                                            .status = CURAND_NOT_INITIALIZED,
                                            .stream_call = "curandSetStream",
                                            .is_handle = true};

/* A program that got the placeholder may still have a toolkit that the loader does not search. */
void *generator_borrow(const struct library_call *call, const char *symbol) {
    static const char *const files[] = {"libcurand.so", "/usr/local/cuda/lib64/libcurand.so.10"};
    int (*get_version)(int *) = library_original(call, "curandGetVersion");
    if (get_version && get_version(&(int){0}) == 0)
        return library_original(call, symbol);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if ((get_version = library_original_in(files[i], "curandGetVersion")) &&
            get_version(&(int){0}) == 0)
            return library_original_in(files[i], symbol);
    return NULL;
}

static void set(const struct library_call *call, const char *setter, void *borrowed,
                uint64_t value) {
    ((int (*)(void *, uint64_t))generator_borrow(call, setter))(borrowed, value);
}

/* A setting that the type lacks is refused, which does no harm. */
static void borrow(const struct library_call *call, const struct generator *generator,
                   struct supply *supply) {
    int (*create)(void **, int) = generator_borrow(call, "curandCreateGeneratorHost");
    supply->destroy_borrowed = generator_borrow(call, "curandDestroyGenerator");
    create(&supply->borrowed, generator->type->value);
    set(call, "curandSetPseudoRandomGeneratorSeed", supply->borrowed, generator->seed);
    set(call, "curandSetGeneratorOrdering", supply->borrowed, generator->ordering);
    set(call, "curandSetQuasiRandomGeneratorDimensions", supply->borrowed, generator->dimensions);
    set(call, "curandSetGeneratorOffset", supply->borrowed, generator->offset);
}

static void start(const struct library_call *call, struct generator *generator) {
    const struct generator_type *type = generator->type;
    struct supply *supply = generator->supply = HEAP_NEW(struct supply);
    supply->references = 1;
    /* Philox keeps its place within its very first turn. */
    if (generator->offset)
        generator->item = generator->offset;
    if (type->is_borrowed) {
        borrow(call, generator, supply);
        return;
    }
    struct lanes_layout layout = {type->engine, type->lanes[generator->ordering - ORDERING_BEST],
                                  generator->ordering == ORDERING_SEEDED};
    supply->lanes = lanes_create(layout, generator->seed, generator->offset);
}

struct reserved_values {
    struct supply *supply;
    struct draw draw;
    uint64_t item, count;
    void *draw_borrowed;
    void (*destroy_call)(struct library_work *work);
};

static void destroy_call(struct library_work *work) {
    const struct reserved_values *reservation = library_state((struct library_call *)work);
    release_supply(reservation->supply);
    reservation->destroy_call(work);
}

void generator_reserve(struct library_call *call, const struct draw *draw, uint64_t count) {
    struct generator *generator = call->object;
    const struct generator_type *type = generator->type;
    if (!generator->supply)
        start(call, generator);
    generator->supply->references++;
    *(struct reserved_values *)library_state(call) =
        (struct reserved_values){generator->supply,
                                 *draw,
                                 generator->item,
                                 count,
                                 type->is_borrowed ? generator_borrow(call, call->work.name) : NULL,
                                 call->work.destroy};
    call->work.destroy = destroy_call;
    generator->offset += type->is_borrowed
                             ? count / generator->dimensions
                             : lanes_advance(type->engine, draw, count, &generator->item);
}

void generator_fill(struct library_call *call, void *values) {
    const struct reserved_values *reserved = library_state(call);
    const struct supply *supply = reserved->supply;
    if (supply->lanes) {
        lanes_fill(supply->lanes, &reserved->draw, reserved->item, values, reserved->count);
        return;
    }
    uint64_t words[LIBRARY_MOST_PARAMETERS] = {(uintptr_t)supply->borrowed, (uintptr_t)values};
    for (size_t i = 2; i < COUNT_OF(words); i++)
        words[i] = call->words[i];
    library_forward_to(call, reserved->draw_borrowed, words);
}
