#include "report/json.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "report/escape.h"
#include "report/first_failure.h"

#include <string.h>

/* The check under which a job's missing reports are listed. A later merge may bring them. */
#define MISSING_REPORTS "job"

static const char *copy_string(struct arena *arena, const json_t *object, const char *name) {
    return arena_string(arena, field_string(object, name));
}

static struct report_frame read_frame(struct arena *arena, const json_t *json) {
    struct report_frame frame = {.function = copy_string(arena, json, "function"),
                                 .object = copy_string(arena, json, "object")};
    if (field_string(json, "file") && field_number(json, "line") > 0) {
        frame.file = copy_string(arena, json, "file");
        frame.line = (uint32_t)field_number(json, "line");
    }
    frame.owner = frame_find_owner(&frame);
    return frame;
}

static void read_locations(struct report_finding *finding, const json_t *json) {
    struct arena *arena = &finding->arena;
    const json_t *places = json_object_get(json, "locations");
    finding->location_count = min_u64(json_array_size(places), REPORT_MOST_LOCATIONS);
    for (size_t i = 0; i < finding->location_count; i++) {
        const json_t *place = json_array_get(places, i);
        const json_t *frames =
            json_object_get(json_array_get(json_object_get(json, "stacks"), i), "frames");
        struct report_frame *stack =
            ARENA_ARRAY(arena, struct report_frame, json_array_size(frames));
        for (size_t depth = 0; depth < json_array_size(frames); depth++)
            stack[depth] = read_frame(arena, json_array_get(frames, depth));
        const char *role = copy_string(arena, place, "role");
        finding->locations[i] = (struct report_location){
            role ? role : "place", read_frame(arena, place), copy_string(arena, place, "source"),
            stack, json_array_size(frames)};
    }
}

static void read_lists(struct report_finding *finding, const json_t *json) {
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(json, "notes"), i, item)
        if (json_is_string(item))
            VECTOR_PUSH(&finding->notes, arena_string(&finding->arena, json_string_value(item)));
    json_array_foreach (json_object_get(json, "trail"), i, item)
        if (field_string(item, "text"))
            VECTOR_PUSH(&finding->trail,
                        (struct report_step){copy_string(&finding->arena, item, "text"),
                                             read_frame(&finding->arena, item),
                                             copy_string(&finding->arena, item, "source")});
    json_array_foreach (json_object_get(json, "processes"), i, item)
        VECTOR_PUSH(&finding->processes,
                    (struct report_process){.host = copy_string(&finding->arena, item, "host"),
                                            .rank = field_number(item, "rank"),
                                            .pid = field_number(item, "pid"),
                                            .count = field_count(item, "count")});
}

/* A report from elsewhere may have only the fields that the schema requires. */
static uint64_t read_fingerprint(const struct report_finding *finding, const json_t *json) {
    const char *saved = field_string(json, "fingerprint");
    if (saved && *saved && !saved[strspn(saved, "0123456789abcdefABCDEF")])
        return strtoull(saved, NULL, 16);
    struct text identity = {0};
    text_add(&identity, finding->title);
    frame_describe(&identity, &finding->locations[0].place);
    uint64_t fingerprint = hash_bytes(identity.bytes, identity.length, finding->kind);
    text_free(&identity);
    return fingerprint;
}

static struct report_finding *read_finding(const json_t *json) {
    enum finding_kind kind;
    const char *severity = field_string(json, "severity"), *fix = field_string(json, "fix");
    if (!report_find_kind(field_string(json, "kind"), &kind) || !field_string(json, "title") ||
        !severity || (!string_equals(severity, "error") && !string_equals(severity, "warning")))
        return NULL;
    struct report_finding *finding = HEAP_NEW(struct report_finding);
    struct arena *arena = &finding->arena;
    finding->kind = kind;
    finding->severity = string_equals(severity, "error") ? FINDING_ERROR : FINDING_WARNING;
    finding->count = max_u64(field_count(json, "count"), 1);
    finding->repeats = field_count(json, "repeats");
    finding->title = copy_string(arena, json, "title");
    finding->fix = fix && *fix ? arena_string(arena, fix) : NULL;
    finding->kernel = copy_string(arena, json, "kernel");
    finding->stops_program = field_boolean(json, "stops_program");
    finding->picture = field_picture(json, arena);
    read_locations(finding, json);
    read_lists(finding, json);
    finding->fingerprint = read_fingerprint(finding, json);
    report_add_own_subject(finding);
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(json, "subjects"), i, item)
        report_add_subject(finding, (struct suppression_subject){field_string(item, "kernel"),
                                                                 field_string(item, "file"),
                                                                 field_string(item, "function")});
    return finding;
}

/* Several devices are named as in "virtual Tesla T4 and a real NVIDIA A10", less the first word. */
static void merge_device(struct report *report, const json_t *device) {
    const char *name = field_string(device, "name");
    if (!name)
        return;
    bool is_virtual = field_boolean(device, "virtual");
    if (!report->device_name) {
        report->device_name = arena_string(&report->arena, name);
        report->device_is_virtual = is_virtual;
        return;
    }
    struct arena *arena = &report->arena;
    const char *added = arena_format(arena, " and a %s %s", is_virtual ? "virtual" : "real", name);
    const char *known =
        arena_format(arena, " and a %s %s and a ", report->device_is_virtual ? "virtual" : "real",
                     report->device_name);
    if (!strstr(known, arena_format(arena, "%s and a ", added)))
        report->device_name = arena_format(arena, "%s%s", report->device_name, added);
}

static void merge_command(struct report *report, const char *command) {
    struct arena scratch = {0};
    if (command) {
        command = secrets_mask_command(&report->secrets, &report->arena,
                                       escape_split_shell(&scratch, command));
        report->command = report->command ? report->command : command;
    }
    arena_free(&scratch);
}

static void add_ranks(struct report_job *job, const json_t *saved_job) {
    size_t i;
    const json_t *rank;
    json_array_foreach (json_object_get(saved_job, "ranks"), i, rank)
        job_add_rank(job, field_natural(rank));
}

static struct job_failure read_first_failure(const json_t *saved) {
    const json_t *json = json_object_get(json_object_get(saved, "job"), "first_failure");
    int rank = field_number(json, "rank");
    return (struct job_failure){rank, rank == REPORT_UNKNOWN ? 0 : field_count(json, "time")};
}

static void merge_job(struct report *report, const json_t *job) {
    if (!report->job.id)
        report->job.id = copy_string(&report->arena, job, "id");
    job_raise_size(&report->job, field_number(job, "size"));
    add_ranks(&report->job, job);
}

/* The other reports' calls would hide that this one has none. */
static void note_if_idle(struct report *report, const json_t *saved) {
    const json_t *coverage = json_object_get(saved, "coverage"),
                 *job = json_object_get(saved, "job");
    bool may_be_idle = field_boolean(coverage, "may_be_idle");
    if (!json_object_get(saved, "program"))
        return;
    report->may_be_idle = may_be_idle && (report->may_be_idle || !report->ran_program);
    if (may_be_idle || field_count(coverage, "calls"))
        return;
    add_ranks(&report->idle, job);
    report->idle_runs += !json_array_size(json_object_get(job, "ranks"));
}

static void merge_failures(struct report *report, const json_t *failures) {
    size_t i;
    const json_t *item;
    json_array_foreach (failures, i, item)
        if (json_is_string(item))
            report_fail(report, "%s", json_string_value(item));
}

/* The first failure stands for the job. */
static void merge_program(struct report *report, const json_t *program) {
    if (!json_is_object(program))
        return;
    report->ran_program = true;
    report->halted |= field_boolean(program, "halted");
    int status = field_number(program, "status");
    if (report->status <= 0 && status != REPORT_UNKNOWN) {
        report->status = status;
        report->signal = field_number(program, "signal") > 0 ? field_number(program, "signal") : 0;
    }
}

static void merge_coverage(struct report *report, const json_t *coverage) {
    report->coverage.calls += field_count(coverage, "calls");
    report->coverage.launches += field_count(coverage, "launches");
    report->coverage.checked += field_count(coverage, "checked");
    report->coverage.replayed += field_count(coverage, "replayed");
    const char *list = field_string(coverage, "checks");
    unsigned checks = list ? settings_parse_checks(list) : 0;
    if (checks)
        report->coverage.checks =
            report->coverage.checks ? report->coverage.checks & checks : checks;
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(coverage, "unchecked"), i, item)
        report_add_unchecked(report, field_string(item, "kernel"), field_string(item, "reason"));
    json_array_foreach (json_object_get(coverage, "gave_up"), i, item)
        if (!string_equals(field_string(item, "check"), MISSING_REPORTS))
            report_give_up(report, field_string(item, "check"), field_string(item, "reason"),
                           max_u64(field_count(item, "count"), 1));
}

struct report_event *report_add_json_event(struct report *report, const json_t *json) {
    struct arena *arena = &report->arena;
    const char *call = copy_string(arena, json, "call");
    struct report_frame place = read_frame(arena, json);
    struct report_event event = {
        .call = call ? call : "",
        .detail = secrets_mask_name(&report->secrets, arena, copy_string(arena, json, "detail")),
        .host = secrets_mask_name(&report->secrets, arena, copy_string(arena, json, "host")),
        .file = secrets_mask_name(&report->secrets, arena, place.file),
        .line = place.line,
        .pid = field_number(json, "pid"),
        .rank = field_number(json, "rank"),
        .stream = field_number(json, "stream"),
        .start = field_count(json, "start"),
        .end = max_u64(field_count(json, "start"), field_count(json, "end")),
        .device_bytes = field_count(json, "device_bytes"),
    };
    VECTOR_PUSH(&report->events, event);
    return &VECTOR_LAST(&report->events);
}

static void advise_update(struct text *error, const json_t *saved) {
    const char *version = field_string(saved, "version");
    text_format(error, "; this is cuwhy " CUWHY_VERSION ", so update it to %s",
                version && !string_equals(version, CUWHY_VERSION) ? version : "a later version");
}

static void explain_unread_finding(struct text *error, const json_t *saved, size_t index) {
    const json_t *finding = json_array_get(json_object_get(saved, "findings"), index);
    const char *name = field_string(finding, "kind");
    enum finding_kind kind;
    if (!name || report_find_kind(name, &kind)) {
        text_format(error, "finding %zu lacks a kind, a severity or a title", index + 1);
        return;
    }
    text_format(error, "finding %zu is of the unknown kind '%s'", index + 1, name);
    advise_update(error, saved);
}

static void merge_findings(struct report *report, const json_t *saved, uint64_t failure_time,
                           struct text *error) {
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(saved, "findings"), i, item) {
        struct report_finding *finding = read_finding(item);
        if (finding) {
            finding->failure_time = failure_time;
            report_merge(report, finding);
        } else if (!error->length) {
            explain_unread_finding(error, saved, i);
        }
    }
    report->suppressed += field_count(saved, "suppressed");
    report->omitted_errors += field_count(json_object_get(saved, "omitted"), "errors");
    report->omitted_warnings += field_count(json_object_get(saved, "omitted"), "warnings");
}

static void merge_timeline(struct report *report, const json_t *timeline) {
    size_t i;
    const json_t *item;
    report->omitted_events += field_count(timeline, "omitted");
    json_array_foreach (json_object_get(timeline, "events"), i, item)
        report_add_json_event(report, item);
}

static void merge_files(struct report *report, json_t *files) {
    if (!json_is_array(files))
        return;
    if (!report->files)
        report->files = json_array();
    secrets_mask_json(&report->secrets, files);
    json_array_extend(report->files, files);
}

bool report_merge_json(struct report *report, json_t *saved, struct text *error) {
    int schema = field_number(saved, "schema");
    if (schema > REPORT_SCHEMA) {
        text_format(error, "it has schema %d, which is newer than %d", schema, REPORT_SCHEMA);
        advise_update(error, saved);
        return false;
    }
    if (schema < 1 || !json_is_array(json_object_get(saved, "findings"))) {
        text_add(
            error,
            "it is not a cuwhy report, which has a number in 'schema' and a list in 'findings'");
        return false;
    }
    merge_command(report, field_string(json_object_get(saved, "program"), "command"));
    secrets_mask_json(&report->secrets, json_object_get(saved, "findings"));
    struct job_failure failure = read_first_failure(saved);
    merge_findings(report, saved, failure.time, error);
    merge_failures(report, json_object_get(saved, "failures"));
    merge_job(report, json_object_get(saved, "job"));
    merge_device(report, json_object_get(saved, "device"));
    note_if_idle(report, saved);
    if (job_time_is_before(failure.time, report->job.first_failure.time)) {
        report->job.first_failure = failure;
        report->status = REPORT_UNKNOWN; /* The job takes that rank's. */
    }
    merge_program(report, json_object_get(saved, "program"));
    merge_coverage(report, json_object_get(saved, "coverage"));
    merge_timeline(report, json_object_get(saved, "timeline"));
    merge_files(report, json_object_get(saved, "files"));
    return !error->length;
}

/* Gives up on the ranks that `ranks` describes, if any, and frees the text. */
static void give_up_on_ranks(struct report *report, const char *check, struct text *ranks,
                             const char *ending) {
    if (ranks->length) {
        text_add(ranks, ending);
        report_give_up(report, check, ranks->bytes, 1);
    }
    text_free(ranks);
}

void report_finish_merging(struct report *report) {
    struct text ranks = {0};
    first_failure_sort(report);
    job_describe_missing(&ranks, &report->job, 0, report->job.size);
    give_up_on_ranks(report, MISSING_REPORTS, &ranks, " left no report here");
    /* With no call at all, the closing line says so. */
    if (!report->coverage.calls)
        return;
    job_describe(&ranks, &report->idle);
    give_up_on_ranks(report, "rank", &ranks, " made no CUDA call");
    if (report->idle_runs)
        report_give_up(report, "run", "one of the merged runs made no CUDA call",
                       report->idle_runs);
}
