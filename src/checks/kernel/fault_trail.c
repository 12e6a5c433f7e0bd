/* Adds to a finding how its thread came to the address, and chooses the fix from that where the
 * numbers prove a cause. */
#include "checks/kernel/access.h"
#include "checks/kernel/fault_wording.h"
#include "checks/kernel/index_advice.h"
#include "checks/kernel/library_code.h"
#include "checks/trail/trail.h"
#include "checks/wording/wording.h"
#include "ledger/writers.h"

#include <inttypes.h>
#include <math.h>

struct trail_diagnosis {
    struct fault_report *report;
    struct trail trail;
    const struct trace_step *access, *index; /* The index may be null. */
    struct address_sum sum;
};

static bool is_outside(const struct fault *fault) {
    return fault->kind == FAULT_OUT_OF_BOUNDS || fault->kind == FAULT_INDEX ||
           fault->kind == FAULT_FAR_ACCESS;
}

/* An overflow is the cause only if the access would have been valid without it. */
static void look_for_wrap(struct trail_diagnosis *self) {
    const struct fault *fault = self->report->fault;
    const struct trace_step *source = self->access->sources[0];
    __int128 lost = source && is_outside(fault) ? trail_find_wrap(&self->trail, self->access) : 0;
    uint64_t meant = fault->access.address + (uint64_t)lost;
    const struct allocation *allocation = lost ? allocation_at(meant) : NULL;
    bool is_valid = fault->kind == FAULT_INDEX
                        ? (uint64_t)(fault->index.index + lost) < (uint64_t)fault->index.extent
                    : fault->object.kind ? meant - fault->object.base < fault->object.size
                                         : allocation && !allocation->freed_at;
    if (!lost || !is_valid)
        self->trail.wrap = NULL;
}

static bool fix_wrap(struct trail_diagnosis *self) {
    const struct trace_step *wrap = self->trail.wrap;
    struct finding *finding = self->report->finding;
    if (!wrap)
        return false;
    unsigned bits = trail_wrap_width(&self->trail);
    bool is_cut = trail_wrap_is_cut(&self->trail);
    bool is_pointer =
        is_cut && (!wrap->source_count || (wrap->sources[0] && wrap->sources[0]->is_pointer));
    const char *place = wrap->source_count && access_location(wrap->at)
                            ? access_place(finding, "overflow", wrap->at)
                            : "";
    finding_title(finding, "%s, because its %s %s %u bits", finding->title,
                  is_pointer ? "pointer" : "index", is_cut ? "was cut to" : "overflowed", bits);
    if (is_pointer)
        finding_fix(finding, "keep the address in a pointer or a 64-bit integer%s%s",
                    *place ? " at " : "", place);
    else if (is_cut)
        finding_fix(finding, "keep the index in a 64-bit integer%s%s", *place ? " at " : "", place);
    else
        finding_fix(finding, "compute it in 64 bits%s%s: %s", *place ? " at " : "", place,
                    self->report->dialect->widen);
    self->report->size_needed = 0;
    return true;
}

static bool converts_no_number(const struct trace_step *step) {
    return step->operation == TRACE_CONVERT && trace_format_of(step->operand_type) &&
           !trace_format_of(step->type) &&
           !isfinite(trace_real(step->operands[0], step->operand_type));
}

static bool loads_no_number(const struct trace_step *step) {
    return step->operation == TRACE_LOAD && trace_format_of(step->type) &&
           !isfinite(trace_real(step->value, step->type));
}

static void note_writer(struct trail_diagnosis *self, const struct trace_step *load) {
    struct last_writer writer;
    if (load->access->writer || !load->access->is_valid ||
        !writers_find(self->report->launch, load->access->address, &writer))
        return;
    finding_note(self->report->finding, "%s was last written by %s at %s",
                 trail_name(&self->trail, load), writer.name,
                 finding_place(self->report->finding, "store", writer.site));
}

static bool fix_nan(struct trail_diagnosis *self) {
    const struct trace_step *conversion = trail_find(&self->trail, converts_no_number);
    const struct trace_step *load = trail_find(&self->trail, loads_no_number);
    struct finding *finding = self->report->finding;
    if (!conversion)
        return false;
    const char *value =
        trail_number(&self->trail, conversion->operands[0], conversion->operand_type);
    finding_title(finding, "%s, because its index was made from %s", finding->title, value);
    if (load)
        note_writer(self, load);
    finding_fix(finding, "correct %s, or test that it is finite before making an index of it",
                load ? FAULT_FORMAT(self->report, "what puts %s in %s",
                                    trail_value(&self->trail, load), trail_name(&self->trail, load))
                     : FAULT_FORMAT(self->report, "the operation that gives %s", value));
    self->report->size_needed = 0;
    return true;
}

static bool is_same_everywhere(const struct trace_step *step) {
    return step && (step->operation == TRACE_LITERAL || step->operation == TRACE_ARGUMENT ||
                    step->operation == TRACE_BLOCK_SIZE);
}

/* Whether a part of the address is a row's number times so many bytes. */
static bool steps_by(const struct trace_step *step, uint64_t scale, uint64_t bytes,
                     unsigned depth) {
    enum { DEEPEST = 4 };
    if (!step || depth > DEEPEST)
        return false;
    if (scale == bytes)
        return !is_same_everywhere(step);
    bool multiplies = step->operation == TRACE_MULTIPLY || step->operation == TRACE_MULTIPLY_ADD;
    for (unsigned i = 0; i < 2; i++)
        if (multiplies
                ? is_same_everywhere(step->sources[i]) &&
                      steps_by(step->sources[!i], scale * step->operands[i], bytes, depth + 1)
                : step->operation == TRACE_ADD &&
                      steps_by(step->sources[i], scale, bytes, depth + 1))
            return true;
    if (step->operation == TRACE_SHIFT_LEFT && step->operands[1] < 32)
        return steps_by(step->sources[0], scale << step->operands[1], bytes, depth + 1);
    return step->operation == TRACE_MULTIPLY_ADD &&
           steps_by(step->sources[2], scale, bytes, depth + 1);
}

static bool fix_pitch(struct trail_diagnosis *self) {
    const struct subject *subject = &self->report->subject;
    const struct allocation *allocation = subject->allocation;
    struct finding *finding = self->report->finding;
    if (!allocation || allocation->pitch <= allocation->row_size)
        return false;
    bool steps_by_width = false;
    for (unsigned i = 0; i < self->sum.count; i++)
        steps_by_width |= steps_by(self->sum.terms[i].step, (uint64_t)self->sum.terms[i].scale,
                                   allocation->row_size, 0);
    if (!steps_by_width)
        return false;
    finding_note(finding,
                 "the kernel steps %" PRIu64
                 " bytes from row to row, which is their width; but they "
                 "lie %" PRIu64 " bytes apart, which is the allocation's pitch",
                 allocation->row_size, allocation->pitch);
    finding_fix(finding,
                "pass the kernel the pitch that the allocation gave, %" PRIu64
                ", and start a row at (char *)%s + row * pitch",
                allocation->pitch, subject->named ? subject->name : "pointer");
    return true;
}

static bool is_load(const struct trace_step *step) {
    return step && step->operation == TRACE_LOAD && !step->sources[1];
}

static int64_t length_of(const struct fault_report *report) {
    return report->fault->kind == FAULT_INDEX ? report->fault->index.extent
                                              : (int64_t)subject_length(&report->subject);
}

static bool fix_loaded_index(struct trail_diagnosis *self) {
    const struct fault *fault = self->report->fault;
    const struct subject *subject = &self->report->subject;
    const struct trace_step *load = self->index;
    if (!is_outside(fault) || !fault->object.kind || !is_load(load) || !load->access->is_valid)
        return false;
    int64_t length = length_of(self->report);
    if (length <= 0)
        return false;
    finding_fix(self->report->finding,
                "the index is data: keep the values in %s from 0 to %" PRId64
                ", or test each before using it%s",
                trail_subject(&self->trail, load)->name, length - 1,
                trace_integer(load->value, load->type) < 0
                    ? ""
                    : FAULT_FORMAT(self->report, "; if they are right, %s is too short",
                                   subject_again(subject)));
    return true;
}

/* Every thread reads the same member, through a pointer that is itself a member of an argument. */
static void fix_host_object(struct trail_diagnosis *self) {
    const struct launch *launch = self->report->launch;
    const struct trace_step *pointer = self->sum.pointer;
    if (!pointer || self->sum.count || pointer->operation != TRACE_ARGUMENT ||
        !wording_host_memory((const void *)pointer->value))
        return;
    const struct parameter *parameter = launch_parameter_at(launch, pointer->detail);
    if (!parameter || parameter->kind != PARAMETER_UNKNOWN)
        return;
    struct finding *finding = self->report->finding;
    const struct allocation *pointee = wording_pointee(self->report->fault->access.address);
    finding_note(finding,
                 "that pointer is a member of %s, and each thread uses it to reach byte %" PRId64
                 " of one object on the host%s%s",
                 parameter->name, self->sum.constant, pointee ? ", which points to " : "",
                 pointee ? wording_allocation(finding, pointee) : "");
    finding_fix(finding,
                "put the members that the kernel needs into the argument by value; a lambda "
                "in a method captures only the pointer this, so capture *this, or copy those "
                "members to local variables first");
}

/* The argument itself is past the end; or it would fit exactly, were its offset in bytes. */
static bool fix_offset_argument(struct trail_diagnosis *self) {
    const struct fault *fault = self->report->fault;
    const struct trace_step *pointer = self->sum.pointer;
    const struct allocation *owner = self->report->subject.allocation;
    if (!owner || fault->kind != FAULT_OUT_OF_BOUNDS || !pointer ||
        pointer->operation != TRACE_ARGUMENT || pointer->value <= owner->node.start ||
        pointer->value > fault->lowest || self->report->subject.shape)
        return false;
    const struct parameter *parameter = launch_parameter_at(self->report->launch, pointer->detail);
    uint64_t item = parameter && parameter->type ? parameter->type->size : 0;
    uint64_t offset = pointer->value - owner->node.start;
    uint64_t reach = fault->highest + fault->access.size - pointer->value;
    bool may_be_bytes =
        item > 1 && offset % (item * item) == 0 && offset / item + reach <= owner->size;
    if (offset < owner->size && !(may_be_bytes && offset / item + reach == owner->size))
        return false;
    struct finding *finding = self->report->finding;
    const char *name = parameter ? parameter->name : "the pointer";
    if (self->report->subject.data != pointer->value)
        finding_note(finding,
                     "as it is passed, %s already points %" PRIu64
                     " bytes from that allocation's start",
                     name, offset);
    finding_fix(finding, "correct the offset that is added to %s before the launch", name);
    if (may_be_bytes)
        finding_fix(finding,
                    "%s: it counts elements and not bytes, so add %" PRIu64 " and not %" PRIu64,
                    finding->fix, offset / item / item, offset / item);
    self->report->size_needed = 0;
    return true;
}

static bool is_lost(const struct trace_step *step) {
    return step->access && step->access->is_lost;
}

static bool is_from_memory(const struct trace_step *step) {
    return step->operation == TRACE_LOAD || step->operation == TRACE_ATOMIC;
}

static void note_lost_value(struct trail_diagnosis *self, const struct trace_step *load) {
    const char *place = trail_place(&self->trail, load->at);
    finding_note(
        self->report->finding,
        "the address depends on a value from %s%s%s, which the card no longer holds; --check "
        "all replays a launch, and then shows it",
        trail_subject(&self->trail, load)->name, place ? " at " : "", place ? place : "");
}

static const char *find_index(struct trail_diagnosis *self) {
    bool is_in_bytes;
    if (self->access->operation == TRACE_INDEX) {
        self->index = self->access->sources[0];
        return "index";
    }
    if (!trail_split_address(&self->trail, self->access, &self->sum)) {
        self->index = self->access->sources[0];
        self->sum = (struct address_sum){0};
        return "address";
    }
    if (!self->report->fault->object.kind && self->sum.pointer->operation == TRACE_LOAD) {
        self->index = self->sum.pointer;
        return "pointer";
    }
    self->index = trail_index(&self->trail, self->access, &self->sum,
                              self->report->subject.item_size, &is_in_bytes);
    return is_in_bytes ? "offset in bytes" : "index";
}

static void diagnose(struct trail_diagnosis *self) {
    const struct fault *fault = self->report->fault;
    struct finding *finding = self->report->finding;
    struct trail *trail = &self->trail;
    const char *noun = find_index(self);
    if (finding->kind == FINDING_KERNEL_ARGUMENTS)
        fix_host_object(self);
    if (!self->index || finding->kind == FINDING_KERNEL_ARGUMENTS)
        return;
    look_for_wrap(self);
    trail_slice(trail, self->index);
    bool is_element = string_equals(noun, "index");
    if (fault->kind == FAULT_RACE &&
        !(is_element && fault->trail.is_repeated && index_advice_race(self->report, self->index)) &&
        (fault->access.kind != FAULT_WRITE || fault->other.kind != FAULT_WRITE))
        return;
    const struct trace_step *lost = trail_find(trail, is_lost);
    if (lost)
        note_lost_value(self, lost);
    if (lost || !fault->trail.is_repeated)
        return;
    /* Without a journal, only what led to the very same address is known to be as it was. */
    const struct trace_step *load = trail_find(trail, is_from_memory);
    if (is_outside(fault) && !trail->wrap && (fault->trail.is_exact || !load))
        trail_add_tests(trail, self->access, trace_integer(self->index->value, self->index->type));
    trail->end = &self->report->fault->access;
    trail_show(trail, FAULT_FORMAT(self->report, "how %s came to that %s:",
                                   fault_thread(self->report, &fault->access), noun));
    if (fix_wrap(self) || fix_nan(self) || fix_pitch(self) || fix_offset_argument(self))
        return;
    if (is_load(load))
        note_writer(self, load);
    if (!is_element || !is_outside(fault) || !fault->object.kind ||
        !index_advice_outside(self->report, trail, self->index, length_of(self->report)))
        fix_loaded_index(self);
}

void fault_add_trail(struct fault_report *report) {
    const struct fault *fault = report->fault;
    const struct trace_step *access = fault->trail.step;
    bool is_librarys =
        library_code_has(report->launch, fault) ||
        (access && access->at->instruction->location && !access_location(access->at));
    if (!access || fault->kind == FAULT_INVALID_NUMBER || is_librarys)
        return;
    struct trail_diagnosis self = {
        report, {report->finding, .launch = report->launch}, .access = access};
    diagnose(&self);
    trail_end(&self.trail);
}
