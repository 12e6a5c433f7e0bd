#include "channel/discovery.h"

#include "channel/ancestry.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Closes the file. */
static struct wire_shared *map_shared(int file, bool must_be_own) {
    if (file < 0)
        return NULL;
    struct wire_shared *shared = NULL;
    struct stat status;
    if (!must_be_own || (fstat(file, &status) == 0 && status.st_uid == geteuid()))
        shared = wire_map(file, &(size_t){0});
    close(file);
    return shared;
}

/* Once a run is over, another user could make a folder of the same name. */
static struct wire_shared *open_folder(const char *folder, size_t length) {
    char path[WIRE_FOLDER_SIZE + sizeof WIRE_SHARED];
    if (!length || length >= WIRE_FOLDER_SIZE)
        return NULL;
    snprintf(path, sizeof path, "%.*s/" WIRE_SHARED, (int)length, folder);
    return map_shared(open(path, O_RDWR | O_CLOEXEC), true);
}

struct wire_shared *discovery_open(const char *folder) {
    return folder ? open_folder(folder, strlen(folder)) : NULL;
}

static struct wire_shared *open_marked_folder(void) {
    const char *search_path = getenv("LD_LIBRARY_PATH");
    const char *marker = search_path ? strstr(search_path, WIRE_MARKER_START) : NULL;
    const char *folder = marker ? marker + strlen(WIRE_MARKER_START) : NULL;
    const char *end = folder ? strstr(folder, WIRE_MARKER_END) : NULL;
    return end ? open_folder(folder, (size_t)(end - folder)) : NULL;
}

struct wire_shared *discovery_find(void) {
    struct wire_shared *shared = discovery_open(getenv(WIRE_FOLDER_VARIABLE));
    if (!shared)
        shared = open_marked_folder();
    return shared ? shared : map_shared(ancestry_ask(), false);
}

bool discovery_installed_path(struct text *path, const char *name) {
    static const char anchor;
    Dl_info library;
    const char *slash = dladdr(&anchor, &library) ? strrchr(library.dli_fname, '/') : NULL;
    if (slash)
        text_format(path, "%.*s/%s", (int)(slash - library.dli_fname), library.dli_fname, name);
    return slash;
}

static void run_for_output(char *const arguments[], struct text *output) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child;
    bool started = posix_spawn(&child, arguments[0], &actions, NULL, arguments, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (started) {
        wire_read_to_end(ends[0], output);
        (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
    close(ends[0]);
}

/* `cuwhy collect` goes into the background by itself, so the program never has it as a child. */
struct wire_shared *discovery_start(const char *previous_folder) {
    static const char prefix[] = WIRE_FOLDER_VARIABLE "=";
    struct text command = {0}, output = {0};
    struct wire_shared *shared = NULL;
    if (discovery_installed_path(&command, "../../bin/cuwhy"))
        run_for_output(
            (char *[]){command.bytes, "collect", "--resume", (char *)previous_folder, NULL},
            &output);
    if (string_starts_with(text_string(&output), prefix)) {
        const char *folder = output.bytes + strlen(prefix);
        shared = open_folder(folder, strcspn(folder, "\n"));
    }
    text_free(&command);
    text_free(&output);
    return shared;
}
