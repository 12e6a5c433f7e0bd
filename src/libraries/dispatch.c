/* The way of every covered call; library.h lists its steps. */
#include "api/backend.h"
#include "base/heap.h"
#include "checks/order/host_race.h"
#include "driver/backend_start.h"
#include "driver/library_work.h"
#include "driver/rehearsal.h"
#include "host/rebind.h"
#include "host/site.h"
#include "libraries/callers.h"
#include "libraries/entry.h"
#include "libraries/openblas.h"
#include "libraries/sound_calls.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

static void free_call(struct library_work *work) {
    arena_free(&((struct library_call *)work)->arena);
    free(work);
}

/* The operands and the state are not cleared, which would slow every call on a card. */
static void begin(struct library_call *call, struct library_entry *entry,
                  const struct relay_frame *frame) {
    const struct library_signature *signature = library_signature_of(entry);
    memset(&call->work, 0, offsetof(struct library_work, operands));
    memset(&call->library, 0,
           offsetof(struct library_call, words) - offsetof(struct library_call, library));
    call->arena = (struct arena){0};
    atomic_init(&call->work.references, 1);
    call->work.name = entry->name;
    call->work.stream = CU_STREAM_LEGACY;
    call->work.compute = entry->row ? entry->row->compute : NULL;
    call->work.destroy = free_call;
    call->work.lists_its_results = entry->library->lists_its_results;
    call->library = entry->library;
    call->row = entry->row;
    call->entry = entry;
    call->type = entry->type;
    relay_read(frame, call->words, signature->count, signature->real_mask);
    for (uint32_t rest = signature->narrow_mask; rest; rest &= rest - 1)
        call->words[__builtin_ctz(rest)] = (uint64_t)(int32_t)call->words[__builtin_ctz(rest)];
    for (uint32_t rest = signature->single_mask; rest; rest &= rest - 1) {
        float single;
        memcpy(&single, &call->words[__builtin_ctz(rest)], sizeof single);
        memcpy(&call->words[__builtin_ctz(rest)], &(double){single}, sizeof(double));
    }
}

uint64_t library_forward(struct library_call *call) {
    return library_forward_to(call, call->entry->original, call->words);
}

uint64_t library_forward_to(const struct library_call *call, void *function,
                            const uint64_t *given) {
    const struct library_signature *signature = call->entry->signature;
    if (!signature->single_mask)
        return relay_call(function, given, signature->count, signature->real_mask);
    uint64_t words[LIBRARY_MOST_PARAMETERS];
    memcpy(words, given, signature->count * sizeof *words);
    for (uint32_t rest = signature->single_mask; rest; rest &= rest - 1) {
        double real;
        memcpy(&real, &words[__builtin_ctz(rest)], sizeof real);
        memcpy(&words[__builtin_ctz(rest)], &(float){(float)real}, sizeof(float));
    }
    return relay_call(function, words, signature->count, signature->real_mask);
}

static void find_object(struct library_call *call) {
    const struct library_row *row = call->row;
    call->is_stopped = row->flags & LIBRARY_TAKES_NULL && !call->words[0];
    if (row->kind && !(row->flags & LIBRARY_CREATES))
        call->object = library_find(call, call->words, row->kind);
    if (call->object && row->kind->is_handle) {
        const struct library_handle *handle = call->object;
        call->work.stream = handle->stream ? handle->stream : CU_STREAM_LEGACY;
        call->work.stream_call = row->kind->stream_call;
        call->work.lacks_stream = !handle->has_stream;
        call->scalars_on_device = handle->scalars_on_device;
    }
}

static void describe(struct library_call *call) {
    const struct library_row *row = call->row;
    if (!(row->flags & LIBRARY_NO_RULES))
        library_check_types(call);
    if (row->describe && !call->is_stopped)
        row->describe(call);
}

/* Says whether the call has work for the card. */
static bool check_on_card(struct library_call *call, const struct site_frame *caller) {
    uint64_t key = sound_calls_key(call);
    if (sound_calls_have(key)) {
        call->work.is_checked = true;
        call->work.short_site = site_in_python_through(caller);
        return true;
    }
    describe(call);
    if (call->is_stopped || !call->work.operand_count)
        return false;
    library_work_check(&call->work);
    if (!call->work.compute)
        return false;
    call->work.short_site = site_in_python_through(caller);
    library_work_submit(&call->work);
    sound_calls_add(key, call);
    return true;
}

static void call_on_card(struct library_call *call, const struct site_frame *caller) {
    struct library_work *outer = library_work_in_progress;
    ledger_pin pin = pin_begin();
    find_object(call);
    if (check_on_card(call, caller))
        library_work_in_progress = &call->work;
    pin_end(&pin);
    call->result = library_forward(call);
    library_work_in_progress = outer;
    call->result = (uint32_t)call->result;
    if (call->result || (call->refusal && call->refusal->severity == FINDING_WARNING)) {
        PINNED;
        library_report_failure(call);
    } else if (call->row->apply && (call->object || !call->is_stopped)) {
        call->is_stopped = false;
        call->row->apply(call);
    }
}

CUresult library_bind_context(void) {
    CUcontext context;
    CUresult result = CUDA_SUCCESS;
    if (!context_current() && !(result = cuInit(0)) &&
        !(result = cuDevicePrimaryCtxRetain(&context, 0)))
        result = cuCtxSetCurrent(context);
    return result;
}

static void require_openblas(struct library_call *call) {
    const struct library_signature *signature = call->entry->signature;
    library_require_openblas(call);
    for (uint32_t i = 0; i < signature->count; i++)
        if ((signature->types[i] == TYPE_COUNT || signature->types[i] == TYPE_INTEGER ||
             signature->types[i] == TYPE_WIDE_COUNT) &&
            call->words[i] != (uint64_t)(int32_t)call->words[i])
            library_unsupported(call, "%s with %s beyond 32 bits", call->work.name,
                                signature->names[i]);
}

static void submit(struct library_call *call) {
    const struct library *library = call->library;
    bool makes_handle = call->row->flags & LIBRARY_CREATES && call->row->kind->is_handle;
    if (call->work.compute && library->needs_openblas)
        require_openblas(call);
    if (call->is_stopped)
        return;
    if ((call->work.compute || makes_handle) && library_bind_context() != CUDA_SUCCESS)
        call->result = (uint64_t)library->not_initialized;
    else if (!library_work_check(&call->work))
        call->result = (uint64_t)library->invalid_value;
    else if (call->work.compute && library_work_submit(&call->work) != CUDA_SUCCESS)
        call->result = (uint64_t)library->execution_failed;
}

static void stand_in(struct library_call *call) {
    const struct library_row *row = call->row;
    PINNED;
    if (!row) {
        library_unsupported(call, "%s", call->work.name);
    } else {
        find_object(call);
        describe(call);
        submit(call);
        if (!call->is_stopped && !call->result && row->apply)
            row->apply(call);
    }
    if (call->refusal)
        library_report_failure(call);
}

static uint64_t dispatch_to_stand_in(struct library_entry *entry, const struct relay_frame *frame) {
    int cancel_state;
    /* An adapter is about to compute the operator that makes this call. */
    if (rehearsal_is_on()) {
        rehearsal_note_library();
        return (uint64_t)entry->library->not_initialized;
    }
    struct library_call *call = heap_resize(NULL, sizeof *call);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    host_race_call_begins();
    begin(call, entry, frame);
    stand_in(call);
    uint64_t result = call->result;
    library_work_release(&call->work);
    host_race_call_ends();
    pthread_setcancelstate(cancel_state, NULL);
    return result;
}

/* For a call that is not followed from this caller. One that keeps coming gets the real function
 * for itself, which takes a look through its relocations. */
static void *pass_through(struct library_entry *entry, const struct relay_frame *frame) {
    enum { OFTEN = 256, MOST_TRIES = 4 };
    if (entry->passed_calls < OFTEN * MOST_TRIES && ++entry->passed_calls % OFTEN == 0) {
        int saved_errno = errno;
        rebind_caller((uintptr_t)relay_return_address(frame), entry->relay, entry->original);
        errno = saved_errno;
    }
    return entry->original;
}

void *library_dispatch(void *data, struct relay_frame *frame, uint64_t *result) {
    struct library_entry *entry = data;
    const struct library_row *row = entry->row;
    bool is_wrapped = row && row->wrap;
    backend_start();
    const struct site_frame *caller = NULL;
    if (!backend->is_virtual && (!row || row->flags & LIBRARY_VIRTUAL_ONLY))
        return pass_through(entry, frame);
    if (!backend->is_virtual && !is_wrapped && !(row->flags & LIBRARY_ALWAYS_FOLLOWED) &&
        !(caller = library_caller_at((uintptr_t)relay_return_address(frame))))
        return pass_through(entry, frame);
    if (!entry->library->needs_no_card)
        channel_count(CHANNEL_CALLS);
    if (backend->is_virtual && !is_wrapped) {
        *result = dispatch_to_stand_in(entry, frame);
        return NULL;
    }
    struct library_call call;
    begin(&call, entry, frame);
    if (is_wrapped)
        call.result = row->wrap(&call);
    else
        call_on_card(&call, caller);
    if (call.refusal)
        finding_discard(call.refusal);
    if (call.arena.chunks)
        arena_free(&call.arena);
    *result = call.result;
    return NULL;
}
