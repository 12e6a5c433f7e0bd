#include "instrument/prover.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "base/vector.h"

#include <string.h>

/* After this many different launches, whatever has varied is no longer relied on. That bounds the
 * time and memory that a kernel with ever new arguments can cost. */
enum { EXACT_PROOFS = 48, LARGEST_ALIGNMENT = 64 };

/* Compilers that lay out all of shared memory themselves rely on this, and declare less. */
enum { SHARED_START_ALIGNMENT = 128 };

/* A launch's shape is a row of numbers: these, then each pointer's, each map's tile size, and the
 * scalars. */
enum { SHAPE_GRID = 0, SHAPE_BLOCK = 3, SHAPE_DYNAMIC_SHARED = 6, SHAPE_POINTERS };
enum { POINTER_LOWEST, POINTER_END, POINTER_ALIGNMENT, POINTER_WORDS };
#define UNKNOWN INT64_MIN

/* A wider load has no place in `origins.argument`, so each scalar fits one number of a shape. */
enum { SCALAR_SIZES = sizeof(int64_t) + 1 };

struct scalar {
    uint32_t offset, size;
};

struct check_prover {
    const struct check_plan *plan;
    struct arena arena;
    VECTOR(uint32_t) pointers; /* Offsets in the argument buffer. */
    uint32_t *place_of;        /* By object: where an argument's numbers are in a shape. */
    VECTOR(uint32_t) maps;     /* Likewise the offsets of tensor maps. */
    VECTOR(struct scalar) scalars;
    bool has_only_dynamic_shared;
    size_t shape_length;
    int64_t *shape, *first_shape;
    bool *has_varied;
    struct name_map proofs; /* By shape. */
};

/* The state of one analysis. */
struct proof_attempt {
    const struct check_prover *prover;
    const int64_t *shape;
    struct ptx_facts facts;
    struct check_proof *proof;
    VECTOR(struct check_touch) touches;
    size_t touch_limit;
};

static void find_inputs(struct check_prover *prover) {
    const struct check_plan *plan = prover->plan;
    bool *is_listed = ARENA_ARRAY(&prover->arena, bool, plan->kernel->parameter_size *SCALAR_SIZES);
    for (uint32_t value = 1; value < plan->ssa.value_count; value++) {
        uint32_t place = plan->origins.argument[value], object = plan->origins.introduced[value];
        if (!place || !ptx_ranges_need(plan->ranges, value))
            continue;
        if (object && plan->origins.of[value].is_pointer_root) {
            if (!prover->place_of[object]) {
                prover->place_of[object] = SHAPE_POINTERS + POINTER_WORDS * prover->pointers.count;
                VECTOR_PUSH(&prover->pointers, place - 1);
            }
            continue;
        }
        uint32_t size = ptx_type_size(plan->ssa.values[value].instruction->mnemonic->types[0]);
        if (!is_listed[(place - 1) * SCALAR_SIZES + size])
            VECTOR_PUSH(&prover->scalars, (struct scalar){place - 1, size});
        is_listed[(place - 1) * SCALAR_SIZES + size] = true;
    }
}

/* Where a map's tile size is in a shape, or would be if it were added. */
static size_t place_of_map(const struct check_prover *prover, uint32_t offset) {
    size_t i = 0;
    while (i < prover->maps.count && prover->maps.items[i] != offset)
        i++;
    return SHAPE_POINTERS + POINTER_WORDS * prover->pointers.count + i;
}

static void find_maps(struct check_prover *prover) {
    for (uint32_t i = 0; i < prover->plan->point_count; i++) {
        uint32_t map = prover->plan->points[i].map;
        if (map && place_of_map(prover, map - 1) == place_of_map(prover, UINT32_MAX))
            VECTOR_PUSH(&prover->maps, map - 1);
    }
}

struct check_prover *check_prover_create(const struct check_plan *plan) {
    struct check_prover *prover = HEAP_NEW(struct check_prover);
    prover->plan = plan;
    prover->place_of = ARENA_ARRAY(&prover->arena, uint32_t, plan->origins.object_count);
    find_inputs(prover);
    find_maps(prover);
    prover->has_only_dynamic_shared = true;
    for (uint32_t i = 1; i < plan->origins.object_count; i++) {
        const struct ptx_variable *variable = plan->origins.objects[i].variable;
        if (variable && variable->space == PTX_SHARED && variable->size)
            prover->has_only_dynamic_shared = false;
    }
    prover->shape_length = SHAPE_POINTERS + POINTER_WORDS * prover->pointers.count +
                           prover->maps.count + prover->scalars.count;
    prover->shape = ARENA_ARRAY(&prover->arena, int64_t, prover->shape_length);
    prover->has_varied = ARENA_ARRAY(&prover->arena, bool, prover->shape_length);
    return prover;
}

void check_prover_free(struct check_prover *prover) {
    if (!prover)
        return;
    VECTOR_FREE(&prover->pointers);
    VECTOR_FREE(&prover->maps);
    VECTOR_FREE(&prover->scalars);
    name_map_free(&prover->proofs);
    arena_free(&prover->arena);
    free(prover);
}

const uint32_t *check_prover_pointers(const struct check_prover *prover, size_t *count) {
    *count = prover->pointers.count;
    return prover->pointers.items;
}

const uint32_t *check_prover_maps(const struct check_prover *prover, size_t *count) {
    *count = prover->maps.count;
    return prover->maps.items;
}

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

static void describe(struct check_prover *prover, const struct check_launch *launch) {
    int64_t *shape = prover->shape;
    for (unsigned axis = 0; axis < 3; axis++) {
        shape[SHAPE_GRID + axis] = launch->grid[axis];
        shape[SHAPE_BLOCK + axis] = launch->block[axis];
    }
    shape[SHAPE_DYNAMIC_SHARED] = launch->dynamic_shared_size;
    shape += SHAPE_POINTERS;
    for (size_t i = 0; i < prover->pointers.count; i++, shape += POINTER_WORDS)
        describe_pointer(launch, prover->pointers.items[i], shape);
    for (size_t i = 0; i < prover->maps.count; i++)
        *shape++ = check_launch_tile_size(launch, prover->maps.items[i]);
    for (size_t i = 0; i < prover->scalars.count; i++) {
        shape[i] = 0;
        memcpy(&shape[i], launch->arguments + prover->scalars.items[i].offset,
               prover->scalars.items[i].size);
    }
}

static uint32_t alignment_of(const struct proof_attempt *attempt, uint32_t index) {
    const struct ptx_object *object = &attempt->prover->plan->origins.objects[index];
    if (object->variable) {
        if (!object->size && object->variable->space == PTX_SHARED &&
            attempt->prover->has_only_dynamic_shared)
            return SHARED_START_ALIGNMENT;
        uint32_t bits = object->variable->alignment | object->offset;
        return bits & -bits;
    }
    uint32_t place = attempt->prover->place_of[index];
    return place && attempt->shape[place + POINTER_ALIGNMENT] != UNKNOWN
               ? (uint32_t)attempt->shape[place + POINTER_ALIGNMENT]
               : 1;
}

static struct interval dimension(int64_t known, int64_t largest) {
    return known == UNKNOWN ? interval_between(1, largest) : interval_of(known);
}

static void gather_facts(struct proof_attempt *attempt, struct arena *scratch) {
    const struct check_prover *prover = attempt->prover;
    const struct check_plan *plan = prover->plan;
    for (unsigned axis = 0; axis < 3; axis++) {
        attempt->facts.grid[axis] =
            dimension(attempt->shape[SHAPE_GRID + axis], axis ? 65535 : INT32_MAX);
        attempt->facts.block[axis] = dimension(attempt->shape[SHAPE_BLOCK + axis], 1024);
    }
    uint8_t *arguments = arena_allocate(scratch, plan->kernel->parameter_size);
    bool *is_known = ARENA_ARRAY(scratch, bool, plan->kernel->parameter_size);
    const int64_t *values = attempt->shape + prover->shape_length - prover->scalars.count;
    for (size_t i = 0; i < prover->scalars.count; i++) {
        struct scalar scalar = prover->scalars.items[i];
        if (values[i] != UNKNOWN) {
            memcpy(arguments + scalar.offset, &values[i], scalar.size);
            memset(is_known + scalar.offset, true, scalar.size);
        }
    }
    uint32_t *alignments = ARENA_ARRAY(scratch, uint32_t, plan->origins.object_count);
    for (uint32_t i = 1; i < plan->origins.object_count; i++)
        alignments[i] = alignment_of(attempt, i);
    attempt->facts.arguments = arguments;
    attempt->facts.is_known = is_known;
    attempt->facts.alignments = alignments;
}

static struct interval size_of(const struct proof_attempt *attempt,
                               const struct check_point *point) {
    if (point->map) {
        int64_t size = attempt->shape[place_of_map(attempt->prover, point->map - 1)];
        return size == UNKNOWN ? interval_between(PTX_BULK_UNIT, INT32_MAX) : interval_of(size);
    }
    return ptx_range_of_size(attempt->prover->plan->ranges, point->instruction, &point->access);
}

static bool is_inside(const struct proof_attempt *attempt, const struct check_point *point,
                      struct interval offset) {
    const struct ptx_object *object = &attempt->prover->plan->origins.objects[point->object];
    uint32_t place = attempt->prover->place_of[point->object];
    int64_t lowest = 0, end = (int64_t)object->size;
    if (place) {
        lowest = attempt->shape[place + POINTER_LOWEST];
        end = attempt->shape[place + POINTER_END];
    } else if (object->variable && !object->size) {
        end = object->variable->space == PTX_SHARED ? attempt->shape[SHAPE_DYNAMIC_SHARED]
                                                    : INT64_MAX;
    }
    return lowest != UNKNOWN && offset.low >= lowest &&
           (__int128)offset.high + size_of(attempt, point).high <= end;
}

static struct interval offset_of(const struct proof_attempt *attempt,
                                 const struct check_point *point) {
    return ptx_range_of_address(attempt->prover->plan->ranges, point->instruction, &point->access);
}

static bool has_fixed_object(const struct check_point *point) {
    return point->object && point->object != PTX_VARYING_OBJECT;
}

/* Whether the address is a pointer plus a multiple of a loaded number, as in x[index[i]]. */
static bool is_indexed_by_data(const struct check_plan *plan, const struct check_point *point) {
    const struct ptx_ssa *ssa = &plan->ssa;
    uint32_t address = ssa->steps[point->instruction].reads[point->access.operand];
    const struct ptx_instruction *sum = ptx_sole_definition(ssa, address);
    if (!sum || sum->mnemonic->opcode != PTX_OP_ADD || !ptx_origin_source(&plan->origins, address))
        return false;
    uint32_t term = ptx_step_of(ssa, sum)->reads[3 - ptx_origin_source(&plan->origins, address)];
    for (const struct ptx_instruction *step; (step = ptx_sole_definition(ssa, term));) {
        enum ptx_opcode opcode = step->mnemonic->opcode;
        bool scales = (opcode == PTX_OP_MUL || opcode == PTX_OP_SHL) && step->operand_count == 3 &&
                      step->operands[2].kind == PTX_INTEGER && step->operands[2].value > 0;
        if (!scales && opcode != PTX_OP_CVT)
            return opcode == PTX_OP_LD && !plan->origins.argument[term];
        term = ptx_step_of(ssa, step)->reads[1];
    }
    return false;
}

static void note_direction(const struct proof_attempt *attempt, const struct check_point *point,
                           struct interval offset) {
    uint32_t place = attempt->prover->place_of[point->object];
    if (place && (offset.low >= 0 || is_indexed_by_data(attempt->prover->plan, point)))
        attempt->proof->is_start[(place - SHAPE_POINTERS) / POINTER_WORDS] = true;
}

static uint8_t most_needed(const struct check_point *point) {
    if (point->kind != POINT_ACCESS)
        return NEED_BOUNDS;
    return (point->object ? NEED_BOUNDS : 0) | (point->access.alignment > 1 ? NEED_ALIGNMENT : 0);
}

static uint8_t needs_of(const struct proof_attempt *attempt, const struct check_point *point) {
    uint8_t needs = most_needed(point);
    if (point->kind != POINT_ACCESS)
        return needs;
    struct interval offset = offset_of(attempt, point);
    if (interval_is_empty(offset))
        return 0;
    if (!has_fixed_object(point))
        return needs;
    note_direction(attempt, point, offset);
    if (is_inside(attempt, point, offset))
        needs &= ~NEED_BOUNDS;
    if (min_u64(interval_alignment(offset), attempt->facts.alignments[point->object]) >=
        point->access.alignment)
        needs &= ~NEED_ALIGNMENT;
    return needs;
}

static void judge(void *context, uint32_t instruction) {
    struct proof_attempt *attempt = context;
    const struct check_plan *plan = attempt->prover->plan;
    for (uint32_t i = plan->first_point[instruction]; i < plan->first_point[instruction + 1]; i++)
        attempt->proof->needs[i] = needs_of(attempt, &plan->points[i]);
}

/* Atomics are left out, since they do not race with each other. */
static void add_touch(struct proof_attempt *attempt, const struct check_point *point) {
    const struct check_plan *plan = attempt->prover->plan;
    const struct ptx_mnemonic *mnemonic =
        plan->flat.function.instructions[point->instruction].mnemonic;
    if (point->kind != POINT_ACCESS || !has_fixed_object(point) ||
        point->access.kind == FAULT_ATOMIC || !attempt->prover->place_of[point->object] ||
        ptx_is_ordered_access(mnemonic))
        return;
    struct interval offset = offset_of(attempt, point), size = size_of(attempt, point);
    if (!interval_is_single(offset) || size.low <= 0)
        return;
    if (is_inside(attempt, point, offset))
        note_direction(attempt, point, offset);
    struct check_touch touch = {plan->origins.objects[point->object].offset, (uint32_t)size.low,
                                offset.low, point->access.kind == FAULT_WRITE};
    for (size_t i = attempt->touch_limit - CHECK_MAX_TOUCHES / 2; i < attempt->touches.count; i++) {
        if (attempt->touches.items[i].argument == touch.argument &&
            attempt->touches.items[i].written == touch.written)
            return;
    }
    if (attempt->touches.count < attempt->touch_limit)
        VECTOR_PUSH(&attempt->touches, touch);
}

static void add_touches(void *context, uint32_t instruction) {
    struct proof_attempt *attempt = context;
    const struct check_plan *plan = attempt->prover->plan;
    for (uint32_t i = plan->first_point[instruction]; i < plan->first_point[instruction + 1]; i++)
        add_touch(attempt, &plan->points[i]);
}

/* Whether it may tell other work or the host, through memory, that its accesses are done. Those
 * that follow a wait need no such test, as no thread is followed past a loop that polls. */
static bool may_signal(const struct check_plan *plan) {
    bool has_fence = false, has_signal = false;
    for (uint32_t i = 0; i < plan->flat.function.instruction_count; i++) {
        const struct ptx_mnemonic *mnemonic = plan->flat.function.instructions[i].mnemonic;
        enum ptx_opcode opcode = mnemonic->opcode;
        bool signals = mnemonic->space <= PTX_GLOBAL &&
                       (opcode == PTX_OP_ATOM || opcode == PTX_OP_RED ||
                        (opcode == PTX_OP_ST && ptx_is_ordered_access(mnemonic)));
        has_signal |= signals;
        has_fence |= opcode == PTX_OP_MEMBAR || opcode == PTX_OP_FENCE ||
                     (signals && (ptx_has(mnemonic, "release") || ptx_has(mnemonic, "acq_rel")));
    }
    return has_fence && has_signal;
}

/* Follows the first thread, and one in the middle that a guard at the edges lets through. */
static void sample_touches(struct proof_attempt *attempt, struct arena *arena) {
    const struct check_plan *plan = attempt->prover->plan;
    for (unsigned halves = 0; halves < 2; halves++) {
        uint32_t block[3], thread[3];
        for (unsigned axis = 0; axis < 3; axis++) {
            block[axis] = (uint32_t)(attempt->facts.grid[axis].low * halves / 2);
            thread[axis] = (uint32_t)(attempt->facts.block[axis].low * halves / 2);
        }
        attempt->touch_limit = attempt->touches.count + CHECK_MAX_TOUCHES / 2;
        ptx_ranges_follow(plan->ranges, &attempt->facts, block, thread, plan->has_point,
                          add_touches, attempt);
    }
    attempt->proof->touch_count = (uint32_t)attempt->touches.count;
    attempt->proof->touches = arena_copy(arena, attempt->touches.items,
                                         attempt->touches.count * sizeof(struct check_touch));
    VECTOR_FREE(&attempt->touches);
}

static struct check_proof *analyse(struct check_prover *prover) {
    const struct check_plan *plan = prover->plan;
    struct check_proof *proof = ARENA_NEW(&prover->arena, struct check_proof);
    proof->needs = ARENA_ARRAY(&prover->arena, uint8_t, plan->point_count);
    proof->is_start = ARENA_ARRAY(&prover->arena, bool, prover->pointers.count);
    struct proof_attempt attempt = {.prover = prover, .shape = prover->shape, .proof = proof};
    struct arena scratch = {0};
    gather_facts(&attempt, &scratch);
    bool solved = ptx_ranges_solve(plan->ranges, &attempt.facts, plan->has_point, judge, &attempt);
    for (uint32_t i = 0; i < plan->point_count; i++) {
        if (!solved)
            proof->needs[i] = most_needed(&plan->points[i]);
        proof->need_count += proof->needs[i] != 0;
    }
    if (!may_signal(plan))
        sample_touches(&attempt, &prover->arena);
    arena_free(&scratch);
    return proof;
}

static const struct check_proof *known_proof(const struct check_prover *prover) {
    return name_map_get(&prover->proofs, (const char *)prover->shape,
                        prover->shape_length * sizeof *prover->shape);
}

static const struct check_proof *prove_shape(struct check_prover *prover) {
    const struct check_proof *known = known_proof(prover);
    if (known)
        return known;
    struct check_proof *proof = analyse(prover);
    size_t size = prover->shape_length * sizeof *prover->shape;
    name_map_put(&prover->proofs, arena_copy(&prover->arena, prover->shape, size), size, proof);
    return proof;
}

const struct check_proof *check_prove(struct check_prover *prover,
                                      const struct check_launch *launch) {
    describe(prover, launch);
    const struct check_proof *known = known_proof(prover);
    if (known)
        return known;
    if (!prover->first_shape)
        prover->first_shape =
            arena_copy(&prover->arena, prover->shape, prover->shape_length * sizeof *prover->shape);
    for (size_t i = 0; i < prover->shape_length; i++) {
        prover->has_varied[i] |= prover->shape[i] != prover->first_shape[i];
        if (prover->has_varied[i] && prover->proofs.count >= EXACT_PROOFS)
            prover->shape[i] = UNKNOWN;
    }
    return prove_shape(prover);
}

const struct check_proof *check_prove_any(struct check_prover *prover) {
    for (size_t i = 0; i < prover->shape_length; i++)
        prover->shape[i] = UNKNOWN;
    return prove_shape(prover);
}
