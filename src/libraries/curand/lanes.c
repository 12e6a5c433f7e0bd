#include "libraries/curand/lanes.h"

#include "base/heap.h"
#include "libraries/curand/poisson.h"

#include <math.h>
#include <string.h>

enum { PHILOX_TURN = 4, SEED_STEP = 3133713 };

struct lane {
    union engine engine;
    bool is_ready;
    bool has_spare; /* Large Poisson values use the halves of a normal pair in two turns. */
    float spare;
};

struct lanes {
    struct lanes_layout layout;
    uint64_t seed, offset;
    union engine last_start; /* Of the lane that was set up last, */
    uint32_t after_last;     /* and the lane whose start is one subsequence on; or 0. */
    struct lane lanes[];
};

static unsigned items_per_turn(enum engine_kind engine) {
    return engine == ENGINE_PHILOX ? PHILOX_TURN : 1;
}

struct lanes *lanes_create(struct lanes_layout layout, uint64_t seed, uint64_t offset) {
    struct lanes *lanes = heap_allocate(sizeof *lanes + layout.count * sizeof(struct lane));
    lanes->layout = layout;
    lanes->seed = seed;
    lanes->offset = offset;
    return lanes;
}

static void set_up(struct lanes *lanes, uint32_t index) {
    const struct lanes_layout *layout = &lanes->layout;
    uint64_t first_turn = lanes->offset / items_per_turn(layout->engine);
    uint32_t first = first_turn % layout->count;
    union engine engine = lanes->last_start;
    if (index && index == lanes->after_last && index != first && !layout->is_seeded) {
        engine_skip_subsequences(layout->engine, &engine, 1);
    } else {
        uint64_t seed = lanes->seed + (layout->is_seeded ? (uint64_t)index * SEED_STEP : 0);
        engine = engine_seed(layout->engine, seed);
        engine_skip_subsequences(layout->engine, &engine, layout->is_seeded ? 0 : index);
        engine_skip(layout->engine, &engine, first_turn / layout->count + (index < first));
    }
    lanes->last_start = engine;
    lanes->after_last = index + 1;
    lanes->lanes[index] = (struct lane){.engine = engine, .is_ready = true};
}

/* ---- From words to values ---- */

/* One turn's supply of words. */
struct word_source {
    enum engine_kind kind;
    union engine engine;
    uint32_t block[PHILOX_TURN];
    unsigned used;
};

/* MRG32k3a's values fall short of 32 bits, and cuRAND stretches them by these. */
#define MRG_TO_BITS 1.000000048662
#define MRG_TO_UNIT 2.3283065498378288e-10

static uint32_t next_bits(struct word_source *source) {
    if (source->kind == ENGINE_XORWOW)
        return engine_next_xorwow(&source->engine);
    if (source->kind == ENGINE_MRG)
        return (uint32_t)(uint64_t)(engine_next_mrg(&source->engine) * MRG_TO_BITS);
    if (source->used % PHILOX_TURN == 0)
        engine_next_philox(&source->engine, source->block);
    return source->block[source->used++ % PHILOX_TURN];
}

/* Above 0, and at most 1. */
static double next_uniform(struct word_source *source, bool is_wide) {
    if (source->kind == ENGINE_MRG) {
        double uniform = engine_next_mrg(&source->engine) * MRG_TO_UNIT;
        return is_wide ? uniform : (float)uniform;
    }
    uint64_t bits = next_bits(source);
    if (!is_wide)
        return (float)bits * 0x1p-32F + 0x1p-33F;
    bits ^= (uint64_t)next_bits(source) << 21;
    return (double)bits * 0x1p-53 + 0x1p-54;
}

/* Box and Muller's transform. */
static void next_normals(struct word_source *source, bool is_wide, double pair[2]) {
    double uniform = next_uniform(source, is_wide);
    double angle = next_uniform(source, is_wide) * (2 * M_PI);
    if (is_wide) {
        double radius = sqrt(-2 * log(uniform));
        pair[0] = radius * sin(angle);
        pair[1] = radius * cos(angle);
    } else {
        float radius = sqrtf(-2 * logf((float)uniform));
        pair[0] = radius * sinf((float)angle);
        pair[1] = radius * cosf((float)angle);
    }
}

static bool is_normal(const struct draw *draw) {
    return draw->kind == DRAW_NORMAL || draw->kind == DRAW_LOG_NORMAL;
}

bool lanes_draw_pairs(enum engine_kind engine, const struct draw *draw) {
    return engine != ENGINE_PHILOX && is_normal(draw);
}

static void draw_turn(struct word_source *source, struct lane *lane, const struct draw *draw,
                      const struct poisson_table *table, double *values, unsigned count) {
    bool is_large_poisson = draw->kind == DRAW_POISSON && !table->length;
    if (is_large_poisson && count == 1) {
        if (lane->has_spare)
            values[0] = lane->spare;
        else
            next_normals(source, false, values);
        lane->spare = (float)values[1];
        lane->has_spare = !lane->has_spare;
    } else if (is_large_poisson || is_normal(draw)) {
        for (unsigned i = 0; i < count; i += 2)
            next_normals(source, draw->is_wide, values + i);
    } else {
        for (unsigned i = 0; i < count; i++)
            values[i] = draw->kind == DRAW_UNIFORM ? next_uniform(source, draw->is_wide)
                        : draw->kind == DRAW_BITS  ? next_bits(source)
                                                   : poisson_draw(table, next_bits(source));
    }
    for (unsigned i = 0; is_large_poisson && i < count; i++)
        values[i] = sqrt(draw->mean) * values[i] + draw->mean + 0.5;
}

/* The program's pointer may be misaligned. */
static void store(const struct draw *draw, void *values, uint64_t index, double value) {
    if (is_normal(draw))
        value = draw->mean + draw->deviation * value;
    if (draw->kind == DRAW_LOG_NORMAL)
        value = draw->is_wide ? exp(value) : expf((float)value);
    char *to = (char *)values + index * (draw->is_wide ? sizeof(double) : sizeof(float));
    if (draw->is_wide)
        memcpy(to, &value, sizeof value);
    else if (draw->kind == DRAW_BITS || draw->kind == DRAW_POISSON)
        memcpy(to, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
    else
        memcpy(to, &(float){(float)value}, sizeof(float));
}

/* ---- Turns ---- */

uint64_t lanes_advance(enum engine_kind engine, const struct draw *draw, uint64_t count,
                       uint64_t *item) {
    uint64_t items = lanes_draw_pairs(engine, draw) ? count / 2 : count;
    uint64_t turns = (*item % items_per_turn(engine) + items) / items_per_turn(engine);
    *item += items;
    return turns;
}

void lanes_fill(struct lanes *lanes, const struct draw *draw, uint64_t item, void *values,
                uint64_t count) {
    enum engine_kind kind = lanes->layout.engine;
    struct arena arena = {0};
    struct poisson_table table = {0};
    if (draw->kind == DRAW_POISSON && draw->mean < POISSON_TABLE_LIMIT)
        table = poisson_make_table(&arena, draw->mean);
    unsigned turn_size = lanes_draw_pairs(kind, draw) ? 2 : items_per_turn(kind);
    unsigned slot = item % items_per_turn(kind);
    uint32_t index = item / items_per_turn(kind) % lanes->layout.count;
    for (uint64_t done = 0; done < count; slot = 0) {
        struct lane *lane = &lanes->lanes[index];
        if (!lane->is_ready)
            set_up(lanes, index);
        struct word_source source = {.kind = kind, .engine = lane->engine};
        double turn[PHILOX_TURN] = {0};
        draw_turn(&source, lane, draw, &table, turn, turn_size);
        for (; slot < turn_size && done < count; slot++)
            store(draw, values, done++, turn[slot]);
        /* The next call draws an unfinished turn again, in its own way. */
        if (slot == turn_size)
            lane->engine = source.engine;
        index = index + 1 == lanes->layout.count ? 0 : index + 1;
    }
    arena_free(&arena);
}
