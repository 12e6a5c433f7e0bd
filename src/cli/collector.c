#include "cli/collector.h"

#include "base/heap.h"
#include "channel/launcher.h"
#include "cli/console.h"
#include "cli/messages.h"
#include "doctor/doctor.h"
#include "report/first_failure.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* A finding is held this long. A program that fails soon then has its report after its traceback,
 * with repeats counted and recovered failures withdrawn, and one that runs on is not silent. */
#define HOLD_NANOSECONDS 2000000000u
#define RELEASE_NANOSECONDS 200000000u

static void note_job(struct report *report, const char *given_id) {
    struct launcher_place place = launcher_place();
    if (given_id) {
        report->job.id = given_id;
        report->may_be_idle = true;
    } else if (place.rank >= 0) {
        job_add_rank(&report->job, place.rank);
        job_raise_size(&report->job, place.size);
        if (launcher_job())
            report->job.id = arena_format(&report->arena, "%016" PRIx64, launcher_job());
    }
}

void collector_begin(struct collector *collector, struct outputs *outputs) {
    struct report *report = collector->report = outputs->report;
    collector->outputs = outputs;
    collector->options = outputs->options;
    note_job(report, outputs->options->values[OPTION_JOB]);
    collector->start = channel_clock();
    gethostname(collector->host, sizeof collector->host - 1);
    report->ran_program = true;
}

static bool has_option(const struct collector *collector, enum option_id id) {
    return collector->options->values[id];
}

static void print_finding(const struct collector *collector, struct report_finding *finding) {
    if (!has_option(collector, OPTION_QUIET))
        outputs_print_finding(collector->report, finding);
}

static bool is_worth_stopping(const struct collector *collector,
                              const struct report_finding *finding) {
    return finding->severity == FINDING_ERROR ||
           (collector->report->strict && !finding_needs_failure(finding->severity));
}

static void halt(struct collector *collector, int signal) {
    collector->report->halted = true;
    if (collector->program > 0)
        kill(collector->program, signal);
}

static void prepare_to_stop(struct collector *collector, struct report_finding *finding) {
    collector->has_stopped = true;
    print_finding(collector, finding);
    for (size_t i = 0; i < finding->location_count && !collector->stop_function; i++) {
        const struct report_frame *place = &finding->locations[i].place;
        if (place->object)
            collector->stop_function = arena_string(&collector->report->arena, place->function);
    }
}

const char *collector_react(struct collector *collector, struct report_finding *finding,
                            pid_t sender) {
    collector->concluded = false;
    if (!finding->arrival) {
        finding->arrival = channel_clock();
        collector->held++;
    }
    /* A framework may recover from this by emptying its pool, and then withdraws it. */
    bool may_be_withdrawn = finding->kind == FINDING_OUT_OF_MEMORY;
    if (has_option(collector, OPTION_TRACE) && !may_be_withdrawn &&
        !finding_awaits_status(finding->severity))
        print_finding(collector, finding);
    if (!is_worth_stopping(collector, finding))
        return "";
    if (has_option(collector, OPTION_BREAK) && !collector->has_stopped) {
        prepare_to_stop(collector, finding);
        return WIRE_ANSWER_BREAK;
    }
    if (!has_option(collector, OPTION_HALT) || may_be_withdrawn)
        return "";
    /* The sender ends itself. A launcher is asked and not killed, so that it takes its other
     * processes along. */
    halt(collector, sender == collector->program ? SIGKILL : SIGTERM);
    return WIRE_ANSWER_HALT;
}

static bool raised_by_program(const struct collector *collector,
                              const struct report_finding *finding) {
    for (size_t i = 0; i < finding->processes.count; i++)
        if (finding->processes.items[i].pid == collector->program)
            return true;
    return false;
}

static void release_held_findings(struct collector *collector) {
    const struct report *report = collector->report;
    uint64_t now = channel_clock();
    collector->held = 0;
    for (size_t i = 0; i < report->findings.count; i++) {
        struct report_finding *finding = report->findings.items[i];
        if (finding->printed || finding_awaits_status(finding->severity))
            continue;
        if (now - finding->arrival < HOLD_NANOSECONDS) {
            collector->held++;
            continue;
        }
        print_finding(collector, finding);
        if (has_option(collector, OPTION_HALT) && !report->halted &&
            is_worth_stopping(collector, finding))
            halt(collector, raised_by_program(collector, finding) ? SIGKILL : SIGTERM);
    }
}

static void handle(void *context, const struct text *message, pid_t sender, struct text *answer) {
    message_handle(context, message, sender, answer);
}

bool collector_serve(struct collector *collector, int wake) {
    bool is_woken = mailbox_serve(&collector->mailbox, wake, handle, collector);
    if (collector->held && channel_clock() - collector->last_release >= RELEASE_NANOSECONDS) {
        release_held_findings(collector);
        collector->last_release = channel_clock();
    }
    return is_woken;
}

void collector_wind_down(struct collector *collector, int wake) {
    collector->program = 0;
    while (leftovers_deserve_waiting(&collector->unfinished.processes) &&
           !collector_serve(collector, wake))
        continue;
    if (!collector->report->halted)
        message_report_deposits(collector, true);
    unfinished_report(&collector->unfinished, collector->mailbox.shared, collector->report);
}

void collector_read_counters(struct collector *collector) {
    struct report *report = collector->report;
    struct report_coverage *coverage = &report->coverage;
    struct wire_shared *shared = collector->mailbox.shared;
    uint64_t launching_calls = shared->counts[CHANNEL_CALLS_AND_LAUNCHES];
    uint64_t checked_launches = shared->counts[CHANNEL_LAUNCHES_AND_CHECKED];
    coverage->calls = shared->counts[CHANNEL_CALLS] + launching_calls;
    coverage->launches = shared->counts[CHANNEL_LAUNCHES] + launching_calls + checked_launches;
    coverage->checked = shared->counts[CHANNEL_CHECKED] + checked_launches;
    coverage->replayed = shared->counts[CHANNEL_REPLAYED];
    for (size_t i = 0; i < coverage->gave_up.list.count && i < COUNT_OF(shared->give_ups); i++)
        coverage->gave_up.list.items[i]->count += atomic_exchange(&shared->give_ups[i], 0);
    uint64_t events = shared->events;
    report->omitted_events = events > WIRE_MOST_EVENTS ? events - WIRE_MOST_EVENTS : 0;
    if (shared->lost_messages)
        report_fail(report, "a process could not reach the collector, so findings may be missing");
}

static void conclude_answers(struct collector *collector) {
    struct text answers = {0}, shown = {0};
    if (!collector->report->may_be_idle)
        answers_require(&collector->answers, collector->options, collector->report);
    answers_deliver(&collector->answers, &answers);
    for (size_t at = 0; at < answers.length; at += strlen(answers.bytes + at) + 1)
        text_format(&shown, "%s\n\n", answers.bytes + at);
    if (shown.length && !has_option(collector, OPTION_QUIET))
        console_flush(&shown);
    text_free(&answers);
    text_free(&shown);
}

int collector_conclude(struct collector *collector) {
    struct report *report = collector->report;
    if (collector->concluded && report_count_gaps(report) == collector->concluded_gaps &&
        report->failures.count == collector->concluded_failures)
        return report_exit_status(report);
    collector_read_counters(collector);
    report_settle(report);
    conclude_answers(collector);
    first_failure_note(report);
    if (collector->mailbox.root)
        doctor_explain_run(report);
    outputs_write(collector->outputs);
    if (!has_option(collector, OPTION_QUIET))
        outputs_print(report);
    collector->concluded = true;
    collector->concluded_gaps = report_count_gaps(report);
    collector->concluded_failures = report->failures.count;
    return report_exit_status(report);
}

void collector_free(struct collector *collector) {
    unfinished_free(&collector->unfinished);
    deposited_free(&collector->deposits);
    takers_free(&collector->takers);
    answers_free(&collector->answers);
}
