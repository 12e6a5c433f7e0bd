/* What our libcudart tells libcuda, so that findings name the call that the program made. */
#pragma once

#include "api/parameter.h"
#include "ledger/adapter.h"

#include <stdbool.h>

/* Brackets a runtime call on this thread; calls may nest, and the outermost counts. `name` must
 * last for ever. Findings about driver calls that fail in between are held back: they are sent if
 * `error` is not 0, and dropped if it is, so the runtime may probe freely.
 *
 * If the call failed and nothing explained why, it is an `api-error` that shows `arguments`, such
 * as "device=7" (may be null; format it only on failure). For a call that merely asks, or repeats
 * an earlier error (cudaGetLastError, cudaErrorNotReady), pass a null `error_name`. */
CUWHY_EXPORT void cuwhy_runtime_enter(const char *name);
CUWHY_EXPORT void cuwhy_runtime_leave(int error, const char *error_name, const char *arguments);

/* Inside a runtime call: whether a pointer among its arguments leads to no host memory, which is
 * then a finding. `words` has each argument's first 8 bytes. */
CUWHY_EXPORT bool cuwhy_runtime_has_wild_pointer(const struct api_parameter *parameters,
                                                 const uint64_t *words, size_t count);

/* Inside a runtime call, once CUDA has started: whether the process is exiting, and NVIDIA's
 * runtime would have shut down. The call must then fail. */
CUWHY_EXPORT bool cuwhy_runtime_has_shut_down(void);
/* Inside a runtime call that fills bytes with this value. */
CUWHY_EXPORT void cuwhy_runtime_check_fill(int value);

/* Whether this thread's launches succeed and do nothing, so that their code need not be loaded. */
CUWHY_EXPORT bool cuwhy_runtime_skips_launches(void);

/* Raises what only the runtime can see, at the caller's line. Inside a runtime call it explains
 * that call's failure. `kind` is a name from base/finding_kinds.def; `unsupported` is a warning
 * that stopped the program if the call fails, and the others are errors. `note` and `fix` may be
 * null. May be called outside a runtime call, and before cuInit. */
CUWHY_EXPORT void cuwhy_runtime_raise(const char *kind, const char *title, const char *note,
                                      const char *fix);
