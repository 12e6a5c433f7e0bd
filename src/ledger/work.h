/* A piece of work on a stream: a launch, a copy, or anything else that takes a turn there. It is
 * submitted once the back end has it, and completed once its spans are known, in either order. */
#pragma once

#include "base/span.h"
#include "ledger/launch.h"

enum work_kind {
    WORK_TURN, /* It touches nothing that cuwhy follows, and only takes its turn. */
    WORK_LAUNCH,
    WORK_COPY, /* Or a fill. */
    WORK_ALLOCATE,
    WORK_FREE,
    WORK_GRAPH, /* A graph's launch as a whole. */
    WORK_RECORD_EVENT,
    WORK_WAIT_FOR_EVENT,
    WORK_CALLBACK,
    WORK_WRITE_VALUE,
    WORK_WAIT_FOR_VALUE,
    /* With another API or process, or through memory that is not known. */
    WORK_SIGNAL,
    WORK_WAIT_FOR_SIGNAL,
};

enum work_precision {
    SPANS_EXACT,
    SPANS_SAMPLED, /* It surely touches these bytes, and may touch others. */
    SPANS_UNKNOWN,
};

/* Where a piece of work stands in the order of all work. */
struct order_place {
    uint32_t slot;
    uint64_t tick;
};

/* A launch's part in a programmatic dependent launch, as struct exec_overlap has it. */
struct work_overlap {
    struct arena arena; /* For all that these point to. */
    struct work_early_access {
        struct site_frame place; /* Has no file if the kernel has no lines. */
        const struct span *spans;
        size_t span_count;
    } * early;
    const struct span *late;
    size_t early_count, late_count;
    bool signals, fences_first, signals_before_wait;
};

struct work {
    atomic_uint references;
    uint64_t id; /* Later work has a higher one. */
    enum work_kind kind;
    struct work *parent; /* The graph's launch, operator or library call that issued it, or null. */
    const char *name;    /* A kernel's or a call's. Lasts for ever. */
    const struct site *site;
    enum cuwhy_framework framework; /* For the spelling of a fix. */
    bool from_runtime;              /* Likewise. */
    struct stream_identity stream;
    /* For a library's call whose handle was never given a stream: the call that gives one. */
    const char *stream_call;
    uint64_t last_allocation; /* The serial number of the latest one when it was made. */

    /* These are final once it is complete. */
    VECTOR(struct span) spans;
    enum work_precision precision;
    bool synchronizes; /* Through memory, with other work or the host. */
    bool releases;     /* Whoever reads one of its flags may know of its earlier writes. */
    bool signals_host; /* It writes memory that the host may be polling. */
    struct work_overlap *overlap; /* Or null. */
    CUresult result;              /* The error that it left in its context. */

    union {
        struct launch *launch; /* Retained. Null for a kernel that cuwhy knows only by name. */
        struct {
            uint64_t serial;
            bool is_shared; /* Another process may record it, or wait for it. */
        } event;
        struct work_value {
            uint64_t address, value;
            unsigned size, flags; /* CUstreamWaitValue_flags */
        } value;
    };

    /* Once it has been submitted, these belong to checks/order/ and are under LOCK_ORDER. */
    struct order_place place;
    struct order_step *step;
    bool is_complete, has_run;
    _Atomic bool is_reported; /* A finding stands for its race with later work. Needs no lock. */
    bool is_polled; /* A later copy, with no order, has read what it updates atomically. */
};

/* The outcome of a launch that the back end was given earlier. */
struct work_result {
    struct launch *launch;
    struct work *work; /* To complete; null if that was done when it was submitted. */
    bool has_run;
    const struct fault *faults;
    size_t fault_count;
    const struct work_result *children; /* The faults of launches that its kernel made. */
    size_t child_count;
    /* Memory of another device that it touched with no peer access, or null. */
    const struct span *trespass;
    CUdevice trespassed_device;
};

/* The call gives its site and spelling. It may be null, where no finding can name the work. All but
 * launches and callbacks are complete from the start. */
struct work *work_create(enum work_kind kind, const char *name, struct call *call);
struct work *work_of_launch(struct launch *launch);
/* Likewise, for work that nothing will keep or compare. It borrows the launch, has no id, and is
 * not released. */
void work_fill_for_launch(struct work *work, struct launch *launch);
/* For WORK_RECORD_EVENT and WORK_WAIT_FOR_EVENT, with an event that the back end has accepted. */
struct work *work_of_event(enum work_kind kind, CUevent event);
/* The same for an event that exists only in cuwhy's account of the order. */
struct work *work_of_own_event(enum work_kind kind, uint64_t serial);
/* Both are thread-safe, and take null. */
struct work *work_retain(struct work *work);
void work_release(struct work *work);

void work_add_spans(struct work *work, const struct span *spans, size_t count);
void work_free_spans(struct work *work);
/* The user's name for the array at an address, or null. */
const char *work_name_at(const struct work *work, uint64_t address);
