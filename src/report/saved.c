#include "report/saved.h"

#include "report/json.h"

#include <string.h>

#define HTML_COPY "<template id=\"report\">"

json_t *saved_in_json(const char *content) {
    json_t *json = json_loads(content, 0, NULL);
    if (field_number(json, "schema") >= 1 && field_string(json, "version") &&
        json_is_array(json_object_get(json, "findings")))
        return json;
    json_decref(json);
    return NULL;
}

json_t *saved_in_sarif(const char *content) {
    json_t *log = json_loads(content, 0, NULL), *copy = json_null();
    const char *tool = NULL;
    json_unpack(log, "{s[{s{s{ss}} s?{s?o}}!]}", "runs", "tool", "driver", "name", &tool,
                "properties", "report", &copy);
    bool is_ours =
        string_equals(tool, "cuwhy") && json_array_size(json_object_get(log, "runs")) == 1;
    copy = is_ours ? json_incref(copy) : NULL;
    json_decref(log);
    return copy;
}

json_t *saved_in_html(const char *content) {
    const char *title = strstr(content, "<title>"), *copy = strstr(content, HTML_COPY);
    if (!string_starts_with(content, "<!DOCTYPE html>") || !title ||
        !string_starts_with(title, "<title>cuwhy: "))
        return NULL;
    json_t *json = copy ? json_loads(copy + strlen(HTML_COPY), JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    return json ? json : json_null();
}

/* The timeline would be most of the copy, so it is only counted. */
json_t *saved_copy(const struct report *report) {
    struct report brief = *report;
    brief.omitted_events += brief.events.count;
    brief.events.count = 0;
    return report_to_json(&brief);
}

/* These bytes occur only inside JSON's strings, where an escape means the same. */
static int add_inert_bytes(const char *bytes, size_t size, void *page) {
    for (size_t i = 0; i < size; i++) {
        if (strchr("<>&(@\x7F", bytes[i]))
            text_format(page, "\\u%04X", bytes[i]);
        else
            text_add_bytes(page, &bytes[i], 1);
    }
    return 0;
}

void saved_add_to_html(struct text *page, const struct report *report) {
    json_t *copy = saved_copy(report);
    text_add(page, HTML_COPY);
    json_dump_callback(copy, add_inert_bytes, page, JSON_COMPACT | JSON_ENSURE_ASCII);
    text_add(page, "</template>\n");
    json_decref(copy);
}
