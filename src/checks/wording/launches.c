#include "checks/wording/launches.h"

#include <inttypes.h>

struct finding *launches_begin(const struct launch *launch, enum finding_kind kind,
                               enum finding_severity severity) {
    struct finding *finding = finding_create(kind, severity);
    finding_place(finding, "launch", launch->site);
    finding->kernel = launch->kernel->name;
    return finding;
}

const char *launches_tuple(struct finding *finding, const int64_t *values, uint32_t count) {
    const char *list = "";
    for (uint32_t i = 0; i < count; i++)
        list = arena_format(&finding->arena, "%s%s%" PRId64, list, i ? ", " : "", values[i]);
    return arena_format(&finding->arena, "(%s%s)", list, count == 1 ? "," : "");
}

const char *launches_index(struct finding *finding, const uint32_t index[3],
                           const uint32_t extent[3]) {
    uint32_t rank = extent[2] != 1 ? 3 : extent[1] != 1 ? 2 : 1;
    if (rank == 1)
        return arena_format(&finding->arena, "%u", index[0]);
    return launches_tuple(finding, (const int64_t[]){index[0], index[1], index[2]}, rank);
}

const char *launches_array_field(struct finding *finding, const struct parameter *array,
                                 uint32_t slot) {
    struct arena *arena = &finding->arena;
    uint32_t axis = slot - NUMBA_SHAPE_SLOT;
    if (slot < NUMBA_SHAPE_SLOT)
        return arena_format(arena, "%s%s", array->name,
                            slot == NUMBA_DATA_SLOT        ? ""
                            : slot == NUMBA_ITEM_SIZE_SLOT ? ".itemsize"
                                                           : ".size");
    if (axis < array->rank)
        return arena_format(arena, "%s.shape[%u]", array->name, axis);
    return arena_format(arena, "%s.strides[%u]", array->name, axis - array->rank);
}
