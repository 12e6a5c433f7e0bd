#include "libraries/curand/engines.h"

#include "base/heap.h"

#include <pthread.h>
#include <string.h>

/* Subsequences lie a power of two apart, and a jump over 2^n steps is the nth square of a step. */
enum { XORWOW_SUBSEQUENCE = 67, MRG_SUBSEQUENCE = 76, SUBSEQUENCE_BITS = 32 };

/* ---- xorwow ---- */

enum { XORWOW_WORDS = 5, XORWOW_BITS = XORWOW_WORDS * 32, XORWOW_INCREMENT = 362437 };

/* For each bit of the state, the state that it alone becomes. */
typedef uint32_t xorwow_jump[XORWOW_BITS][XORWOW_WORDS];
static xorwow_jump *xorwow_jumps;

uint32_t engine_next_xorwow(union engine *engine) {
    uint32_t *words = engine->xorwow.shifted, oldest = words[0] ^ words[0] >> 2, last = words[4];
    memmove(words, words + 1, (XORWOW_WORDS - 1) * sizeof *words);
    words[4] = last ^ last << 4 ^ oldest ^ oldest << 1;
    engine->xorwow.counter += XORWOW_INCREMENT;
    return words[4] + engine->xorwow.counter;
}

static void jump_xorwow(uint32_t *words, unsigned power) {
    uint32_t sum[XORWOW_WORDS] = {0};
    for (int word = 0; word < XORWOW_WORDS; word++)
        for (uint32_t rest = words[word]; rest; rest &= rest - 1)
            for (int i = 0; i < XORWOW_WORDS; i++)
                sum[i] ^= xorwow_jumps[power][word * 32 + __builtin_ctz(rest)][i];
    memcpy(words, sum, sizeof sum);
}

static void make_xorwow_jumps(void) {
    enum { POWERS = XORWOW_SUBSEQUENCE + SUBSEQUENCE_BITS };
    xorwow_jumps = HEAP_ARRAY(xorwow_jump, POWERS);
    for (int bit = 0; bit < XORWOW_BITS; bit++) {
        union engine unit = {0};
        unit.xorwow.shifted[bit / 32] = 1U << bit % 32;
        engine_next_xorwow(&unit);
        memcpy(xorwow_jumps[0][bit], unit.xorwow.shifted, sizeof unit.xorwow.shifted);
    }
    for (unsigned power = 1; power < POWERS; power++) {
        memcpy(xorwow_jumps[power], xorwow_jumps[power - 1], sizeof(xorwow_jump));
        for (int bit = 0; bit < XORWOW_BITS; bit++)
            jump_xorwow(xorwow_jumps[power][bit], power - 1);
    }
}

/* Marsaglia's starting values, each moved by a scrambled half of the seed. */
static union engine seed_xorwow(uint64_t seed) {
    uint32_t low = ((uint32_t)seed ^ 0xaad26b49) * 1099087573U;
    uint32_t high = ((uint32_t)(seed >> 32) ^ 0xf7dcefdd) * 2591861531U;
    return (union engine){.xorwow = {{123456789 + low, 362436069 ^ low, 521288629 + high,
                                      88675123 ^ high, 5783321 + low},
                                     6615241 + low + high}};
}

/* ---- MRG32k3a ---- */

#define FIRST_MODULUS 4294967087U
#define SECOND_MODULUS 4294944443U
enum { MRG_POWERS = MRG_SUBSEQUENCE + SUBSEQUENCE_BITS };

static const uint32_t moduli[2] = {FIRST_MODULUS, SECOND_MODULUS};
/* For each component, what each of its three values alone becomes. */
static uint32_t mrg_jumps[MRG_POWERS][2][3][3];

uint32_t engine_next_mrg(union engine *engine) {
    uint32_t *first = engine->mrg[0], *second = engine->mrg[1];
    uint32_t a = (1403580ULL * first[1] + 810728ULL * (FIRST_MODULUS - first[0])) % FIRST_MODULUS;
    uint32_t b =
        (527612ULL * second[2] + 1370589ULL * (SECOND_MODULUS - second[0])) % SECOND_MODULUS;
    *engine = (union engine){.mrg = {{first[1], first[2], a}, {second[1], second[2], b}}};
    return a > b ? a - b : a - b + FIRST_MODULUS;
}

static void jump_component(uint32_t *values, int component, unsigned power) {
    uint64_t sums[3] = {0};
    for (int from = 0; from < 3; from++)
        for (int to = 0; to < 3; to++)
            sums[to] +=
                (uint64_t)values[from] * mrg_jumps[power][component][from][to] % moduli[component];
    for (int to = 0; to < 3; to++)
        values[to] = sums[to] % moduli[component];
}

static void make_mrg_jumps(void) {
    for (int component = 0; component < 2; component++) {
        for (int from = 0; from < 3; from++) {
            union engine unit = {0};
            unit.mrg[component][from] = 1;
            engine_next_mrg(&unit);
            memcpy(mrg_jumps[0][component][from], unit.mrg[component], sizeof unit.mrg[0]);
        }
    }
    for (unsigned power = 1; power < MRG_POWERS; power++) {
        memcpy(mrg_jumps[power], mrg_jumps[power - 1], sizeof mrg_jumps[0]);
        for (int component = 0; component < 2; component++)
            for (int from = 0; from < 3; from++)
                jump_component(mrg_jumps[power][component][from], component, power - 1);
    }
}

/* L'Ecuyer's starting value, times the seed's scrambled halves in turn. */
static union engine seed_mrg(uint64_t seed) {
    uint64_t halves[2] = {(uint32_t)seed ^ 0x55555555, seed >> 32 ^ 0xaaaaaaaa};
    union engine engine;
    for (int i = 0; i < 6; i++)
        engine.mrg[i / 3][i % 3] = 12345 * (seed ? halves[i % 2] : 1) % moduli[i / 3];
    return engine;
}

/* ---- Philox ---- */

void engine_next_philox(union engine *engine, uint32_t words[4]) {
    uint64_t block = engine->philox.block++, subsequence = engine->philox.subsequence;
    uint32_t a = block, b = block >> 32, c = subsequence, d = subsequence >> 32;
    uint32_t low_key = engine->philox.key, high_key = engine->philox.key >> 32;
    for (int round = 0; round < 10; round++, low_key += 0x9e3779b9, high_key += 0xbb67ae85) {
        uint64_t first = 0xd2511f53ULL * a, second = 0xcd9e8d57ULL * c;
        a = second >> 32 ^ b ^ low_key;
        b = second;
        c = first >> 32 ^ d ^ high_key;
        d = first;
    }
    memcpy(words, (uint32_t[]){a, b, c, d}, 4 * sizeof *words);
}

/* ---- All three ---- */

union engine engine_seed(enum engine_kind kind, uint64_t seed) {
    return kind == ENGINE_XORWOW ? seed_xorwow(seed)
           : kind == ENGINE_MRG  ? seed_mrg(seed)
                                 : (union engine){.philox.key = seed};
}

static void jump(enum engine_kind kind, union engine *engine, uint64_t count, unsigned power) {
    static pthread_once_t made[2] = {PTHREAD_ONCE_INIT, PTHREAD_ONCE_INIT};
    pthread_once(&made[kind], kind == ENGINE_XORWOW ? make_xorwow_jumps : make_mrg_jumps);
    for (; count; count >>= 1, power++) {
        if (count & 1 && kind == ENGINE_XORWOW)
            jump_xorwow(engine->xorwow.shifted, power);
        for (int component = 0; count & 1 && kind == ENGINE_MRG && component < 2; component++)
            jump_component(engine->mrg[component], component, power);
    }
}

void engine_skip(enum engine_kind kind, union engine *engine, uint64_t steps) {
    if (kind == ENGINE_PHILOX)
        engine->philox.block += steps;
    else
        jump(kind, engine, steps, 0);
    if (kind == ENGINE_XORWOW)
        engine->xorwow.counter += XORWOW_INCREMENT * (uint32_t)steps;
}

void engine_skip_subsequences(enum engine_kind kind, union engine *engine, uint32_t count) {
    if (kind == ENGINE_PHILOX)
        engine->philox.subsequence += count;
    else
        jump(kind, engine, count, kind == ENGINE_XORWOW ? XORWOW_SUBSEQUENCE : MRG_SUBSEQUENCE);
}
