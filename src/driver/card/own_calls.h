/* Calls that cuwhy makes for itself in one of the program's contexts, from any thread, and without
 * disturbing a graph that is being captured. */
#pragma once

#include "api/backend.h"
#include "ledger/ledger.h"

struct own_calls {
    CUstreamCaptureMode mode;
    bool pushed;
};

struct own_calls own_calls_begin(const struct context *context);
void own_calls_end(const struct own_calls *calls);

/* To the end of the enclosing block. */
#define OWN_CALLS(context)                                                       \
    __attribute__((cleanup(own_calls_end), unused)) const struct own_calls own = \
        own_calls_begin(context)

/* These need such a bracket. */

/* As cuStreamQuery, but CUDA_ERROR_UNKNOWN if asking could fail or spoil a capture. Takes null. */
CUresult own_query(CUstream stream);
/* Asks until the answer is other than CUDA_ERROR_NOT_READY, or until `deadline` by channel_clock().
 * The wait has an end because the stream's work may be waiting for this very thread. */
CUresult own_wait(CUstream stream, uint64_t deadline);
uint64_t own_deadline(unsigned milliseconds);

/* Zeroed pages, or null; and the call that lets the card write them, which takes null. They are
 * ours and not the driver's, so that they can be read after the context has died. */
void *own_map_pages(size_t size);
CUresult own_show_pages(void *pages, size_t size, CUdeviceptr *on_device);
/* Both steps. Null if either fails. */
void *own_shared_pages(size_t size, CUdeviceptr *on_device);

/* Copies to or from the host's ordinary memory, on a stream that waits for none of the program's.
 */
CUresult own_copy(struct context *context, CUdeviceptr to, CUdeviceptr from, size_t size);
