#include "report/json.h"

#include "base/settings.h"
#include "report/render.h"

#include <inttypes.h>
#include <stdio.h>

static void set_frame(json_t *object, const struct report_frame *frame) {
    field_set_string(object, "file", frame->file);
    if (frame->line)
        field_set_count(object, "line", frame->line);
    field_set_string(object, "function", frame->function);
    field_set_string(object, "object", frame->object);
}

/* Appends an empty object to the array, and lends it. */
static json_t *append_object(json_t *array) {
    json_t *object = json_object();
    json_array_append_new(array, object);
    return object;
}

static json_t *set_array(json_t *object, const char *name) {
    json_t *array = json_array();
    json_object_set_new(object, name, array);
    return array;
}

static void set_locations(json_t *json, const struct report_finding *finding) {
    json_t *locations = set_array(json, "locations"), *stacks = set_array(json, "stacks");
    for (size_t i = 0; i < finding->location_count; i++) {
        const struct report_location *location = &finding->locations[i];
        json_t *place = append_object(locations), *stack = append_object(stacks);
        field_set_string(place, "role", location->role);
        set_frame(place, &location->place);
        field_set_string(place, "source", location->source);
        field_set_string(stack, "role", location->role);
        json_t *frames = set_array(stack, "frames");
        for (size_t depth = 0; depth < location->stack_depth; depth++)
            set_frame(append_object(frames), &location->stack[depth]);
    }
}

static void set_trail(json_t *json, const struct report_finding *finding) {
    json_t *trail = set_array(json, "trail");
    for (size_t i = 0; i < finding->trail.count; i++) {
        const struct report_step *step = &finding->trail.items[i];
        json_t *item = append_object(trail);
        field_set_string(item, "text", step->text);
        set_frame(item, &step->place);
        field_set_string(item, "source", step->source);
    }
}

static void set_processes(json_t *json, const struct report_finding *finding) {
    json_t *processes = set_array(json, "processes");
    for (size_t i = 0; i < finding->processes.count; i++) {
        const struct report_process *process = &finding->processes.items[i];
        json_t *item = append_object(processes);
        field_set_string(item, "host", process->host);
        field_set_number(item, "rank", process->rank);
        field_set_number(item, "pid", process->pid);
        field_set_count(item, "count", process->count);
    }
}

static void set_subjects(json_t *json, const struct report *report,
                         const struct report_finding *finding) {
    struct arena arena = {0};
    json_t *subjects = set_array(json, "subjects");
    for (size_t i = 0; i < finding->subjects.count; i++) {
        struct suppression_subject subject =
            report_mask_subject(report, &arena, &finding->subjects.items[i]);
        json_t *item = append_object(subjects);
        field_set_string(item, "kernel", subject.kernel);
        field_set_string(item, "file", subject.file);
        field_set_string(item, "function", subject.function);
    }
    arena_free(&arena);
}

static json_t *triple_to_json(const uint32_t values[3]) {
    return json_pack("[III]", (json_int_t)values[0], (json_int_t)values[1], (json_int_t)values[2]);
}

static json_t *marks_to_json(const struct finding_picture *picture) {
    json_t *marks = json_array();
    for (uint32_t i = 0; i < picture->mark_count; i++) {
        json_t *mark = json_pack("{ss}", "role", finding_mark_roles[picture->marks[i].role]);
        field_set_string(mark, "text", picture->marks[i].text);
        field_set_count(mark, "bytes", picture->marks[i].bytes);
        json_array_append_new(marks, mark);
    }
    return marks;
}

static json_t *picture_to_json(const struct finding_picture *picture) {
    json_t *json = json_pack(
        "{so so so so sI sI}", "grid", triple_to_json(picture->grid), "block",
        triple_to_json(picture->block), "first_block", triple_to_json(picture->first_block),
        "first_thread", triple_to_json(picture->first_thread), "lowest_index",
        (json_int_t)picture->lowest_index, "highest_index", (json_int_t)picture->highest_index);
    field_set_string(json, "array", picture->array);
    field_set_count(json, "element_count", picture->element_count);
    if (picture->hole.cells) {
        json_t *hole = json_object();
        field_set_count(hole, "rows", picture->hole.rows);
        field_set_count(hole, "columns", picture->hole.columns);
        field_set_count(hole, "cells_across", picture->hole.cells_across);
        field_set_string(hole, "cells", picture->hole.cells);
        json_object_set_new(json, "hole", hole);
    }
    if (picture->mark_count)
        json_object_set_new(json, "marks", marks_to_json(picture));
    return json;
}

json_t *report_finding_to_json(const struct report *report, const struct report_finding *finding) {
    json_t *json = json_object();
    field_set_string(json, "kind", finding_kind_name(finding->kind));
    field_set_string(json, "severity", report_severity_name(report, finding));
    field_set_count(json, "count", finding->count);
    field_set_string(json, "title", finding->title);
    field_set_strings(json, "notes", finding->notes.items, finding->notes.count);
    field_set_string(json, "fix", finding->fix ? finding->fix : "");
    field_set_string(json, "kernel", finding->kernel);
    set_locations(json, finding);
    if (finding->trail.count)
        set_trail(json, finding);
    set_processes(json, finding);
    if (finding->subjects.count > 1)
        set_subjects(json, report, finding);
    field_set_count(json, "repeats", finding->repeats);
    char fingerprint[17];
    snprintf(fingerprint, sizeof fingerprint, "%016" PRIx64, finding->fingerprint);
    field_set_string(json, "fingerprint", fingerprint);
    if (finding->stops_program)
        json_object_set_new(json, "stops_program", json_true());
    if (finding_has_picture(&finding->picture))
        json_object_set_new(json, "picture", picture_to_json(&finding->picture));
    return json;
}

static json_t *program_to_json(const struct report *report) {
    json_t *json = json_pack("{sn}", "status");
    field_set_number(json, "status", report->status);
    if (report->signal)
        field_set_number(json, "signal", report->signal);
    if (report->halted)
        json_object_set_new(json, "halted", json_true());
    field_set_string(json, "command", report->command);
    return json;
}

static void set_gaps(json_t *json, const char *field, const struct coverage_gaps *gaps,
                     const char *name_field, bool with_counts) {
    json_t *list = set_array(json, field);
    for (size_t i = 0; i < gaps->list.count; i++) {
        json_t *item = append_object(list);
        field_set_string(item, name_field, gaps->list.items[i]->name);
        field_set_string(item, "reason", gaps->list.items[i]->reason);
        if (with_counts)
            field_set_count(item, "count", gaps->list.items[i]->count);
    }
}

static json_t *coverage_to_json(const struct report *report) {
    json_t *json = json_object();
    field_set_count(json, "calls", report->coverage.calls);
    field_set_count(json, "launches", report->coverage.launches);
    field_set_count(json, "checked", report->coverage.checked);
    field_set_count(json, "replayed", report->coverage.replayed);
    struct text checks = {0};
    settings_describe_checks(&checks, report->coverage.checks);
    field_set_string(json, "checks", checks.bytes);
    text_free(&checks);
    set_gaps(json, "unchecked", &report->coverage.unchecked, "kernel", false);
    set_gaps(json, "gave_up", &report->coverage.gave_up, "check", true);
    if (report->may_be_idle)
        json_object_set_new(json, "may_be_idle", json_true());
    return json;
}

static json_t *timeline_to_json(const struct report *report) {
    json_t *json = json_object();
    field_set_count(json, "omitted", report->omitted_events);
    json_t *events = set_array(json, "events");
    for (size_t i = 0; i < report->events.count; i++) {
        const struct report_event *event = &report->events.items[i];
        json_t *item = append_object(events);
        field_set_string(item, "call", event->call);
        field_set_string(item, "detail", event->detail);
        field_set_number(item, "stream", event->stream);
        field_set_count(item, "start", event->start);
        field_set_count(item, "end", event->end);
        field_set_count(item, "device_bytes", event->device_bytes);
        set_frame(item, &(struct report_frame){.file = event->file, .line = event->line});
        field_set_string(item, "host", event->host);
        field_set_number(item, "rank", event->rank);
        field_set_number(item, "pid", event->pid);
    }
    return json;
}

static json_t *job_to_json(const struct report_job *job) {
    json_t *json = json_object();
    field_set_string(json, "id", job->id);
    if (job->size)
        field_set_number(json, "size", job->size);
    json_t *ranks = set_array(json, "ranks");
    for (size_t i = 0; i < job->ranks.count; i++)
        json_array_append_new(ranks, json_integer(job->ranks.items[i]));
    if (job->first_failure.time)
        json_object_set_new(json, "first_failure",
                            json_pack("{si sI}", "rank", job->first_failure.rank, "time",
                                      (json_int_t)job->first_failure.time));
    return json;
}

json_t *report_to_json(const struct report *report) {
    json_t *json = json_pack("{si ss}", "schema", REPORT_SCHEMA, "version", CUWHY_VERSION);
    if (report->device_name)
        json_object_set_new(json, "device",
                            json_pack("{so sb}", "name", field_text(report->device_name), "virtual",
                                      report->device_is_virtual));
    if (report->ran_program)
        json_object_set_new(json, "program", program_to_json(report));
    if (report->job.id || report->job.ranks.count)
        json_object_set_new(json, "job", job_to_json(&report->job));
    json_t *findings = set_array(json, "findings");
    for (size_t i = 0; i < report->findings.count; i++)
        json_array_append_new(findings, report_finding_to_json(report, report->findings.items[i]));
    field_set_count(json, "suppressed", report->suppressed);
    if (report->omitted_errors + report->omitted_warnings)
        json_object_set_new(json, "omitted",
                            json_pack("{sI sI}", "errors", (json_int_t)report->omitted_errors,
                                      "warnings", (json_int_t)report->omitted_warnings));
    if (report->ran_program || report_count_gaps(report))
        json_object_set_new(json, "coverage", coverage_to_json(report));
    if (report->failures.count)
        field_set_strings(json, "failures", report->failures.items, report->failures.count);
    if (report->events.count || report->omitted_events)
        json_object_set_new(json, "timeline", timeline_to_json(report));
    if (report->files)
        json_object_set(json, "files", report->files);
    return json;
}

void render_json(struct text *text, struct report *report) {
    field_dump(text, report_to_json(report));
}
