#include "checks/kernel/async_faults.h"

#include <string.h>

enum async_actor async_actor_of(const struct fault_access *access) {
    const struct ptx_mnemonic *mnemonic =
        access->instruction ? access->instruction->mnemonic : NULL;
    if (mnemonic && mnemonic->opcode == PTX_OP_WGMMA)
        return ACTOR_PRODUCT;
    if (!mnemonic || !ptx_has(mnemonic, "async") || ptx_has(mnemonic, "arrive"))
        return ACTOR_THREAD;
    if (mnemonic->opcode == PTX_OP_CP && !ptx_has(mnemonic, "bulk"))
        return ACTOR_COPY;
    return mnemonic->space == PTX_GLOBAL ? ACTOR_STORE : ACTOR_LOAD;
}

const char *async_operation_name(const struct fault_access *access) {
    const struct ptx_mnemonic *mnemonic = access->instruction->mnemonic;
    return mnemonic->opcode == PTX_OP_WGMMA ? "wgmma"
           : ptx_has(mnemonic, "tensor")    ? "tensor copy"
           : ptx_has(mnemonic, "bulk")      ? "bulk copy"
           : mnemonic->opcode == PTX_OP_CP  ? "cp.async"
                                            : "cluster store";
}

const char *async_block_name(const struct fault_report *report, const uint32_t block[3]) {
    return FAULT_FORMAT(report, "block %s",
                        launches_index(report->finding, block, report->launch->grid));
}

/* A tile is often a member of a struct, or lies among others in one array of bytes. */
const char *async_element(const struct fault_report *report) {
    struct subject subject = report->subject;
    subject.item_size = subject.type ? subject.item_size : 0;
    return subject_element(report->finding, &subject, report->fault->access.address);
}

static bool has_line(const struct fault *fault, const struct fault_access *access) {
    return access->instruction &&
           (access_same_line(&fault->access, access) || access_same_line(&fault->other, access));
}

static bool same_object(const struct fault *a, const struct fault *b) {
    return a->object.space == b->object.space && a->object.base == b->object.base;
}

static bool is_disorder(const struct fault *fault) {
    return fault->kind == FAULT_ASYNC_RACE || fault->kind == FAULT_EARLY_SUMS;
}

static bool refill_together(const struct fault *a, const struct fault *b) {
    return async_actor_of(&a->access) == ACTOR_LOAD && async_actor_of(&b->access) == ACTOR_LOAD &&
           !memcmp(a->access.thread, b->access.thread, sizeof a->access.thread);
}

/* One wait that is missing leaves each tile of a stage open, to each of its readers. */
bool async_faults_are_one(const struct fault *cause, const struct fault *fault) {
    bool shares_a_line = has_line(cause, &fault->access) || has_line(cause, &fault->other);
    if (cause->kind == FAULT_ASYNC_RACE && fault->kind == FAULT_ASYNC_RACE &&
        (cause->async.ender == fault->async.ender || refill_together(cause, fault)) &&
        cause->access.kind == fault->access.kind && cause->other.kind == fault->other.kind)
        return true;
    if (is_disorder(cause) && is_disorder(fault))
        return shares_a_line;
    if (cause->kind != fault->kind)
        return false;
    switch (fault->kind) {
    case FAULT_PROXY_FENCE:
        return shares_a_line;
    case FAULT_EARLY_MBARRIER:
        return same_object(cause, fault) || shares_a_line ||
               (cause->other.instruction && fault->other.instruction);
    case FAULT_BLOCK_NOT_STARTED:
    case FAULT_BLOCK_EXITED:
    case FAULT_UNFINISHED_OPERATION:
        return true;
    default:
        return false;
    }
}

/* Its producer has got ahead of its consumers. */
static bool was_overrun(const struct fault_mbarrier *barrier) {
    return barrier->was_lapped || barrier->arrivals > barrier->arrivals_expected;
}

bool async_fault_is_symptom(const struct fault *fault, const struct fault *other) {
    bool loses_signals = other->kind == FAULT_EARLY_MBARRIER && !other->other.instruction;
    bool is_early = other->kind == FAULT_EARLY_MBARRIER || other->kind == FAULT_RACE;
    switch (fault->kind) {
    case FAULT_DEADLOCK:
        if (fault->waiters.groups[0].reason != FAULT_AT_MBARRIER)
            return false;
        return loses_signals ||
               (other->kind == FAULT_ASYNC_RACE && was_overrun(&fault->waiters.mbarrier)) ||
               (other->kind == FAULT_BULK_SIZE &&
                fault->waiters.mbarrier.bytes < fault->waiters.mbarrier.bytes_expected);
    case FAULT_UNINITIALIZED:
        return fault->object.space == PTX_SHARED &&
               (loses_signals || other->kind == FAULT_BULK_SIZE ||
                (other->kind == FAULT_ASYNC_RACE && same_object(fault, other)) ||
                (other->kind == FAULT_BLOCK_NOT_STARTED && same_object(fault, other)));
    case FAULT_ASYNC_RACE:
        return loses_signals;
    case FAULT_RACE:
        return loses_signals && fault->object.space == PTX_SHARED;
    case FAULT_BLOCK_NOT_STARTED:
        return is_early && has_line(other, &fault->access);
    case FAULT_BLOCK_EXITED:
        return loses_signals ||
               (other->kind == FAULT_ASYNC_RACE && has_line(other, &fault->access));
    case FAULT_UNFINISHED_OPERATION:
        return loses_signals || (is_disorder(other) && has_line(other, &fault->access));
    default:
        return false;
    }
}

bool async_fault_needs_replay(const struct fault *fault) {
    if (fault->kind == FAULT_DEADLOCK)
        return fault->waiters.groups[0].reason == FAULT_AT_MBARRIER;
    if (fault->kind == FAULT_BAD_OPERAND || fault->kind == FAULT_BULK_SIZE)
        return true;
    return (fault->kind == FAULT_OUT_OF_BOUNDS || fault->kind == FAULT_USE_AFTER_FREE) &&
           (async_actor_of(&fault->access) == ACTOR_PRODUCT ||
            ptx_has(fault->access.instruction->mnemonic, "tensor"));
}
