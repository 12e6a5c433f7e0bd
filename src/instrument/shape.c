#include "instrument/shape.h"

#include "base/heap.h"
#include "base/numbers.h"

#include <string.h>

enum { LARGEST_ALIGNMENT = 64 };

/* Compilers that lay out all of shared memory themselves rely on this, and declare less. */
enum { SHARED_START_ALIGNMENT = 128 };

/* The grid and the block are followed by this, then each pointer's numbers, each map's tile size,
 * and the scalars. */
enum { SHAPE_DYNAMIC_SHARED = PTX_SIZE_NUMBERS, SHAPE_POINTERS };
enum { POINTER_LOWEST, POINTER_END, POINTER_ALIGNMENT, POINTER_WORDS };

/* A wider load has no place in `origins.argument`, so each scalar fits one number of a shape. */
enum { SCALAR_SIZES = sizeof(int64_t) + 1 };

/* ---- The layout ---- */

static bool is_input(const struct check_plan *plan, uint32_t value) {
    return plan->origins.argument[value] && ptx_ranges_need(plan->ranges, value);
}

static bool is_pointer(const struct check_plan *plan, uint32_t value) {
    return plan->origins.introduced[value] && plan->origins.of[value].is_pointer_root;
}

static void find_pointers(struct shape_layout *layout) {
    const struct check_plan *plan = layout->plan;
    for (uint32_t value = 1; value < plan->ssa.value_count; value++) {
        uint32_t object = plan->origins.introduced[value];
        if (!is_input(plan, value) || !is_pointer(plan, value) || layout->object_places[object])
            continue;
        layout->object_places[object] = (uint32_t)layout->length;
        layout->length += POINTER_WORDS;
        VECTOR_PUSH(&layout->pointers, plan->origins.argument[value] - 1);
    }
}

/* Where a map's tile size is in a shape, or would be if it were added. */
static size_t place_of_map(const struct shape_layout *layout, uint32_t offset) {
    size_t i = 0;
    while (i < layout->maps.count && layout->maps.items[i] != offset)
        i++;
    return SHAPE_POINTERS + POINTER_WORDS * layout->pointers.count + i;
}

static void find_maps(struct shape_layout *layout) {
    for (uint32_t i = 0; i < layout->plan->point_count; i++) {
        uint32_t map = layout->plan->points[i].map;
        if (map && place_of_map(layout, map - 1) == layout->length) {
            VECTOR_PUSH(&layout->maps, map - 1);
            layout->length++;
        }
    }
}

static void find_scalars(struct shape_layout *layout) {
    const struct check_plan *plan = layout->plan;
    uint32_t *places = HEAP_ARRAY(uint32_t, (size_t)plan->kernel->parameter_size * SCALAR_SIZES);
    for (uint32_t value = 1; value < plan->ssa.value_count; value++) {
        if (!is_input(plan, value) || is_pointer(plan, value))
            continue;
        struct shape_scalar scalar = {
            plan->origins.argument[value] - 1,
            ptx_type_size(plan->ssa.values[value].instruction->mnemonic->types[0])};
        uint32_t *place = &places[scalar.offset * SCALAR_SIZES + scalar.size];
        if (!*place) {
            *place = (uint32_t)layout->length++;
            VECTOR_PUSH(&layout->scalars, scalar);
        }
        layout->scalar_places[value] = *place;
    }
    free(places);
}

void shape_layout_make(struct shape_layout *layout, const struct check_plan *plan) {
    *layout =
        (struct shape_layout){.plan = plan,
                              .length = SHAPE_POINTERS,
                              .object_places = HEAP_ARRAY(uint32_t, plan->origins.object_count),
                              .scalar_places = HEAP_ARRAY(uint32_t, plan->ssa.value_count),
                              .has_only_dynamic_shared = true};
    find_pointers(layout);
    find_maps(layout);
    find_scalars(layout);
    for (uint32_t i = 1; i < plan->origins.object_count; i++) {
        const struct ptx_variable *variable = plan->origins.objects[i].variable;
        if (variable && variable->space == PTX_SHARED && variable->size)
            layout->has_only_dynamic_shared = false;
    }
}

void shape_layout_free(struct shape_layout *layout) {
    VECTOR_FREE(&layout->pointers);
    VECTOR_FREE(&layout->maps);
    VECTOR_FREE(&layout->scalars);
    free(layout->object_places);
    free(layout->scalar_places);
}

int shape_pointer_of(const struct shape_layout *layout, const struct check_point *point) {
    uint32_t place = shape_has_object(point) ? layout->object_places[point->object] : 0;
    return place ? (int)(place - SHAPE_POINTERS) / POINTER_WORDS : -1;
}

/* ---- A launch's shape ---- */

static void describe_pointer(const struct check_launch *launch, uint32_t offset, int64_t *numbers) {
    uint64_t address = check_launch_address(launch, offset);
    struct check_bounds bounds = check_launch_bounds(launch, offset);
    numbers[POINTER_ALIGNMENT] = (int64_t)1 << __builtin_ctzll(address | LARGEST_ALIGNMENT);
    if (bounds.size <= 0 || (bounds.base == CHECK_WILD_BASE && address < CHECK_WILD_BASE)) {
        numbers[POINTER_LOWEST] = numbers[POINTER_END] = 0;
    } else if (bounds.base == CHECK_WILD_BASE) {
        numbers[POINTER_LOWEST] = -CHECK_WILD_SIZE;
        numbers[POINTER_END] = CHECK_WILD_SIZE;
    } else {
        numbers[POINTER_LOWEST] = (int64_t)(bounds.base - address);
        numbers[POINTER_END] = (int64_t)(bounds.base + (uint64_t)bounds.size - address);
    }
}

void shape_describe(const struct shape_layout *layout, const struct check_launch *launch,
                    int64_t *shape) {
    for (unsigned axis = 0; axis < 3; axis++) {
        shape[PTX_GRID_NUMBERS + axis] = launch->grid[axis];
        shape[PTX_BLOCK_NUMBERS + axis] = launch->block[axis];
    }
    shape[SHAPE_DYNAMIC_SHARED] = launch->dynamic_shared_size;
    shape += SHAPE_POINTERS;
    for (size_t i = 0; i < layout->pointers.count; i++, shape += POINTER_WORDS)
        describe_pointer(launch, layout->pointers.items[i], shape);
    for (size_t i = 0; i < layout->maps.count; i++)
        *shape++ = check_launch_tile_size(launch, layout->maps.items[i]);
    for (size_t i = 0; i < layout->scalars.count; i++) {
        shape[i] = 0;
        memcpy(&shape[i], launch->arguments + layout->scalars.items[i].offset,
               layout->scalars.items[i].size);
    }
}

static uint32_t alignment_of(const struct shape_layout *layout, const int64_t *shape,
                             uint32_t index) {
    const struct ptx_object *object = &layout->plan->origins.objects[index];
    if (object->variable) {
        if (!object->size && object->variable->space == PTX_SHARED &&
            layout->has_only_dynamic_shared)
            return SHARED_START_ALIGNMENT;
        uint32_t bits = object->variable->alignment | object->offset;
        return bits & -bits;
    }
    uint32_t place = layout->object_places[index];
    return place && shape[place + POINTER_ALIGNMENT] != PTX_UNKNOWN_NUMBER
               ? (uint32_t)shape[place + POINTER_ALIGNMENT]
               : 1;
}

struct ptx_facts shape_facts(const struct shape_layout *layout, const int64_t *shape,
                             struct arena *arena) {
    uint32_t count = layout->plan->origins.object_count;
    uint32_t *alignments = ARENA_ARRAY(arena, uint32_t, count);
    for (uint32_t i = 1; i < count; i++)
        alignments[i] = alignment_of(layout, shape, i);
    return (struct ptx_facts){
        .numbers = shape, .places = layout->scalar_places, .alignments = alignments};
}

/* ---- What a point needs ---- */

void shape_ask_ranges(const struct check_plan *plan, const struct check_point *point,
                      enum range_effort effort, struct range ranges[2]) {
    bool is_access = point->kind == POINT_ACCESS;
    ranges[0] = is_access
                    ? ptx_range_of_address(plan->ranges, point->instruction, &point->access, effort)
                    : ptx_range_of_reach(plan->ranges);
    ranges[1] = ptx_range_of_size(plan->ranges, point->instruction, &point->access);
}

struct interval shape_size_of(const struct shape_layout *layout, const int64_t *shape,
                              const struct check_point *point, struct interval size) {
    if (!point->map)
        return size;
    int64_t tile = shape[place_of_map(layout, point->map - 1)];
    return tile == PTX_UNKNOWN_NUMBER ? interval_between(PTX_BULK_UNIT, INT32_MAX)
                                      : interval_of(tile);
}

static bool is_inside(const struct shape_layout *layout, const int64_t *shape,
                      const struct check_point *point, struct check_reach reach) {
    const struct ptx_object *object = &layout->plan->origins.objects[point->object];
    uint32_t place = layout->object_places[point->object];
    int64_t lowest = 0, end = (int64_t)object->size;
    if (place) {
        lowest = shape[place + POINTER_LOWEST];
        end = shape[place + POINTER_END];
    } else if (object->variable && !object->size) {
        end = object->variable->space == PTX_SHARED ? shape[SHAPE_DYNAMIC_SHARED] : INT64_MAX;
    }
    return lowest != PTX_UNKNOWN_NUMBER && reach.offset.low >= lowest &&
           (__int128)reach.offset.high + shape_size_of(layout, shape, point, reach.size).high <=
               end;
}

uint8_t shape_most_needed(const struct check_point *point) {
    if (point->kind != POINT_ACCESS)
        return NEED_BOUNDS;
    return (point->object ? NEED_BOUNDS : 0) | (point->access.alignment > 1 ? NEED_ALIGNMENT : 0);
}

uint8_t shape_needs(const struct shape_layout *layout, const int64_t *shape,
                    const struct check_point *point, struct check_reach reach) {
    if (interval_is_empty(reach.offset))
        return 0;
    uint8_t needs = shape_most_needed(point);
    if (!shape_has_object(point))
        return needs;
    if (is_inside(layout, shape, point, reach))
        needs &= ~NEED_BOUNDS;
    if (min_u64(interval_alignment(reach.offset), alignment_of(layout, shape, point->object)) >=
        point->access.alignment)
        needs &= ~NEED_ALIGNMENT;
    return needs;
}
