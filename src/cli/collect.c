/* A collector for a process that `cuwhy run` did not start: a notebook, pytest, a rank on another
 * host, or a program whose launcher was killed. */
#include "base/settings.h"
#include "cli/collector.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/environment.h"
#include "cli/handover.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "report/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void detach(bool quiet) {
    setsid();
    signal(SIGPIPE, SIG_IGN);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    if (quiet)
        dup2(nothing, STDERR_FILENO);
    close(nothing);
}

/* Where the kernel has no descriptors for processes, this looks every so often instead. */
static void serve_until_gone(struct collector *collector, pid_t owner) {
    int watch = (int)syscall(SYS_pidfd_open, owner, 0);
    while (!collector_serve(collector, watch) && (watch >= 0 || kill(owner, 0) == 0))
        continue;
    close(watch);
}

static void replay_journal(struct collector *collector) {
    struct text journal = {0};
    path_read(path_join(&collector->report->arena, collector->mailbox.folder, MAILBOX_JOURNAL),
              SIZE_MAX, &journal);
    message_replay_journal(collector, text_string(&journal));
    text_free(&journal);
}

static void serve_in_background(struct collector *collector, struct outputs *outputs) {
    detach(outputs->options->values[OPTION_QUIET]);
    mailbox_open(&collector->mailbox, collector->program);
    collector_begin(collector, outputs);
    /* /proc gives a path with its links resolved, so only its end is sure to be there. */
    leftovers_follow_mapping(
        &collector->unfinished.processes, collector->program,
        path_join(&collector->report->arena, basename(collector->mailbox.folder), WIRE_SHARED));
    replay_journal(collector);
    serve_until_gone(collector, collector->program);
    if (collector->guard.process)
        guard_deliver(collector, NULL);
    collector_wind_down(collector, -1);
    collector_conclude(collector);
}

/* The program is already running, so it gets a collector even if the files have become unusable. */
static void succeed_in_background(struct collector *collector, const struct options *given) {
    struct options options = {0};
    memcpy(options.values, given->values, sizeof options.values);
    const char *command = handover_read(collector->mailbox.folder, &options);
    struct outputs outputs;
    outputs_begin(&outputs, &options);
    outputs.report->command = command;
    outputs.report->coverage.checks = settings_get()->checks;
    serve_in_background(collector, &outputs);
    report_free(outputs.report);
    options_free(&options);
}

static void print_variables(struct environment *environment, const char *folder) {
    environment_name_collector(environment, folder);
    for (size_t i = 0; i < environment->assignments.count; i++)
        puts(environment->assignments.items[i]);
    if (environment->libraries)
        printf("CUWHY_LIBRARIES=%s\n", environment->libraries);
}

static int start_collector(struct outputs *outputs, struct environment *environment) {
    const struct options *options = outputs->options;
    struct collector collector = {.program = getppid()};
    const char *previous = options->operands.items[0];
    enum mailbox_takeover takeover =
        previous ? mailbox_take_over(&collector.mailbox, previous) : MAILBOX_ABSENT;
    if (takeover == MAILBOX_ABSENT && !mailbox_create(&collector.mailbox, &environment->settings)) {
        console_say("cannot make a private folder for the collector: %s", strerror(errno));
        return REPORT_EXIT_FAILED;
    }
    pid_t server = takeover == MAILBOX_IN_USE ? 1 : fork();
    if (server > 0) {
        print_variables(environment, collector.mailbox.folder);
        return 0;
    }
    if (server < 0) {
        console_say("cannot start the collector: %s", strerror(errno));
    } else if (options->values[OPTION_RESUME]) {
        succeed_in_background(&collector, options);
    } else {
        serve_in_background(&collector, outputs);
    }
    mailbox_destroy(&collector.mailbox);
    collector_free(&collector);
    return server < 0 ? REPORT_EXIT_FAILED : 0;
}

static int collect(struct outputs *outputs) {
    const struct options *options = outputs->options;
    struct environment environment = {0};
    bool ready = options->values[OPTION_RESUME] ||
                 environment_prepare(&environment, options, outputs->report);
    int status = ready ? start_collector(outputs, &environment) : REPORT_EXIT_FAILED;
    environment_free(&environment);
    return status;
}

int command_collect(const struct options *options) {
    /* An inherited pipe would stay open, to its reader, for as long as we live. */
    closefrom(STDERR_FILENO + 1);
    signal(SIGXFSZ, SIG_IGN);
    return outputs_around(options, collect);
}
