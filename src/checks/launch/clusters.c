#include "checks/launch/clusters.h"

#include "base/numbers.h"
#include "checks/wording/launches.h"

#include <inttypes.h>

struct profile_cluster clusters_of(const struct launch *launch, CUfunction function) {
    CUdevice device = launch->context->device;
    const struct ptx_function *ptx = kernel_ptx(launch->kernel, function, device, NULL);
    struct profile_cluster cluster = {
        .most_blocks = ptx ? ptx->max_cluster_rank : 0,
        .must_be_set =
            (ptx && ptx->needs_cluster) ||
            kernel_attribute(function, device, CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET),
        .may_be_large =
            kernel_attribute(function, device, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
    };
    for (unsigned axis = 0; axis < 3; axis++) {
        cluster.asked[axis] = launch->cluster[axis];
        cluster.required[axis] =
            ptx && ptx->cluster[0]
                ? max_u64(ptx->cluster[axis], 1)
                : (uint32_t)kernel_attribute(function, device,
                                             CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis);
    }
    return cluster;
}

static void word_size(struct finding *finding, const char *name,
                      const struct profile_cluster *cluster) {
    uint64_t blocks = launch_volume(profile_cluster_size(cluster));
    uint32_t largest = profile_largest_cluster(cluster);
    bool is_bound = cluster->most_blocks == largest;
    finding_title(finding, "%s is launched in clusters of %" PRIu64 " blocks, but %s at most %u",
                  name, blocks, is_bound ? "was compiled for" : "may have", largest);
    const char *other_way = "";
    if (is_bound)
        other_way = ", or raise the third number of its __launch_bounds__";
    else if (blocks <= PROFILE_LARGEST_CLUSTER)
        other_way = ", or allow up to 16 by setting its attribute "
                    "cudaFuncAttributeNonPortableClusterSizeAllowed to 1";
    finding_fix(finding, "use clusters of at most %u blocks%s", largest, other_way);
}

void clusters_explain_launch(struct call *call, CUfunction function, const struct launch *launch) {
    const struct profile *card = device_profile(launch->context->device);
    struct profile_cluster cluster = clusters_of(launch, function);
    const uint32_t *size = profile_cluster_size(&cluster);
    const char *name = launch->kernel->name;
    unsigned axis = 0;
    enum profile_cluster_misfit misfit = profile_check_cluster(card, &cluster, launch->grid, &axis);
    if (!misfit)
        return;
    struct finding *finding = launches_begin(launch, FINDING_LAUNCH_CONFIG, FINDING_ERROR);
    if (misfit == PROFILE_NO_CLUSTERS) {
        finding_title(finding, "%s is launched in clusters, which %s does not have", name,
                      card->name);
        finding_fix(finding, "launch it without clusters below compute capability 9.0");
    } else if (misfit == PROFILE_CLUSTER_UNSET) {
        finding_title(finding, "%s needs a cluster size, and its launch gives none", name);
        finding_fix(finding, "launch it with the attribute cudaLaunchAttributeClusterDimension, or "
                             "give the size in its __cluster_dims__");
    } else if (misfit == PROFILE_CLUSTER_CONFLICT) {
        const uint32_t *required = cluster.required;
        finding_title(finding,
                      "%s is launched in clusters of (%u, %u, %u), but requires (%u, %u, %u)", name,
                      size[0], size[1], size[2], required[0], required[1], required[2]);
        finding_fix(finding, "leave the cluster size out of the launch, or give the kernel's own");
    } else if (misfit == PROFILE_CLUSTER_EMPTY) {
        finding_title(finding, "%s is launched in clusters of 0 blocks along %c", name,
                      "xyz"[axis]);
        finding_fix(finding, "give all three dimensions of the cluster, with 1 for an unused one");
    } else if (misfit == PROFILE_CLUSTER_GRID) {
        finding_title(
            finding,
            "%s is launched with %u block%s along %c, which is no multiple of its cluster's %u",
            name, launch->grid[axis], launch->grid[axis] == 1 ? "" : "s", "xyz"[axis], size[axis]);
        finding_note(finding, "the grid counts blocks, not clusters");
        finding_fix(finding,
                    "round the grid up to %" PRIu64 " along %c, and let the spare blocks take part "
                    "in the cluster's barriers without touching the data",
                    round_up(launch->grid[axis], size[axis]), "xyz"[axis]);
    } else {
        word_size(finding, name, &cluster);
    }
    finding_key(finding, "%s cluster %d", name, misfit);
    finding_note(finding, "the kernel never ran");
    call_report(call, finding);
}
