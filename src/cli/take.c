#include "cli/take.h"

#include "channel/process.h"
#include "report/escape.h"
#include "report/json.h"
#include "report/paths.h"
#include "report/render.h"
#include "report/resolve.h"

#include <string.h>

enum { MOST_UNTAKEN_BYTES = 4 << 20 };

static struct taker *find_exactly(const struct takers *takers, pid_t process) {
    for (size_t i = 0; i < takers->list.count; i++)
        if (takers->list.items[i].process == process)
            return &takers->list.items[i];
    return NULL;
}

struct taker *takers_find(const struct takers *takers, pid_t process) {
    struct taker *taker = find_exactly(takers, process);
    for (struct process_status status;
         !taker && takers->list.count > 1 && process_read(process, &status);) {
        process = status.parent;
        taker = find_exactly(takers, process);
    }
    return taker ? taker : takers->list.items;
}

void takers_keep_line(struct takers *takers, pid_t process, const struct text *line) {
    struct taker *taker = takers_find(takers, process);
    struct text *lines = taker ? &taker->lines : &takers->early_lines;
    if (lines->length < MOST_UNTAKEN_BYTES)
        text_add_bytes(lines, line->bytes, line->length + 1);
}

static void provide_sources(struct report *report, const json_t *request) {
    const char *path;
    const json_t *content;
    json_object_foreach (json_object_get(request, "sources"), path, content)
        if (json_is_string(content))
            sources_provide(&report->sources, path_for_display(path), json_string_value(content));
}

static void find_missing_sources(struct report *report, struct report_finding *finding) {
    for (size_t i = 0; i < finding->location_count; i++) {
        struct report_location *location = &finding->locations[i];
        if (!location->source)
            location->source = resolve_source(report, &finding->arena, &location->place);
    }
    for (size_t i = 0; i < finding->trail.count; i++) {
        struct report_step *step = &finding->trail.items[i];
        if (!step->source)
            step->source = resolve_source(report, &finding->arena, &step->place);
    }
}

/* Turns each "name:" that begins a place into "label:". */
static void relabel(struct text *text, const char *name, const char *label) {
    struct text result = {0};
    size_t length = strlen(name);
    const char *rest = text_string(text);
    for (const char *found; length && (found = strstr(rest, name)); rest = found + length) {
        bool is_place =
            found[length] == ':' && (found == text->bytes || strchr(" (m>\n", found[-1]));
        text_add_bytes(&result, rest, (size_t)(found - rest));
        text_add(&result, is_place ? label : name);
    }
    text_add(&result, rest);
    text_free(text);
    *text = result;
}

static void relabel_html(struct text *text, const char *name, const char *label) {
    struct text escaped_name = {0}, escaped_label = {0};
    escape_html(&escaped_name, name);
    escape_html(&escaped_label, label);
    relabel(text, text_string(&escaped_name), text_string(&escaped_label));
    text_free(&escaped_name);
    text_free(&escaped_label);
}

/* Frees the text. */
static json_t *labelled(struct text *text, const json_t *request, __typeof__(relabel) *rename) {
    const char *path;
    const json_t *label;
    json_object_foreach (json_object_get(request, "labels"), path, label) {
        if (!json_is_string(label))
            continue;
        rename(text, path_for_display(path), json_string_value(label));
        rename(text, basename(path), json_string_value(label));
    }
    json_t *json = field_text(text_string(text));
    text_free(text);
    return json;
}

static json_t *take_finding(struct report *report, struct report_finding *finding,
                            const json_t *request) {
    find_missing_sources(report, finding);
    struct report_finding judged = *finding;
    if (finding_awaits_status(judged.severity) && field_boolean(request, "failed"))
        judged.severity = judged.severity == FINDING_HINT ? FINDING_WARNING : FINDING_ERROR;
    struct text text = {0};
    render_finding(&text, report, &judged, field_boolean(request, "color"));
    json_t *json = report_finding_to_json(report, &judged);
    if (!finding_needs_failure(finding->severity))
        field_set_string(json, "severity_if_passed",
                         finding->severity == FINDING_ERROR ? "error" : "warning");
    json_object_set_new(json, "text", labelled(&text, request, relabel));
    if (field_boolean(request, "html")) {
        struct text html = {0};
        render_html_finding(&html, report, &judged);
        json_object_set_new(json, "html", labelled(&html, request, relabel_html));
    }
    struct text annotation = {0};
    render_annotation(&annotation, report, &judged);
    field_set_string(json, "annotation", annotation.bytes);
    text_free(&annotation);
    return json;
}

static json_t *take_lines(struct text *kept, const json_t *request) {
    json_t *lines = json_array();
    for (size_t at = 0; at < kept->length; at += strlen(kept->bytes + at) + 1) {
        struct text line = {0};
        text_add(&line, kept->bytes + at);
        json_array_append_new(lines, labelled(&line, request, relabel));
    }
    text_clear(kept);
    return lines;
}

static json_t *take_give_ups(const struct coverage_gaps *gaps) {
    json_t *list = json_array();
    for (size_t i = 0; i < gaps->list.count; i++) {
        struct coverage_gap *gap = gaps->list.items[i];
        if (gap->taken == gap->count)
            continue;
        gap->taken = gap->count;
        struct text words = {0};
        render_gap(&words, gap, false);
        json_array_append_new(list, field_text(words.bytes));
        text_free(&words);
    }
    return list;
}

json_t *takers_answer(struct takers *takers, struct report *report, pid_t process,
                      const json_t *request) {
    bool is_first = !takers->list.count;
    if (!find_exactly(takers, process)) {
        VECTOR_PUSH(&takers->list, (struct taker){process, report_create(), takers->early_lines});
        takers->early_lines = (struct text){0};
    }
    struct taker *taker = find_exactly(takers, process);
    provide_sources(report, request);
    const struct report *news = is_first ? report : taker->news;
    bool has_cause = report_has_more_than_hints(news);
    json_t *findings = json_array();
    for (size_t i = 0; i < news->findings.count; i++) {
        struct report_finding *finding = news->findings.items[i];
        if (report_leaves_out(finding, field_boolean(request, "failed"), has_cause))
            continue;
        struct report_finding *kept =
            map_get(&report->findings_by_fingerprint, finding->fingerprint);
        if (kept)
            find_missing_sources(report, kept);
        json_array_append_new(findings, take_finding(report, finding, request));
    }
    report_free(taker->news);
    taker->news = report_create();
    /* The counts of give-ups do not say which process they came from. */
    json_t *give_ups =
        takers->list.count == 1 ? take_give_ups(&report->coverage.gave_up) : json_array();
    return json_pack("{so so so sb}", "findings", findings, "lines",
                     take_lines(&taker->lines, request), "gave_up", give_ups, "strict",
                     report->strict);
}

void takers_free(struct takers *takers) {
    for (size_t i = 0; i < takers->list.count; i++) {
        report_free(takers->list.items[i].news);
        text_free(&takers->list.items[i].lines);
    }
    VECTOR_FREE(&takers->list);
    text_free(&takers->early_lines);
}
