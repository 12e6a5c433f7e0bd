#include "driver/virtual/library_runs.h"

#include "base/settings.h"
#include "checks/library/operands.h"
#include "checks/library/results.h"
#include "checks/library/unwritten.h"
#include "checks/order/host_race.h"
#include "checks/order/order.h"
#include "driver/virtual/gaps.h"
#include "driver/work.h"
#include "vgpu/vgpu.h"

#include <string.h>

/* Stands for an operand that is not all in live memory: the rest reads as 0, and is dropped. */
struct staged_operand {
    void *copy, *live;
    uint64_t address, live_size;
    bool is_written;
};

struct found_operand {
    struct library_operand operand;
    const void *host;
};

struct virtual_library_run {
    struct library_run run;
    struct work *work;
    VECTOR(struct staged_operand) staged;
    VECTOR(struct library_operand) results;
    /* For the numbers check: what is written, and what is only read. */
    VECTOR(struct found_operand) outputs, inputs;
    bool was_given_non_finite;
};

static uint64_t live_bytes(uint64_t address, uint64_t most) {
    uint64_t low = 0;
    for (uint64_t high = most; low < high;) {
        uint64_t middle = high - (high - low) / 2;
        if (vgpu_host_bytes(address, middle))
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static void *stage(struct virtual_library_run *state, const struct library_operand *operand,
                   uint64_t extent, bool is_used) {
    struct staged_operand staged = {.address = operand->address,
                                    .live_size = live_bytes(operand->address, extent),
                                    .is_written = operand->access & CUWHY_WRITES};
    const struct allocation *owner = allocation_at(operand->address);
    bool is_near = staged.live_size ? extent - staged.live_size <= LIBRARY_UNNOTICED_BYTES
                                    : owner && extent <= LIBRARY_UNNOTICED_BYTES;
    if ((is_used && !is_near) || !(staged.copy = calloc(1, extent)))
        return NULL;
    if (staged.live_size) {
        staged.live = vgpu_host_bytes(operand->address, staged.live_size);
        memcpy(staged.copy, staged.live, staged.live_size);
    }
    VECTOR_PUSH(&state->staged, staged);
    return staged.copy;
}

static void count_span(const struct span *span, void *gaps) {
    for (uint64_t i = 0; i < span->count; i++)
        gaps_count(span->address + i * span->stride, span->size, gaps);
}

static void mark_span(const struct span *span, void *unused) {
    (void)unused;
    for (uint64_t i = 0; i < span->count; i++)
        vgpu_mark_written(span->address + i * span->stride, span->size);
}

static bool is_multiplied_by_zero(const struct library_run *run,
                                  const struct library_operand *operand) {
    const struct library_operand *factor = operand->factor;
    return factor &&
           library_scalar_is_zero(factor->type, run->hosts[factor - run->work->operands][0]);
}

/* An input that no result may lie on can wait to be scanned until a result is bad. */
static void watch_numbers(struct virtual_library_run *state, const struct library_operand *operand,
                          const void *host, bool is_read) {
    bool is_written = operand->access & CUWHY_WRITES;
    if (!(settings_get()->checks & CHECK_NUMBERS) || state->was_given_non_finite)
        return;
    if (is_read && (is_written || !operand->is_apart))
        state->was_given_non_finite = library_has_non_finite(operand, host);
    else if (is_read)
        VECTOR_PUSH(&state->inputs, ((struct found_operand){*operand, host}));
    if (is_written && !(operand->access & CUWHY_PARTLY) && !operand->is_workspace)
        VECTOR_PUSH(&state->outputs, ((struct found_operand){*operand, host}));
}

static void check_numbers(struct virtual_library_run *state) {
    const struct library_operand *bad = NULL;
    for (size_t i = 0; i < state->outputs.count && !bad && !state->was_given_non_finite; i++)
        if (library_has_non_finite(&state->outputs.items[i].operand, state->outputs.items[i].host))
            bad = &state->outputs.items[i].operand;
    for (size_t i = 0; i < state->inputs.count && bad; i++)
        if (library_has_non_finite(&state->inputs.items[i].operand, state->inputs.items[i].host))
            bad = NULL;
    if (bad)
        library_hint_non_finite(&state->run, bad);
}

/* Null, with the run failed, if a card would fault on it. */
static void *find_host(struct library_run *run, const struct library_operand *operand) {
    struct virtual_library_run *state = (struct virtual_library_run *)run;
    uint64_t extent = library_operand_extent(operand);
    if (operand->is_on_host && operand->has_value && !(operand->access & CUWHY_WRITES)) {
        watch_numbers(state, operand, operand->value, true);
        return (void *)operand->value;
    }
    if (operand->is_on_host) {
        watch_numbers(state, operand, (void *)operand->address, operand->access & CUWHY_READS);
        return (void *)operand->address;
    }
    if (!extent)
        return arena_allocate(&run->arena, sizeof operand->value);
    bool is_read = operand->access & CUWHY_READS && !is_multiplied_by_zero(run, operand);
    void *host = vgpu_host_bytes(operand->address, extent);
    bool may_have_gaps =
        host && settings_get()->checks & CHECK_INIT && gaps_may_lie_in(operand->address, extent);
    if (may_have_gaps && is_read && !(operand->access & CUWHY_PARTLY)) {
        struct gaps gaps = {0};
        library_operand_visit(operand, UINT64_MAX, count_span, &gaps);
        if (gaps.bytes && settings_checks_kernel(run->work->name))
            library_report_unwritten(run->work, operand, gaps.first, gaps.bytes, gaps.total);
    }
    if (may_have_gaps && operand->access & CUWHY_WRITES)
        VECTOR_PUSH(&state->results, *operand);
    if (!host && !(host = stage(state, operand, extent, is_read || operand->access & CUWHY_WRITES)))
        run->failure = CUDA_ERROR_ILLEGAL_ADDRESS;
    else
        watch_numbers(state, operand, host, is_read);
    return host;
}

static void *reach(struct library_run *run, const struct library_operand *given) {
    struct work *work = ((struct virtual_library_run *)run)->work;
    struct library_operand operand = *given;
    if (!library_check_operand(run->work, &operand))
        return NULL;
    if (work && order_wants_spans() && !cause_stands(run->work->cause))
        work_add_library_operand(work, &operand);
    return find_host(run, &operand);
}

static void **find_batch(struct library_run *run, const struct library_operand *operand) {
    struct library_operand member = library_operand_pointers(operand);
    const uint64_t *pointers = find_host(run, &member);
    void **hosts = pointers ? ARENA_ARRAY(&run->arena, void *, operand->pointer_count) : NULL;
    member = *operand;
    member.pointer_count = 0;
    member.is_member = true;
    for (int64_t i = 0; hosts && i < operand->pointer_count; i++) {
        uint64_t cause = run->work->cause;
        member.name = arena_format(&run->arena, "%s[%lld]", operand->name, (long long)i);
        member.address = pointers[i];
        /* One finding stands for the whole batch. */
        if (!(hosts[i] = cause_stands(cause) ? find_host(run, &member) : reach(run, &member)))
            return NULL;
    }
    return hosts;
}

static bool find_hosts(struct library_run *run, bool is_replay) {
    struct library_work *library = run->work;
    for (uint32_t i = 0; i < library->operand_count; i++) {
        struct library_operand *operand = &library->operands[i];
        const struct allocation *owner = is_replay ? allocation_at(operand->address) : NULL;
        if (owner && owner->freed_at && !operand->is_on_host)
            library_check_operand(library, operand);
        if (operand->pointer_count) {
            run->hosts[i] = find_batch(run, operand);
        } else {
            run->hosts[i] = ARENA_NEW(&run->arena, void *);
            run->hosts[i][0] = find_host(run, operand);
        }
        if (run->failure || !run->hosts[i])
            return false;
    }
    return true;
}

/* Gives the error that it leaves in its context. */
static CUresult compute(struct library_work *library, struct work *work, bool is_replay) {
    struct virtual_library_run state = {
        .run = {.work = library, .reach = reach, .failure = library->failure}, .work = work};
    if (!state.run.failure && find_hosts(&state.run, is_replay))
        library->compute(&state.run);
    if (!state.run.failure && !cause_stands(library->cause))
        check_numbers(&state);
    for (size_t i = 0; i < state.results.count; i++)
        library_operand_visit(&state.results.items[i], UINT64_MAX, mark_span, NULL);
    for (size_t i = 0; i < state.staged.count; i++) {
        const struct staged_operand *staged = &state.staged.items[i];
        if (staged->is_written && staged->live) {
            memcpy(staged->live, staged->copy, staged->live_size);
            vgpu_mark_written(staged->address, staged->live_size);
        }
        free(staged->copy);
    }
    VECTOR_FREE(&state.results);
    VECTOR_FREE(&state.outputs);
    VECTOR_FREE(&state.inputs);
    VECTOR_FREE(&state.staged);
    arena_free(&state.run.arena);
    return state.run.failure;
}

static void CUDA_CB compute_later(void *library) {
    host_race_call_begins();
    PINNED;
    compute(library, NULL, true);
    library_work_release(library);
    host_race_call_ends();
}

CUresult virtual_begin_library(struct library_work *library, CUstream stream, struct work *work) {
    CUresult state =
        library->waits || library->failure ? vgpu_await_stream(stream) : vgpu_poll_stream(stream);
    work_collect(BACKEND_NOT_WAITED);
    if (state == CUDA_ERROR_NOT_READY) {
        state = BACKEND(cuLaunchHostFunc)(stream, compute_later, library_work_retain(library));
        if (state != CUDA_SUCCESS)
            library_work_release(library);
    } else if (state == CUDA_SUCCESS) {
        CUresult failure = compute(library, work, !work);
        if (failure) {
            context_current()->failure_explained |= library->cause != 0;
            vgpu_fail(failure);
        }
        state = library->waits ? failure : CUDA_SUCCESS;
    }
    if (state == CUDA_SUCCESS) {
        channel_count(CHANNEL_LAUNCHES);
        channel_count(CHANNEL_CHECKED);
    }
    return state;
}
