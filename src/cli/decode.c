#include "cli/decode.h"

#include "report/fields.h"
#include "report/resolve.h"

/* The site's strings are the JSON's own. */
static struct site read_site(struct arena *arena, const json_t *json) {
    const json_t *list = json_object_get(json, "frames"), *item;
    struct site_frame *frames = ARENA_ARRAY(arena, struct site_frame, json_array_size(list));
    size_t i;
    json_array_foreach (list, i, item)
        frames[i] = (struct site_frame){
            .file = field_string(item, "file"),
            .function = field_string(item, "function"),
            .line = (uint32_t)field_count(item, "line"),
            .native = json_object_get(item, "address"),
            .foreign = field_boolean(item, "foreign"),
            .address = (uint64_t)field_integer(item, "address", 0),
        };
    return (struct site){frames, (uint32_t)json_array_size(list)};
}

struct report_frame decode_place(struct report *report, struct arena *arena, const json_t *json) {
    struct site site = read_site(arena, json);
    return resolve_site(report, arena, &site).place;
}

static enum finding_severity read_severity(const char *name) {
    if (string_equals(name, "warning"))
        return FINDING_WARNING;
    if (string_equals(name, "error-if-program-fails"))
        return FINDING_ERROR_IF_PROGRAM_FAILS;
    if (string_equals(name, "hint"))
        return FINDING_HINT;
    if (string_equals(name, "only-if-program-fails"))
        return FINDING_ONLY_IF_PROGRAM_FAILS;
    return FINDING_ERROR;
}

struct finding *decode_finding(const json_t *json) {
    enum finding_kind kind;
    if (!report_find_kind(field_string(json, "kind"), &kind))
        kind = FINDING_INTERNAL_ERROR;
    struct finding *finding = finding_create(kind, read_severity(field_string(json, "severity")));
    finding->count = field_count(json, "count");
    finding->title = field_string(json, "title");
    finding->fix = field_string(json, "fix");
    finding->kernel = field_string(json, "kernel");
    finding->key = field_string(json, "key");
    finding->stops_program = field_boolean(json, "stops_program");
    finding->picture = field_picture(json, &finding->arena);
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(json, "notes"), i, item)
        if (json_is_string(item))
            VECTOR_PUSH(&finding->notes, json_string_value(item));
    json_array_foreach (json_object_get(json, "places"), i, item)
        VECTOR_PUSH(&finding->places, (struct finding_place){field_string(item, "role"),
                                                             read_site(&finding->arena, item)});
    json_array_foreach (json_object_get(json, "trail"), i, item)
        if (field_string(item, "text"))
            VECTOR_PUSH(&finding->trail, (struct finding_step){field_string(item, "text"),
                                                               field_number(item, "place")});
    return finding;
}
