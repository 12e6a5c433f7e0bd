#include "cli/child.h"
#include "cli/collector.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/handover.h"
#include "cli/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static int explain_failed_start(struct report *report, const char *program, int error) {
    bool is_here = access(program, F_OK) == 0, was_searched = !strchr(program, '/');
    bool is_assignment = was_searched && strchr(program, '=');
    const char *shown = is_assignment ? secrets_mask_command(&report->secrets, &report->arena,
                                                             (char *[]){(char *)program, NULL})
                                      : program;
    console_say("cannot run %s: %s", shown,
                error == ENOENT && was_searched ? "command not found" : strerror(error));
    if (is_assignment && !is_here)
        console_say(
            "to set a variable, put it before cuwhy, or use 'cuwhy run env NAME=VALUE ...'");
    else if (is_here && string_ends_with(program, ".py"))
        console_say("for a Python script, use 'cuwhy run python %s'", program);
    else if (is_here && string_ends_with(program, ".cu"))
        console_say("build it first, with 'nvcc -g -lineinfo %s', and run the result", program);
    else if (is_here && error == ENOENT && was_searched)
        console_say("for the one in this folder, use ./%s", program);
    else if (is_here && error == ENOENT)
        console_say("the file exists, so its interpreter or loader is what is missing");
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* With our copy closed, a writer to the program's input learns at once that it has closed it. */
static void let_go_of_stdin(void) {
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    close(nothing);
}

static int supervise(struct collector *collector, struct child *child,
                     const struct environment *environment) {
    const struct options *options = collector->options;
    struct report *report = collector->report;
    leftovers_adopt(&collector->unfinished.processes, child->watcher);
    int error = child_start(child, options->operands.items, environment);
    if (error) {
        int status = report->status =
            explain_failed_start(report, options->operands.items[0], error);
        outputs_write(collector->outputs);
        return status;
    }
    if (!options->values[OPTION_BREAK])
        let_go_of_stdin();
    collector->program = child->pid;
    while (!child->ended) {
        if (collector_serve(collector, child->signals))
            child_attend(child);
    }
    /* gdb uses the terminal, so the report waits until the user has left it. */
    if (collector->debugger > 0)
        waitpid(collector->debugger, NULL, 0);
    report->status = child->status;
    report->signal = child->signal;
    child_stop_forwarding(child);
    collector_wind_down(collector, child->signals);
    return collector_conclude(collector);
}

static int run_program(struct outputs *outputs, struct environment *environment) {
    struct report *report = outputs->report;
    struct child child;
    struct collector collector = {0};
    int status = REPORT_EXIT_FAILED;
    child_prepare(&child);
    if (mailbox_create(&collector.mailbox, &environment->settings)) {
        mailbox_open(&collector.mailbox, getpid());
        collector_begin(&collector, outputs);
        environment_name_collector(environment, collector.mailbox.folder);
        report->command = secrets_mask_command(&report->secrets, &report->arena,
                                               outputs->options->operands.items);
        handover_write(&collector);
        status = supervise(&collector, &child, environment);
        mailbox_destroy(&collector.mailbox);
        collector_free(&collector);
    } else {
        console_say("cannot make a private folder in $TMPDIR, /tmp or /dev/shm: %s",
                    strerror(errno));
    }
    child_release(&child);
    child_die_if_interrupted(&child);
    return status;
}

static int run(struct outputs *outputs) {
    struct environment environment = {0};
    bool ready = environment_prepare(&environment, outputs->options, outputs->report);
    int status = ready ? run_program(outputs, &environment) : REPORT_EXIT_FAILED;
    environment_free(&environment);
    return status;
}

int command_run(const struct options *options) {
    return outputs_around(options, run);
}
