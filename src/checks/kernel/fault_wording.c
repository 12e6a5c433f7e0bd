#include "checks/kernel/fault_wording.h"

#include "base/text.h"

#include <inttypes.h>

const char *telling_place(const struct telling *telling, const char *role,
                          const struct fault_access *access) {
    if (!access_location(access))
        return finding_place(telling->finding, "launch", telling->launch->site);
    return access_place(telling->finding, role, access);
}

const char *telling_at(const struct telling *telling, const char *role,
                       const struct fault_access *access) {
    const struct cuwhy_image *notes = telling->launch->kernel->module->notes;
    if (access_location(access))
        return telling_place(telling, role, access);
    if (!telling->finding->places.count)
        telling_place(telling, role, access);
    if (notes && notes->ptx.count)
        return finding_place(telling->finding, NULL, telling->launch->site);
    return TELLING_FORMAT(telling, "line %u of the PTX",
                          access->instruction ? access->instruction->text_line : 0);
}

const char *telling_thread(const struct telling *telling, const struct fault_access *access) {
    return TELLING_FORMAT(telling, "thread %s of block %s",
                          launches_index(telling->finding, access->thread, telling->launch->block),
                          launches_index(telling->finding, access->block, telling->launch->grid));
}

const char *telling_verb(const struct fault_access *access) {
    return access->kind == FAULT_READ    ? "reads"
           : access->kind == FAULT_WRITE ? "writes"
                                         : "atomically updates";
}

static uint64_t thread_total(const struct launch *launch) {
    return launch_volume(launch->grid) * launch_volume(launch->block);
}

void telling_note_threads(const struct telling *telling) {
    uint64_t count = telling->fault->thread_count, total = thread_total(telling->launch);
    const char *first = telling_thread(telling, &telling->fault->access);
    if (count > 1)
        finding_note(telling->finding, "%" PRIu64 " of %" PRIu64 " threads did this, first %s",
                     count, total, first);
    else if (total > 1)
        finding_note(telling->finding, "%s did this, of %" PRIu64 " threads", first, total);
}

const char *telling_launch(const struct telling *telling) {
    bool is_placed = false;
    for (size_t i = 0; i < telling->finding->places.count; i++)
        is_placed |= telling->finding->places.items[i].role &&
                     string_equals(telling->finding->places.items[i].role, "launch");
    return TELLING_FORMAT(
        telling, "launched at %s",
        finding_place(telling->finding, is_placed ? NULL : "launch", telling->launch->site));
}

void telling_note_subject(const struct telling *telling) {
    const char *launched = telling_launch(telling);
    finding_note(telling->finding, "%s; %s",
                 subject_description(telling->finding, &telling->subject), launched);
}

static uint64_t rank_in(const uint32_t index[3], const uint32_t extent[3]) {
    return ((uint64_t)index[2] * extent[1] + index[1]) * extent[0] + index[0];
}

uint32_t telling_rank_in_block(const struct launch *launch, const struct fault_access *access) {
    return (uint32_t)rank_in(access->thread, launch->block);
}

uint64_t telling_rank_in_grid(const struct launch *launch, const struct fault_access *access) {
    return rank_in(access->block, launch->grid) * launch_volume(launch->block) +
           telling_rank_in_block(launch, access);
}

bool telling_is_tail(const struct launch *launch, const struct fault *fault) {
    uint64_t first = telling_rank_in_grid(launch, &fault->access);
    return first && first + fault->thread_count == thread_total(launch);
}
