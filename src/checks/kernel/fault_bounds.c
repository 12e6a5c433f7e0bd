/* Accesses outside the object that their pointer came from. */
#include "base/numbers.h"
#include "checks/kernel/async_faults.h"
#include "checks/kernel/fault_wording.h"
#include "checks/wording/wording.h"

#include <inttypes.h>

static void draw(const struct fault_report *report, uint64_t length, int64_t lowest,
                 int64_t highest) {
    struct finding_picture *picture = &report->finding->picture;
    picture->array = report->subject.name;
    picture->element_count = length;
    picture->lowest_index = lowest;
    picture->highest_index = highest;
}

static void word_dynamic_shared(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    uint64_t needed = fault->highest + fault->access.size - fault->object.base;
    uint32_t given = report->launch->dynamic_shared_size;
    finding_title(finding, "%s %s %s, but the launch gives it %s of dynamic shared memory",
                  report->kernel, fault_verb(&fault->access),
                  subject_element(finding, &report->subject, fault->access.address),
                  wording_bytes(finding, given));
    fault_note_threads(report);
    finding_note(finding, "these accesses reach as far as byte %" PRIu64 "; %s", needed,
                 fault_launch(report));
    if (given && report->subject.item_size > 1 &&
        needed == (uint64_t)given * report->subject.item_size)
        finding_note(finding, "%u is the number of elements, and the launch takes a size in bytes",
                     given);
    finding_fix(finding, "pass the size in bytes with the launch, at least %s",
                FILL(finding, SPELL_FOR(report->launch, PHRASE_PASS_SHARED_SIZE),
                     wording_number(finding, needed)));
}

/* Whether the last threads fault because they are past the data, and not because of what they
 * found in it: the array must end about where their own numbers begin. */
static bool has_spare_threads(const struct fault_report *report) {
    enum { REACH = 8 }; /* Of a stencil. */
    const struct subject *subject = &report->subject;
    const struct launch *launch = report->launch;
    uint64_t rank = fault_rank_in_grid(launch, &report->fault->access);
    uint64_t threads = launch_volume(launch->grid) * launch_volume(launch->block);
    if (!subject->allocation || !fault_is_tail(launch, report->fault))
        return false;
    if (!subject->item_size)
        return subject->size % rank == 0;
    bool is_flat = !(subject->has_axes && subject->rank > 1);
    if (threads != (uint64_t)launch->grid[0] * launch->block[0])
        return !is_flat || threads > subject_length(subject);
    for (uint32_t axis = 0; !is_flat && axis < subject->rank; axis++)
        if ((uint64_t)subject->shape[axis] - rank <= REACH)
            return true;
    return subject_length(subject) - rank <= REACH && threads > subject_length(subject);
}

/* Whether the faulting addresses lie in rows that are as many elements apart as the pitch has
 * bytes. */
static bool counts_pitch_in_elements(const struct fault_report *report) {
    const struct subject *subject = &report->subject;
    uint64_t pitch = subject->allocation ? subject->allocation->pitch : 0;
    uint64_t last = report->fault->highest - subject->data, step = pitch * subject->item_size;
    return pitch && subject->item_size > 1 && last % step < pitch && last >= 2 * subject->size &&
           last / step < subject->size / pitch;
}

/* The byte at which the element [row, column] starts. */
static uint64_t corner_of(const struct subject *subject, int64_t row, int64_t column) {
    return subject->data + (uint64_t)(row * subject->strides[0] + column * subject->strides[1]);
}

/* Whether the first two indices run over exactly the transposed shape. The executor gives the
 * furthest address of an overrun, but of a wrong index only how many threads had one. */
static bool has_swapped_axes(const struct fault_report *report) {
    const struct subject *subject = &report->subject;
    const struct fault *fault = report->fault;
    const struct launch *launch = report->launch;
    if (!subject->has_axes || subject->rank < 2 || subject->strides[0] <= 0 ||
        subject->strides[1] <= 0)
        return false;
    int64_t rows = subject->shape[0], columns = subject->shape[1];
    if (fault->kind != FAULT_INDEX)
        return rows != columns && fault->highest - corner_of(subject, columns - 1, rows - 1) <
                                      min_u64(subject->strides[0], subject->strides[1]);
    uint32_t axis = fault->index.axis & 0xff;
    if (axis > 1 || fault->index.index != subject->shape[axis])
        return false;
    int64_t shorter = subject->shape[axis], longer = subject->shape[!axis];
    bool is_coordinate = false;
    for (unsigned i = 0; i < 2; i++)
        is_coordinate |=
            (int64_t)fault->access.block[i] * launch->block[i] + fault->access.thread[i] ==
                shorter &&
            (int64_t)launch->grid[i] * launch->block[i] >= longer;
    return is_coordinate && (int64_t)fault->thread_count == (longer - shorter) * shorter;
}

static void fix_swapped_axes(const struct fault_report *report) {
    const struct subject *subject = &report->subject;
    finding_note(report->finding,
                 "the first index runs to %" PRId64 " and the second to %" PRId64
                 ", so each fits the other's axis",
                 subject->shape[1] - 1, subject->shape[0] - 1);
    finding_fix(report->finding,
                "swap the two indices, or else the extents that they run over; a further test "
                "would only leave part of %s out",
                subject_again(subject));
}

static bool has_barrier(const struct ptx_function *function) {
    for (uint32_t i = 0; function && i < function->instruction_count; i++) {
        const struct ptx_mnemonic *mnemonic = function->instructions[i].mnemonic;
        if ((mnemonic->opcode == PTX_OP_BAR || mnemonic->opcode == PTX_OP_BARRIER) &&
            !ptx_has(mnemonic, "warp"))
            return true;
    }
    return false;
}

static void fix_each_axis(const struct fault_report *report) {
    const struct subject *subject = &report->subject;
    const char *example = subject->spelled_in_c || !subject->named
                              ? ""
                              : FAULT_FORMAT(report, ", as in i < %s.shape[0] and j < %s.shape[1],",
                                             subject->name, subject->name);
    finding_fix(report->finding, "compare each index with its own axis%s before each access",
                example);
    if (subject->allocation && report->fault->access.kind == FAULT_READ &&
        has_barrier(report->fault->access.function))
        finding_fix(report->finding,
                    "%s; a thread that is outside should take a neutral value such as 0, and still "
                    "reach %s",
                    report->finding->fix, report->dialect->barrier);
}

static void fix_overrun(struct fault_report *report) {
    const struct subject *subject = &report->subject;
    const struct fault *fault = report->fault;
    const struct launch *launch = report->launch;
    struct finding *finding = report->finding;
    enum { NEAR_WRAP = 1 << 16, FAR = 1 << 12 };
    const char *name = subject_again(subject);
    uint64_t length = subject_length(subject);
    uint64_t needed = fault->highest + fault->access.size - subject->data;
    bool is_flat = subject->item_size && !(subject->has_axes && subject->rank > 1);
    bool is_global = subject->allocation != NULL;
    int64_t below_wrap = is_flat ? (1LL << 32) - subject_index(subject, fault->access.address) : 0;
    const struct value_type *declared = subject->parameter ? subject->parameter->type : NULL;
    uint32_t lanes =
        declared && subject->type && declared->size == subject->item_size ? declared->lanes : 1;
    const char *mask = SPELL_FOR(launch, PHRASE_MASK_ACCESS);
    if (*mask) {
        report->asks_for_test = true;
        finding_fix(finding, "%s", mask);
    } else if (has_swapped_axes(report)) {
        fix_swapped_axes(report);
    } else if (is_global && !subject->shape && subject->item_size > 1 &&
               needed == subject->size * subject->item_size) {
        finding_fix(finding,
                    "%" PRIu64 " is the number of elements, and an allocation takes a size "
                    "in bytes: allocate %" PRIu64 " * %u",
                    subject->size, subject->size, subject->item_size);
    } else if (counts_pitch_in_elements(report)) {
        finding_fix(finding,
                    "the pitch, %" PRIu64 ", is in bytes and not elements: a row starts at "
                    "(char *)%s + row * pitch",
                    subject->allocation->pitch, subject->named ? name : "pointer");
    } else if (is_flat && (uint64_t)(below_wrap - 1) < NEAR_WRAP) {
        finding_fix(finding,
                    "that index is -%" PRId64 " wrapped around in an unsigned int: compare "
                    "before subtracting, or use a signed index",
                    below_wrap);
    } else if (is_global && lanes > 1 && needed == lanes * subject->size) {
        finding_fix(finding,
                    "each %s holds %u numbers, and the index runs as far as there are numbers: "
                    "divide its limit by %u, or give %s %" PRIu64 " elements",
                    subject->type, lanes, lanes, name, lanes * length);
    } else if (is_global && !subject->shape && subject->item_size > 1 &&
               needed == 2 * subject->size) {
        finding_fix(finding,
                    "the kernel uses exactly twice what %s has: allocate %" PRIu64 " elements, "
                    "checking the type in sizeof, or keep the index below %" PRIu64,
                    name, 2 * length, length);
    } else if (has_spare_threads(report)) {
        report->asks_for_test = true;
        finding_fix(finding, "the grid has more threads than there are items; return early where "
                             "the index is past the end");
        /* Rounding a grid up never leaves a whole block spare. */
        if (is_flat && fault->thread_count >= launch_volume(launch->block))
            finding_fix(finding, "%s, or give %s an element for each of the %" PRIu64 " threads",
                        finding->fix, name,
                        launch_volume(launch->grid) * launch_volume(launch->block));
    } else if (is_flat && fault->lowest == fault->highest &&
               (uint64_t)subject_index(subject, fault->lowest) == length && length) {
        report->asks_for_test = true;
        finding_fix(finding,
                    "the last valid index is %" PRIu64 "; look for <= where < is meant, or "
                    "a step past the edge",
                    length - 1);
        if (subject->space == PTX_SHARED)
            finding_fix(finding, "%s; if it is meant to hold that element, give %s %" PRIu64,
                        finding->fix, name, length + 1);
    } else if (is_flat && length && (fault->lowest - subject->data) / FAR > subject->size) {
        finding_fix(finding,
                    "keep the index below %" PRIu64 "; one this far out is likely to come from "
                    "data that is unset or of another type",
                    length);
    } else if (is_flat) {
        report->asks_for_test = true;
        finding_fix(finding,
                    "keep the index below %" PRIu64 ", or give %s at least %" PRId64 " elements%s",
                    length, name, subject_index(subject, subject->data + needed - 1) + 1,
                    is_global && launch->grid[1] * launch->block[1] > 1
                        ? "; check that x and y are each tested against their own extent, and not "
                          "swapped in the index"
                        : "");
    } else if (subject->has_axes) {
        fix_each_axis(report);
    } else {
        finding_fix(finding, "keep the index inside %s, or make it at least %s", name,
                    wording_bytes(finding, needed));
    }
}

/* The bytes that the kernel needs, where the likely mistake is the allocation's size, and not a
 * test or a step at the edge that each kernel must get right by itself; else 0. */
static uint64_t size_if_short(const struct fault_report *report) {
    const struct subject *subject = &report->subject;
    uint64_t needed = report->fault->highest + report->fault->access.size - subject->data;
    bool is_multiple = subject->item_size > 1 && needed == subject->size * subject->item_size;
    return subject->allocation && !subject->has_axes && report->launch->block[1] == 1 &&
                   needed >= 2 * subject->size && (is_multiple || !has_spare_threads(report))
               ? needed
               : 0;
}

/* The live allocation that the pointer may have been offset to reach, as when indices start at 1,
 * or null. All the faulting accesses must be in it. A pointer at the start of its own allocation
 * counts only if they begin exactly at the other's start, which an overrun could not have reached.
 */
static const struct allocation *find_intended(const struct fault_report *report) {
    const struct fault *fault = report->fault;
    const struct subject *subject = &report->subject;
    const struct allocation *own = allocation_at(subject->data),
                            *other = allocation_at(fault->lowest);
    bool is_plain_pointer = fault->object.kind == FAULT_ALLOCATION ||
                            (fault->object.kind == FAULT_ARGUMENT && !subject->shape);
    if (!is_plain_pointer || fault->is_fatal || !own || !other || other == own || other->freed_at ||
        fault->highest + fault->access.size > other->node.start + other->size)
        return NULL;
    /* A few threads that run a little way past a long stretch of their own have simply overrun. */
    uint64_t end = own->node.start + own->size;
    uint64_t reach = fault->highest + fault->access.size - fault->lowest;
    uint64_t threads = launch_volume(report->launch->grid) * launch_volume(report->launch->block);
    if (fault->object.kind == FAULT_ARGUMENT && fault->lowest == end &&
        reach < min_u64(end - subject->data, other->size) / 2 && fault->thread_count < threads / 2)
        return NULL;
    bool is_interior = fault->object.is_interior ||
                       allocation_or_block_at(subject->data)->node.start != subject->data;
    return is_interior || (fault->lowest == other->node.start && fault->lowest != end) ? other
                                                                                       : NULL;
}

static void word_offset_pointer(struct fault_report *report, const struct allocation *intended) {
    struct finding *finding = report->finding;
    const struct fault *fault = report->fault;
    const char *name = report->subject.parameter ? report->subject.name : "a pointer";
    finding->severity = FINDING_WARNING;
    finding_title(finding,
                  "%s %s through %s, which points into one allocation, and lands in another",
                  report->kernel, fault_verb(&fault->access), name);
    fault_note_threads(report);
    finding_note(finding, "the accesses are in %s", wording_allocation(finding, intended));
    finding_note(finding, "the pointer is into %s; %s",
                 wording_allocation(finding, allocation_at(report->subject.data)),
                 fault_launch(report));
    finding_fix(
        finding,
        "if it was offset on purpose, as for indices that start at 1, pass the array's own start "
        "and offset the index in the kernel; otherwise keep the index inside its own allocation");
}

void fault_word_unmapped(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    finding->kind = FINDING_OUT_OF_BOUNDS;
    fault_place(report, "access", &fault->access);
    finding_title(finding, "%s %s %s, where no memory is mapped", report->kernel,
                  fault_verb(&fault->access),
                  subject_element(finding, &report->subject, fault->access.address));
    fault_note_threads(report);
    finding_note(finding,
                 "that is byte %" PRIu64 " of a range of %s, of which only parts are mapped; %s",
                 fault->access.address - fault->object.base,
                 wording_bytes(finding, fault->object.size), fault_launch(report));
    finding_fix(finding,
                "map that part of the range and give the device access to it before the launch, or "
                "keep the index inside the mapped part");
}

void fault_word_bounds(struct fault_report *report) {
    if (fault_word_copy_bounds(report))
        return;
    const struct fault *fault = report->fault;
    const struct subject *subject = &report->subject;
    struct finding *finding = report->finding;
    uint64_t address = fault->access.address, end = subject->base + subject->size;
    bool is_before = (int64_t)(address - subject->base) < 0;
    finding->kind = FINDING_OUT_OF_BOUNDS;
    fault_place(report, "access", &fault->access);
    const struct allocation *intended = find_intended(report);
    if (intended) {
        word_offset_pointer(report, intended);
        return;
    }
    if (fault->object.kind == FAULT_DYNAMIC_SHARED && !is_before) {
        word_dynamic_shared(report);
        return;
    }
    bool is_negative = subject->item_size ? subject_index(subject, address) < 0 : is_before;
    /* Numba has already added the length to a negative index. */
    if (is_negative && subject->has_axes && subject->rank == 1 && !subject->spelled_in_c)
        address -= (uint64_t)(subject->shape[0] * subject->strides[0]);
    /* A wide access may begin inside. */
    const char *element =
        subject_element(finding, subject, !is_before && address < end ? end : address);
    if (is_negative)
        finding_title(finding, "%s %s %s, before the start of %s", report->kernel,
                      fault_verb(&fault->access), element, subject_again(subject));
    else if (subject->data > end)
        finding_title(finding, "%s %s %s, but %s points past the end of its allocation",
                      report->kernel, fault_verb(&fault->access), element, subject_again(subject));
    else
        finding_title(finding, "%s %s %s, but %s has %s", report->kernel,
                      fault_verb(&fault->access), element, subject_again(subject),
                      subject_extent(finding, subject));
    fault_note_threads(report);
    if (subject->item_size)
        draw(report, subject_length(subject), subject_index(subject, fault->lowest),
             subject_index(subject, fault->highest));
    fault_note_subject(report);
    if (subject->parameter && subject->data != subject->base && !subject->shape)
        finding_note(finding, "%s points %" PRIu64 " bytes %s that allocation",
                     subject_again(subject), subject->data - subject->base,
                     subject->data > end ? "from the start of" : "into");
    if (is_negative)
        finding_fix(finding,
                    "skip or clamp the access where the index is below 0; if it cannot be, "
                    "check its arithmetic for overflow");
    else
        fix_overrun(report);
    report->size_needed = is_negative ? 0 : size_if_short(report);
}

void fault_word_index(struct fault_report *report) {
    const struct fault *fault = report->fault;
    if (fault->index.axis == FAULT_ASSERTED_AXIS) {
        fault_word_asserted_index(report);
        return;
    }
    const struct subject *subject = &report->subject;
    struct finding *finding = report->finding;
    uint32_t axis = fault->index.axis & 0xff;
    int64_t index = fault->index.index, extent = fault->index.extent;
    const char *verb = fault_verb(&fault->access);
    finding->kind = FINDING_OUT_OF_BOUNDS;
    fault_place(report, "access", &fault->access);
    if (subject->named && subject->rank == 1)
        finding_title(finding, "%s %s %s[%" PRId64 "], but %s has %" PRId64 " element%s",
                      report->kernel, verb, subject->name, index, subject->name, extent,
                      wording_plural((uint64_t)extent));
    else
        finding_title(finding,
                      "%s %s %s at index %" PRId64 " of axis %u, but that axis has %" PRId64
                      " element%s",
                      report->kernel, verb, subject->name, index, axis, extent,
                      wording_plural((uint64_t)extent));
    fault_note_threads(report);
    draw(report, (uint64_t)extent, index, index);
    if (subject->shape)
        fault_note_subject(report);
    else
        finding_note(finding, "%s", fault_launch(report));
    const char *bound = subject->named ? FAULT_FORMAT(report, "%s.shape[%u]", subject->name, axis)
                                       : FAULT_FORMAT(report, "%" PRId64, extent);
    report->asks_for_test = !has_swapped_axes(report);
    if (index < 0)
        finding_fix(finding, "keep that index from 0 to %" PRId64, extent - 1);
    else if (has_swapped_axes(report))
        fix_swapped_axes(report);
    else if (subject->rank > 1 && report->launch->block[1] > 1 && fault->thread_count > 1 &&
             subject->allocation)
        fix_each_axis(report);
    else
        finding_fix(finding, "keep that index below %s; the last valid one is %" PRId64, bound,
                    extent - 1);
}
