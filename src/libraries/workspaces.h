/* How much workspace a library has said that a problem needs. A workspace is held only to what the
 * program itself was told, since that differs between cards, releases and the stand-ins. */
#pragma once

#include "libraries/library.h"

/* Starts a problem's key, to which hash_step() adds its sizes. It is the same for the calls whose
 * names agree up to an underscore, such as cusparseSpMV and cusparseSpMV_bufferSize, or whose rows
 * name one routine. */
uint64_t workspace_key(const struct library_call *call);
/* In the `apply` of a call that asks. The virtual GPU answers `ours`, in `size` bytes where the
 * argument points. Either back end's answer is kept. */
void workspace_answer(struct library_call *call, const POINTER *argument, size_t size, uint64_t key,
                      uint64_t ours);
/* The least answer for this key, or -1 if there was none of late. */
int64_t workspace_needed(uint64_t key);
