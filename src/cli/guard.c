#include "cli/guard.h"

#include "cli/collector.h"
#include "report/fields.h"
#include "report/paths.h"
#include "report/render.h"

#include <fcntl.h>
#include <unistd.h>

/* Returns whether any of them fails the run. */
static bool add_untaken_findings(struct text *text, const struct report *report,
                                 const struct taker *taker) {
    bool fails = false;
    for (size_t i = 0; i < taker->news->findings.count; i++) {
        const struct report_finding *finding = taker->news->findings.items[i];
        if (finding_needs_failure(finding->severity))
            continue;
        text_add(text, "as the process ended: ");
        render_finding(text, report, finding, false);
        fails |= report->strict || finding->severity == FINDING_ERROR ||
                 finding->kind == FINDING_INTERNAL_ERROR;
    }
    return fails;
}

/* The file is not made here: a worker on another host has no controller that would read it. */
static bool append_to_file(const char *path, const struct text *text, bool fails) {
    int file = path ? open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    json_t *json = json_pack("{so sb}", "text", field_text(text->bytes), "fails", fails);
    char *dumped = json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII);
    struct text line = {0};
    text_format(&line, "%s\n", dumped);
    bool is_written = descriptor_write(file, line.bytes, line.length);
    text_free(&line);
    free(dumped);
    json_decref(json);
    return close(file) == 0 && is_written;
}

void guard_deliver(struct collector *collector, struct text *answer) {
    struct report *report = collector->report;
    struct text text = {0};
    bool fails = false;
    /* A test that was forked is a taker of its own, and may have died. */
    for (size_t i = 0; i < collector->takers.list.count; i++)
        fails |= add_untaken_findings(&text, report, &collector->takers.list.items[i]);
    bool has_new_gaps = report_count_gaps(report) > collector->concluded_gaps;
    bool has_new_failures = report->failures.count > collector->concluded_failures;
    if (text.length || has_new_gaps || has_new_failures) {
        fails |= has_new_failures || (report->strict && has_new_gaps);
        collector_read_counters(collector);
        render_closing(&text, report, false);
        if (!append_to_file(collector->guard.file, &text, fails) && answer)
            text_format(answer, "%s%s", fails ? WIRE_ANSWER_FAIL : "", text.bytes);
        collector_conclude(collector);
    }
    collector->guard.process = 0;
    text_free(&text);
}
