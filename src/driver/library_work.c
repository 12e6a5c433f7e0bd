#include "driver/library_work.h"

#include "base/heap.h"
#include "base/settings.h"
#include "checks/launch/captures.h"
#include "checks/library/operands.h"
#include "checks/library/overlaps.h"
#include "checks/library/streams.h"
#include "checks/order/order.h"
#include "driver/graphs/node_notes.h"
#include "driver/trace.h"
#include "driver/work.h"

bool library_work_check(struct library_work *work) {
    bool is_safe = true;
    work->is_checked = settings_get()->checks & CHECK_BOUNDS;
    for (uint32_t i = 0; i < work->operand_count; i++) {
        is_safe &= library_check_operand(work, &work->operands[i]);
        work->is_checked &= !work->operands[i].pointer_count;
    }
    if (settings_get()->checks & CHECK_BOUNDS && work->compute && !work->cause)
        library_check_overlaps(work);
    struct context *context = work->cause && !backend->is_virtual ? context_current() : NULL;
    if (context)
        context->stray_copy = work->cause;
    return is_safe;
}

static CUresult capture(struct library_work *library) {
    if (!backend->capture_operator)
        return CUDA_SUCCESS;
    /* The wait fails, and ends the capture as it does on a card. */
    if (library->waits)
        return BACKEND(cuStreamSynchronize)(library->stream);
    CUresult result = backend->capture_operator(library->stream);
    if (result == CUDA_SUCCESS)
        node_notes_add_captured(
            library->stream,
            (struct node_note){.site = library_work_site(library), .library = library});
    return result;
}

/* Once for each of the latest few calls, since it costs a message. */
static void list_unchecked(const struct library_work *library) {
    static const char *_Atomic listed[64];
    const char *_Atomic *slot = &listed[hash_step(0, (uintptr_t)library->name) % COUNT_OF(listed)];
    if (*slot != library->name && atomic_exchange(slot, library->name) != library->name)
        channel_send_unchecked(library->name, settings_get()->checks & CHECK_BOUNDS
                                                  ? "its batch lies behind pointers on the card"
                                                  : "--check leaves out bounds");
}

static CUresult queue(struct library_work *library) {
    struct work *work = work_of_library(library, order_wants_spans());
    CUresult result = stream_identify(library->stream, &work->stream)
                          ? backend->begin_library(library, library->stream, work)
                          : CUDA_ERROR_INVALID_HANDLE;
    if (result == CUDA_SUCCESS) {
        order_submit(work);
        trace_work("library call", work);
    }
    if (result == CUDA_SUCCESS && library->waits && backend->is_virtual)
        order_stream_done(&work->stream);
    work_release(work);
    return result;
}

bool library_work_takes_turns(void) {
    const struct settings *settings = settings_get();
    return backend->is_virtual || settings->checks & (CHECK_INIT | CHECK_RACE) || settings->trace ||
           settings->timeline;
}

CUresult library_work_submit(struct library_work *library) {
    if (!backend->is_virtual && !library->is_checked)
        list_unchecked(library);
    if (!library_work_takes_turns())
        return CUDA_SUCCESS;
    bool is_captured = stream_is_capturing(library->stream);
    CUresult result = is_captured ? capture(library) : queue(library);
    if (backend->is_virtual && result == CUDA_SUCCESS)
        captures_note_library(library, is_captured);
    else if (backend->is_virtual)
        library_explain_stream(library, result);
    return result;
}
