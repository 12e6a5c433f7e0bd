#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "report/json.h"
#include "report/saved.h"

static bool merge_content(struct report *report, const struct text *content, struct text *error) {
    /* What is left when a run is killed outright, launcher and all. */
    if (string_starts_with(text_string(content), "{\"type\":")) {
        struct collector collector = {.report = report};
        message_replay_journal(&collector, content->bytes);
        collector_free(&collector);
        report_give_up(report, "run",
                       "it was killed, and its journal has only the findings until then", 1);
        return true;
    }
    json_error_t syntax;
    json_t *saved = json_loadb(text_string(content), content->length, 0, &syntax);
    if (!saved)
        text_format(error, "it is not JSON: line %d: %s", syntax.line, syntax.text);
    bool merged = saved && report_merge_json(report, saved, error);
    json_decref(saved);
    return merged;
}

static bool merge_file(struct report *report, const char *path) {
    struct text content = {0}, error = {0};
    path = string_equals(path, "-") ? "/dev/stdin" : path;
    bool merged = input_read(path, SAVED_MOST_BYTES, &content, &error) &&
                  merge_content(report, &content, &error);
    if (!merged)
        console_say("%s", report_fail(report, "cannot read %s: %s", path, text_string(&error)));
    text_free(&content);
    text_free(&error);
    return merged;
}

/* A rank that died leaves a damaged file or none, and the other ranks' findings still matter. */
static int merge(struct outputs *outputs) {
    const struct options *options = outputs->options;
    bool has_something = false;
    for (size_t i = 0; i < options->operands.count; i++)
        has_something |= merge_file(outputs->report, options->operands.items[i]);
    report_finish_merging(outputs->report);
    has_something |= outputs->report->findings.count > 0;
    return has_something ? outputs_finish(outputs) : REPORT_EXIT_FAILED;
}

int command_report(const struct options *options) {
    return outputs_around(options, merge);
}
