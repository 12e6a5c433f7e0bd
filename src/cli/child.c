#include "cli/child.h"

#include "base/heap.h"
#include "report/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void fill_forwarded(sigset_t *set) {
    static const int signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGABRT,   SIGUSR1,  SIGUSR2,
                                  SIGALRM, SIGTERM, SIGURG,  SIGVTALRM, SIGWINCH, SIGPWR,
                                  SIGXCPU, SIGPROF, SIGIO,   SIGTSTP,   SIGCONT};
    sigemptyset(set);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(set, signals[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(set, number);
}

/* A signal sent to the process group, as Ctrl-C is, reaches the program by itself, and one sent to
 * cuwhy alone must be passed on. Nothing in a signal says which it is. So an idle third member of
 * the group is asked whether it got the signal too. */
static _Noreturn void watch_group(int line) {
    prctl(PR_SET_NAME, "group-watcher");
    for (int standard = 0; standard <= STDERR_FILENO; standard++)
        close(standard);
    for (unsigned char number; read(line, &number, 1) == 1;) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, number);
        bool received = sigtimedwait(&wanted, NULL, &(struct timespec){0}) == number;
        descriptor_write(line, &received, 1);
    }
    _exit(0);
}

static void start_watcher(struct child *child) {
    int ends[2];
    child->watcher_line = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    child->watcher = fork();
    if (child->watcher == 0) {
        close(ends[0]);
        watch_group(ends[1]);
    }
    close(ends[1]);
    child->watcher_line = ends[0];
}

static bool went_to_group(const struct child *child, unsigned char number) {
    bool received = false;
    return descriptor_write(child->watcher_line, &number, 1) &&
           read(child->watcher_line, &received, 1) == 1 && received;
}

void child_prepare(struct child *child) {
    *child = (struct child){.ignored_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN};
    sigset_t set;
    fill_forwarded(&set);
    sigaddset(&set, SIGCHLD);
    child->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    /* A closed stderr or a full quota must give an error, and not kill this process. */
    sigaddset(&set, SIGPIPE);
    sigaddset(&set, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &set, &child->original_mask);
    start_watcher(child);
}

static _Noreturn void become_program(const struct child *child, char **arguments,
                                     const struct environment *environment, int parent) {
    environment_apply(environment);
    if (child->ignored_children)
        signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &child->original_mask, NULL);
    execvp(arguments[0], arguments);
    int error = errno;
    descriptor_write(parent, &error, sizeof error);
    _exit(1);
}

int child_start(struct child *child, char **arguments, const struct environment *environment) {
    int ends[2], error = 0;
    if (child->signals < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return errno ? errno : EMFILE;
    child->pid = fork();
    if (child->pid == 0)
        become_program(child, arguments, environment, ends[1]);
    if (child->pid < 0)
        error = errno;
    close(ends[1]);
    if (read(ends[0], &error, sizeof error) > 0)
        waitpid(child->pid, NULL, 0);
    close(ends[0]);
    return error;
}

static void reap(struct child *child) {
    int status;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        bool is_over = WIFEXITED(status) || WIFSIGNALED(status);
        if (ended == child->watcher && is_over)
            child->watcher = 0;
        if (ended == child->pid)
            child->is_stopped = WIFSTOPPED(status);
        if (ended != child->pid || !is_over)
            continue;
        child->ended = true;
        child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        child->status = child->signal ? 128 + child->signal : WEXITSTATUS(status);
    }
}

static void forward(struct child *child, const struct signalfd_siginfo *signal) {
    int number = (int)signal->ssi_signo;
    if (number == SIGTSTP || number == SIGCONT)
        child->was_told_to_stop = number == SIGTSTP;
    if (went_to_group(child, (unsigned char)number) && getpgid(child->pid) == getpgrp())
        return;
    if (signal->ssi_code == SI_QUEUE)
        sigqueue(child->pid, number, (union sigval){.sival_ptr = (void *)signal->ssi_ptr});
    else
        kill(child->pid, number);
}

/* Has a signal that this process blocks take its default action. */
static void raise_unblocked(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

void child_attend(struct child *child) {
    struct signalfd_siginfo signal;
    while (read(child->signals, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGCHLD)
            reap(child);
        else if (!child->ended)
            forward(child, &signal);
    }
    /* The shell sees only this process, so it stops if Ctrl-Z has stopped the program. */
    if (child->is_stopped && child->was_told_to_stop) {
        child->was_told_to_stop = false;
        raise_unblocked(SIGTSTP);
    }
}

void child_die_if_interrupted(const struct child *child) {
    if (child->signal == SIGINT)
        raise_unblocked(SIGINT);
}

static void end_watcher(struct child *child) {
    if (child->watcher > 0) {
        kill(child->watcher, SIGKILL);
        waitpid(child->watcher, NULL, 0);
    }
    child->watcher = 0;
}

void child_stop_forwarding(struct child *child) {
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&set, signals[i]);
    signalfd(child->signals, &set, 0);
    end_watcher(child);
}

void child_release(struct child *child) {
    close(child->signals);
    close(child->watcher_line);
    end_watcher(child);
}
