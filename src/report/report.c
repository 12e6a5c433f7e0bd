#include "report/report.h"

#include "base/heap.h"
#include "base/text.h"
#include "report/resolve.h"
#include "report/siblings.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

struct report *report_create(void) {
    struct report *report = HEAP_NEW(struct report);
    report->status = REPORT_UNKNOWN;
    return report;
}

void report_finding_free(struct report_finding *finding) {
    VECTOR_FREE(&finding->notes);
    VECTOR_FREE(&finding->trail);
    VECTOR_FREE(&finding->processes);
    VECTOR_FREE(&finding->subjects);
    map_free(&finding->subjects_by_hash);
    arena_free(&finding->arena);
    free(finding);
}

void report_free(struct report *report) {
    if (!report)
        return;
    for (size_t i = 0; i < report->findings.count; i++)
        report_finding_free(report->findings.items[i]);
    VECTOR_FREE(&report->findings);
    coverage_free(&report->coverage);
    job_free(&report->idle);
    VECTOR_FREE(&report->events);
    VECTOR_FREE(&report->failures);
    job_free(&report->job);
    secrets_free(&report->secrets);
    map_free(&report->findings_by_fingerprint);
    map_free(&report->counted);
    json_decref(report->files);
    suppressions_free(&report->suppressions);
    symbols_free(&report->symbols);
    sources_free(&report->sources);
    arena_free(&report->arena);
    free(report);
}

bool report_find_kind(const char *name, enum finding_kind *kind) {
    for (*kind = 0; name && *kind < FINDING_KIND_COUNT; (*kind)++)
        if (strcasecmp(name, finding_kind_name(*kind)) == 0)
            return true;
    return false;
}

const struct report_location *report_main_location(const struct report_finding *finding) {
    const struct report_location *vague = NULL;
    for (size_t i = 0; i < finding->location_count; i++) {
        const struct report_location *location = &finding->locations[i];
        if (location->place.line)
            return location;
        if (!vague && frame_is_known(&location->place))
            vague = location;
    }
    return vague;
}

size_t report_find_callers(const struct report_location *location,
                           const struct report_frame **callers, size_t most) {
    size_t count = 0;
    const struct report_frame *callee = NULL;
    for (size_t i = 0; i < location->stack_depth && count < most; i++) {
        const struct report_frame *frame = &location->stack[i];
        if (!callee && frame_is_same_line(frame, &location->place))
            callee = frame;
        else if (callee && frame->line && frame->owner == FRAME_USER &&
                 !frame_is_same_line(frame, callee))
            callee = callers[count++] = frame;
    }
    return count;
}

static bool same_string(const char *a, const char *b) {
    return string_equals(a ? a : "", b ? b : "");
}

static void add_process(struct report_finding *finding, struct report_process process) {
    for (size_t i = finding->processes.count; i-- > 0;) {
        struct report_process *known = &finding->processes.items[i];
        if (known->pid == process.pid && same_string(known->host, process.host)) {
            known->count += process.count;
            return;
        }
    }
    process.host = arena_string(&finding->arena, process.host);
    VECTOR_PUSH(&finding->processes, process);
}

static uint64_t hash_name(const char *name, uint64_t seed) {
    return name ? hash_bytes(name, strlen(name), seed) : hash_integer(seed + 1);
}

void report_add_subject(struct report_finding *finding, struct suppression_subject subject) {
    struct arena *arena = &finding->arena;
    /* With nothing to go by, the rule for it would hide its whole kind. */
    if (same_string(subject.kernel, "") && same_string(subject.file, "") &&
        same_string(subject.function, ""))
        subject.function = arena_format(arena, "@%016" PRIx64, finding->fingerprint);
    uint64_t hash =
        hash_name(subject.kernel, hash_name(subject.file, hash_name(subject.function, 0)));
    if (map_get(&finding->subjects_by_hash, hash))
        return;
    map_put(&finding->subjects_by_hash, hash, finding);
    VECTOR_PUSH(&finding->subjects,
                (struct suppression_subject){arena_string(arena, subject.kernel),
                                             arena_string(arena, subject.file),
                                             arena_string(arena, subject.function)});
}

void report_add_own_subject(struct report_finding *finding) {
    const struct report_location *main = report_main_location(finding);
    report_add_subject(finding,
                       (struct suppression_subject){finding->kernel, main ? main->place.file : NULL,
                                                    main ? main->place.function : NULL});
}

static void absorb(struct report_finding *finding, struct report_finding *repeat) {
    /* The words to keep are those of a certain error, and then of the rank that failed first. */
    bool is_earlier = job_time_is_before(repeat->failure_time, finding->failure_time);
    if (repeat->severity == FINDING_ERROR && (finding->severity != FINDING_ERROR || is_earlier)) {
        struct report_finding first = *finding;
        *finding = *repeat;
        *repeat = first;
        finding->arrival = first.arrival;
    }
    finding->count += repeat->count;
    finding->repeats += repeat->repeats + 1;
    finding->stops_program |= repeat->stops_program;
    for (size_t i = 0; i < repeat->processes.count; i++)
        add_process(finding, repeat->processes.items[i]);
    for (size_t i = 0; i < repeat->subjects.count; i++)
        report_add_subject(finding, repeat->subjects.items[i]);
}

/* Whether a finding that is only counted is one that has not been counted yet. */
static bool is_uncounted(struct report *report, uint64_t identity) {
    bool is_new = !map_get(&report->counted, identity);
    map_put(&report->counted, identity, report);
    return is_new;
}

struct suppression_subject report_mask_subject(const struct report *report, struct arena *arena,
                                               const struct suppression_subject *subject) {
    return (struct suppression_subject){
        secrets_mask_name(&report->secrets, arena, subject->kernel),
        secrets_mask_name(&report->secrets, arena, subject->file),
        secrets_mask_name(&report->secrets, arena, subject->function)};
}

/* A generated rule has the masked names, and a written one may have the true ones. */
static bool has_rule(const struct report *report, enum finding_kind kind,
                     const struct suppression_subject *subject) {
    struct arena arena = {0};
    struct suppression_subject masked = report_mask_subject(report, &arena, subject);
    bool matches =
        suppressions_match(&report->suppressions, kind, subject) ||
        (report->secrets.known.count && suppressions_match(&report->suppressions, kind, &masked));
    arena_free(&arena);
    return matches;
}

bool report_is_suppressed(const struct report *report, const struct report_finding *finding) {
    for (size_t i = 0; i < finding->subjects.count; i++)
        if (!has_rule(report, finding->kind, &finding->subjects.items[i]))
            return false;
    return true;
}

static bool suppress(struct report *report, const struct report_finding *finding) {
    if (!report_is_suppressed(report, finding))
        return false;
    report->suppressed += is_uncounted(report, finding->fingerprint);
    return true;
}

struct report_finding *report_merge(struct report *report, struct report_finding *finding) {
    struct report_finding *known = map_get(&report->findings_by_fingerprint, finding->fingerprint);
    if (suppress(report, finding)) {
        known = NULL;
    } else if (known) {
        absorb(known, finding);
    } else if ((known = siblings_find(report, finding))) {
        map_put(&report->findings_by_fingerprint, finding->fingerprint, known);
        siblings_mention(known, finding);
        absorb(known, finding);
    } else if (report->kept[finding->kind][finding->severity] < REPORT_MOST_FINDINGS) {
        report->kept[finding->kind][finding->severity]++;
        map_put(&report->findings_by_fingerprint, finding->fingerprint, finding);
        VECTOR_PUSH(&report->findings, finding);
        return finding;
    } else if (finding->severity == FINDING_ERROR) {
        /* It counts even if it has been counted as a warning. */
        report->omitted_errors += is_uncounted(report, ~finding->fingerprint);
    } else if (!finding_needs_failure(finding->severity)) {
        report->omitted_warnings += is_uncounted(report, finding->fingerprint);
    }
    report_finding_free(finding);
    return known;
}

struct report_finding *report_resolve(struct report *report, const struct finding *finding,
                                      const struct report_process *process) {
    struct report_finding *resolved = resolve_finding(report, finding);
    if (process) {
        struct report_process raiser = *process;
        raiser.count = resolved->count;
        raiser.host = secrets_mask_name(&report->secrets, &resolved->arena, raiser.host);
        add_process(resolved, raiser);
    }
    return resolved;
}

struct report_finding *report_add(struct report *report, const struct finding *finding,
                                  const struct report_process *process) {
    return report_merge(report, report_resolve(report, finding, process));
}

static void remove_process(struct report_finding *finding, int pid) {
    size_t kept = 0;
    for (size_t i = 0; i < finding->processes.count; i++) {
        struct report_process process = finding->processes.items[i];
        if (process.pid == pid)
            finding->count -= process.count;
        else
            finding->processes.items[kept++] = process;
    }
    finding->processes.count = kept;
    if (finding->count && finding->repeats >= finding->count)
        finding->repeats = finding->count - 1;
}

static void drop_emptied_findings(struct report *report) {
    size_t kept = 0;
    for (size_t i = 0; i < report->findings.count; i++) {
        struct report_finding *finding = report->findings.items[i];
        if (finding->count) {
            report->findings.items[kept++] = finding;
        } else {
            uint32_t *of_its_kind = &report->kept[finding->kind][finding->severity];
            *of_its_kind -= *of_its_kind > 0;
            map_remove(&report->findings_by_fingerprint, finding->fingerprint);
            report_finding_free(finding);
        }
    }
    report->findings.count = kept;
}

void report_withdraw(struct report *report, enum finding_kind kind, const char *key, int pid) {
    for (size_t i = 0; i < report->findings.count; i++) {
        struct report_finding *finding = report->findings.items[i];
        if (finding->kind == kind && same_string(finding->key, key))
            remove_process(finding, pid);
    }
    drop_emptied_findings(report);
}

void report_soften(struct report *report, enum finding_kind kind, const char *key, int pid) {
    for (size_t i = 0; i < report->findings.count; i++) {
        struct report_finding *finding = report->findings.items[i];
        bool is_outlived = finding->kind == kind && same_string(finding->key, key) &&
                           finding->severity == FINDING_ERROR_IF_PROGRAM_FAILS;
        for (size_t k = 0; is_outlived && k < finding->processes.count; k++)
            finding->processes.items[k].has_outlived_it |= finding->processes.items[k].pid == pid;
        for (size_t k = 0; is_outlived && k < finding->processes.count; k++)
            is_outlived = finding->processes.items[k].has_outlived_it;
        if (is_outlived)
            finding->severity = FINDING_WARNING;
    }
}

void report_reconsider(struct report *report, struct report_finding *finding) {
    if (suppress(report, finding))
        finding->count = 0;
    drop_emptied_findings(report);
}

static struct coverage_gap *add_gap(struct report *report, struct coverage_gaps *gaps,
                                    const char *name, const char *reason, uint64_t count) {
    struct arena scratch = {0};
    struct coverage_gap *gap =
        coverage_add_gap(gaps, secrets_mask_name(&report->secrets, &scratch, name),
                         secrets_mask(&report->secrets, &scratch, reason), count);
    arena_free(&scratch);
    return gap;
}

void report_add_unchecked(struct report *report, const char *kernel, const char *reason) {
    add_gap(report, &report->coverage.unchecked, kernel, reason, 1);
}

struct coverage_gap *report_give_up(struct report *report, const char *check, const char *reason,
                                    uint64_t count) {
    return add_gap(report, &report->coverage.gave_up, check, reason, count);
}

const char *report_fail(struct report *report, const char *format, ...) {
    enum { MOST_FAILURES = 1000 };
    va_list arguments;
    va_start(arguments, format);
    const char *words = arena_vformat(&report->arena, format, arguments);
    va_end(arguments);
    words = secrets_mask(&report->secrets, &report->arena, words);
    bool is_kept = report->failures.count < MOST_FAILURES;
    for (size_t i = 0; is_kept && i < report->failures.count; i++)
        is_kept = !string_equals(words, report->failures.items[i]);
    if (is_kept)
        VECTOR_PUSH(&report->failures, words);
    return words;
}

static bool program_failed(const struct report *report) {
    return report->status > 0 && !report->halted;
}

bool report_has_more_than_hints(const struct report *report) {
    for (size_t i = 0; i < report->findings.count; i++)
        if (report->findings.items[i]->severity != FINDING_HINT)
            return true;
    return false;
}

bool report_leaves_out(const struct report_finding *finding, bool has_failed, bool has_cause) {
    return has_failed ? has_cause && finding->severity == FINDING_HINT
                      : finding_needs_failure(finding->severity);
}

void report_settle(struct report *report) {
    bool has_cause = report_has_more_than_hints(report);
    for (size_t i = 0; i < report->findings.count; i++)
        if (report_leaves_out(report->findings.items[i], program_failed(report), has_cause))
            report->findings.items[i]->count = 0;
    drop_emptied_findings(report);
}

bool report_is_error(const struct report *report, const struct report_finding *finding) {
    if (finding->severity == FINDING_HINT)
        return false;
    return finding_awaits_status(finding->severity) ? program_failed(report)
                                                    : finding->severity == FINDING_ERROR;
}

const char *report_severity_name(const struct report *report,
                                 const struct report_finding *finding) {
    return report_is_error(report, finding) ? "error" : "warning";
}

uint64_t report_count_errors(const struct report *report) {
    uint64_t count = report->omitted_errors;
    for (size_t i = 0; i < report->findings.count; i++)
        count += report_is_error(report, report->findings.items[i]);
    return count;
}

uint64_t report_count_warnings(const struct report *report) {
    uint64_t all = report->findings.count + report->omitted_errors + report->omitted_warnings;
    return all - report_count_errors(report);
}

size_t report_count_gaps(const struct report *report) {
    return report->coverage.unchecked.list.count + report->coverage.gave_up.list.count;
}

bool report_breaks_strict(const struct report *report) {
    return report_count_warnings(report) || report_count_gaps(report) ||
           (report->ran_program && !report->coverage.calls);
}

static bool cuwhy_is_at_fault(const struct report *report) {
    for (size_t i = 0; i < report->findings.count; i++) {
        const struct report_finding *finding = report->findings.items[i];
        if (finding->kind == FINDING_INTERNAL_ERROR ||
            (finding->stops_program && report->status > 0))
            return true;
    }
    return report->failures.count;
}

int report_exit_status(const struct report *report) {
    if (report_count_errors(report) || (report->strict && report_breaks_strict(report)))
        return REPORT_EXIT_ERRORS;
    if (cuwhy_is_at_fault(report))
        return REPORT_EXIT_FAILED;
    return report->status == REPORT_UNKNOWN ? 0 : report->status;
}

size_t report_trail_start(const struct report_finding *finding) {
    size_t count = finding->trail.count;
    for (size_t start = 1; count && start + count <= finding->notes.count; start++) {
        size_t same = 0;
        while (same < count && string_ends_with(finding->notes.items[start + same],
                                                finding->trail.items[same].text))
            same++;
        if (same == count)
            return start;
    }
    return finding->notes.count;
}
