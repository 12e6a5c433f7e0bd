/* Special registers. */
#include "base/heap.h"
#include "exec/lower/lowering.h"

#include <string.h>

enum { BELOW = 1, SAME = 2, ABOVE = 4 };

static const struct {
    const char *name;
    enum special_register kind;
    uint8_t part; /* An axis, a shift, a constant or a set of lanes. */
    bool has_axes;
} specials[] = {
    {"%tid", SPECIAL_THREAD_INDEX, 0, true},
    {"%ntid", SPECIAL_BLOCK_SIZE, 0, true},
    {"%ctaid", SPECIAL_BLOCK_INDEX, 0, true},
    {"%nctaid", SPECIAL_GRID_SIZE, 0, true},
    {"%clusterid", SPECIAL_CLUSTER_INDEX, 0, true},
    {"%nclusterid", SPECIAL_CLUSTER_COUNT, 0, true},
    {"%cluster_ctaid", SPECIAL_INDEX_IN_CLUSTER, 0, true},
    {"%cluster_nctaid", SPECIAL_CLUSTER_SIZE, 0, true},
    {"%cluster_ctarank", SPECIAL_INDEX_IN_CLUSTER, 3, false},
    {"%cluster_nctarank", SPECIAL_CLUSTER_SIZE, 3, false},
    {"%is_explicit_cluster", SPECIAL_HAS_CLUSTERS, 0, false},
    {"%laneid", SPECIAL_LANE, 0, false},
    {"%warpid", SPECIAL_WARP, 0, false},
    {"%nwarpid", SPECIAL_CONSTANT, 64, false},
    {"%lanemask_eq", SPECIAL_LANE_MASK, SAME, false},
    {"%lanemask_lt", SPECIAL_LANE_MASK, BELOW, false},
    {"%lanemask_le", SPECIAL_LANE_MASK, BELOW | SAME, false},
    {"%lanemask_gt", SPECIAL_LANE_MASK, ABOVE, false},
    {"%lanemask_ge", SPECIAL_LANE_MASK, ABOVE | SAME, false},
    {"%smid", SPECIAL_MULTIPROCESSOR, 0, false},
    {"%nsmid", SPECIAL_MULTIPROCESSORS, 0, false},
    {"%gridid", SPECIAL_LAUNCH, 0, false},
    {"%envreg0", SPECIAL_CONSTANT, 0, false},
    {"%envreg1", SPECIAL_WORKSPACE, 32, false},
    {"%envreg2", SPECIAL_WORKSPACE, 0, false},
    {"%dynamic_smem_size", SPECIAL_SHARED_SIZE, 0, false},
    {"%total_smem_size", SPECIAL_SHARED_SIZE, 1, false},
    {"%clock", SPECIAL_CLOCK, 0, false},
    {"%clock_hi", SPECIAL_CLOCK, 32, false},
    {"%clock64", SPECIAL_CLOCK, 0, false},
    {"%globaltimer", SPECIAL_TIMER, 0, false},
    {"%globaltimer_lo", SPECIAL_TIMER, 0, false},
    {"%globaltimer_hi", SPECIAL_TIMER, 32, false},
};

const struct ptx_variable program_reserved_shared = {.name = "reserved shared memory",
                                                     .id = UINT32_MAX,
                                                     .space = PTX_SHARED,
                                                     .type = PTX_B8,
                                                     .is_array = true,
                                                     .alignment = 16,
                                                     .size = 1024};

void lower_special(struct lowering *lowering, const char *name, uint32_t result) {
    if (string_equals(name, RESERVED_SHARED_REGISTER)) {
        lower_define(lowering, OP_VARIABLE, result)->place.variable = &program_reserved_shared;
        return;
    }
    size_t length = strcspn(name, ".");
    int axis = name[length] ? name[length + 1] - 'x' : -1;
    for (size_t i = 0; i < COUNT_OF(specials); i++) {
        if (strlen(specials[i].name) != length || memcmp(specials[i].name, name, length) != 0 ||
            specials[i].has_axes != (axis >= 0 && axis < 3))
            continue;
        struct op *op = lower_define(lowering, OP_SPECIAL, result);
        op->special.kind = specials[i].kind;
        op->special.part = specials[i].has_axes ? axis : specials[i].part;
        return;
    }
    lowering->unsupported = name;
}
