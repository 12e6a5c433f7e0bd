#include "checks/calls/tensor_maps.h"

#include "base/checks.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "checks/wording/wording.h"
#include "ledger/device.h"

#include <inttypes.h>

const char *tensor_maps_describe(struct finding *finding, const struct tensor_map *map) {
    struct arena *arena = &finding->arena;
    const char *type = tensor_map_type_name(map), *sizes = "", *strides = "";
    if (map->rank == 1)
        return arena_format(arena, "%" PRIu64 " %s", map->sizes[0], type);
    if (map->rank == 2)
        return arena_format(arena, "%" PRIu64 " row%s of %" PRIu64 " %s, %" PRIu64 " bytes apart",
                            map->sizes[1], wording_plural(map->sizes[1]), map->sizes[0], type,
                            map->strides[0]);
    for (unsigned axis = 0; axis < map->rank; axis++) {
        sizes = arena_format(arena, "%s%s%" PRIu64, sizes, axis ? ", " : "", map->sizes[axis]);
        if (axis)
            strides = arena_format(arena, "%s%s%" PRIu64, strides, axis > 1 ? ", " : "",
                                   map->strides[axis - 1]);
    }
    return arena_format(arena, "%s with sizes {%s}, innermost first, and strides of {%s} bytes",
                        type, sizes, strides);
}

/* ---- Refusals ---- */

static void word_address(struct finding *finding, uint64_t address, unsigned alignment) {
    const struct allocation *allocation = allocation_or_block_at(address);
    finding->kind = FINDING_MISALIGNED;
    finding_title(finding,
                  "a tensor map's address must be a multiple of %u, and is %" PRIu64 " past one",
                  alignment, address % alignment);
    if (allocation)
        finding_note(finding, "it is %" PRIu64 " bytes into %s", address - allocation->node.start,
                     wording_allocation(finding, allocation));
    finding_fix(
        finding,
        "start the tensor at a multiple of %u bytes, as by copying the slice to an array of "
        "its own",
        alignment);
}

static void word_stride(struct finding *finding, const struct tensor_map *map, unsigned index) {
    uint64_t stride = map->strides[index], unit = tensor_map_alignment(map),
             item = tensor_map_item_size(map);
    finding_title(finding,
                  "a tensor map's strides must each be a multiple of %" PRIu64
                  " bytes, and globalStrides[%u] is %" PRIu64,
                  unit, index, stride);
    if (!index && item > 1 && stride >= map->sizes[0] && stride < map->sizes[0] * item) {
        finding_note(finding, "a row of %" PRIu64 " %s takes %" PRIu64 " bytes", map->sizes[0],
                     tensor_map_type_name(map), map->sizes[0] * item);
        finding_fix(finding, "give strides in bytes, not elements%s",
                    stride * item % unit ? ", and pad each row to such a multiple" : "");
        return;
    }
    finding_fix(finding,
                "pad the array so that this stride is %" PRIu64 " bytes, or %" PRIu64
                " elements, and keep globalDim as it is",
                round_up(stride, unit), round_up(stride, unit) / item);
}

static void word_box(struct finding *finding, const struct tensor_map *map,
                     enum tensor_map_rule rule, unsigned index, const char *side) {
    unsigned item = tensor_map_item_size(map), span = tensor_map_swizzle_span(map);
    const char *row = arena_format(&finding->arena, "%s is %u %s, or %u bytes", side, map->box[0],
                                   tensor_map_type_name(map), map->box[0] * item);
    if (rule == TENSOR_MAP_BOX_SIDE) {
        finding_title(finding, "each side of a tensor map's box must be from 1 to %d, and %s is %u",
                      TENSOR_MAP_LONGEST_SIDE, side, map->box[index]);
        finding_fix(finding, map->box[index] ? "use a smaller box, and several copies for one tile"
                                             : "give 1 for an axis that the box does not span");
    } else if (rule == TENSOR_MAP_BOX_UNIT) {
        finding_title(finding,
                      "the rows of a tensor map's box must be a multiple of %d bytes, and %s",
                      TENSOR_MAP_UNIT, row);
        finding_fix(finding, "make it a multiple of %u, such as %u", TENSOR_MAP_UNIT / item,
                    (unsigned)round_up(map->box[0], TENSOR_MAP_UNIT / item));
    } else if (rule == TENSOR_MAP_SWIZZLE_SPAN) {
        finding_title(finding,
                      "the rows of a tensor map's box must fit its swizzle of %u bytes, and %s",
                      span, row);
        finding_fix(finding, "make it at most %u, and copy a wider tile in several boxes",
                    span / item);
    } else {
        finding_title(finding, "a tensor map's box has %s, and may have at most %d",
                      wording_bytes(finding, tensor_map_box_size(map)), TENSOR_MAP_LARGEST_BOX);
        finding_fix(finding, "use a box that fits in a block's shared memory");
    }
}

/* `value` must be `range`. */
static void word_range(struct finding *finding, const char *name, uint64_t value, const char *range,
                       const char *fix) {
    finding_title(finding, "a tensor map's %s must be %s, and is %" PRIu64, name, range, value);
    finding_fix(finding, "%s", fix);
}

static void word_rule(struct finding *finding, const struct tensor_map *map,
                      enum tensor_map_rule rule, unsigned index, bool is_tiled) {
    static const char *const options[] = {"interleave", "swizzle", "l2Promotion", "oobFill"};
    const uint32_t chosen[] = {map->interleave, map->swizzle, map->promotion, map->fill};
    struct arena *arena = &finding->arena;
    switch (rule) {
    case TENSOR_MAP_TYPE:
        word_range(
            finding, "tensorDataType", map->type, "one that this card has, from 0 to 12",
            "pass one of CUtensorMapDataType; the packed types need compute capability 10.0");
        break;
    case TENSOR_MAP_RANK:
        word_range(finding, "tensorRank", map->rank, "from 1 to 5",
                   "merge axes that are contiguous, or use one map for each outer index");
        break;
    case TENSOR_MAP_OPTION:
        word_range(finding, options[index], chosen[index], "one that this card has",
                   "pass a constant of that argument's own enum; the ATOM swizzles need compute "
                   "capability 10.0");
        break;
    case TENSOR_MAP_INTERLEAVED_RANK:
        word_range(finding, "tensorRank", map->rank, "at least 3 where it is interleaved",
                   "pass CU_TENSOR_MAP_INTERLEAVE_NONE");
        break;
    case TENSOR_MAP_ALIGNMENT:
        word_address(finding, map->address, tensor_map_alignment(map));
        break;
    case TENSOR_MAP_ADDRESS:
        word_range(finding, "globalAddress", map->address, "below 2^57",
                   "pass the array's device pointer");
        break;
    case TENSOR_MAP_EXTENT:
        word_range(finding, arena_format(arena, "globalDim[%u]", index), map->sizes[index],
                   "from 1 to 2^32",
                   "give each axis's size in elements, as a cuuint64_t, and make no map of an "
                   "empty tensor");
        break;
    case TENSOR_MAP_STRIDE_UNIT:
        word_stride(finding, map, index);
        break;
    case TENSOR_MAP_STRIDE_LIMIT:
        word_range(
            finding, arena_format(arena, "globalStrides[%u]", index), map->strides[index],
            "below 2^40",
            "give the strides of all axes but the innermost, in bytes; none may be negative");
        break;
    case TENSOR_MAP_STEP:
        word_range(finding, arena_format(arena, "elementStrides[%u]", index), map->steps[index],
                   "from 1 to 8",
                   "give 1 to copy every element; the array's layout goes in globalStrides");
        break;
    case TENSOR_MAP_FILL:
        finding_title(finding, "a tensor map of %s cannot be filled with NaN",
                      tensor_map_type_name(map));
        finding_fix(finding, "pass CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, which fills with zeros");
        break;
    default:
        word_box(finding, map, rule, index,
                 is_tiled ? arena_format(arena, "boxDim[%u]", index) : "channelsPerPixel");
    }
}

static bool explain_old_card(struct call *call) {
    const struct context *context = context_current();
    const struct profile *card = context ? device_profile(context->device) : NULL;
    if (call->result != CUDA_ERROR_NOT_SUPPORTED || !card || card->capability >= 90)
        return false;
    struct finding *finding = wording_begin(call, FINDING_API_ERROR, "call");
    finding->severity = FINDING_ERROR_IF_PROGRAM_FAILS;
    finding_title(finding, "tensor maps need compute capability 9.0, and %s has %u.%u", card->name,
                  card->capability / 10, card->capability % 10);
    finding_fix(finding, "use ordinary loads or cp.async on this card");
    call_report(call, finding);
    return true;
}

void tensor_maps_explain(struct call *call, const struct tensor_map *map, const char *unreadable) {
    unsigned index = 0;
    enum tensor_map_rule rule = unreadable ? TENSOR_MAP_IS_VALID : tensor_map_check(map, &index);
    if (explain_old_card(call) || call->result != CUDA_ERROR_INVALID_VALUE || !(rule || unreadable))
        return;
    /* Later cards have types and swizzles whose own rules are not known here. */
    const struct context *context = context_current();
    if ((rule == TENSOR_MAP_TYPE || rule == TENSOR_MAP_OPTION) && context &&
        device_profile(context->device)->capability > 90)
        return;
    struct finding *finding = wording_begin(call, FINDING_API_ERROR, "call");
    if (unreadable) {
        finding_title(finding, "%s is given no readable %s", wording_call(call), unreadable);
        finding_fix(finding, "pass a pointer to host memory there, even for a tensor of rank 1");
    } else {
        word_rule(finding, map, rule, index, call->id == API_cuTensorMapEncodeTiled);
    }
    if (rule > TENSOR_MAP_OPTION)
        finding_note(finding, "the tensor is %s", tensor_maps_describe(finding, map));
    call_report(call, finding);
}

void tensor_maps_explain_address(struct call *call, uint64_t address) {
    if (explain_old_card(call) || call->result != CUDA_ERROR_INVALID_VALUE ||
        address % TENSOR_MAP_UNIT == 0)
        return;
    struct finding *finding = wording_begin(call, FINDING_MISALIGNED, "call");
    word_address(finding, address, TENSOR_MAP_UNIT);
    call_report(call, finding);
}

/* ---- Reach ---- */

void tensor_maps_fix_reach(struct finding *finding, const struct tensor_map *map, uint64_t room) {
    struct tensor_map swapped = *map;
    swapped.sizes[0] = map->sizes[1];
    swapped.sizes[1] = map->sizes[0];
    if (map->rank == 2 && tensor_map_reach(&swapped) <= room &&
        swapped.sizes[0] * tensor_map_item_size(map) <= map->strides[0])
        finding_fix(finding, "give the sizes innermost first, as {%" PRIu64 ", %" PRIu64 "}",
                    swapped.sizes[0], swapped.sizes[1]);
    else
        finding_fix(finding,
                    "give the map the array's own sizes and strides, since copies are cut off only "
                    "at the map's edges; or allocate the %" PRIu64 " bytes that it describes",
                    tensor_map_reach(map));
}

void tensor_maps_check_reach(struct call *call, const struct tensor_map *map) {
    /* Sizes like this are a way to have no edge, or to make addresses wrap. */
    enum { BOUNDLESS = 1 << 30 };
    unsigned checks = settings_get()->checks;
    const struct allocation *allocation = allocation_or_block_at(map->address);
    if (backend->is_virtual || !(checks & CHECK_BOUNDS) ||
        checks & (CHECK_RACE | CHECK_INIT | CHECK_SYNC) || !allocation || allocation->freed_at ||
        allocation->kind == ALLOCATION_MAPPED || map->interleave ||
        tensor_map_check(map, &(unsigned){0}))
        return;
    for (unsigned axis = 0; axis < map->rank; axis++)
        if (map->sizes[axis] >= BOUNDLESS)
            return;
    uint64_t room = allocation->node.start + allocation->size - map->address;
    if (tensor_map_reach(map) <= room)
        return;
    struct finding *finding = wording_begin(call, FINDING_OUT_OF_BOUNDS, "call");
    finding->severity = FINDING_WARNING;
    finding_title(finding,
                  "a tensor map describes %" PRIu64 " bytes, but its array has only %" PRIu64,
                  tensor_map_reach(map), room);
    finding_note(finding, "the tensor is %s, in %s", tensor_maps_describe(finding, map),
                 wording_allocation(finding, allocation));
    finding_note(finding, "--check all shows whether a copy goes past the array's end");
    tensor_maps_fix_reach(finding, map, room);
    call_report(call, finding);
}
