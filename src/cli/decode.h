/* From the JSON of a message back to what channel/wire.c encoded. */
#pragma once

#include "report/report.h"

#include <jansson.h>

/* Its strings are the JSON's own. */
struct finding *decode_finding(const json_t *json);
/* The user's frame among the message's "frames", or a zero frame. */
struct report_frame decode_place(struct report *report, struct arena *arena, const json_t *json);
