#include "cli/outputs.h"

#include "base/heap.h"
#include "cli/console.h"
#include "cli/input.h"
#include "report/paths.h"
#include "report/render.h"

#include <unistd.h>

bool outputs_begin(struct outputs *outputs, const struct options *options) {
    struct report *report = report_create();
    *outputs = (struct outputs){.options = options, .report = report};
    report->strict = options->values[OPTION_STRICT];
    secrets_learn_environment(&report->secrets, environ);
    bool is_usable = true;
    for (size_t i = 0; is_usable && i < options->suppression_files.count; i++) {
        struct text content = {0};
        is_usable =
            input_read_rules(options->suppression_files.items[i], &report->suppressions, &content);
        text_free(&content);
    }
    return destinations_open(outputs->destinations, options) && is_usable;
}

int outputs_around(const struct options *options, int (*work)(struct outputs *outputs)) {
    struct outputs outputs;
    int status = outputs_begin(&outputs, options) ? work(&outputs) : REPORT_EXIT_FAILED;
    report_free(outputs.report);
    return status;
}

void outputs_print_finding(const struct report *report, struct report_finding *finding) {
    if (finding->printed)
        return;
    struct text text = {0};
    render_finding(&text, report, finding, console_has_color());
    console_flush(&text);
    finding->printed = finding->repeats + 1;
}

/* A long run prints a finding early, and it may happen again afterwards. */
static void print_later_repeats(struct report_finding *finding) {
    if (finding->printed > finding->repeats)
        return;
    struct text repeats = {0};
    render_repeats(&repeats, finding);
    console_say("[%s] %s: in all, %s", finding_kind_name(finding->kind), finding->title,
                text_string(&repeats));
    text_free(&repeats);
    finding->printed = finding->repeats + 1;
}

void outputs_print(struct report *report) {
    for (size_t i = 0; i < report->findings.count; i++)
        outputs_print_finding(report, report->findings.items[i]);
    for (size_t i = 0; i < report->findings.count; i++)
        print_later_repeats(report->findings.items[i]);
    struct text text = {0};
    const char *in_actions = getenv("GITHUB_ACTIONS");
    if (in_actions && string_equals(in_actions, "true"))
        render_annotations(&text, report);
    render_closing(&text, report, console_has_color());
    console_flush(&text);
}

FILE *outputs_listing_stream(const struct outputs *outputs) {
    for (size_t i = 0; i < COUNT_OF(outputs->destinations); i++)
        if (string_equals(outputs->destinations[i].path, PATH_STDOUT))
            return stderr;
    return stdout;
}

void outputs_write(struct outputs *outputs) {
    struct report *report = outputs->report;
    for (size_t i = 0; i < COUNT_OF(outputs->destinations); i++) {
        struct destination *destination = &outputs->destinations[i];
        const char *refusal = destination->path ? destination_write(destination, report) : NULL;
        if (refusal)
            console_say("%s",
                        report_fail(report, "cannot write %s: %s", destination->path, refusal));
    }
}

int outputs_finish(struct outputs *outputs) {
    outputs_write(outputs);
    outputs_print(outputs->report);
    return report_exit_status(outputs->report);
}
