/* A file that an option names for a report: what it may replace, and what it must add to. */
#pragma once

#include "cli/options.h"
#include "report/report.h"

#include <sys/stat.h>

enum { DESTINATION_FORMAT_COUNT = 4 };

struct destination {
    const struct destination_format *format;
    const char *path;        /* Null if the option was not given. */
    struct stat seen;        /* The file when the run began or last wrote it; zero for none. */
    bool is_written;         /* By this run. */
    bool is_shared;          /* What was written holds other runs' reports too. */
    size_t findings_written; /* How many the report had then. */
};

/* Fills one for each format. Returns false, after saying why, if one of them would replace an
 * input, the program, another of them, or a file that holds something else. */
bool destinations_open(struct destination *destinations, const struct options *options);

/* Writes the report. If another process of the same job has written the file, or any run has since
 * this one began, the file gets both reports. Returns null, or why it could not. */
const char *destination_write(struct destination *destination, struct report *report);
