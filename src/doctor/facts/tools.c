#include "doctor/facts/tools.h"

#include "base/text.h"
#include "report/paths.h"

#include <fcntl.h>
#include <fts.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_OUTPUT = 1 << 20 };

void tool_disable_cuda_cache(void) {
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    setenv("CUDA_CACHE_PATH", "/dev/null", 1);
}

static _Noreturn void become_tool(const char *const *arguments, int output) {
    setpgid(0, 0);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    /* The rules know the tools' messages in English. */
    setenv("LC_MESSAGES", "C", 1);
    tool_disable_cuda_cache();
    execvp(arguments[0], (char *const *)arguments);
    _exit(127);
}

/* False if time ran out. */
static bool read_all(int input, unsigned seconds, struct text *output) {
    for (time_t deadline = time(NULL) + seconds + 1;;) {
        char buffer[4096];
        int left = (int)(deadline - time(NULL));
        if (left <= 0 || poll(&(struct pollfd){input, POLLIN, 0}, 1, left * 1000) <= 0)
            return false;
        ssize_t size = read(input, buffer, sizeof buffer);
        if (size <= 0)
            return true;
        if (output->length < MOST_OUTPUT)
            text_add_bytes(output, buffer, size);
    }
}

struct tool_result tool_run(struct arena *arena, const char *const *arguments, unsigned seconds) {
    struct tool_result result = {127, arena_string(arena, "")};
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return result;
    pid_t child = fork();
    if (child == 0)
        become_tool(arguments, ends[1]);
    close(ends[1]);
    struct text output = {0};
    if (child > 0 && read_all(ends[0], seconds, &output)) {
        waitpid(child, &status, 0);
        result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    } else if (child > 0) {
        /* Not waited for: a hung driver may keep it from dying. */
        kill(-child, SIGKILL);
        result.status = TOOL_TIMED_OUT;
    }
    close(ends[0]);
    result.output = arena_string(arena, text_string(&output));
    text_free(&output);
    return result;
}

const char *tool_find(struct arena *arena, const char *name) {
    char *folders = arena_string(arena, getenv("PATH"));
    for (const char *folder; (folder = strsep(&folders, ":"));) {
        const char *path = path_join(arena, *folder ? folder : ".", name);
        struct stat status;
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return path;
    }
    return NULL;
}

static int compare_names(const FTSENT **first, const FTSENT **second) {
    return strcmp((*first)->fts_name, (*second)->fts_name);
}

void folder_visit(const char *path, unsigned depth, void (*visit)(void *data, const char *path),
                  void *data) {
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
                         compare_names);
    if (!tree)
        return;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        struct stat status;
        if (entry->fts_info == FTS_D && (unsigned)entry->fts_level > depth)
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_level && stat(entry->fts_path, &status) == 0 && S_ISREG(status.st_mode))
            visit(data, entry->fts_path);
    }
    fts_close(tree);
}
