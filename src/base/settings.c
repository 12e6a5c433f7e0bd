#include "base/settings.h"

#include "base/checks.h"
#include "base/heap.h"

#include <locale.h>
#include <pthread.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

static struct settings settings;
static const char *inherited = "";
static regex_t kernel_pattern, show_pattern;

static const struct {
    const char *name;
    unsigned families;
} check_names[] = {{"all", CHECK_ALL},        {"api", CHECK_API},   {"bounds", CHECK_BOUNDS},
                   {"init", CHECK_INIT},      {"race", CHECK_RACE}, {"sync", CHECK_SYNC},
                   {"numbers", CHECK_NUMBERS}};

static unsigned parse_check(const char *name, size_t length) {
    for (size_t i = 0; i < COUNT_OF(check_names); i++)
        if (strlen(check_names[i].name) == length &&
            strncasecmp(check_names[i].name, name, length) == 0)
            return check_names[i].families;
    return 0;
}

unsigned settings_default_checks(bool is_virtual) {
    return is_virtual ? CHECK_ALL : CHECK_API | CHECK_BOUNDS;
}

void settings_describe_checks(struct text *text, unsigned checks) {
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(check_names); i++) {
        if ((checks & check_names[i].families) != check_names[i].families)
            continue;
        text_format(text, "%s%s", separator, check_names[i].name);
        checks &= ~check_names[i].families;
        separator = ",";
    }
}

unsigned settings_parse_checks(const char *list) {
    unsigned checks = 0;
    do {
        size_t length = strcspn(list, ",");
        unsigned families = parse_check(list, length);
        if (!families)
            return 0;
        checks |= families;
        list += length;
    } while (*list++);
    return checks;
}

void settings_inherit(const char *variables) {
    inherited = variables;
}

static const char *find_variable(const char *name) {
    const char *value = getenv(name);
    size_t length = strlen(name);
    for (const char *each = inherited; !value && *each; each += strlen(each) + 1)
        if (string_starts_with(each, name) && each[length] == '=')
            value = each + length + 1;
    return value;
}

/* A copy, because the program may change its environment. */
static const char *read_string(const char *variable) {
    const char *value = find_variable(variable);
    return value && *value ? heap_string(value) : NULL;
}

static bool read_switch(const char *variable) {
    const char *value = find_variable(variable);
    return value && *value && !string_equals(value, "0");
}

static double read_number(const char *variable, double least, double most, double otherwise) {
    const char *value = find_variable(variable);
    /* The program's locale may spell a decimal point differently. */
    locale_t plain = value ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
    if (!plain)
        return otherwise;
    char *end;
    double number = strtod_l(value, &end, plain);
    freelocale(plain);
    return end != value && !*end && number >= least && number <= most ? number : otherwise;
}

static const char *read_pattern(const char *variable, regex_t *pattern) {
    const char *value = find_variable(variable);
    bool valid = value && *value && regcomp(pattern, value, REG_EXTENDED | REG_NOSUB) == 0;
    return valid ? heap_string(value) : NULL;
}

static const char *read_profile(void) {
    const char *device = find_variable("CUWHY_DEVICE");
    if (!device || !*device || string_equals(device, "virtual") || string_equals(device, "auto"))
        return SETTINGS_DEFAULT_PROFILE;
    return string_equals(device, "gpu") ? NULL : heap_string(device);
}

static void read_settings(void) {
    settings = (struct settings){
        .profile = read_profile(),
        .driver = read_string("CUWHY_DRIVER"),
        .device_count = (unsigned)read_number("CUWHY_DEVICE_COUNT", 1, SETTINGS_MOST_DEVICES, 1),
        .threads = (unsigned)read_number("CUWHY_THREADS", 1, SETTINGS_MOST_THREADS, 0),
        .kernel_timeout = read_number("CUWHY_KERNEL_TIMEOUT", 0, SETTINGS_MOST_SECONDS, 0),
        .leaks = read_switch("CUWHY_LEAKS"),
        .sync_launches = read_switch("CUWHY_SYNC_LAUNCHES"),
        .trace = read_switch("CUWHY_TRACE"),
        .timeline = read_switch("CUWHY_TIMELINE"),
        .progress = read_switch("CUWHY_PROGRESS"),
        .break_at_finding = read_switch("CUWHY_BREAK"),
        .halt = read_switch("CUWHY_HALT"),
#ifdef CUWHY_TEST_SWITCHES
        .general_checks = read_switch("CUWHY_GENERAL_CHECKS"),
        .changing_sizes = read_switch("CUWHY_CHANGING_SIZES"),
#endif
        .kernel = read_pattern("CUWHY_KERNEL", &kernel_pattern),
        .show = read_pattern("CUWHY_SHOW", &show_pattern),
        .why = read_string("CUWHY_WHY"),
        .follow = read_string("CUWHY_FOLLOW"),
        .dump = read_string("CUWHY_DUMP"),
    };
    const char *checks = find_variable("CUWHY_CHECK");
    settings.checks = checks ? settings_parse_checks(checks) : 0;
    if (!settings.checks)
        settings.checks = settings_default_checks(settings.profile);
}

const struct settings *settings_get(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static bool is_read; /* Saves each of a launch's many uses a call into the C library. */
    if (!__atomic_load_n(&is_read, __ATOMIC_ACQUIRE)) {
        pthread_once(&once, read_settings);
        __atomic_store_n(&is_read, true, __ATOMIC_RELEASE);
    }
    return &settings;
}

bool settings_checks_kernel(const char *name) {
    return !settings_get()->kernel || regexec(&kernel_pattern, name, 0, NULL, 0) == 0;
}

bool settings_shows_kernel(const char *name) {
    if (!settings_get()->show)
        return settings.dump != NULL;
    return regexec(&show_pattern, name, 0, NULL, 0) == 0;
}
