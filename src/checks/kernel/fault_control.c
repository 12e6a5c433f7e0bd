/* Faults in how threads meet, and kernels that stop or never do. */
#include "base/settings.h"
#include "base/text.h"
#include "checks/kernel/async_faults.h"
#include "checks/kernel/fault_wording.h"
#include "checks/wording/wording.h"

#include <inttypes.h>
#include <string.h>

void fault_note_waiters(const struct fault_report *report, const char *role) {
    static const char *const reasons[] = {[FAULT_AT_BARRIER] = "at the barrier",
                                          [FAULT_AT_WARP_OPERATION] = "at the warp operation",
                                          [FAULT_POLLING] = "in the loop",
                                          [FAULT_AT_MBARRIER] = "at the mbarrier",
                                          [FAULT_AT_PRODUCT] =
                                              "for the rest of a warpgroup at the wgmma",
                                          [FAULT_AT_CLUSTER_BARRIER] = "at the cluster's barrier"};
    const struct fault *fault = report->fault;
    if (!fault->waiters.count)
        fault_place(report, "wait", &fault->access);
    for (uint32_t i = 0; i < fault->waiters.count; i++) {
        const struct fault_waiter *group = &fault->waiters.groups[i];
        const char *place = fault_at(report, role, &group->first);
        const char *thread = fault_thread(report, &group->first);
        if (group->thread_count == 1)
            finding_note(report->finding, "%s waits %s at %s", thread, reasons[group->reason],
                         place);
        else
            finding_note(report->finding, "%u threads wait %s at %s, first %s", group->thread_count,
                         reasons[group->reason], place, thread);
    }
}

void fault_word_barrier(struct fault_report *report) {
    struct finding *finding = report->finding;
    finding->kind = FINDING_BARRIER_DIVERGENCE;
    finding_title(finding, "the threads of a block of %s wait at different barriers",
                  report->kernel);
    fault_note_waiters(report, "wait");
    finding_note(finding, "a card may hang there, or let them pass as if they had met; %s",
                 fault_launch(report));
    finding_fix(finding,
                "move %s out of the branch or loop that differs between threads, so that "
                "all of them reach the same one",
                report->dialect->barrier);
}

void fault_word_mask(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    uint32_t mask = fault->warp.mask;
    uint32_t lane = fault_rank_in_block(report->launch, &fault->access) % LAUNCH_WARP_SIZE;
    uint32_t other = fault_rank_in_block(report->launch, &fault->other) % LAUNCH_WARP_SIZE;
    finding->kind = FINDING_BARRIER_DIVERGENCE;
    fault_place(report, "warp operation", &fault->access);
    finding_fix(finding,
                "pass a mask of exactly the lanes that make this call: work it out with %s "
                "before the branch, or let the whole warp make the call",
                report->dialect->ballot);
    switch (fault->warp.problem) {
    case FAULT_MASK_OMITS_SELF:
        finding_title(finding,
                      "lane %u of %s runs a warp operation whose mask, 0x%08x, leaves it out", lane,
                      report->kernel, mask);
        break;
    case FAULT_MASK_DIFFERS:
        finding_title(finding, "lanes of %s meet at a warp operation with different masks",
                      report->kernel);
        finding_note(finding,
                     "lane %u passes 0x%08x, which names lane %u, and that lane passes 0x%08x",
                     lane, mask, other, fault->warp.other_mask);
        break;
    case FAULT_MASK_LANE_ABSENT:
        finding_title(finding,
                      "a warp operation in %s names lane %u in its mask, 0x%08x, but that "
                      "lane does not take part",
                      report->kernel, other, mask);
        finding_note(finding, "lanes 0x%08x are here, and lane %u waits at %s", fault->warp.present,
                     other, fault_at(report, "wait", &fault->other));
        break;
    case FAULT_MASK_BAD_SOURCE:
        finding_title(finding, "%s uses a value shuffled from lane %u, which did not take part",
                      report->kernel, fault->warp.source);
        finding_note(finding,
                     "the mask is 0x%08x and lanes 0x%08x took part, so lane %u got an "
                     "undefined value",
                     mask, fault->warp.present, lane);
        finding_fix(finding, "let every lane of the warp make the call, with a neutral value where "
                             "it has none, or ignore results from absent lanes");
        break;
    }
    fault_note_threads(report);
    finding_note(finding, "%s", fault_launch(report));
}

void fault_word_deadlock(struct fault_report *report) {
    if (fault_word_mbarrier_deadlock(report))
        return;
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    bool polls = false, at_barrier = false;
    for (uint32_t i = 0; i < fault->waiters.count; i++) {
        polls |= fault->waiters.groups[i].reason == FAULT_POLLING;
        at_barrier |= fault->waiters.groups[i].reason == FAULT_AT_BARRIER;
    }
    finding->kind = FINDING_DEADLOCK;
    finding_title(finding, "%s can never finish: every thread that is left waits for another",
                  report->kernel);
    fault_note_waiters(report, "wait");
    finding_note(finding, "%s",
                 fault->detail ? FAULT_FORMAT(report, "%s; %s", fault->detail, fault_launch(report))
                               : fault_launch(report));
    if (fault->waiters.unstarted_blocks) {
        finding_note(finding,
                     "%" PRIu64 " of the grid's blocks cannot start until a running one ends",
                     fault->waiters.unstarted_blocks);
        finding_fix(finding, "if the loop waits for other blocks, split the kernel in two there, "
                             "or launch cooperatively with no more blocks than the card holds; "
                             "otherwise make sure that a running thread changes what it waits for");
    } else if (polls && at_barrier)
        finding_fix(finding, "change what the loop waits for before the barrier, and not after it; "
                             "blocks that wait for each other need a cooperative launch");
    else if (polls)
        finding_fix(finding, "make sure that some running thread changes what the loop waits for: "
                             "release a lock on every path, and do not wait for a later block "
                             "without a cooperative launch");
    else if (fault->waiters.groups[0].reason == FAULT_AT_PRODUCT)
        finding_fix(finding, "let all 128 threads of a warpgroup run each wgmma; a warpgroup "
                             "starts at a multiple of 128");
    else if (fault->waiters.groups[0].reason == FAULT_AT_CLUSTER_BARRIER)
        finding_fix(finding, "let every thread of every block of the cluster reach its barrier");
    else
        finding_fix(finding, "make each barrier's count, and each mask, name exactly the threads "
                             "that reach it");
    fault_word_standstill(report);
}

void fault_word_stopped(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    const char *place = fault_at(report, "loop", &fault->access);
    finding->kind = FINDING_DEADLOCK;
    finding->count = 1;
    if (fault->kind == FAULT_TIMEOUT) {
        finding_title(finding, "%s was still running after %g s, and was stopped", report->kernel,
                      settings_get()->kernel_timeout);
        finding_fix(finding, "check that this loop ends for every thread; if the kernel is only "
                             "slow, raise --kernel-timeout");
    } else {
        finding->severity = FINDING_WARNING;
        finding_title(finding, "%s was interrupted while it ran", report->kernel);
        finding_fix(finding, "if it seemed stuck, check that this loop ends for every thread");
    }
    finding_note(finding, "%s was at %s; %s", fault_thread(report, &fault->access), place,
                 fault_launch(report));
}

/* As in "index out of bounds: 0 <= tmp4 < 5000". */
static bool place_indexing(const struct fault_report *report) {
    const char *text = report->fault->assertion.expression;
    return text && string_starts_with(text, "index out of bounds") &&
           fault_place_indexing(report, strtoll(strrchr(text, ' '), NULL, 10));
}

void fault_word_assert(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    finding->kind = FINDING_DEVICE_ASSERT;
    bool is_placed = place_indexing(report);
    if (!is_placed && !access_location(&fault->access) && fault->assertion.file &&
        fault->assertion.line) {
        struct site_frame frames[] = {{.file = fault->assertion.file,
                                       .line = fault->assertion.line,
                                       .function = fault->assertion.function}};
        finding_place(finding, "assertion", &(struct site){frames, 1});
    } else if (!is_placed) {
        fault_place(report, "assertion", &fault->access);
    }
    finding_title(finding, "an assertion fails in %s: %s", report->kernel,
                  fault->assertion.expression ? fault->assertion.expression : "(unknown)");
    fault_note_threads(report);
    finding_note(finding, "%s", fault_launch(report));
    finding_fix(finding, "find why the condition is false for this thread, starting from the "
                         "launch's arguments");
}

/* Only a cooperative launch fills the registers that lead to the grid's barrier. */
static bool asks_for_grid(const struct ptx_function *function) {
    for (uint32_t i = 0; function && i < function->instruction_count; i++) {
        const struct ptx_instruction *instruction = &function->instructions[i];
        if (instruction->operand_count == 2 && instruction->operands[1].kind == PTX_SPECIAL &&
            string_equals(instruction->operands[1].name, "%envreg1"))
            return true;
    }
    return false;
}

static void word_uncooperative(const struct fault_report *report) {
    struct finding *finding = report->finding;
    finding->kind = FINDING_LAUNCH_CONFIG;
    finding->count = 1;
    finding_place(finding, "launch", report->launch->site);
    finding_title(finding, "%s uses a grid-wide sync, but its launch is not cooperative",
                  report->kernel);
    finding_note(finding, "it stops with a trap at %s",
                 fault_at(report, "access", &report->fault->access));
    finding_fix(finding, "launch it with %s, or split it into two kernels at the sync",
                SPELL_FOR(report->launch, PHRASE_LAUNCH_COOPERATIVELY));
}

void fault_word_crash(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    finding->kind = FINDING_OUT_OF_BOUNDS;
    if (fault->kind == FAULT_TRAP && !fault->detail && !report->launch->cooperative &&
        asks_for_grid(fault->access.function)) {
        word_uncooperative(report);
        return;
    }
    fault_place(report, "access", &fault->access);
    if (fault->kind == FAULT_TRAP && fault->detail) {
        finding_title(finding, "%s is stopped by %s", report->kernel, fault->detail);
        finding_fix(finding, fault->access.instruction->mnemonic->opcode == PTX_OP_BRX
                                 ? "give the switch a default for values that it does not list"
                                 : "keep inside the surface, whose x counts bytes");
    } else if (fault->kind == FAULT_TRAP) {
        finding->kind = FINDING_DEVICE_ASSERT;
        finding_title(finding, "%s stops itself with a trap", report->kernel);
        finding_fix(finding, "find why this thread reaches the trap; a grid-wide sync traps unless "
                             "the launch is cooperative");
    } else if (fault->kind == FAULT_STACK_OVERFLOW && fault->stack.depth) {
        finding_title(finding,
                      "%s recurses deeper than a thread's stack of %" PRIu64 " bytes allows",
                      report->kernel, fault->stack.limit);
        finding_note(finding,
                     "%u calls take at least %" PRIu64
                     " bytes, and more for the registers that they save",
                     fault->stack.depth, fault->stack.used);
        finding_fix(finding,
                    "if the recursion ends, call %s before the launch, with the deepest depth "
                    "times the frame's size, which -Xptxas -v prints; or turn it into a loop",
                    SPELL_FOR(report->launch, PHRASE_SET_STACK_SIZE));
    } else if (fault->kind == FAULT_STACK_OVERFLOW && !fault->access.callers[0]) {
        finding->kind = FINDING_LAUNCH_RESOURCES;
        finding_title(finding, "%s needs more local memory than the 512 KiB that a thread may have",
                      report->kernel);
        finding_fix(finding, "make its local arrays smaller, or pass each thread a part of one "
                             "array in global memory");
    } else if (fault->kind == FAULT_STACK_OVERFLOW) {
        finding_title(finding, "%s overflows its stack", report->kernel);
        finding_fix(finding, "bound the recursion, or turn it into a loop");
    } else {
        const char *host = wording_host_memory((const void *)fault->access.address);
        finding_title(finding, "%s calls through a pointer that %s", report->kernel,
                      !fault->access.address ? "is null"
                      : host                 ? "leads to the host's code"
                                             : "leads to no device function");
        finding_fix(finding, "take a function's address in device code, and construct objects that "
                             "have virtual functions there too");
    }
    fault_note_threads(report);
    finding_note(finding, "%s", fault_launch(report));
}

/* For a target that lacks an instruction, cuda::ptx calls a function that nothing defines:
 * __cuda_ptx_cp_async_bulk_is_not_supported_before_SM_90a_SM_100a__. */
static bool word_missing_instruction(const struct fault_report *report) {
    static const char prefix[] = "__cuda_ptx_", middle[] = "_is_not_supported_before_";
    const char *name = report->fault->detail;
    const char *end =
        name && string_starts_with(name, prefix) ? strstr(name + strlen(prefix), middle) : NULL;
    if (!end)
        return false;
    struct finding *finding = report->finding;
    name += strlen(prefix);
    finding->kind = FINDING_MODULE_IMAGE;
    fault_place(report, "instruction", &report->fault->access);
    finding_title(finding, "%s uses cuda::ptx::%.*s in a form that its PTX's target lacks",
                  report->kernel, (int)(end - name), name);
    finding_note(
        finding,
        "in its place is a call of %s, which nothing defines, so a card cannot load this PTX",
        report->fault->detail);
    finding_note(finding, "%s", fault_launch(report));
    finding_fix(finding,
                "build for a target in that name and run on such a card, or give other cards "
                "another path under #if __CUDA_ARCH__");
    return true;
}

void fault_word_unsupported(struct fault_report *report) {
    if (word_missing_instruction(report))
        return;
    struct finding *finding = report->finding;
    finding->kind = FINDING_UNSUPPORTED;
    finding->severity = FINDING_WARNING;
    finding->stops_program = true;
    finding->count = 1;
    fault_place(report, "instruction", &report->fault->access);
    finding_title(finding, "%s uses %s, which the virtual GPU does not support", report->kernel,
                  report->fault->detail ? report->fault->detail : "an instruction");
    finding_note(finding, "this is a limit of cuwhy, and no fault in the program; %s",
                 fault_launch(report));
    finding_fix(finding, "run it on a real GPU, with --device gpu");
}
