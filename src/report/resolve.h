/* From the stacks that a process sends to the places that the user is shown. */
#pragma once

#include "report/report.h"

/* Resolves each frame and picks the user's. The frames live in `arena`. */
struct report_location resolve_site(struct report *report, struct arena *arena,
                                    const struct site *site);
/* The text of a place's line with its secrets masked, or null. */
const char *resolve_source(struct report *report, struct arena *arena,
                           const struct report_frame *place);

/* Resolves the places, writes them into the text, and takes the fingerprint. */
struct report_finding *resolve_finding(struct report *report, const struct finding *finding);
