#include "checks/launch/stacks.h"

#include "checks/wording/launches.h"

#include <inttypes.h>

enum { DEFAULT_STACK = 1024 };

/* The launch with the most local memory so far, under LOCK_LEDGER. */
static struct stack_holder {
    const char *kernel;
    const struct site *site;
    uint64_t size;
} largest;

static uint64_t local_size(const struct launch *launch, CUfunction function) {
    return (uint64_t)kernel_attribute(function, launch->context->device,
                                      CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
}

static uint64_t resident_threads(CUdevice device) {
    return (uint64_t)backend_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
           (uint64_t)backend_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
}

void stacks_note_launch(const struct launch *launch, CUfunction function) {
    if (launch->kernel->has_known_stack)
        return;
    launch->kernel->has_known_stack = true;
    uint64_t size = local_size(launch, function);
    LOCKED(LOCK_LEDGER);
    if (size > largest.size)
        largest = (struct stack_holder){launch->kernel->name, launch->site, size};
}

#define SHRINK \
    "make its local arrays smaller, or give each thread a part of one array in device memory"

void stacks_explain_launch(struct call *call, const struct launch *launch, CUfunction function) {
    if (call->result != CUDA_ERROR_OUT_OF_MEMORY)
        return;
    uint64_t size = local_size(launch, function),
             threads = resident_threads(launch->context->device);
    size_t available, total;
    if (size <= DEFAULT_STACK || BACKEND(cuMemGetInfo_v2)(&available, &total) != CUDA_SUCCESS ||
        size * threads <= available)
        return;
    struct finding *finding = launches_begin(launch, FINDING_OUT_OF_MEMORY, FINDING_ERROR);
    finding_title(finding, "%s needs %s for its local arrays, but the device has only %s free",
                  launch->kernel->name, wording_amount(finding, size * threads),
                  wording_amount(finding, available));
    finding_note(finding,
                 "a thread has %s of them, and the driver sets that aside for all the %" PRIu64
                 " threads that the card can hold, however few are launched",
                 wording_bytes(finding, size), threads);
    finding_note(finding, "the kernel never ran");
    finding_fix(finding, SHRINK);
    call_report(call, finding);
}

static uint64_t stack_size(void) {
    size_t size = 0;
    return BACKEND(cuCtxGetLimit)(&size, CU_LIMIT_STACK_SIZE) == CUDA_SUCCESS ? size : 0;
}

uint64_t stacks_reserved(void) {
    const struct context *context = context_current();
    uint64_t size = context ? stack_size() : 0;
    return size > DEFAULT_STACK ? (size - DEFAULT_STACK) * resident_threads(context->device) : 0;
}

void stacks_explain_shortage(struct finding *finding, bool is_cause, enum cuwhy_framework framework,
                             bool from_runtime) {
    enum { ROUNDING = 256 };
    lock_take(LOCK_LEDGER);
    struct stack_holder holder = largest;
    lock_release(LOCK_LEDGER);
    uint64_t size = stack_size();
    bool is_kernels = holder.size <= size && size - holder.size < ROUNDING;
    finding_note(finding, "threads' stacks hold %s: %s for each thread that the card can hold",
                 wording_amount(finding, stacks_reserved()), wording_bytes(finding, size));
    if (is_kernels)
        finding_note(finding,
                     "the local arrays of %s, launched at %s, need that, and it is kept "
                     "after the kernel ends",
                     holder.kernel, finding_place(finding, "launch", holder.site));
    const char *set = phrase_spell(PHRASE_SET_STACK_SIZE, framework, from_runtime);
    if (is_cause && is_kernels)
        finding_fix(finding,
                    "in %s, " SHRINK "; or give the memory back before this line, by %s with 1024",
                    holder.kernel, set);
    else if (is_cause)
        finding_fix(finding, "ask for a smaller stack in %s", set);
}
