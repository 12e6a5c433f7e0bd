/* The parallel job that a report is about, and which of its ranks the report covers. */
#pragma once

#include "base/text.h"
#include "base/vector.h"

#include <stdint.h>

enum { JOB_MOST_RANKS = 1 << 24 };

struct job_failure {
    int rank;
    uint64_t time; /* In microseconds since 1970; 0 for no failure, which comes after all. */
};

static inline bool job_time_is_before(uint64_t time, uint64_t other) {
    return time && (!other || time < other);
}

struct report_job {
    const char *id;    /* Equal for the processes of one launch of it. Null if that is not known. */
    int size;          /* 0 if it is not known. */
    VECTOR(int) ranks; /* In order, each once. */
    struct job_failure first_failure;
};

/* A negative rank or size is unknown, and changes nothing. */
void job_add_rank(struct report_job *job, int rank);
bool job_has_rank(const struct report_job *job, int rank);
void job_raise_size(struct report_job *job, int size);
/* Adds "rank 2" or "ranks 0-3, 7", or nothing if there are none. */
void job_describe(struct text *text, const struct report_job *job);
/* The same for the ranks from `first` to below `end` that the job lacks. */
void job_describe_missing(struct text *text, const struct report_job *job, int first, int end);
void job_free(struct report_job *job);
