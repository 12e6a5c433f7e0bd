#include "checks/outputs/fetches.h"

#include "base/heap.h"
#include "checks/order/order.h"
#include "checks/outputs/hole.h"
#include "checks/trail/index_lines.h"
#include "checks/wording/wording.h"
#include "host/site.h"

#include <inttypes.h>

enum { WIDEST_PADDING = 16, MOST_EXAMINED = 1 << 12 };

static struct map examined; /* A cause for each line, size and gap, under LOCK_LEDGER. */

/* A copy that is repeated is looked into once, whatever comes of that. */
static bool is_new(struct finding *finding, const struct site *site, uint64_t size, uint64_t gap) {
    uint64_t key = hash_step(hash_step((uintptr_t)site, size), gap == 0);
    lock_take(LOCK_LEDGER);
    cause_mark *mark = map_get(&examined, key);
    if (!mark && examined.count < MOST_EXAMINED)
        map_put(&examined, key, (void *)(mark = HEAP_NEW(cause_mark)));
    lock_release(LOCK_LEDGER);
    return mark && cause_claim(mark, finding);
}

static const char *copier(struct call *call) {
    return traits_of_call(call)->hides_calls ? "this line" : wording_call(call);
}

/* Short gaps that split the elements are those between a struct's members. */
static bool is_struct_padding(const struct hole *hole) {
    uint64_t end = 0;
    for (size_t i = 0; i < hole->runs.count; end = hole->runs.items[i++].end)
        if (hole->runs.items[i].start - end >= WIDEST_PADDING)
            return false;
    const struct parameter *parameter =
        hole->writer.launch ? recent_parameter(&hole->writer) : NULL;
    bool has_numbers = parameter && parameter->type && parameter->type->kind != 'V';
    return hole->written && hole->size - end < WIDEST_PADDING && !has_numbers;
}

/* ---- Rows with a pitch ---- */

static void begin_pitch(struct finding *finding, struct call *call, const struct allocation *owner,
                        uint64_t width) {
    finding->severity = FINDING_WARNING;
    finding_place(finding, "copy", call_site(call));
    finding_note(finding, "a row has %" PRIu64 " bytes, and the pitch is %" PRIu64 ", in %s", width,
                 owner->pitch, wording_allocation(finding, owner));
}

static bool is_copied_as_packed(struct finding *finding, struct call *call, const struct hole *hole,
                                const struct allocation *owner) {
    uint64_t width = hole->first_gap, height = owner->size / owner->pitch;
    if (hole->rows.count > 1 || width >= owner->pitch || hole->size != width * height)
        return false;
    begin_pitch(finding, call, owner, width);
    finding_title(finding, "%s copies padded rows to the host as if they were packed",
                  copier(call));
    finding_fix(finding, "copy in two dimensions, with a pitch of %" PRIu64 " for the source",
                owner->pitch);
    return true;
}

static bool is_written_as_packed(struct finding *finding, struct call *call,
                                 const struct hole *hole, const struct allocation *owner) {
    struct hole whole;
    bool is_packed = hole_measure(&whole, hole_row(owner->node.start, owner->size)) &&
                     hole->rows.count > 1 && whole.written == hole->size &&
                     whole.first_gap == hole->size;
    hole_free(&whole);
    if (!is_packed)
        return false;
    const struct array_user *writer = &hole->writer;
    const char *store =
        writer->launch ? recent_place(finding, "write", writer, writer->store) : NULL;
    begin_pitch(finding, call, owner, hole->rows.width);
    finding_title(finding, "%s copies padded rows to the host, but they were written as if packed",
                  copier(call));
    if (store)
        finding_note(finding, "%s writes them at %s", writer->launch->kernel->name, store);
    finding_fix(finding, "write row y at y * %" PRIu64 " bytes from the start, which is the pitch",
                owner->pitch);
    return true;
}

static bool is_row_padding(const struct hole *hole, const struct allocation *owner) {
    return hole->rows.count == 1 && hole->first_gap && hole->first_gap < owner->pitch &&
           hole->size >= owner->pitch &&
           hole_find_gap((struct hole_rows){hole->rows.address, hole->first_gap,
                                            hole->size / owner->pitch, owner->pitch}) == UINT64_MAX;
}

/* ---- Other holes ---- */

static void word_writer(struct finding *finding, struct call *call, struct hole *hole) {
    const struct array_user *writer = &hole->writer;
    const char *kernel = finding->kernel = writer->launch->kernel->name;
    bool is_explained = short_grid_explain(finding, hole);
    finding_title(finding, "%s leaves %s unwritten%s", kernel, hole_amount(finding, hole),
                  is_explained ? ", because its threads do not reach them" : "");
    const char *store = recent_place(finding, "write", writer, writer->store);
    hole_show(finding, hole);
    if (is_explained) {
        finding->severity = FINDING_WARNING;
    } else {
        const struct ptx_instruction *guard = short_grid_find_guard(hole);
        const char *test = guard ? recent_place(finding, "test", writer, guard) : NULL;
        if (store)
            finding_note(finding, "it writes at %s%s%s", store,
                         test ? ", after testing its index at " : "", test ? test : "");
        trail_note_index_lines(finding, writer->dependences.function, writer->store);
        finding_note(finding, "it was launched at %s, with %" PRIu64 " threads",
                     finding_place(finding, "launch", writer->launch->site),
                     launch_volume(writer->launch->grid) * launch_volume(writer->launch->block));
        finding_fix(finding, "have a thread write each element, or fill the array first; if only "
                             "a part of it is meant to be used, copy only that part");
    }
    finding_note(finding, "%s copies them to the host, where they hold arbitrary values",
                 finding_place(finding, "copy", call_site(call)));
}

static void word_no_writer(struct finding *finding, struct call *call, const struct copy *copy,
                           const struct hole *hole, const struct allocation *owner) {
    finding_place(finding, "copy", call_site(call));
    finding_title(finding, "%s copies device memory to the host, and nothing has written %s",
                  copier(call), hole->written ? hole_amount(finding, hole) : "it");
    hole_show(finding, hole);
    finding_fix(finding, "new device memory has arbitrary contents: %s",
                hole->written ? "write the rest of it too, or copy only the part that was written"
                              : SPELL(call, PHRASE_INITIALIZE_MEMORY));
    /* A test of bandwidth copies such memory too, but to pinned memory. A line that makes an
     * array only to copy it wants a host array of that shape. */
    if (!hole->written && traits_of_call(call)->fetches_only_to_use &&
        site_user_hash(owner->allocated_at) != site_user_hash(call_site(call)) &&
        !allocation_at(copy->to.address) && !recent_has_user(copy->from.address))
        finding->severity = FINDING_WARNING;
}

static bool word(struct finding *finding, struct call *call, const struct copy *copy,
                 struct hole *hole, const struct allocation *owner) {
    hole_identify(hole, finding, NULL);
    if (owner->pitch && copy->from.address == owner->node.start &&
        (is_copied_as_packed(finding, call, hole, owner) ||
         is_written_as_packed(finding, call, hole, owner)))
        return true;
    if ((owner->pitch && is_row_padding(hole, owner)) || is_struct_padding(hole))
        return false;
    if (hole->writer.launch)
        word_writer(finding, call, hole);
    else
        word_no_writer(finding, call, copy, hole, owner);
    finding_note(finding, "it is %s", wording_allocation(finding, owner));
    return true;
}

static bool goes_to_host(const struct copy *copy) {
    const struct allocation *to = allocation_at(copy->to.address);
    return !copy->is_fill && copy->from.space != COPY_NOWHERE && copy->to.space != COPY_NOWHERE &&
           (!to || to->freed_at || to->kind == ALLOCATION_PINNED ||
            to->kind == ALLOCATION_REGISTERED) &&
           copy->to.space != COPY_DEVICE;
}

void fetches_check(struct call *call, const struct copy *copy) {
    /* Behind a wait, the work that writes the source may not have run. */
    if (copy->depth > 1 || !hole_is_tracked(copy->from.address) || !goes_to_host(copy) ||
        order_has_held_streams())
        return;
    struct allocation *owner = allocation_or_block_at(copy->from.address);
    struct hole_rows rows = {copy->from.address, copy->width, copy->height, copy->from.pitch};
    if (!owner || copy_extent(copy, &copy->from) > owner->node.start + owner->size - rows.address ||
        cause_stands(owner->unwritten) || cause_stands(owner->misuse) ||
        cause_stands(owner->shortage))
        return;
    uint64_t gap = hole_find_gap(rows);
    if (gap == UINT64_MAX || site_is_in_library(call_site(call)))
        return;
    struct finding *finding = finding_create(FINDING_UNINITIALIZED_READ, FINDING_HINT);
    struct hole hole = {0};
    bool is_worded = is_new(finding, call_site(call), rows.width * rows.count, gap) &&
                     hole_measure(&hole, rows) && word(finding, call, copy, &hole, owner);
    if (is_worded) {
        finding_key(finding, "%s %d", hole.name ? hole.name : "", finding->severity);
        if (finding->severity == FINDING_WARNING)
            owner->unwritten = cause_of(finding);
        finding_send(finding);
    } else {
        finding_free(finding);
    }
    hole_free(&hole);
}
