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

/* The schedulers come last, since the other launchers are often started inside one of their tasks.
 */
static const struct launcher {
    const char *rank, *size;
    const char *local_rank, *local_size; /* For one that starts a single host's ranks. */
    const char *launch;                  /* Tells its launches apart, within one job. */
} launchers[] = {
    {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", NULL},
    {.rank = "OMPI_COMM_WORLD_RANK", .size = "OMPI_COMM_WORLD_SIZE"},
    {.rank = "MV2_COMM_WORLD_RANK", .size = "MV2_COMM_WORLD_SIZE"},
    {.rank = "JSM_NAMESPACE_RANK", .size = "JSM_NAMESPACE_SIZE"},
    {.rank = "PMIX_RANK", .size = "SLURM_STEP_NUM_TASKS"},
    {.rank = "PMI_RANK", .size = "PMI_SIZE"},
    {.rank = "PMI_ID", .size = "PMI_SIZE"},
    {.rank = "PALS_RANKID", .size = "PMI_SIZE", .launch = "PALS_APID"},
    {.rank = "FLUX_TASK_RANK", .size = "FLUX_JOB_SIZE", .launch = "FLUX_JOB_ID"},
    {.rank = "SLURM_PROCID", .size = "SLURM_STEP_NUM_TASKS", .launch = "SLURM_STEP_ID"},
};

static const struct launcher *find_launcher(void) {
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (read_natural(launchers[i].rank) >= 0)
            return &launchers[i];
    return NULL;
}

int launcher_rank(void) {
    const struct launcher *launcher = find_launcher();
    return launcher ? read_natural(launcher->rank) : -1;
}

struct launcher_place launcher_place(void) {
    const struct launcher *launcher = find_launcher();
    if (!launcher)
        return (struct launcher_place){-1, -1, -1, -1};
    int rank = read_natural(launcher->rank), size = read_natural(launcher->size);
    if (!launcher->local_rank)
        return (struct launcher_place){rank, size, 0, size};
    int local_rank = read_natural(launcher->local_rank);
    return (struct launcher_place){rank, size, local_rank < 0 ? -1 : rank - local_rank,
                                   read_natural(launcher->local_size)};
}

uint64_t launcher_job(void) {
    const struct launcher *launcher = find_launcher();
    const char *variables[] = {"TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE", "SLURM_JOB_ID",
                               launcher ? launcher->launch : NULL};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = variables[i] ? getenv(variables[i]) : NULL;
        if (value)
            hash = hash_bytes(value, strlen(value), hash);
    }
    return hash;
}
