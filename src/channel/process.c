/* /proc/PID/stat is one line, in which the name may hold any character:
 *
 *   41 (my app) S 40 41 40 0 -1 4194304 96 0 0 0 0 0 0 0 20 0 1 0 8812345 ...
 */
#include "channel/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool process_read(pid_t process, struct process_status *status) {
    enum { PARENT_FIELD = 4, USER_TIME_FIELD = 14, SYSTEM_TIME_FIELD = 15, START_FIELD = 22 };
    char line[1024] = "";
    snprintf(line, sizeof line, "/proc/%d/stat", process);
    int file = open(line, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    struct stat owner;
    bool is_read = read(file, line, sizeof line - 1) > 0 && fstat(file, &owner) == 0;
    close(file);
    char *name = strchr(line, '('), *rest = strrchr(line, ')');
    if (!is_read || !name || !rest || !rest[1] || strchr("ZX", rest[2]))
        return false;
    *status = (struct process_status){.owner = owner.st_uid, .is_busy = strchr("RD", rest[2])};
    snprintf(status->name, sizeof status->name, "%.*s", (int)(rest - name - 1), name + 1);
    rest += strlen(") S");
    status->parent = (pid_t)strtol(rest, &rest, 10);
    for (int field = PARENT_FIELD + 1; field <= START_FIELD; field++) {
        uint64_t value = strtoull(rest, &rest, 10);
        if (field == USER_TIME_FIELD || field == SYSTEM_TIME_FIELD)
            status->ticks += value;
        else if (field == START_FIELD)
            status->start = value;
    }
    return true;
}
