#include "report/first_failure.h"

#include "base/numbers.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

static uint64_t microseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/* SIGKILL is not among them: a rank that runs out of the host's memory dies of it. */
static bool was_asked_to_end(const struct report *report) {
    return report->signal == SIGTERM || report->signal == SIGINT || report->signal == SIGHUP;
}

void first_failure_note(struct report *report) {
    if (report->job.ranks.count != 1 || report->status <= 0)
        return;
    uint64_t now = microseconds(CLOCK_MONOTONIC);
    uint64_t first = was_asked_to_end(report) ? UINT64_MAX : now;
    for (size_t i = 0; i < report->findings.count; i++)
        if (report->findings.items[i]->severity == FINDING_ERROR &&
            report->findings.items[i]->arrival)
            first = min_u64(first, report->findings.items[i]->arrival / 1000);
    if (first != UINT64_MAX)
        report->job.first_failure = (struct job_failure){
            report->job.ranks.items[0], microseconds(CLOCK_REALTIME) - (now - first)};
}

static int compare_findings(const void *a, const void *b) {
    const struct report_finding *left = *(struct report_finding *const *)a;
    const struct report_finding *right = *(struct report_finding *const *)b;
    if (left->failure_time != right->failure_time)
        return job_time_is_before(left->failure_time, right->failure_time) ? -1 : 1;
    return left->arrival < right->arrival ? -1 : 1;
}

static int compare_processes(const void *a, const void *b) {
    const struct report_process *left = a, *right = b;
    return left->rank != right->rank ? left->rank - right->rank : left->pid - right->pid;
}

void first_failure_sort(struct report *report) {
    struct report_finding **findings = report->findings.items;
    if (!report->job.first_failure.time || !findings)
        return;
    for (size_t i = 0; i < report->findings.count; i++) {
        findings[i]->arrival = i;
        if (findings[i]->processes.count)
            qsort(findings[i]->processes.items, findings[i]->processes.count,
                  sizeof(struct report_process), compare_processes);
    }
    qsort(findings, report->findings.count, sizeof(struct report_finding *), compare_findings);
}
