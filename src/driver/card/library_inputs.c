#include "driver/card/library_inputs.h"

#include "base/settings.h"
#include "checks/library/operands.h"
#include "checks/library/unwritten.h"
#include "driver/card/written.h"

static bool is_surely_read(const struct library_operand *operand) {
    const struct library_operand *factor = operand->factor;
    return operand->access & CUWHY_READS && !(operand->access & CUWHY_PARTLY) &&
           !operand->is_on_host && library_operand_extent(operand) &&
           (!factor || (factor->has_value && !library_scalar_is_zero(factor->type, factor->value)));
}

static void check_input(struct library_work *library, const struct library_operand *operand) {
    const struct allocation *owner = allocation_at(operand->address);
    uint64_t extent = library_operand_extent(operand);
    if (owner && !owner->used && !owner->pooled && !owner->freed_at &&
        (owner->kind == ALLOCATION_DEVICE || owner->kind == ALLOCATION_STREAM_ORDERED) &&
        allocation_is_on_device(owner))
        library_report_unwritten(library, operand, operand->address, extent, extent);
}

static void mark_span(const struct span *span, void *unused) {
    (void)unused;
    for (uint64_t i = 0; i < span->count; i++)
        written_mark_written(span->address + i * span->stride, span->size);
}

static void note_result(const struct library_operand *operand) {
    struct allocation *whole = allocation_at(operand->address);
    struct allocation *own = whole ? allocation_or_block_at(operand->address) : NULL;
    if (!own)
        return;
    whole->used = own->used = true;
    if (!(settings_get()->checks & CHECK_INIT))
        return;
    uint64_t room = whole->node.start + whole->size - operand->address;
    if (library_operand_extent(operand) > room)
        written_mark_written(operand->address, room);
    else
        library_operand_visit(operand, UINT64_MAX, mark_span, NULL);
}

CUresult card_begin_library(struct library_work *library, CUstream stream, struct work *work) {
    (void)stream, (void)work;
    struct library_operand *end = library->operands + library->operand_count;
    for (const struct library_operand *each = library->operands; each < end; each++)
        if (settings_get()->checks & CHECK_INIT && is_surely_read(each))
            check_input(library, each);
    for (const struct library_operand *each = library->operands; each < end; each++)
        if (each->access & CUWHY_WRITES && !each->is_on_host)
            note_result(each);
    if (!library->is_checked || !library->lists_its_results)
        allocation_note_unseen_writes();
    return CUDA_SUCCESS;
}
