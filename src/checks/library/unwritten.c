#include "checks/library/unwritten.h"

#include "base/numbers.h"
#include "checks/library/names.h"
#include "checks/library/operands.h"
#include "checks/wording/wording.h"

#include <inttypes.h>

/* Whether the count and the first place are those of one side of a square matrix's diagonal. */
static bool fits_triangle(const struct library_operand *operand, uint64_t count, uint64_t first) {
    uint64_t side = (uint64_t)operand->shape[0];
    return operand->form == LIBRARY_MATRIX && operand->part == LIBRARY_WHOLE && side > 2 &&
           operand->shape[1] == operand->shape[0] && count == side * (side - 1) / 2 &&
           (first == 1 || first == (uint64_t)operand->strides[1]);
}

void library_report_unwritten(struct library_work *work, const struct library_operand *operand,
                              uint64_t first, uint64_t bytes, uint64_t total) {
    struct allocation *owner = allocation_or_block_at(first);
    if (cause_stands(work->cause) ||
        (owner && (cause_stands(owner->unwritten) || cause_stands(owner->misuse) ||
                   cause_stands(owner->shortage) || allocation_may_be_written_unseen(owner))))
        return;
    struct finding *finding = library_finding(work, FINDING_UNINITIALIZED_READ, operand->name);
    uint64_t size = operand->type->size, index = (first - operand->address) / size;
    const char *words = library_operand_words(finding, work, operand);
    if (bytes == total)
        finding_title(finding, "%s reads %s, which nothing has written", work->name, words);
    else
        finding_title(finding,
                      "%s reads %" PRIu64 " elements of %s that nothing has written, of %" PRIu64,
                      work->name, divide_up(bytes, size), words, total / size);
    if (!library_caller(work))
        library_note_shape(finding, operand);
    if (bytes != total)
        finding_note(finding, "the first is %s[%" PRIu64 "]", operand->name, index);
    if (fits_triangle(operand, divide_up(bytes, size), index))
        finding_note(finding,
                     "%" PRIu64 " elements lie on each side of its diagonal, and calls such as "
                     "syrk write only one triangle",
                     divide_up(bytes, size));
    if (owner) {
        finding_note(finding, "it lies in %s", wording_allocation(finding, owner));
        owner->unwritten = cause_of(finding);
    }
    if (library_caller(work))
        finding_fix(finding, "fill all of %s before this line", words);
    else if (operand->factor && operand->access & CUWHY_WRITES)
        finding_fix(finding,
                    "%s is not 0, so the old %s is added in: set %s to 0, or fill %s first",
                    operand->factor->name, operand->name, operand->factor->name, operand->name);
    else if (bytes == total)
        finding_fix(finding, "fill %s before this call", operand->name);
    else
        finding_fix(finding,
                    "fill all of %s before this call, or correct the sizes that describe it",
                    operand->name);
    finding_send(finding);
}
