/* The process's host threads for running blocks. They serve one launch at a time; another launch
 * meanwhile runs on its own thread alone. */
#include "exec/run/worker.h"

#include "host/threads.h"

#include <time.h>

static struct helpers {
    pthread_mutex_t lock;
    pthread_cond_t has_work, is_done;
    struct exec_run *run;
    unsigned thread_count, next_worker, working;
} helpers = {.lock = PTHREAD_MUTEX_INITIALIZER,
             .has_work = PTHREAD_COND_INITIALIZER,
             .is_done = PTHREAD_COND_INITIALIZER};

static void forget_threads(void) {
    helpers = (struct helpers){.lock = PTHREAD_MUTEX_INITIALIZER,
                               .has_work = PTHREAD_COND_INITIALIZER,
                               .is_done = PTHREAD_COND_INITIALIZER};
}

static void prepare_for_fork(void) {
    pthread_atfork(NULL, NULL, forget_threads);
}

static void *serve(void *unused) {
    pthread_mutex_lock(&helpers.lock);
    for (;;) {
        while (!helpers.run || helpers.next_worker >= helpers.run->worker_count)
            pthread_cond_wait(&helpers.has_work, &helpers.lock);
        struct worker *worker = helpers.run->workers[helpers.next_worker++];
        helpers.working++;
        pthread_mutex_unlock(&helpers.lock);
        worker_work(worker);
        pthread_mutex_lock(&helpers.lock);
        if (!--helpers.working)
            pthread_cond_signal(&helpers.is_done);
    }
    return unused;
}

/* The program's signals must keep going to its own threads. Only the launch that has the helpers
 * calls this, so it needs no lock. */
static void add_threads(unsigned wanted) {
    sigset_t all, old;
    if (helpers.thread_count >= wanted)
        return;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    for (pthread_t thread;
         helpers.thread_count < wanted && pthread_create(&thread, NULL, serve, NULL) == 0;
         helpers.thread_count++) {
        pthread_setname_np(thread, OWN_THREAD_NAME);
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

void helpers_start(struct exec_run *run) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (run->worker_count == 1)
        return;
    pthread_once(&once, prepare_for_fork);
    pthread_mutex_lock(&helpers.lock);
    if (!helpers.run) {
        run->has_helpers = true;
        helpers.run = run;
        helpers.next_worker = 1;
        pthread_cond_broadcast(&helpers.has_work);
    }
    pthread_mutex_unlock(&helpers.lock);
    if (run->has_helpers)
        add_threads(run->worker_count - 1);
}

void helpers_wait(struct exec_run *run) {
    if (!run->has_helpers)
        return;
    pthread_mutex_lock(&helpers.lock);
    for (;;) {
        if (helpers.next_worker >= run->needed_workers)
            helpers.next_worker = run->worker_count;
        if (!helpers.working && helpers.next_worker == run->worker_count)
            break;
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec++;
        pthread_cond_timedwait(&helpers.is_done, &helpers.lock, &until);
        pthread_mutex_unlock(&helpers.lock);
        run_report_progress(run, run_clock());
        pthread_mutex_lock(&helpers.lock);
    }
    helpers.run = NULL;
    run->has_helpers = false;
    pthread_mutex_unlock(&helpers.lock);
}
