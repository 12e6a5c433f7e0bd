/* Races whose cause lies in the launch's shape or in a loop, and not between the two accesses. */
#include "base/numbers.h"
#include "checks/kernel/fault_wording.h"
#include "checks/wording/wording.h"
#include "ptx/analysis/dependence.h"
#include "ptx/flow.h"

#include <string.h>

/* ---- A dimension that the kernel ignores ---- */

/* The indices that the kernel reads. All, if it has another way to tell threads apart. */
static uint32_t indices_read(struct arena *arena, const struct fault *fault) {
    const struct ptx_function *function = fault->access.function;
    if (!function || !function->is_kernel)
        return PTX_FROM_INDICES;
    for (uint32_t i = 0; i < function->instruction_count; i++) {
        const struct ptx_instruction *each = &function->instructions[i];
        bool calls =
            each->mnemonic->opcode == PTX_OP_CALL &&
            (each->operands[1].kind != PTX_FUNCTION || each->operands[1].function->is_defined);
        if (calls ||
            (each->operand_count == 2 && each->operands[1].kind == PTX_SPECIAL &&
             (strstr(each->operands[1].name, "%lane") || strstr(each->operands[1].name, "%warp") ||
              strstr(each->operands[1].name, "%cluster"))))
            return PTX_FROM_INDICES;
    }
    return ptx_dependences_find(arena, function).traits;
}

bool race_fix_ignored_axis(const struct fault_report *report) {
    const struct fault *fault = report->fault;
    const struct launch *launch = report->launch;
    uint32_t read = indices_read(&report->finding->arena, fault), differing = 0;
    if (fault->other.block[0] == FAULT_EARLIER_BLOCK)
        return false;
    for (unsigned axis = 0; axis < 3; axis++) {
        differing |=
            fault->access.thread[axis] != fault->other.thread[axis] ? PTX_FROM_THREAD << axis : 0;
        differing |=
            fault->access.block[axis] != fault->other.block[axis] ? PTX_FROM_BLOCK << axis : 0;
    }
    /* Along x, many threads at one element are more often meant to add up. */
    bool is_along_x = differing & (PTX_FROM_THREAD | PTX_FROM_BLOCK);
    if (!differing || differing & read || is_along_x || !(read & PTX_FROM_INDICES))
        return false;
    unsigned bit = __builtin_ctz(differing), axis = bit % 3;
    bool is_grid = bit >= 3;
    const struct dialect *dialect = report->dialect;
    const char *index = dialect->block_index
                            ? FAULT_FORMAT(report, "%s(%u)", dialect->block_index, axis)
                            : FAULT_FORMAT(report, "%s%sIdx.%c", dialect->index_prefix,
                                           is_grid ? "block" : "thread", "xyz"[axis]);
    finding_note(
        report->finding,
        "the %s has %u %s along %c, but the kernel never reads %s, so they all do the same "
        "work",
        is_grid ? "grid" : "block", (is_grid ? launch->grid : launch->block)[axis],
        is_grid ? "blocks" : "threads", "xyz"[axis], index);
    finding_fix(report->finding,
                "launch with 1 along %c in the %s, or use %s to give each its own part of the work",
                "xyz"[axis], is_grid ? "grid" : "block", index);
    return true;
}

/* ---- Loops ---- */

/* Where the instruction stands in its own function's source, else in its PTX. */
static uint32_t position_of(const struct ptx_instruction *instruction, bool is_outermost) {
    const struct ptx_location *location = instruction->location;
    if (!location)
        return instruction->text_line;
    if (!is_outermost)
        location = access_location(&(struct fault_access){.instruction = instruction});
    while (is_outermost && location->inlined_at)
        location = location->inlined_at;
    return location ? location->line : 0;
}

/* Whether the later access stands above the earlier one, with a barrier between them. Within one
 * pass that barrier would order them, so they are of different passes. The lines tell this even
 * where the compiler has unrolled the loop. */
static bool spans_passes(const struct fault *fault) {
    const struct ptx_function *function = fault->access.function;
    bool is_outermost =
        position_of(fault->access.instruction, true) != position_of(fault->other.instruction, true);
    uint32_t later = position_of(fault->access.instruction, is_outermost);
    uint32_t earlier = position_of(fault->other.instruction, is_outermost);
    for (uint32_t i = 0; later && i < function->instruction_count; i++) {
        const struct ptx_instruction *each = &function->instructions[i];
        bool is_barrier =
            (each->mnemonic->opcode == PTX_OP_BAR || each->mnemonic->opcode == PTX_OP_BARRIER) &&
            ptx_has(each->mnemonic, "sync") && !ptx_has(each->mnemonic, "warp") &&
            each->operand_count == 1;
        uint32_t position = is_barrier ? position_of(each, is_outermost) : 0;
        if (position > later && position < earlier)
            return true;
    }
    return false;
}

bool race_fix_between_passes(const struct fault_report *report) {
    const struct fault *fault = report->fault;
    if (!fault->access.function || fault->access.function != fault->other.function ||
        memcmp(fault->access.block, fault->other.block, sizeof fault->other.block) != 0 ||
        !spans_passes(fault))
        return false;
    finding_note(report->finding,
                 "the %s belongs to the next pass of the loop, and the barrier inside the loop "
                 "comes after it",
                 fault->access.kind == FAULT_READ ? "read" : "write");
    finding_fix(report->finding,
                "call %s at the end of the loop's body, after %s, where every thread of the block "
                "reaches it",
                report->dialect->barrier, fault_at(report, NULL, &fault->other));
    return true;
}

bool race_is_in_loop(const struct fault_report *report) {
    const struct fault *fault = report->fault;
    const struct ptx_function *function = fault->access.function;
    if (!function || function != fault->other.function)
        return false;
    struct ptx_flow flow = ptx_flow_build(&report->finding->arena, function);
    uint32_t first = flow.block_of[fault->other.instruction - function->instructions];
    uint32_t last = flow.block_of[fault->access.instruction - function->instructions];
    if (first == PTX_NO_BLOCK || last == PTX_NO_BLOCK)
        return false;
    for (uint32_t block = min_u64(first, last); block <= max_u64(first, last); block++)
        if (!flow.blocks[block].loop_depth)
            return false;
    return true;
}

/* The access itself may be in a pass that the compiler has taken out of the loop. */
static bool is_line_in_loop(const struct fault_report *report) {
    const struct ptx_function *function = report->fault->access.function;
    if (!function)
        return false;
    struct ptx_flow flow = ptx_flow_build(&report->finding->arena, function);
    for (uint32_t i = 0; i < function->instruction_count; i++) {
        struct fault_access each = report->fault->access;
        each.instruction = &function->instructions[i];
        if (flow.block_of[i] != PTX_NO_BLOCK && flow.blocks[flow.block_of[i]].loop_depth &&
            access_same_line(&each, &report->fault->access))
            return true;
    }
    return false;
}

/* The same thread of two blocks comes to an element that is its own in a later block. None races in
 * the first block's elements, as they would if each block went over the whole array. */
bool race_fix_loop_step(const struct fault_report *report) {
    const struct fault *fault = report->fault;
    const struct launch *launch = report->launch;
    uint32_t threads = launch->block[0];
    if (!report->subject.item_size || report->dialect->block_index || threads == 1 ||
        fault->object.space != PTX_GLOBAL || launch_volume(launch->block) != threads ||
        launch_volume(launch->grid) != launch->grid[0] ||
        fault->other.block[0] == FAULT_EARLIER_BLOCK ||
        fault->access.block[0] == fault->other.block[0] ||
        fault->access.thread[0] != fault->other.thread[0] ||
        !access_same_line(&fault->access, &fault->other))
        return false;
    int64_t index = subject_index(&report->subject, fault->access.address);
    int64_t start = (int64_t)max_u64(fault->access.block[0], fault->other.block[0]) * threads;
    if (index < start || index % threads != fault->access.thread[0] ||
        subject_index(&report->subject, fault->lowest) < threads || !is_line_in_loop(report))
        return false;
    finding_fix(report->finding,
                "a block's loop runs on into the next block's elements: step by the number of "
                "threads in the whole grid: %s",
                SPELL_FOR(launch, PHRASE_LOOP_ALONG_X));
    return true;
}
