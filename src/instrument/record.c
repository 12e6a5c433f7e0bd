#include "instrument/record.h"

#include "base/heap.h"
#include "base/numbers.h"

#include <inttypes.h>

#define TOP_BIT ((uint64_t)1 << 63)
#define ADDRESS_MASK (((uint64_t)1 << CHECK_ADDRESS_BITS) - 1)

static void locate_thread(struct fault_access *access, const struct check_launch *launch,
                          uint64_t number) {
    uint64_t block = number >> 10, thread = number & 1023;
    for (unsigned axis = 0; axis < 3; axis++) {
        access->block[axis] = (uint32_t)(block % launch->grid[axis]);
        access->thread[axis] = (uint32_t)(thread % launch->block[axis]);
        block /= launch->grid[axis];
        thread /= launch->block[axis];
    }
}

/* A shared address has its block's rank in a cluster above these bits. */
enum { SHARED_OFFSET_BITS = 24 };

static uint64_t in_block_of(uint64_t base, uint64_t address) {
    const unsigned spare = 64 - SHARED_OFFSET_BITS;
    return base + (uint64_t)((int64_t)((address - base) << spare) >> spare);
}

/* The record is of whichever thread came first in time, and the tally knows the first in order. */
static void add_tally(struct fault *fault, const struct check_launch *launch,
                      const struct check_tally *tally, bool spans_ranks) {
    uint64_t all = 1;
    for (unsigned axis = 0; axis < 3; axis++)
        all *= (uint64_t)launch->grid[axis] * launch->block[axis];
    fault->thread_count = min_u64(max_u64(tally->threads, 1), all);
    if (!tally->highest || !tally->not_lowest)
        return;
    fault->lowest = ~tally->not_lowest ^ TOP_BIT;
    fault->highest = tally->highest ^ TOP_BIT;
    if (spans_ranks) {
        uint64_t one = in_block_of(fault->object.base, fault->lowest),
                 other = in_block_of(fault->object.base, fault->highest);
        fault->lowest = min_u64(min_u64(one, other), fault->access.address);
        fault->highest = max_u64(max_u64(one, other), fault->access.address);
    }
    if (tally->not_first && fault->highest - fault->lowest <= ADDRESS_MASK) {
        fault->access.address =
            spans_ranks ? in_block_of(fault->object.base, ~tally->not_first)
                        : fault->lowest + ((~tally->not_first - fault->lowest) & ADDRESS_MASK);
        locate_thread(&fault->access, launch, ~tally->not_first >> CHECK_ADDRESS_BITS);
    }
}

static struct fault_object argument_object(const struct check_launch *launch,
                                           const struct kernel_pointer *pointer) {
    if (!pointer || !pointer->base)
        return (struct fault_object){0};
    return (struct fault_object){.kind = FAULT_ARGUMENT,
                                 .space = PTX_GLOBAL,
                                 .base = pointer->base,
                                 .size = pointer->size,
                                 .pointer = (uint32_t)(pointer - launch->pointers)};
}

static struct fault_object object_of(const struct check_plan *plan,
                                     const struct check_launch *launch,
                                     const struct check_record *record) {
    struct fault_object object = {.kind = FAULT_ALLOCATION,
                                  .space = PTX_GLOBAL,
                                  .base = record->bounds.base,
                                  .size = (uint64_t)imaxabs(record->bounds.size)};
    if (record->bounds.base == CHECK_WILD_BASE)
        return (struct fault_object){0};
    if (record->object >= plan->origins.object_count) {
        object.is_interior = record->object & CHECK_IS_INTERIOR;
        return object;
    }
    const struct ptx_object *known = &plan->origins.objects[record->object];
    if (!known->variable)
        return argument_object(launch, check_launch_pointer(launch, known->offset));
    object.variable = plan->flat.originals[known->variable->id];
    object.space = known->variable->space;
    object.kind = object.space == PTX_PARAM                    ? FAULT_PARAMETERS
                  : object.space == PTX_SHARED && !known->size ? FAULT_DYNAMIC_SHARED
                                                               : FAULT_VARIABLE;
    return object;
}

static void describe_index(struct fault *fault, const struct check_launch *launch,
                           const struct check_record *record) {
    fault->kind = FAULT_INDEX;
    fault->index.index = (int64_t)fault->access.address;
    fault->index.extent = record->bounds.size;
    fault->index.axis = record->object;
    fault->access.kind = record->shape & SHAPE_INDEX_WRITE ? FAULT_WRITE : FAULT_READ;
    fault->access.address = record->bounds.base;
    for (size_t i = launch->pointer_count; i--;) {
        const struct kernel_pointer *pointer = &launch->pointers[i];
        bool is_its_start = check_launch_address(launch, pointer->offset) == record->bounds.base;
        if (is_its_start ||
            (!fault->object.kind && record->bounds.base - pointer->base < pointer->size))
            fault->object = argument_object(launch, pointer);
    }
}

static void describe_assertion(struct fault *fault, const struct check_plan *plan,
                               const struct check_point *point) {
    uint32_t unused;
    fault->kind = FAULT_ASSERT;
    fault->assertion.expression = check_plan_assertion_part(plan, point, 0, &unused);
    fault->assertion.file = check_plan_assertion_part(plan, point, 1, &unused);
    check_plan_assertion_part(plan, point, 2, &fault->assertion.line);
    fault->assertion.function = check_plan_assertion_part(plan, point, 3, &unused);
}

/* The executor names those 16-byte units of a bulk copy that lie outside. */
static void divide_into_units(struct fault *fault) {
    uint64_t size = fault->access.size, end = fault->object.base + fault->object.size;
    uint64_t *firsts[] = {&fault->access.address, &fault->lowest};
    if (size <= PTX_BULK_UNIT)
        return;
    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        if (*firsts[i] >= fault->object.base && *firsts[i] < end)
            *firsts[i] += (end - *firsts[i]) / PTX_BULK_UNIT * PTX_BULK_UNIT;
    fault->highest += size - PTX_BULK_UNIT;
    if (fault->highest + PTX_BULK_UNIT <= end)
        fault->highest = min_u64(fault->highest, fault->object.base - PTX_BULK_UNIT);
    fault->access.size = PTX_BULK_UNIT;
}

struct fault check_fault_of(const struct check_plan *plan, const struct check_launch *launch,
                            const struct check_record *record, const struct check_tally *tally,
                            bool is_fatal) {
    const struct check_point *point = &plan->points[record->point_plus_one - 1];
    const struct ptx_source *source = &plan->flat.sources[point->reported_as];
    struct fault fault = {.kind = FAULT_TRAP,
                          .is_fatal = is_fatal,
                          .access = {.function = source->function,
                                     .instruction = source->instruction,
                                     .kind = point->access.kind,
                                     .address = record->address,
                                     .size = check_point_has_length(point)
                                                 ? record->shape >> SHAPE_LENGTH_SHIFT
                                                 : point->access.size},
                          .thread_count = 1,
                          .lowest = record->address,
                          .highest = record->address};
    for (size_t i = 0; i < FAULT_MAX_CALLERS && (source = source->caller); i++)
        fault.access.callers[i] = source->instruction;
    locate_thread(&fault.access, launch, record->thread);
    if (point->kind == POINT_ACCESS)
        fault.object = object_of(plan, launch, record);
    if (tally)
        add_tally(&fault, launch, tally,
                  fault.object.space == PTX_SHARED &&
                      (launch->has_clusters || plan->kernel->cluster[0]));

    if (point->kind == POINT_INDEX) {
        describe_index(&fault, launch, record);
    } else if (point->kind == POINT_ASSERT) {
        describe_assertion(&fault, plan, point);
    } else if (point->kind == POINT_ACCESS) {
        fault.kind = record->address % point->access.alignment ? FAULT_MISALIGNED
                     : fault.object.kind == FAULT_NO_OBJECT    ? FAULT_FAR_ACCESS
                     : record->bounds.size < 0                 ? FAULT_USE_AFTER_FREE
                                                               : FAULT_OUT_OF_BOUNDS;
    }
    if (fault.kind == FAULT_OUT_OF_BOUNDS && ptx_has(fault.access.instruction->mnemonic, "bulk"))
        divide_into_units(&fault);
    fault.is_partial = !tally && (fault.kind == FAULT_OUT_OF_BOUNDS || fault.kind == FAULT_INDEX);
    return fault;
}
