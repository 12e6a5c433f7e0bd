#include "driver/card/survey_kernel.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "driver/card/compiler.h"
#include "driver/card/own_calls.h"
#include "ledger/operand.h"

enum {
    THREADS = 512,
    ELEMENTS_PER_THREAD = 8,
    MOST_BLOCKS = 528,
    OUTER_AXES = 3,
    RECENT_SURVEYS = 1 << 14, /* Many times what the driver queues. */
};

struct survey_arguments {
    uint64_t address, count, run; /* The last two are in elements. */
    uint64_t axes[OUTER_AXES][2]; /* That the runs lie along: counts, and strides in elements. */
    uint64_t size, infinity, magnitude_mask;
    uint64_t tally, answer, gate;
    uint32_t tag, gate_value, opens_gate, wants_signs;
};

_Static_assert(sizeof(struct survey_arguments) == 136 && sizeof(struct survey_record) == 48,
               "the PTX below spells out both layouts");

/* Threads gather their facts in a record on the device. The last block to end moves that to the
 * host, and leaves it zero. */
static const char ptx[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry cuwhy_survey(.param .align 8 .b8 given[136])\n{\n"
    ".reg .pred %p, %signs, %opens;\n"
    ".reg .b32 %a, %b, %c, %gate_value;\n"
    ".reg .b64 %i, %step, %total, %run, %at, %rest, %x, %y, %size, %bits, %magnitude, %infinity;\n"
    ".reg .b64 %mask, %key, %nans, %f<4>, %tally, %gate, %start;\n"
    "mov.u32 %a, %ctaid.x; mov.u32 %b, %ntid.x; mov.u32 %c, %tid.x;\n"
    "mad.lo.u32 %a, %a, %b, %c; cvt.u64.u32 %i, %a;\n"
    "mov.u32 %a, %nctaid.x; mul.wide.u32 %step, %a, %b;\n"
    "ld.param.u64 %start, [given]; ld.param.u64 %total, [given+8]; ld.param.u64 %run, [given+16];\n"
    "ld.param.u64 %size, [given+72]; ld.param.u64 %infinity, [given+80];\n"
    "ld.param.u64 %mask, [given+88]; ld.param.u64 %tally, [given+96];\n"
    "ld.param.u64 %gate, [given+112]; ld.param.u32 %gate_value, [given+124];\n"
    "ld.param.u32 %a, [given+128]; setp.ne.u32 %opens, %a, 0;\n"
    "ld.param.u32 %a, [given+132]; setp.ne.u32 %signs, %a, 0;\n"
    "mov.u64 %nans, 0; mov.u64 %f0, 0; mov.u64 %f1, 0; mov.u64 %f2, 0; mov.u64 %f3, 0;\n"
    "setp.eq.or.u32 %p, %gate_value, 0, %opens; @%p bra $next;\n"
    "ld.global.u32 %a, [%gate]; setp.ne.u32 %p, %a, %gate_value; @%p bra $end;\n"
    "$next: setp.ge.u64 %p, %i, %total; @%p bra $end;\n"
    "mov.u64 %at, %i; setp.lt.u64 %p, %i, %run; @%p bra $load;\n"
    "rem.u64 %at, %i, %run; div.u64 %rest, %i, %run;\n"
#define AXIS(count_at, stride_at)                                          \
    "ld.param.u64 %x, [given+" #count_at "]; rem.u64 %bits, %rest, %x;\n"  \
    "div.u64 %rest, %rest, %x; ld.param.u64 %y, [given+" #stride_at "];\n" \
    "mad.lo.u64 %at, %bits, %y, %at; setp.eq.u64 %p, %rest, 0; @%p bra $load;\n"
    AXIS(24, 32) AXIS(40, 48) AXIS(56, 64)
#undef AXIS
        "$load: mad.lo.u64 %x, %at, %size, %start; add.u64 %i, %i, %step; mov.u64 %bits, 0;\n"
        "setp.eq.u64 %p, %size, 8; @%p ld.global.u64 %bits, [%x];\n"
        "setp.eq.u64 %p, %size, 4; @%p ld.global.u32 %bits, [%x];\n"
        "setp.eq.u64 %p, %size, 2; @%p ld.global.u16 %bits, [%x];\n"
        "and.b64 %magnitude, %bits, %mask;\n"
        "setp.lt.and.u64 %p, %magnitude, %infinity, !%signs; @%p bra $next;\n"
        "mov.u64 %y, %bits; setp.eq.u64 %p, %size, 8; @%p shr.u64 %y, %bits, 32;\n"
        "min.u64 %key, %at, 0xfffffffe; shl.b64 %key, %key, 32; or.b64 %key, %key, %y;\n"
        "not.b64 %key, %key;\n"
        "setp.gt.u64 %p, %magnitude, %infinity; @%p max.u64 %f0, %f0, %key;\n"
        "@%p add.u64 %nans, %nans, 1; @%p bra $next;\n"
        "setp.eq.u64 %p, %magnitude, %infinity; @%p max.u64 %f1, %f1, %key; @%p bra $next;\n"
        "setp.eq.u64 %p, %magnitude, 0; @%p max.u64 %f3, %f3, %key; @%p bra $next;\n"
        "setp.ne.u64 %p, %magnitude, %bits; @%p max.u64 %f2, %f2, %key; bra $next;\n"
        "$end:\n"
#define FACT(number, at) \
    "setp.ne.u64 %p, %f" #number ", 0; @%p red.global.max.u64 [%tally+" #at "], %f" #number ";\n"
    FACT(0, 0) FACT(1, 8) FACT(2, 16) FACT(3, 24)
#undef FACT
        "setp.ne.u64 %p, %nans, 0; @%p red.global.add.u64 [%tally+32], %nans;\n"
        "or.b64 %x, %f0, %f1; setp.ne.and.u64 %p, %x, 0, %opens;\n"
        "@%p st.global.u32 [%gate], %gate_value;\n"
        "membar.gl; bar.sync 0; setp.ne.u32 %p, %c, 0; @%p ret;\n"
        "atom.global.add.u32 %a, [%tally+40], 1; add.u32 %a, %a, 1; mov.u32 %b, %nctaid.x;\n"
        "setp.ne.u32 %p, %a, %b; @%p ret;\n"
        "membar.gl; ld.param.u64 %y, [given+104]; st.global.u32 [%tally+40], 0;\n"
#define MOVE(at) "atom.global.exch.b64 %x, [%tally+" #at "], 0; st.global.u64 [%y+" #at "], %x;\n"
    MOVE(0) MOVE(8) MOVE(16) MOVE(24) MOVE(32)
#undef MOVE
        "membar.sys; ld.param.u32 %a, [given+120]; st.global.u32 [%y+44], %a;\n"
        "ret;\n}\n";

struct survey_kernel {
    CUfunction function; /* Null if it could not be loaded. */
    const struct survey_record *answers;
    CUdeviceptr device_answers, tallies, gates;
};

static CUresult allocate_tallies(struct context *context, struct survey_kernel *kernel) {
    size_t tallies_size = RECENT_SURVEYS * sizeof(struct survey_record);
    size_t size = tallies_size + RECENT_SURVEYS * sizeof(uint32_t);
    void *zeros = heap_allocate(size);
    CUresult result = BACKEND(cuMemAlloc_v2)(&kernel->tallies, size);
    if (result == CUDA_SUCCESS)
        result = own_copy(context, kernel->tallies, (uintptr_t)zeros, size);
    kernel->gates = kernel->tallies + tallies_size;
    free(zeros);
    return result;
}

static const struct survey_kernel *kernel_of(struct context *context) {
    if (context->survey_kernel || atomic_exchange(&context->loads_survey_kernel, true))
        return context->survey_kernel;
    OWN_CALLS(context);
    struct survey_kernel *kernel = HEAP_NEW(struct survey_kernel);
    /* These pages stay, since an answer may be looked for after its context has ended. */
    kernel->answers =
        own_shared_pages(RECENT_SURVEYS * sizeof(struct survey_record), &kernel->device_answers);
    if (kernel->answers && !allocate_tallies(context, kernel))
        kernel->function = compiler_load_own(context, ptx, "cuwhy_survey");
    context->survey_kernel = kernel;
    return kernel;
}

/* False if it has too many axes. */
static bool lay_out(struct survey_arguments *arguments, const struct operand *operand) {
    struct operand_spans spans = operand_spans_of(operand);
    uint64_t size = operand->type->size, count = spans.axis_count;
    if (count >= OUTER_AXES)
        return false;
    arguments->run = spans.first.size / size;
    arguments->count = arguments->run * spans.first.count * spans.count;
    arguments->axes[0][0] = spans.first.count;
    arguments->axes[0][1] = spans.first.stride / size;
    for (uint64_t axis = 1; axis < OUTER_AXES; axis++) {
        arguments->axes[axis][0] = axis <= count ? spans.axes[axis - 1].count : 1;
        arguments->axes[axis][1] = axis <= count ? spans.axes[axis - 1].stride / size : 0;
    }
    return true;
}

bool survey_kernel_launch(const struct operator_call *op, struct survey *survey) {
    static atomic_uint last_tag;
    struct context *context = context_current();
    const struct operand *operand = survey->operand;
    const struct allocation *memory = allocation_at(operand->address);
    uint64_t start = memory ? memory->node.start : 0, size = memory ? memory->size : 0;
    allocation_find_whole(operand->address, &start, &size);
    struct survey_arguments arguments = {.address = operand->address,
                                         .size = operand->type->size,
                                         .infinity = survey_infinity(operand->type),
                                         .magnitude_mask =
                                             UINT64_MAX >> (65 - 8 * operand->type->size),
                                         .gate_value = survey->gate,
                                         .opens_gate = survey->opens_gate,
                                         .wants_signs = survey->wants_signs};
    /* A survey that faulted would change how the program fails. */
    if (!context || !memory || memory->freed_at ||
        operand->extent > start + size - operand->address ||
        (memory->context && memory->context != context) || !lay_out(&arguments, operand))
        return false;
    const struct survey_kernel *kernel = kernel_of(context);
    if (!kernel || !kernel->function)
        return false;
    while (!arguments.tag)
        arguments.tag = ++last_tag;
    uint64_t slot = arguments.tag % RECENT_SURVEYS;
    arguments.tally = kernel->tallies + slot * sizeof(struct survey_record);
    arguments.answer = kernel->device_answers + slot * sizeof(struct survey_record);
    arguments.gate = kernel->gates + survey->gate % RECENT_SURVEYS * sizeof(uint32_t);
    survey->record.tag = arguments.tag;
    survey->late = &kernel->answers[slot];
    unsigned blocks =
        (unsigned)min_u64(divide_up(arguments.count, THREADS * ELEMENTS_PER_THREAD), MOST_BLOCKS);
    return BACKEND(cuLaunchKernel)(kernel->function, blocks, 1, 1, THREADS, 1, 1, 0, op->stream,
                                   (void *[]){&arguments}, NULL) == CUDA_SUCCESS;
}

void survey_kernel_end_context(struct context *context) {
    free(atomic_exchange(&context->survey_kernel, NULL));
}
