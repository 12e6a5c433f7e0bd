/* Calls and their arguments as text, for `api-error` and `--trace`. */
#pragma once

#include "base/text.h"
#include "ledger/call.h"

/* The name that cuda.h gives a value of one of its enums, or null. */
const char *decode_constant(const char *type, int64_t value);
/* "CUDA_ERROR_INVALID_VALUE" */
const char *decode_error(CUresult result);
/* "cuMemFree(dptr=buffer3+16)". What the call wrote through its pointers is shown if it
 * succeeded. */
void decode_call(struct text *text, const struct call *call);
