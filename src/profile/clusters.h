/* The rules for launching blocks in clusters, as an H200 applies them. */
#pragma once

#include "profile/profile.h"

enum { PROFILE_PORTABLE_CLUSTER = 8, PROFILE_LARGEST_CLUSTER = 16 };

/* Sizes are all zeros where none is given. */
struct profile_cluster {
    uint32_t asked[3];    /* By the launch. */
    uint32_t required[3]; /* By the kernel's code or its attributes. */
    uint32_t most_blocks; /* By its launch bounds, or 0. */
    bool must_be_set, may_be_large;
};

enum profile_cluster_misfit {
    PROFILE_CLUSTER_FITS,
    PROFILE_NO_CLUSTERS, /* On this card. */
    PROFILE_CLUSTER_UNSET,
    PROFILE_CLUSTER_CONFLICT,
    PROFILE_CLUSTER_EMPTY, /* These two are along `axis`. */
    PROFILE_CLUSTER_GRID,
    PROFILE_CLUSTER_SIZE,
};

/* The size that the launch gets. */
const uint32_t *profile_cluster_size(const struct profile_cluster *cluster);
enum profile_cluster_misfit profile_check_cluster(const struct profile *profile,
                                                  const struct profile_cluster *cluster,
                                                  const uint32_t grid[3], unsigned *axis);
/* In blocks. */
uint32_t profile_largest_cluster(const struct profile_cluster *cluster);
/* How many clusters of `size` blocks the card holds, if a multiprocessor holds `each` blocks. */
uint32_t profile_resident_clusters(const struct profile *profile, uint32_t size, uint32_t each);
