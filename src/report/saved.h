/* Knows cuwhy's own files from others, and finds the JSON report that each holds. */
#pragma once

#include "base/text.h"
#include "report/report.h"

#include <jansson.h>

enum { SAVED_MOST_BYTES = 256 << 20 };

/* Each returns null unless cuwhy wrote `content` in that format. Otherwise it returns a new
 * reference to the report, which is JSON's null if the file has no copy of it. */
json_t *saved_in_json(const char *content);
json_t *saved_in_sarif(const char *content);
json_t *saved_in_html(const char *content);

/* The copy that a SARIF log or a page carries, so that a job's other processes can add to it. */
json_t *saved_copy(const struct report *report);
void saved_add_to_html(struct text *page, const struct report *report);
