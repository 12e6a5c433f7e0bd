/* Decides which of a launch's faults are findings of their own, and which follow from those. */
#include "checks/kernel/faults.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "channel/channel.h"
#include "checks/calls/failure.h"
#include "checks/kernel/async_faults.h"
#include "checks/kernel/held_nans.h"
#include "checks/kernel/library_code.h"
#include "checks/operator/surveys.h"
#include "checks/wording/wording.h"

#include <string.h>

enum { MOST_FOLLOWERS = 5 };

static void (*const wordings[])(struct fault_report *report) = {
#define FAULT(name, class, wording) wording,
#include "ptx/faults.def"
};

void faults_excuse(uint64_t address, uint64_t cause) {
    struct allocation *allocation = cause ? allocation_or_block_at(address) : NULL;
    if (allocation && !cause_stands(allocation->unwritten))
        allocation->unwritten = cause;
}

void faults_excuse_outputs(const struct launch *launch, uint64_t cause) {
    for (size_t i = 0; i < launch->pointers.count; i++)
        faults_excuse(launch->pointers.items[i].base + launch->pointers.items[i].size - 1, cause);
}

static bool is_excused(const struct fault *fault) {
    if (fault->object.kind != FAULT_ARGUMENT && fault->object.kind != FAULT_ALLOCATION)
        return false;
    const struct allocation *allocation = allocation_or_block_at(fault->access.address);
    return allocation && (cause_stands(allocation->misuse) || cause_stands(allocation->unwritten));
}

static bool is_overrun(const struct fault *fault) {
    return fault->kind == FAULT_OUT_OF_BOUNDS || fault->kind == FAULT_INDEX ||
           (fault->kind == FAULT_FAR_ACCESS && fault->object.kind != FAULT_NO_OBJECT);
}

static bool is_invalid_access(const struct fault *fault) {
    return is_overrun(fault) || fault->kind == FAULT_USE_AFTER_FREE ||
           fault->kind == FAULT_UNMAPPED || fault->kind == FAULT_FAR_ACCESS ||
           fault->kind == FAULT_MISALIGNED;
}

static bool same_object(const struct fault *a, const struct fault *b) {
    if (a->kind == FAULT_INDEX || b->kind == FAULT_INDEX)
        return a->kind == b->kind && a->index.axis == b->index.axis &&
               a->access.address == b->access.address;
    return a->object.space == b->object.space && a->object.base == b->object.base &&
           a->object.variable == b->object.variable;
}

/* Whether the other fault may be in the array that has the wrong index. Of a local array, and of
 * one that is no argument, a card does not say which it is. */
static bool is_array_of(const struct fault *index, const struct fault *other) {
    return index->object.kind == FAULT_NO_OBJECT || index->object.base == other->object.base;
}

/* An access with a wrong index is reported and then made, and so may leave its array as well. */
static bool has_wrong_index(const struct fault *access, const struct fault *index) {
    return index->kind == FAULT_INDEX && access->kind != FAULT_INDEX && is_invalid_access(access) &&
           (index->access.kind == FAULT_READ) == (access->access.kind == FAULT_READ) &&
           access_same_line(&index->access, &access->access) && is_array_of(index, access);
}

static bool same_side(const struct fault *a, const struct fault *b) {
    bool a_before = a->kind == FAULT_INDEX ? a->index.index < 0
                                           : (int64_t)(a->access.address - a->object.base) < 0;
    bool b_before = b->kind == FAULT_INDEX ? b->index.index < 0
                                           : (int64_t)(b->access.address - b->object.base) < 0;
    return a_before == b_before;
}

enum fault_relation {
    INDEPENDENT,
    MENTIONED, /* One mistake behind both, or likely so: the later is a note in the earlier. */
    IMPLIED,   /* The later is left out. */
};

/* Where the blocks of a 2D grid reach past the edges of the data, they do so in each of the arrays
 * that are used side by side, but in different threads, as in the tiles of a matrix product. */
static bool overhang_together(const struct launch *launch, const struct fault *a,
                              const struct fault *b) {
    enum { MOST_LINES_APART = 2 };
    const struct ptx_location *first = access_location(&a->access),
                              *second = access_location(&b->access);
    return launch->block[1] > 1 && a->thread_count > 1 && b->thread_count > 1 && same_side(a, b) &&
           a->access.kind == b->access.kind && a->object.space == b->object.space && first &&
           second && string_equals(first->file, second->file) &&
           llabs((long long)first->line - second->line) <= MOST_LINES_APART;
}

static enum fault_relation relate_accesses(const struct launch *launch, const struct fault *cause,
                                           const struct fault *fault) {
    bool same_thread =
        fault_rank_in_grid(launch, &cause->access) == fault_rank_in_grid(launch, &fault->access);
    if (cause->kind == FAULT_USE_AFTER_FREE && fault->kind == FAULT_USE_AFTER_FREE)
        return same_object(cause, fault) ? IMPLIED : MENTIONED;
    if (has_wrong_index(fault, cause))
        return IMPLIED;
    if (cause->kind == FAULT_UNMAPPED && fault->kind == FAULT_UNMAPPED && same_object(cause, fault))
        return IMPLIED;
    if (is_overrun(cause) && is_overrun(fault)) {
        if (same_object(cause, fault) && cause->object.kind == FAULT_DYNAMIC_SHARED)
            return IMPLIED;
        bool same_end = same_object(cause, fault) && same_side(cause, fault);
        if (cause->access.instruction == fault->access.instruction &&
            fault->object.kind == FAULT_ALLOCATION)
            return IMPLIED;
        if (access_same_line(&cause->access, &fault->access))
            return same_end ? IMPLIED : MENTIONED;
        if (same_end || overhang_together(launch, cause, fault))
            return MENTIONED;
        if (fault_is_tail(launch, cause) && fault_is_tail(launch, fault))
            return MENTIONED;
        if (same_thread && cause->thread_count == fault->thread_count && same_side(cause, fault))
            return MENTIONED;
    }
    /* The thread may have gone on to use what the invalid read gave. */
    if (same_thread && cause->access.kind != FAULT_WRITE && fault->kind != FAULT_USE_AFTER_FREE)
        return is_overrun(fault) ? MENTIONED : INDEPENDENT;
    return INDEPENDENT;
}

static bool share_a_line(const struct fault *a, const struct fault *b) {
    return access_same_line(&a->access, &b->access) || access_same_line(&a->access, &b->other) ||
           access_same_line(&a->other, &b->access) || access_same_line(&a->other, &b->other);
}

static bool same_lines(const struct fault *a, const struct fault *b) {
    return (access_same_line(&a->access, &b->access) && access_same_line(&a->other, &b->other)) ||
           (access_same_line(&a->access, &b->other) && access_same_line(&a->other, &b->access));
}

static bool within_block(const struct fault *race) {
    return !memcmp(race->access.block, race->other.block, sizeof race->other.block);
}

static bool same_thread_and_kind(const struct fault_access *a, const struct fault_access *b) {
    return a->kind == b->kind && !memcmp(a->block, b->block, sizeof a->block) &&
           !memcmp(a->thread, b->thread, sizeof a->thread);
}

/* Arrays that are used side by side, such as x, y and z, race between the same two threads, or
 * all lack an atomic. */
static bool race_alike(const struct fault *a, const struct fault *b) {
    if (a->object.space != b->object.space || a->race.updates != b->race.updates)
        return false;
    return a->race.updates || (same_thread_and_kind(&a->access, &b->access) &&
                               same_thread_and_kind(&a->other, &b->other));
}

static enum fault_relation relate(const struct launch *launch, const struct fault *cause,
                                  const struct fault *fault) {
    if (is_invalid_access(cause) && is_invalid_access(fault))
        return relate_accesses(launch, cause, fault);
    if (async_faults_are_one(cause, fault))
        return IMPLIED;
    if (cause->kind != fault->kind)
        return INDEPENDENT;
    if (fault->kind == FAULT_RACE && same_object(cause, fault))
        return same_lines(cause, fault) ? IMPLIED : MENTIONED;
    if (fault->kind == FAULT_RACE)
        return (within_block(cause) && within_block(fault) && share_a_line(cause, fault)) ||
                       race_alike(cause, fault)
                   ? MENTIONED
                   : INDEPENDENT;
    if (fault->kind == FAULT_UNINITIALIZED && same_object(cause, fault))
        return IMPLIED;
    if (fault->kind == FAULT_UNINITIALIZED && access_same_line(&cause->access, &fault->access))
        return MENTIONED;
    if (fault->kind == FAULT_UNINITIALIZED)
        return cause->object.space == fault->object.space && !cause->uninitialized.written_bytes &&
                       !fault->uninitialized.written_bytes
                   ? MENTIONED
                   : INDEPENDENT;
    if (fault->kind == FAULT_BARRIER_DIVERGENCE || fault->kind == FAULT_OVERLAP)
        return IMPLIED;
    if (fault->kind == FAULT_HANDOVER &&
        (fault->handover.problem == FAULT_LOST_UPDATE
             ? same_object(cause, fault)
             : cause->handover.problem != FAULT_LOST_UPDATE &&
                   access_same_line(&cause->handover.wait, &fault->handover.wait)))
        return IMPLIED;
    if (fault->kind == FAULT_INVALID_NUMBER)
        return access_same_line(&cause->other, &fault->other) ? IMPLIED : INDEPENDENT;
    return access_same_line(&cause->access, &fault->access) ? IMPLIED : INDEPENDENT;
}

/* Whether another fault, earlier or later, accounts for this one. */
static bool is_symptom(const struct launch *launch, const struct fault *fault,
                       const struct fault *other) {
    bool lost_step = other->kind == FAULT_BARRIER_DIVERGENCE || other->kind == FAULT_DEADLOCK;
    bool read_zero = is_invalid_access(other) && other->access.kind != FAULT_WRITE;
    if (fault->kind == FAULT_ASSERT)
        return other->kind == FAULT_INDEX && other->index.axis == FAULT_ASSERTED_AXIS;
    /* A wrong index leads to another element, which is some other thread's or is not yet written.
     */
    if (other->kind == FAULT_INDEX && is_array_of(other, fault) &&
        (access_same_line(&other->access, &fault->access) ||
         (fault->kind == FAULT_RACE && access_same_line(&other->access, &fault->other))))
        return true;
    switch (fault->kind) {
    case FAULT_INVALID_NUMBER:
        /* What an invalid or unwritten read gives is no number of the program's. */
        return read_zero || other->kind == FAULT_UNINITIALIZED;
    case FAULT_UNINITIALIZED:
        return other->kind == FAULT_BARRIER_DIVERGENCE ||
               ((other->kind == FAULT_RACE ||
                 (is_overrun(other) && other->access.kind != FAULT_READ)) &&
                (other->kind == FAULT_INDEX || same_object(fault, other)));
    case FAULT_HANDOVER:
    case FAULT_OVERLAP:
        return lost_step || (other->kind == FAULT_RACE && other->object.base == fault->object.base);
    case FAULT_RACE:
        /* A store that runs past the last row has run into each row after the first. */
        if (is_overrun(other) && other->access.kind == FAULT_WRITE && same_object(fault, other) &&
            !fault->race.updates &&
            (fault->access.instruction == other->access.instruction ||
             (fault->access.kind == FAULT_WRITE && access_location(&fault->access) &&
              access_same_line(&fault->access, &other->access))) &&
            fault->other.kind == FAULT_WRITE && access_same_line(&fault->other, &other->access))
            return true;
        /* Threads that all read 0 for an index go on to share an element. */
        return (lost_step && within_block(fault)) ||
               (read_zero && other < fault &&
                fault_rank_in_grid(launch, &other->access) <=
                    max_u64(fault_rank_in_grid(launch, &fault->access),
                            fault_rank_in_grid(launch, &fault->other)) &&
                fault_is_tail(launch, other));
    default:
        return false;
    }
}

/* Whether it runs off the very end that was found too near, and about as far. An allocation may
 * hold several arrays, one after another or side by side. */
static bool has_same_shortage(const struct allocation *allocation, const struct fault *fault) {
    enum { WIDEST_ELEMENT = 64 };
    uint64_t start = allocation->node.start;
    return fault->object.base + fault->object.size == start + allocation->size_given &&
           fault->lowest >= fault->object.base &&
           start + allocation->size_needed - fault->highest <= WIDEST_ELEMENT;
}

/* The standing finding about an earlier call that shows the fault's pointer or size wrong, or 0. */
static uint64_t cause_in_a_call(const struct launch *launch, const struct fault *fault) {
    if (fault->kind == FAULT_FAR_ACCESS && fault->object.kind == FAULT_NO_OBJECT)
        return fault->access.address < FAULT_NULL_REACH ? failure_behind_null(fault->access.address)
                                                        : 0;
    struct allocation *allocation =
        fault->object.variable ? NULL : allocation_or_block_at(fault->object.base);
    uint64_t cause = 0;
    if (allocation && allocation->freed_at && fault->kind == FAULT_USE_AFTER_FREE)
        cause = *wording_freed_mark(allocation);
    else if (allocation && is_overrun(fault) && fault->kind != FAULT_INDEX &&
             allocation->needed_by != launch->kernel && has_same_shortage(allocation, fault))
        cause = allocation->shortage;
    return cause_stands(cause) ? cause : 0;
}

/* What has become of each of a launch's faults. */
struct outcome {
    enum { UNDECIDED, UNWANTED, REPORTED, SUPPRESSED } state;
    size_t group_plus_one; /* In the present round. */
    uint64_t cause;
};

struct fault_list {
    struct launch *launch;
    const struct fault *faults;
    struct outcome *outcomes;
    size_t count;
};

static bool is_left_out(const struct fault_list *list, size_t index) {
    const struct launch *launch = list->launch;
    const struct fault *fault = &list->faults[index];
    bool may_be_symptom = fault->kind == FAULT_UNINITIALIZED || fault->kind == FAULT_RACE ||
                          fault->kind == FAULT_INVALID_NUMBER || fault->kind == FAULT_HANDOVER ||
                          fault->kind == FAULT_OVERLAP;
    if (fault->kind == FAULT_INVALID_NUMBER &&
        (surveys_step_is_scaled() || fault_nan_is_given(launch, fault)))
        return true;
    if (fault->kind == FAULT_UNSET && !fault_has_unset_variable(launch, fault))
        return true;
    if ((launch->arguments_wrong && (is_invalid_access(fault) || may_be_symptom)) ||
        library_code_excuses(launch, fault) ||
        (fault->kind == FAULT_UNINITIALIZED && is_excused(fault)))
        return true;
    for (size_t i = 0; i < list->count; i++)
        if (list->outcomes[i].state != SUPPRESSED &&
            async_fault_is_symptom(fault, &list->faults[i]))
            return true;
    for (size_t i = 0; i < list->count && (may_be_symptom || fault->kind == FAULT_ASSERT); i++)
        if (list->outcomes[i].state != SUPPRESSED && is_symptom(launch, fault, &list->faults[i]) &&
            !library_code_excuses(launch, &list->faults[i]))
            return true;
    return (list->outcomes[index].cause = cause_in_a_call(launch, fault)) != 0;
}

/* The faults that make one finding. */
struct fault_group {
    struct fault fault; /* Widened by the faults that it implies. */
    const struct fault *followers[MOST_FOLLOWERS];
    size_t follower_count, unlisted_count;
};

static void absorb(struct fault_group *group, const struct fault *fault,
                   enum fault_relation relation) {
    if (is_overrun(fault) && same_object(&group->fault, fault) && same_side(&group->fault, fault)) {
        group->fault.lowest = min_u64(group->fault.lowest, fault->lowest);
        group->fault.highest = max_u64(group->fault.highest, fault->highest);
    }
    for (size_t i = 0; i < group->follower_count; i++)
        if (same_object(group->followers[i], fault) &&
            access_same_line(&group->followers[i]->access, &fault->access))
            return;
    if (relation == MENTIONED && group->follower_count < MOST_FOLLOWERS)
        group->followers[group->follower_count++] = fault;
    else if (relation == MENTIONED)
        group->unlisted_count++;
}

/* A fault that one of the finding's followers accounts for belongs to the finding too. */
static enum fault_relation relate_to_group(const struct launch *launch,
                                           const struct fault_group *group,
                                           const struct fault *fault) {
    enum fault_relation relation = relate(launch, &group->fault, fault);
    for (size_t i = 0; i < group->follower_count && relation == INDEPENDENT; i++)
        if (is_overrun(fault) || fault->kind == FAULT_RACE)
            relation = relate(launch, group->followers[i], fault);
    return relation;
}

typedef VECTOR(struct fault_group) group_list;

/* Adds the fault to the first group that accounts for it. False if there is none. */
static bool join_group(const struct fault_list *list, group_list *groups, size_t index) {
    for (size_t i = 0; i < groups->count; i++) {
        enum fault_relation relation =
            relate_to_group(list->launch, &groups->items[i], &list->faults[index]);
        if (relation != INDEPENDENT) {
            absorb(&groups->items[i], &list->faults[index], relation);
            list->outcomes[index].group_plus_one = i + 1;
            return true;
        }
    }
    return false;
}

static void begin_group(const struct fault_list *list, group_list *groups, size_t index) {
    VECTOR_PUSH(groups, (struct fault_group){.fault = list->faults[index]});
    list->outcomes[index].group_plus_one = groups->count;
}

/* Whether a later fault has a wrong index at the same access. That one then decides its group. */
static bool awaits_index(const struct fault *fault, const struct fault *end) {
    for (const struct fault *later = fault + 1; later < end; later++)
        if (has_wrong_index(fault, later))
            return true;
    return false;
}

static void mention(const struct fault_report *report, const struct fault *fault) {
    struct finding *finding = report->finding;
    /* With no line of the source, a second race would only repeat the first in other numbers. */
    if (fault->kind == FAULT_RACE && !access_location(&fault->access) &&
        !access_location(&fault->other))
        return;
    struct subject subject = subject_of(finding, report->launch, fault);
    if (!access_location(&fault->access) && !subject.named && !subject.parameter)
        return;
    if (is_overrun(fault) && subject.named && string_equals(subject.name, report->subject.name) &&
        fault->access.kind == report->fault->access.kind && same_side(fault, report->fault) &&
        access_same_line(&fault->access, &report->fault->access))
        return;
    const char *place = fault_at(report, NULL, &fault->access);
    if (fault->kind == FAULT_RACE)
        finding_note(finding, "%s races too, between %s and %s", subject.name, place,
                     fault_at(report, NULL, &fault->other));
    else if (fault->kind == FAULT_USE_AFTER_FREE && subject.allocation)
        finding_note(finding, "it also %s %s, which was freed at %s", fault_verb(&fault->access),
                     subject.name, finding_place(finding, NULL, subject.allocation->freed_at));
    else if (fault->kind == FAULT_USE_AFTER_FREE)
        finding_note(finding, "it also %s freed memory at %s", fault_verb(&fault->access), place);
    else if (fault->kind == FAULT_UNINITIALIZED)
        finding_note(finding, "it also reads %s, which nothing has written, at %s",
                     subject_element(finding, &subject, fault->access.address), place);
    else if (fault->kind == FAULT_INDEX)
        finding_note(finding, "it also %s %s outside axis %u, at %s", fault_verb(&fault->access),
                     subject.name, fault->index.axis & 0xff, place);
    else
        finding_note(finding, "it also %s %s, out of bounds, at %s", fault_verb(&fault->access),
                     subject_element(finding, &subject, fault->access.address), place);
}

/* Keeps later kernels and copies that need as much of the allocation from being reported too. */
static void note_shortage(const struct fault_report *report) {
    struct allocation *allocation = allocation_or_block_at(report->subject.base);
    if (!allocation || !report->size_needed)
        return;
    allocation->size_needed = report->subject.data - allocation->node.start + report->size_needed;
    allocation->size_given =
        report->fault->object.base + report->fault->object.size - allocation->node.start;
    allocation->needed_by = report->launch->kernel;
    allocation->shortage = cause_of(report->finding);
}

static struct finding *word(const struct launch *launch, const struct fault_group *group) {
    const struct fault *fault = &group->fault;
    struct finding *finding = finding_create(FINDING_INTERNAL_ERROR, FINDING_ERROR);
    struct fault_report report = {launch,
                                  fault,
                                  launch->kernel->name,
                                  finding,
                                  subject_of(finding, launch, fault),
                                  .dialect = dialect_of(launch)};
    finding->kernel = report.kernel;
    finding->count = max_u64(fault->thread_count, 1);
    struct finding_picture *picture = &finding->picture;
    memcpy(picture->grid, launch->grid, sizeof picture->grid);
    memcpy(picture->block, launch->block, sizeof picture->block);
    memcpy(picture->first_block, fault->access.block, sizeof picture->first_block);
    memcpy(picture->first_thread, fault->access.thread, sizeof picture->first_thread);
    wordings[fault->kind](&report);
    fault_add_trail(&report);
    note_shortage(&report);
    for (size_t i = 0; i < group->follower_count; i++)
        mention(&report, group->followers[i]);
    if (group->unlisted_count)
        finding_note(finding, "%zu more access%s in this launch went wrong in the same way",
                     group->unlisted_count, group->unlisted_count > 1 ? "es" : "");
    const struct ptx_instruction *instruction = fault->access.instruction;
    const char *advice = SPELL_FOR(launch, PHRASE_COMPILE_WITH_LINES);
    if (instruction && !instruction->location && *advice)
        finding_note(finding, "%s", advice);
    finding_key(finding, "%s %s", report.kernel, report.subject.name);
    return finding;
}

static group_list group_undecided(const struct fault_list *list) {
    group_list groups = {0};
    VECTOR(size_t) put_off = {0};
    for (size_t i = 0; i < list->count; i++) {
        list->outcomes[i].group_plus_one = 0;
        if (list->outcomes[i].state != UNDECIDED || is_left_out(list, i) ||
            join_group(list, &groups, i))
            continue;
        if (groups.count && awaits_index(&list->faults[i], list->faults + list->count))
            VECTOR_PUSH(&put_off, i);
        else
            begin_group(list, &groups, i);
    }
    for (size_t i = 0; i < put_off.count; i++)
        if (!join_group(list, &groups, put_off.items[i]))
            begin_group(list, &groups, put_off.items[i]);
    VECTOR_FREE(&put_off);
    return groups;
}

static void mark_freed(const struct fault *fault, uint64_t cause) {
    struct allocation *allocation =
        fault->kind == FAULT_USE_AFTER_FREE ? allocation_or_block_at(fault->object.base) : NULL;
    if (allocation && allocation->freed_at)
        *wording_freed_mark(allocation) = cause;
}

/* A rule that hides a group's finding hides the same fault on the same line, and no other. Returns
 * whether the finding stands. */
static bool report_group(const struct fault_list *list, const group_list *groups, size_t index) {
    const struct fault *head = &groups->items[index].fault;
    struct finding *finding = word(list->launch, &groups->items[index]);
    uint64_t cause = cause_of(finding);
    bool is_held = head->kind == FAULT_INVALID_NUMBER && library_code_has(list->launch, head);
    if (is_held)
        held_nans_add(finding, list->launch, head->access.address);
    bool stands = is_held || finding_send(finding);
    for (size_t i = 0; i < list->count; i++) {
        const struct fault *fault = &list->faults[i];
        if (list->outcomes[i].group_plus_one != index + 1)
            continue;
        if (stands) {
            list->outcomes[i] = (struct outcome){REPORTED, .cause = cause};
            mark_freed(fault, cause);
        } else if (fault->access.instruction == head->access.instruction ||
                   (access_location(&head->access) &&
                    relate(list->launch, head, fault) == IMPLIED &&
                    access_same_line(&head->access, &fault->access))) {
            list->outcomes[i].state = SUPPRESSED;
            list->launch->context->failure_suppressed |= fault->is_fatal;
        }
    }
    return stands;
}

void faults_report(struct launch *launch, const struct fault *faults, size_t count) {
    faults_report_some(launch, faults, count, NULL);
}

void faults_report_some(struct launch *launch, const struct fault *faults, size_t count,
                        bool (*is_wanted)(const struct fault *fault)) {
    if (!count)
        return;
    struct fault_list list = {launch, faults, HEAP_ARRAY(struct outcome, count), count};
    for (size_t i = 0; i < count; i++) {
        if (is_wanted && !is_wanted(&faults[i]))
            list.outcomes[i].state = UNWANTED;
        else if (faults[i].is_fatal)
            launch->context->failure_explained = true;
    }
    /* What was folded into a suppressed finding is grouped again without it. */
    for (bool all_stand = false; !all_stand;) {
        group_list groups = group_undecided(&list);
        all_stand = true;
        for (size_t i = 0; i < groups.count; i++)
            all_stand &= report_group(&list, &groups, i);
        VECTOR_FREE(&groups);
    }
    for (size_t i = 0; i < count; i++)
        if (is_invalid_access(&faults[i]) && faults[i].access.kind != FAULT_READ) {
            faults_excuse(faults[i].access.address, list.outcomes[i].cause);
            faults_excuse(faults[i].object.base, list.outcomes[i].cause);
        }
    free(list.outcomes);
}
