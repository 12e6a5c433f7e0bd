#include "cli/outputs.h"

#include "base/heap.h"
#include "cli/console.h"
#include "cli/input.h"
#include "report/paths.h"
#include "report/render.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MOST_SUPPRESSION_BYTES = 16 << 20 };

/* Leaves the file's text in `content`. */
static bool load_suppressions(struct suppressions *rules, const char *path, struct text *content) {
    struct text error = {0};
    bool loaded = input_read(path, MOST_SUPPRESSION_BYTES, content) &&
                  suppressions_parse(rules, text_string(content), &error);
    if (error.length)
        console_say("%s:%s", path, error.bytes);
    text_free(&error);
    return loaded;
}

/* Rules are added only to a file that this version understands. */
static bool read_earlier_rules(const char *path, struct text *content) {
    struct suppressions rules = {0};
    bool is_new = path_is_stream(path) || access(path, F_OK) != 0;
    bool usable = is_new || load_suppressions(&rules, path, content);
    suppressions_free(&rules);
    return usable;
}

bool outputs_configure(struct report *report, const struct options *options) {
    const char *generated = options->values[OPTION_GENERATE];
    report->strict = options->values[OPTION_STRICT];
    struct text content = {0};
    bool usable = !generated || read_earlier_rules(generated, &content);
    for (size_t i = 0; usable && i < options->suppression_files.count; i++) {
        text_clear(&content);
        usable =
            load_suppressions(&report->suppressions, options->suppression_files.items[i], &content);
    }
    text_free(&content);
    return usable;
}

struct report *outputs_begin(const struct options *options) {
    struct report *report = report_create();
    if (outputs_configure(report, options))
        return report;
    report_free(report);
    return NULL;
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

static const struct format {
    enum option_id option;
    void (*render)(struct text *text, struct report *report);
} formats[] = {
    {OPTION_JSON, render_json},
    {OPTION_SARIF, render_sarif},
    {OPTION_HTML, render_html},
    {OPTION_GENERATE, render_suppressions},
};

FILE *outputs_listing_stream(const struct options *options) {
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *path = options->values[formats[i].option];
        if (path && string_equals(path, PATH_STDOUT))
            return stderr;
    }
    return stdout;
}

/* Returns why it could not, or null. */
static const char *write_format(struct report *report, const struct format *format,
                                const char *path) {
    struct text content = {0};
    const char *reason = "it is no longer a file of rules";
    if (format->option != OPTION_GENERATE || read_earlier_rules(path, &content)) {
        format->render(&content, report);
        reason = path_write(path, &content) ? NULL : strerror(errno);
    }
    text_free(&content);
    return reason;
}

const char *outputs_write(struct report *report, const struct options *options) {
    const char *complaint = NULL;
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        const char *path = options->values[format->option];
        const char *reason = path ? write_format(report, format, path) : NULL;
        if (!reason)
            continue;
        complaint = arena_format(&report->arena, "cannot write %s: %s", path, reason);
        console_say("%s", complaint);
        report->failed = true;
    }
    return complaint;
}

int outputs_finish(struct report *report, const struct options *options) {
    outputs_write(report, options);
    outputs_print(report);
    return report_exit_status(report);
}
