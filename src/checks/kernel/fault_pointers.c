/* Accesses through a pointer that is itself wrong: freed, the host's, null, wild or misaligned. */
#include "base/text.h"
#include "checks/kernel/fault_wording.h"
#include "checks/kernel/faults.h"
#include "checks/wording/wording.h"
#include "host/peek.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

void fault_word_freed(struct fault_report *report) {
    const struct fault *fault = report->fault;
    const struct subject *subject = &report->subject;
    struct finding *finding = report->finding;
    const char *verb = fault_verb(&fault->access);
    finding->kind = FINDING_USE_AFTER_FREE;
    if (subject->parameter) {
        finding_place(finding, "launch", report->launch->site);
        finding_title(finding, "%s %s %s, which was already freed", report->kernel, verb,
                      subject->name);
    } else {
        fault_place(report, "access", &fault->access);
        finding_title(finding, "%s %s memory that was already freed", report->kernel, verb);
    }
    if (subject->allocation && subject->allocation->freed_at) {
        finding->kind = wording_freed_kind(subject->allocation);
        wording_freed(finding, subject->allocation);
    } else if (fault->object.kind == FAULT_HEAP) {
        finding_note(finding, "it is %s from the device's malloc, which a kernel passed to free",
                     wording_bytes(finding, subject->size));
    }
    if (!finding->fix)
        finding_fix(finding, "free it only after the last kernel that uses it");
    if (subject->parameter && access_location(&fault->access))
        finding_note(finding, "the kernel %s it at %s", verb,
                     fault_place(report, "access", &fault->access));
    else if (!subject->parameter)
        finding_note(finding, "%s", fault_launch(report));
}

void fault_word_bad_free(struct fault_report *report) {
    struct finding *finding = report->finding;
    const struct fault *fault = report->fault;
    const struct allocation *allocation = allocation_at(fault->access.address);
    uint64_t offset = fault->access.address - fault->object.base;
    finding->kind = FINDING_INVALID_FREE;
    fault_place(report, "free", &fault->access);
    if (fault->object.kind == FAULT_HEAP && offset) {
        finding_title(finding, "%s frees a pointer %" PRIu64 " bytes into a block from malloc",
                      report->kernel, offset);
        finding_fix(finding, "pass free the pointer that malloc returned");
    } else if (fault->object.kind == FAULT_HEAP) {
        finding_title(finding, "%s frees a block that was already freed", report->kernel);
        finding_fix(finding, "let one thread free each block, once");
    } else {
        finding_title(finding, "%s frees a pointer that is no live block from the device's malloc",
                      report->kernel);
        if (allocation)
            finding_note(finding, "it points into %s", wording_allocation(finding, allocation));
        finding_fix(finding, allocation
                                 ? "free it from the host"
                                 : "free only what malloc returned in a kernel, and only once");
    }
    fault_note_threads(report);
    finding_note(finding, "%s", fault_launch(report));
}

/* The offset of the word among the arguments that lies nearest below the address and is no device
 * pointer; or -1. A null counts only where a pointer is declared, and is the only such one. */
static int64_t find_stray_argument(const struct launch *launch, uint64_t address) {
    const uint64_t reach = (uint64_t)1 << 32;
    const struct signature *signature = &launch->kernel->signature;
    int64_t found = -1;
    uint64_t nearest = 0;
    for (uint32_t offset = 0; offset + 8 <= signature->size; offset += 8) {
        uint64_t value;
        memcpy(&value, launch->bytes + offset, sizeof value);
        const struct parameter *parameter = launch_parameter_at(launch, offset);
        if (!parameter || address - value >= reach || value < nearest || allocation_at(value))
            continue;
        bool is_pointer = parameter->kind == PARAMETER_POINTER;
        if (value ? !is_pointer && !wording_host_memory((const void *)value) : !is_pointer)
            continue;
        if (!value && found >= 0)
            return -1;
        found = offset;
        nearest = value;
    }
    return found;
}

void faults_word_stray(struct finding *finding, const struct launch *launch, uint32_t offset) {
    const struct parameter *parameter = launch_parameter_at(launch, offset);
    const struct slot *slot = &launch->kernel->signature.slots[parameter->slot];
    const char *kernel = launch->kernel->name, *name = parameter->name;
    uint64_t value;
    memcpy(&value, launch->bytes + offset, sizeof value);
    const char *host = wording_host_memory((const void *)value);
    if (slot->size != sizeof value)
        name = arena_format(&finding->arena, "the member at byte %u of %s", offset - slot->offset,
                            name);
    if (host) {
        finding_title(finding, "%s is given a pointer to %s for %s", kernel, host, name);
        finding_note(finding, "%s cannot reach ordinary host memory",
                     device_profile(launch->context->device)->name);
        finding_fix(finding, "%s", SPELL_FOR(launch, PHRASE_REPLACE_HOST_POINTER));
        if (launch->from_runtime && peek_classify((const void *)value) == HOST_STATIC)
            finding_fix(finding,
                        "%s; if it is a __device__ or __constant__ variable, pass the address "
                        "from cudaGetSymbolAddress",
                        finding->fix);
        return;
    }
    if (value)
        finding_title(finding, "%s is given 0x%" PRIx64 " for %s, which points into no allocation",
                      kernel, value, name);
    else
        finding_title(finding, "%s is given a null pointer for %s", kernel, name);
    if (wording_truncated(finding, value))
        wording_blame_ctypes(finding, launch->site);
    else
        finding_fix(finding, "allocate device memory for it before the launch, and check that the "
                             "allocation succeeded and that its pointer is the one passed");
}

/* The name of the kernel's one parameter that is a pointer to pointers; else null. */
static const char *find_pointer_table(const struct launch *launch) {
    const struct signature *signature = &launch->kernel->signature;
    const char *found = NULL;
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const char *declared = signature->parameters[i].declared;
        if (!declared || strchr(declared, '*') == strrchr(declared, '*'))
            continue;
        if (found)
            return NULL;
        found = signature->parameters[i].name;
    }
    return found;
}

static bool calls_malloc(const struct ptx_function *function) {
    for (uint32_t i = 0; function && i < function->instruction_count; i++) {
        const struct ptx_instruction *call = &function->instructions[i];
        if (call->mnemonic->opcode == PTX_OP_CALL && call->operands[1].kind == PTX_FUNCTION &&
            string_equals(call->operands[1].function->name, "malloc"))
            return true;
    }
    return false;
}

static void word_wild(struct fault_report *report) {
    const struct fault_access *access = &report->fault->access;
    struct finding *finding = report->finding;
    const char *host = wording_host_memory((const void *)access->address);
    finding->kind = FINDING_OUT_OF_BOUNDS;
    fault_place(report, "access", access);
    const char *table = find_pointer_table(report->launch);
    if (host) {
        finding_title(finding, "%s %s %s, which the device cannot reach", report->kernel,
                      fault_verb(access), host);
        finding_note(finding, "the address is in no argument, so the kernel loaded it from memory");
        finding_fix(finding,
                    "copying %s copies its pointers and not what they point to: copy that to the "
                    "device too, and store the device's address%s",
                    table ? "a table of pointers" : "a struct",
                    peek_classify((const void *)access->address) == HOST_STATIC
                        ? "; construct an object that has virtual functions in a kernel"
                        : "");
    } else if (access->address < FAULT_NULL_REACH && calls_malloc(access->function)) {
        finding_title(finding, "%s %s through a null pointer, at offset %" PRIu64, report->kernel,
                      fault_verb(access), access->address);
        finding_note(finding, "it calls malloc or new, which give null once the device's heap is "
                              "full");
        finding_fix(finding, "test the pointer for null; if it is from the heap, free more, or "
                             "raise cudaLimitMallocHeapSize before the first launch");
    } else if (access->address < FAULT_NULL_REACH) {
        finding_title(finding, "%s %s through a null pointer, at offset %" PRIu64, report->kernel,
                      fault_verb(access), access->address);
        finding_fix(finding, "point it at device memory before the launch, or test it for null");
    } else {
        finding_title(finding, "%s %s address 0x%" PRIx64 ", which is in no allocation",
                      report->kernel, fault_verb(access), access->address);
        if (table)
            finding_fix(finding,
                        "check that %s holds a device pointer for each row; a flat block cannot "
                        "be indexed as [row][column], so index it as [row * width + column]",
                        table);
        else
            finding_fix(finding, "check where this pointer or its index comes from");
    }
    fault_note_threads(report);
    finding_note(finding, "%s", fault_launch(report));
}

void fault_word_far(struct fault_report *report) {
    const struct fault *fault = report->fault;
    if (fault->object.kind != FAULT_NO_OBJECT) {
        fault_word_bounds(report);
        return;
    }
    int64_t offset = find_stray_argument(report->launch, fault->access.address);
    if (offset < 0) {
        word_wild(report);
        return;
    }
    struct finding *finding = report->finding;
    finding->kind = FINDING_KERNEL_ARGUMENTS;
    finding->count = 1;
    finding_place(finding, "launch", report->launch->site);
    faults_word_stray(finding, report->launch, (uint32_t)offset);
    finding_note(finding, "%s %s through it at %s", fault_thread(report, &fault->access),
                 fault_verb(&fault->access), fault_at(report, "access", &fault->access));
}

void fault_word_misaligned(struct fault_report *report) {
    const struct fault_access *access = &report->fault->access;
    const struct subject *subject = &report->subject;
    struct finding *finding = report->finding;
    uint32_t size = access->size;
    finding->kind = FINDING_MISALIGNED;
    fault_place(report, "access", access);
    finding_title(finding, "%s %s %u bytes at once, at an address that is not a multiple of %u",
                  report->kernel, fault_verb(access), size, size);
    bool is_known = report->fault->object.kind != FAULT_NO_OBJECT;
    uint64_t start = subject->allocation ? subject->allocation->node.start : subject->base;
    if (is_known)
        finding_note(finding,
                     "the address is byte %" PRId64 " of %s, %" PRIu64 " past a multiple of %u",
                     (int64_t)(access->address - subject->data), subject->name,
                     access->address % size, size);
    if (is_known && subject->data % size)
        finding_note(finding, "%s itself starts %" PRIu64 " bytes into its allocation",
                     subject_again(subject), subject->data - start);
    fault_note_threads(report);
    if (is_known)
        fault_note_subject(report);
    else
        finding_note(finding, "%s", fault_launch(report));
    if (access->instruction && access->instruction->mnemonic->vector_size > 1)
        finding_fix(finding,
                    "access the elements one by one until the address is a multiple of %u, "
                    "or keep offsets and row lengths multiples of %u bytes",
                    size, size);
    else
        finding_fix(finding,
                    "round the offset up to a multiple of %u bytes, placing the widest "
                    "types first, or copy the value byte by byte",
                    size);
}

void fault_word_read_only(struct fault_report *report) {
    struct finding *finding = report->finding;
    const struct fault_access *access = &report->fault->access;
    finding->kind = FINDING_OUT_OF_BOUNDS;
    fault_place(report, "access", access);
    finding_title(finding, "%s %s %s, which kernels may only read", report->kernel,
                  fault_verb(access), subject_element(finding, &report->subject, access->address));
    fault_note_threads(report);
    fault_note_subject(report);
    finding_fix(finding, "write to ordinary device memory, or set it from the host");
}

void faults_report_trespass(struct launch *launch, const struct span *span, CUdevice owner) {
    struct finding *finding = launches_begin(launch, FINDING_CONTEXT, FINDING_ERROR);
    const char *name = launch_name_at(launch, span->address);
    CUdevice device = launch->context->device;
    finding_title(finding, "%s runs on device %d, but %s %s, which is on device %d",
                  launch->kernel->name, device, span->written ? "writes" : "reads",
                  name ? name : "memory", owner);
    const struct allocation *allocation = allocation_at(span->address);
    if (allocation)
        finding_note(finding, "it is %s", wording_allocation(finding, allocation));
    launch->context->failure_explained = true;
    finding_note(finding, "device %d has no peer access to device %d", device, owner);
    const struct context *home = allocation ? allocation->context : NULL;
    if (device == 0 && home && home->thread != gettid() && gettid() != getpid()) {
        finding_note(finding,
                     "another thread chose device %d, but each thread has its own current "
                     "device, and starts on device 0",
                     owner);
        finding_fix(
            finding, "in this thread, call %s before the launch",
            FILL(finding, SPELL_FOR(launch, PHRASE_SELECT_DEVICE), wording_number(finding, owner)));
    } else {
        finding_fix(
            finding,
            "launch on device %d, copy the data to device %d, or enable peer access with %s", owner,
            device, SPELL_FOR(launch, PHRASE_ENABLE_PEER_ACCESS));
    }
    launch->context->failure_suppressed |= !finding_send(finding);
}
