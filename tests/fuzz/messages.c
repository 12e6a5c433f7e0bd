/* Lines of the input go to a collector. Its report is rendered in every format and read back. */
#include "cli/messages.h"
#include "fuzz.h"
#include "report/json.h"
#include "report/render.h"

static void deliver(struct collector *collector, const char *line, size_t length) {
    struct text message = {0}, answer = {0};
    text_add_bytes(&message, line, length);
    message_handle(collector, &message, 1, &answer);
    text_free(&message);
    text_free(&answer);
}

static void render_and_read_back(struct report *report) {
    struct text text = {0}, error = {0};
    render_json(&text, report);
    json_t *saved = json_loadb(text.bytes, text.length, 0, NULL);
    struct report *again = report_create();
    REQUIRE(saved && report_merge_json(again, saved, &error));
    report_free(again);
    json_decref(saved);

    for (size_t i = 0; i < report->findings.count; i++)
        render_finding(&text, report, report->findings.items[i], true);
    render_closing(&text, report, true);
    render_sarif(&text, report);
    render_html(&text, report);
    render_annotations(&text, report);
    text_clear(&text);
    render_suppressions(&text, report);
    text_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *stream = fuzz_string(bytes, size);
    /* The collector reads the files that frames name. This keeps it to the current folder. */
    for (char *slash = stream; (slash = strchr(slash, '/'));)
        *slash = '_';
    struct wire_shared shared = {0};
    struct options options = {.values[OPTION_QUIET] = "1"};
    struct collector collector = {.mailbox = {.journal = -1, .shared = &shared}};
    struct outputs outputs = {.options = &options, .report = report_create()};
    collector_begin(&collector, &outputs);
    for (const char *line = stream, *end; (end = strchr(line, '\n')); line = end + 1)
        deliver(&collector, line, (size_t)(end + 1 - line));
    render_and_read_back(collector.report);
    report_free(collector.report);
    collector_free(&collector);
    free(stream);
    return 0;
}
