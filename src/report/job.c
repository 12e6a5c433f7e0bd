#include "report/job.h"

#include <string.h>

/* The index of the first rank that is not below `rank`. */
static size_t find_rank(const struct report_job *job, int rank) {
    size_t low = 0, high = job->ranks.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (job->ranks.items[middle] < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool job_has_rank(const struct report_job *job, int rank) {
    size_t index = find_rank(job, rank);
    return index < job->ranks.count && job->ranks.items[index] == rank;
}

void job_add_rank(struct report_job *job, int rank) {
    if (rank < 0 || job_has_rank(job, rank))
        return;
    size_t index = find_rank(job, rank);
    VECTOR_PUSH(&job->ranks, rank);
    int *place = &job->ranks.items[index];
    memmove(place + 1, place, (job->ranks.count - 1 - index) * sizeof rank);
    *place = rank;
}

void job_raise_size(struct report_job *job, int size) {
    if (size > job->size && size <= JOB_MOST_RANKS)
        job->size = size;
}

void job_describe(struct text *text, const struct report_job *job) {
    const int *ranks = job->ranks.items;
    size_t count = job->ranks.count;
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && ranks[last + 1] - 1 == ranks[last];)
            last++;
        text_format(text, "%s%d", first ? ", " : count > 1 ? "ranks " : "rank ", ranks[first]);
        if (last > first)
            text_format(text, "-%d", ranks[last]);
    }
}

void job_describe_missing(struct text *text, const struct report_job *job, int first, int end) {
    struct report_job missing = {0};
    for (int rank = first; rank < end; rank++)
        if (!job_has_rank(job, rank))
            VECTOR_PUSH(&missing.ranks, rank);
    job_describe(text, &missing);
    job_free(&missing);
}

void job_free(struct report_job *job) {
    VECTOR_FREE(&job->ranks);
}
