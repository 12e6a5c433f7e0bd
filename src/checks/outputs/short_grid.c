/* A hole that the numbers of a launch account for. A buffer that is used only in part also has a
 * hole where the grid ends, so there must be more: the kernel tests its index against the array's
 * whole extent, or it has the blocks for all of it and ignores their index. */
#include "base/heap.h"
#include "base/numbers.h"
#include "checks/outputs/hole.h"
#include "checks/wording/launches.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_LIMITS = 24 };

/* Numbers that the kernel compares with an index of the kind that its stores use. */
struct index_limits {
    struct index_limit {
        uint64_t value;
        const struct ptx_instruction *test;
        uint32_t indices; /* The traits of what it is compared with. */
    } items[MOST_LIMITS];
    size_t count;
};

/* Of those for any of these indices. */
static const struct index_limit *find_limit(const struct index_limits *limits, uint64_t value,
                                            uint32_t indices) {
    for (size_t i = 0; i < limits->count; i++)
        if (limits->items[i].value == value && limits->items[i].indices & indices)
            return &limits->items[i];
    return NULL;
}

static void add_limit(struct index_limits *limits, uint64_t value, struct index_limit like) {
    like.value = value;
    if (value > 1 && value <= UINT32_MAX && limits->count < MOST_LIMITS &&
        !find_limit(limits, value, like.indices))
        limits->items[limits->count++] = like;
}

/* An argument, a product of arguments, or a constant. */
static void add_operand(struct index_limits *limits, const struct array_user *writer,
                        const struct ptx_instruction *test, unsigned side) {
    const struct ptx_operand *operand = &test->operands[2 - side];
    struct ptx_dependence dependence = ptx_dependence_of(&writer->dependences, operand);
    struct index_limit like = {
        .test = test,
        .indices = ptx_dependence_of(&writer->dependences, &test->operands[1 + side]).traits &
                   PTX_FROM_INDICES};
    if (operand->kind == PTX_INTEGER) {
        bool is_last = ptx_has(test->mnemonic, "gt") || ptx_has(test->mnemonic, "le");
        add_limit(limits, (uint64_t)operand->value + is_last, like);
    }
    if (dependence.traits || !dependence.arguments)
        return;
    uint64_t product = 1;
    for (uint32_t at = 0; at + sizeof(uint32_t) <= writer->launch->kernel->signature.size;
         at += 4) {
        uint32_t value;
        memcpy(&value, writer->launch->bytes + at, sizeof value);
        if (ptx_depends_on_argument(dependence, at) && product <= UINT32_MAX) {
            product *= value;
            add_limit(limits, value, like);
        }
    }
    add_limit(limits, product, like);
}

static bool checks_indices(const struct ptx_function *kernel) {
    for (uint32_t i = 0; i < kernel->instruction_count; i++) {
        const struct ptx_instruction *call = &kernel->instructions[i];
        if (call->mnemonic->opcode == PTX_OP_CALL && call->operands[1].kind == PTX_FUNCTION &&
            string_equals(call->operands[1].function->name, FAULT_INDEX_FUNCTION))
            return true;
    }
    return false;
}

static bool is_index(const struct array_user *writer, const struct ptx_operand *operand) {
    uint32_t traits = ptx_dependence_of(&writer->dependences, operand).traits;
    return traits & PTX_FROM_INDICES && !(traits & PTX_FROM_DATA) &&
           !(traits & PTX_FROM_INDICES & ~writer->store_traits);
}

static struct index_limits limits_of(const struct array_user *writer) {
    const struct ptx_function *kernel = writer->dependences.function;
    struct index_limits limits = {0};
    /* An adapter's own tests of indices are unsigned, and say nothing of what the user meant. */
    bool wants_signed = checks_indices(kernel);
    for (uint32_t i = 0; i < kernel->instruction_count; i++) {
        const struct ptx_instruction *test = &kernel->instructions[i];
        if (test->mnemonic->opcode != PTX_OP_SETP || test->operand_count < 3 ||
            (wants_signed && !ptx_type_is_signed(test->mnemonic->types[0])))
            continue;
        for (unsigned side = 0; side < 2; side++)
            if (is_index(writer, &test->operands[1 + side]))
                add_operand(&limits, writer, test, side);
    }
    return limits;
}

const struct ptx_instruction *short_grid_find_guard(const struct hole *hole) {
    const struct array_user *writer = &hole->writer;
    const struct ptx_instruction *first = writer->dependences.function->instructions;
    for (const struct ptx_instruction *test = first; test < writer->store; test++)
        if (test->mnemonic->opcode == PTX_OP_SETP && test->operand_count >= 3 &&
            (is_index(writer, &test->operands[1]) || is_index(writer, &test->operands[2])))
            return test;
    return NULL;
}

/* ---- Matching the array's axes with the grid's ---- */

struct grid_shortfall {
    uint32_t array_axis, grid_axis;
    uint64_t per_block; /* Elements along that axis. */
    const struct ptx_instruction *test;
    bool ignores_block;
};

static bool falls_short(const struct array_user *writer, const struct index_limits *limits,
                        const struct hole_box *box, struct grid_shortfall *found) {
    const struct launch *launch = writer->launch;
    uint32_t axis = found->grid_axis, blocks = launch->grid[axis], threads = launch->block[axis];
    uint64_t covered = box->end[found->array_axis], extent = box->shape[found->array_axis];
    bool by_thread = writer->store_traits & PTX_FROM_THREAD << axis;
    uint32_t indices = (PTX_FROM_THREAD | PTX_FROM_BLOCK) << axis;
    const struct index_limit *told = find_limit(limits, extent, indices);
    if (told && !extents_test_is_of_whole(writer, told->test))
        return false;
    found->test = told ? told->test : NULL;
    if (!(writer->store_traits & PTX_FROM_BLOCK << axis)) {
        found->ignores_block = !(writer->dependences.traits & PTX_FROM_BLOCK << axis);
        found->per_block = threads;
        return found->ignores_block && by_thread && covered == threads &&
               (told || (uint64_t)blocks * threads >= extent);
    }
    found->per_block = covered / blocks;
    bool fills_blocks = !by_thread || found->per_block % threads == 0 ||
                        traits_of(launch->framework)->indexes_by_tile;
    return told && covered % blocks == 0 && fills_blocks && !find_limit(limits, covered, indices);
}

/* One for each axis that is short, or none unless all of those are accounted for. */
static size_t find_shortfalls(const struct array_user *writer, const struct index_limits *limits,
                              const struct hole_box *box, struct grid_shortfall found[3]) {
    size_t count = 0;
    unsigned taken = 0;
    for (uint32_t axis = box->rank; box->is_full && axis--;) {
        if (box->first[axis])
            return 0;
        if (box->end[axis] == box->shape[axis])
            continue;
        struct grid_shortfall each = {0};
        /* The last axis most often goes with x, and the one before with y. */
        bool is_matched = false;
        for (uint32_t turn = 0; turn < 3 && !is_matched; turn++) {
            each = (struct grid_shortfall){axis, .grid_axis = (box->rank - 1 - axis + turn) % 3};
            is_matched = !(taken >> each.grid_axis & 1) && falls_short(writer, limits, box, &each);
        }
        if (!is_matched)
            return 0;
        taken |= 1u << each.grid_axis;
        found[count++] = each;
    }
    return count;
}

/* An array that has no shape may have the one that the kernel's tests give it. */
static size_t find_with_shape(struct hole *hole, const struct index_limits *limits,
                              struct grid_shortfall found[3]) {
    size_t count = find_shortfalls(&hole->writer, limits, &hole->box, found);
    uint64_t length = hole->size / hole->item_size;
    for (size_t i = 0; i <= limits->count && !count; i++) {
        uint64_t width = i < limits->count ? limits->items[i].value : length;
        uint64_t shape[] = {length / width, width};
        bool is_flat = width == length;
        if (length % width || (!is_flat && !find_limit(limits, shape[0], PTX_FROM_INDICES)))
            continue;
        struct hole_box box = hole_box_in(hole, shape + is_flat, 2 - is_flat);
        if ((count = find_shortfalls(&hole->writer, limits, &box, found)))
            hole->box = box;
    }
    return count;
}

/* ---- Words ---- */

static void note_shortfall(struct finding *finding, const struct hole *hole,
                           const struct grid_shortfall *shortfall) {
    const struct launch *launch = hole->writer.launch;
    uint32_t blocks = launch->grid[shortfall->grid_axis];
    char letter = "xyz"[shortfall->grid_axis];
    const char *axis = hole_axis_name(finding, &hole->box, shortfall->array_axis);
    uint64_t covered = hole->box.end[shortfall->array_axis];
    uint64_t extent = hole->box.shape[shortfall->array_axis];
    const char *test =
        shortfall->test ? recent_place(finding, "test", &hole->writer, shortfall->test) : NULL;
    if (shortfall->ignores_block)
        finding_note(finding,
                     "%s never reads its block's index along %c, so only a block's %" PRIu64
                     " threads count, for %" PRIu64 " %s",
                     launch->kernel->name, letter, covered, extent, axis);
    else
        finding_note(finding,
                     "along %c, %u block%s of %" PRIu64 " cover%s %" PRIu64
                     " %s, but the kernel's test%s%s allows for %" PRIu64,
                     letter, blocks, wording_plural(blocks), shortfall->per_block,
                     blocks == 1 ? "s" : "", covered, axis, test ? " at " : "", test ? test : "",
                     extent);
}

/* Whether the grid would cover a 2D array with its first two numbers exchanged. */
static bool is_swapped(const struct hole *hole, const struct grid_shortfall *shortfall) {
    const struct launch *launch = hole->writer.launch;
    uint32_t own = shortfall->grid_axis, other = !own;
    return hole->box.rank == 2 && own < 2 &&
           launch->grid[other] ==
               divide_up(hole->box.shape[shortfall->array_axis], shortfall->per_block) &&
           launch->grid[own] ==
               divide_up(hole->box.shape[!shortfall->array_axis], launch->block[other]);
}

static const char *cure(struct finding *finding, const struct hole *hole,
                        const struct grid_shortfall *shortfall) {
    const struct launch *launch = hole->writer.launch;
    char letter = "xyz"[shortfall->grid_axis];
    uint64_t extent = hole->box.shape[shortfall->array_axis], step = shortfall->per_block;
    uint64_t blocks = divide_up(extent, step);
    const char *enough = arena_format(&finding->arena,
                                      "launch %" PRIu64 " blocks along %c, which is %" PRIu64
                                      " / %" PRIu64 " rounded up",
                                      blocks, letter, extent, step);
    if (shortfall->ignores_block) {
        bool has_blocks = launch->grid[shortfall->grid_axis] >= blocks;
        return arena_format(&finding->arena,
                            "add the block's index times its size to the index along %c%s%s",
                            letter, has_blocks ? "" : ", and ", has_blocks ? "" : enough);
    }
    if (is_swapped(hole, shortfall))
        return arena_format(
            &finding->arena,
            "swap the grid's two numbers, to (%u, %u): x comes first, and this "
            "kernel takes its %s from x",
            launch->grid[1], launch->grid[0],
            hole_axis_name(finding, &hole->box, shortfall->array_axis ^ shortfall->grid_axis));
    if (launch->note.flags & CUWHY_GRID_BY_FORALL)
        return arena_format(&finding->arena, "give the launch the count of all %" PRIu64 " items",
                            extent);
    return enough;
}

bool short_grid_explain(struct finding *finding, struct hole *hole) {
    const struct launch *launch = hole->writer.launch;
    if (!launch || hole->writer.store_traits & (PTX_FROM_DATA | PTX_FROM_GRID_SIZE))
        return false;
    struct index_limits limits = limits_of(&hole->writer);
    struct grid_shortfall shortfalls[3];
    size_t count = find_with_shape(hole, &limits, shortfalls);
    if (!count)
        return false;
    finding_note(finding, "%s was launched at %s with a grid of %s and blocks of %s",
                 launch->kernel->name,
                 finding_place(finding, finding->places.count ? "writer" : "launch", launch->site),
                 launches_index(finding, launch->grid, launch->grid),
                 launches_index(finding, launch->block, launch->block));
    const char *fix = "";
    for (size_t i = 0; i < count; i++) {
        note_shortfall(finding, hole, &shortfalls[i]);
        fix = arena_format(&finding->arena, "%s%s%s", fix, i ? "; and " : "",
                           cure(finding, hole, &shortfalls[i]));
    }
    finding->fix = fix;
    return true;
}
