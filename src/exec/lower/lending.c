/* Finds the loads whose lanes need not be copied, since the one computation that reads them comes
 * before anything could change the memory. */
#include "exec/lower/lowering.h"

enum { FURTHEST_READER = 16 };

static bool reads(const struct op *op, uint32_t value) {
    for (unsigned i = 0; i < op->source_count; i++)
        if (op_sources(op)[i] == value)
            return true;
    return false;
}

static bool leaves_memory_alone(const struct op *op) {
    return op->code <= OP_CONFINE || (op->code == OP_LOAD && !op->memory.scope);
}

void lower_find_lenders(struct lowering *lowering) {
    struct op *ops = lowering->ops.items;
    size_t count = lowering->ops.count;
    uint32_t *mentions = ARENA_ARRAY(&lowering->scratch, uint32_t, lowering->values.count);
    const bool *is_marked = lower_marked_ops(lowering);
    for (const struct op *op = ops; op < ops + count; op++) {
        for (unsigned i = 0; i < op->result_count; i++)
            mentions[op_results(op)[i]]++;
        for (unsigned i = 0; i < op->source_count; i++)
            mentions[op_sources(op)[i]]++;
    }
    for (size_t at = 0; at < count && !lowering->is_watched; at++) {
        struct op *load = &ops[at];
        if (load->code != OP_LOAD || !load->memory.is_word || mentions[load->result] != 2)
            continue;
        size_t next = at + 1;
        while (next < at + FURTHEST_READER && !is_marked[next] && leaves_memory_alone(&ops[next]) &&
               !reads(&ops[next], load->result))
            next++;
        struct op *reader = &ops[next];
        if (!is_marked[next] && reader->code == OP_COMPUTE && !reader->formats &&
            reads(reader, load->result))
            load->memory.lends = true;
    }
}
