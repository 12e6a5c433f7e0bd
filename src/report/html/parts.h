/* The parts of the HTML report. The page is static: no script, and nothing fetched. */
#pragma once

#include "report/report.h"

/* Where the first faulting thread lies in its grid and block, and what part of the array the
 * faulting threads reached. Adds nothing for a finding with no picture. */
void html_add_picture(struct text *page, const struct report_finding *finding);
/* The steps that led to the fault, if the finding has them. */
void html_add_trail(struct text *page, const struct report_finding *finding);
/* Those of a race, of an array's unwritten parts, and of who holds the memory. */
void html_add_figures(struct text *page, const struct finding_picture *picture);
/* Calls by stream, and device memory over time. */
void html_add_timeline(struct text *page, const struct report *report);

void html_add_place(struct text *page, const struct report_frame *frame);
void html_add_source(struct text *page, uint32_t line, const char *source);
/* Like text_format(), but the result is escaped. */
void html_add_words(struct text *page, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
