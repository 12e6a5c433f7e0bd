#include "report/render.h"

#include "report/escape.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_CALLERS_SHOWN = 3, MOST_UNCHECKED_SHOWN = 5, MOST_SOURCE_BYTES_SHOWN = 240 };

struct terminal_styles {
    const char *error, *warning, *strong, *gutter, *fix, *plain;
};

static const struct terminal_styles *styles_for(bool color) {
    static const struct terminal_styles none = {"", "", "", "", "", ""};
    static const struct terminal_styles ansi = {"\033[1;31m", "\033[1;33m", "\033[1m",
                                                "\033[1;34m", "\033[1;32m", "\033[0m"};
    return color ? &ansi : &none;
}

struct terminal_page {
    struct text *text;
    const struct terminal_styles *styles;
    int width; /* Of line numbers. */
};

static void add_gutter(const struct terminal_page *page, const char *number, const char *mark) {
    text_format(page->text, "%s%*s%s%s", page->styles->gutter, page->width, number, mark,
                page->styles->plain);
}

static void add_source(const struct terminal_page *page, const struct report_location *location) {
    char number[16], shown[MOST_SOURCE_BYTES_SHOWN + 1];
    snprintf(number, sizeof number, "%" PRIu32, location->place.line);
    snprintf(shown, sizeof shown, "%.*s", MOST_SOURCE_BYTES_SHOWN, location->source);
    add_gutter(page, "", " |");
    text_add(page->text, "\n");
    add_gutter(page, number, " | ");
    escape_line(page->text, shown);
    text_add(page->text, string_equals(shown, location->source) ? "\n" : "...\n");
    add_gutter(page, "", " |");
    text_add(page->text, "\n");
}

static void add_location(const struct terminal_page *page, const struct report_location *location,
                         bool is_main) {
    struct text place = {0};
    frame_describe(&place, &location->place);
    if (!is_main)
        text_format(&place, " (%s)", location->role);
    add_gutter(page, "", is_main ? "--> " : "::: ");
    escape_line(page->text, place.bytes);
    text_add(page->text, "\n");
    text_free(&place);
    if (location->source)
        add_source(page, location);
}

/* Lines after the first keep a gutter, so that none can pass for a command to a CI runner. */
static void add_paragraph(const struct terminal_page *page, const char *words) {
    char indent[32];
    snprintf(indent, sizeof indent, "%*s | ", page->width, "");
    escape_lines(page->text, words, indent);
    text_add(page->text, "\n");
}

static void add_note(const struct terminal_page *page, const char *note) {
    add_gutter(page, "", " = ");
    add_paragraph(page, note);
}

static void add_callers(const struct terminal_page *page, const struct report_location *location) {
    const struct report_frame *callers[MOST_CALLERS_SHOWN];
    size_t count = report_find_callers(location, callers, MOST_CALLERS_SHOWN);
    struct text note = {0};
    for (size_t i = 0; i < count; i++) {
        text_add(&note, i ? ", from " : "called from ");
        frame_describe_under(&note, callers[i], &location->place);
    }
    if (count)
        add_note(page, note.bytes);
    text_free(&note);
}

static bool is_mentioned(const struct report_finding *finding, const struct report_frame *place) {
    struct text words = {0}, name = {0};
    text_add(&words, finding->title);
    render_explanation(&words, finding);
    text_format(&name, "%s:%" PRIu32, basename(place->file), place->line);
    bool mentioned = false;
    for (const char *at = words.bytes; !mentioned && (at = strstr(at, name.bytes)); at++)
        mentioned = !isdigit((unsigned char)at[name.length]);
    text_free(&words);
    text_free(&name);
    return mentioned;
}

/* A race is between two lines, so both are quoted. Elsewhere a mention in the words is enough. */
static bool deserves_quote(const struct report_finding *finding, size_t index) {
    const struct report_frame *place = &finding->locations[index].place;
    if (!place->line)
        return false;
    for (size_t i = 0; i < index; i++)
        if (frame_is_same_line(place, &finding->locations[i].place))
            return false;
    return string_equals(finding->locations[index].role, "other access") ||
           !is_mentioned(finding, place);
}

static int line_number_width(const struct report_finding *finding) {
    int width = 2;
    for (size_t i = 0; i < finding->location_count; i++) {
        int digits = snprintf(NULL, 0, "%" PRIu32, finding->locations[i].place.line);
        width = digits > width ? digits : width;
    }
    return width;
}

void render_finding(struct text *text, const struct report *report,
                    const struct report_finding *finding, bool color) {
    const struct terminal_styles *styles = styles_for(color);
    struct terminal_page page = {text, styles, line_number_width(finding)};
    text_format(
        text, "%s%s[%s]%s%s: ", report_is_error(report, finding) ? styles->error : styles->warning,
        report_severity_name(report, finding), finding_kind_name(finding->kind), styles->plain,
        styles->strong);
    escape_line(text, finding->title);
    text_format(text, "%s\n", styles->plain);

    const struct report_location *main = report_main_location(finding);
    for (size_t i = 0; i < finding->location_count; i++) {
        const struct report_location *location = &finding->locations[i];
        if (location == main || deserves_quote(finding, i))
            add_location(&page, location, location == main);
        if (location == main)
            add_callers(&page, location);
    }
    size_t trail = report_trail_start(finding);
    for (size_t i = 0; i < finding->notes.count; i++) {
        add_gutter(&page, "", i - trail < finding->trail.count ? " |   " : " = ");
        add_paragraph(&page, finding->notes.items[i]);
    }
    struct text repeats = {0};
    render_repeats(&repeats, finding);
    if (repeats.length)
        add_note(&page, repeats.bytes);
    text_free(&repeats);
    if (finding->fix) {
        text_format(text, "%*s%sfix:%s ", page.width, "", styles->fix, styles->plain);
        add_paragraph(&page, finding->fix);
    }
    text_add(text, "\n");
}

static void add_gaps(struct text *text, const struct coverage_gaps *gaps, bool with_counts) {
    size_t count = gaps->list.count;
    for (size_t i = 0; i < count && i < MOST_UNCHECKED_SHOWN; i++) {
        struct text words = {0};
        render_gap(&words, gaps->list.items[i], with_counts);
        text_add(text, "cuwhy: not checked: ");
        escape_line(text, words.bytes);
        text_add(text, "\n");
        text_free(&words);
    }
    if (count > MOST_UNCHECKED_SHOWN)
        text_format(text, "cuwhy: not checked: %zu more, which --json lists\n",
                    count - MOST_UNCHECKED_SHOWN);
}

void render_closing(struct text *text, const struct report *report, bool color) {
    const struct terminal_styles *styles = styles_for(color);
    add_gaps(text, &report->coverage.unchecked, false);
    add_gaps(text, &report->coverage.gave_up, true);
    struct text summary = {0};
    render_summary(&summary, report);
    const char *style = report_exit_status(report) == REPORT_EXIT_ERRORS ? styles->error
                        : report_breaks_strict(report)                   ? styles->warning
                                                                         : styles->fix;
    text_format(text, "%scuwhy:%s ", style, styles->plain);
    escape_line(text, summary.bytes);
    text_add(text, "\n");
    text_free(&summary);
}
