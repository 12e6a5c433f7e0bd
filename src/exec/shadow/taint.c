#include "exec/shadow/taint.h"

#include "base/heap.h"
#include "exec/run/access.h"
#include "exec/run/faults.h"

static uint64_t low_bytes(unsigned size) {
    return size >= 8 ? UINT64_MAX : ((uint64_t)1 << 8 * size) - 1;
}

void taint_clear(struct value *value, const struct mask *lanes) {
    mask_exclude(&value->taints->lanes, lanes);
    value->tainted = !mask_is_empty(&value->taints->lanes);
}

static void put(struct block *block, struct value *value, unsigned lane,
                const struct taint *taint) {
    if (!value->taints)
        value->taints = worker_allocate(
            block->worker, sizeof(struct taints) + block->shape->width * sizeof(struct taint));
    if (!value->tainted)
        value->taints->lanes = (struct mask){0};
    value->tainted = true;
    mask_add(&value->taints->lanes, lane);
    value->taints->entries[lane] = *taint;
}

static void add_tainted_lanes(const struct block *block, const struct value *value,
                              struct mask *lanes) {
    if (!value->tainted)
        return;
    mask_include(lanes, &value->taints->lanes);
    mask_intersect(lanes, &block->active.mask);
}

void taint_copy(struct block *block, struct value *to, const struct value *from) {
    struct mask lanes = {0};
    add_tainted_lanes(block, from, &lanes);
    FOR_LANES (lane, &lanes)
        put(block, to, lane, &from->taints->entries[lane]);
}

void taint_stage(struct block *block, struct value *value, unsigned lane,
                 const struct taint *taint) {
    VECTOR_PUSH(&block->staged_taints, (struct staged_taint){value, lane, *taint});
}

void taint_commit(struct block *block) {
    for (size_t i = 0; i < block->staged_taints.count; i++) {
        const struct staged_taint *staged = &block->staged_taints.items[i];
        put(block, staged->value, staged->lane, &staged->taint);
    }
    block->staged_taints.count = 0;
}

/* One thread's operands, with their unknown bits zero. */
struct taint_operands {
    uint64_t known[OPS_MAX_SOURCES], unknown[OPS_MAX_SOURCES];
    const struct taint *taints[OPS_MAX_SOURCES];
};

/* The op's result when the unknown bits of the sources in `ones` are set. */
static uint64_t evaluate(const struct op *op, const struct taint_operands *operands,
                         unsigned ones) {
    uint64_t x[OPS_MAX_SOURCES];
    for (unsigned i = 0; i < OPS_MAX_SOURCES; i++)
        x[i] = operands->known[i] | (ones >> i & 1 ? operands->unknown[i] : 0);
    return op->compute.scalar(x[0], x[1], x[2], x[3], op->compute.mode);
}

static bool is_whole_bytes(uint64_t bits) {
    return (bits & 0x0101010101010101U) * 0xff == bits;
}

/* For an op that moves and masks bits, trying the unknown ones both ways shows where they end up.
 */
static struct taint trace_bits(const struct op *op, const struct taint_operands *operands) {
    struct taint result = {0};
    uint64_t zeros = evaluate(op, operands, 0), bits = zeros ^ evaluate(op, operands, UINT32_MAX);
    bool computed = false;
    for (unsigned i = 0; i < op->source_count; i++) {
        uint64_t own = operands->unknown[i] ? zeros ^ evaluate(op, operands, 1u << i) : 0;
        if (operands->unknown[i] && (own || !result.op))
            result = *operands->taints[i];
        computed |= own && operands->taints[i]->computed;
        bits |= own;
    }
    result.computed |= computed || !is_whole_bytes(bits);
    result.bits = bits;
    return result;
}

static struct taint trace_arithmetic(const struct op *op, struct taint_operands *operands) {
    bool multiplies = op->rule == RULE_MULTIPLY || op->rule == RULE_MULTIPLY_WIDE;
    for (unsigned i = 0; i < 2 && multiplies; i++)
        if (!operands->known[i] && !operands->unknown[i])
            operands->unknown[!i] = 0;
    struct taint result = {0};
    uint64_t bits = 0;
    for (unsigned i = op->source_count; i-- > 0;)
        if (operands->unknown[i]) {
            result = *operands->taints[i];
            bits |= operands->unknown[i];
        }
    /* A carry only travels upwards. */
    bool carries = multiplies || op->rule == RULE_ADD || op->rule == RULE_SUBTRACT;
    result.bits = carries ? bits | -bits : bits ? UINT64_MAX : 0;
    result.computed = true;
    return result;
}

static bool is_pair(enum ptx_type type) {
    return type == PTX_F16X2 || type == PTX_BF16X2 || type == PTX_U16X2 || type == PTX_S16X2;
}

/* The halves of a packed pair are computed apart, and one is often padding. */
static struct taint trace_halves(const struct op *op, const struct taint_operands *operands) {
    struct taint result = trace_bits(op, operands);
    result.bits = (result.bits & 0xffff ? 0xffff : 0) | (result.bits & 0xffff0000 ? 0xffff0000 : 0);
    result.computed = true;
    return result;
}

void taint_stage_computation(struct block *block, const struct op *op) {
    struct mask lanes = {0};
    for (unsigned i = 0; i < op->source_count; i++)
        add_tainted_lanes(block, block_source(block, op, i), &lanes);
    struct value *result = &block->frame->values[op->result];
    bool gives_predicate = op->instruction->mnemonic->types[0] == PTX_PRED ||
                           op->instruction->mnemonic->opcode == PTX_OP_SETP;
    FOR_LANES (lane, &lanes) {
        struct taint_operands operands = {0};
        for (unsigned i = 0; i < op->source_count; i++) {
            const struct value *source = block_source(block, op, i);
            operands.taints[i] = taint_of(source, lane);
            operands.unknown[i] =
                operands.taints[i] ? operands.taints[i]->bits & low_bytes(op->source_sizes[i]) : 0;
            operands.known[i] = value_get(block, source, lane) & ~operands.unknown[i];
        }
        bool chooses_blindly = op->rule == RULE_SELECT && operands.unknown[2];
        struct taint taint = op->moves_bits && !chooses_blindly ? trace_bits(op, &operands)
                             : is_pair(op->instruction->mnemonic->types[0]) && !gives_predicate
                                 ? trace_halves(op, &operands)
                                 : trace_arithmetic(op, &operands);
        taint.bits &= gives_predicate ? 1 : low_bytes(result->wide ? 8 : 4);
        if (taint.bits)
            taint_stage(block, result, lane, &taint);
    }
}

/* Shared and local memory remember where the tainted values stored in them came from. */
static uint64_t stored_key(const struct exec_object *object, uint64_t address, unsigned lane) {
    return address / 4 ^ (object->description.space == PTX_LOCAL ? (uint64_t)lane << 32 : 0);
}

void taint_forget_stored(struct block *block) {
    for (size_t i = 0; i < block->stored_taints.capacity; i++)
        free(block->stored_taints.slots[i].value);
    if (block->stored_taints.capacity)
        map_free(&block->stored_taints);
}

static struct taint read_taint(struct block *block, const struct lane_access *access,
                               const struct exec_object *object, unsigned skip, unsigned size) {
    uint64_t address = access->address + skip, bits = 0;
    uint32_t bytes = backing_unwritten_bytes(
        object->backing, object_offset(block, object, address, access->lane), size);
    if (!bytes)
        return (struct taint){0};
    FOR_BITS (byte, bytes)
        bits |= (uint64_t)0xff << 8 * byte;
    const struct taint *stored = map_get(
        &block->stored_taints, stored_key(object, address + __builtin_ctz(bytes), access->lane));
    struct taint taint = stored ? *stored
                                : (struct taint){.op = access->op,
                                                 .chain = block->frame->chain,
                                                 .object = object,
                                                 .address = address,
                                                 .lane = access->lane};
    taint.bits = bits;
    return taint;
}

void taint_stage_load(struct block *block, const struct lane_access *access,
                      const struct exec_object *object) {
    const struct op *op = access->op;
    for (unsigned i = 0; i < op->result_count; i++) {
        struct taint taint =
            read_taint(block, access, object, i * op->memory.element_size, op->memory.element_size);
        if (taint.bits)
            taint_stage(block, &block->frame->values[op_results(op)[i]], access->lane, &taint);
    }
}

static void count_written(struct fault *fault, uint64_t start, uint64_t end) {
    if (!fault->uninitialized.written_bytes)
        fault->uninitialized.written_start = start;
    fault->uninitialized.written_bytes += end - start;
    fault->uninitialized.written_end = end;
}

/* Bytes that were written, and only later got a tainted value, count as written. */
static void describe_written(const struct block *block, const struct taint *taint,
                             struct fault *fault) {
    const struct exec_object *object = taint->object;
    uint64_t base = object->description.base, size = object->description.size;
    uint64_t start = object_offset(block, object, base, taint->lane);
    fault->uninitialized.written_bytes = fault->uninitialized.written_start =
        fault->uninitialized.written_end = 0;
    for (uint64_t at = 0; at < size;) {
        uint64_t gap = backing_find(object->backing, start + at, start + size, false) - start;
        if (gap > at)
            count_written(fault, at, gap);
        at = backing_find(object->backing, start + gap, start + size, true) - start;
        for (; gap < at && object->description.space != PTX_GLOBAL; gap++) {
            const struct taint *stored =
                map_get(&block->stored_taints, stored_key(object, base + gap, taint->lane));
            if (stored && stored->overwrote)
                count_written(fault, gap, gap + 1);
        }
    }
}

static void report(struct block *block, const struct op *op, unsigned lane,
                   const struct taint *taint, int use) {
    struct fault_event event = {.kind = FAULT_WARP_MASK,
                                .op = taint->op,
                                .chain = taint->chain,
                                .lane = taint->lane,
                                .object = taint->object};
    if (taint->object) {
        event.kind = FAULT_UNINITIALIZED;
        event.address = taint->address;
        event.size = taint->op->memory.element_size;
        event.access = taint->op->code == OP_ATOMIC ? FAULT_ATOMIC : FAULT_READ;
    }
    struct fault *fault = fault_raise(block, &event);
    if (!fault)
        return;
    fault->other = fault_access_at(block->run, block->number, lane, op, block->frame->chain);
    if (taint->object) {
        fault->uninitialized.use = use;
        describe_written(block, taint, fault);
    } else {
        fault->warp.problem = FAULT_MASK_BAD_SOURCE;
        fault->warp.mask = taint->shuffle.mask;
        fault->warp.present = taint->shuffle.present;
        fault->warp.source = taint->shuffle.source;
    }
}

void taint_report_use(struct block *block, const struct op *op, struct value *value, int use) {
    struct mask lanes = {0};
    add_tainted_lanes(block, value, &lanes);
    FOR_LANES (lane, &lanes)
        report(block, op, lane, &value->taints->entries[lane], use);
    taint_clear(value, &lanes);
}

static void write_taint(struct block *block, const struct lane_access *access,
                        const struct exec_object *object, unsigned skip, unsigned size,
                        const struct taint *taint) {
    uint64_t bits = taint ? taint->bits & low_bytes(size) : 0;
    bool is_global = object->description.space == PTX_GLOBAL;
    if (bits && is_global && taint->computed) {
        report(block, access->op, access->lane, taint, FAULT_USE_STORE);
        bits = 0;
    }
    uint64_t offset = object_offset(block, object, access->address + skip, access->lane);
    bool was_written = backing_is_written(object->backing, offset, size);
    backing_mark_written(object->backing, offset, size);
    for (uint64_t address = access->address + skip; bits && block->run->checks_init;
         bits >>= 8, address++) {
        if (!(bits & 0xff))
            continue;
        backing_mark_unwritten(object->backing, object_offset(block, object, address, access->lane),
                               1);
        if (is_global)
            continue;
        uint64_t key = stored_key(object, address, access->lane);
        struct taint *stored = map_get(&block->stored_taints, key);
        if (!stored)
            map_put(&block->stored_taints, key, stored = HEAP_NEW(struct taint));
        bool overwrote = was_written || stored->overwrote;
        *stored = *taint;
        stored->overwrote = overwrote;
    }
}

void taint_store(struct block *block, const struct lane_access *access,
                 const struct exec_object *object) {
    const struct op *op = access->op;
    unsigned size = op->memory.element_size;
    for (unsigned i = 0; i + 1 < op->source_count; i++)
        write_taint(block, access, object, i * size, size,
                    taint_of(block_source(block, op, i + 1), access->lane));
}

void taint_atomic(struct block *block, const struct lane_access *access,
                  const struct exec_object *object) {
    const struct op *op = access->op;
    const struct op_atomic *atomic = op->memory.atomic;
    unsigned size = op->memory.element_size;
    bool is_global = object->description.space == PTX_GLOBAL;
    /* A swap that takes the old value back in, as a loop for a byte in a word does, is only a copy.
     */
    bool computes = !atomic->replaces && !atomic->swaps;
    if (!is_global || !computes)
        taint_stage_load(block, access, object);
    for (unsigned i = 0; i * size < access->size; i++) {
        const struct taint *operand =
            taint_of(block_source(block, op, 1 + i + (atomic->swaps ? access->size / size : 0)),
                     access->lane);
        struct taint taint =
            computes ? read_taint(block, access, object, i * size, size) : (struct taint){0};
        if (!taint.bits && operand)
            taint = *operand;
        taint.computed |= computes;

        write_taint(block, access, object, i * size, size, &taint);
    }
}

void taint_copy_memory(struct block *block, const struct lane_access *to,
                       const struct exec_object *written, const struct lane_access *from,
                       const struct exec_object *read) {
    for (unsigned skip = 0; skip < from->size; skip += 4) {
        struct taint taint =
            read_taint(block, from, read, skip, from->size - skip < 4 ? from->size - skip : 4);
        write_taint(block, to, written, skip, 4, &taint);
    }
}
