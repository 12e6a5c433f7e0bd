/* Judgements on a machine's facts. Each is an `environment` finding, whose key names its rule. */
#pragma once

#include "base/finding.h"
#include "doctor/machine.h"

struct diagnosis {
    VECTOR(struct finding *) findings;
};

/* Why the driver does not start: at most one finding, since one cause has many symptoms. */
void rules_judge_start(struct diagnosis *diagnosis, const struct machine *machine);
/* Whether libcuda.so is another library than the driver, and a broken one. */
void rules_judge_plain_name(struct diagnosis *diagnosis, const struct machine *machine);
/* What stands in the way on a card whose driver started. */
void rules_judge_cards(struct diagnosis *diagnosis, const struct machine *machine);
void rules_judge_toolkit(struct diagnosis *diagnosis, const struct machine *machine);
void rules_judge_python(struct diagnosis *diagnosis, const struct machine *machine);
void rules_judge_builds(struct diagnosis *diagnosis, const struct machine *machine);
void rules_judge_caches(struct diagnosis *diagnosis, const struct machine *machine);

/* The diagnosis owns the finding. */
struct finding *diagnosis_add(struct diagnosis *diagnosis, const char *rule,
                              enum finding_severity severity, const char *title_format, ...)
    __attribute__((format(printf, 4, 5)));
void diagnosis_free(struct diagnosis *diagnosis);

/* Adds the gravest Xid that means a fault of the card, and says whether there was one. */
bool rules_judge_xids(struct diagnosis *diagnosis, const struct machine *machine,
                      enum finding_severity severity);
/* "13.0" */
const char *cuda_version_text(struct arena *arena, unsigned version);
/* The oldest driver series that runs a CUDA version, such as 580; 0 if we do not know it. */
unsigned cuda_driver_series(unsigned version);
/* "update the driver to 580 or later" */
const char *cuda_driver_advice(struct arena *arena, unsigned version);
