/* The size of a launch's clusters, and how many of them the card holds. */
#include "profile/clusters.h"
#include "vgpu/code/launch.h"

static struct profile_cluster needs_of(const struct function *function, const uint32_t asked[3]) {
    const struct ptx_module *module =
        function->ptx ? NULL : vgpu_code_ptx(function->module->program->code);
    const struct ptx_function *ptx =
        module ? ptx_find_function(module, function->facts.name) : function->ptx;
    struct profile_cluster cluster = {
        .asked = {asked[0], asked[1], asked[2]},
        .most_blocks = ptx ? ptx->max_cluster_rank : 0,
        .must_be_set = ptx && ptx->needs_cluster,
        .may_be_large =
            vgpu_function_setting(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
    };
    for (unsigned axis = 0; axis < 3; axis++)
        cluster.required[axis] =
            ptx && ptx->cluster[0] ? max_u64(ptx->cluster[axis], 1)
                                   : (uint32_t)vgpu_function_setting(
                                         function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis);
    return cluster;
}

int vgpu_cluster_attribute(const struct function *function, CUfunction_attribute attribute) {
    struct profile_cluster cluster = needs_of(function, (uint32_t[3]){0});
    return attribute == CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET
               ? cluster.must_be_set
               : (int)cluster.required[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH];
}

static CUresult check(const struct profile_cluster *cluster, const uint32_t grid[3]) {
    return profile_check_cluster(vgpu.profile, cluster, grid, &(unsigned){0})
               ? CUDA_ERROR_INVALID_CLUSTER_SIZE
               : CUDA_SUCCESS;
}

CUresult vgpu_launch_set_cluster(struct vgpu_launch *launch, const struct function *function,
                                 const uint32_t asked[3]) {
    if (strstr(function->ptx->directives, ".blocksareclusters"))
        return vgpu_unsupported("a grid that counts clusters (__block_size__)");
    struct profile_cluster cluster = needs_of(function, asked);
    TRY(check(&cluster, launch->grid));
    memcpy(launch->cluster, profile_cluster_size(&cluster), sizeof launch->cluster);
    return CUDA_SUCCESS;
}

/* ---- Occupancy ---- */

static CUresult read_question(CUfunction handle, const CUlaunchConfig *config,
                              struct profile_cluster *cluster, uint32_t *blocks_each) {
    struct function *function;
    TRY(vgpu_function(handle, NULL, &function));
    REQUIRE_HOST(config);
    REQUIRE(!config->numAttrs || peek_readable(config->attrs, 1));
    uint32_t asked[3] = {0};
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(asked, &config->attrs[i].value.clusterDim, sizeof asked);
    *cluster = needs_of(function, asked);
    struct profile_kernel needs = vgpu_function_needs(function);
    uint32_t threads = config->blockDimX * config->blockDimY * config->blockDimZ;
    *blocks_each =
        profile_occupancy(vgpu.profile, &needs, max_u64(threads, 1), config->sharedMemBytes);
    return check(cluster, (uint32_t[]){config->gridDimX, config->gridDimY, config->gridDimZ});
}

CUresult vgpu_cuOccupancyMaxActiveClusters(int *count, CUfunction function,
                                           const CUlaunchConfig *config) {
    ENTER(NEEDS_CONTEXT);
    struct profile_cluster cluster;
    uint32_t each;
    REQUIRE(count);
    TRY(read_question(function, config, &cluster, &each));
    const uint32_t *size = profile_cluster_size(&cluster);
    *count = size[0]
                 ? (int)profile_resident_clusters(vgpu.profile, size[0] * size[1] * size[2], each)
                 : 0;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuOccupancyMaxPotentialClusterSize(int *size, CUfunction function,
                                                 const CUlaunchConfig *config) {
    ENTER(NEEDS_CONTEXT);
    struct profile_cluster cluster;
    uint32_t each;
    REQUIRE(size);
    TRY(read_question(function, config, &cluster, &each));
    cluster.most_blocks = 0; /* A card's answer does not heed it. */
    *size = DEVICE_ATTRIBUTE(CLUSTER_LAUNCH) ? (int)profile_largest_cluster(&cluster) : 1;
    return CUDA_SUCCESS;
}
