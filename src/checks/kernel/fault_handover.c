/* Volatile data and flags that lack an atomic or a fence. exec/checks/race/handover.h has the
 * rules.
 */
#include "checks/kernel/fault_wording.h"

#include <string.h>

static bool has_block_fence(const struct fault_access *from, const struct fault_access *to) {
    for (const struct ptx_instruction *at = from->instruction;
         from->function == to->function && at < to->instruction; at++)
        if ((at->mnemonic->opcode == PTX_OP_MEMBAR || at->mnemonic->opcode == PTX_OP_FENCE) &&
            ptx_has(at->mnemonic, "cta"))
            return true;
    return false;
}

static void word_lost_update(struct fault_report *report, const char *element, const char *here) {
    const struct fault *fault = report->fault;
    finding_title(report->finding, "%s updates %s while another thread does, so one update is lost",
                  report->kernel, element);
    finding_note(report->finding, "%s updates it at %s, and %s at %s, with nothing to order them",
                 fault_thread(report, &fault->access), here, fault_thread(report, &fault->other),
                 fault_at(report, "other access", &fault->other));
    finding_note(report->finding,
                 "volatile does not make the load and the store one step; only an atomic does");
    if (race_fix_ignored_axis(report))
        return;
    race_fix_update(report, "");
    finding_fix(report->finding, "%s, with the volatile cast away", report->finding->fix);
}

static void word_unfenced(struct fault_report *report, const char *element, const char *fence) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    bool is_narrow = has_block_fence(&fault->other, &fault->handover.signal);
    finding_title(finding, "%s %s %s behind a flag or a lock, but its writer has %s",
                  report->kernel, fault_verb(&fault->access), element,
                  is_narrow ? "a fence only for its own block" : "no fence");
    const char *signal = fault_at(report, "flag", &fault->handover.signal);
    finding_note(finding, "%s writes it at %s and then sets the flag at %s, which may arrive first",
                 fault_thread(report, &fault->other),
                 fault_at(report, "other access", &fault->other), signal);
    finding_note(finding, "%s waits for the flag at %s; volatile does not order the two writes",
                 fault_thread(report, &fault->handover.wait),
                 fault_at(report, "wait", &fault->handover.wait));
    finding_fix(finding, "call %s between the write and %s, and again after the wait", fence,
                signal);
}

static void word_reader(struct fault_report *report, const char *element, const char *fence) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    bool is_narrow = fault->handover.problem == FAULT_NARROW_READER;
    finding_title(finding, "%s reads %s from another block, with %s after the wait for it",
                  report->kernel, element, is_narrow ? "only its own block's fence" : "no fence");
    const char *wait = fault_at(report, "wait", &fault->handover.wait);
    finding_note(finding, "%s writes it at %s, and %s waits for that at %s",
                 fault_thread(report, &fault->other),
                 fault_at(report, "other access", &fault->other),
                 fault_thread(report, &fault->handover.wait), wait);
    if (!is_narrow)
        finding_note(finding,
                     "before the wait, the block read the same 128 bytes at %s, so its cache may "
                     "still hold the old value",
                     fault_at(report, "earlier read", &fault->handover.load));
    finding_fix(finding, "call %s after the wait at %s%s", fence, wait,
                is_narrow ? ", in place of the block's fence" : "");
}

/* Either store may be the one that has the narrow fence before it. */
static void word_holder(struct fault_report *report, const char *element, const char *fence) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    finding_title(finding,
                  "%s writes %s under a lock that blocks share, and one takes it with only its own "
                  "block's fence",
                  report->kernel, element);
    const char *wait = fault_at(report, "wait", &fault->handover.wait);
    finding_note(finding, "%s writes it too, at %s", fault_thread(report, &fault->other),
                 fault_at(report, "other access", &fault->other));
    finding_note(finding, "%s takes the lock at %s, and its next fence leaves other blocks out",
                 fault_thread(report, &fault->handover.wait), wait);
    finding_fix(finding, "call %s after the wait at %s, in place of the block's fence", fence,
                wait);
}

void fault_word_handover(struct fault_report *report) {
    const struct fault *fault = report->fault;
    const char *fence = report->dialect->fence ? report->dialect->fence : "a fence for the device";
    const char *element = subject_element(report->finding, &report->subject, fault->access.address);
    const char *here = fault_at(report, "access", &fault->access);
    report->finding->kind = FINDING_DATA_RACE;
    report->finding->severity = FINDING_WARNING;
    if (fault->handover.problem == FAULT_LOST_UPDATE)
        word_lost_update(report, element, here);
    else if (fault->handover.problem == FAULT_UNFENCED_WRITER)
        word_unfenced(report, element, fence);
    else if (fault->access.kind == FAULT_WRITE)
        word_holder(report, element, fence);
    else
        word_reader(report, element, fence);
    fault_note_subject(report);
}
