/* Narrows the launches that may have ended a context by the evidence, and words what is left. */
#pragma once

#include "ledger/suspects.h"

/* `deed` completes "a kernel ...". Takes over the suspects. The finding is the caller's to send. */
struct finding *culprit_word(struct suspects *suspects, const struct context *context,
                             CUresult error, enum finding_kind kind, const char *deed);
