#include "checks/library/overlaps.h"

#include "checks/library/names.h"
#include "checks/library/operands.h"

#include <inttypes.h>

static uint32_t own_axes(const struct library_operand *operand) {
    return operand->form == LIBRARY_MATRIX ? 2 : 1;
}

/* How many elements lie side by side from its start, along its first `axes` axes. */
static uint64_t first_run(const struct library_operand *operand, uint32_t axes) {
    uint64_t run = 1;
    for (uint32_t axis = 0; axis < axes; axis++)
        if (operand->shape[axis] == 1 || (uint64_t)operand->strides[axis] == run)
            run *= (uint64_t)operand->shape[axis];
        else
            break;
    return run;
}

__attribute__((noinline)) static void check_batch(struct library_work *work,
                                                  const struct library_operand *result) {
    uint32_t axes = own_axes(result);
    if (result->form == LIBRARY_ARRAY || result->rank != axes + 1 || result->shape[axes] < 2 ||
        (uint64_t)result->strides[axes] >= first_run(result, axes) ||
        !library_operand_extent(result))
        return;
    struct finding *finding = library_finding(work, FINDING_DATA_RACE, result->name);
    finding_title(finding, "%s writes the %" PRId64 " results in %s over each other", work->name,
                  result->shape[axes], result->name);
    library_note_shape(finding, result);
    finding_note(finding, "a card computes them side by side, so the values are undefined");
    finding_fix(finding, "set %s to %" PRIu64 " or more, and give %s room for the whole batch",
                result->batch_name,
                (uint64_t)result->shape[axes - 1] * (uint64_t)result->strides[axes - 1],
                result->name);
    finding_send(finding);
}

static bool starts_in(const struct library_operand *one, const struct library_operand *other) {
    return one->address - other->address < first_run(other, other->rank) * other->type->size;
}

static bool overlap(const struct library_operand *input, const struct library_operand *result) {
    if (input->pointer_count || result->pointer_count)
        return input->pointer_count && result->pointer_count && input->address == result->address;
    /* A sparse product reads only what its indices name. */
    if (input->access & CUWHY_PARTLY)
        return input->address == result->address && input->shape[0] == result->shape[0];
    return input->address >= result->address ? starts_in(input, result) : starts_in(result, input);
}

__attribute__((noinline)) static void check_input(struct library_work *work,
                                                  const struct library_operand *input,
                                                  const struct library_operand *result) {
    /* A member with one element is written after all that it depends on has been read. */
    if (!library_operand_extent(input) || !library_operand_extent(result) ||
        library_is_unused(input) ||
        (result->shape[0] == 1 && (result->form != LIBRARY_MATRIX || result->shape[1] == 1)))
        return;
    struct finding *finding = library_finding(work, FINDING_DATA_RACE, input->name);
    const char *target = "its result", *source = "an input";
    if (!library_caller(work)) {
        target = result->name;
        source = arena_format(&finding->arena, "its input %s", input->name);
    }
    finding_title(finding, "%s writes %s over %s", work->name, target, source);
    finding_note(finding, "it does not work in place: a card may write one part of the result "
                          "before it has read the input for another");
    finding_fix(finding, "give %s memory of its own", target);
    finding_send(finding);
}

void library_check_overlaps(struct library_work *work) {
    const struct library_operand *end = work->operands + work->operand_count;
    for (const struct library_operand *result = work->operands; result < end; result++) {
        if (!(result->access & CUWHY_WRITES) || result->access & CUWHY_PARTLY || result->is_on_host)
            continue;
        if (result->batch_name)
            check_batch(work, result);
        for (const struct library_operand *input = work->operands; input < end; input++)
            if (input->is_apart && overlap(input, result))
                check_input(work, input, result);
    }
}
