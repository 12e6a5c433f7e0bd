/* What mpirun, torchrun or Slurm tell a process through its environment. */
#pragma once

#include <stdint.h>

/* Each number is -1 if it is not known. */
struct launcher_place {
    int rank;
    int size;                   /* Of the whole job. */
    int first_peer, peer_count; /* The ranks that one launcher started: for torchrun, a host's. */
};

int launcher_rank(void);
struct launcher_place launcher_place(void);
/* A hash of what names this launch of the job, or 0 if nothing does. */
uint64_t launcher_job(void);
