/* A copy's or a fill's node keeps its addresses, and the driver checks them only when the node is
 * made. Their memory may be gone by the time that the graph is launched. */
#include "checks/wording/wording.h"
#include "driver/graphs/plan.h"

static bool is_gone(const struct allocation *allocation, uint64_t address) {
    return allocation->freed_at && allocation_is_still_freed(allocation, address);
}

/* A mapping may lose any of its parts. Rows with gaps between them may step over a hole. */
static struct allocation *find_freed(const struct plan_node *node, const struct copy_side *side) {
    uint64_t extent = copy_extent(&node->copy, side);
    bool is_solid = extent == node->copy.width * node->copy.height * node->copy.depth;
    struct allocation *block = allocation_dropped_block(side->address, node->note.serial);
    if (block && is_gone(block, side->address))
        return block;
    for (uint64_t at = side->address; at - side->address < extent;) {
        struct allocation *piece = allocation_at(at);
        if (piece && is_gone(piece, at))
            return piece;
        if (!piece || piece->kind != ALLOCATION_MAPPED || !is_solid)
            break;
        at = piece->node.start + piece->size;
    }
    return NULL;
}

/* An allocation that is newer than the node, has its address, and is too short for it; or null. */
static struct allocation *find_short_successor(const struct plan_node *node,
                                               const struct copy_side *side) {
    struct allocation *allocation = allocation_at(side->address);
    uint64_t start, size;
    if (!allocation || allocation->freed_at || allocation->serial <= node->note.serial ||
        allocation->in_graph || allocation->kind == ALLOCATION_REGISTERED ||
        allocation_find_whole(side->address, &start, &size))
        return NULL;
    uint64_t room = allocation->node.start + allocation->size - side->address;
    return copy_extent(&node->copy, side) > room ? allocation : NULL;
}

static void word_successor(struct finding *finding, const struct allocation *successor,
                           uint64_t extent) {
    finding_note(finding, "its address now lies in %s, which has no room for the node's %s",
                 wording_allocation(finding, successor), wording_bytes(finding, extent));
    finding_fix(finding, "keep the memory for as long as the graph is launched, or update the "
                         "graph with the new address and size");
}

static bool check_side(struct call *call, const struct plan_node *node,
                       const struct copy_side *side, const char *verb) {
    if (side->space == COPY_NOWHERE)
        return false;
    struct allocation *freed = find_freed(node, side);
    struct allocation *culprit = freed ? freed : find_short_successor(node, side);
    if (!culprit)
        return false;
    cause_mark *mark = freed ? wording_freed_mark(freed) : &culprit->misuse;
    struct finding *finding =
        finding_create(freed ? wording_freed_kind(freed) : FINDING_USE_AFTER_FREE, FINDING_ERROR);
    if (cause_claim(mark, finding)) {
        finding_title(finding, "%s %s memory that has been freed", plan_copy_name(node), verb);
        finding_place(finding, "use", node->note.site);
        finding_note(finding,
                     "the graph was launched at %s, and keeps the address that it was given",
                     finding_place(finding, "launch", call_site(call)));
        if (freed)
            wording_freed(finding, freed);
        else
            word_successor(finding, culprit, copy_extent(&node->copy, side));
        finding_send(finding);
    } else {
        finding_free(finding);
    }
    struct context *context = context_current();
    if (context && culprit->kind != ALLOCATION_BLOCK && cause_stands(*mark))
        context->stray_copy = *mark;
    return true;
}

bool plan_check_copy(struct call *call, const struct plan_node *node) {
    const struct copy *copy = &node->copy;
    if (!copy->width || !copy->height || !copy->depth)
        return false;
    bool is_read = check_side(call, node, &copy->from, "reads");
    return check_side(call, node, &copy->to, "writes") || is_read;
}
