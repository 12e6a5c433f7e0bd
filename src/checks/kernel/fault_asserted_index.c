/* An index that compiled code asserts on. */
#include "base/heap.h"
#include "checks/kernel/fault_wording.h"
#include "host/compiled_lines.h"

#include <inttypes.h>

/* The user's line that indexes, in place of the one that the launch has, and its callers. */
static void place_line(struct finding *finding, const struct site_frame *line,
                       const struct site *launch) {
    struct site_frame *frames =
        ARENA_ARRAY(&finding->arena, struct site_frame, launch->frame_count + 1);
    uint32_t count = 0, users = 0;
    frames[count++] = *line;
    for (uint32_t i = 0; i < launch->frame_count; i++)
        if (!launch->frames[i].foreign && users++)
            frames[count++] = launch->frames[i];
    finding_place(finding, "operator", &(struct site){frames, count});
}

bool fault_place_indexing(const struct fault_report *report, int64_t limit) {
    struct site_frame lines[4];
    size_t count = compiled_lines_indexing(report->launch->site, limit, lines, COUNT_OF(lines));
    if (count)
        place_line(report->finding, &lines[0], report->launch->site);
    for (size_t i = 1; i < count; i++)
        finding_note(report->finding, "or it was %s, which is fused into the same kernel",
                     finding_place(report->finding, "operator", &(struct site){&lines[i], 1}));
    return count;
}

void fault_word_asserted_index(struct fault_report *report) {
    struct finding *finding = report->finding;
    int64_t index = report->fault->index.index, limit = report->fault->index.extent;
    finding->kind = FINDING_DEVICE_ASSERT;
    if (!fault_place_indexing(report, limit))
        finding_place(finding, "launch", report->launch->site);
    finding_title(finding,
                  "compiled code uses index %" PRId64 " along a dimension whose size is %" PRId64,
                  index, limit);
    finding_note(finding, "%s asserts, and the program sees the error at some later line",
                 report->kernel);
    if (index < 0)
        finding_fix(finding, "find where negative indices come from, such as marks for padding");
    else
        finding_fix(finding,
                    "find where indices above %" PRId64
                    " come from, or make the table, or the number of classes, large enough",
                    limit - 1);
}
