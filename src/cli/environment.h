/* The environment that puts a program under cuwhy. */
#pragma once

#include "cli/options.h"
#include "report/report.h"

struct environment {
    struct arena arena;
    VECTOR(char *) assignments; /* NAME=VALUE */
    struct text settings;       /* Those that are cuwhy's own, as struct wire_shared holds them. */
    /* What a process that already runs must load, as its search path is fixed. Split by colons. */
    const char *libraries;
};

/* Chooses the device and notes it in the report, finds cuwhy's libraries, and works out the
 * variables. Returns false after saying why. */
bool environment_prepare(struct environment *environment, const struct options *options,
                         struct report *report);
void environment_name_collector(struct environment *environment, const char *folder);
/* Puts the variables into this process's own environment, for good. */
void environment_apply(const struct environment *environment);
void environment_free(struct environment *environment);
