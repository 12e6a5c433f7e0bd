/* One slip, such as a wrong size or a copied owner, often spoils several calls in a row. Their
 * findings are siblings, and are reported as one. */
#pragma once

#include "report/report.h"

/* A recent finding that says the same of a nearby line of the same function; else null. */
struct report_finding *siblings_find(const struct report *report,
                                     const struct report_finding *finding);
/* Adds the sibling's line to the first one's notes and locations. */
void siblings_mention(struct report_finding *first, const struct report_finding *sibling);
