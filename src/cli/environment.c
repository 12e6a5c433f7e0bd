#include "cli/environment.h"

#include "base/heap.h"
#include "base/settings.h"
#include "channel/wire.h"
#include "cli/console.h"
#include "cli/placeholders.h"
#include "doctor/doctor.h"
#include "profile/profile.h"
#include "report/paths.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void set_variable(struct environment *environment, const char *name, const char *value) {
    VECTOR_PUSH(&environment->assignments, arena_format(&environment->arena, "%s=%s", name, value));
    const char *assignment = VECTOR_LAST(&environment->assignments);
    if (string_starts_with(name, "CUWHY_"))
        text_add_bytes(&environment->settings, assignment, strlen(assignment) + 1);
}

static void use_profile(struct environment *environment, struct report *report, const char *id) {
    const struct profile *profile = profile_find(id);
    report->device_name = profile->name;
    report->device_is_virtual = true;
    set_variable(environment, "CUWHY_DEVICE", profile->id);
}

static bool choose_device(struct environment *environment, struct report *report,
                          const struct options *options) {
    const char *wanted = options->values[OPTION_DEVICE];
    bool automatic = !wanted || string_equals(wanted, "auto");
    if (!automatic && !string_equals(wanted, "gpu")) {
        bool is_default = string_equals(wanted, "virtual");
        use_profile(environment, report, is_default ? SETTINGS_DEFAULT_PROFILE : wanted);
        return true;
    }
    /* With `--device gpu`, the program is to meet a broken driver's errors for itself. */
    enum driver_stage goal = automatic ? DRIVER_STARTED : DRIVER_LOADED;
    struct driver_facts driver;
    driver_examine(&driver, goal, false);
    if (driver.stage == goal) {
        report->device_name =
            arena_string(&report->arena, automatic ? driver.cards[0].name : CHANNEL_UNNAMED_DEVICE);
        set_variable(environment, "CUWHY_DEVICE", "gpu");
        set_variable(environment, "CUWHY_DRIVER", driver.path);
        /* With no program, the process loads both of our libraries itself. */
        const char *hidden =
            options->operands.count ? doctor_hidden_fault(&environment->arena, &driver) : NULL;
        if (hidden)
            set_variable(environment, "CUWHY_HIDDEN_FAULT", hidden);
        return true;
    }
    if (!automatic) {
        console_say("--device gpu needs NVIDIA's driver, which cannot be loaded: %s",
                    driver.reason);
        console_say("use --device virtual to run without a card, or see 'cuwhy doctor'");
        return false;
    }
    if (driver_is_present(&driver))
        console_say("using the virtual GPU, because no card works through %s: %s",
                    driver.path[0] ? driver.path : "the driver", driver.reason);
    doctor_explain_fallback(report, &driver);
    use_profile(environment, report, SETTINGS_DEFAULT_PROFILE);
    return true;
}

/* The command is PREFIX/bin/cuwhy, and its libraries are in PREFIX/lib/cuwhy. */
static const char *find_library_folder(struct arena *arena) {
    char command[PATH_MAX];
    if (!realpath("/proc/self/exe", command)) {
        console_say("cannot find where cuwhy is installed: /proc/self/exe: %s", strerror(errno));
        return NULL;
    }
    const char *folder =
        path_join(arena, path_folder(arena, path_folder(arena, command)), "lib/cuwhy");
    if (access(path_join(arena, folder, "libcuda.so.1"), R_OK) != 0)
        console_say("the installation is incomplete: %s/libcuda.so.1: %s", folder, strerror(errno));
    else if (strpbrk(folder, ":;"))
        console_say("the loader cannot use %s; install cuwhy in a folder with no : or ;", folder);
    else
        return folder;
    return NULL;
}

/* Puts `ours` before the variable's entries, dropping those that an outer run added. */
static void prepend(struct environment *environment, const char *name, const char *ours) {
    struct text value = {0};
    text_add(&value, ours);
    /* An empty entry, even the last, is the current folder, but an empty variable has no entry. */
    const char *theirs = getenv(name);
    char *rest = theirs && *theirs ? arena_string(&environment->arena, theirs) : NULL;
    for (const char *entry; (entry = strsep(&rest, ":"));)
        if (!strstr(entry, "/lib/cuwhy/") && !string_ends_with(entry, "/lib/cuwhy"))
            text_format(&value, ":%s", entry);
    set_variable(environment, name, value.bytes);
    text_free(&value);
}

static void set_search_paths(struct environment *environment, const char *folder, bool is_virtual,
                             const char *program) {
    struct arena *arena = &environment->arena;
    const char *search = folder, *by_name = "libcuda.so.1";
    const char *preload = path_join(arena, folder, by_name);
    if (is_virtual) {
        const char *placeholders = path_join(arena, folder, "virtual/placeholders");
        search = arena_format(arena, "%s:%s/virtual%s", folder, folder,
                              placeholders_search_path(arena, placeholders, program));
        by_name = "libcuda.so.1:libcudart.so.13";
        preload = arena_format(arena, "%s:%s/virtual/libcudart.so.13", preload, folder);
    }
    environment->libraries = arena_format(arena, "%s:%s/libcuda.so", preload, folder);
    prepend(environment, "LD_LIBRARY_PATH", search);
    /* A full path beats the program's RPATH, but LD_PRELOAD splits at spaces. */
    prepend(environment, "LD_PRELOAD", strchr(folder, ' ') ? by_name : preload);
    prepend(environment, "PYTHONPATH", path_join(arena, folder, "python/cuwhy/bootstrap"));
    /* A program built with AddressSanitizer otherwise refuses to start behind a preloaded library.
     */
    prepend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

static bool set_dump_folder(struct environment *environment, const char *folder) {
    char absolute[PATH_MAX];
    if ((mkdir(folder, 0777) != 0 && errno != EEXIST) || !realpath(folder, absolute) ||
        access(path_join(&environment->arena, absolute, "."), W_OK) != 0) {
        console_say("--dump: cannot write in %s: %s", folder, strerror(errno));
        return false;
    }
    set_variable(environment, "CUWHY_DUMP", absolute);
    return true;
}

static void set_options(struct environment *environment, const struct options *options) {
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (options->values[id] && option_table[id].variable && id != OPTION_DEVICE &&
            id != OPTION_DUMP)
            set_variable(environment, option_table[id].variable, options->values[id]);
    if (options->values[OPTION_HTML])
        set_variable(environment, "CUWHY_TIMELINE", "1");
    if (console_is_terminal() && !options->values[OPTION_QUIET])
        set_variable(environment, "CUWHY_PROGRESS", "1");
    /* `--halt` kills the process, which would lose what Python has buffered. */
    if (options->values[OPTION_HALT])
        set_variable(environment, "PYTHONUNBUFFERED", "1");
}

static void warn_of_idle_options(const struct options *options) {
    static const enum option_id virtual_only[] = {OPTION_DEVICE_COUNT, OPTION_KERNEL_TIMEOUT};
    for (size_t i = 0; i < COUNT_OF(virtual_only); i++)
        if (options->values[virtual_only[i]])
            console_say("%s does not apply to a real GPU; add --device virtual to use it",
                        option_table[virtual_only[i]].flag);
}

bool environment_prepare(struct environment *environment, const struct options *options,
                         struct report *report) {
    const char *folder = find_library_folder(&environment->arena);
    const char *dump = options->values[OPTION_DUMP], *checks = options->values[OPTION_CHECK];
    if (!folder || !choose_device(environment, report, options) ||
        (dump && !set_dump_folder(environment, dump)))
        return false;
    if (!report->device_is_virtual)
        warn_of_idle_options(options);
    report->coverage.checks =
        checks ? settings_parse_checks(checks) : settings_default_checks(report->device_is_virtual);
    set_search_paths(environment, folder, report->device_is_virtual,
                     options->operands.count ? options->operands.items[0] : NULL);
    set_options(environment, options);
    return true;
}

void environment_name_collector(struct environment *environment, const char *folder) {
    for (size_t i = 0; i < environment->assignments.count; i++) {
        char **assignment = &environment->assignments.items[i];
        if (string_starts_with(*assignment, "LD_LIBRARY_PATH="))
            *assignment =
                arena_format(&environment->arena, "%s:" WIRE_MARKER_START "%s" WIRE_MARKER_END,
                             *assignment, folder);
    }
    set_variable(environment, WIRE_FOLDER_VARIABLE, folder);
}

void environment_apply(const struct environment *environment) {
    for (size_t i = 0; i < environment->assignments.count; i++)
        putenv(heap_string(environment->assignments.items[i]));
}

void environment_free(struct environment *environment) {
    VECTOR_FREE(&environment->assignments);
    text_free(&environment->settings);
    arena_free(&environment->arena);
}
