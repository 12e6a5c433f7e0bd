/* Sending findings, and marking the objects that they are about, so that what merely follows from
 * one can be left out. A mark counts only while its finding stands: it has not been suppressed,
 * discarded or withdrawn, and it belongs to the present test or notebook cell. */
#pragma once

#include "base/finding.h"

/* A finding's number, or 0. */
typedef _Atomic uint64_t cause_mark;

/* Gives the finding a number, if it has none. */
uint64_t cause_of(struct finding *finding);
bool cause_stands(uint64_t cause);
/* Marks with the finding unless an earlier one stands there, and says whether it did. */
bool cause_claim(cause_mark *mark, struct finding *finding);

/* The finding with this number, which may be 0, no longer stands. */
void cause_revoke(uint64_t cause);

/* Frees a finding that will not be sent, and revokes its marks. */
void finding_discard(struct finding *finding);
/* Sends and frees the finding, and says whether it stands. Hold no lock. */
bool finding_send(struct finding *finding);
