/* Finds arrays of dynamic shared memory that are taken to be apart. A kernel may give the same
 * bytes several names on purpose, so it takes a lost value to show the mistake: one that is stored
 * under one name, overwritten unread under another, and then read under the first. */
#include "exec/run/access.h"
#include "exec/run/faults.h"

#include <string.h>

struct named_byte {
    const struct op *writer, *lost;
    uint16_t lane; /* The writer's. */
    bool is_read;
};

static struct named_byte **bytes_of(const struct block *block) {
    return block->states[OBSERVER_OVERLAPS];
}

/* The bit of the one array that the op goes through, or 0. */
static uint32_t name_of(const struct block *block, const struct op *op) {
    const struct ptx_dependences *names = block->run->kernel->dynamic_names;
    const struct ptx_operand *address =
        op->function == names->function ? ptx_address_of(op->instruction) : NULL;
    uint32_t arrays = address ? ptx_dependence_of(names, address).dynamic_arrays : 0;
    return arrays & (arrays - 1) ? 0 : arrays;
}

static void report(struct block *block, const struct exec_access *access, unsigned lane,
                   const struct named_byte *byte) {
    const struct ptx_variable *const *arrays = block->run->kernel->dynamic_names->dynamic_arrays;
    struct fault *fault =
        fault_raise(block, &(struct fault_event){.kind = FAULT_OVERLAP,
                                                 .op = byte->writer,
                                                 .lane = byte->lane,
                                                 .object = access->object,
                                                 .address = access_address(block, access, lane),
                                                 .size = access->size,
                                                 .access = FAULT_WRITE});
    if (!fault)
        return;
    fault->object.variable = arrays[__builtin_ctz(name_of(block, byte->writer))];
    fault->other = fault_access_at(block->run, block->number, lane, access->op, NULL);
    fault->overlap.lost = fault_access_at(block->run, block->number, byte->lane, byte->lost, NULL);
    fault->overlap.array = arrays[__builtin_ctz(name_of(block, byte->lost))];
}

static void on_read(struct block *block, const struct exec_access *access) {
    uint32_t name = name_of(block, access->op);
    FOR_ACCESSORS (lane, block, access) {
        struct named_byte *bytes = *bytes_of(block) + access_offset(block, access, lane);
        if (bytes->lost && name == name_of(block, bytes->lost))
            report(block, access, lane, bytes);
        for (unsigned i = 0; i < access->size; i++)
            bytes[i].is_read = true;
    }
}

/* Memory is often cleared through a wider type. */
static bool is_mere_clearing(const struct op *earlier, const struct op *op, const uint8_t *old,
                             unsigned size) {
    while (size && !old[size - 1])
        size--;
    return !size && earlier->memory.size != op->memory.size;
}

static bool on_write(struct block *block, const struct exec_access *access) {
    const struct op *op = access->op;
    uint32_t name = op->code <= OP_ATOMIC ? name_of(block, op) : 0;
    FOR_ACCESSORS (lane, block, access) {
        uint64_t offset = access_offset(block, access, lane);
        struct named_byte *bytes = *bytes_of(block) + offset, now = {.lane = lane};
        now.writer = name ? op : NULL;
        if (name && bytes->writer && name_of(block, bytes->writer) == name)
            now.lost = bytes->lost;
        else if (name && bytes->writer && !bytes->is_read &&
                 !is_mere_clearing(bytes->writer, op, access->object->backing->host + offset,
                                   access->size))
            now.lost = bytes->writer;
        for (unsigned i = 0; i < access->size; i++)
            bytes[i] = now;
    }
    return false;
}

static void on_update(struct block *block, const struct exec_access *access) {
    on_read(block, access);
    on_write(block, access);
}

static void on_object(struct block *block, struct exec_object *object) {
    if (object->description.kind == FAULT_DYNAMIC_SHARED && !object->offset &&
        object->description.size == block->run->launch->dynamic_shared_size)
        return;
    observer_ignore_reads(block, object, OBSERVER_OVERLAPS);
    observer_ignore_writes(block, object, OBSERVER_OVERLAPS);
}

static void on_block(struct block *block) {
    size_t size = block->run->launch->dynamic_shared_size * sizeof(struct named_byte);
    if (!*bytes_of(block))
        *bytes_of(block) = worker_allocate(block->worker, size);
    memset(*bytes_of(block), 0, size);
}

static void on_launch(struct exec_run *run) {
    if (!run->kernel->dynamic_names || !run->launch->dynamic_shared_size)
        run->observers &= ~(1u << OBSERVER_OVERLAPS);
}

const struct exec_observer overlaps_observer = {
    .block_state_size = sizeof(struct named_byte *),
    .launch_begins = on_launch,
    .block_begins = on_block,
    .object_appears = on_object,
    .read = on_read,
    .write = on_write,
    .update = on_update,
};
