#include "driver/card/guard_kernel.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "checks/operator/guards.h"
#include "driver/card/compiler.h"
#include "driver/card/own_calls.h"
#include "ledger/operand.h"

#include <sys/mman.h>

enum {
    THREADS = 256,
    MOST_BLOCKS = 128,
    RECENT_GUARDS = 4096, /* Several times what the driver queues. */
};

/* Each thread has one, and writes it only if it has met a bad value. */
struct guard_record {
    uint32_t tag, count;
    uint64_t element, bits;
    int64_t highest;
};

#define RECORDS_SIZE ((size_t)THREADS * MOST_BLOCKS * sizeof(struct guard_record))

_Static_assert(sizeof(struct guard_arguments) == 176 && sizeof(struct guard_record) == 32,
               "the PTX below spells out both layouts");

/* A value is good if it is `ignored`, or at most `width` above `low`. */
static const char ptx[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry cuwhy_guard(.param .align 8 .b8 given[176])\n{\n"
    ".reg .pred %p, %good;\n"
    ".reg .b32 %a, %b, %c, %bad, %shift;\n"
    ".reg .b64 %thread, %step, %i, %total, %at, %rest, %x, %y, %rank, %size, %bits, %value;\n"
    ".reg .b64 %first, %first_bits, %highest;\n"
    "mov.u32 %a, %ctaid.x; mov.u32 %b, %ntid.x; mov.u32 %c, %tid.x;\n"
    "mad.lo.u32 %a, %a, %b, %c; cvt.u64.u32 %thread, %a;\n"
    "mov.u32 %a, %nctaid.x; mul.wide.u32 %step, %a, %b;\n"
    "ld.param.u64 %total, [given+24]; ld.param.u64 %size, [given+32];\n"
    "ld.param.u32 %shift, [given+40]; ld.param.u64 %rank, [given+72];\n"
    "mov.u32 %bad, 0; mov.u64 %i, %thread; mov.u64 %first, 0; mov.u64 %first_bits, 0;\n"
    "mov.u64 %highest, 0x8000000000000000;\n"
    "$next: setp.ge.u64 %p, %i, %total; @%p bra $end;\n"
    "ld.param.u64 %at, [given+16]; mov.u64 %rest, %i;\n"
#define AXIS(number, size_at, stride_at)                                  \
    "ld.param.u64 %y, [given+" #stride_at "];\n"                          \
    "setp.eq.u64 %p, %rank, " #number "; @%p bra $last;\n"                \
    "ld.param.u64 %x, [given+" #size_at "]; rem.u64 %value, %rest, %x;\n" \
    "div.u64 %rest, %rest, %x; mad.lo.u64 %at, %value, %y, %at;\n"
    AXIS(1, 80, 88) AXIS(2, 96, 104) AXIS(3, 112, 120) AXIS(4, 128, 136) AXIS(5, 144, 152)
#undef AXIS
        "ld.param.u64 %y, [given+168];\n"
        "$last: mad.lo.u64 %at, %rest, %y, %at; mov.u64 %bits, 0;\n"
        "setp.eq.u64 %p, %size, 8; @%p ld.global.u64 %bits, [%at];\n"
        "setp.eq.u64 %p, %size, 4; @%p ld.global.u32 %bits, [%at];\n"
        "setp.eq.u64 %p, %size, 2; @%p ld.global.u16 %bits, [%at];\n"
        "setp.eq.u64 %p, %size, 1; @%p ld.global.u8 %bits, [%at];\n"
        "shl.b64 %value, %bits, %shift; shr.s64 %value, %value, %shift;\n"
        "ld.param.u64 %x, [given+48]; sub.u64 %x, %value, %x;\n"
        "ld.param.u64 %y, [given+56]; setp.le.u64 %good, %x, %y;\n"
        "ld.param.u64 %x, [given+64]; setp.eq.or.u64 %good, %value, %x, %good;\n"
        "@%good bra $on;\n"
        "setp.eq.u32 %p, %bad, 0; @%p mov.u64 %first, %i; @%p mov.u64 %first_bits, %bits;\n"
        "add.u32 %bad, %bad, 1; max.s64 %highest, %highest, %value;\n"
        "$on: add.u64 %i, %i, %step; bra $next;\n"
        "$end: setp.eq.u32 %p, %bad, 0; @%p ret;\n"
        "ld.param.u64 %at, [given]; mad.lo.u64 %at, %thread, 32, %at;\n"
        "ld.param.u32 %a, [given+8]; st.global.u32 [%at], %a; st.global.u32 [%at+4], %bad;\n"
        "st.global.u64 [%at+8], %first; st.global.u64 [%at+16], %first_bits;\n"
        "st.global.u64 [%at+24], %highest; membar.sys;\n"
        "ret;\n}\n";

struct guard_kernel {
    CUfunction function; /* Null if it could not be loaded. */
    struct guard_record *records;
    CUdeviceptr device_records;
};

struct known_guard {
    uint32_t tag;
    struct operator_call *op;
    const struct guard *guard;
};

/* Under LOCK_LAUNCH_LOG. */
static struct known_guard recent[RECENT_GUARDS];
static struct map kept;
static uint32_t last_tag;

static void free_kernel(struct guard_kernel *kernel) {
    if (kernel && kernel->records)
        munmap(kernel->records, RECORDS_SIZE);
    free(kernel);
}

/* Loading waits for running kernels, as it does for each of the framework's own. */
static const struct guard_kernel *kernel_of(struct context *context) {
    if (context->guard_kernel || atomic_exchange(&context->loads_guard_kernel, true))
        return context->guard_kernel;
    OWN_CALLS(context);
    struct guard_kernel *kernel = HEAP_NEW(struct guard_kernel);
    kernel->records = own_shared_pages(RECORDS_SIZE, &kernel->device_records);
    if (kernel->records)
        kernel->function = compiler_load_own(context, ptx, "cuwhy_guard");
    context->guard_kernel = kernel;
    return kernel;
}

static uint32_t remember(struct operator_call *op, const struct guard *guard, bool is_kept) {
    LOCKED(LOCK_LAUNCH_LOG);
    last_tag += last_tag == UINT32_MAX ? 2 : 1;
    struct known_guard known = {last_tag, operator_retain(op), guard};
    if (is_kept) {
        map_put(&kept, last_tag, heap_copy(&known, sizeof known));
    } else {
        operator_release(recent[last_tag % RECENT_GUARDS].op);
        recent[last_tag % RECENT_GUARDS] = known;
    }
    return last_tag;
}

void guard_kernel_forget(uint64_t tag) {
    LOCKED(LOCK_LAUNCH_LOG);
    struct known_guard *known = map_remove(&kept, tag);
    if (known)
        operator_release(known->op);
    free(known);
}

/* Joins neighbours that follow on from each other. False if too many are left. */
static bool set_axes(struct guard_arguments *arguments, const struct operand *values) {
    uint64_t(*axes)[2] = arguments->axes;
    axes[0][0] = arguments->rank = 1;
    for (uint32_t axis = values->rank; axis--;) {
        uint64_t size = (uint64_t)values->shape[axis], *last = axes[arguments->rank - 1];
        uint64_t stride = (uint64_t)values->strides[axis] * values->type->size;
        if (size == 1 || (last[0] > 1 && stride == last[0] * last[1])) {
            last[0] *= size;
        } else if (last[0] > 1 && arguments->rank == GUARD_MOST_AXES) {
            return false;
        } else {
            last = last[0] > 1 ? axes[arguments->rank++] : last;
            last[0] = size;
            last[1] = stride;
        }
    }
    return true;
}

bool guard_kernel_prepare(struct context *context, struct operator_call *op,
                          const struct guard *guard, bool is_kept, struct guard_launch *launch) {
    const struct operand *values = guard->values;
    const struct allocation *memory = allocation_at(values->address);
    /* A guard that faulted would change how the program fails. */
    if (!values->extent || values->type->size > sizeof(uint64_t) || !memory || memory->freed_at ||
        values->extent > memory->node.start + memory->size - values->address ||
        (memory->context && memory->context != context) || guard->kind == CUWHY_GUARD_SOME_WEIGHT)
        return false;
    const struct guard_kernel *kernel = kernel_of(context);
    struct guard_range range = guard_range_of(guard);
    struct guard_arguments *arguments = &launch->arguments;
    *arguments = (struct guard_arguments){
        .address = values->address,
        .count = operand_element_count(values),
        .size = values->type->size,
        .unused_bits = values->type->kind == 'i' ? 64 - 8 * values->type->size : 0,
        .low = (uint64_t)range.low,
        .width = (uint64_t)range.high - (uint64_t)range.low,
        .ignored = (uint64_t)range.ignored};
    if (!kernel || !kernel->function || guard_allows_nothing(&range) ||
        !set_axes(arguments, values))
        return false;
    arguments->records = kernel->device_records;
    arguments->tag = remember(op, guard, is_kept);
    launch->parameters[0] = arguments;
    unsigned blocks = (unsigned)min_u64((arguments->count + THREADS - 1) / THREADS, MOST_BLOCKS);
    launch->node = (CUDA_KERNEL_NODE_PARAMS){
        kernel->function, blocks, 1, 1, THREADS, 1, 1, .kernelParams = launch->parameters};
    return true;
}

unsigned guard_kernel_begin_operator(struct operator_call *op, struct work *work, int64_t *words) {
    (void)words;
    struct guard_launch launch;
    for (uint32_t i = 0; i < op->guard_count; i++) {
        if (!guard_kernel_prepare(work->stream.context, op, &op->guards[i], false, &launch))
            continue;
        BACKEND(cuLaunchKernel)
        (launch.node.func, launch.node.gridDimX, 1, 1, THREADS, 1, 1, 0, op->stream,
         launch.parameters, NULL);
    }
    return CUWHY_COMPUTE;
}

void guard_kernel_find_violation(const struct context *context, struct suspects *suspects) {
    const struct guard_kernel *kernel = context->guard_kernel;
    const struct guard_record *first = kernel ? kernel->records : NULL;
    if (!first)
        return;
    /* Nothing runs after the assertion, so the last guard that was broken is the one. */
    const struct guard_record *end = first + (size_t)THREADS * MOST_BLOCKS;
    uint32_t tag = 0;
    for (const struct guard_record *record = first; record < end; record++)
        tag = record->tag > tag ? record->tag : tag;
    struct violation *violation = &suspects->violation;
    for (const struct guard_record *record = first; tag && record < end; record++) {
        if (record->tag != tag)
            continue;
        if (!violation->count || record->element < violation->element) {
            violation->element = record->element;
            violation->bits = record->bits;
        }
        if (!violation->count || record->highest > violation->highest)
            violation->highest = record->highest;
        violation->count += record->count;
    }
    LOCKED(LOCK_LAUNCH_LOG);
    const struct known_guard *known = &recent[tag % RECENT_GUARDS];
    known = known->tag == tag ? known : map_get(&kept, tag);
    if (tag && known) {
        suspects->op = operator_retain(known->op);
        suspects->guard = known->guard;
    }
}

void guard_kernel_end_context(struct context *context) {
    free_kernel(atomic_exchange(&context->guard_kernel, NULL));
}
