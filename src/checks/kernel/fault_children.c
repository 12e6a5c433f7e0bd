/* A kernel's own launches that cannot run. */
#include "checks/kernel/fault_wording.h"

static const char *extent_of(const struct fault_report *report, const uint32_t size[3]) {
    return size[1] == 1 && size[2] == 1
               ? FAULT_FORMAT(report, "%u", size[0])
               : FAULT_FORMAT(report, "(%u, %u, %u)", size[0], size[1], size[2]);
}

static void word_shape(const struct fault_report *report, const char *child) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    finding->kind = FINDING_LAUNCH_CONFIG;
    finding_title(finding, "%s launches %s with %s block%s of %s threads, which no card takes",
                  report->kernel, child, extent_of(report, fault->child.grid),
                  launch_volume(fault->child.grid) == 1 ? "" : "s",
                  extent_of(report, fault->child.block));
    finding_note(finding, "%s never ran, and only cudaGetLastError() in that thread says so",
                 child);
    finding_fix(
        finding,
        launch_volume(fault->child.grid) && launch_volume(fault->child.block)
            ? "keep a block to 1024 threads, of which 64 along z, and a grid to 65535 blocks "
              "along y and z"
            : "leave the launch out where there is nothing to do, and otherwise round the "
              "number of blocks up");
}

void fault_word_child_launch(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    const char *child = kernel_short_name(&finding->arena, fault->child.kernel->name);
    fault_place(report, "launch", &fault->access);
    switch (fault->child.problem) {
    case FAULT_CHILD_SHAPE:
        word_shape(report, child);
        break;
    case FAULT_CHILD_RESOURCES:
        finding->kind = FINDING_LAUNCH_RESOURCES;
        finding_title(finding,
                      "a kernel launches %s with %s threads a block and %u bytes of dynamic shared "
                      "memory, which do not fit that kernel",
                      child, extent_of(report, fault->child.block),
                      fault->child.dynamic_shared_size);
        finding_note(finding, "%s never ran", child);
        finding_fix(finding, "keep within its registers, launch bounds and shared memory, which "
                             "cuwhy inspect lists");
        return;
    case FAULT_CHILD_POINTER:
        finding->kind = FINDING_KERNEL_ARGUMENTS;
        finding_title(finding,
                      "%s passes %s a pointer to %s memory, which that kernel cannot reach",
                      report->kernel, child, fault->child.space == PTX_SHARED ? "shared" : "local");
        finding_note(finding, "the virtual GPU did not run %s", child);
        finding_fix(finding, "pass the values themselves, or put them in global memory");
        break;
    }
    fault_note_threads(report);
    finding_note(finding, "%s was %s", report->kernel, fault_launch(report));
}
