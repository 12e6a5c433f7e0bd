/* What mpirun, torchrun or Slurm tell a process through its environment. */
#pragma once

#include <stdint.h>

/* This process's rank, or -1. */
int launcher_rank(void);
/* A hash of what names this launch of the job, or 0 if nothing does. */
uint64_t launcher_job(void);
