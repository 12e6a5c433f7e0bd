/* The formats that CI services read: SARIF 2.1.0, and GitHub's workflow commands. */
#include "report/render.h"

#include "report/escape.h"
#include "report/fields.h"
#include "report/paths.h"
#include "report/saved.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* A CI service wants paths from the root of the checkout, wherever the run began. */
static void add_checkout_path(struct text *text, const struct report *report, const char *file) {
    const char *root = getenv("GITHUB_WORKSPACE");
    char real_root[PATH_MAX], real_file[PATH_MAX];
    if (root && realpath(root, real_root) && realpath(file, real_file) &&
        string_starts_with(real_file, real_root) && real_file[strlen(real_root)] == '/')
        file = real_file + strlen(real_root) + 1;
    struct arena arena = {0};
    text_add(text, secrets_mask_name(&report->secrets, &arena, file));
    arena_free(&arena);
}

/* Adds the string with each byte that `is_plain` refuses written as %XX. */
static void add_percent_encoded(struct text *text, const char *string, bool (*is_plain)(char)) {
    for (; *string; string++) {
        if (is_plain(*string))
            text_add_bytes(text, string, 1);
        else
            text_format(text, "%%%02X", (unsigned char)*string);
    }
}

static bool is_plain_in_uri(char byte) {
    return isalnum((unsigned char)byte) || strchr("/-._~", byte);
}

static bool is_plain_in_message(char byte) {
    return byte != '%' && byte != '\n';
}

static bool is_plain_in_property(char byte) {
    return is_plain_in_message(byte) && byte != ':' && byte != ',';
}

static void add_command_text(struct text *text, const char *string, bool (*is_plain)(char)) {
    struct text visible = {0};
    escape_lines(&visible, string, "");
    add_percent_encoded(text, text_string(&visible), is_plain);
    text_free(&visible);
}

static void add_message(struct text *text, const struct report_finding *finding) {
    text_add(text, finding->title);
    render_explanation(text, finding);
}

void render_annotation(struct text *text, const struct report *report,
                       const struct report_finding *finding) {
    const struct report_location *main = report_main_location(finding);
    struct text path = {0}, message = {0};
    text_format(text, "::%s ", report_severity_name(report, finding));
    if (main && main->place.line) {
        add_checkout_path(&path, report, main->place.file);
        text_add(text, "file=");
        add_command_text(text, path.bytes, is_plain_in_property);
        text_format(text, ",line=%" PRIu32 ",", main->place.line);
    }
    text_format(text, "title=cuwhy %s::", finding_kind_name(finding->kind));
    add_message(&message, finding);
    add_command_text(text, text_string(&message), is_plain_in_message);
    text_add(text, "\n");
    text_free(&path);
    text_free(&message);
}

void render_annotations(struct text *text, struct report *report) {
    for (size_t i = 0; i < report->findings.count; i++)
        render_annotation(text, report, report->findings.items[i]);
}

/* SARIF reads [text](1) as a link and {0} as a placeholder. */
static json_t *sarif_message(const char *words) {
    struct text text = {0};
    for (; *words; words++) {
        if (*words == '{' || *words == '}')
            text_add_bytes(&text, words, 1);
        else if (*words == ']' && words[1] == '(')
            text_add(&text, "\\");
        text_add_bytes(&text, words, 1);
    }
    json_t *message = json_pack("{so}", "text", field_text(text_string(&text)));
    text_free(&text);
    return message;
}

static json_t *sarif_physical_location(const struct report *report, const char *file, uint32_t line,
                                       const char *source) {
    struct text path = {0}, uri = {0};
    add_checkout_path(&path, report, file);
    text_add(&uri, path.bytes[0] == '/' ? "file://" : "");
    add_percent_encoded(&uri, path.bytes, is_plain_in_uri);
    json_t *region = json_pack("{sI}", "startLine", (json_int_t)line);
    if (source)
        json_object_set_new(region, "snippet", json_pack("{so}", "text", field_text(source)));
    json_t *json = json_pack("{s{ss} so}", "artifactLocation", "uri", uri.bytes, "region", region);
    text_free(&path);
    text_free(&uri);
    return json;
}

/* The file that a finding with no line is nearest to: its binary, the inspected file that it names,
 * a file of the command line, or else the current folder. */
static const char *nearest_file(struct arena *arena, const struct report *report,
                                const struct report_finding *finding) {
    const struct report_location *main = report_main_location(finding);
    if (main && main->place.object && *main->place.object)
        return main->place.object;
    size_t i;
    const json_t *file;
    json_array_foreach (report->files, i, file) {
        const char *path = field_string(file, "path");
        if (path && *path && strstr(finding->title, basename(path)))
            return path;
    }
    struct stat status;
    for (char **word = escape_split_shell(arena, report->command ? report->command : ""); *word;
         word++)
        if (stat(*word, &status) == 0 && S_ISREG(status.st_mode))
            return *word + (string_starts_with(*word, "./") ? strlen("./") : 0);
    return ".";
}

/* GitHub refuses the whole log if one result has no file. */
static json_t *sarif_location(const struct report *report, const struct report_finding *finding,
                              const struct report_location *location, size_t id) {
    const struct report_frame *place = &location->place;
    struct arena arena = {0};
    json_t *physical =
        place->line ? sarif_physical_location(report, place->file, place->line, location->source)
                    : sarif_physical_location(
                          report, path_for_display(nearest_file(&arena, report, finding)), 1, NULL);
    arena_free(&arena);
    json_t *json = json_pack("{sI so so}", "id", (json_int_t)id, "message",
                             sarif_message(location->role), "physicalLocation", physical);
    if (place->function)
        json_object_set_new(
            json, "logicalLocations",
            json_pack("[{so ss}]", "name", field_text(place->function), "kind", "function"));
    return json;
}

static json_t *sarif_result(const struct report *report, const struct report_finding *finding) {
    static const struct report_location nowhere = {.role = "no line is known"};
    const struct report_location *main = report_main_location(finding);
    json_t *locations = json_array(), *related = json_array();
    for (size_t i = 0; i < finding->location_count; i++) {
        const struct report_location *location = &finding->locations[i];
        if (location == main || location->place.line)
            json_array_append_new(location == main ? locations : related,
                                  sarif_location(report, finding, location, i));
    }
    if (!main)
        json_array_append_new(locations, sarif_location(report, finding, &nowhere, 0));
    struct text message = {0};
    add_message(&message, finding);
    char fingerprint[17];
    snprintf(fingerprint, sizeof fingerprint, "%016" PRIx64, finding->fingerprint);
    json_t *result =
        json_pack("{ss ss so so so s{ss}}", "ruleId", finding_kind_name(finding->kind), "level",
                  report_severity_name(report, finding), "message",
                  sarif_message(text_string(&message)), "locations", locations, "relatedLocations",
                  related, "partialFingerprints", "cuwhy/v1", fingerprint);
    field_set_count(result, "occurrenceCount", finding->count);
    text_free(&message);
    return result;
}

static json_t *sarif_rules(const struct report *report) {
    json_t *rules = json_array();
    bool listed[FINDING_KIND_COUNT] = {0};
    for (size_t i = 0; i < report->findings.count; i++) {
        enum finding_kind kind = report->findings.items[i]->kind;
        if (listed[kind])
            continue;
        listed[kind] = true;
        const char *name = finding_kind_name(kind);
        json_array_append_new(rules,
                              json_pack("{ss s{ss+} s{ss++}}", "id", name, "shortDescription",
                                        "text", "CUDA: ", name, "help", "text",
                                        "Run 'cuwhy explain ", name, "' for the usual causes."));
    }
    return rules;
}

static json_t *sarif_notification(const char *level, const char *words) {
    return json_pack("{ss so}", "level", level, "message", sarif_message(words));
}

static json_t *sarif_invocation(const struct report *report) {
    struct text closing = {0};
    render_closing(&closing, report, false);
    json_t *notifications = json_pack(
        "[o]", sarif_notification(report_count_gaps(report) ? "warning" : "note", closing.bytes));
    text_free(&closing);
    for (size_t i = 0; i < report->failures.count; i++)
        json_array_append_new(notifications,
                              sarif_notification("error", report->failures.items[i]));
    return json_pack("{sb so}", "executionSuccessful", !report->failures.count,
                     "toolExecutionNotifications", notifications);
}

void render_sarif(struct text *text, struct report *report) {
    json_t *results = json_array();
    for (size_t i = 0; i < report->findings.count; i++)
        json_array_append_new(results, sarif_result(report, report->findings.items[i]));
    json_t *tool = json_pack("{s{ss ss so}}", "driver", "name", "cuwhy", "version", CUWHY_VERSION,
                             "rules", sarif_rules(report));
    field_dump(text, json_pack("{ss ss s[{so s[o] so s{so}}]}", "$schema",
                               "https://json.schemastore.org/sarif-2.1.0.json", "version", "2.1.0",
                               "runs", "tool", tool, "invocations", sarif_invocation(report),
                               "results", results, "properties", "report", saved_copy(report)));
}
