/* What the program holds, and the line that made each thing. Calls through NVIDIA's export tables
 * bypass it, so on a real GPU an object that it lacks may still be valid: ask the back end.
 *
 * Its functions are thread-safe, and take LOCK_LEDGER themselves. Records are valid during a pin
 * (ledger/pin.h); contexts, modules, kernels and sites last for ever. Fields that change are
 * atomic.
 */
#pragma once

#include "ledger/adapter.h"
#include "ledger/allocations.h"
#include "ledger/contexts.h"
#include "ledger/pin.h"
#include "ledger/streams.h"
