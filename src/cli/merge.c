#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "report/json.h"

enum { MOST_REPORT_BYTES = 256 << 20 };

static bool merge_content(struct report *report, const struct text *content, struct text *error) {
    /* What is left when a run is killed outright, launcher and all. */
    if (string_starts_with(text_string(content), "{\"type\":")) {
        message_replay_journal(&(struct collector){.report = report}, content->bytes);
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
    bool merged =
        input_read(path, MOST_REPORT_BYTES, &content) && merge_content(report, &content, &error);
    if (error.length)
        console_say("cannot read %s: %s", path, error.bytes);
    text_free(&content);
    text_free(&error);
    return merged;
}

/* A rank that died leaves a damaged file or none, and the other ranks' findings still matter. */
int command_report(const struct options *options) {
    struct report *report = outputs_begin(options);
    if (!report)
        return REPORT_EXIT_FAILED;
    size_t merged = 0;
    for (size_t i = 0; i < options->operands.count; i++)
        merged += merge_file(report, options->operands.items[i]);
    report->failed = merged < options->operands.count;
    bool has_something = merged || report->findings.count;
    int status = has_something ? outputs_finish(report, options) : REPORT_EXIT_FAILED;
    report_free(report);
    return status;
}
