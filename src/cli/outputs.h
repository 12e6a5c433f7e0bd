/* How every subcommand that has findings begins and ends its report. */
#pragma once

#include "cli/destination.h"

#include <stdio.h>

/* A report, and where the options send it. */
struct outputs {
    const struct options *options;
    struct report *report;
    struct destination destinations[DESTINATION_FORMAT_COUNT];
};

/* Makes an empty report, which is the caller's to free, applies `--strict` and `--suppress`, and
 * examines the files to be written. Returns false after saying why if one cannot be used. */
bool outputs_begin(struct outputs *outputs, const struct options *options);
/* Begins, does `work` if that went well, frees the report, and returns the exit status. */
int outputs_around(const struct options *options, int (*work)(struct outputs *outputs));

/* Where a subcommand prints its own listing: stdout, unless a report goes there. */
FILE *outputs_listing_stream(const struct outputs *outputs);
/* Prints a finding on stderr, unless that has been done. */
void outputs_print_finding(const struct report *report, struct report_finding *finding);
/* Prints the findings that are left, and the closing line. */
void outputs_print(struct report *report);
/* Writes the files that the options ask for. A failure is said, and counts as cuwhy's own. */
void outputs_write(struct outputs *outputs);

/* Writes, prints, and returns the exit status. */
int outputs_finish(struct outputs *outputs);
