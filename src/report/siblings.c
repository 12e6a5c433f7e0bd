#include "report/siblings.h"

#include <string.h>

enum { MOST_LINES_APART = 16, MOST_SEARCHED = 8 };

/* Kinds whose title and fix say all that is particular to a finding. */
static bool may_have_siblings(enum finding_kind kind) {
    return kind == FINDING_INVALID_COPY || kind == FINDING_INVALID_FREE ||
           kind == FINDING_LAUNCH_CONFIG || kind == FINDING_KERNEL_ARGUMENTS;
}

static const char *title_after_kernel(const struct report_finding *finding) {
    return finding->kernel && string_starts_with(finding->title, finding->kernel)
               ? finding->title + strlen(finding->kernel)
               : finding->title;
}

static bool is_just_below(const struct report_frame *first, const struct report_frame *later) {
    return first->line && later->line > first->line &&
           later->line - first->line <= MOST_LINES_APART && first->function && later->function &&
           string_equals(first->function, later->function) &&
           string_equals(first->file, later->file);
}

static bool are_siblings(const struct report_finding *first, const struct report_finding *later) {
    return first->kind == later->kind && first->severity == later->severity &&
           first->location_count && later->location_count && first->fix && later->fix &&
           is_just_below(&first->locations[0].place, &later->locations[0].place) &&
           string_equals(first->fix, later->fix) &&
           string_equals(title_after_kernel(first), title_after_kernel(later));
}

struct report_finding *siblings_find(const struct report *report,
                                     const struct report_finding *finding) {
    bool may_be_withdrawn = finding_needs_failure(finding->severity);
    size_t count =
        may_have_siblings(finding->kind) && !may_be_withdrawn ? report->findings.count : 0;
    for (size_t back = 1; back <= count && back <= MOST_SEARCHED; back++)
        if (are_siblings(report->findings.items[count - back], finding))
            return report->findings.items[count - back];
    return NULL;
}

void siblings_mention(struct report_finding *first, const struct report_finding *sibling) {
    struct arena *arena = &first->arena;
    const struct report_location *own = &sibling->locations[0];
    struct text note = {0};
    text_add(&note, "the same goes for ");
    frame_describe_under(&note, &own->place, &first->locations[0].place);
    VECTOR_PUSH(&first->notes, arena_string(arena, note.bytes));
    text_free(&note);
    if (first->location_count < REPORT_MOST_LOCATIONS) {
        struct report_location location = {.role = "repeat",
                                           .place = first->locations[0].place,
                                           .source = arena_string(arena, own->source)};
        location.place.line = own->place.line;
        location.place.quote = NULL;
        first->locations[first->location_count++] = location;
    }
    /* Print it again, now with this line. */
    first->printed = 0;
}
