/* The JSON report, out and in again. docs/report-format.md describes it. */
#pragma once

#include "report/fields.h"
#include "report/report.h"

/* These return a new reference, to which a caller may add fields. */
json_t *report_to_json(const struct report *report);
json_t *report_finding_to_json(const struct report *report, const struct report_finding *finding);

/* Masks the secrets in a saved report, and merges it into `report`. Returns false with the reason
 * in `error`, which starts empty. A finding that cannot be read does not keep the others out. */
bool report_merge_json(struct report *report, json_t *saved, struct text *error);
/* After the last of them: notes the ranks and runs in which nothing was checked. */
void report_finish_merging(struct report *report);
/* Adds one event of a timeline. The wire and a saved report spell it alike. */
struct report_event *report_add_json_event(struct report *report, const json_t *event);
