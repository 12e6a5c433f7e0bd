#include "driver/card/fault_reports.h"

#include "base/heap.h"
#include "channel/channel.h"
#include "checks/kernel/faults.h"
#include "driver/card/own_calls.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    RECENT_LAUNCHES =
        4096, /* Several times what the driver queues before it makes the host wait. */
    MOST_DELIVERIES =
        200, /* From one slot. After that it stays claimed, and costs the host nothing. */
    MOST_MAILBOXES = 1024,
    PATIENCE_MILLISECONDS = 5000,
};

struct expected {
    struct launch *launch;
    uint32_t number;
    CUstream stream; /* Null if it cannot be asked later, or from another thread. */
};

/* One context's. */
struct mailbox {
    struct context *context; /* Null while the mailbox is free for another. */
    /* Not 0 if a record may be waiting. It is never unmapped, so that it can be read without a
     * lock. */
    uint32_t *bell;
    CUdeviceptr device_bell;
    CUstream own_stream;
    struct mail_drop *drops;
    uint32_t last_number;
    struct expected *recent; /* By number, in a ring. */
    struct map kept;         /* By number: those that must outlast the ring. */
};

static struct mailbox mailboxes[MOST_MAILBOXES];
static atomic_size_t mailbox_count;

static void *map_pages(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

/* The pages are ours and not the driver's, so that they can be read after the context has died. */
static CUresult show_to_device(void *pages, size_t size, CUdeviceptr *address) {
    CUresult result = pages
                          ? backend.cuMemHostRegister_v2(pages, size, CU_MEMHOSTREGISTER_DEVICEMAP)
                          : CUDA_ERROR_OUT_OF_MEMORY;
    return result ? result : backend.cuMemHostGetDevicePointer_v2(address, pages, 0);
}

static const struct expected *find_launch(struct mailbox *mailbox, uint32_t number) {
    const struct expected *recent = &mailbox->recent[number % RECENT_LAUNCHES];
    return recent->number == number && recent->launch ? recent : map_get(&mailbox->kept, number);
}

static void keep_launch(struct mailbox *mailbox, const struct expected *expected) {
    if (map_get(&mailbox->kept, expected->number))
        return;
    launch_retain(expected->launch);
    map_put(&mailbox->kept, expected->number, heap_copy(expected, sizeof *expected));
}

uint32_t mailbox_expect(struct mail_drop *drop, struct launch *launch, CUstream stream,
                        bool is_captured) {
    struct mailbox *mailbox = drop->mailbox;
    mailbox->last_number += mailbox->last_number == UINT32_MAX ? 2 : 1;
    struct expected *expected = &mailbox->recent[mailbox->last_number % RECENT_LAUNCHES];
    if (expected->launch)
        launch_release(expected->launch);
    *expected = (struct expected){launch_retain(launch), mailbox->last_number,
                                  is_captured || stream == CU_STREAM_PER_THREAD ? NULL : stream};
    if (is_captured)
        keep_launch(mailbox, expected);
    return expected->number;
}

/* Gives CUDA_ERROR_UNKNOWN if asking could fail or spoil a capture. */
static CUresult query(CUstream handle) {
    const struct stream *stream = handle ? stream_find(handle) : NULL;
    CUstreamCaptureStatus status;
    if (!stream || stream->destroyed_at || backend.cuStreamIsCapturing(handle, &status) ||
        status != CU_STREAM_CAPTURE_STATUS_NONE)
        return CUDA_ERROR_UNKNOWN;
    return backend.cuStreamQuery(handle);
}

static void wait_for_latest(struct mailbox *mailbox) {
    CUstream stream = mailbox->recent[mailbox->last_number % RECENT_LAUNCHES].stream;
    for (unsigned i = 0; i < PATIENCE_MILLISECONDS && query(stream) == CUDA_ERROR_NOT_READY; i++)
        usleep(1000);
}

static bool is_written(const struct check_record *record) {
    return __atomic_load_n(&record->point_plus_one, __ATOMIC_ACQUIRE) != 0;
}

static bool has_ended(struct mailbox *mailbox, const struct expected *expected,
                      enum collection collection) {
    if (collection == COLLECT_ALL || mailbox->context->destroyed)
        return true;
    CUresult state = query(expected->stream);
    return state == CUDA_ERROR_UNKNOWN ? collection == COLLECT_AFTER_WAIT
                                       : state != CUDA_ERROR_NOT_READY;
}

/* Reads a slot's tally and frees the slot, on a stream that waits for none of the program's. */
static CUresult take_tally(struct mail_drop *drop, uint32_t slot, struct check_tally *tally) {
    struct mailbox *mailbox = drop->mailbox;
    if (mailbox->context->destroyed || is_written(drop->records))
        return CUDA_ERROR_UNKNOWN;
    CUresult result = mailbox->own_stream
                          ? CUDA_SUCCESS
                          : backend.cuStreamCreate(&mailbox->own_stream, CU_STREAM_NON_BLOCKING);
    if (result != CUDA_SUCCESS)
        return result;
    CUdeviceptr address = drop->tallies + slot * sizeof *tally;
    backend.cuMemcpyDtoHAsync_v2(tally, address, sizeof *tally, mailbox->own_stream);
    static const struct check_tally empty;
    if (++drop->deliveries[slot] < MOST_DELIVERIES)
        backend.cuMemcpyHtoDAsync_v2(address, &empty, sizeof empty, mailbox->own_stream);
    return backend.cuStreamSynchronize(mailbox->own_stream);
}

/* All of one launch's faults, with the one that ended it last. */
static void deliver(struct mail_drop *drop, uint32_t number, struct launch *launch) {
    VECTOR(struct fault) faults = {0};
    for (uint32_t i = 1; i <= drop->slot_count; i++) {
        uint32_t slot = i % drop->slot_count;
        if (!is_written(&drop->records[slot]) || drop->records[slot].launch != number)
            continue;
        struct check_record record = drop->records[slot];
        drop->records[slot].point_plus_one = 0;
        struct check_tally tally = {0};
        CUresult result = slot ? take_tally(drop, slot, &tally) : CUDA_ERROR_UNKNOWN;
        bool has_tally = result == CUDA_SUCCESS && tally.owner;
        if (!launch || record.point_plus_one > drop->plan->point_count)
            continue;
        struct check_launch checked = check_launch_of(launch);
        VECTOR_PUSH(&faults,
                    check_fault_of(drop->plan, &checked, &record, has_tally ? &tally : NULL,
                                   !slot || result == CUDA_ERROR_ILLEGAL_ADDRESS));
    }
    if (faults.count)
        faults_report(launch, faults.items, faults.count);
    VECTOR_FREE(&faults);
}

/* Returns whether any record must wait for its launch to end. */
static bool empty_drop(struct mail_drop *drop, enum collection collection) {
    bool is_waiting = false;
    if (is_written(drop->records))
        collection = COLLECT_ALL;
    for (uint32_t i = 1; i <= drop->slot_count; i++) {
        const struct check_record *record = &drop->records[i % drop->slot_count];
        if (!is_written(record))
            continue;
        const struct expected *expected = find_launch(drop->mailbox, record->launch);
        if (!expected) {
            channel_send_unchecked(drop->plan->kernel->name,
                                   "it faulted in a launch that cuwhy no longer remembers");
            deliver(drop, record->launch, NULL);
        } else if (has_ended(drop->mailbox, expected, collection)) {
            deliver(drop, record->launch, expected->launch);
        } else {
            keep_launch(drop->mailbox, expected);
            is_waiting = true;
        }
    }
    return is_waiting;
}

static void empty_mailbox(struct mailbox *mailbox, enum collection collection) {
    bool is_alive = !mailbox->context->destroyed;
    struct visit visit = is_alive ? visit_begin(mailbox->context) : (struct visit){0};
    if (is_alive && collection == COLLECT_ALL)
        wait_for_latest(mailbox);
    bool is_waiting = false;
    if (__atomic_exchange_n(mailbox->bell, 0, __ATOMIC_SEQ_CST)) {
        for (struct mail_drop *drop = mailbox->drops; drop; drop = drop->next)
            is_waiting |= empty_drop(drop, collection);
    }
    if (is_waiting)
        __atomic_store_n(mailbox->bell, 1, __ATOMIC_RELAXED);
    if (is_alive)
        visit_end(visit);
}

bool mailbox_has_mail(void) {
    for (size_t i = atomic_load_explicit(&mailbox_count, memory_order_acquire); i--;) {
        if (__atomic_load_n(mailboxes[i].bell, __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

void mailbox_collect(enum collection collection) {
    ledger_lock();
    for (size_t i = 0; i < mailbox_count; i++) {
        if (mailboxes[i].context && mailboxes[i].drops)
            empty_mailbox(&mailboxes[i], collection);
    }
    ledger_unlock();
}

static void close_mailbox(struct context *context) {
    for (struct mailbox *mailbox = mailboxes; mailbox < mailboxes + mailbox_count; mailbox++) {
        if (mailbox->context != context)
            continue;
        empty_mailbox(mailbox, COLLECT_ALL);
        for (struct mail_drop *drop = mailbox->drops; drop; drop = drop->next)
            drop->mailbox = NULL;
        for (size_t i = 0; i < RECENT_LAUNCHES; i++) {
            if (mailbox->recent[i].launch)
                launch_release(mailbox->recent[i].launch);
        }
        for (size_t i = 0; i < mailbox->kept.capacity; i++) {
            struct expected *expected = mailbox->kept.slots[i].value;
            if (expected)
                launch_release(expected->launch);
            free(expected);
        }
        map_free(&mailbox->kept);
        free(mailbox->recent);
        mailbox->context = NULL;
        mailbox->own_stream = NULL;
        mailbox->drops = NULL;
    }
}

static void collect_at_exit(void) {
    mailbox_collect(COLLECT_ALL);
}

/* A child has neither the contexts nor, perhaps, the pages. */
static void forget_mailboxes(void) {
    mailbox_count = 0;
}

static CUresult open_mailbox(struct context *context, struct mailbox **opened) {
    struct mailbox *unused = NULL;
    for (*opened = mailboxes; *opened < mailboxes + mailbox_count; (*opened)++) {
        if ((*opened)->context == context)
            return CUDA_SUCCESS;
        unused = (*opened)->context ? unused : *opened;
    }
    if (!unused) {
        uint32_t *bell = mailbox_count < MOST_MAILBOXES ? map_pages(sizeof *bell) : NULL;
        if (!bell)
            return CUDA_ERROR_OUT_OF_MEMORY;
        if (!mailbox_count) {
            context_on_destroy(close_mailbox);
            pthread_atfork(NULL, NULL, forget_mailboxes);
            atexit(collect_at_exit);
        }
        unused = &mailboxes[mailbox_count];
        *unused = (struct mailbox){.bell = bell};
        mailbox_count++;
    }
    CUresult result = show_to_device(unused->bell, sizeof *unused->bell, &unused->device_bell);
    if (result == CUDA_SUCCESS) {
        unused->context = context;
        unused->recent = HEAP_ARRAY(struct expected, RECENT_LAUNCHES);
    }
    *opened = unused;
    return result;
}

CUresult mailbox_add_drop(struct context *context, struct mail_drop *drop) {
    size_t size = drop->slot_count * sizeof *drop->records;
    drop->records = map_pages(size);
    drop->deliveries = HEAP_ARRAY(uint8_t, drop->slot_count);
    CUresult result = show_to_device(drop->records, size, &drop->device_records);
    if (result != CUDA_SUCCESS)
        return result;
    ledger_lock();
    struct mailbox *mailbox;
    result = open_mailbox(context, &mailbox);
    if (result == CUDA_SUCCESS) {
        drop->records[0].bell = mailbox->device_bell;
        drop->mailbox = mailbox;
        drop->next = mailbox->drops;
        mailbox->drops = drop;
    }
    ledger_unlock();
    if (result != CUDA_SUCCESS)
        backend.cuMemHostUnregister(drop->records);
    return result;
}

void mailbox_remove_drop(struct mail_drop *drop) {
    struct mailbox *mailbox = drop->mailbox;
    if (mailbox && mailbox < mailboxes + mailbox_count) {
        empty_mailbox(mailbox, COLLECT_ALL);
        struct mail_drop **link = &mailbox->drops;
        while (*link != drop)
            link = &(*link)->next;
        *link = drop->next;
        if (!mailbox->context->destroyed) {
            struct visit visit = visit_begin(mailbox->context);
            backend.cuMemHostUnregister(drop->records);
            visit_end(visit);
        }
    }
    if (drop->records)
        munmap(drop->records, drop->slot_count * sizeof *drop->records);
    free(drop->deliveries);
}
