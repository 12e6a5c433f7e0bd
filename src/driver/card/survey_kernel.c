#include "driver/card/survey_kernel.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "channel/channel.h"
#include "driver/card/compiler.h"
#include "driver/card/own_calls.h"
#include "driver/card/survey_ptx.h"
#include "ledger/device.h"
#include "ledger/operand.h"

enum {
    FEW_TARGETS = 8, /* Short arguments make a launch cheaper. */
    PIECES_TO_A_BLOCK = 4 * SURVEY_THREADS,
    /* To read this much costs a card no more than another launch costs the host. */
    BYTES_WORTH_A_GATE = 16 << 20,
    GATES = 1 << 14,
};

struct survey_kernel {
    CUfunction for_few, for_many; /* Null if they could not be loaded. */
    uint32_t most_blocks;         /* For one target. */
    const struct survey_record *answers;
    CUdeviceptr device_answers, tallies, gates;
};

static CUresult allocate_tallies(struct context *context, struct survey_kernel *kernel) {
    size_t tallies_size = SURVEY_TALLIES * sizeof(struct survey_record);
    size_t size = tallies_size + GATES * sizeof(uint32_t);
    void *zeros = heap_allocate(size);
    CUresult result = BACKEND(cuMemAlloc_v2)(&kernel->tallies, size);
    if (result == CUDA_SUCCESS)
        result = own_copy(context, kernel->tallies, (uintptr_t)zeros, size);
    kernel->gates = kernel->tallies + tallies_size;
    free(zeros);
    return result;
}

static CUfunction load(const struct context *context, unsigned target_count) {
    struct text ptx = {0};
    survey_ptx_add(&ptx, target_count);
    CUfunction function = compiler_load_own(context, ptx.bytes, "cuwhy_survey");
    text_free(&ptx);
    return function;
}

static const struct survey_kernel *kernel_of(struct context *context) {
    if (context->survey_kernel || atomic_exchange(&context->loads_survey_kernel, true))
        return context->survey_kernel;
    OWN_CALLS(context);
    struct survey_kernel *kernel = HEAP_NEW(struct survey_kernel);
    kernel->most_blocks =
        device_profile(context->device)->multiprocessors * SURVEY_BLOCKS_TO_A_PROCESSOR;
    /* These pages stay, since an answer may be looked for after its context has ended. */
    kernel->answers =
        own_shared_pages(SURVEY_ANSWERS * sizeof(struct survey_record), &kernel->device_answers);
    if (kernel->answers && !allocate_tallies(context, kernel) &&
        (kernel->for_few = load(context, FEW_TARGETS)))
        kernel->for_many = load(context, SURVEY_MOST_TARGETS);
    if (!kernel->for_many)
        channel_give_up("numbers",
                        "the kernel that looks at operators' results could not be loaded");
    context->survey_kernel = kernel;
    return kernel;
}

/* ---- An operand as a target ---- */

/* A survey that faulted would change how the program fails. */
static bool is_safe_to_read(const struct context *context, const struct operand *operand) {
    const struct allocation *memory = allocation_at(operand->address);
    if (!memory || memory->freed_at || (memory->context && memory->context != context) ||
        operand->address % operand->type->size)
        return false;
    uint64_t start = memory->node.start, size = memory->size;
    if (operand->extent > start + size - operand->address)
        allocation_find_whole(operand->address, &start, &size);
    return operand->extent <= start + size - operand->address;
}

/* False if it has too many axes or pieces. */
static bool lay_out(struct survey_target *target, const struct operand *operand) {
    struct operand_spans spans = operand_spans_of(operand);
    if (spans.axis_count >= SURVEY_AXES)
        return false;
    uint64_t size = operand->type->size, rows = spans.first.count * spans.count;
    *target = (struct survey_target){.address = operand->address,
                                     .row_size = spans.first.size,
                                     .infinity = survey_infinity(operand->type),
                                     .signs = survey_signs(size),
                                     .strides = {spans.first.count > 1 ? spans.first.stride : 0},
                                     .counts = {(uint32_t)spans.first.count, 1},
                                     .size_shift = (uint32_t)__builtin_ctzll(size)};
    for (uint32_t axis = 0; axis < spans.axis_count; axis++)
        target->strides[axis + 1] = spans.axes[axis].stride;
    if (spans.axis_count)
        target->counts[1] = (uint32_t)spans.axes[0].count;
    bool are_alike =
        (target->strides[0] | target->strides[1] | target->strides[2]) % SURVEY_PIECE == 0;
    uint64_t lead = are_alike ? operand->address % SURVEY_PIECE : SURVEY_PIECE - size;
    uint64_t in_row = divide_up(lead + target->row_size, SURVEY_PIECE);
    target->pieces_in_row = (uint32_t)in_row;
    target->pieces = (uint32_t)(in_row * rows);
    /* A thread's number for its next piece must not wrap. */
    return in_row * rows < UINT32_MAX - (1 << 24);
}

/* ---- Launches ---- */

struct survey_batch {
    const struct survey_kernel *kernel;
    const struct context *context;
    CUstream stream;
    uint32_t count, blocks;
    struct survey *surveys[SURVEY_MOST_TARGETS];
    struct survey_arguments arguments;
};

static void launch(struct survey_batch *batch) {
    static atomic_uint last_tag;
    const struct survey_kernel *kernel = batch->kernel;
    if (!batch->count)
        return;
    uint32_t tag = atomic_fetch_add(&last_tag, batch->count);
    for (uint32_t i = 0; i < batch->count; i++)
        batch->arguments.targets[i].tag = ++tag;
    CUfunction function = batch->count <= FEW_TARGETS ? kernel->for_few : kernel->for_many;
    CUresult result =
        BACKEND(cuLaunchKernel)(function, batch->blocks, 1, 1, SURVEY_THREADS, 1, 1, 0,
                                batch->stream, (void *[]){&batch->arguments}, NULL);
    for (uint32_t i = 0; i < batch->count; i++) {
        struct survey *survey = batch->surveys[i];
        survey->record.tag = batch->arguments.targets[i].tag;
        survey->is_unknown = result != CUDA_SUCCESS;
        survey->late = result ? NULL : &kernel->answers[survey->record.tag % SURVEY_ANSWERS];
    }
    batch->count = batch->blocks = 0;
}

static void add(struct survey_batch *batch, struct survey *survey, unsigned flags) {
    struct survey_target *target = &batch->arguments.targets[batch->count];
    survey->is_unknown =
        !is_safe_to_read(batch->context, survey->operand) || !lay_out(target, survey->operand);
    if (survey->is_unknown)
        return;
    target->flags = flags | (survey->wants_signs ? SURVEY_WANTS_SIGNS : 0);
    target->blocks =
        (uint32_t)min_u64(divide_up(target->pieces, PIECES_TO_A_BLOCK), batch->kernel->most_blocks);
    target->end_block = batch->blocks += target->blocks;
    batch->surveys[batch->count++] = survey;
    if (batch->count == SURVEY_MOST_TARGETS)
        launch(batch);
}

static bool are_worth_a_gate(struct survey *const *surveys, size_t count) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += surveys[i]->operand->extent;
    return bytes > BYTES_WORTH_A_GATE;
}

void survey_kernel_launch(const struct operator_call *op, struct survey *const *surveys,
                          size_t count, size_t leading) {
    static atomic_uint last_gate;
    struct context *context = context_current();
    const struct survey_kernel *kernel = context ? kernel_of(context) : NULL;
    if (!kernel || !kernel->for_many) {
        for (size_t i = 0; i < count; i++)
            surveys[i]->is_unknown = true;
        return;
    }
    bool has_gate = are_worth_a_gate(surveys + leading, count - leading);
    uint32_t gate = has_gate ? ++last_gate | 1u << 31 : 0;
    /* Its targets are not cleared, which would cost more than filling them in. */
    struct survey_batch batch;
    batch.kernel = kernel;
    batch.context = context;
    batch.stream = op->stream;
    batch.count = batch.blocks = 0;
    batch.arguments.tallies = kernel->tallies;
    batch.arguments.answers = kernel->device_answers;
    batch.arguments.gate = kernel->gates + gate % GATES * sizeof(uint32_t);
    batch.arguments.gate_value = gate;
    for (size_t i = 0; i < count; i++) {
        if (i == leading && has_gate)
            launch(&batch);
        add(&batch, surveys[i], !has_gate ? 0 : i < leading ? SURVEY_OPENS_GATE : SURVEY_IS_GATED);
    }
    launch(&batch);
}

void survey_kernel_end_context(struct context *context) {
    free(atomic_exchange(&context->survey_kernel, NULL));
}
