#include "report/html/parts.h"

#include "report/embed.h"
#include "report/escape.h"
#include "report/render.h"

#include <inttypes.h>

EMBED_TEXT(html_style, "html/page.css");

enum { CONTEXT_LINES = 3 };

void html_add_words(struct text *page, const char *format, ...) {
    struct text words = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&words, format, arguments);
    va_end(arguments);
    escape_html(page, text_string(&words));
    text_free(&words);
}

static void add_element(struct text *page, const char *tag, const char *words) {
    text_format(page, "<%s>", tag);
    escape_html(page, words);
    text_format(page, "</%s>\n", tag);
}

static void add_place(struct text *page, const struct frame *frame) {
    struct text place = {0};
    frame_describe(&place, frame);
    escape_html(page, place.bytes);
    text_free(&place);
}

static void add_source_line(struct text *page, uint32_t number, const char *line, bool blamed) {
    text_format(page, "<span data-line=\"%" PRIu32 "\"%s>", number,
                blamed ? " class=\"blamed\"" : "");
    escape_html(page, line);
    text_add(page, "</span>");
}

/* The lines around are shown only if the file is still the one that ran. */
static void add_source(struct text *page, struct sources *sources,
                       const struct report_location *location, uint32_t context) {
    const struct frame *place = &location->place;
    const char *on_disk = sources_line(sources, place->file, place->line);
    if (!on_disk || !string_equals(on_disk, location->source))
        context = 0;
    text_add(page, "<pre>");
    uint32_t first = place->line > context ? place->line - context : 1;
    for (uint32_t number = first; number - first <= place->line - first + context; number++) {
        bool blamed = number == place->line;
        const char *line = blamed ? location->source : sources_line(sources, place->file, number);
        if (line)
            add_source_line(page, number, line, blamed);
    }
    text_add(page, "</pre>\n");
}

static void add_locations(struct text *page, struct sources *sources,
                          const struct report_finding *finding) {
    const struct report_location *main = report_main_location(finding);
    for (size_t i = 0; i < finding->location_count; i++) {
        const struct report_location *location = &finding->locations[i];
        if (!frame_is_known(&location->place))
            continue;
        text_add(page, "<div class=\"place\">");
        html_add_words(page, "%s: ", location->role);
        add_place(page, &location->place);
        text_add(page, "</div>\n");
        if (location->source && location->place.line)
            add_source(page, sources, location, location == main ? CONTEXT_LINES : 0);
    }
}

static void add_explanation(struct text *page, const struct report_finding *finding) {
    text_add(page, "<ul>\n");
    for (size_t i = 0; i < finding->notes.count; i++)
        add_element(page, "li", finding->notes.items[i]);
    struct text repeats = {0};
    render_repeats(&repeats, finding);
    if (repeats.length)
        add_element(page, "li", repeats.bytes);
    text_free(&repeats);
    text_add(page, "</ul>\n");
    if (finding->fix) {
        text_add(page, "<p class=\"fix\"><b>Fix:</b> ");
        escape_html(page, finding->fix);
        text_add(page, "</p>\n");
    }
}

static void add_stack(struct text *page, const struct report_location *location) {
    if (location->stack_depth < 2)
        return;
    text_add(page, "<details><summary>");
    html_add_words(page, "Stack of the %s", location->role);
    text_add(page, "</summary><ol class=\"place\">\n");
    for (size_t depth = 0; depth < location->stack_depth; depth++) {
        const struct frame *frame = &location->stack[depth];
        text_add(page, "<li>");
        add_place(page, frame);
        if (frame->line && frame->function)
            html_add_words(page, " in %s", frame->function);
        text_add(page, "</li>\n");
    }
    text_add(page, "</ol></details>\n");
}

static void add_finding(struct text *page, struct report *report,
                        const struct report_finding *finding) {
    const char *severity = report_severity_name(report, finding);
    text_format(page, "<article class=\"%s\">\n<h3><span class=\"kind\">%s[%s]</span>", severity,
                severity, finding_kind_name(finding->kind));
    escape_html(page, finding->title);
    text_add(page, "</h3>\n<div class=\"columns\">\n");
    if (report_main_location(finding)) {
        text_add(page, "<div>\n");
        add_locations(page, &report->sources, finding);
        text_add(page, "</div>\n");
    }
    text_add(page, "<div>\n");
    add_explanation(page, finding);
    text_add(page, "</div>\n</div>\n");
    html_add_picture(page, finding);
    for (size_t i = 0; i < finding->location_count; i++)
        add_stack(page, &finding->locations[i]);
    text_add(page, "</article>\n");
}

static void add_unchecked(struct text *page, const struct report *report) {
    if (!report->unchecked.count)
        return;
    text_add(page, "<h2>Not checked</h2>\n<ul>\n");
    for (size_t i = 0; i < report->unchecked.count; i++) {
        text_add(page, "<li>");
        html_add_words(page, "%s: %s", report->unchecked.items[i].kernel,
                       report->unchecked.items[i].reason);
        text_add(page, "</li>\n");
    }
    text_add(page, "</ul>\n");
}

void render_html(struct text *page, struct report *report) {
    struct text summary = {0};
    text_add(&summary, "cuwhy: ");
    render_summary(&summary, report);
    text_add(page, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                   "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                   "<meta http-equiv=\"Content-Security-Policy\" "
                   "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n");
    add_element(page, "title", summary.bytes);
    text_format(page, "<style>\n%s</style>\n</head>\n<body>\n", html_style);
    add_element(page, "h1", summary.bytes);
    text_free(&summary);
    if (report->command)
        add_element(page, "code", report->command);
    for (size_t i = 0; i < report->findings.count; i++)
        add_finding(page, report, report->findings.items[i]);
    add_unchecked(page, report);
    html_add_timeline(page, report);
    text_add(page, "</body>\n</html>\n");
}
