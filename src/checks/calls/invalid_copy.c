/* What is wrong with a copy: `invalid-copy`, or `use-after-free` and `context` for freed memory. */
#include "base/heap.h"
#include "base/text.h"
#include "checks/calls/copy.h"
#include "checks/calls/failure.h"
#include "checks/kernel/faults.h"
#include "checks/wording/wording.h"
#include "host/peek.h"
#include "ledger/library_work.h"

#include <inttypes.h>

/* One side of the copy, and what it turns out to be. */
struct examined_side {
    const struct copy_side *side;
    const char *role; /* "source" or "destination" */
    const char *verb;
    struct allocation *allocation;
    uint64_t extent;
};

struct inquiry {
    struct call *call;
    const struct copy *copy;
    struct examined_side to, from;
    bool refused; /* Or crashed. */
    const uintptr_t *crashed_at;
};

static bool is_device_memory(const struct examined_side *end) {
    return end->allocation && !end->allocation->freed_at &&
           allocation_is_on_device(end->allocation);
}

static bool is_plain_host_memory(const struct examined_side *end) {
    return end->side->space != COPY_NOWHERE && !end->allocation &&
           peek_readable((const void *)end->side->address, 1);
}

static struct finding *begin(const struct inquiry *inquiry) {
    return wording_begin(inquiry->call, FINDING_INVALID_COPY, "copy");
}

static struct finding *check_freed(const struct inquiry *inquiry, const struct examined_side *end) {
    const struct allocation *allocation = end->allocation;
    if (!allocation || !allocation->freed_at)
        return NULL;
    struct finding *finding = wording_begin(inquiry->call, wording_freed_kind(allocation), "use");
    finding_title(finding, "%s %s memory that has been freed", wording_call(inquiry->call),
                  end->verb);
    wording_freed(finding, allocation);
    return finding;
}

static void suggest_size(const struct inquiry *inquiry, struct finding *finding,
                         const struct examined_side *end, uint64_t room) {
    struct call *call = inquiry->call;
    uint64_t times = end->extent / room;
    bool is_multiple = end->extent % room == 0 && (times == 2 || times == 4 || times == 8);
    if (is_multiple)
        finding_note(finding, "that is exactly %" PRIu64 " times as much, as when %s", times,
                     SPELL(call, PHRASE_WHY_SIZE_IS_MULTIPLE));
    finding_fix(finding, "%s%s at most %s here, or allocate %s%s",
                is_multiple && !inquiry->copy->is_fill ? SPELL(call, PHRASE_MATCH_TYPES) : "",
                inquiry->copy->is_fill ? "fill" : "copy", wording_bytes(finding, room),
                wording_bytes(finding, end->allocation->size - room + end->extent),
                SPELL(call, PHRASE_HOW_TO_SIZE_BUFFER));
}

static struct finding *check_length(const struct inquiry *inquiry,
                                    const struct examined_side *end) {
    const struct allocation *allocation = end->allocation;
    const struct copy *copy = inquiry->copy;
    /* A copy may run on from registered bytes into the rest of a host buffer. */
    if (!allocation || (allocation->kind == ALLOCATION_REGISTERED && !inquiry->refused))
        return NULL;
    uint64_t offset = end->side->address - allocation->node.start;
    uint64_t room = allocation->size - offset;
    uint64_t whole, whole_size;
    if (end->extent <= room || !room ||
        (!inquiry->refused && allocation->kind != ALLOCATION_BLOCK &&
         allocation_find_whole(end->side->address, &whole, &whole_size)))
        return NULL;
    struct finding *finding = begin(inquiry);
    if (allocation->kind == ALLOCATION_REGISTERED &&
        allocation_find_whole(end->side->address, &whole, &whole_size) &&
        end->extent <= whole + whole_size - end->side->address) {
        finding_title(finding, "%s's %s runs from one registration of host memory into the next",
                      wording_call(inquiry->call), end->role);
        finding_note(finding, "the first ends after %s of the %s; it is %s",
                     wording_bytes(finding, room), wording_bytes(finding, end->extent),
                     wording_allocation(finding, allocation));
        finding_fix(finding, "register the whole buffer at once, or copy each piece by itself");
        return finding;
    }
    finding_title(finding, "%s %s %s, but its %s has only %s%s", wording_call(inquiry->call),
                  end->verb, wording_bytes(finding, end->extent), end->role,
                  wording_bytes(finding, room), offset ? " left" : "");
    if (offset)
        finding_note(finding, "the %s starts %s into %s", end->role, wording_bytes(finding, offset),
                     wording_allocation(finding, allocation));
    else
        finding_note(finding, "the %s is %s", end->role, wording_allocation(finding, allocation));
    if (copy->height * copy->depth > 1)
        finding_note(finding, "that is %" PRIu64 " rows of %s, at a pitch of %" PRIu64,
                     copy->height * copy->depth, wording_bytes(finding, copy->width),
                     end->side->pitch);
    if (allocation->kind == ALLOCATION_BLOCK && !inquiry->refused)
        finding_note(finding, "the call succeeds, since the bytes beyond belong to the same pool");
    if (allocation->pitch && copy->height > 1 && allocation->pitch != end->side->pitch)
        finding_fix(finding, "pass the pitch that the allocation returned, %" PRIu64,
                    allocation->pitch);
    else if ((int64_t)end->extent < 0)
        finding_fix(finding, "as a signed number the size is %" PRId64 ": compute it in size_t",
                    (int64_t)end->extent);
    else
        suggest_size(inquiry, finding, end, room);
    return finding;
}

static struct finding *check_pitch(const struct inquiry *inquiry, const struct examined_side *end) {
    const struct copy *copy = inquiry->copy;
    if (copy->height * copy->depth == 1 || !end->side->pitch || end->side->pitch >= copy->width)
        return NULL;
    struct finding *finding = begin(inquiry);
    finding_title(finding, "%s has rows of %s, but its %s's pitch is only %" PRIu64,
                  wording_call(inquiry->call), wording_bytes(finding, copy->width), end->role,
                  end->side->pitch);
    finding_fix(finding, "give the width and the pitch in bytes; a pitch is at least the width");
    return finding;
}

/* The evidence is that just one allocation of the copy's size has never been used. */
static struct allocation *find_lost_allocation(uint64_t size) {
    struct allocation *lost = NULL;
    for (struct allocation *each = allocation_after(0); each;
         each = allocation_after(each->node.start)) {
        if (each->freed_at || each->used || each->pooled || each->size != size || each->name ||
            !allocation_is_on_device(each))
            continue;
        if (lost)
            return NULL;
        lost = each;
    }
    return lost;
}

static void suggest_allocating(const struct inquiry *inquiry, struct finding *finding,
                               const struct examined_side *end) {
    struct call *call = inquiry->call;
    if (end->side->space == COPY_HOST) {
        finding_fix(finding, "allocate the host buffer before the copy");
        return;
    }
    struct allocation *lost = find_lost_allocation(end->extent);
    const char *allocate = SPELL(call, PHRASE_ALLOCATE);
    if (!lost || traits_of_call(call)->frees_by_reference) {
        finding_fix(finding, "pass a pointer that %s has set", allocate);
        return;
    }
    lost->misuse = cause_of(finding);
    finding_note(finding, "%s has never been used, so its pointer may have been lost",
                 wording_allocation(finding, lost));
    finding_fix(finding,
                "pass the pointer that %s set; a function that allocates must return it, or take "
                "it by reference and not by value",
                allocate);
}

static struct finding *check_pointer(const struct inquiry *inquiry,
                                     const struct examined_side *end) {
    const void *pointer = (const void *)end->side->address;
    if (end->allocation || peek_readable(pointer, 1) || backend_knows_address(end->side->address))
        return NULL;
    struct finding *finding = begin(inquiry);
    const struct allocation *before = allocation_before(end->side->address);
    uint64_t offset = before ? end->side->address - before->node.start : 0;
    if (before && !before->freed_at && offset / 8 <= before->size) {
        finding_title(finding, "%s's %s starts past the end of its allocation",
                      wording_call(inquiry->call), end->role);
        finding_note(finding, "it is %s from the start of %s", wording_bytes(finding, offset),
                     wording_allocation(finding, before));
        finding_fix(finding, "check the offset; adding to a typed pointer counts elements, and "
                             "adding to a raw address counts bytes");
        return finding;
    }
    if (pointer)
        finding_title(finding, "%s's %s, %p, is in no allocation", wording_call(inquiry->call),
                      end->role, pointer);
    else
        finding_title(finding, "%s's %s is a null pointer", wording_call(inquiry->call), end->role);
    if (!wording_truncated(finding, end->side->address))
        suggest_allocating(inquiry, finding, end);
    return finding;
}

static struct finding *check_host_length(const struct inquiry *inquiry,
                                         const struct examined_side *end) {
    uint64_t start = end->side->address;
    bool crashed_in_it = inquiry->crashed_at && *inquiry->crashed_at - start < end->extent;
    if (end->side->space == COPY_DEVICE || !is_plain_host_memory(end) ||
        (!crashed_in_it && peek_is_mapped((const void *)start, end->extent)))
        return NULL;
    struct finding *finding = begin(inquiry);
    if (crashed_in_it && *inquiry->crashed_at == start) {
        finding_title(finding, "%s's destination is read-only host memory",
                      wording_call(inquiry->call));
        finding_fix(finding, "copy into a buffer that is not const, a literal or mapped read-only");
        return finding;
    }
    finding_title(finding, "%s %s %s, which runs past the end of its host buffer",
                  wording_call(inquiry->call), end->verb, wording_bytes(finding, end->extent));
    finding_note(finding, "the %s is %s, and the copy runs into memory that it may not touch",
                 end->role, wording_host_memory((const void *)end->side->address));
    finding_fix(finding, "make the host buffer that large; pass the data itself, and not the "
                         "address of a pointer or a vector");
    return finding;
}

/* ---- Direction ---- */

/* cublasSetVector and its like, on the virtual GPU. */
static bool is_blas_transfer(const struct inquiry *inquiry) {
    return string_starts_with(wording_call(inquiry->call), "cublas");
}

static const char *right_call(const struct inquiry *inquiry) {
    struct call *call = inquiry->call;
    bool to = is_device_memory(&inquiry->to), from = is_device_memory(&inquiry->from);
    if (to != from && is_blas_transfer(inquiry))
        return to ? "cublasSetVector or cublasSetMatrix" : "cublasGetVector or cublasGetMatrix";
    if (to && from)
        return SPELL(call, PHRASE_COPY_ON_DEVICE);
    if (to)
        return SPELL(call, PHRASE_COPY_TO_DEVICE);
    if (from)
        return SPELL(call, PHRASE_COPY_TO_HOST);
    return SPELL(call, PHRASE_COPY_ON_HOST);
}

static bool is_misplaced(const struct inquiry *inquiry, const struct examined_side *end) {
    return end->side->space == COPY_HOST
               ? is_device_memory(end)
               : end->side->space == COPY_DEVICE && inquiry->refused && is_plain_host_memory(end);
}

static void describe_end(struct finding *finding, const struct examined_side *end) {
    const char *what = end->allocation ? wording_allocation(finding, end->allocation)
                                       : wording_host_memory((const void *)end->side->address);
    if (what && end->side->space != COPY_NOWHERE)
        finding_note(finding, "the %s is %s", end->role, what);
}

static struct finding *check_swap(const struct inquiry *inquiry) {
    const struct examined_side *to = &inquiry->to, *from = &inquiry->from;
    if (to->side->space == from->side->space || to->side->space == COPY_EITHER)
        return NULL;
    const struct examined_side *host = to->side->space == COPY_HOST ? to : from;
    const struct examined_side *device = host == to ? from : to;
    if (!is_misplaced(inquiry, host) || device->side->space != COPY_DEVICE ||
        !(is_plain_host_memory(device) || (device->allocation && !is_device_memory(device))))
        return NULL;
    struct finding *finding = begin(inquiry);
    finding->severity = inquiry->refused ? FINDING_ERROR : FINDING_WARNING;
    /* Either end may be the one that was meant to be filled. */
    faults_excuse(from->side->address, cause_of(finding));
    finding_title(finding, "%s is told to copy %s, but its source and destination are swapped",
                  wording_call(inquiry->call),
                  host == to ? "from device to host" : "from host to device");
    describe_end(finding, to);
    describe_end(finding, from);
    finding_fix(finding,
                "the %s comes first: swap the two pointers, or if the direction "
                "is what is wrong, use %s",
                is_blas_transfer(inquiry) ? "source" : "destination", right_call(inquiry));
    return finding;
}

static struct finding *check_space(const struct inquiry *inquiry, const struct examined_side *end) {
    if (!is_misplaced(inquiry, end))
        return NULL;
    struct call *call = inquiry->call;
    struct finding *finding = begin(inquiry);
    const struct allocation *pointee = wording_pointee(end->side->address);
    if (pointee) {
        finding_title(finding, "%s's %s is the address of a device pointer, not the pointer",
                      wording_call(call), end->role);
        finding_note(finding, "that variable points to %s", wording_allocation(finding, pointee));
        finding_fix(finding, "pass the pointer itself, without &");
        return finding;
    }
    bool wants_host = end->side->space == COPY_HOST;
    finding_title(finding, "%s's %s is %s memory, but %s needs %s memory", wording_call(call),
                  end->role, wants_host ? "device" : "host",
                  inquiry->copy->is_fill ? "a fill" : "the copy's direction",
                  wants_host ? "host" : "device");
    describe_end(finding, &inquiry->to);
    describe_end(finding, &inquiry->from);
    if (!inquiry->refused) {
        finding->severity = FINDING_WARNING;
        finding_note(finding, "this driver copies anyway, but CUDA leaves the result undefined");
    }
    if (inquiry->copy->is_fill)
        finding_fix(finding, "pass a device pointer, or use memset for host memory");
    else
        finding_fix(finding, "pass a %s pointer, or if these are the right buffers, use %s",
                    wants_host ? "host" : "device", right_call(inquiry));
    return finding;
}

/* ---- The rules, in order ---- */

static const struct {
    struct finding *(*check)(const struct inquiry *inquiry, const struct examined_side *end);
    bool only_if_refused;
} rules[] = {
    {check_freed, false}, {check_pointer, true}, {check_space, false},
    {check_pitch, true},  {check_length, false}, {check_host_length, true},
};

static struct examined_side examine(const struct inquiry *inquiry, const struct copy_side *side,
                                    const char *role, const char *verb) {
    struct examined_side end = {side, role, verb, NULL, copy_extent(inquiry->copy, side)};
    if (side->space != COPY_NOWHERE)
        end.allocation = allocation_or_block_at(side->address);
    if (end.allocation && end.allocation->freed_at &&
        !allocation_is_still_freed(end.allocation, side->address))
        end.allocation = NULL;
    if (end.allocation)
        end.allocation->used = true;
    return end;
}

static struct finding *diagnose(const struct inquiry *inquiry,
                                const struct examined_side **culprit) {
    struct finding *finding = check_swap(inquiry);
    const struct examined_side *ends[] = {&inquiry->to, &inquiry->from};
    for (size_t i = 0; !finding && i < 2 && inquiry->call->result != CUDA_SUCCESS; i++)
        finding = copy_check_array(inquiry->call, ends[i]->side, ends[i]->role);
    for (size_t rule = 0; !finding && rule < COUNT_OF(rules); rule++)
        for (size_t i = 0; !finding && i < 2; i++)
            if (ends[i]->side->space != COPY_NOWHERE &&
                (inquiry->refused || !rules[rule].only_if_refused))
                finding = rules[rule].check(inquiry, *culprit = ends[i]);
    return finding;
}

static bool is_null_device_pointer(const struct examined_side *end) {
    return !end->side->address && end->side->space == COPY_DEVICE;
}

static uint64_t size_needed(const struct examined_side *end) {
    return end->side->address - end->allocation->node.start + end->extent;
}

static bool is_too_long(const struct examined_side *end) {
    return end->allocation && !end->allocation->freed_at &&
           size_needed(end) > end->allocation->size;
}

/* Marks what the copy got wrong, so that its later uses are not reported again. */
static void note_consequences(const struct inquiry *inquiry, const struct examined_side *culprit,
                              struct finding *finding) {
    struct allocation *allocation = culprit ? culprit->allocation : NULL;
    if (culprit && is_null_device_pointer(culprit))
        failure_note_null(finding, culprit->extent);
    if (allocation && allocation->freed_at)
        *wording_freed_mark(allocation) = cause_of(finding);
    if (allocation && is_too_long(culprit)) {
        allocation->size_needed = size_needed(culprit);
        allocation->size_given = allocation->size;
        allocation->needed_by = NULL;
        allocation->shortage = cause_of(finding);
    }
    if (inquiry->refused && inquiry->to.allocation)
        faults_excuse(inquiry->to.side->address, cause_of(finding));
}

/* The earlier finding that accounts for this one, or 0. */
static uint64_t earlier_cause(const struct examined_side *end) {
    struct allocation *allocation = end->allocation;
    if (is_too_long(end))
        return size_needed(end) == allocation->size_needed ? allocation->shortage : 0;
    if (allocation)
        return allocation->freed_at ? *wording_freed_mark(allocation) : 0;
    if (!end->side->address)
        return failure_behind_null_copy(end->extent);
    return failure_behind("CUdeviceptr", end->side->address);
}

bool copy_check(struct call *call, const uintptr_t *crashed_at) {
    struct inquiry inquiry = {call, call->copy,
                              .refused = crashed_at || call->result != CUDA_SUCCESS,
                              .crashed_at = crashed_at};
    if (call->result != CUDA_SUCCESS && !failure_may_be_argument(call))
        return false;
    inquiry.to = examine(&inquiry, &call->copy->to, "destination", "writes");
    inquiry.from = examine(&inquiry, &call->copy->from, "source", "reads");
    const struct examined_side *culprit = NULL;
    struct finding *finding = diagnose(&inquiry, &culprit);
    if (!finding)
        return false;
    uint64_t cause = culprit ? earlier_cause(culprit) : 0;
    if (library_work_in_progress && !cause_stands(cause))
        cause = library_work_in_progress->cause;
    if (!cause_stands(cause)) {
        note_consequences(&inquiry, culprit, finding);
        call_report(call, finding);
        return true;
    }
    finding_discard(finding);
    call->explained = true;
    if (inquiry.refused && inquiry.to.allocation)
        faults_excuse(inquiry.to.side->address, cause);
    return true;
}
