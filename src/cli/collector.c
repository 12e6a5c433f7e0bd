#include "cli/collector.h"

#include "channel/launcher.h"
#include "cli/messages.h"
#include "doctor/doctor.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

/* A finding is held this long. A program that fails soon then has its report after its traceback,
 * with repeats counted and recovered failures withdrawn, and one that runs on is not silent. */
#define HOLD_NANOSECONDS 2000000000u

enum { TICK_MILLISECONDS = 200 };

static void note_job(struct report *report, const char *given_id) {
    int rank = launcher_rank();
    if (given_id) {
        report->job.id = given_id;
    } else if (rank >= 0) {
        job_add_rank(&report->job, rank);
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
    return finding->severity == FINDING_ERROR || collector->report->strict;
}

/* The program is asked, not killed, so that a launcher can take its other processes along. */
static void halt(struct collector *collector, pid_t culprit) {
    collector->report->halted = true;
    if (collector->program > 0 && collector->program != culprit)
        kill(collector->program, SIGTERM);
    if (culprit > 0)
        kill(culprit, SIGKILL);
}

static void prepare_to_stop(struct collector *collector, struct report_finding *finding) {
    collector->has_stopped = true;
    print_finding(collector, finding);
    for (size_t i = 0; i < finding->location_count && !collector->stop_function; i++) {
        const struct frame *place = &finding->locations[i].place;
        if (place->object)
            collector->stop_function = arena_string(&collector->report->arena, place->function);
    }
}

bool collector_react(struct collector *collector, struct report_finding *finding, pid_t sender) {
    collector->concluded = false;
    if (!finding->arrival) {
        finding->arrival = channel_clock();
        collector->held++;
    }
    /* A framework may recover from this by emptying its pool, and then withdraws it. */
    bool may_be_withdrawn = finding->kind == FINDING_OUT_OF_MEMORY;
    if (has_option(collector, OPTION_TRACE) && !may_be_withdrawn &&
        finding->severity != FINDING_ERROR_IF_PROGRAM_FAILS)
        print_finding(collector, finding);
    if (!is_worth_stopping(collector, finding))
        return false;
    if (has_option(collector, OPTION_BREAK) && !collector->has_stopped) {
        prepare_to_stop(collector, finding);
        return true;
    }
    if (has_option(collector, OPTION_HALT) && !may_be_withdrawn)
        halt(collector, sender);
    return false;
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
        if (finding->printed || finding->severity == FINDING_ERROR_IF_PROGRAM_FAILS)
            continue;
        if (now - finding->arrival < HOLD_NANOSECONDS) {
            collector->held++;
            continue;
        }
        print_finding(collector, finding);
        if (has_option(collector, OPTION_HALT) && !report->halted &&
            is_worth_stopping(collector, finding))
            halt(collector, raised_by_program(collector, finding) ? collector->program : 0);
    }
}

static void handle(void *context, const struct text *message, pid_t sender, struct text *answer) {
    message_handle(context, message, sender, answer);
}

bool collector_serve(struct collector *collector, int wake, int milliseconds) {
    const uint64_t tick = TICK_MILLISECONDS * UINT64_C(1000000), began = channel_clock();
    for (uint64_t last_release = began;;) {
        int wait = collector->held ? TICK_MILLISECONDS : milliseconds;
        if (mailbox_serve(&collector->mailbox, wake, wait, handle, collector))
            return true;
        uint64_t now = channel_clock();
        if (collector->held && now - last_release >= tick) {
            release_held_findings(collector);
            last_release = now;
        }
        if (milliseconds >= 0 && (now - began) / 1000000 >= (uint64_t)milliseconds)
            return false;
    }
}

int collector_conclude(struct collector *collector) {
    struct report *report = collector->report;
    if (collector->concluded)
        return report_exit_status(report);
    const struct wire_counters *counters = collector->mailbox.counters;
    report->calls = counters->counts[CHANNEL_CALLS];
    report->launches = counters->counts[CHANNEL_LAUNCHES];
    report->checked = counters->counts[CHANNEL_CHECKED];
    report->replayed = counters->counts[CHANNEL_REPLAYED];
    uint64_t events = counters->events;
    report->omitted_events = events > WIRE_MOST_EVENTS ? events - WIRE_MOST_EVENTS : 0;
    if (collector->program)
        doctor_explain_run(report);
    outputs_write(collector->outputs);
    if (!has_option(collector, OPTION_QUIET))
        outputs_print(report);
    collector->concluded = true;
    return report_exit_status(report);
}

void collector_end(struct collector *collector) {
    mailbox_destroy(&collector->mailbox);
    text_free(&collector->untaken_lines);
}
