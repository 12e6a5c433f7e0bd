/* Keeps what a block overwrites in global memory, so that it can be run again from its start. Each
 * block's journal is dropped when the block ends, unless something in it is to be explained. */
#include "base/heap.h"
#include "exec/checks/trace/trace.h"

#include <string.h>

enum { MOST_BYTES = 4 << 20, MOST_ENTRIES = 1 << 18, MOST_READ_OBJECTS = 16, MOST_KEPT = 256 };

struct journal_writer {
    struct journal journal;
    /* What is written before any read is written again before it is needed. */
    struct byte_range read[MOST_READ_OBJECTS];
    unsigned read_count;
};

struct kept_journals {
    struct journal *first;
    size_t count;
};

static void free_journal(struct journal *journal) {
    VECTOR_FREE(&journal->entries);
    VECTOR_FREE(&journal->bytes);
}

/* Of the many blocks that may write a watched element, only the last matters. */
static void drop_outdated(const struct exec_run *run, struct kept_journals *kept) {
    for (struct journal **link = &kept->first, *journal; (journal = *link);) {
        if (!journal->is_for_watch || watches_name_block(run, journal->block)) {
            link = &journal->next;
            continue;
        }
        *link = journal->next;
        kept->count--;
        free_journal(journal);
        free(journal);
    }
}

static void keep(struct block *block, struct journal *journal) {
    struct kept_journals *kept = block->run->states[OBSERVER_JOURNAL];
    pthread_mutex_lock(&block->run->lock);
    drop_outdated(block->run, kept);
    if (kept->count < MOST_KEPT) {
        journal->is_for_watch = block->interest == INTEREST_WATCH;
        journal->next = kept->first;
        kept->first = heap_copy(journal, sizeof *journal);
        kept->count++;
        *journal = (struct journal){0};
    }
    pthread_mutex_unlock(&block->run->lock);
}

static void turn_page(struct block *block) {
    struct journal *journal = &((struct journal_writer *)block->states[OBSERVER_JOURNAL])->journal;
    if (block->interest)
        keep(block, journal);
    block->interest = 0;
    journal->entries.count = journal->bytes.count = 0;
    journal->block = block->number;
}

static void on_free(struct block *block) {
    turn_page(block);
    free_journal(&((struct journal_writer *)block->states[OBSERVER_JOURNAL])->journal);
}

const struct journal *journal_of(const struct exec_run *run, uint64_t block) {
    const struct kept_journals *kept = run->states[OBSERVER_JOURNAL];
    const struct journal *journal = kept ? kept->first : NULL;
    while (journal && journal->block != block)
        journal = journal->next;
    return journal;
}

static void on_explained(struct exec_run *run) {
    struct kept_journals *kept = run->states[OBSERVER_JOURNAL];
    for (struct journal *journal; (journal = kept->first);) {
        kept->first = journal->next;
        free_journal(journal);
        free(journal);
    }
}

static struct byte_range range_of(const struct exec_object *object) {
    return (struct byte_range){object->description.base,
                               object->description.base + object->description.size};
}

static void on_object(struct block *block, struct exec_object *object) {
    if (object->description.space != PTX_GLOBAL || object->is_never_written) {
        observer_ignore_reads(block, object, OBSERVER_JOURNAL);
        observer_ignore_writes(block, object, OBSERVER_JOURNAL);
    }
}

static void on_read(struct block *block, const struct exec_access *access) {
    struct journal_writer *writer = block->states[OBSERVER_JOURNAL];
    writer->read_count += writer->read_count < MOST_READ_OBJECTS;
    struct byte_range *last = &writer->read[writer->read_count - 1];
    *last = byte_range_join(*last, range_of(access->object));
    observer_ignore_reads(block, access->object, OBSERVER_JOURNAL);
}

static void save(struct journal *journal, const struct exec_object *object, uint64_t offset,
                 size_t size) {
    uint64_t address = object->description.base + offset - object->offset;
    VECTOR_PUSH(&journal->entries, (struct journal_entry){address, size});
    VECTOR_RESERVE(&journal->bytes, journal->bytes.count + size);
    bytes_write(journal->bytes.items + journal->bytes.count, object->backing->host + offset, size);
    journal->bytes.count += size;
}

static void save_access(struct block *block, const struct exec_access *access) {
    struct journal *journal = &((struct journal_writer *)block->states[OBSERVER_JOURNAL])->journal;
    unsigned size = access->size, row = active_row_length(&block->active);
    if (journal->bytes.count >= MOST_BYTES || journal->entries.count >= MOST_ENTRIES)
        return;
    if (access->contiguous) {
        save(journal, access->object, access->low, access->high - access->low);
    } else if (access_has_runs(block, access)) {
        FOR_ROWS (lane, block)
            save(journal, access->object, access_offset(block, access, lane), row * size);
    } else {
        FOR_ACCESSORS (lane, block, access)
            save(journal, access->object, access_offset(block, access, lane), size);
    }
}

static bool on_write(struct block *block, const struct exec_access *access) {
    const struct journal_writer *writer = block->states[OBSERVER_JOURNAL];
    for (unsigned i = 0; i < writer->read_count; i++)
        if (byte_ranges_overlap(writer->read[i], range_of(access->object))) {
            save_access(block, access);
            break;
        }
    return false;
}

static void on_update(struct block *block, const struct exec_access *access) {
    if (access->op->result_count)
        save_access(block, access);
}

const struct exec_observer journal_observer = {
    .launch_state_size = sizeof(struct kept_journals),
    .block_state_size = sizeof(struct journal_writer),
    .block_begins = turn_page,
    .block_is_freed = on_free,
    .launch_is_explained = on_explained,
    .object_appears = on_object,
    .read = on_read,
    .write = on_write,
    .update = on_update,
};
