#include "report/html/parts.h"

#include "base/heap.h"
#include "report/embed.h"
#include "report/escape.h"
#include "report/render.h"
#include "report/saved.h"

#include <inttypes.h>
#include <string.h>

EMBED_TEXT(html_style, "html/page.css");
EMBED_TEXT(html_finding_style, "html/finding.css");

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

void html_add_place(struct text *page, const struct report_frame *frame) {
    struct text place = {0};
    frame_describe(&place, frame);
    escape_html(page, place.bytes);
    text_free(&place);
}

void html_add_source(struct text *page, uint32_t line, const char *source) {
    text_format(page, "<pre data-line=\"%" PRIu32 "\"><span>", line);
    escape_html(page, source + strspn(source, " \t"));
    text_add(page, "</span></pre>\n");
}

static void add_locations(struct text *page, const struct report_finding *finding) {
    for (size_t i = 0; i < finding->location_count; i++) {
        const struct report_location *location = &finding->locations[i];
        if (!frame_is_known(&location->place))
            continue;
        text_add(page, "<div class=\"place\">");
        html_add_words(page, "%s: ", location->role);
        html_add_place(page, &location->place);
        text_add(page, "</div>\n");
        if (location->source && location->place.line)
            html_add_source(page, location->place.line, location->source);
    }
}

static void add_explanation(struct text *page, const struct report_finding *finding) {
    text_add(page, "<ul>\n");
    /* The trail has a picture, which takes its heading too. */
    size_t trail = report_trail_start(finding);
    for (size_t i = 0; i < finding->notes.count; i++)
        if (trail == finding->notes.count || i + 1 < trail || i >= trail + finding->trail.count)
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
        const struct report_frame *frame = &location->stack[depth];
        text_add(page, "<li>");
        html_add_place(page, frame);
        if (frame->line && frame->function)
            html_add_words(page, " in %s", frame->function);
        text_add(page, "</li>\n");
    }
    text_add(page, "</ol></details>\n");
}

/* In a notebook, the rest of a stack is the kernel's own machinery. */
static void add_callers(struct text *page, const struct report_location *location) {
    const struct report_frame *callers[REPORT_MOST_LOCATIONS];
    size_t count = location ? report_find_callers(location, callers, COUNT_OF(callers)) : 0;
    for (size_t i = 0; i < count; i++) {
        text_add(page, "<div class=\"place\">called from ");
        html_add_place(page, callers[i]);
        text_add(page, "</div>\n");
    }
}

static void add_finding(struct text *page, const struct report *report,
                        const struct report_finding *finding, bool with_stacks) {
    const char *severity = report_severity_name(report, finding);
    text_format(page, "<article class=\"%s\">\n<h3><span class=\"kind\">%s[%s]</span>", severity,
                severity, finding_kind_name(finding->kind));
    escape_html(page, finding->title);
    text_add(page, "</h3>\n<div class=\"columns\">\n");
    if (report_main_location(finding)) {
        text_add(page, "<div>\n");
        add_locations(page, finding);
        text_add(page, "</div>\n");
    }
    text_add(page, "<div>\n");
    add_explanation(page, finding);
    text_add(page, "</div>\n</div>\n");
    html_add_trail(page, finding);
    html_add_figures(page, &finding->picture);
    html_add_picture(page, finding);
    if (!with_stacks)
        add_callers(page, report_main_location(finding));
    for (size_t i = 0; with_stacks && i < finding->location_count; i++)
        add_stack(page, &finding->locations[i]);
    text_add(page, "</article>\n");
}

static void add_gaps(struct text *page, const struct coverage_gaps *gaps, bool with_counts) {
    for (size_t i = 0; i < gaps->list.count; i++) {
        struct text words = {0};
        render_gap(&words, gaps->list.items[i], with_counts);
        add_element(page, "li", words.bytes);
        text_free(&words);
    }
}

static void add_unchecked(struct text *page, const struct report *report) {
    if (!report_count_gaps(report))
        return;
    text_add(page, "<h2>Not checked</h2>\n<ul>\n");
    add_gaps(page, &report->coverage.gave_up, true);
    add_gaps(page, &report->coverage.unchecked, false);
    text_add(page, "</ul>\n");
}

static void add_failures(struct text *page, const struct report *report) {
    if (!report->failures.count)
        return;
    text_add(page, "<h2>What cuwhy could not do</h2>\n<ul>\n");
    for (size_t i = 0; i < report->failures.count; i++)
        add_element(page, "li", report->failures.items[i]);
    text_add(page, "</ul>\n");
}

void render_html_finding(struct text *page, const struct report *report,
                         const struct report_finding *finding) {
    text_format(page, "<style>\n%s</style>\n<div class=\"cuwhy\">\n", html_finding_style);
    add_finding(page, report, finding, false);
    text_add(page, "</div>\n");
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
    text_format(page, "<style>\n%s%s</style>\n</head>\n<body class=\"cuwhy\">\n",
                html_finding_style, html_style);
    add_element(page, "h1", summary.bytes);
    text_free(&summary);
    if (report->command)
        add_element(page, "code", report->command);
    for (size_t i = 0; i < report->findings.count; i++)
        add_finding(page, report, report->findings.items[i], true);
    add_unchecked(page, report);
    add_failures(page, report);
    html_add_timeline(page, report);
    saved_add_to_html(page, report);
    text_add(page, "</body>\n</html>\n");
}
