/* How every subcommand that has findings begins and ends its report. */
#pragma once

#include "cli/options.h"
#include "report/report.h"

#include <stdio.h>

/* Applies `--strict` and `--suppress`. False, after saying why, if a file cannot be used. */
bool outputs_configure(struct report *report, const struct options *options);
/* An empty report with that done, or null. */
struct report *outputs_begin(const struct options *options);

/* Where a subcommand prints its own listing: stdout, unless a report goes there. */
FILE *outputs_listing_stream(const struct options *options);
/* Prints a finding on stderr, unless that has been done. */
void outputs_print_finding(const struct report *report, struct report_finding *finding);
/* Prints the findings that are left, and the closing line. */
void outputs_print(struct report *report);
/* Writes the files that the options ask for. A failure is said, and counts as cuwhy's own.
 * Returns the words of the last one, or null. */
const char *outputs_write(struct report *report, const struct options *options);

/* Writes, prints, and returns the exit status. */
int outputs_finish(struct report *report, const struct options *options);
