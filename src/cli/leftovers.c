#include "cli/leftovers.h"

#include "base/numbers.h"
#include "channel/channel.h"
#include "report/paths.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* PyTorch's manager of shared memory lingers for two seconds. Time in which a process waits for a
 * core or a disk does not count, so that a loaded machine gives the same verdict. */
#define GRACE_NANOSECONDS UINT64_C(2500000000)
#define LONGEST_WAIT_NANOSECONDS UINT64_C(30000000000)
#define LOOK_NANOSECONDS UINT64_C(40000000)

static void set_first(struct leftovers *leftovers, pid_t id) {
    leftovers->first.id = id;
    process_read(id, &leftovers->first.status);
}

void leftovers_adopt(struct leftovers *leftovers, pid_t last_child) {
    set_first(leftovers, last_child);
    leftovers->adopts = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

void leftovers_follow_mapping(struct leftovers *leftovers, pid_t owner, const char *path) {
    set_first(leftovers, owner);
    leftovers->mapped_file = path;
}

static const struct leftover *find(const leftover_vector *list, pid_t id, uint64_t start) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].id == id && list->items[i].status.start == start)
            return &list->items[i];
    return NULL;
}

void leftovers_note(struct leftovers *leftovers, pid_t id) {
    struct leftover process = {.id = id};
    if (process_read(id, &process.status) && !find(&leftovers->running, id, process.status.start))
        VECTOR_PUSH(&leftovers->running, process);
}

/* Start times are in ticks, so ids tell neighbours apart. */
static bool started_after(const struct leftover *process, const struct leftover *other) {
    return process->status.start != other->status.start
               ? process->status.start > other->status.start
               : process->id > other->id;
}

/* A shell may have given this process children before the run, as for 2> >(tee log). */
static bool descends_from_program(const struct leftovers *leftovers, struct leftover process) {
    for (pid_t self = getpid(); process.status.parent != self;) {
        process.id = process.status.parent;
        if (!process_read(process.id, &process.status))
            return false;
    }
    return started_after(&process, &leftovers->first);
}

static bool maps_file(pid_t id, const char *file) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", id);
    struct text maps = {0};
    bool is_mapped = path_read(path, SIZE_MAX, &maps) && strstr(text_string(&maps), file);
    text_free(&maps);
    return is_mapped;
}

static bool belongs_to_run(const struct leftovers *leftovers, const struct leftover *process) {
    if (process->id == getpid() || !started_after(process, &leftovers->first))
        return false;
    return leftovers->adopts ? descends_from_program(leftovers, *process)
                             : maps_file(process->id, leftovers->mapped_file);
}

/* The next process or thread in a folder of /proc, which may be null. */
static bool read_next(DIR *folder, struct leftover *process) {
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        process->id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (process->id > 0 && process_read(process->id, &process->status))
            return true;
    }
    if (folder)
        closedir(folder);
    return false;
}

/* Reaps those that have ended. */
static bool has_children(void) {
    pid_t ended;
    while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return ended == 0;
}

static leftover_vector find_running(struct leftovers *leftovers) {
    leftover_vector found = {0};
    bool may_have_any = leftovers->adopts ? has_children() : leftovers->mapped_file != NULL;
    leftovers->has_hidden = leftovers->adopts && may_have_any;
    struct leftover process;
    for (DIR *all = may_have_any ? opendir("/proc") : NULL; read_next(all, &process);) {
        leftovers->has_hidden &= process.status.parent != getpid();
        if (belongs_to_run(leftovers, &process))
            VECTOR_PUSH(&found, process);
    }
    for (size_t i = 0; i < leftovers->running.count; i++) {
        const struct leftover *known = &leftovers->running.items[i];
        process.id = known->id;
        if (process_read(process.id, &process.status) &&
            process.status.start == known->status.start &&
            !find(&found, process.id, process.status.start))
            VECTOR_PUSH(&found, process);
    }
    return found;
}

static bool has_busy_thread(pid_t id) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", id);
    bool is_busy = false;
    struct leftover thread;
    for (DIR *threads = opendir(path); read_next(threads, &thread);)
        is_busy |= thread.status.is_busy;
    return is_busy;
}

/* All of the time since the last look if they sleep, and otherwise the most that one has computed.
 */
static uint64_t time_to_charge(const struct leftovers *leftovers, const leftover_vector *now,
                               uint64_t passed) {
    uint64_t most_ticks = 0;
    /* One whose threads are still exiting is hidden too. */
    bool is_busy = leftovers->has_hidden;
    for (size_t i = 0; i < now->count; i++) {
        const struct leftover *process = &now->items[i];
        const struct leftover *before =
            find(&leftovers->running, process->id, process->status.start);
        if (before)
            most_ticks = max_u64(most_ticks, process->status.ticks - before->status.ticks);
        is_busy = is_busy || has_busy_thread(process->id);
    }
    uint64_t computed = most_ticks * (UINT64_C(1000000000) / (uint64_t)sysconf(_SC_CLK_TCK));
    return is_busy ? min_u64(computed, passed) : passed;
}

bool leftovers_deserve_waiting(struct leftovers *leftovers) {
    uint64_t now = channel_clock();
    if (!leftovers->began)
        leftovers->began = leftovers->last_look = now;
    else if (now - leftovers->last_look < LOOK_NANOSECONDS)
        return true;
    leftover_vector running = find_running(leftovers);
    leftovers->waited += time_to_charge(leftovers, &running, now - leftovers->last_look);
    leftovers->last_look = now;
    VECTOR_FREE(&leftovers->running);
    leftovers->running = running;
    return (running.count || leftovers->has_hidden) && leftovers->waited < GRACE_NANOSECONDS &&
           now - leftovers->began < LONGEST_WAIT_NANOSECONDS;
}

void leftovers_free(struct leftovers *leftovers) {
    VECTOR_FREE(&leftovers->running);
}
