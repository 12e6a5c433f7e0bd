#include "checks/calls/invalid_free.h"

#include "checks/calls/failure.h"
#include "checks/wording/wording.h"
#include "host/peek.h"

static enum free_kind kind_that_frees(const struct allocation *allocation) {
    return allocation->kind == ALLOCATION_PINNED       ? FREE_PINNED
           : allocation->kind == ALLOCATION_REGISTERED ? FREE_REGISTERED
                                                       : FREE_DEVICE;
}

static void explain_twice(struct call *call, struct finding *finding, const char *name,
                          const struct allocation *allocation) {
    finding_title(finding, "%s is given memory that has already been freed", name);
    wording_freed(finding, allocation);
    if (allocation->freed_with_context)
        finding_fix(finding, "free it before the context ends, or not at all");
    else
        finding_fix(finding, "%s", SPELL(call, PHRASE_FREE_ONCE));
}

static void explain_interior(struct call *call, struct finding *finding,
                             const struct allocation *allocation, uint64_t offset) {
    finding_title(finding, "%s is given an interior pointer, %s into an allocation",
                  wording_call(call), wording_bytes(finding, offset));
    finding_note(finding, "it points into %s", wording_allocation(finding, allocation));
    finding_fix(finding, allocation->pooled
                             ? "this memory is a pool's: leave it to the array that owns it"
                             : "keep the pointer that the allocation returned, and free that");
}

static void explain_allocator(struct call *call, struct finding *finding,
                              const struct allocation *allocation) {
    finding_title(finding, "%s is given %s, which it cannot free", wording_call(call),
                  wording_memory_kind(allocation));
    finding_note(finding, "it is %s", wording_allocation(finding, allocation));
    if (allocation->kind == ALLOCATION_VARIABLE)
        finding_fix(finding, "do not free it: a variable lasts as long as its module");
    else
        finding_fix(finding, "use %s", wording_free_call(allocation));
}

static void explain_unknown_address(struct call *call, struct finding *finding, uint64_t address,
                                    enum free_kind kind) {
    struct allocation *pointee = wording_pointee(address);
    const char *host = wording_host_memory((const void *)address);
    if (pointee) {
        pointee->misuse = cause_of(finding);
        finding_title(finding, "%s is given the address of a pointer, not the pointer",
                      wording_call(call));
        finding_note(finding, "that variable points to %s, which stays allocated",
                     wording_allocation(finding, pointee));
        finding_fix(finding, "pass the pointer itself, without &");
    } else if (host && kind == FREE_REGISTERED) {
        finding_title(finding, "%s is given host memory that is not registered",
                      wording_call(call));
        finding_fix(finding, "unregister a buffer once, by the pointer that was registered");
    } else if (host) {
        finding_title(finding, "%s is given %s, which CUDA did not allocate", wording_call(call),
                      host);
        finding_fix(finding, peek_classify((const void *)address) == HOST_HEAP
                                 ? "release it as it was allocated, with free or delete"
                                 : "remove this call, or pass the pointer that CUDA allocated");
    } else {
        finding_title(finding, "%s is given %p, which is in no allocation", wording_call(call),
                      (void *)address);
        if (!wording_truncated(finding, address))
            finding_fix(finding, "start the pointer as null, and free only what was allocated");
    }
}

/* Frameworks' finalisers free what went with its context, and expect that to fail. */
static bool is_harmless(struct call *call, struct allocation *allocation, uint64_t address) {
    /* A pointer that a failed allocation left unset may hold any stale value. */
    if (!allocation)
        return failure_behind("CUdeviceptr", address) && !wording_pointee(address);
    if (allocation->freed_with_context)
        return traits_of_call(call)->frees_by_reference ||
               cause_stands(*wording_freed_mark(allocation));
    /* A finding has shown that the first free came too early, so this one is the right one. */
    return allocation->freed_at && cause_stands(allocation->misuse);
}

static struct finding *diagnose(struct call *call, uint64_t address, enum free_kind kind) {
    struct allocation *allocation = allocation_at(address);
    if (allocation && allocation->freed_at && !allocation_is_still_freed(allocation, address))
        allocation = NULL;
    if (is_harmless(call, allocation, address)) {
        call->explained = true;
        return NULL;
    }
    bool is_right = allocation ? !allocation->freed_at && allocation->node.start == address &&
                                     kind_that_frees(allocation) == kind && !allocation->name
                               : !address || backend_knows_address(address);
    if (is_right)
        return NULL;
    bool with_context = allocation && allocation->freed_with_context;
    struct finding *finding =
        wording_begin(call, with_context ? FINDING_CONTEXT : FINDING_INVALID_FREE, "free");
    if (!allocation)
        explain_unknown_address(call, finding, address, kind);
    else if (allocation->freed_at)
        explain_twice(call, finding, wording_call(call), allocation);
    else if (allocation->node.start != address)
        explain_interior(call, finding, allocation, address - allocation->node.start);
    else
        explain_allocator(call, finding, allocation);
    if (allocation && (with_context || !allocation->freed_at))
        *wording_freed_mark(allocation) = cause_of(finding);
    return finding;
}

void invalid_free_explain(struct call *call, uint64_t address, enum free_kind kind) {
    if (!failure_may_be_argument(call))
        return;
    struct finding *finding = diagnose(call, address, kind);
    if (finding)
        call_report(call, finding);
}

void invalid_free_explain_refusal(struct call *call, uint64_t address) {
    struct finding *finding = wording_begin(call, FINDING_INVALID_FREE, "free");
    const struct allocation *allocation = allocation_or_block_at(address);
    if (allocation && allocation->freed_at)
        explain_twice(call, finding, "free()", allocation);
    if (finding->title)
        call_report(call, finding);
    else
        finding_free(finding);
}
