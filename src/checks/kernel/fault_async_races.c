/* Shared memory and sums that are used while an asynchronous operation has them. */
#include "checks/kernel/async_faults.h"

#include <string.h>

#define PROXY_FENCE "fence.proxy.async (cuda::ptx::fence_proxy_async)"

/* "the wgmma that thread 0 of block 0 begins at FILE:LINE reads it" */
static const char *describe(const struct fault_report *report, const char *role,
                            const struct fault_access *access) {
    const char *place = fault_at(report, role, access), *thread = fault_thread(report, access);
    if (async_actor_of(access) == ACTOR_THREAD)
        return FAULT_FORMAT(report, "%s %s it at %s", thread, fault_verb(access), place);
    return FAULT_FORMAT(report, "the %s that %s begins at %s %s it", async_operation_name(access),
                        thread, place, fault_verb(access));
}

static void title_race(const struct fault_report *report) {
    const struct fault *fault = report->fault;
    const struct fault_access *other = &fault->other;
    bool reads = fault->access.kind == FAULT_READ,
         is_thread = async_actor_of(other) == ACTOR_THREAD;
    const char *rival = is_thread
                            ? "another thread"
                            : FAULT_FORMAT(report, "an earlier %s", async_operation_name(other));
    if (reads && !is_thread)
        finding_title(report->finding, "%s reads %s before the %s that brings it has landed",
                      report->kernel, async_element(report), async_operation_name(other));
    else
        finding_title(report->finding, "%s %s %s while %s may still be %s it", report->kernel,
                      reads                                            ? "reads"
                      : async_actor_of(&fault->access) == ACTOR_THREAD ? "overwrites"
                                                                       : "refills",
                      async_element(report), rival,
                      other->kind == FAULT_READ ? "reading" : "writing");
}

static const char *wait_for(enum async_actor actor) {
    static const char *const waits[] = {
        [ACTOR_COPY] = "commit the cp.async and wait for its group (cp.async.wait_group)",
        [ACTOR_LOAD] =
            "wait on the copy's mbarrier, with the parity of the phase that it completes,",
        [ACTOR_STORE] = "have the copy's thread commit it and wait (cp.async.bulk.wait_group.read)",
        [ACTOR_PRODUCT] = "commit the wgmma and wait for its group (wgmma.wait_group)"};
    return waits[actor];
}

static void fix_race(const struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    enum async_actor earlier = async_actor_of(&fault->other);
    /* Only a neighbour can wait for a copy into its own memory. */
    bool same_block = !memcmp(fault->access.block, fault->other.block, sizeof fault->other.block) &&
                      (earlier != ACTOR_LOAD ||
                       !memcmp(fault->access.block, fault->async.owner, sizeof fault->async.owner));
    const char *meeting =
        FAULT_FORMAT(report, "an mbarrier, or a barrier that both reach, such as %s",
                     same_block ? report->dialect->barrier : "cluster.sync()");
    if (fault->async.unexpected_bytes) {
        finding_note(
            finding,
            "the mbarrier's phase had ended before that copy: %u bytes came that it did not expect",
            fault->async.unexpected_bytes);
        finding_fix(finding, "make expect_tx count the bytes of all the copies of one phase");
    } else if (earlier == ACTOR_THREAD && fault->access.kind == FAULT_READ) {
        finding_fix(finding, "after the write, run " PROXY_FENCE ", and then order the two with %s",
                    meeting);
    } else if (earlier == ACTOR_THREAD ||
               (earlier == ACTOR_LOAD && async_actor_of(&fault->access) == ACTOR_LOAD)) {
        finding_fix(finding,
                    "fill a tile again only once its users are done with it: wait for them at %s%s",
                    meeting,
                    fault->other.kind == FAULT_READ && async_actor_of(&fault->access) == ACTOR_LOAD
                        ? "; if the read is meant to see this copy, its wait is missing, has the "
                          "wrong parity, or expects too few bytes"
                        : "");
    } else if (fault->async.is_awaited && earlier != ACTOR_LOAD) {
        finding_note(finding, "another thread has waited for the %s, but nothing tells this one",
                     async_operation_name(&fault->other));
        finding_fix(finding, "after that wait, order the two threads with %s", meeting);
    } else {
        finding_fix(finding,
                    "%s before this access; if another thread does the waiting, follow it with %s",
                    wait_for(earlier), meeting);
    }
}

void fault_word_async_race(struct fault_report *report) {
    const struct fault *fault = report->fault;
    report->finding->kind = FINDING_DATA_RACE;
    title_race(report);
    const char *later = describe(report, "access", &fault->access);
    finding_note(report->finding, "%s, and %s, with no wait between them",
                 describe(report, "other access", &fault->other), later);
    fault_note_subject(report);
    fix_race(report);
}

void fault_word_proxy_fence(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    const char *name = async_operation_name(&fault->access);
    finding->kind = FINDING_DATA_RACE;
    finding_title(finding,
                  "a %s in %s may read an old value of %s, since no proxy fence follows the write",
                  name, report->kernel, async_element(report));
    const char *later = describe(report, "access", &fault->access);
    finding_note(finding, "%s, and then %s", describe(report, "other access", &fault->other),
                 later);
    finding_note(finding,
                 "a %s reads through the async proxy, which a barrier alone does not order", name);
    fault_note_subject(report);
    finding_fix(finding, "run " PROXY_FENCE " in the threads that write, after their writes and "
                         "before the barrier");
}

void fault_word_early_sums(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    finding->kind = FINDING_DATA_RACE;
    fault_place(report, "access", &fault->access);
    finding_title(finding, "%s uses the accumulators of a wgmma before it has waited for it",
                  report->kernel);
    finding_note(finding, "the wgmma at %s %s", fault_at(report, "other access", &fault->other),
                 fault->numbers[0] ? "is committed, but no wait_group has covered its group"
                                   : "has not been committed, so no wait covers it");
    fault_note_threads(report);
    finding_note(finding, "%s", fault_launch(report));
    finding_fix(
        finding,
        "run %swgmma.wait_group 0 before this use; a count of N leaves the newest N groups running",
        fault->numbers[0] ? "" : "wgmma.commit_group and ");
}

/* ---- Blocks that are not there ---- */

void fault_word_absent_block(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    const char *owner = async_block_name(report, fault->other.block);
    const char *access = describe(report, "access", &fault->access);
    finding->kind = FINDING_DATA_RACE;
    if (fault->kind == FAULT_BLOCK_NOT_STARTED) {
        finding_title(finding,
                      "%s uses %s in another block of its cluster, which may not have started",
                      report->kernel, async_element(report));
        finding_note(finding, "%s, and nothing before that shows that %s is running", access,
                     owner);
        finding_fix(finding,
                    "call cluster.sync() before the first use of another block's shared memory");
    } else {
        finding_title(finding, "%s uses %s in another block of its cluster, which may have exited",
                      report->kernel, async_element(report));
        finding_note(finding, "%s, and %s exits at %s without waiting for that", access, owner,
                     fault_at(report, "exit", &fault->other));
        finding_fix(finding,
                    "call cluster.sync() after the last use of another block's shared memory, "
                    "and before any thread returns");
    }
    fault_note_subject(report);
}

/* NVIDIA's guide and libraries wait here, but much code that does not is known to work. */
void fault_word_unfinished_operation(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    finding->kind = FINDING_DATA_RACE;
    finding->severity = FINDING_WARNING;
    finding_title(finding, "a block of %s exits while a %s may still be %s its shared memory",
                  report->kernel, async_operation_name(&fault->access),
                  fault->access.kind == FAULT_READ ? "reading" : "writing");
    finding_note(finding, "%s, and no thread of %s waits for that",
                 describe(report, "access", &fault->access),
                 async_block_name(report, fault->other.block));
    fault_note_subject(report);
    finding_fix(finding, "%s before the block exits", wait_for(async_actor_of(&fault->access)));
}
