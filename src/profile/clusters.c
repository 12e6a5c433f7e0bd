#include "profile/clusters.h"

#include "base/heap.h"
#include "base/numbers.h"

#include <string.h>

static bool is_given(const uint32_t size[3]) {
    return size[0] || size[1] || size[2];
}

const uint32_t *profile_cluster_size(const struct profile_cluster *cluster) {
    return is_given(cluster->asked) ? cluster->asked : cluster->required;
}

uint32_t profile_largest_cluster(const struct profile_cluster *cluster) {
    uint32_t largest = cluster->may_be_large ? PROFILE_LARGEST_CLUSTER : PROFILE_PORTABLE_CLUSTER;
    return cluster->most_blocks ? min_u64(largest, cluster->most_blocks) : largest;
}

enum profile_cluster_misfit profile_check_cluster(const struct profile *profile,
                                                  const struct profile_cluster *cluster,
                                                  const uint32_t grid[3], unsigned *axis) {
    const uint32_t *size = profile_cluster_size(cluster);
    if (!is_given(size))
        return cluster->must_be_set ? PROFILE_CLUSTER_UNSET : PROFILE_CLUSTER_FITS;
    if (profile->capability < 90 && (size[0] > 1 || size[1] > 1 || size[2] > 1))
        return PROFILE_NO_CLUSTERS;
    if (is_given(cluster->required) &&
        memcmp(size, cluster->required, sizeof cluster->required) != 0)
        return PROFILE_CLUSTER_CONFLICT;
    uint64_t blocks = 1;
    for (*axis = 0; *axis < 3; ++*axis) {
        if (!size[*axis])
            return PROFILE_CLUSTER_EMPTY;
        if (grid[*axis] % size[*axis])
            return PROFILE_CLUSTER_GRID;
        blocks *= min_u64(size[*axis], UINT16_MAX);
    }
    return blocks > profile_largest_cluster(cluster) ? PROFILE_CLUSTER_SIZE : PROFILE_CLUSTER_FITS;
}

/* A cluster lies within one group of multiprocessors, and groups differ from card to card. These
 * fit the answers of one H200; other cards are taken to have groups of 16. */
uint32_t profile_resident_clusters(const struct profile *profile, uint32_t size, uint32_t each) {
    enum { RECORDED_MULTIPROCESSORS = 132, GROUP = 16, MOST_EACH = 8 };
    static const uint32_t recorded[] = {18, 18, 16, 16, 16, 16, 16, 8};
    each = min_u64(each, MOST_EACH);
    if (size <= 2)
        return profile->multiprocessors * each / size;
    if (profile->multiprocessors != RECORDED_MULTIPROCESSORS)
        return profile->multiprocessors / GROUP * (GROUP * each / size);
    uint32_t count = 0;
    for (size_t i = 0; i < COUNT_OF(recorded); i++)
        count += size <= recorded[i] ? recorded[i] * each / size : 0;
    return count;
}
