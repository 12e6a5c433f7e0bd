#include "cli/take.h"

#include "report/json.h"
#include "report/paths.h"
#include "report/render.h"
#include "report/resolve.h"

#include <string.h>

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
}

/* Turns each "name:" that begins a place into "label:". */
static void relabel(struct text *text, const char *name, const char *label) {
    struct text result = {0};
    size_t length = strlen(name);
    const char *rest = text_string(text);
    for (const char *found; length && (found = strstr(rest, name)); rest = found + length) {
        bool is_place = found[length] == ':' && (found == text->bytes || strchr(" (m", found[-1]));
        text_add_bytes(&result, rest, (size_t)(found - rest));
        text_add(&result, is_place ? label : name);
    }
    text_add(&result, rest);
    text_free(text);
    *text = result;
}

/* Frees the text. */
static json_t *labelled(struct text *text, const json_t *request) {
    const char *path;
    const json_t *label;
    json_object_foreach (json_object_get(request, "labels"), path, label) {
        if (!json_is_string(label))
            continue;
        relabel(text, path_for_display(path), json_string_value(label));
        relabel(text, basename(path), json_string_value(label));
    }
    json_t *json = field_text(text_string(text));
    text_free(text);
    return json;
}

static json_t *take_finding(struct report *report, struct report_finding *finding,
                            const json_t *request) {
    find_missing_sources(report, finding);
    /* The repeats and the failures of other tests or cells are not this one's. */
    struct report_finding recent = *finding;
    recent.repeats -= finding->taken;
    if (recent.severity == FINDING_ERROR_IF_PROGRAM_FAILS && field_boolean(request, "failed"))
        recent.severity = FINDING_ERROR;
    finding->taken = finding->repeats + 1;
    struct text text = {0};
    render_finding(&text, report, &recent, field_boolean(request, "color"));
    json_t *json = report_finding_to_json(report, &recent);
    json_object_set_new(json, "text", labelled(&text, request));
    return json;
}

json_t *take_findings(struct collector *collector, const json_t *request) {
    struct report *report = collector->report;
    json_t *findings = json_array(), *lines = json_array();
    provide_sources(report, request);
    for (size_t i = 0; i < report->findings.count; i++) {
        struct report_finding *finding = report->findings.items[i];
        if (finding->taken <= finding->repeats)
            json_array_append_new(findings, take_finding(report, finding, request));
    }
    const struct text *kept = &collector->untaken_lines;
    for (size_t at = 0; at < kept->length; at += strlen(kept->bytes + at) + 1) {
        struct text line = {0};
        text_add(&line, kept->bytes + at);
        json_array_append_new(lines, labelled(&line, request));
    }
    text_clear(&collector->untaken_lines);
    return json_pack("{so so}", "findings", findings, "lines", lines);
}
