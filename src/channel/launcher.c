#include "channel/launcher.h"

#include "base/heap.h"
#include "base/map.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static int read_natural(const char *variable) {
    const char *value = getenv(variable);
    if (!value)
        return -1;
    char *end;
    long number = strtol(value, &end, 10);
    return end != value && !*end && number >= 0 && number <= INT_MAX ? (int)number : -1;
}

int launcher_rank(void) {
    /* Slurm comes last, since the other launchers are often started inside one of its tasks. */
    static const char *const variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                            "SLURM_PROCID"};
    int rank = -1;
    for (size_t i = 0; i < COUNT_OF(variables) && rank < 0; i++)
        rank = read_natural(variables[i]);
    return rank;
}

uint64_t launcher_job(void) {
    static const char *const variables[] = {"TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE",
                                            "SLURM_JOB_ID"};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            hash = hash_bytes(value, strlen(value), hash);
    }
    return hash;
}
