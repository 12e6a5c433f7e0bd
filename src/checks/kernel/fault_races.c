/* Data races, and reads of memory that nothing wrote. */
#include "checks/kernel/fault_wording.h"
#include "checks/kernel/library_code.h"
#include "checks/outputs/hole.h"
#include "checks/wording/wording.h"
#include "ptx/analysis/dependence.h"

#include <inttypes.h>
#include <string.h>

/* The end of a fix that gives each thread an element. */
static const char *room_for_each_thread(const struct fault_report *report) {
    uint64_t threads = launch_volume(report->launch->grid) * launch_volume(report->launch->block);
    if (!report->subject.item_size)
        return FAULT_FORMAT(report, " and room for %" PRIu64 " in all", threads);
    return subject_length(&report->subject) < threads
               ? FAULT_FORMAT(report, " and %" PRIu64 " elements in place of %" PRIu64, threads,
                              subject_length(&report->subject))
               : "";
}

/* Whether each block's threads took the same elements, one each. */
static bool ignores_block(const struct fault_report *report) {
    const struct fault *fault = report->fault;
    const struct subject *subject = &report->subject;
    uint64_t threads = launch_volume(report->launch->block),
             spread = fault->highest - fault->lowest;
    if (threads == 1 ||
        memcmp(fault->access.thread, fault->other.thread, sizeof fault->other.thread) != 0)
        return false;
    /* Of structs whose size we lack, the addresses can only be seen to step evenly. */
    if (!subject->item_size)
        return spread && spread % (threads - 1) == 0;
    uint64_t highest = (uint64_t)subject_index(subject, fault->highest);
    return subject_index(subject, fault->access.address) ==
               fault_rank_in_block(report->launch, &fault->access) &&
           highest >= threads / 2 && highest < threads;
}

static bool is_volatile(const struct fault_access *access) {
    return access->instruction && ptx_has(access->instruction->mnemonic, "volatile");
}

/* The compiler may move a later read above a write, which then only looks like an update. */
static bool is_update(const struct fault *fault) {
    bool read_is_second = fault->access.kind == FAULT_READ;
    const struct ptx_location *read =
        access_location(read_is_second ? &fault->access : &fault->other);
    const struct ptx_location *write =
        access_location(read_is_second ? &fault->other : &fault->access);
    return fault->race.updates && (!read || !write || fault->access.kind == fault->other.kind ||
                                   read->line <= write->line);
}

static void fix_with_barrier(const struct fault_report *report, const char *barrier,
                             bool same_warp) {
    const struct fault *fault = report->fault;
    const char *more = "";
    if (same_warp && is_volatile(&fault->access))
        more = "; volatile does not order a warp";
    else if (same_warp && report->dialect->warp_barrier)
        more = FAULT_FORMAT(report, "; in code that only one warp runs, use %s",
                            report->dialect->warp_barrier);
    /* The first pair found is of one block even where blocks race too. */
    if (!is_volatile(&fault->access) && report->subject.space != PTX_SHARED &&
        fault->race.blocks_race) {
        finding_fix(report->finding,
                    "write to a separate array, or do the later step in a second kernel; %s is "
                    "not enough, since the launch's blocks race with each other too",
                    barrier);
        return;
    }
    if (access_location(&fault->access) && access_same_line(&fault->access, &fault->other)) {
        finding_fix(report->finding,
                    "read into a local variable, call %s, and only then write; in a loop, call it "
                    "after the write too, always where every thread of the block reaches it%s",
                    barrier, more);
        return;
    }
    finding_fix(
        report->finding,
        "put %s between the two accesses%s, where every thread of the block reaches it%s", barrier,
        race_is_in_loop(report) ? ", and have one between the passes of their loop too" : "", more);
}

static const char *atomic_example(const struct fault_report *report, struct update update) {
    const struct subject *subject = &report->subject;
    const char *name = subject->named ? subject->name : "array";
    const char *function = report->dialect->atomics[update.kind];
    if (report->dialect->atomic_form == ATOMIC_TAKES_POINTERS)
        return function;
    if (report->dialect->atomic_form == ATOMIC_TAKES_INDEX)
        return FAULT_FORMAT(report, "%s(%s, index, value)", function, name);
    bool needs_cast =
        update.kind == UPDATE_ADD && !update.is_float && report->fault->access.size == 8;
    return FAULT_FORMAT(report, "%s(%s&%s%s, value)", function,
                        needs_cast ? "(unsigned long long *)" : "", name,
                        subject->is_scalar ? "" : "[index]");
}

void race_fix_update(const struct fault_report *report, const char *fence) {
    const struct fault *fault = report->fault;
    const struct dialect *dialect = report->dialect;
    struct update update =
        update_of(fault->access.kind == FAULT_WRITE ? &fault->access : &fault->other);
    bool is_extreme = update.kind == UPDATE_MAX || update.kind == UPDATE_MIN;
    const char *widening = !update.is_float && fault->access.size < sizeof(uint32_t)
                               ? "; atomics need elements of 4 or 8 bytes"
                               : "";
    if (update.kind == UPDATE_UNKNOWN)
        finding_fix(report->finding,
                    "make the read and the write one atomic operation; if no atomic function does "
                    "this update, use %s, and try again where it finds the element changed%s%s",
                    dialect->compare_and_swap, widening, fence);
    else if (is_extreme && update.is_float && !dialect->has_float_extremes)
        finding_fix(report->finding,
                    "make the update atomic; %s takes no floats, so use %s on the value's bits, "
                    "and try again where it finds the element changed%s",
                    dialect->atomics[update.kind], dialect->compare_and_swap, fence);
    else
        finding_fix(report->finding, "make the update atomic, as in %s%s%s",
                    atomic_example(report, update), widening, fence);
}

/* Whether the kernel has the makings of a flag or a lock. */
static bool signals(const struct ptx_function *function) {
    for (uint32_t i = 0; function && i < function->instruction_count; i++)
        if (ptx_has(function->instructions[i].mnemonic, "volatile") ||
            function->instructions[i].mnemonic->opcode == PTX_OP_ATOM)
            return true;
    return false;
}

/* The array as the race's other access knows it. */
static struct subject other_subject(const struct fault_report *report) {
    if (!report->fault->race.through_alias)
        return report->subject;
    struct fault mirrored = *report->fault;
    mirrored.access = mirrored.other;
    mirrored.object.pointer = mirrored.race.other_pointer;
    return subject_of(report->finding, report->launch, &mirrored);
}

/* No atomic updates a whole record, such as a random generator's state. */
static bool has_numbers(const struct subject *subject) {
    return subject->item_size && subject->item_size <= sizeof(uint64_t) &&
           !(subject->parameter && subject->parameter->type &&
             subject->parameter->type->kind == 'V');
}

/* Whether it is a cp.async that an mbarrier awaits, as a cuda::pipeline's is. */
static bool is_staged_copy(const struct fault_access *access) {
    if (!access->instruction || access->instruction->mnemonic->opcode != PTX_OP_CP)
        return false;
    for (uint32_t i = 0; access->function && i < access->function->instruction_count; i++) {
        const struct ptx_mnemonic *mnemonic = access->function->instructions[i].mnemonic;
        if (mnemonic->opcode == PTX_OP_CP && ptx_has(mnemonic, "mbarrier"))
            return true;
    }
    return false;
}

static void fix_race(const struct fault_report *report, bool same_block, bool same_warp) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    const char *name = subject_again(&report->subject);
    const char *barrier = report->dialect->barrier;
    bool updates = is_update(fault);
    bool has_atomic = fault->access.kind == FAULT_ATOMIC || fault->other.kind == FAULT_ATOMIC;
    const char *fence =
        !has_atomic && report->dialect->fence && signals(fault->access.function)
            ? FAULT_FORMAT(report,
                           "; if a flag or a lock is meant to order them, it needs %s "
                           "before it is released and after it is taken",
                           report->dialect->fence)
            : "";
    bool writes_twice = fault->access.kind == FAULT_WRITE && fault->other.kind == FAULT_WRITE &&
                        access_same_line(&fault->access, &fault->other);
    bool needs_more = fault->race.blocks_race && report->subject.space != PTX_SHARED;
    if (!fault->race.in_flight && same_block && report->subject.space == PTX_SHARED &&
        (is_staged_copy(&fault->access) || is_staged_copy(&fault->other))) {
        finding_fix(
            finding,
            "use a stage only after the wait for its own copy and before its release, as between "
            "consumer_wait() and consumer_release(); where nothing releases it, call %s before it "
            "is filled again",
            barrier);
        return;
    }
    if (!fault->race.in_flight && (race_fix_ignored_axis(report) || race_fix_loop_step(report) ||
                                   (!needs_more && race_fix_between_passes(report))))
        return;
    if (fault->race.narrow_scope) {
        finding_fix(finding, "use an atomic whose scope holds both threads: atomicAdd and not "
                             "atomicAdd_block, or cuda::thread_scope_device");
    } else if (fault->race.in_flight) {
        finding_fix(finding,
                    "wait for the copy before its memory is used, and then call %s if another "
                    "thread uses it",
                    barrier);
    } else if (fault->race.follows_signal && !updates && report->dialect->fence) {
        finding_note(finding, "the writer waits for a flag, but a load can still be under way when "
                              "the flag is raised, unless its value has been used");
        finding_fix(finding,
                    "call %s after the read and before the flag is raised, and again "
                    "after the wait",
                    report->dialect->fence);
    } else if (fault->race.through_alias && !updates) {
        finding_note(finding, "the launch passes the same memory for %s and %s",
                     report->subject.name, other_subject(report).name);
        finding_fix(
            finding, "%s",
            fault->access.kind == fault->other.kind
                ? "pass a separate array for each"
                : "pass a separate array for the output, and swap the two between launches");
    } else if (!same_block && fault->object.space == PTX_SHARED && !updates) {
        finding_fix(finding,
                    "put cluster.sync() between the two accesses, in every block of the cluster; "
                    "%s joins only one block",
                    barrier);
    } else if (!same_block && ignores_block(report) && fault->object.space != PTX_SHARED) {
        finding_fix(finding,
                    "every block uses the same elements of %s; give each thread its own, "
                    "with %s as the index%s%s",
                    name, report->dialect->grid_index, room_for_each_thread(report),
                    updates && has_numbers(&report->subject)
                        ? ", or use an atomic if the blocks are meant to add up"
                        : "");
    } else if (updates && !report->subject.item_size) {
        finding_fix(
            finding,
            "give each thread its own element of %s, or update that member with an atomic%s", name,
            fence);
    } else if (updates) {
        race_fix_update(report, fence);
    } else if (writes_twice && !same_block && report->dialect->block_index) {
        finding_fix(finding,
                    "give each program its own elements of %s, as by offsets that start at %s(0) "
                    "* BLOCK, or let only one program write them",
                    name, report->dialect->block_index);
    } else if (writes_twice) {
        finding_fix(finding,
                    "give each thread its own element of %s, or let only one thread write "
                    "it; use an atomic if any of their values will do%s",
                    name, fence);
    } else if (has_atomic && !same_block &&
               (fault->access.kind == FAULT_WRITE || fault->other.kind == FAULT_WRITE)) {
        finding_fix(finding, "no barrier joins different blocks: if the write sets a starting "
                             "value, set it before the launch; else make it atomic too, or do it "
                             "in a second kernel");
    } else if (same_block) {
        fix_with_barrier(report, barrier, same_warp);
    } else {
        finding_fix(finding,
                    "no barrier joins different blocks: do the later step in a second "
                    "kernel, or write to a separate array%s",
                    fence);
    }
}

/* Only these two get past library_code_excuses(). */
static void word_race_of_call(struct fault_report *report) {
    struct finding *finding = report->finding;
    const char *element = subject_element(finding, &report->subject, report->fault->access.address);
    finding->kind = FINDING_DATA_RACE;
    fault_place(report, "access", &report->fault->access);
    if (report->fault->race.through_alias) {
        finding_title(
            finding,
            "%s is given the same memory twice, and overwrites %s while another thread uses it",
            report->kernel, element);
        finding_fix(finding,
                    "pass a copy of the input, as in x.copy(), or another array for the output");
    } else {
        /* The frameworks allow it, and any one of the values may do. */
        finding->severity = FINDING_WARNING;
        finding_title(finding,
                      "%s stores different values in %s, and any of them may be the one that stays",
                      report->kernel, element);
        finding_note(finding, "the call's indices repeat, or its output is a view whose elements "
                              "overlap; NumPy would keep the last value");
        finding_fix(finding, "give each element only one value%s",
                    SPELL_FOR(report->launch, PHRASE_OR_ACCUMULATE));
    }
    fault_note_subject(report);
}

void fault_word_race(struct fault_report *report) {
    if (library_code_has(report->launch, report->fault)) {
        word_race_of_call(report);
        return;
    }
    const struct fault *fault = report->fault;
    const struct launch *launch = report->launch;
    struct finding *finding = report->finding;
    /* The reader leads, since it is the one that gets a wrong value. */
    bool swap = fault->other.kind == FAULT_READ;
    const struct fault_access *first = swap ? &fault->other : &fault->access;
    const struct fault_access *second = swap ? &fault->access : &fault->other;
    bool same_block = !memcmp(first->block, second->block, sizeof first->block);
    bool same_warp = same_block && fault_rank_in_block(launch, first) / LAUNCH_WARP_SIZE ==
                                       fault_rank_in_block(launch, second) / LAUNCH_WARP_SIZE;
    finding->kind = FINDING_DATA_RACE;
    struct subject other = other_subject(report);
    const char *element =
        subject_element(finding, swap ? &other : &report->subject, fault->access.address);
    const char *again =
        fault->race.through_alias
            ? FAULT_FORMAT(
                  report, "it as %s",
                  subject_element(finding, swap ? &report->subject : &other, fault->access.address))
            : "it";
    finding_title(finding, "%s %s %s while %s %s %s", report->kernel, fault_verb(first), element,
                  same_block ? "another thread" : "a thread of another block", fault_verb(second),
                  again);
    const char *here = fault_at(report, "access", first);
    const char *there = fault_at(report, "other access", second);
    finding_note(finding, "%s %s it at %s, and %s %s it at %s, with nothing to order them",
                 fault_thread(report, first), fault_verb(first), here, fault_thread(report, second),
                 fault_verb(second), there);
    finding_mark(finding, FINDING_MARK_ACCESS, 0, "%s\n%s %s\n%s", fault_thread(report, first),
                 fault_verb(first), element, here);
    finding_mark(finding, FINDING_MARK_ACCESS, 0, "%s\n%s %s\n%s", fault_thread(report, second),
                 fault_verb(second), again, there);
    finding_mark(finding, FINDING_MARK_ORDER, 0, "%s",
                 fault->race.narrow_scope ? "no scope holds both"
                 : fault->race.in_flight  ? "no wait for the copy"
                 : same_block             ? "no barrier between them"
                                          : "nothing orders the two blocks");
    if (fault->race.narrow_scope)
        finding_note(finding, "both are atomic, but the scope of one leaves the other thread out");
    else if (same_warp && !is_update(fault) && first->kind == FAULT_READ)
        finding_note(finding, "the lanes of a warp need not run in step");
    fault_note_subject(report);
    fix_race(report, same_block, same_warp);
    if (fault->object.kind == FAULT_DYNAMIC_SHARED &&
        ptx_count_dynamic_arrays(fault->access.function) > 1) {
        finding_note(finding, "the kernel has several %s arrays, which all start at the same byte",
                     report->dialect->dynamic_shared);
        finding_fix(finding, "start each where the one before it ends; if they do already, %s",
                    finding->fix);
    }
}

static void note_written_part(const struct fault_report *report) {
    const struct subject *subject = &report->subject;
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    uint64_t written = fault->uninitialized.written_bytes, base = fault->object.base;
    uint64_t start = fault->uninitialized.written_start, end = fault->uninitialized.written_end;
    if (!written) {
        finding_note(finding, "none of %s had been written", subject_again(subject));
        return;
    }
    finding_note(finding, "%" PRIu64 " of %" PRIu64 " bytes had been written, %s %s %s %s", written,
                 fault->object.size, written == end - start ? "from" : "between",
                 subject_element(finding, subject, base + start),
                 written == end - start ? "to" : "and",
                 subject_element(finding, subject, base + end - 1));
}

static void fix_uninitialized(const struct fault_report *report) {
    const struct subject *subject = &report->subject;
    struct finding *finding = report->finding;
    uint64_t written = report->fault->uninitialized.written_bytes;
    if (subject->space == PTX_SHARED)
        finding_fix(
            finding,
            "shared memory starts with arbitrary contents: write every element "
            "that will be read, then call %s%s",
            report->dialect->barrier,
            written ? "; a thread with no item should write a neutral value, and not return early"
                    : "");
    else if (subject->space == PTX_LOCAL || report->fault->object.kind == FAULT_HEAP)
        finding_fix(finding,
                    "it starts with arbitrary contents: set every element before it is read");
    else if (subject->item_size > 1 && !subject->shape &&
             written * subject->item_size == subject->size)
        finding_fix(finding,
                    "%" PRIu64 " is the number of elements; if a copy or a fill wrote "
                    "them, give it the size in bytes, %" PRIu64,
                    written, subject->size);
    else if (!subject->shape && written == sizeof(void *) && subject->size > 2 * written &&
             report->fault->access.address - subject->base == written)
        finding_fix(finding,
                    "8 bytes is the size of a pointer; if a copy or a fill wrote them, give it the "
                    "array's size, %" PRIu64 " bytes; else write the rest of it too",
                    subject->size);
    else
        finding_fix(finding, "new device memory has arbitrary contents: %s",
                    written ? "write the rest of it too, or read only the part that was written"
                            : SPELL_FOR(report->launch, PHRASE_INITIALIZE_MEMORY));
}

const char *fault_use_verb(const struct fault *fault) {
    static const char *const uses[] = {[FAULT_USE_BRANCH] = "decides a branch",
                                       [FAULT_USE_ADDRESS] = "decides an address",
                                       [FAULT_USE_STORE] = "is stored to global memory"};
    return uses[fault->uninitialized.use];
}

void fault_word_uninitialized(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    finding->kind = FINDING_UNINITIALIZED_READ;
    fault_place(report, "access", &fault->access);
    finding_title(finding, "%s reads %s, which nothing has written", report->kernel,
                  subject_element(finding, &report->subject, fault->access.address));
    finding_note(finding, "a value computed from it %s at %s", fault_use_verb(fault),
                 fault_at(report, "use", &fault->other));
    note_written_part(report);
    /* An operation on a whole array is the usual way to work on its written part. */
    if (library_code_has(report->launch, fault) && fault->uninitialized.written_bytes &&
        fault->uninitialized.use == FAULT_USE_STORE) {
        finding->severity = FINDING_WARNING;
        finding_note(finding, "that is harmless only if those results are never used");
    }
    fault_note_threads(report);
    fault_note_subject(report);
    fix_uninitialized(report);
    if (fault->object.space == PTX_GLOBAL)
        hole_explain_use(finding, fault->object.base, fault->object.size,
                         fault->uninitialized.written_bytes, report->launch);
}
