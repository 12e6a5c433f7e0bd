/* The answers to --why and --follow. A process sends a new one whenever it knows better, and only
 * the latest is printed. */
#pragma once

#include "cli/options.h"
#include "report/report.h"

struct answers {
    VECTOR(struct answer {
        struct report_finding *words; /* Its `kernel` is the question. */
        int process;
        int rank;
        bool is_problem; /* It says why the question cannot be answered. */
        bool is_delivered;
    })
    list;
};

/* Takes over the words. */
void answers_add(struct answers *answers, struct answer answer);
/* Adds those that have not been delivered yet, each with a null after it. */
void answers_deliver(struct answers *answers, struct text *out);
/* At the end: a question of the options that has no answer is a failure of the report. */
void answers_require(struct answers *answers, const struct options *options, struct report *report);
void answers_free(struct answers *answers);
