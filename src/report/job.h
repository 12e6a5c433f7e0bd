/* The parallel job that a report is about, and which of its ranks the report covers. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>

struct job {
    const char *id;    /* Equal for the processes of one launch of it. Null if that is not known. */
    VECTOR(int) ranks; /* In order, each once. */
};

void job_add_rank(struct job *job, int rank);
bool job_has_rank(const struct job *job, int rank);
void job_free(struct job *job);
