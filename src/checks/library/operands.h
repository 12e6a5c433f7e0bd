/* The memory that a library's call is given, held against the ledger. These need a pin. */
#pragma once

#include "ledger/library_work.h"

/* How far past its allocation a card lets an access go, as a rule. */
enum { LIBRARY_UNNOTICED_BYTES = 2 << 20 };

/* An error whose main place is the call. `subject` tells it from the call's other findings. */
struct finding *library_finding(struct library_work *work, enum finding_kind kind,
                                const char *subject);

/* Notes how a matrix or a vector is laid out. */
void library_note_shape(struct finding *finding, const struct library_operand *operand);
/* BLAS does not look at what is multiplied by 0. */
bool library_is_unused(const struct library_operand *operand);

/* Reports what is wrong with an operand, or with its array of pointers, and sets the work's `cause`
 * and `failure`. False if it is on the host, and the library would crash on it. */
bool library_check_operand(struct library_work *work, struct library_operand *operand);
