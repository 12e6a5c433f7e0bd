/* A kernel that waited in vain for other work or for the host. */
#include "checks/kernel/fault_wording.h"
#include "checks/wording/wording.h"

static const char *polled_memory(const struct fault_report *report) {
    uint64_t address = report->fault->waiters.standstill.address;
    const char *name = launch_name_at(report->launch, address);
    const struct allocation *allocation = allocation_or_block_at(address);
    return name ? name : allocation ? wording_allocation(report->finding, allocation) : "memory";
}

static void word_obstacle(const struct fault_report *report) {
    struct finding *finding = report->finding;
    finding->kind = FINDING_UNSUPPORTED;
    finding->severity = FINDING_WARNING;
    finding->stops_program = true;
    finding_title(finding, "%s waits for something else to happen, but the virtual GPU %s",
                  report->kernel, report->fault->waiters.standstill.obstacle);
    finding_note(finding, "this is a limit of cuwhy, which cannot tell whether the wait would end");
    finding_fix(finding, "run it on a real GPU, with --device gpu");
}

static void word_exit(const struct fault_report *report) {
    report->finding->severity = FINDING_WARNING;
    finding_title(report->finding, "%s was still waiting when the program ended", report->kernel);
    finding_fix(report->finding,
                "change what the loop waits for, and then wait for the kernel with %s",
                SPELL_FOR(report->launch, PHRASE_WAIT_FOR_DEVICE));
}

static void word_writer_behind(const struct fault_report *report) {
    struct finding *finding = report->finding;
    bool is_kernel = report->fault->waiters.standstill.behind == FAULT_KERNEL_BEHIND;
    finding_note(finding, "a %s %s is queued behind %s, and cannot start before that ends",
                 is_kernel ? "kernel that is given" : "copy or fill that writes",
                 polled_memory(report), report->kernel);
    if (!is_kernel || !report->fault->waiters.unstarted_blocks)
        finding_fix(finding,
                    "%squeue that work first, or give each of the two a non-blocking stream of its "
                    "own; the default stream waits for all other streams but those",
                    is_kernel ? "if that is what the loop waits for, " : "");
}

void fault_word_standstill(struct fault_report *report) {
    const struct fault_standstill *standstill = &report->fault->waiters.standstill;
    struct finding *finding = report->finding;
    if (standstill->cause == FAULT_CUWHY_BLOCKS) {
        word_obstacle(report);
        return;
    }
    bool waits_for_itself =
        report->fault->waiters.count > 1 || report->fault->waiters.unstarted_blocks;
    if (standstill->cause == FAULT_PROGRAM_ENDS) {
        word_exit(report);
    } else if (standstill->address && (standstill->seconds || !waits_for_itself)) {
        finding_note(finding, "the loop polls %s; the host waits too, and no work that can run %s",
                     polled_memory(report),
                     standstill->seconds
                         ? FAULT_FORMAT(report, "has changed it for %u s", standstill->seconds)
                         : "is left to change it");
        if (standstill->host_reaches && !report->fault->waiters.unstarted_blocks)
            finding_fix(finding,
                        "if the host is to change %s, do that before it waits for the kernel; "
                        "otherwise %s",
                        polled_memory(report), finding->fix);
    }
    if (standstill->other_kernels)
        finding_note(finding, "%u other kernel%s too", standstill->other_kernels,
                     standstill->other_kernels == 1 ? " waits" : "s wait");
    if (standstill->other_kernels && standstill->address && standstill->cause == FAULT_HOST_WAITS &&
        !report->fault->waiters.unstarted_blocks)
        finding_fix(
            finding,
            "if the kernels wait for each other, have one of them write what the other awaits "
            "before its own wait, and check the value that this loop awaits in %s; otherwise %s",
            polled_memory(report), finding->fix);
    if (standstill->behind)
        word_writer_behind(report);
}
