/* Data races, and reads of memory that nothing wrote. */
#include "checks/fault_wording.h"
#include "checks/wording.h"

#include <inttypes.h>
#include <string.h>

/* Whether each block's threads took the same elements, one each. */
static bool ignores_block(const struct telling *telling) {
    const struct fault *fault = telling->fault;
    const struct subject *subject = &telling->subject;
    uint64_t threads = launch_volume(telling->launch->block),
             spread = fault->highest - fault->lowest;
    if (threads == 1 ||
        memcmp(fault->access.thread, fault->other.thread, sizeof fault->other.thread) != 0)
        return false;
    /* Of structs whose size we lack, the addresses can only be seen to step evenly. */
    if (!subject->item_size)
        return spread && spread % (threads - 1) == 0;
    uint64_t highest = (uint64_t)subject_index(subject, fault->highest);
    return subject_index(subject, fault->access.address) ==
               telling_rank_in_block(telling->launch, &fault->access) &&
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

static void fix_with_barrier(const struct telling *telling, const char *barrier, bool same_warp) {
    const struct fault *fault = telling->fault;
    const char *more = "";
    if (same_warp && is_volatile(&fault->access))
        more = "; volatile does not order a warp";
    else if (same_warp && telling->launch->framework != CUWHY_TRITON)
        more = TELLING_SPELL(telling, "; in code that only one warp runs, use cuda.syncwarp()",
                             "; in code that only one warp runs, use __syncwarp()");
    /* The first pair found is of one block even where blocks race too. */
    if (!is_volatile(&fault->access) && telling->subject.space != PTX_SHARED &&
        launch_volume(telling->launch->grid) > 1) {
        finding_fix(telling->finding,
                    "write to a separate array, or do the later step in a second kernel; %s "
                    "between the two accesses is enough only if blocks share no elements",
                    barrier);
        return;
    }
    if (access_location(&fault->access) && access_same_line(&fault->access, &fault->other)) {
        finding_fix(telling->finding,
                    "read into a local variable, call %s, and only then write; in a loop, call it "
                    "after the write too, always where every thread of the block reaches it%s",
                    barrier, more);
        return;
    }
    finding_fix(telling->finding,
                "put %s between the two accesses, where every thread of the block reaches it%s",
                barrier, more);
}

static const char *atomic_example(const struct telling *telling) {
    const char *name = telling->subject.named ? telling->subject.name : "array";
    if (telling->launch->framework == CUWHY_TRITON)
        return "tl.atomic_add";
    if (telling->subject.is_scalar)
        return TELLING_FORMAT(telling, "atomicAdd(&%s, value)", name);
    return TELLING_FORMAT(
        telling,
        TELLING_SPELL(telling, "cuda.atomic.add(%s, index, value)", "atomicAdd(&%s[index], value)"),
        name);
}

/* Whether the kernel has the makings of a flag or a lock. */
static bool signals(const struct ptx_function *function) {
    for (uint32_t i = 0; function && i < function->instruction_count; i++)
        if (ptx_has(function->instructions[i].mnemonic, "volatile") ||
            function->instructions[i].mnemonic->opcode == PTX_OP_ATOM)
            return true;
    return false;
}

/* The name of another array argument that starts where the subject does; else null. */
static const char *find_alias(const struct telling *telling) {
    const struct launch *launch = telling->launch;
    const struct parameter *own = telling->subject.parameter;
    for (size_t i = 0; own && i < launch->pointers.count; i++) {
        uint32_t offset = launch->pointers.items[i].offset;
        const struct parameter *parameter = launch_parameter_at(launch, offset);
        if (parameter && parameter != own &&
            !memcmp(launch->bytes + offset, &telling->subject.data, sizeof(uint64_t)))
            return parameter->name;
    }
    return NULL;
}

/* Whether the function names more than one array of dynamic shared memory. */
static bool has_several_dynamic_arrays(const struct ptx_function *function) {
    const struct ptx_variable *seen = NULL;
    for (uint32_t i = 0; function && i < function->instruction_count; i++)
        for (uint32_t j = 0; j < function->instructions[i].operand_count; j++) {
            const struct ptx_operand *operand = &function->instructions[i].operands[j];
            if (operand->kind != PTX_VARIABLE || operand->variable->space != PTX_SHARED ||
                operand->variable->size)
                continue;
            if (seen && seen != operand->variable)
                return true;
            seen = operand->variable;
        }
    return false;
}

static void fix_race(const struct telling *telling, bool same_block, bool same_warp) {
    const struct fault *fault = telling->fault;
    struct finding *finding = telling->finding;
    const char *name = subject_again(&telling->subject);
    const char *barrier = SPELL_LAUNCH(telling->launch, .numba = "cuda.syncthreads()",
                                       .triton = "tl.debug_barrier()", .other = "__syncthreads()");
    bool updates = is_update(fault);
    bool has_atomic = fault->access.kind == FAULT_ATOMIC || fault->other.kind == FAULT_ATOMIC;
    const char *fence =
        !has_atomic && signals(fault->access.function)
            ? TELLING_FORMAT(telling,
                             "; if a flag or a lock is meant to order them, it needs %s "
                             "before it is released and after it is taken",
                             TELLING_SPELL(telling, "cuda.threadfence()", "__threadfence()"))
            : "";
    if (fault->race.narrow_scope) {
        finding_fix(finding, "use an atomic whose scope holds both threads: atomicAdd and not "
                             "atomicAdd_block, or cuda::thread_scope_device");
    } else if (fault->race.in_flight) {
        finding_fix(finding,
                    "wait for the copy before its memory is used, and then call %s if another "
                    "thread uses it",
                    barrier);
    } else if (find_alias(telling) && !updates && fault->access.kind != fault->other.kind) {
        finding_note(finding, "the launch passes the same memory for %s and %s",
                     telling->subject.name, find_alias(telling));
        finding_fix(finding, "pass a separate array for the output, and swap the two between "
                             "launches");
    } else if (!same_block && ignores_block(telling)) {
        finding_fix(finding,
                    "every block uses the same elements of %s; give each thread its own, "
                    "with %s as the index%s",
                    name,
                    TELLING_SPELL(telling, "cuda.grid(1)", "blockIdx.x * blockDim.x + threadIdx.x"),
                    updates && telling->subject.item_size
                        ? ", or use an atomic if the blocks are meant to add up"
                        : "");
    } else if (updates && !telling->subject.item_size) {
        finding_fix(
            finding,
            "give each thread its own element of %s, or update that member with an atomic%s", name,
            fence);
    } else if (updates) {
        finding_fix(finding, "make the update atomic, as in %s%s", atomic_example(telling), fence);
    } else if (fault->access.kind == FAULT_WRITE && fault->other.kind == FAULT_WRITE &&
               access_same_line(&fault->access, &fault->other)) {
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
        fix_with_barrier(telling, barrier, same_warp);
    } else {
        finding_fix(finding,
                    "no barrier joins different blocks: do the later step in a second "
                    "kernel, or write to a separate array%s",
                    fence);
    }
}

void fault_word_race(struct telling *telling) {
    const struct fault *fault = telling->fault;
    const struct launch *launch = telling->launch;
    struct finding *finding = telling->finding;
    /* The reader leads, since it is the one that gets a wrong value. */
    bool swap = fault->other.kind == FAULT_READ;
    const struct fault_access *first = swap ? &fault->other : &fault->access;
    const struct fault_access *second = swap ? &fault->access : &fault->other;
    bool same_block = !memcmp(first->block, second->block, sizeof first->block);
    bool same_warp = same_block && telling_rank_in_block(launch, first) / LAUNCH_WARP_SIZE ==
                                       telling_rank_in_block(launch, second) / LAUNCH_WARP_SIZE;
    finding->kind = FINDING_DATA_RACE;
    finding_title(finding, "%s %s %s while %s %s it", telling->kernel, telling_verb(first),
                  subject_element(finding, &telling->subject, fault->access.address),
                  same_block ? "another thread" : "a thread of another block",
                  telling_verb(second));
    const char *here = telling_at(telling, "access", first);
    const char *there = telling_at(telling, "other access", second);
    finding_note(finding, "%s %s it at %s, and %s %s it at %s, with nothing to order them",
                 telling_thread(telling, first), telling_verb(first), here,
                 telling_thread(telling, second), telling_verb(second), there);
    if (fault->race.narrow_scope)
        finding_note(finding, "both are atomic, but the scope of one leaves the other thread out");
    else if (same_warp && !is_update(fault) && first->kind == FAULT_READ)
        finding_note(finding, "the lanes of a warp need not run in step");
    telling_note_subject(telling);
    fix_race(telling, same_block, same_warp);
    if (fault->object.kind == FAULT_DYNAMIC_SHARED &&
        has_several_dynamic_arrays(fault->access.function)) {
        finding_note(finding, "the kernel has several %s arrays, which all start at the same byte",
                     TELLING_SPELL(telling, "dynamic shared", "extern __shared__"));
        finding_fix(finding, "start each where the one before it ends; if they do already, %s",
                    finding->fix);
    }
}

static void note_written_part(const struct telling *telling) {
    const struct subject *subject = &telling->subject;
    const struct fault *fault = telling->fault;
    struct finding *finding = telling->finding;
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

static void fix_uninitialized(const struct telling *telling) {
    const struct subject *subject = &telling->subject;
    struct finding *finding = telling->finding;
    uint64_t written = telling->fault->uninitialized.written_bytes;
    if (subject->space == PTX_SHARED)
        finding_fix(
            finding,
            "shared memory starts with arbitrary contents: write every element "
            "that will be read, then call %s%s",
            TELLING_SPELL(telling, "cuda.syncthreads()", "__syncthreads()"),
            written ? "; a thread with no item should write a neutral value, and not return early"
                    : "");
    else if (subject->space == PTX_LOCAL || telling->fault->object.kind == FAULT_HEAP)
        finding_fix(finding,
                    "it starts with arbitrary contents: set every element before it is read");
    else if (subject->item_size > 1 && !subject->shape &&
             written * subject->item_size == subject->size)
        finding_fix(finding,
                    "%" PRIu64 " is the number of elements; if a copy or a fill wrote "
                    "them, give it the size in bytes, %" PRIu64,
                    written, subject->size);
    else
        finding_fix(
            finding, "new device memory has arbitrary contents: %s",
            written
                ? "write the rest of it too, or read only the part that was written"
                : SPELL_LAUNCH(
                      telling->launch,
                      .runtime = "copy the data in first, or clear it with cudaMemset",
                      .driver = "copy the data in first, or clear it with cuMemsetD8",
                      .numba =
                          "make it with cuda.to_device(np.zeros(...)), or copy the data in first",
                      .pycuda = "make it with gpuarray.zeros, or copy the data in first, as "
                                "InOut does and Out does not",
                      .cupy = "make it with cp.zeros and not cp.empty, or copy the data in first",
                      .other = "make it with zeros and not empty"));
}

void fault_word_uninitialized(struct telling *telling) {
    static const char *const uses[] = {[FAULT_USE_BRANCH] = "decides a branch",
                                       [FAULT_USE_ADDRESS] = "decides an address",
                                       [FAULT_USE_STORE] = "is stored to global memory"};
    const struct fault *fault = telling->fault;
    struct finding *finding = telling->finding;
    finding->kind = FINDING_UNINITIALIZED_READ;
    telling_place(telling, "access", &fault->access);
    finding_title(finding, "%s reads %s, which nothing has written", telling->kernel,
                  subject_element(finding, &telling->subject, fault->access.address));
    finding_note(finding, "a value computed from it %s at %s", uses[fault->uninitialized.use],
                 telling_at(telling, "use", &fault->other));
    note_written_part(telling);
    telling_note_threads(telling);
    telling_note_subject(telling);
    fix_uninitialized(telling);
}
