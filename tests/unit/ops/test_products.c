/* mma's vector loop, on each instruction set, gives the general code's bits or declines. */
#include "exec/ops/warp/loops.h"

#include "base/heap.h"

#include <setjmp.h>

#include <cmocka.h>

enum { ROUNDS = 120 };

static const struct statement {
    const char *mnemonic;
    unsigned registers[4];
} statements[] = {
    {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", {4, 4, 2, 4}},
    {"mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16", {2, 4, 2, 2}},
    {"mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32", {4, 2, 1, 4}},
    {"mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", {4, 4, 2, 4}},
    {"mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32", {4, 2, 1, 4}},
    {"mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", {4, 4, 2, 4}},
    {"mma.sync.aligned.m16n8k16.row.col.f32.e5m2.e4m3.f32", {4, 2, 1, 4}},
    {"mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32", {4, 4, 2, 4}},
    {"mma.sync.aligned.m8n8k16.row.col.s32.u8.s8.s32", {2, 1, 1, 2}},
    {"mma.sync.aligned.m16n8k32.row.col.satfinite.s32.s8.u8.s32", {4, 4, 2, 4}},
    {"wmma.mma.sync.aligned.row.col.m16n16k16.f32.f16", {8, 8, 8, 4}},
    {"wmma.mma.sync.aligned.row.col.m8n32k16.f16.f32", {4, 8, 8, 8}},
    {"wmma.mma.sync.aligned.row.col.m32n8k16.f32.bf16.bf16.f32", {8, 8, 2, 8}},
    {"wmma.mma.sync.aligned.row.col.m16n16k8.f32.tf32.tf32.f32", {8, 4, 4, 8}},
};

static uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 32;
}

/* A register's elements have exponents a little below one that is chosen for the whole matrix. */
struct spread {
    uint32_t top, width, zeros;
    bool is_largest; /* Every fraction is all ones and every sign positive, so sums overflow. */
};

static uint32_t make_register(const struct fragment *fragment, struct spread spread,
                              uint64_t *state) {
    enum ptx_type type = fragment->type;
    if (!ptx_type_is_float(type))
        return next_random(state) | (spread.is_largest ? 0x7fff0000 : 0);
    unsigned exponent_bits = type == PTX_E4M3 ? 4 : type == PTX_F16 || type == PTX_E5M2 ? 5 : 8;
    unsigned fraction_bits = fragment->bits - 1 - exponent_bits;
    uint32_t bits = 0, top = spread.top >> (8 - exponent_bits);
    for (unsigned i = 0; i < fragment->per_register; i++) {
        uint32_t drop = next_random(state) % spread.width, random = next_random(state);
        uint32_t exponent = spread.is_largest ? top : top > drop ? top - drop : 0;
        uint32_t element =
            ((spread.is_largest ? UINT32_MAX : random) & ((1u << fraction_bits) - 1)) |
            exponent << fraction_bits |
            (spread.is_largest ? 0 : random >> 31 << (fragment->bits - 1));
        bits |= (next_random(state) % 8 < spread.zeros ? 0 : element) << i * fragment->bits;
    }
    return bits;
}

static struct spread choose_spread(unsigned round, uint64_t *state) {
    uint32_t reach = round % 3 ? 40 : 128;
    return (struct spread){.top = 128 - reach + next_random(state) % (2 * reach),
                           .width = 1 << next_random(state) % 7,
                           .zeros = round % 4 ? 0 : next_random(state) % 9,
                           .is_largest = round % 10 == 1};
}

/* Whether the loop took it. */
static bool check_round(const char *name, const struct ops_warp_operation *operation,
                        unsigned round) {
    static _Alignas(64) uint32_t given[OPS_MAX_WARP_VALUES][WARP_LANES], sums[8][WARP_LANES];
    static uint64_t wide[OPS_MAX_WARP_VALUES][WARP_LANES], expected[8][WARP_LANES];
    const struct product_form *form = operation->form;
    const uint32_t *sources[OPS_MAX_WARP_VALUES];
    uint32_t *results[8];
    uint64_t state = round;
    struct spread spread = {0};
    for (unsigned i = 0; i < operation->source_count; i++) {
        const struct fragment *fragment = i < form->first_b   ? &form->a
                                          : i < form->first_c ? &form->b
                                                              : &form->c;
        if (i == 0 || i == form->first_b || i == form->first_c)
            spread = choose_spread(round, &state);
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            wide[i][lane] = given[i][lane] = make_register(fragment, spread, &state);
        sources[i] = given[i];
    }
    for (unsigned i = 0; i < COUNT_OF(results); i++)
        results[i] = sums[i];
    operation->run(form, UINT32_MAX, (const uint64_t(*)[WARP_LANES])wide, expected, NULL);
    for (unsigned isa = OPS_BASELINE; isa <= ops_best_isa(); isa++) {
        if (!warp_loops_for(isa)->lane_product(&form->plan, sources, results, 0))
            return false;
        for (unsigned i = 0; i < operation->result_count; i++)
            for (unsigned lane = 0; lane < WARP_LANES; lane++)
                if (sums[i][lane] != expected[i][lane])
                    fail_msg("%s, round %u, set %u, register %u, lane %u: %#x, and not %#lx", name,
                             round, isa, i, lane, sums[i][lane], expected[i][lane]);
    }
    return true;
}

static struct ptx_module *parse(const struct statement *statement) {
    struct text text = {0};
    text_format(&text,
                ".version 8.8\n.target sm_90\n.address_size 64\n.entry k() {\n.reg .b32 r;\n%s",
                statement->mnemonic);
    for (unsigned operand = 0; operand < 4; operand++) {
        text_format(&text, "%s {r", operand ? "," : "");
        for (unsigned i = 1; i < statement->registers[operand]; i++)
            text_format(&text, ", r");
        text_format(&text, "}");
    }
    text_format(&text, ";\n}");
    struct ptx_error error;
    struct ptx_module *module = ptx_parse(text.bytes, text.length, &error);
    if (!module)
        fail_msg("%s: %s", statement->mnemonic, error.message);
    text_free(&text);
    return module;
}

static void loops_agree(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        struct ptx_module *module = parse(&statements[i]);
        struct ops_warp_operation operation;
        assert_true(
            ops_decode_warp(&module->arena, module->functions[0]->instructions, &operation));
        assert_non_null(operation.run_whole);
        unsigned taken = 0;
        for (unsigned round = 0; round < ROUNDS; round++)
            taken += check_round(statements[i].mnemonic, &operation, round);
        assert_in_range(taken, ROUNDS / 2, ROUNDS);
        ptx_module_free(module);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(loops_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
