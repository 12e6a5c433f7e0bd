/* Warp operations at which every active warp is whole. Nobody has to be waited for, so they run on
 * the registers as they lie, for all the warps at once. */
#include "exec/run/access.h"
#include "exec/run/warp.h"

#include <string.h>

static bool are_whole(const struct block *block) {
    if (block->active.count % WARP_SIZE || block->active.first % WARP_SIZE)
        return false;
    if (block->active.solid)
        return true;
    FOR_WARP_STARTS (first, block)
        if (block->active.mask.warps[first / WARP_SIZE] != UINT32_MAX)
            return false;
    return true;
}

/* Whether the op's values from source `first` on are clean and have 4-byte lanes. */
static bool has_plain_values(const struct block *block, const struct op *op, unsigned first) {
    const struct value *values = block->frame->values;
    bool is_odd = false;
    for (unsigned i = first; i < op->source_count; i++)
        is_odd |= values[op_sources(op)[i]].wide || values[op_sources(op)[i]].tainted;
    for (unsigned i = 0; i < op->result_count; i++)
        is_odd |= values[op_results(op)[i]].wide;
    return !is_odd;
}

/* The slot's own lanes, to be overwritten a warp at a time. A source may be in them until then. */
static uint32_t *claim(struct block *block, uint32_t slot) {
    struct value *value = &block->frame->values[slot];
    value_set_lanes(block, slot,
                    slot_is_kept(block->frame, slot) ? value_lanes(block, value) : value->lanes,
                    ORIGIN_NONE);
    return value->lanes;
}

/* ---- Shuffles and votes ---- */

static void shuffle(struct block *block, const struct op *op) {
    struct value *amount = block_source(block, op, 2), *limit = block_source(block, op, 3);
    bool is_alike = amount->form == UNIFORM && limit->form == UNIFORM;
    const uint32_t *data = value_lanes(block, block_source(block, op, 1)),
                   *amounts = value_lanes(block, amount), *limits = value_lanes(block, limit);
    uint32_t *results = claim(block, op_results(op)[0]),
             *predicates = op->result_count > 1 ? claim(block, op_results(op)[1]) : NULL;
    enum warp_operation operation = op->sync.operation;
    uint32_t sources[WARP_SIZE], in_range[WARP_SIZE], given[WARP_SIZE];
    bool has_sources = false;
    FOR_WARP_STARTS (first, block) {
        for (int lane = 0; lane < WARP_SIZE && !has_sources; lane++)
            sources[lane] = shuffle_source(operation, lane, amounts[first + lane],
                                           limits[first + lane], &in_range[lane]);
        has_sources = is_alike;
        memcpy(given, data + first, sizeof given);
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            results[first + lane] = given[sources[lane]];
        if (predicates)
            memcpy(predicates + first, in_range, sizeof in_range);
    }
}

static void vote(struct block *block, const struct op *op) {
    const struct active *active = &block->active;
    enum warp_operation operation = op->sync.operation;
    struct mask ballots = active->mask;
    block->simd->select(&ballots, value_lanes(block, block_source(block, op, 1)),
                        active->vector_first, active->vector_end, true);
    uint32_t *results = claim(block, op_results(op)[0]);
    FOR_WARP_STARTS (first, block) {
        uint32_t ballot = ballots.warps[first / WARP_SIZE];
        uint32_t result = operation == WARP_BALLOT     ? ballot
                          : operation == WARP_VOTE_ANY ? ballot != 0
                          : operation == WARP_VOTE_ALL ? ballot == UINT32_MAX
                                                       : ballot == 0 || ballot == UINT32_MAX;
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            results[first + lane] = result;
    }
}

static bool exchange(struct block *block, const struct op *op) {
    const struct value *members = block_source(block, op, 0);
    if (op->sync.operation > WARP_BALLOT || !has_plain_values(block, op, 0) ||
        (uint32_t)value_get(block, members, block->active.first) != UINT32_MAX ||
        !value_is_shared_by_all(block, members))
        return false;
    NOTIFY(warps_meet, block, op);
    if (warp_op_shuffles(op))
        shuffle(block, op);
    else if (op->sync.operation != WARP_SYNC)
        vote(block, op);
    return true;
}

/* ---- Matrices ---- */

static bool multiply(struct block *block, const struct op *op) {
    const struct ops_warp_operation *unit = op->memory.unit;
    if (!has_plain_values(block, op, 0))
        return false;
    const uint32_t *sources[OPS_MAX_WARP_VALUES];
    uint32_t *results[OPS_MAX_WARP_VALUES];
    NOTIFY(warps_meet, block, op);
    for (unsigned i = 0; i < op->source_count; i++)
        sources[i] = value_lanes(block, block_source(block, op, i));
    for (unsigned i = 0; i < op->result_count; i++)
        results[i] = claim(block, op_results(op)[i]);
    FOR_WARP_STARTS (first, block)
        unit->run_whole(unit, sources, results, first);
    return true;
}

/* Only the lanes that give a row's address make the access. */
static bool read_rows(struct block *block, const struct op *op, struct exec_access *access) {
    struct active everyone = block->active;
    unsigned rows = 8 * op->memory.unit->matrix_count;
    if (rows < WARP_SIZE) {
        struct mask givers = everyone.mask;
        for (unsigned warp = 0; warp < MOST_WARPS; warp++)
            givers.warps[warp] &= (1u << rows) - 1;
        active_set(&block->active, block->shape, &givers);
    }
    bool is_valid = access_plan(block, op, FAULT_READ, access);
    if (is_valid) {
        NOTIFY(warps_meet, block, op);
        NOTIFY_SOME(access->object->read_watchers, read, block, access);
    }
    block->active = everyone;
    return is_valid;
}

static bool load_matrices(struct block *block, const struct op *op) {
    struct exec_access access;
    if (!has_plain_values(block, op, 1) || !read_rows(block, op, &access))
        return false;
    const uint8_t *memory = access.object->backing->host;
    for (unsigned i = 0; i < op->result_count; i++) {
        uint32_t *lanes = claim(block, op_results(op)[i]);
        FOR_WARP_STARTS (first, block) {
            for (unsigned row = 0; row < 8; row++)
                memcpy(lanes + first + 4 * row,
                       memory + access_offset(block, &access, first + 8 * i + row),
                       OPS_MATRIX_ROW_SIZE);
            if (op->memory.unit->transposes)
                ops_transpose_matrix(lanes + first, lanes + first);
        }
    }
    return true;
}

static bool plan_piece(struct block *block, const struct op *op, const struct ops_piece *piece,
                       struct exec_access *access) {
    const struct ops_fragment_load *load = op->memory.unit->fragment_load;
    struct value *start = block_source(block, op, 0);
    const uint64_t *starts = value_lanes(block, start);
    const uint32_t *strides =
        op->source_count > 1 ? value_lanes(block, block_source(block, op, 1)) : NULL;
    uint64_t *restrict lanes = block->worker->scratch[0];
    uint32_t usual_stride = load->stride;
    unsigned log = __builtin_ctz(load->element_bits);
    FOR_WARP_STARTS (first, block)
        for (size_t lane = 0; lane < WARP_SIZE; lane++) {
            uint64_t stride = strides ? strides[first + lane] : usual_stride;
            lanes[first + lane] = starts[first + lane] +
                                  ((piece->lines[lane] * stride + piece->places[lane]) << log >> 3);
        }
    return lanes_plan_read(
        block, op, &(struct lane_addresses){lanes, 0, op->memory.window, start->origin}, access);
}

static bool load_fragment(struct block *block, const struct op *op) {
    enum { MOST_REGISTERS = 8 };
    const struct ops_fragment_load *load = op->memory.unit->fragment_load;
    struct exec_access access;
    if (!has_plain_values(block, op, 1) || load->distinct_results > MOST_REGISTERS)
        return false;
    for (unsigned i = 0; i < load->piece_count; i++)
        if (!plan_piece(block, op, &load->pieces[i], &access))
            return false;
    NOTIFY(warps_meet, block, op);
    _Alignas(64) uint32_t registers[MOST_REGISTERS][MOST_LANES];
    for (const struct ops_piece *piece = load->pieces; piece < load->pieces + load->piece_count;
         piece++) {
        plan_piece(block, op, piece, &access);
        NOTIFY_SOME(access.object->read_watchers, read, block, &access);
        const uint8_t *memory = access.object->backing->host + access.offset;
        uint32_t *lanes = registers[piece->result];
        unsigned size = access.size, shift = piece->shift;
        FOR_WARP_STARTS (first, block)
            for (size_t lane = first; lane < first + WARP_SIZE; lane++)
                lanes[lane] = (shift ? lanes[lane] : 0) |
                              (uint32_t)element_read(memory + access.offsets[lane], size, false)
                                  << shift;
    }
    for (unsigned i = 0; i < op->result_count; i++)
        value_set_lanes(block, op_results(op)[i], registers[i % load->distinct_results],
                        ORIGIN_NONE);
    return true;
}

static bool run_unit(struct block *block, const struct op *op) {
    const struct ops_warp_operation *unit = op->memory.unit;
    if (unit->run_whole)
        return multiply(block, op);
    if (unit->fragment_load)
        return load_fragment(block, op);
    return unit->matrix_count && op->result_count && load_matrices(block, op);
}

bool whole_warps_run(struct block *block, const struct op *op) {
    if (block->goes_slowly || !are_whole(block))
        return false;
    bool has_run = op->code == OP_WARP ? exchange(block, op) : run_unit(block, op);
    if (has_run)
        NOTIFY(warps_part, block, op);
    return has_run;
}
