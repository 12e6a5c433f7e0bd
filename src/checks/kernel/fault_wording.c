#include "checks/kernel/fault_wording.h"

#include "base/text.h"

#include <inttypes.h>

const char *fault_place(const struct fault_report *report, const char *role,
                        const struct fault_access *access) {
    if (!access_location(access))
        return finding_place(report->finding, "launch", report->launch->site);
    return access_place(report->finding, role, access);
}

const char *fault_at(const struct fault_report *report, const char *role,
                     const struct fault_access *access) {
    const struct cuwhy_image *notes = report->launch->kernel->module->notes;
    if (access_location(access))
        return fault_place(report, role, access);
    if (!report->finding->places.count)
        fault_place(report, role, access);
    if (notes_have_ptx(notes))
        return finding_place(report->finding, NULL, report->launch->site);
    return FAULT_FORMAT(report, "line %u of the PTX",
                        access->instruction ? access->instruction->text_line : 0);
}

const char *fault_thread(const struct fault_report *report, const struct fault_access *access) {
    const char *thread = launches_index(report->finding, access->thread, report->launch->block);
    if (access->block[0] == FAULT_EARLIER_BLOCK)
        return FAULT_FORMAT(report, "thread %s of an earlier block", thread);
    return FAULT_FORMAT(report, "thread %s of block %s", thread,
                        launches_index(report->finding, access->block, report->launch->grid));
}

const char *fault_verb(const struct fault_access *access) {
    return access->kind == FAULT_READ    ? "reads"
           : access->kind == FAULT_WRITE ? "writes"
                                         : "atomically updates";
}

static uint64_t thread_total(const struct launch *launch) {
    return launch_volume(launch->grid) * launch_volume(launch->block);
}

void fault_note_threads(const struct fault_report *report) {
    uint64_t count = report->fault->thread_count, total = thread_total(report->launch);
    const char *first = fault_thread(report, &report->fault->access);
    if (count > 1)
        finding_note(report->finding, "%" PRIu64 " of %" PRIu64 " threads did this, first %s",
                     count, total, first);
    else if (total > 1 && report->fault->is_partial)
        finding_note(report->finding,
                     "%s did this; the card then stopped the kernel, so others of its %" PRIu64
                     " threads may go further",
                     first, total);
    else if (total > 1)
        finding_note(report->finding, "%s did this, of %" PRIu64 " threads", first, total);
}

const char *fault_launch(const struct fault_report *report) {
    bool is_placed = false;
    for (size_t i = 0; i < report->finding->places.count; i++)
        is_placed |= report->finding->places.items[i].role &&
                     string_equals(report->finding->places.items[i].role, "launch");
    const struct fault_access *made_at = report->launch->made_at;
    const char *inner =
        made_at && access_location(made_at) ? access_place(report->finding, NULL, made_at) : NULL;
    const char *place =
        finding_place(report->finding, is_placed ? NULL : "launch", report->launch->site);
    if (!made_at)
        return FAULT_FORMAT(report, "launched at %s", place);
    return FAULT_FORMAT(report, "launched by a kernel%s%s, under the host's launch at %s",
                        inner ? " at " : "", inner ? inner : "", place);
}

void fault_note_subject(const struct fault_report *report) {
    const char *launched = fault_launch(report);
    finding_note(report->finding, "%s; %s", subject_description(report->finding, &report->subject),
                 launched);
}

static uint64_t rank_in(const uint32_t index[3], const uint32_t extent[3]) {
    return ((uint64_t)index[2] * extent[1] + index[1]) * extent[0] + index[0];
}

uint32_t fault_rank_in_block(const struct launch *launch, const struct fault_access *access) {
    return (uint32_t)rank_in(access->thread, launch->block);
}

uint64_t fault_rank_in_grid(const struct launch *launch, const struct fault_access *access) {
    return rank_in(access->block, launch->grid) * launch_volume(launch->block) +
           fault_rank_in_block(launch, access);
}

bool fault_is_tail(const struct launch *launch, const struct fault *fault) {
    uint64_t first = fault_rank_in_grid(launch, &fault->access);
    return first && first + fault->thread_count == thread_total(launch);
}
