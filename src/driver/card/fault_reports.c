#include "driver/card/fault_reports.h"

#include "base/heap.h"
#include "checks/calls/sticky.h"
#include "driver/card/extent.h"
#include "driver/card/own_calls.h"
#include "driver/card/trails.h"
#include "host/peek.h"

#include <pthread.h>
#include <sys/mman.h>

enum {
    /* Several times what the driver queues before it makes the host wait. */
    RECENT_LAUNCHES = 4096,
    /* From one slot. After that it stays claimed, and costs the host nothing. */
    MOST_DELIVERIES = 200,
    MOST_CONTEXTS = 1024, /* That are alive together. */
    PATIENCE_MILLISECONDS = 5000,
};

struct expected_launch {
    struct launch *launch;
    uint32_t number;
    CUstream stream; /* Null if it cannot be asked later, or from another thread. */
};

struct context_reports {
    struct context *context; /* Null while this is free for another. */
    /* Not 0 if a record may be waiting. It is never unmapped, so that it can be read at any time.
     */
    uint32_t *bell;
    CUdeviceptr device_bell;
    struct report_slots *slots;
    /* These are under LOCK_FAULT_REPORTS. */
    uint32_t last_number;
    struct expected_launch *recent; /* By number, in a ring. */
    struct map kept;                /* By number: those that must outlast the ring. */
    size_t kept_after_sweep;
};

struct card_result {
    struct work_result result;
    VECTOR(struct fault) faults;
    struct arena trails;
    struct card_result *next;
};

static struct context_reports contexts[MOST_CONTEXTS];
static atomic_size_t context_count;
static struct card_result *_Atomic first_result, *last_result; /* Under LOCK_FAULT_REPORTS. */

/* ---- Turns ---- */

/* Reading records calls the driver, so threads take turns at it and hold no lock meanwhile. A turn
 * guards the contexts and their slots. */
static atomic_bool is_turn_taken;

static void take_turn(void) {
    LOCKED(LOCK_FAULT_REPORTS);
    while (is_turn_taken)
        lock_wait(LOCK_FAULT_REPORTS, 0);
    is_turn_taken = true;
}

static void end_turn(void) {
    LOCKED(LOCK_FAULT_REPORTS);
    is_turn_taken = false;
    lock_notify(LOCK_FAULT_REPORTS);
}

/* ---- Launches ---- */

/* Drops those that nothing else holds, and that are too old to be running; or all. */
static void sweep_kept(struct context_reports *reports, bool drops_all) {
    struct map kept = {0};
    for (size_t i = 0; i < reports->kept.capacity; i++) {
        struct expected_launch *expected = reports->kept.slots[i].value;
        if (expected && !drops_all &&
            (expected->stream || expected->launch->references > 1 ||
             reports->last_number - expected->number < RECENT_LAUNCHES)) {
            map_put(&kept, expected->number, expected);
        } else if (expected) {
            launch_release(expected->launch);
            free(expected);
        }
    }
    map_free(&reports->kept);
    reports->kept = kept;
    reports->kept_after_sweep = kept.count;
}

__attribute__((noinline)) static void keep(struct context_reports *reports,
                                           const struct expected_launch *expected) {
    if (map_get(&reports->kept, expected->number))
        return;
    if (reports->kept.count > 2 * reports->kept_after_sweep + RECENT_LAUNCHES)
        sweep_kept(reports, false);
    launch_retain(expected->launch);
    map_put(&reports->kept, expected->number, heap_copy(expected, sizeof *expected));
}

uint32_t fault_reports_expect(struct report_slots *slots, struct launch *launch, CUstream stream) {
    struct context_reports *reports = slots->owner;
    LOCKED(LOCK_FAULT_REPORTS);
    if (!reports)
        return 1;
    reports->last_number += reports->last_number == UINT32_MAX ? 2 : 1;
    struct expected_launch *expected = &reports->recent[reports->last_number % RECENT_LAUNCHES];
    if (expected->launch != launch) {
        launch_release(expected->launch);
        launch_retain(launch);
        const struct launch *next =
            reports->recent[(reports->last_number + 1) % RECENT_LAUNCHES].launch;
        if (next)
            launch_prefetch(next);
    }
    *expected = (struct expected_launch){launch, reports->last_number,
                                         stream == CU_STREAM_PER_THREAD ? NULL : stream};
    if (!stream)
        keep(reports, expected);
    return expected->number;
}

/* Its launch is retained, and null if it has been forgotten. The latest for the number 0. */
static struct expected_launch find_launch(struct context_reports *reports, uint32_t number) {
    LOCKED(LOCK_FAULT_REPORTS);
    number = number ? number : reports->last_number;
    const struct expected_launch *found = &reports->recent[number % RECENT_LAUNCHES];
    if (found->number != number || !found->launch)
        found = map_get(&reports->kept, number);
    if (!found)
        return (struct expected_launch){0};
    launch_retain(found->launch);
    return *found;
}

/* ---- Reading records, in a turn ---- */

static bool is_written(const struct check_record *record) {
    return __atomic_load_n(&record->point_plus_one, __ATOMIC_ACQUIRE) != 0;
}

static bool has_ended(const struct context_reports *reports, CUstream stream,
                      enum backend_wait wait) {
    if (wait == BACKEND_ENDING || reports->context->destroyed)
        return true;
    CUresult state = own_query(stream);
    return state == CUDA_ERROR_UNKNOWN ? wait == BACKEND_WAITED : state != CUDA_ERROR_NOT_READY;
}

/* Reads a slot's tally, and frees the slot. */
static CUresult take_tally(struct report_slots *slots, uint32_t slot, struct check_tally *tally) {
    static const struct check_tally empty;
    struct context *context = slots->owner->context;
    CUdeviceptr address = slots->tallies + slot * sizeof *tally;
    if (is_written(slots->records))
        return CUDA_ERROR_UNKNOWN;
    CUresult result = own_copy(context, (uintptr_t)tally, address, sizeof *tally);
    if (result == CUDA_SUCCESS && ++slots->deliveries[slot] < MOST_DELIVERIES)
        own_copy(context, address, (uintptr_t)&empty, sizeof empty);
    return result;
}

static void add_result(struct card_result *result) {
    result->result.faults = result->faults.items;
    result->result.fault_count = result->faults.count;
    LOCKED(LOCK_FAULT_REPORTS);
    if (first_result)
        last_result->next = result;
    else
        first_result = result;
    last_result = result;
}

/* The table's freed memory may have become the host's again, which some cards can reach. */
static bool is_hosts_again(const struct check_record *record) {
    const struct allocation *freed = record->object & CHECK_FROM_TABLE && record->bounds.size < 0
                                         ? allocation_at(record->address)
                                         : NULL;
    return freed && freed->freed_at && peek_readable((const void *)record->address, 1);
}

/* All of one launch's faults, with the one that ended it last. Takes over the launch. */
static void deliver(struct report_slots *slots, uint32_t number, struct launch *launch) {
    struct card_result *result = HEAP_NEW(struct card_result);
    for (uint32_t i = 1; i <= slots->count; i++) {
        uint32_t slot = i % slots->count;
        if (!is_written(&slots->records[slot]) || slots->records[slot].launch != number)
            continue;
        struct check_record record = slots->records[slot];
        slots->records[slot].point_plus_one = 0;
        struct check_tally tally = {0};
        CUresult state = slot ? take_tally(slots, slot, &tally) : CUDA_ERROR_UNKNOWN;
        /* The second is a card's answer to an access beyond another block's shared memory. */
        bool is_fatal = !slot || sticky_kind(state) == FINDING_OUT_OF_BOUNDS ||
                        (state == CUDA_ERROR_LAUNCH_FAILED && slots->plan->maps_addresses);
        if (!launch || record.point_plus_one > slots->plan->point_count ||
            (!is_fatal && (launch->is_outdated || is_hosts_again(&record))))
            continue;
        if (slots->deliveries[slot] == MOST_DELIVERIES)
            channel_give_up("bounds", "a line faulted in 200 launches, and is watched no longer");
        struct check_launch checked = check_launch_of(launch);
        VECTOR_PUSH(&result->faults,
                    check_fault_of(slots->plan, &checked, &record,
                                   state == CUDA_SUCCESS && tally.owner ? &tally : NULL, is_fatal));
        /* Another thread may see the error before the fault has been worded. */
        if (is_fatal)
            slots->owner->context->failure_explained = true;
    }
    extent_recover(slots->plan, launch, result->faults.items, result->faults.count);
    trails_find(slots->plan, launch, result->faults.items, result->faults.count, &result->trails);
    result->result.launch = launch;
    add_result(result);
}

/* Returns whether any record must wait for its launch to end. */
static bool empty_slots(struct report_slots *slots, enum backend_wait wait) {
    bool is_waiting = false;
    if (is_written(slots->records))
        wait = BACKEND_ENDING;
    for (uint32_t i = 1; i <= slots->count; i++) {
        const struct check_record *record = &slots->records[i % slots->count];
        if (!is_written(record))
            continue;
        struct expected_launch expected = find_launch(slots->owner, record->launch);
        if (!expected.launch || has_ended(slots->owner, expected.stream, wait)) {
            deliver(slots, record->launch, expected.launch);
            continue;
        }
        LOCKED(LOCK_FAULT_REPORTS);
        keep(slots->owner, &expected);
        launch_release(expected.launch);
        is_waiting = true;
    }
    return is_waiting;
}

static void empty_context(struct context_reports *reports, enum backend_wait wait) {
    OWN_CALLS(reports->context);
    if (wait == BACKEND_ENDING && !reports->context->destroyed) {
        struct expected_launch latest = find_launch(reports, 0);
        if (latest.launch) {
            own_wait(latest.stream, own_deadline(PATIENCE_MILLISECONDS));
            launch_release(latest.launch);
        }
    }
    bool is_waiting = false;
    if (__atomic_exchange_n(reports->bell, 0, __ATOMIC_SEQ_CST))
        for (struct report_slots *slots = reports->slots; slots; slots = slots->next)
            is_waiting |= empty_slots(slots, wait);
    if (is_waiting)
        __atomic_store_n(reports->bell, 1, __ATOMIC_RELAXED);
}

/* ---- Results ---- */

static bool has_rung(void) {
    for (size_t i = context_count; i--;)
        if (__atomic_load_n(contexts[i].bell, __ATOMIC_SEQ_CST))
            return true;
    return is_turn_taken;
}

__attribute__((noinline)) static struct work_result *take(enum backend_wait wait) {
    if (!first_result) {
        take_turn();
        for (size_t i = 0; i < context_count; i++)
            if (contexts[i].context && contexts[i].slots)
                empty_context(&contexts[i], wait);
        end_turn();
    }
    if (!first_result)
        return NULL;
    LOCKED(LOCK_FAULT_REPORTS);
    struct card_result *result = first_result;
    if (result)
        first_result = result->next;
    return result ? &result->result : NULL;
}

struct work_result *fault_reports_take(enum backend_wait wait) {
    return first_result || has_rung() || (wait == BACKEND_ENDING && context_count) ? take(wait)
                                                                                   : NULL;
}

void fault_reports_release(struct work_result *taken) {
    struct card_result *result = (struct card_result *)taken;
    if (taken->launch)
        launch_release(taken->launch);
    else
        channel_give_up("bounds", "a kernel faulted in a launch that cuwhy no longer remembers");
    VECTOR_FREE(&result->faults);
    arena_free(&result->trails);
    free(result);
}

/* ---- Contexts and slots ---- */

static struct context_reports *reports_of(const struct context *context) {
    for (size_t i = 0; i < context_count; i++)
        if (contexts[i].context == context)
            return &contexts[i];
    return NULL;
}

/* A child has neither the contexts nor, perhaps, the pages. */
static void forget_contexts(void) {
    context_count = 0;
    first_result = NULL;
    is_turn_taken = false;
}

__attribute__((constructor)) static void guard_forks(void) {
    pthread_atfork(NULL, NULL, forget_contexts);
}

static CUresult open_context(struct context *context, struct context_reports **opened) {
    if ((*opened = reports_of(context)))
        return CUDA_SUCCESS;
    struct context_reports *unused = reports_of(NULL);
    if (!unused) {
        uint32_t *bell = context_count < MOST_CONTEXTS ? own_map_pages(sizeof *bell) : NULL;
        if (!bell)
            return CUDA_ERROR_OUT_OF_MEMORY;
        unused = &contexts[context_count];
        *unused = (struct context_reports){.bell = bell};
        context_count++;
    }
    CUresult result = own_show_pages(unused->bell, sizeof *unused->bell, &unused->device_bell);
    if (result == CUDA_SUCCESS) {
        unused->context = context;
        unused->recent = HEAP_ARRAY(struct expected_launch, RECENT_LAUNCHES);
    }
    *opened = unused;
    return result;
}

CUresult fault_reports_add(struct context *context, struct report_slots *slots) {
    size_t size = slots->count * sizeof *slots->records;
    slots->records = own_map_pages(size);
    slots->deliveries = HEAP_ARRAY(uint8_t, slots->count);
    struct context_reports *reports;
    take_turn();
    CUresult result = open_context(context, &reports);
    if (result == CUDA_SUCCESS)
        result = own_show_pages(slots->records, size, &slots->device_records);
    if (result == CUDA_SUCCESS) {
        slots->records[0].bell = reports->device_bell;
        slots->owner = reports;
        slots->next = reports->slots;
        reports->slots = slots;
    }
    end_turn();
    return result;
}

void fault_reports_remove(struct report_slots *slots) {
    take_turn();
    struct context_reports *reports = slots->owner;
    struct context *context = reports ? reports->context : NULL;
    if (reports) {
        empty_context(reports, BACKEND_WAITED);
        struct report_slots **link = &reports->slots;
        while (*link != slots)
            link = &(*link)->next;
        *link = slots->next;
    }
    end_turn();
    if (context && !context->destroyed) {
        OWN_CALLS(context);
        BACKEND(cuMemHostUnregister)(slots->records);
    }
    if (slots->records)
        munmap(slots->records, slots->count * sizeof *slots->records);
    free(slots->deliveries);
}

void fault_reports_end_context(struct context *context) {
    take_turn();
    struct context_reports *reports = reports_of(context);
    if (reports) {
        empty_context(reports, BACKEND_ENDING);
        LOCKED(LOCK_FAULT_REPORTS);
        for (struct report_slots *slots = reports->slots; slots; slots = slots->next)
            slots->owner = NULL;
        for (size_t i = 0; i < RECENT_LAUNCHES; i++)
            launch_release(reports->recent[i].launch);
        sweep_kept(reports, true);
        free(reports->recent);
        reports->context = NULL;
        reports->slots = NULL;
    }
    end_turn();
}
