#include "checks/wording/operators.h"

#include "base/numbers.h"
#include "base/text.h"
#include "checks/wording/launches.h"
#include "host/site.h"
#include "ledger/operand.h"

#include <inttypes.h>
#include <math.h>

static struct finding *begin(const struct operator_call *op, enum finding_kind kind,
                             const struct operand *operand) {
    struct finding *finding = finding_create(kind, FINDING_ERROR);
    finding->kernel = op->name;
    finding_place(finding, "operator", op->site);
    finding_key(finding, "%s %s", op->name, operand->name);
    if (op->backward_site)
        finding_note(finding, "this is in the backward pass of that line, which began at %s",
                     finding_place(finding, "backward", op->backward_site));
    return finding;
}

/* "an int64 tensor of shape (4, 64)" */
static const char *describe(struct finding *finding, const struct operand *operand) {
    return arena_format(&finding->arena, "%s %s tensor of shape %s",
                        operand->type->name[0] == 'i' ? "an" : "a", operand->type->name,
                        launches_tuple(finding, operand->shape, operand->rank));
}

/* "[2, 17]", from the first `rank` axes. */
static const char *position(struct finding *finding, const struct operand *operand,
                            uint64_t element, uint32_t rank) {
    const char *list = "";
    for (uint32_t axis = operand->rank; axis--; element /= (uint64_t)operand->shape[axis])
        if (axis < rank)
            list = arena_format(&finding->arena, "%" PRIu64 "%s%s",
                                element % (uint64_t)operand->shape[axis], *list ? ", " : "", list);
    return arena_format(&finding->arena, "[%s]", list);
}

/* ---- Asserts ---- */

struct assert_report {
    struct finding *finding;
    const char *name; /* The operator's. */
    const struct guard *guard;
    const struct violation *violation;
    int64_t integer;
    double real;
    const char *real_text;
};

/* From the first bad one on, the indices count up to the end of their row, from about its start. */
static bool counts_positions(const struct assert_report *report) {
    enum { MOST_RESERVED_ROWS = 2 };
    const struct operand *values = report->guard->values;
    int64_t length = values->rank ? values->shape[values->rank - 1] : 1;
    int64_t position = (int64_t)(report->violation->element % (uint64_t)length);
    return position && report->integer == report->guard->limit &&
           (uint64_t)(report->integer - position) <= MOST_RESERVED_ROWS &&
           report->violation->highest - report->integer == length - 1 - position;
}

static void word_positions(const struct assert_report *report) {
    const struct operand *values = report->guard->values;
    int64_t length = values->shape[values->rank - 1];
    finding_note(report->finding,
                 "the indices count up along a sequence of %" PRId64
                 ", as for a table of positions",
                 length);
    finding_fix(
        report->finding,
        "cut the sequence to %" PRIu64 " elements, or give the table at least %" PRIu64 " rows",
        report->violation->element % (uint64_t)length, (uint64_t)report->violation->highest + 1);
}

static void word_row(const struct assert_report *report) {
    int64_t limit = report->guard->limit;
    finding_title(report->finding,
                  "%s looks up row %" PRId64 ", but the table has %" PRId64 " rows", report->name,
                  report->integer, limit);
    if (report->integer < 0)
        finding_fix(report->finding, "ids start at 0: replace negative ones, such as marks for "
                                     "padding, with a valid id before the lookup");
    else if (counts_positions(report))
        word_positions(report);
    else
        finding_fix(report->finding,
                    "give the table at least %" PRIu64 " rows, or find where ids above %" PRId64
                    " come from",
                    (uint64_t)report->violation->highest + 1, limit - 1);
}

/* one_hot scatters one index for each row into int64 zeros, and has no frame or operator of its
 * own. */
static bool may_be_one_hot(const struct assert_report *report) {
    const struct guard *guard = report->guard;
    return string_ends_with(report->name, "scatter_") && guard->target &&
           string_equals(guard->target->type->name, "int64") &&
           guard->axis + 1 == (int)guard->target->rank &&
           guard->values->rank == guard->target->rank && guard->values->shape[guard->axis] == 1;
}

static void word_index(const struct assert_report *report) {
    struct finding *finding = report->finding;
    const struct guard *guard = report->guard;
    struct guard_range range = guard_range_of(guard);
    if (guard->axis < 0)
        finding_title(finding, "%s uses index %" PRId64 ", but there are %" PRId64 " elements",
                      report->name, report->integer, guard->limit);
    else
        finding_title(finding,
                      "%s uses index %" PRId64 " along dimension %d, whose size is %" PRId64,
                      report->name, report->integer, guard->axis, guard->limit);
    if (guard->target)
        finding_note(finding, "the tensor that it indexes is %s", describe(finding, guard->target));
    if (may_be_one_hot(report))
        finding_note(
            finding,
            "one_hot makes such a call: there the index is a class, and num_classes is %" PRId64,
            guard->limit);
    if (report->integer < 0 && !range.low)
        finding_note(finding, "unlike t[i], this operator does not count a negative index from "
                              "the end");
    if (!guard->limit)
        finding_fix(finding, "no index fits an empty dimension: skip this step when it is empty");
    else
        finding_fix(finding,
                    "keep every index from %" PRId64 " to %" PRId64
                    ", or check that the tensor and the dimension are the ones that you mean",
                    range.low, range.high);
}

static void word_class(const struct assert_report *report) {
    int64_t limit = report->guard->limit;
    finding_title(report->finding,
                  "%s is given class %" PRId64 ", but its input has %" PRId64 " classes",
                  report->name, report->integer, limit);
    if (report->integer < 0 && report->guard->extra)
        finding_fix(report->finding,
                    "if %" PRId64 " marks a target to skip, pass ignore_index=%" PRId64
                    "; it is %" PRId64 " now",
                    report->integer, report->integer, report->guard->extra);
    else if (report->integer < 0)
        finding_fix(report->finding, "number the classes from 0 to %" PRId64, limit - 1);
    else if (report->guard->extra && report->integer == UINT8_MAX && limit < UINT8_MAX / 2)
        finding_fix(report->finding,
                    "if 255 marks a target to skip, as in many masks, pass ignore_index=255; "
                    "otherwise number the classes from 0 to %" PRId64,
                    limit - 1);
    else
        finding_fix(report->finding,
                    "number the classes from 0 to %" PRId64 ", or give the model %" PRIu64
                    " outputs",
                    limit - 1, (uint64_t)report->violation->highest + 1);
}

static void word_count(const struct assert_report *report) {
    finding_title(report->finding, "%s is given %s in %s, and needs values of 0 or more",
                  report->name, report->real_text, report->guard->values->name);
    finding_fix(report->finding, "find where such values come from, or clamp(min=0) them");
}

static bool blames_nan(const struct assert_report *report) {
    if (isnan(report->real))
        finding_fix(report->finding,
                    "find the earlier step that makes the NaN: test its results with isfinite()");
    return isnan(report->real);
}

static void word_probability(const struct assert_report *report) {
    const struct guard *guard = report->guard;
    finding_title(report->finding, "%s is given %s in %s, where it needs a probability from 0 to 1",
                  report->name, report->real_text, guard->values->name);
    if (blames_nan(report))
        return;
    if (guard->kind == CUWHY_GUARD_PREDICTION)
        finding_fix(report->finding, "for raw scores use BCEWithLogitsLoss or "
                                     "binary_cross_entropy_with_logits, or apply sigmoid first");
    else
        finding_fix(report->finding, "scale or map the values of %s to lie from 0 to 1",
                    guard->values->name);
}

static void word_weight(const struct assert_report *report) {
    finding_title(report->finding, "%s is given the weight %s, and needs finite ones of 0 or more",
                  report->name, report->real_text);
    if (blames_nan(report))
        finding_note(report->finding, "softmax gives NaN for a row that has a NaN or an infinity, "
                                      "or that is masked whole");
    else
        finding_fix(report->finding, "pass probabilities, as from softmax(scores, -1), and not raw "
                                     "scores or their exponentials");
}

static void word_no_weight(const struct assert_report *report) {
    finding_title(report->finding, "%s has nothing to draw: all the weights of a row are 0",
                  report->name);
    finding_fix(report->finding, "leave at least one weight above 0 in each row");
}

static void word_false(const struct assert_report *report) {
    const char *message = operator_name_of((uint64_t)report->guard->extra);
    finding_title(report->finding, "%s fails%s%s", report->name, message ? ": " : "",
                  message ? message : "");
    finding_fix(report->finding, "check the values that this line's condition is about");
}

static void note_position(const struct assert_report *report) {
    struct finding *finding = report->finding;
    const struct operand *values = report->guard->values;
    uint64_t count = report->violation->count, element = report->violation->element;
    if (report->guard->kind == CUWHY_GUARD_SOME_WEIGHT && values->rank > 1)
        finding_note(finding, "that is row %s of %s, %s; there %s %" PRIu64 " such row%s",
                     position(finding, values, element, values->rank - 1), values->name,
                     describe(finding, values), count == 1 ? "is" : "are", count,
                     wording_plural(count));
    else if (report->guard->kind != CUWHY_GUARD_SOME_WEIGHT && values->rank)
        finding_note(finding,
                     "that is element %s of %s, %s; %" PRIu64 " of its %" PRIu64 " %s out of range",
                     position(finding, values, element, values->rank), values->name,
                     describe(finding, values), count, operand_element_count(values),
                     count == 1 ? "is" : "are");
}

struct finding *operators_word_violation(const struct operator_call *op, const struct guard *guard,
                                         const struct violation *violation) {
    static void (*const wordings[CUWHY_GUARD_KIND_COUNT])(const struct assert_report *) = {
        [CUWHY_GUARD_ROW] = word_row,
        [CUWHY_GUARD_INDEX] = word_index,
        [CUWHY_GUARD_WRAPPED_INDEX] = word_index,
        [CUWHY_GUARD_CLASS] = word_class,
        [CUWHY_GUARD_COUNT] = word_count,
        [CUWHY_GUARD_PREDICTION] = word_probability,
        [CUWHY_GUARD_PROBABILITY] = word_probability,
        [CUWHY_GUARD_WEIGHT] = word_weight,
        [CUWHY_GUARD_SOME_WEIGHT] = word_no_weight,
        [CUWHY_GUARD_TRUE] = word_false,
    };
    const struct value_type *type = guard->values->type;
    struct finding *finding = begin(op, FINDING_DEVICE_ASSERT, guard->values);
    double real = guard_real(type, violation->bits);
    struct assert_report report = {
        finding,
        op->name,
        guard,
        violation,
        guard_integer(type, violation->bits),
        real,
        isnan(real) ? "NaN" : arena_format(&finding->arena, "%.*g", type->size > 4 ? 17 : 8, real)};
    note_position(&report);
    wordings[guard->kind](&report);
    if (backend->is_virtual)
        finding_note(finding,
                     "its kernel asserts, and the program sees the error at some later line");
    return finding;
}

/* ---- Memory ---- */

/* The element at an offset, found by going down the strides. */
static uint64_t element_at(const struct operand *operand, uint64_t offset) {
    uint64_t element = 0;
    offset /= operand->type->size;
    for (int64_t above = INT64_MAX;;) {
        uint32_t next = operand->rank;
        uint64_t weight = 1, next_weight = 0;
        for (uint32_t axis = operand->rank; axis--; weight *= (uint64_t)operand->shape[axis]) {
            int64_t stride = operand->strides[axis];
            if (stride && stride < above && operand->shape[axis] > 1 &&
                (next == operand->rank || stride > operand->strides[next])) {
                next = axis;
                next_weight = weight;
            }
        }
        if (next == operand->rank)
            return element;
        above = operand->strides[next];
        uint64_t index = min_u64(offset / (uint64_t)above, (uint64_t)operand->shape[next] - 1);
        element += index * next_weight;
        offset -= index * (uint64_t)above;
    }
}

struct finding *operators_word_unwritten(const struct operator_call *op,
                                         const struct operand *operand, uint64_t address,
                                         uint64_t unwritten, uint64_t total) {
    struct finding *finding = begin(op, FINDING_UNINITIALIZED_READ, operand);
    const struct allocation *block = allocation_or_block_at(address);
    uint64_t size = operand->type->size;
    if (unwritten == total) {
        finding_title(finding, "%s reads %s, which nothing has written", op->name,
                      describe(finding, operand));
    } else {
        finding_title(finding, "%s reads %s, part of which nothing has written", op->name,
                      describe(finding, operand));
        finding_note(finding, "%" PRIu64 " of %" PRIu64 " elements are unwritten, from %s on",
                     (unwritten + size - 1) / size, total / size,
                     position(finding, operand, element_at(operand, address - operand->address),
                              operand->rank));
    }
    if (block)
        finding_note(finding, "it is the argument %s, in %s", operand->name,
                     wording_allocation(finding, block));
    if (unwritten < total && op->flags & CUWHY_ELEMENTWISE) {
        finding->severity = FINDING_WARNING;
        finding_note(finding, "that is harmless only if those results are never used");
    }
    finding_fix(finding, "make it, or what it was copied from, with torch.zeros and not "
                         "torch.empty, or fill all of it first");
    return finding;
}

struct finding *operators_word_freed(const struct operator_call *op, const struct operand *operand,
                                     const struct allocation *freed,
                                     const struct site *graph_site) {
    struct finding *finding = begin(op, wording_freed_kind(freed), operand);
    finding_title(finding, "%s uses %s whose memory has been freed", op->name,
                  describe(finding, operand));
    wording_freed(finding, freed);
    if (graph_site) {
        finding_note(finding, "the graph that is replayed at %s keeps only its address",
                     finding_place(finding, "launch", graph_site));
        finding_fix(finding, "keep the tensor that was captured, and give it new values with "
                             "copy_() and not by assigning to its name");
    }
    return finding;
}

struct finding *operators_word_unbacked(const struct operator_call *op,
                                        const struct operand *operand) {
    struct finding *finding = begin(op, FINDING_OUT_OF_BOUNDS, operand);
    const struct allocation *start = allocation_at(operand->address);
    finding_title(finding, "%s uses %s that %s", op->name, describe(finding, operand),
                  start ? "reaches past its memory" : "has no memory on the device");
    if (start)
        finding_note(finding, "it spans %s from byte %" PRIu64 " of %s",
                     wording_bytes(finding, operand->extent), operand->address - start->node.start,
                     wording_allocation(finding, start));
    finding_fix(finding,
                "check the storage behind the argument %s: it may have been resized, or "
                "made from a wrong address or size",
                operand->name);
    return finding;
}

bool operators_runs_on_dummies(const struct operator_call *op) {
    return site_passes_through(op->backward_site ? op->backward_site : op->site,
                               "make_graphed_callables");
}
