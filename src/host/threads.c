#include "host/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool is_own(int tasks, const char *id) {
    char path[NAME_MAX + sizeof "/comm"], name[32] = "";
    snprintf(path, sizeof path, "%s/comm", id);
    int file = openat(tasks, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_read = read(file, name, sizeof name - 1) > 0;
    close(file);
    return is_read && strcmp(name, OWN_THREAD_NAME "\n") == 0;
}

unsigned threads_of_program(void) {
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return UINT_MAX;
    unsigned count = 0;
    for (const struct dirent *task; (task = readdir(tasks));)
        count += task->d_name[0] != '.' && !is_own(dirfd(tasks), task->d_name);
    closedir(tasks);
    return count;
}
