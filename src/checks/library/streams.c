#include "checks/library/streams.h"

#include "base/settings.h"
#include "checks/calls/failure.h"
#include "checks/library/operands.h"
#include "ledger/streams.h"

static struct finding *word_destroyed(struct library_work *work, struct stream *stream) {
    if (cause_stands(stream->record.misuse))
        return NULL;
    struct finding *finding = library_finding(work, FINDING_USE_AFTER_FREE, "stream");
    stream->record.misuse = cause_of(finding);
    finding_title(finding, "%s runs on a stream that has already been destroyed", work->name);
    finding_note(finding, "it was created at %s and destroyed at %s",
                 finding_place(finding, "creation", stream->record.created_at),
                 finding_place(finding, "destruction", stream->record.destroyed_at));
    if (work->stream_call)
        finding_fix(finding, "destroy it after its last use, or first choose another with %s",
                    work->stream_call);
    else
        finding_fix(finding, "destroy it after its last use");
    return finding;
}

static struct finding *word_unusable(struct library_work *work, const struct stream *stream) {
    if (!stream && cause_stands(failure_behind("CUstream", (uintptr_t)work->stream)))
        return NULL;
    struct finding *finding =
        library_finding(work, stream ? FINDING_CONTEXT : FINDING_API_ERROR, "stream");
    if (stream) {
        finding_title(finding, "%s runs on a stream of %s", work->name,
                      stream->context->destroyed ? "a context that has been destroyed"
                                                 : "another context");
        finding_note(finding, "the stream was created at %s",
                     finding_place(finding, "creation", stream->record.created_at));
    } else {
        finding_title(finding, "%s runs on %p, which is no stream", work->name,
                      (void *)work->stream);
    }
    finding_fix(finding, "create a stream in the current context, and pass it to %s",
                work->stream_call ? work->stream_call : "this call");
    return finding;
}

static void suggest_no_wait(struct finding *finding, const struct library_work *work) {
    for (uint32_t i = 0; i < work->operand_count; i++) {
        const struct library_operand *result = &work->operands[i];
        if (result->is_on_host && result->access & CUWHY_WRITES && result->mode_call) {
            finding_note(finding, "it waits in order to store %s on the host", result->name);
            finding_fix(finding,
                        "choose the device pointer mode with %s, and pass %s in device "
                        "memory",
                        result->mode_call, result->name);
            return;
        }
    }
    finding_fix(finding, "make this call before the capture begins or after it ends");
}

static struct finding *word_capture(struct library_work *work, CUresult result) {
    struct finding *finding = library_finding(work, FINDING_API_ERROR, "capture");
    const struct site *begun = stream_capture_site(work->stream);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
        finding_title(finding, "%s runs on the default stream while a graph is being captured",
                      work->name);
        finding_fix(finding, "pass the capturing stream to %s",
                    work->stream_call ? work->stream_call : "this call");
    } else {
        finding_title(finding, "%s waits for the GPU while a graph is being captured", work->name);
        suggest_no_wait(finding, work);
    }
    if (begun)
        finding_note(finding, "the capture began at %s", finding_place(finding, "capture", begun));
    finding_note(finding, "the call fails, and so does the capture");
    failure_note_spoiled_capture(cause_of(finding));
    return finding;
}

/* Any other error is left from an earlier failure, which has had its finding. */
void library_explain_stream(struct library_work *work, CUresult result) {
    struct stream *stream = stream_find(work->stream);
    struct finding *finding = NULL;
    if (!(settings_get()->checks & CHECK_API))
        return;
    if (stream && stream->record.destroyed_at && !stream->context->destroyed)
        finding = word_destroyed(work, stream);
    else if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
             result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
        finding = word_capture(work, result);
    else if (result == CUDA_ERROR_INVALID_HANDLE || result == CUDA_ERROR_INVALID_CONTEXT ||
             result == CUDA_ERROR_CONTEXT_IS_DESTROYED)
        finding = word_unusable(work, stream);
    if (finding)
        finding_send(finding);
}
