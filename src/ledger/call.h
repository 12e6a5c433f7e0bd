/* The record of one call that the program has made to the driver API. */
#pragma once

#include "api/backend.h"
#include "base/finding.h"
#include "channel/channel.h"
#include "ledger/adapter.h"
#include "ledger/pin.h"

struct call {
    enum api_id id;
    void *target;              /* The back end's function. */
    CUresult result;           /* Of FORWARD. */
    bool is_brief;             /* It has only the fields above, and no pin; see driver/exports.c. */
    bool explained;            /* Set it to keep a failure from being reported. */
    bool described;            /* Its handler has said what it did; see api/effects.h. */
    bool keeps_epoch;          /* It does not end a run of launches; see driver/launch_runs.h. */
    bool has_waited;           /* It waited for work, as a synchronous copy does. */
    bool blames_earlier_work;  /* Its failure is the error that a kernel left behind. */
    uint64_t cause;            /* The finding that explained its failure, or 0. */
    const uint64_t *arguments; /* The first 8 bytes of each, zero-extended. */
    const struct site *site;   /* Use call_site(). */
    const struct copy *copy;   /* What a copy or a fill was asked to do. */
    struct call *outer;        /* The call whose callback made this one. */
    ledger_pin pin;
    int cancel_state;
    struct channel_running awaited; /* The kernel that it may be waiting for. */
    /* For driver/trace.h. */
    uint64_t started, bytes;
    struct call_work {
        bool queued;
        uint32_t stream_number;
        const char *detail;
    } work;
};

/* Starts the record, and makes it this thread's call in progress until call_leave(). */
void call_enter(struct call *call, enum api_id id, const uint64_t *arguments);
void call_leave(const struct call *call);
/* The call that this thread is inside, or null. */
struct call *call_in_progress(void);

/* Who made the call. Interned: it lasts for ever, and equal stacks give equal pointers. */
const struct site *call_site(struct call *call);
/* The runtime call in progress where there is one ("cudaFree"), else the driver's ("cuMemFree"). */
const char *call_name(const struct call *call);
/* Whose spelling a fix should use. */
enum cuwhy_framework call_framework(struct call *call);
/* For CUWHY_CUDA_C: whether the program called the runtime API rather than the driver. */
bool call_is_from_runtime(struct call *call);
/* A stream argument, with 0 replaced by CU_STREAM_LEGACY or CU_STREAM_PER_THREAD. */
static inline CUstream call_stream(const struct call *call, CUstream stream) {
    if (stream)
        return stream;
    return api_entries[call->id].per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

/* The first argument of this type, as the API's table spells it; 0 if there is none. */
uint64_t call_argument(const struct call *call, const char *type);

/* Says, before the call ends, that it queued work on a stream. `detail` must last until then, and
 * may be null. */
void call_note_work(struct call *call, uint32_t stream_number, const char *detail);

/* Sends and frees the finding. If the call has failed, this adds "the program saw ERROR from CALL"
 * and marks it explained; inside a runtime call, the finding waits for that call's own result. Add
 * the places first: finding_place(finding, "call", call_site(call)). Returns false if
 * the finding is known not to stand. */
bool call_report(struct call *call, struct finding *finding);
