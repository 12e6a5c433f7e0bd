/* The report in each of its formats. Every function adds to `text`. */
#pragma once

#include "report/report.h"

/* A finding for a terminal, followed by an empty line. */
void render_finding(struct text *text, const struct report *report,
                    const struct report_finding *finding, bool color);
/* What was not checked, and the closing line. */
void render_closing(struct text *text, const struct report *report, bool color);

/* Parts that the formats share. They are plain, and not escaped. */

/* "2 errors; 3 launches checked on a virtual NVIDIA H200" */
void render_summary(struct text *text, const struct report *report);
/* "this happened 4 times, in ranks 0-3 on node1", or nothing for a lone finding of a lone process.
 */
void render_repeats(struct text *text, const struct report_finding *finding);
/* "race: the reason (3 times)" */
void render_gap(struct text *text, const struct coverage_gap *gap, bool with_count);
/* The notes and the fix, each after a newline. */
void render_explanation(struct text *text, const struct report_finding *finding);
/* "1 launch", "2 launches" */
void render_count(struct text *text, uint64_t count, const char *one, const char *many);

void render_json(struct text *text, struct report *report);
void render_sarif(struct text *text, struct report *report);
void render_html(struct text *text, struct report *report);
/* One finding with its style, to stand in another's page, such as a notebook. */
void render_html_finding(struct text *text, const struct report *report,
                         const struct report_finding *finding);
/* Workflow commands that GitHub Actions shows beside the code. */
void render_annotation(struct text *text, const struct report *report,
                       const struct report_finding *finding);
void render_annotations(struct text *text, struct report *report);
/* Rules that hide the findings, leaving out those that `text` already holds. */
void render_suppressions(struct text *text, struct report *report);
