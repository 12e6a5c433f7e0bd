/* A library's call on the virtual GPU, which its stand-in computes in the host's memory. */
#pragma once

#include "ledger/library_work.h"

/* Computes it now, or once the stream is no longer held up. `work` may be null, and otherwise gets
 * the spans that only come to light meanwhile. */
CUresult virtual_begin_library(struct library_work *library, CUstream stream, struct work *work);
