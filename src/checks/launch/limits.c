#include "checks/launch/limits.h"

#include "base/numbers.h"
#include "checks/launch/clusters.h"
#include "checks/wording/launches.h"
#include "checks/wording/wording.h"

#include <inttypes.h>
#include <string.h>

/* The evidence, and the finding being worded from it. */
struct misfit {
    const struct launch *launch;
    const char *name;
    const struct profile *card;
    struct profile_kernel needs;
    unsigned axis;
    uint64_t threads;
    struct finding *finding;
};

static struct profile_kernel find_needs(struct kernel *kernel, CUfunction handle, CUdevice device) {
    struct profile_kernel needs = {
        .registers = kernel_attribute(handle, device, CU_FUNC_ATTRIBUTE_NUM_REGS),
        .static_shared = kernel_attribute(handle, device, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        .max_dynamic_shared =
            kernel_attribute(handle, device, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
    };
    const struct ptx_function *ptx = kernel_ptx(kernel, handle, device, NULL);
    const struct cubin_kernel *cubin = kernel_cubin(kernel, device);
    if (cubin || ptx) {
        const uint32_t *bounds = cubin ? cubin->max_threads : ptx->max_threads;
        needs.max_threads = bounds[0] * max_u64(bounds[1], 1) * max_u64(bounds[2], 1);
        const uint32_t *required = cubin ? cubin->required_threads : ptx->required_threads;
        for (unsigned axis = 0; required[0] && axis < 3; axis++)
            needs.required_block[axis] = max_u64(required[axis], 1);
    }
    return needs;
}

static const char *shape(const struct misfit *misfit, const uint32_t extent[3]) {
    return launches_index(misfit->finding, extent, extent);
}

static void fix_large_grid(const struct misfit *misfit, uint32_t limit) {
    const struct launch *launch = misfit->launch;
    struct finding *finding = misfit->finding;
    const char *most_items = wording_number(finding, limit * misfit->threads);
    bool by_ufunc = launch->kernel->signature.grid_by_ufunc;
    if (by_ufunc || launch->note.flags & CUWHY_GRID_BY_FORALL) {
        finding_note(finding, "%s",
                     FILL(finding, SPELL_FOR(launch, PHRASE_GRID_WAS_CHOSEN),
                          wording_number(finding, misfit->threads)));
        if (by_ufunc)
            finding_fix(finding, "call it on slices of at most %s elements, one after another",
                        most_items);
        else
            finding_fix(finding, "%s",
                        FILL(finding, SPELL_FOR(launch, PHRASE_SLICE_FORALL), most_items));
        return;
    }
    const char *axis = (const char *[]){"x", "y", "z"}[misfit->axis];
    const char *loop = misfit->axis ? FILL(finding, SPELL_FOR(launch, PHRASE_LOOP_ALONG_AXIS), axis,
                                           launch->block[misfit->axis] > 1 ? axis : "x")
                                    : SPELL_FOR(launch, PHRASE_LOOP_ALONG_X);
    uint32_t asked = launch->grid[misfit->axis];
    const char *other_way = "";
    if (misfit->axis && launch->grid[0] <= limit && asked <= misfit->card->max_grid[0])
        other_way = arena_format(&finding->arena,
                                 "put these blocks along x, which allows %u, in the launch and in "
                                 "the kernel's index; or ",
                                 misfit->card->max_grid[0]);
    finding_fix(finding, "%s%s", other_way,
                FILL(finding, SPELL_FOR(launch, PHRASE_SHRINK_GRID), wording_number(finding, limit),
                     axis, wording_number(finding, misfit->axis), loop));
}

static void word_grid(const struct misfit *misfit) {
    struct finding *finding = misfit->finding;
    uint32_t asked = misfit->launch->grid[misfit->axis];
    uint32_t limit = misfit->card->max_grid[misfit->axis];
    char axis = "xyz"[misfit->axis];
    if (!asked) {
        finding_title(finding, "%s is launched with 0 blocks along %c", misfit->name, axis);
        finding_fix(finding,
                    "%sround the number of blocks up, as in (n + threads - 1) %s threads, and skip "
                    "the launch when there are no items",
                    misfit->axis ? "give 1 for an unused dimension; for a used one, " : "",
                    SPELL_FOR(misfit->launch, PHRASE_INTEGER_DIVISION));
    } else if (asked > INT32_MAX) {
        finding_title(finding,
                      "%s is launched with %d blocks along %c, which the driver reads as %u",
                      misfit->name, (int32_t)asked, axis, asked);
        finding_fix(finding,
                    "launch from 1 to %u blocks along %c; check the arithmetic for overflow", limit,
                    axis);
    } else {
        finding_title(finding, "%s is launched with %u blocks along %c, but %s allows %u",
                      misfit->name, asked, axis, misfit->card->name, limit);
        fix_large_grid(misfit, limit);
    }
    finding_note(finding, "the grid is %s blocks of %s threads",
                 shape(misfit, misfit->launch->grid), shape(misfit, misfit->launch->block));
}

/* A block of the same rank, as near in shape as halving its longest side gets. */
static const char *smaller_block(const struct misfit *misfit) {
    uint32_t block[3];
    uint32_t largest = profile_largest_block(misfit->card, &misfit->needs);
    for (unsigned axis = 0; axis < 3; axis++)
        block[axis] = min_u64(misfit->launch->block[axis], misfit->card->max_block[axis]);
    if (block[1] == 1 && block[2] == 1)
        block[0] = min_u64(block[0], largest);
    while (launch_volume(block) > max_u64(largest, 1)) {
        unsigned longest = block[1] >= block[0];
        longest = block[2] >= block[longest] ? 2 : longest;
        block[longest] = divide_up(block[longest], 2);
    }
    return shape(misfit, block);
}

static void word_block(const struct misfit *misfit, bool is_axis) {
    struct finding *finding = misfit->finding;
    const struct launch *launch = misfit->launch;
    char axis = "xyz"[misfit->axis];
    if (!misfit->threads) {
        finding_title(finding, "%s is launched with 0 threads along %c", misfit->name, axis);
        finding_fix(finding, "give every dimension of the block at least 1 thread");
        return;
    }
    if (is_axis && misfit->threads <= misfit->card->max_threads)
        finding_title(finding, "%s is launched with %u threads along %c, but %s allows %u",
                      misfit->name, launch->block[misfit->axis], axis, misfit->card->name,
                      misfit->card->max_block[misfit->axis]);
    else
        finding_title(finding, "%s is launched with %" PRIu64 " threads a block, but %s allows %u",
                      misfit->name, misfit->threads, misfit->card->name, misfit->card->max_threads);
    if (misfit->threads != launch->block[0])
        finding_note(finding, "the block is %s, and its dimensions multiply",
                     shape(misfit, launch->block));
    uint64_t blocks = launch_volume(launch->grid);
    bool looks_swapped = blocks % LAUNCH_WARP_SIZE == 0 && blocks <= misfit->card->max_threads;
    finding_fix(finding, "use a block of %s threads and more blocks%s", smaller_block(misfit),
                looks_swapped ? "; check too that the grid comes first and the block second" : "");
}

static void word_bounds(const struct misfit *misfit) {
    finding_title(misfit->finding,
                  "%s is launched with %" PRIu64
                  " threads a block, but was compiled for at most %u",
                  misfit->name, misfit->threads, misfit->needs.max_threads);
    finding_fix(misfit->finding,
                "use a block of %s threads and more blocks, or raise its bound to %s",
                smaller_block(misfit),
                FILL(misfit->finding, SPELL_FOR(misfit->launch, PHRASE_LAUNCH_BOUNDS),
                     wording_number(misfit->finding, misfit->threads)));
}

static void word_required_block(const struct misfit *misfit) {
    const char *required = shape(misfit, misfit->needs.required_block);
    finding_title(misfit->finding,
                  "%s is launched with a block of %s, but was compiled for exactly %s",
                  misfit->name, shape(misfit, misfit->launch->block), required);
    finding_fix(misfit->finding, "use a block of %s threads", required);
}

static void word_registers(const struct misfit *misfit) {
    struct finding *finding = misfit->finding;
    const struct profile *card = misfit->card;
    uint32_t threads = (uint32_t)misfit->threads, registers = misfit->needs.registers;
    uint64_t total = profile_block_registers(card, registers, threads);
    finding_title(finding, "%s cannot run with %u threads a block", misfit->name, threads);
    finding_note(finding,
                 "a thread needs %u registers, so the block needs %" PRIu64 "%s; %s has %u",
                 registers, total,
                 total == (uint64_t)registers * threads ? "" : " after the card's rounding",
                 card->name, card->registers_per_block);
    uint32_t most = profile_most_registers(card, threads);
    const char *limit = FILL(finding, SPELL_FOR(misfit->launch, PHRASE_LIMIT_REGISTERS),
                             wording_number(finding, threads), wording_number(finding, most));
    finding_fix(finding, "launch at most %u threads a block and more blocks, or %s",
                profile_largest_block(card, &misfit->needs), limit);
}

static void word_shared(const struct misfit *misfit) {
    struct finding *finding = misfit->finding;
    const struct profile *card = misfit->card;
    uint32_t dynamic = misfit->launch->dynamic_shared_size, fixed = misfit->needs.static_shared;
    uint32_t allowed = misfit->needs.max_dynamic_shared;
    uint64_t total = (uint64_t)dynamic + fixed;
    uint32_t most = max_u64(card->shared_per_block_opt_in, card->shared_per_block);
    finding_title(finding,
                  "%s asks for %" PRIu64 " bytes of shared memory a block, but may have %u",
                  misfit->name, total, allowed + fixed);
    if (fixed)
        finding_note(finding,
                     "%u bytes are dynamic, from the launch, and %u are declared in the kernel",
                     dynamic, fixed);
    if (most > card->shared_per_block)
        finding_note(finding, "%s gives a block %u bytes, or up to %u if the kernel opts in",
                     card->name, card->shared_per_block, most);
    else
        finding_note(finding, "%s gives a block %u bytes", card->name, most);
    const char *opt_in = SPELL_FOR(misfit->launch, PHRASE_OPT_IN_TO_SHARED);
    if (dynamic > 1 << 28 && misfit->launch->from_runtime)
        finding_fix(finding, "check the third value in <<<grid, block, bytes, stream>>>: it is a "
                             "size, and a stream comes fourth");
    else if (total <= most && *opt_in)
        finding_fix(finding, "ask for at most %u dynamic bytes, or opt in before the launch: %s",
                    allowed, FILL(finding, opt_in, misfit->name, wording_number(finding, dynamic)));
    else
        finding_fix(finding, "ask for at most %u dynamic bytes, as with smaller tiles or blocks",
                    allowed);
}

static bool word_cooperative(const struct misfit *misfit) {
    const struct launch *launch = misfit->launch;
    uint32_t each = profile_occupancy(misfit->card, &misfit->needs, (uint32_t)misfit->threads,
                                      launch->dynamic_shared_size);
    uint64_t most = (uint64_t)each * misfit->card->multiprocessors;
    finding_title(misfit->finding,
                  "%s is a cooperative launch of %" PRIu64 " blocks, but %s holds %" PRIu64
                  " at once",
                  misfit->name, launch_volume(launch->grid), misfit->card->name, most);
    finding_note(misfit->finding, "each of its %u multiprocessors holds %u such block%s",
                 misfit->card->multiprocessors, each, wording_plural(each));
    finding_fix(misfit->finding,
                "launch at most %" PRIu64
                " blocks, as %s tells, and let each thread take several items",
                most, SPELL_FOR(launch, PHRASE_ASK_OCCUPANCY));
    return launch_volume(launch->grid) > most;
}

/* Whether a limit is broken. */
static bool word(struct misfit *misfit, CUresult result) {
    const struct launch *launch = misfit->launch;
    enum profile_misfit broken =
        profile_check_launch(misfit->card, &misfit->needs, launch->grid, launch->block,
                             launch->dynamic_shared_size, &misfit->axis);
    if (broken == PROFILE_SHARED || broken == PROFILE_REGISTERS)
        misfit->finding->kind = FINDING_LAUNCH_RESOURCES;
    finding_key(misfit->finding, "%s %d", misfit->name, broken);
    switch (broken) {
    case PROFILE_FITS:
        return result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE && word_cooperative(misfit);
    case PROFILE_GRID_AXIS:
        word_grid(misfit);
        break;
    case PROFILE_BLOCK_AXIS:
    case PROFILE_BLOCK_THREADS:
        word_block(misfit, broken == PROFILE_BLOCK_AXIS);
        break;
    case PROFILE_LAUNCH_BOUNDS:
        word_bounds(misfit);
        break;
    case PROFILE_REQUIRED_BLOCK:
        word_required_block(misfit);
        break;
    case PROFILE_SHARED:
        word_shared(misfit);
        break;
    case PROFILE_REGISTERS:
        word_registers(misfit);
        break;
    }
    return true;
}

void limits_explain_launch(struct call *call, const struct launch_request *request,
                           const struct launch *launch) {
    if (call->result == CUDA_ERROR_INVALID_CLUSTER_SIZE)
        clusters_explain_launch(call, request->function, launch);
    if (call->result != CUDA_ERROR_INVALID_VALUE &&
        call->result != CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES &&
        call->result != CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
        return;
    CUdevice device = launch->context->device;
    struct misfit misfit = {
        .launch = launch,
        .name = launch->kernel->name,
        .card = device_profile(device),
        .needs = find_needs(launch->kernel, request->function, device),
        .threads = launch_volume(launch->block),
        .finding = launches_begin(launch, FINDING_LAUNCH_CONFIG, FINDING_ERROR),
    };
    if (word(&misfit, call->result)) {
        finding_note(misfit.finding, "the kernel never ran");
        call_report(call, misfit.finding);
    } else {
        finding_free(misfit.finding);
    }
}

void limits_explain_block(struct call *call, CUfunction function, const uint32_t block[3]) {
    struct context *context = context_current();
    struct kernel *kernel = context ? kernel_find(function, context->device) : NULL;
    if (!kernel || kernel->module->unloaded_at)
        return;
    struct launch_request request = {.function = function, .grid = {1, 1, 1}};
    memcpy(request.block, block, sizeof request.block);
    struct launch *launch = launch_create(call, &request, kernel, context, notes_take_launch());
    limits_explain_launch(call, &request, launch);
    launch_release(launch);
}

void limits_explain_attribute(struct call *call, CUfunction function,
                              CUfunction_attribute attribute, int size) {
    struct context *context = context_current();
    if (call->result != CUDA_ERROR_INVALID_VALUE || !context || size < 0 ||
        attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return;
    struct kernel *kernel = kernel_find(function, context->device);
    if (!kernel || kernel->module->unloaded_at)
        return;
    const struct profile *card = device_profile(context->device);
    uint32_t most = max_u64(card->shared_per_block_opt_in, card->shared_per_block);
    uint32_t fixed =
        kernel_attribute(function, context->device, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    if ((uint64_t)size + fixed <= most)
        return;
    struct finding *finding = wording_begin(call, FINDING_LAUNCH_RESOURCES, "call");
    /* Libraries try a large size first, and fall back. */
    finding->severity = FINDING_ERROR_IF_PROGRAM_FAILS;
    finding->kernel = kernel->name;
    finding_title(
        finding, "%s opts in to %d bytes of dynamic shared memory, but %s gives a block at most %u",
        kernel->name, size, card->name, most);
    if (fixed)
        finding_note(finding, "the kernel declares %u bytes besides", fixed);
    finding_fix(finding, "ask for at most %u bytes, as with smaller tiles", most - fixed);
    call_report(call, finding);
}
