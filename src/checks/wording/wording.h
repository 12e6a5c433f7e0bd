/* Phrases that findings share, in the spelling of the user's framework. Strings live in the
 * finding's arena, or for ever. */
#pragma once

#include "checks/wording/phrases.h"
#include "checks/wording/traits.h"
#include "ledger/call.h"
#include "ledger/ledger.h"

/* An error finding whose main place is the call, in the given role. */
struct finding *wording_begin(struct call *call, enum finding_kind kind, const char *role);
/* The call as the user knows it: "cudaMemcpy", "cuMemcpyHtoD", "memcpy_htod". */
const char *wording_call(struct call *call);
/* If the call is a launch, notes that its kernel did not run. */
void wording_never_ran(const struct call *call, struct finding *finding);
/* If the call is our runtime's lookup of a __managed__ variable, notes what its failure leads to.
 */
void wording_unplaced_variables(const struct call *call, struct finding *finding);
/* The ending of a noun that is counted. */
static inline const char *wording_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

/* In decimal, for FILL(). */
const char *wording_number(struct finding *finding, uint64_t number);
/* "0.25", "2", "inf", "NaN", in any locale. */
const char *wording_real(struct finding *finding, double number);
/* "1 byte", "1200 bytes", "67108864 bytes (64 MiB)" */
const char *wording_bytes(struct finding *finding, uint64_t size);
/* "1200 bytes", "64 MiB" */
const char *wording_amount(struct finding *finding, uint64_t size);
/* "1200 bytes of device memory allocated at FILE:LINE". Adds the place. */
const char *wording_allocation(struct finding *finding, const struct allocation *allocation);
/* "host memory (the heap)", or null where the address is not readable host memory. */
const char *wording_host_memory(const void *address);

/* Adds the notes and places that say where the allocation was made and how it was freed (by a call,
 * by Python's collector, with its context), and the fix that suits. */
void wording_freed(struct finding *finding, const struct allocation *allocation);
/* `use-after-free`, or `context` if it went with its context. */
enum finding_kind wording_freed_kind(const struct allocation *allocation);
/* Where a finding about freed memory is marked. All the memory of a destroyed context shares one
 * mark, since later uses follow from the same mistake. */
cause_mark *wording_freed_mark(struct allocation *allocation);
/* The live allocation whose start is stored at a host address, or null. */
struct allocation *wording_pointee(uint64_t address);

/* If the value is the low 32 bits of a live allocation's address, adds a note and a fix that say
 * so. */
bool wording_truncated(struct finding *finding, uint64_t value);

/* After that: if the stack passes through ctypes, adds that call as a place, and its fix. */
void wording_blame_ctypes(struct finding *finding, const struct site *site);

/* "device memory", "pinned host memory" */
const char *wording_memory_kind(const struct allocation *allocation);
/* The call that frees it: "cudaFreeHost". */
const char *wording_free_call(const struct allocation *allocation);
/* What ended a context, as the user knows it: "cudaDeviceReset", "cuda.close()". */
const char *wording_context_end(const struct context *context);
