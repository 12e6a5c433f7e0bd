#include "driver/card/checked_launch.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "checks/launch/unchecked.h"
#include "checks/order/order.h"
#include "driver/card/allocation_table.h"
#include "driver/card/checked_kernel.h"
#include "driver/card/checked_parameters.h"
#include "driver/card/deferral.h"
#include "host/peek.h"

#include <string.h>

/* Each checked kernel costs a compilation. After this many in a context, the next suits any launch.
 */
enum {
    SPECIAL_KERNELS = 2,
    MOST_THREADS = 1024,
    LARGE_PARAMETERS_CAPABILITY = 70,
    LARGE_PARAMETERS_PTX = 81
};

struct card_kernel {
    struct kernel *kernel;
    struct check_plan *plan;
    struct text why_no_plan;
    bool reaches_host_memory, has_large_parameters;
    struct deferral deferral;
    _Atomic bool has_asked_cache;
    /* These are under LOCK_CHECKED_KERNELS. */
    struct card_kernel *next; /* In its module. */
    struct check_prover *prover;
    struct checked_kernel *checked; /* The newest first. */
    struct text why_not_compiled;
};

/* One launch on its way. */
struct launch_attempt {
    struct launch *launch;
    CUfunction handle;
    struct card_kernel *state;
    struct check_launch checked;
    VECTOR(struct kernel_pointer) pointers; /* If they are more than the launch's. */
    uint32_t earlier_kernels;               /* That were compiled for its context. */
};

/* ---- Kernels ---- */

static bool layouts_agree(const struct ptx_function *ptx, const struct signature *signature) {
    bool agree = ptx->parameter_count == signature->slot_count;
    for (uint32_t i = 0; agree && i < ptx->parameter_count; i++)
        agree = ptx->parameters[i]->offset == signature->slots[i].offset &&
                ptx->parameters[i]->size == signature->slots[i].size;
    return agree;
}

static void make_plan(struct card_kernel *state, const struct launch *launch, CUfunction handle) {
    CUdevice device = launch->context->device;
    const struct ptx_module *module;
    const struct ptx_function *ptx = kernel_ptx(launch->kernel, handle, device, &module);
    if (!ptx)
        text_add(&state->why_no_plan,
                 module ? "its module's PTX lacks it" : launch->kernel->module->why_no_ptx);
    else if (kernel_runs_other_build(launch->kernel, handle, device, module))
        text_format(&state->why_no_plan,
                    "its only PTX is for sm_%u, and is not what this card runs", module->target);
    else if (!layouts_agree(ptx, &launch->kernel->signature))
        text_add(&state->why_no_plan, "its PTX has other parameters than its machine code");
    else
        state->plan = check_plan_create(module, ptx, launch->pointers.items, launch->pointers.count,
                                        &state->why_no_plan);
    if (!state->plan)
        return;
    state->prover = check_prover_create(state->plan);
    if (settings_get()->changing_sizes)
        check_prover_expect_change(state->prover);
    state->reaches_host_memory =
        backend_attribute(device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
    state->has_large_parameters =
        module->target >= LARGE_PARAMETERS_CAPABILITY && module->version >= LARGE_PARAMETERS_PTX;
}

static void free_state(void *record) {
    struct card_kernel *state = record;
    check_prover_free(state->prover);
    check_plan_free(state->plan);
    text_free(&state->why_no_plan);
    text_free(&state->why_not_compiled);
    free(state);
}

/* Threads that come together each make a plan, and the first to end is kept. */
__attribute__((noinline)) static struct card_kernel *add_state(const struct launch *launch,
                                                               CUfunction handle) {
    struct kernel *kernel = launch->kernel;
    struct card_kernel *kept = NULL, *state = HEAP_NEW(struct card_kernel);
    state->kernel = kernel;
    make_plan(state, launch, handle);
    if (!atomic_compare_exchange_strong(&kernel->card, &kept, state)) {
        free_state(state);
        return kept;
    }
    LOCKED(LOCK_CHECKED_KERNELS);
    state->next = kernel->module->card_kernels;
    kernel->module->card_kernels = state;
    return state;
}

static void destroy_checked(struct checked_kernel *list) {
    for (struct checked_kernel *next; list; list = next) {
        next = list->next;
        checked_kernel_destroy(list);
    }
}

void checked_launch_end_module(struct module *module) {
    lock_take(LOCK_CHECKED_KERNELS);
    struct card_kernel *state = module->card_kernels;
    module->card_kernels = NULL;
    lock_release(LOCK_CHECKED_KERNELS);
    for (; state; state = state->next) {
        destroy_checked(state->checked);
        state->kernel->card = NULL;
        /* Faults that have yet to be worded point into its plan. */
        LOCKED(LOCK_LEDGER);
        pin_retire(state, free_state);
    }
}

/* ---- Proofs ---- */

/* Any access through a pointer to the host's ordinary memory fails, on most cards. */
static void list_host_pointers(struct launch_attempt *attempt) {
    size_t count;
    const uint32_t *offsets = check_prover_pointers(attempt->state->prover, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t address = check_launch_address(&attempt->checked, offsets[i]);
        if (address < FAULT_NEAR_BYTES || check_launch_pointer(&attempt->checked, offsets[i]))
            continue;
        attempt->launch->valid_for_version = 0;
        if (backend_knows_address(address) || !peek_readable((const void *)address, 1))
            continue;
        while (attempt->pointers.count < attempt->launch->pointers.count)
            VECTOR_PUSH(&attempt->pointers,
                        attempt->launch->pointers.items[attempt->pointers.count]);
        VECTOR_PUSH(&attempt->pointers, (struct kernel_pointer){.offset = offsets[i]});
        attempt->checked.pointers = attempt->pointers.items;
        attempt->checked.pointer_count = attempt->pointers.count;
    }
}

/* A card's allocations touch, so a pointer to the start of one was given the one before it too, in
 * case it is that one's end. Takes that back where the kernel shows otherwise. */
static bool part_neighbours(struct launch_attempt *attempt, const struct check_proof *proof) {
    size_t count;
    const uint32_t *offsets = check_prover_pointers(attempt->state->prover, &count);
    bool changed = false;
    for (size_t i = 0; i < count; i++) {
        struct kernel_pointer *pointer =
            (struct kernel_pointer *)check_launch_pointer(&attempt->checked, offsets[i]);
        uint64_t address = check_launch_address(&attempt->checked, offsets[i]);
        if (!proof->is_start[i] || !pointer || pointer->base >= address)
            continue;
        const struct allocation *own = allocation_or_block_at(address);
        if (own && own->node.start == address && own->kind != ALLOCATION_MAPPED &&
            own->size == pointer->base + pointer->size - address) {
            pointer->base = address;
            pointer->size = own->size;
            changed = true;
        }
    }
    return changed;
}

static const struct check_proof *prove(struct launch_attempt *attempt) {
    LOCKED(LOCK_CHECKED_KERNELS);
    return check_prove(attempt->state->prover, &attempt->checked);
}

static const struct check_proof *prove_any(struct card_kernel *state) {
    LOCKED(LOCK_CHECKED_KERNELS);
    return check_prove_any(state->prover);
}

static const struct check_proof *prove_launch(struct launch_attempt *attempt) {
    const struct check_proof *proof = prove(attempt);
    bool has_changed = part_neighbours(attempt, proof);
    if (!attempt->state->reaches_host_memory)
        list_host_pointers(attempt);
    return has_changed || attempt->pointers.count ? prove(attempt) : proof;
}

static void check_maps(const struct launch_attempt *attempt) {
    size_t count;
    const uint32_t *offsets = check_prover_maps(attempt->state->prover, &count);
    for (size_t i = 0; i < count; i++) {
        attempt->launch->valid_for_version = 0;
        unchecked_report_freed_map(attempt->launch, offsets[i]);
    }
}

__attribute__((noinline)) static void take_sample(struct checked_launch *choice,
                                                  const struct launch_attempt *attempt,
                                                  const struct check_proof *proof) {
    for (size_t i = 0; i < proof->touch_count; i++) {
        const struct check_touch *touch = &proof->touches[i];
        const struct kernel_pointer *object =
            check_launch_pointer(&attempt->checked, touch->argument);
        uint64_t address =
            check_launch_address(&attempt->checked, touch->argument) + (uint64_t)touch->offset;
        if (object && !object->freed && address - object->base < object->size &&
            touch->size <= object->size - (address - object->base))
            choice->sample[choice->sample_count++] = span_of(address, touch->size, touch->written);
    }
}

/* ---- Checked kernels ---- */

static bool covers(struct checked_kernel *checked, const struct launch_attempt *attempt,
                   const struct check_proof *proof) {
    if (checked->context != attempt->launch->context ||
        min_u64(launch_volume(attempt->launch->block), checked->original_max_threads) >
            checked->max_threads)
        return false;
    for (uint32_t i = 0; checked->last_covered != proof && i < attempt->state->plan->point_count;
         i++)
        if (proof->needs[i] & ~checked->rewrite.needs[i])
            return false;
    checked->last_covered = proof;
    return true;
}

/* An older one may have fewer checks, but also a table that has been outgrown. */
static bool is_cheaper(const struct checked_kernel *older, const struct checked_kernel *newer) {
    uint32_t capacity = older->rewrite.table_capacity;
    return older->rewrite.slot_count < newer->rewrite.slot_count &&
           (!capacity || capacity >= newer->rewrite.table_capacity);
}

/* The cheapest that covers the proof. Those of destroyed contexts are dropped on the way. */
static struct checked_kernel *find_checked(const struct launch_attempt *attempt,
                                           const struct check_proof *proof, uint32_t *earlier) {
    struct checked_kernel *found = NULL, *dropped = NULL;
    lock_take(LOCK_CHECKED_KERNELS);
    for (struct checked_kernel **link = &attempt->state->checked, *each; (each = *link);) {
        if (each->context->destroyed) {
            *link = each->next;
            each->next = dropped;
            dropped = each;
            continue;
        }
        *earlier += each->context == attempt->launch->context;
        if ((!found || is_cheaper(each, found)) && covers(each, attempt, proof))
            found = each;
        link = &each->next;
    }
    lock_release(LOCK_CHECKED_KERNELS);
    destroy_checked(dropped);
    return found;
}

/* Threads that come together each compile, and all but the first drop theirs. */
static struct checked_kernel *add_checked(const struct launch_attempt *attempt,
                                          const struct check_proof *proof,
                                          enum compile_effort effort) {
    struct card_kernel *state = attempt->state;
    uint8_t *needs = heap_copy(proof->needs, state->plan->point_count);
    const struct check_proof *any =
        attempt->earlier_kernels >= SPECIAL_KERNELS ? prove_any(state) : NULL;
    for (uint32_t i = 0; any && i < state->plan->point_count; i++)
        needs[i] |= any->needs[i];
    struct text why_not = {0};
    struct checked_kernel *made =
        checked_kernel_create(state->plan, attempt->launch, attempt->handle, needs,
                              table_capacity_wanted(state->has_large_parameters), effort, &why_not);
    free(needs);
    lock_take(LOCK_CHECKED_KERNELS);
    struct checked_kernel *kept = state->checked;
    if (made && (!kept || !covers(kept, attempt, proof) ||
                 kept->rewrite.table_capacity < made->rewrite.table_capacity)) {
        made->next = kept;
        kept = state->checked = made;
    } else if (!made && why_not.length && !state->why_not_compiled.length) {
        text_add(&state->why_not_compiled, text_string(&why_not));
    }
    lock_release(LOCK_CHECKED_KERNELS);
    text_free(&why_not);
    if (made && made != kept)
        checked_kernel_destroy(made);
    return made ? kept : NULL;
}

static const char *why_not_compiled(struct card_kernel *state) {
    LOCKED(LOCK_CHECKED_KERNELS);
    return state->why_not_compiled.bytes;
}

static struct checked_kernel *find_usable(struct launch_attempt *attempt,
                                          const struct check_proof *proof) {
    struct checked_kernel *checked = find_checked(attempt, proof, &attempt->earlier_kernels);
    bool is_outgrown = checked && checked->rewrite.table_capacity &&
                       checked->rewrite.table_capacity <
                           table_capacity_wanted(attempt->state->has_large_parameters);
    return is_outgrown ? NULL : checked;
}

/* Null if the launch needs none after all, or if it cannot be had; `why_not` then tells which. */
__attribute__((noinline)) static struct checked_kernel *
obtain_checked(struct launch_attempt *attempt, const struct check_proof *proof, CUstream stream,
               const char **why_not) {
    struct card_kernel *state = attempt->state;
    struct checked_kernel *checked = NULL;
    if (deferral_is_open(&state->deferral, state->plan, proof, attempt->launch, stream)) {
        if (!atomic_exchange(&state->has_asked_cache, true))
            checked = add_checked(attempt, proof, COMPILE_FROM_CACHE);
        if (!checked && deferral_clears(&state->deferral, state->plan, proof, attempt->launch,
                                        attempt->handle, stream))
            return NULL;
    }
    if (!checked && !why_not_compiled(state))
        checked = add_checked(attempt, proof, COMPILE_IF_NEEDED);
    if (!checked)
        *why_not = why_not_compiled(state);
    return checked;
}

/* ---- The choice ---- */

/* Whether the driver can be expected to take it. Any other is the driver's to refuse. */
static bool is_well_formed(const struct launch *launch) {
    const struct signature *signature = &launch->kernel->signature;
    for (unsigned axis = 0; axis < 3; axis++) {
        if (!launch->grid[axis] || launch->grid[axis] > INT32_MAX || !launch->block[axis] ||
            launch->block[axis] > MOST_THREADS)
            return false;
    }
    return launch_volume(launch->block) <= MOST_THREADS &&
           launch->readable_slots == signature->slot_count &&
           (!launch->packed || launch->packed_size <= signature->size);
}

static const char *choose(struct checked_launch *choice, struct launch_attempt *attempt,
                          CUstream stream, const char *why_fixed) {
    static const char left_out[] = "--check leaves out bounds";
    if (!(settings_get()->checks & (CHECK_BOUNDS | CHECK_RACE)))
        return left_out;
    if (!attempt->launch->kernel->selected)
        return "--kernel does not select it";
    struct card_kernel *state = attempt->launch->kernel->card;
    attempt->state = state = state ? state : add_state(attempt->launch, attempt->handle);
    if (!state->plan)
        return state->why_no_plan.bytes;
    if (!is_well_formed(attempt->launch))
        return "its arguments could not be read";
    const struct check_proof *proof = prove_launch(attempt);
    if (order_wants_spans())
        take_sample(choice, attempt, proof);
    if (!(settings_get()->checks & CHECK_BOUNDS))
        return left_out;
    if (stream)
        check_maps(attempt);
    if (settings_get()->general_checks)
        proof = prove_any(state);
    if (!proof->need_count || why_fixed)
        return proof->need_count ? why_fixed : NULL;
    struct checked_kernel *checked = find_usable(attempt, proof);
    const char *why_not = NULL;
    if (!checked) {
        attempt->launch->valid_for_version = 0;
        checked = obtain_checked(attempt, proof, stream, &why_not);
    }
    if (checked)
        why_not = checked_kernel_ready(checked, attempt->launch);
    if (checked && !why_not)
        checked_parameters_make(choice, attempt->launch, &attempt->checked, checked, stream);
    else
        attempt->launch->valid_for_version = 0;
    return why_not;
}

__attribute__((noinline)) static void choose_anew(struct checked_launch *choice,
                                                  struct launch *launch, CUfunction handle,
                                                  CUstream stream, const char *why_fixed) {
    struct launch_attempt attempt = {
        .launch = launch, .handle = handle, .checked = check_launch_of(launch)};
    launch->why_unchecked = choice->why_unchecked = choose(choice, &attempt, stream, why_fixed);
    if (attempt.pointers.items)
        VECTOR_FREE(&attempt.pointers);
}

void checked_launch_choose(struct checked_launch *choice, struct launch *launch, CUfunction handle,
                           CUstream stream, const char *why_fixed) {
    choice->function = NULL;
    choice->parameters = choice->heap_memory = NULL;
    choice->sample_count = 0;
    if (!launch->is_repeat) {
        choose_anew(choice, launch, handle, stream, why_fixed);
        return;
    }
    /* The program may have changed the kernel's attributes since. */
    struct checked_kernel *checked = launch->checked_kernel;
    choice->why_unchecked = checked ? checked_kernel_ready(checked, launch) : launch->why_unchecked;
    if (checked && !choice->why_unchecked)
        checked_parameters_repeat(choice, launch, stream);
}
