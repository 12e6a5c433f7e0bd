#include "report/render.h"

#include "base/checks.h"
#include "base/settings.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_NAMES_LISTED = 8 };

void render_count(struct text *text, uint64_t count, const char *one, const char *many) {
    text_format(text, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

static void add_verdict(struct text *text, const struct report *report) {
    uint64_t errors = report_count_errors(report), warnings = report_count_warnings(report);
    if (errors)
        render_count(text, errors, "error", "errors");
    if (errors && warnings)
        text_add(text, ", ");
    if (warnings)
        render_count(text, warnings, "warning", "warnings");
    if (!errors && !warnings)
        text_add(text, "no findings");
    if (report->suppressed)
        text_format(text, ", %" PRIu64 " suppressed", report->suppressed);
    if (report->omitted_errors + report->omitted_warnings)
        text_format(text, " (%" PRIu64 " of them only counted)",
                    report->omitted_errors + report->omitted_warnings);
}

static void add_device(struct text *text, const struct report *report) {
    if (report->device_name)
        text_format(text, " on a %s %s", report->device_is_virtual ? "virtual" : "real",
                    report->device_name);
}

static void add_coverage(struct text *text, const struct report *report) {
    if (!report->coverage.launches) {
        render_count(text, report->coverage.calls, "call", "calls");
        text_add(text, " and no launch");
    } else {
        if (report->coverage.checked < report->coverage.launches)
            text_format(text, "%" PRIu64 " of ", report->coverage.checked);
        render_count(text, report->coverage.launches, "launch", "launches");
    }
    text_add(text, " checked");
    add_device(text, report);
    if (report->coverage.checks && report->coverage.checks != CHECK_ALL) {
        text_add(text, " (");
        settings_describe_checks(text, report->coverage.checks);
        text_add(text, " only)");
    }
    if (report->coverage.replayed)
        text_format(text, ", %" PRIu64 " replayed on the CPU", report->coverage.replayed);
}

void render_gap(struct text *text, const struct coverage_gap *gap, bool with_count) {
    text_format(text, "%s: %s", gap->name, gap->reason);
    if (with_count && gap->count > 1)
        text_format(text, " (%" PRIu64 " times)", gap->count);
}

static void add_checks_that_gave_up(struct text *text, const struct coverage_gaps *gaps) {
    struct name_map seen = {0};
    for (size_t i = 0; i < gaps->list.count && seen.count < MOST_NAMES_LISTED; i++) {
        const char *check = gaps->list.items[i]->name;
        if (!name_map_get(&seen, check, strlen(check)))
            text_format(text, "%s%s", seen.count ? ", " : "; gave up on some work (", check);
        name_map_put(&seen, check, strlen(check), text);
    }
    text_add(text, seen.count ? ")" : "");
    name_map_free(&seen);
}

static void add_ending(struct text *text, const struct report *report) {
    if (report->job.first_failure.time && report->job.ranks.count > 1)
        text_format(text, "; the first error was in rank %d", report->job.first_failure.rank);
    if (report->halted)
        text_add(text, "; --halt ended the program");
    else if (report->signal)
        text_format(text, "; the program was ended by signal %d (%s)", report->signal,
                    strsignal(report->signal));
    else if (report->status > 0 && !report_count_errors(report))
        text_format(text, "; the program exited with status %d", report->status);
    if (report->failures.count) {
        text_format(text, "; cuwhy failed: %s", report->failures.items[0]);
        if (report->failures.count > 1)
            text_format(text, " (and %zu more)", report->failures.count - 1);
    }
    if (report->strict && !report_count_errors(report) && report_breaks_strict(report))
        text_add(text, "; --strict makes this a failure");
}

void render_summary(struct text *text, const struct report *report) {
    if (!report->ran_program) {
        add_verdict(text, report);
    } else if (report->coverage.calls) {
        add_verdict(text, report);
        text_add(text, "; ");
        add_coverage(text, report);
    } else {
        if (report->findings.count || report->suppressed) {
            add_verdict(text, report);
            text_add(text, "; ");
        }
        text_add(text, "no CUDA call was seen, so nothing was checked");
        add_device(text, report);
    }
    add_checks_that_gave_up(text, &report->coverage.gave_up);
    add_ending(text, report);
}

static void add_ranks(struct text *text, const struct report_finding *finding) {
    struct report_job job = {0};
    for (size_t i = 0; i < finding->processes.count; i++)
        job_add_rank(&job, finding->processes.items[i].rank);
    text_add(text, job.ranks.count ? "in " : "");
    job_describe(text, &job);
    job_free(&job);
}

static void add_hosts(struct text *text, const struct report_finding *finding) {
    struct name_map seen = {0};
    for (size_t i = 0; i < finding->processes.count; i++) {
        const char *host = finding->processes.items[i].host;
        if (!host || name_map_get(&seen, host, strlen(host)))
            continue;
        if (seen.count < MOST_NAMES_LISTED)
            text_format(text, "%s%s", seen.count ? ", " : " on ", host);
        name_map_put(&seen, host, strlen(host), text);
    }
    if (seen.count > MOST_NAMES_LISTED)
        text_format(text, " and %zu more", seen.count - MOST_NAMES_LISTED);
    name_map_free(&seen);
}

void render_repeats(struct text *text, const struct report_finding *finding) {
    struct text where = {0};
    add_ranks(&where, finding);
    if (where.length)
        add_hosts(&where, finding);
    else if (finding->processes.count > 1)
        text_format(&where, "in %zu processes", finding->processes.count);
    /* The words are those of the first time, and have its own count of threads. */
    if (finding->repeats)
        text_format(text, "this happened %" PRIu64 " times%s", finding->repeats + 1,
                    where.length ? ", " : "");
    text_add(text, text_string(&where));
    text_free(&where);
}

void render_explanation(struct text *text, const struct report_finding *finding) {
    for (size_t i = 0; i < finding->notes.count; i++)
        text_format(text, "\n%s", finding->notes.items[i]);
    if (finding->fix)
        text_format(text, "\nfix: %s", finding->fix);
}
