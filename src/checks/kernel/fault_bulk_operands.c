/* Operands of bulk copies, mbarriers and cluster addresses that a card refuses, and copies that
 * leave their arrays. */
#include "checks/calls/tensor_maps.h"
#include "checks/kernel/async_faults.h"
#include "checks/wording/wording.h"

#include <inttypes.h>
#include <string.h>

static void finish(const struct fault_report *report) {
    fault_note_threads(report);
    finding_note(report->finding, "%s", fault_launch(report));
}

void fault_word_bulk_size(struct fault_report *report) {
    struct finding *finding = report->finding;
    finding->kind = FINDING_MISALIGNED;
    fault_place(report, "access", &report->fault->access);
    finding_title(finding, "a bulk copy in %s is of %" PRIu64 " bytes, which is no multiple of 16",
                  report->kernel, report->fault->numbers[0]);
    finding_note(finding,
                 "a card reports nothing, and an mbarrier that expects that many never completes");
    finding_fix(finding,
                "give the size in bytes, and copy what is left after a multiple of 16 with "
                "ordinary loads and stores");
    finish(report);
}

static void word_unaligned(const struct fault_report *report) {
    const struct fault *fault = report->fault;
    uint64_t alignment = fault->operand.wanted;
    const char *where =
        fault->object.kind == FAULT_NO_OBJECT
            ? "an address"
            : subject_element(report->finding, &report->subject, fault->access.address);
    finding_title(report->finding,
                  "a %s in %s starts at %s, which is %" PRIu64 " bytes past a multiple of %" PRIu64,
                  async_operation_name(&fault->access), report->kernel, where,
                  fault->access.address % alignment, alignment);
    if (fault->object.space == PTX_SHARED)
        finding_fix(report->finding,
                    "declare the array with alignas(%" PRIu64 "), and start each tile in it at a "
                    "multiple of that",
                    alignment);
    else
        finding_fix(report->finding,
                    "start the copy at a multiple of %" PRIu64 " bytes, as by padding each row",
                    alignment);
}

static void word_missing_block(const struct fault_report *report) {
    struct fault_operand operand = report->fault->operand;
    finding_title(report->finding,
                  "%s uses the shared memory of the block of rank %" PRId64
                  ", but its cluster has %" PRIu64 " block%s",
                  report->kernel, operand.given, operand.wanted, wording_plural(operand.wanted));
    finding_fix(report->finding,
                operand.wanted == 1
                    ? "launch it in clusters, with __cluster_dims__ or the attribute "
                      "cudaLaunchAttributeClusterDimension"
                    : "use ranks from 0 to below cluster.num_blocks(); a rank counts "
                      "within the cluster, unlike blockIdx");
}

static void word_tensor_operand(const struct fault_report *report) {
    struct fault_operand operand = report->fault->operand;
    struct finding *finding = report->finding;
    const char *copy = FAULT_FORMAT(report, "a tensor copy in %s", report->kernel);
    if (operand.problem == FAULT_WRONG_RANK) {
        finding_title(finding, "%s gives %" PRId64 " coordinate%s, but its map has rank %" PRIu64,
                      copy, operand.given, wording_plural(operand.given), operand.wanted);
        finding_fix(finding, "give one coordinate for each axis of the map, innermost first");
    } else if (operand.problem == FAULT_UNALIGNED_BOX) {
        finding->kind = FINDING_MISALIGNED;
        finding_title(finding,
                      "%s starts at element %" PRId64
                      " of a row, which is not at a multiple of 16 bytes",
                      copy, operand.given);
        finding_fix(
            finding,
            "make the innermost coordinate, which comes first in PTX, a multiple of %" PRIu64,
            operand.wanted);
    } else if (operand.problem == FAULT_NEGATIVE_STORE) {
        finding->kind = FINDING_OUT_OF_BOUNDS;
        finding_title(finding, "%s stores at coordinate %" PRId64 " of axis %" PRIu64, copy,
                      operand.given, operand.wanted);
        finding_fix(finding, "start the box inside the tensor; only a load may start before it");
    } else if (operand.problem == FAULT_NO_SUCH_REDUCTION) {
        finding_title(finding, "%s makes a reduction that a map of %s does not have", copy,
                      tensor_map_type_name(&(struct tensor_map){.type = operand.given}));
        finding_fix(
            finding,
            "use a type that has it: floats of 32 and 64 bits only add, and integers need 32 bits");
    } else {
        finding_title(finding, "%s is given %s", copy,
                      operand.problem == FAULT_NO_TENSOR_MAP ? "bytes that are no valid tensor map"
                      : operand.given == PTX_LOCAL ? "a copy of its tensor map in local memory"
                                                   : "a tensor map in shared memory");
        finding_fix(
            finding,
            "%spass the map by value as const __grid_constant__ CUtensorMap, or copy it "
            "to constant or global memory",
            operand.problem == FAULT_NO_TENSOR_MAP ? "check that encoding it succeeded, and " : "");
    }
}

void fault_word_bad_operand(struct fault_report *report) {
    struct fault_operand operand = report->fault->operand;
    struct finding *finding = report->finding;
    fault_place(report, "access", &report->fault->access);
    if (operand.problem == FAULT_UNALIGNED_COPY) {
        finding->kind = FINDING_MISALIGNED;
        word_unaligned(report);
    } else if (operand.problem == FAULT_NO_SUCH_BLOCK) {
        finding->kind = FINDING_OUT_OF_BOUNDS;
        word_missing_block(report);
    } else if (operand.problem == FAULT_TOO_MANY_ARRIVALS) {
        finding->kind = FINDING_BARRIER_DIVERGENCE;
        finding_title(finding,
                      "%s counts %" PRId64 " arrivals at an mbarrier that awaits only %" PRIu64,
                      report->kernel, operand.given, operand.wanted);
        finding_fix(finding, "initialise it with the sum of the counts that each phase gets");
    } else {
        finding->kind = FINDING_KERNEL_ARGUMENTS;
        word_tensor_operand(report);
    }
    finish(report);
}

/* ---- Bounds ---- */

static bool changes_maps(const struct ptx_function *function) {
    for (uint32_t i = 0; i < function->instruction_count; i++)
        if (function->instructions[i].mnemonic->opcode == PTX_OP_TENSORMAP)
            return true;
    return false;
}

/* The map by which the copy came there, if that is known. */
static bool find_map(const struct fault_report *report, struct tensor_map *map,
                     const struct site **site) {
    const struct launch *launch = report->launch;
    const struct fault *fault = report->fault;
    const struct encoded_map *encoded = tensor_maps_find_in(fault->object.base);
    uint32_t words[TENSOR_MAP_USED / 4];
    uint32_t offset = fault->object.kind == FAULT_ARGUMENT
                          ? launch->pointers.items[fault->object.pointer].offset
                          : UINT32_MAX;
    if (offset + sizeof words <= launch->kernel->signature.size) {
        memcpy(words, launch->bytes + offset, sizeof words);
        tensor_map_decode(words, map);
        encoded = tensor_maps_find(map->address);
    } else if (encoded && !changes_maps(fault->access.function)) {
        *map = encoded->map;
    } else {
        return false;
    }
    if (tensor_map_check(map, &(unsigned){0}))
        return false;
    bool is_same = encoded && tensor_map_reach(&encoded->map) == tensor_map_reach(map);
    *site = is_same ? encoded->record.created_at : NULL;
    return fault->highest - map->address < tensor_map_reach(map);
}

static void word_map(const struct fault_report *report) {
    const struct fault_object *object = &report->fault->object;
    struct finding *finding = report->finding;
    struct tensor_map map;
    const struct site *site;
    if (!find_map(report, &map, &site)) {
        finding_fix(finding,
                    "give the tensor map the array's own sizes and strides, since copies are cut "
                    "off only at the map's edges");
        return;
    }
    uint64_t room = object->base + object->size - map.address;
    finding_note(
        finding, "its map%s describes %s, which takes %" PRIu64 " bytes; the array has %" PRIu64,
        site ? FAULT_FORMAT(report, ", encoded at %s,", finding_place(finding, "map", site)) : "",
        tensor_maps_describe(finding, &map), tensor_map_reach(&map), room);
    tensor_maps_fix_reach(finding, &map, room);
}

bool fault_word_copy_bounds(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    enum async_actor actor = async_actor_of(&fault->access);
    if (actor == ACTOR_THREAD || actor == ACTOR_COPY ||
        fault->object.kind == FAULT_DYNAMIC_SHARED || fault->kind == FAULT_INDEX)
        return false;
    bool by_map = ptx_has(fault->access.instruction->mnemonic, "tensor"),
         is_before = fault->lowest < fault->object.base;
    if (by_map && fault->object.space == PTX_GLOBAL && report->subject.parameter) {
        report->subject.name =
            FAULT_FORMAT(report, "the array of %s", report->subject.parameter->name);
        report->subject.named = false;
    }
    finding->kind = FINDING_OUT_OF_BOUNDS;
    fault_place(report, "access", &fault->access);
    finding_title(finding, "a %s in %s %s %s the %s of %s, which has %s",
                  async_operation_name(&fault->access), report->kernel, fault_verb(&fault->access),
                  is_before ? "before" : "past", is_before ? "start" : "end", report->subject.name,
                  wording_bytes(finding, fault->object.size));
    if (by_map && fault->object.space == PTX_GLOBAL)
        word_map(report);
    else if (actor == ACTOR_PRODUCT)
        finding_fix(finding,
                    "check the descriptor's start, its two offsets and its swizzle against the "
                    "tile's layout; each field counts units of 16 bytes");
    else
        finding_fix(finding,
                    by_map ? "make room for the map's whole box in the tile"
                           : "keep the copy inside the array: its size counts bytes, and the last "
                             "piece may have to be shorter");
    finding_note(finding, "it reaches the 16 bytes from byte %" PRId64 " on",
                 (int64_t)((is_before ? fault->lowest : fault->highest) - fault->object.base));
    fault_note_threads(report);
    fault_note_subject(report);
    return true;
}
