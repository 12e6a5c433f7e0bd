/* Notes which thread last wrote the bytes that the user asked about. */
#include "exec/checks/trace/trace.h"
#include "exec/run/faults.h"

bool watches_name_block(const struct exec_run *run, uint64_t block) {
    const struct exec_questions *questions = run->launch->questions;
    for (size_t i = 0; questions && i < questions->watch_count; i++)
        if (questions->watches[i].write_count && questions->watches[i].block == block)
            return true;
    return false;
}

static void note_write(struct block *block, const struct exec_access *access, unsigned lane,
                       struct exec_watch *watch, enum fault_access_kind kind) {
    pthread_mutex_lock(&block->run->lock);
    watch->write_count++;
    watch->block = block->number;
    watch->lane = lane;
    watch->writer =
        fault_access_at(block->run, block->number, lane, access->op, block->frame->chain);
    watch->writer.kind = kind;
    pthread_mutex_unlock(&block->run->lock);
    block->interest |= INTEREST_WATCH;
}

static void look_at(struct block *block, const struct exec_access *access,
                    enum fault_access_kind kind) {
    const struct exec_questions *questions = block->run->launch->questions;
    uint64_t base = access->object->description.base - access->object->offset;
    for (struct exec_watch *watch = questions->watches;
         watch < questions->watches + questions->watch_count; watch++) {
        struct byte_range bytes = {watch->address, watch->address + watch->size};
        if (!byte_ranges_overlap(bytes,
                                 (struct byte_range){base + access->low, base + access->high}))
            continue;
        FOR_ACCESSORS (lane, block, access) {
            uint64_t address = base + access_offset(block, access, lane);
            if (byte_ranges_overlap(bytes, (struct byte_range){address, address + access->size}))
                note_write(block, access, lane, watch, kind);
        }
    }
}

static bool on_write(struct block *block, const struct exec_access *access) {
    look_at(block, access, FAULT_WRITE);
    return false;
}

static void on_update(struct block *block, const struct exec_access *access) {
    look_at(block, access, FAULT_ATOMIC);
}

static void on_object(struct block *block, struct exec_object *object) {
    if (object->description.space != PTX_GLOBAL)
        observer_ignore_writes(block, object, OBSERVER_WATCHES);
}

const struct exec_observer watches_observer = {
    .object_appears = on_object,
    .write = on_write,
    .update = on_update,
};
