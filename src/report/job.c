#include "report/job.h"

#include <string.h>

/* The index of the first rank that is not below `rank`. */
static size_t find_rank(const struct job *job, int rank) {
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

bool job_has_rank(const struct job *job, int rank) {
    size_t index = find_rank(job, rank);
    return index < job->ranks.count && job->ranks.items[index] == rank;
}

void job_add_rank(struct job *job, int rank) {
    if (rank < 0 || job_has_rank(job, rank))
        return;
    size_t index = find_rank(job, rank);
    VECTOR_PUSH(&job->ranks, rank);
    int *place = &job->ranks.items[index];
    memmove(place + 1, place, (job->ranks.count - 1 - index) * sizeof rank);
    *place = rank;
}

void job_free(struct job *job) {
    VECTOR_FREE(&job->ranks);
}
