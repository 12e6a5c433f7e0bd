/* The options that reach the program's process. `cuwhy run` checks them and passes each as the
 * environment variable named beside it, so they follow the program into its children. */
#pragma once

#include "base/text.h"

#define SETTINGS_DEFAULT_PROFILE "h200"

struct settings {
    /* CUWHY_DEVICE: "gpu" or a profile. The command has already resolved "auto" and "virtual". */
    const char *profile;      /* Null on a real GPU. */
    const char *driver;       /* CUWHY_DRIVER: the path of the real libcuda, or null. */
    unsigned checks;          /* CUWHY_CHECK: a set of enum check_family. */
    unsigned device_count;    /* CUWHY_DEVICE_COUNT: virtual devices, at least 1. */
    unsigned threads;         /* CUWHY_THREADS: the virtual GPU's host threads; 0 for every core. */
    double kernel_timeout;    /* CUWHY_KERNEL_TIMEOUT: seconds; 0 for none. */
    bool leaks;               /* CUWHY_LEAKS */
    bool sync_launches;       /* CUWHY_SYNC_LAUNCHES */
    bool trace;               /* CUWHY_TRACE */
    bool timeline;            /* CUWHY_TIMELINE: a report wants channel_send_event(). */
    bool progress;            /* CUWHY_PROGRESS: a terminal wants channel_send_progress(). */
    bool break_at_finding;    /* CUWHY_BREAK: the channel does the stopping. */
    bool halt;                /* CUWHY_HALT: likewise. */
    bool general_checks;      /* CUWHY_GENERAL_CHECKS, in builds with tests: prove nothing. */
    bool changing_sizes;      /* CUWHY_CHANGING_SIZES, likewise: prove by formulas alone. */
    const char *kernel;       /* CUWHY_KERNEL: see settings_checks_kernel(). */
    const char *show;         /* CUWHY_SHOW: see settings_shows_kernel(). */
    const char *why, *follow; /* CUWHY_WHY and CUWHY_FOLLOW: see base/question.h. */
    const char *dump;         /* CUWHY_DUMP: an existing folder, by its absolute path, or null. */
};

enum {
    SETTINGS_MOST_DEVICES = 16,
    SETTINGS_MOST_THREADS = 1024,
    SETTINGS_MOST_SECONDS = 1000000000
};

/* Read from the environment on first use, and constant afterwards. Thread-safe. A variable that is
 * absent or malformed has its default. */
const struct settings *settings_get(void);
/* Gives the run's variables, for any that this process's environment has lost: each is NAME=VALUE
 * and a null, and an empty one ends them. They must last, and be given before the first use. */
void settings_inherit(const char *variables);

/* Whether `--kernel REGEX` selects the kernel with this readable name; true without the option. */
bool settings_checks_kernel(const char *name);
/* Whether `--show REGEX` selects it. `--dump` without `--show` selects every kernel. */
bool settings_shows_kernel(const char *name);

unsigned settings_default_checks(bool is_virtual);
/* Parses "all" or a list such as "api,bounds". Returns 0 if it is malformed. */
unsigned settings_parse_checks(const char *list);
/* The reverse: adds "api,bounds". */
void settings_describe_checks(struct text *text, unsigned checks);
