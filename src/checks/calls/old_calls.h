/* The versions of driver calls from before CUDA 3.2, whose sizes and addresses have 32 bits. cuda.h
 * renames each to its `_v2`, but a program that looks one up by its plain name gets the old one. */
#pragma once

#include "ledger/call.h"

/* If the call failed for being such a version, reports that as an `api-error` and returns true. */
bool old_calls_explain(struct call *call);
