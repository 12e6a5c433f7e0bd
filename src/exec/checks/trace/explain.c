/* After a launch: chooses the blocks to run again, and puts what that shows into the result. */
#include "exec/explain.h"

#include "base/heap.h"
#include "exec/checks/trace/trace.h"

#include <string.h>

enum {
    MOST_TRAILS = 6, /* Of one launch. */
    /* A place that goes on faulting is explained this often, and then once in so many launches. */
    FIRST_TIMES = 16,
    LATER_INTERVAL = 64,
};

static const double LEAST_SECONDS = 3, MOST_SECONDS = 30, SLOWDOWN = 20;

static bool find_region(void *memory, uint64_t address, uint64_t *start, uint64_t *size) {
    const struct exec_region *region = exec_memory_nearest(memory, address).region;
    if (!region || region->freed || address - region->node.start >= region->backing.size ||
        address >= HEAP_WINDOW)
        return false;
    *start = region->node.start;
    *size = region->backing.size;
    return true;
}

static bool read_region(void *memory, void *to, uint64_t address, size_t size) {
    uint64_t start, whole;
    if (!find_region(memory, address, &start, &whole) || address + size > start + whole)
        return false;
    memcpy(to, exec_memory_nearest(memory, address).region->backing.host + (address - start), size);
    return true;
}

struct explanation {
    struct exec_run *run;
    struct exec_result *result;
    struct exec_recall recall;
    double seconds; /* For each rerun. */
    bool is_late;   /* One has run out of time, and so would the next. */
};

static void rerun(struct explanation *self, uint64_t block, struct exec_trace *trace,
                  struct nan_search *search) {
    struct exec_rerun rerun = {.original = self->run->launch,
                               .recall = &self->recall,
                               .journal = journal_of(self->run, block),
                               .block = block,
                               .seconds = self->seconds,
                               .trace = trace,
                               .search = search};
    self->is_late = self->is_late || !rerun_block(&rerun);
}

static bool is_due(const struct explanation *self, const struct ptx_instruction *instruction) {
    struct exec_module *module = self->run->launch->module;
    pthread_mutex_lock(&module->lock);
    uintptr_t times = (uintptr_t)map_get(&module->explained, (uintptr_t)instruction) + 1;
    map_put(&module->explained, (uintptr_t)instruction, (void *)times);
    pthread_mutex_unlock(&module->lock);
    return times <= FIRST_TIMES || times % LATER_INTERVAL == 0;
}

/* ---- Faults ---- */

bool exec_fault_wants_trail(const struct fault *fault) {
    switch (fault->kind) {
    case FAULT_OUT_OF_BOUNDS:
    case FAULT_UNMAPPED:
    case FAULT_INDEX:
    case FAULT_FAR_ACCESS:
    case FAULT_MISALIGNED:
        return true;
    case FAULT_UNINITIALIZED:
        return fault->uninitialized.written_bytes;
    case FAULT_RACE:
        /* Two blocks' updates may meet because of how their indices are made. */
        return ((fault->access.kind == FAULT_WRITE && fault->other.kind == FAULT_WRITE) ||
                (fault->race.updates && fault->access.block[0] != fault->other.block[0] &&
                 fault->access.thread[0] != fault->other.thread[0])) &&
               fault->access.block[0] != FAULT_EARLIER_BLOCK;
    default:
        return false;
    }
}

static uint64_t rank_of(const uint32_t index[3], const uint32_t extent[3]) {
    return ((uint64_t)index[2] * extent[1] + index[1]) * extent[0] + index[0];
}

static struct exec_trace trace_of(const struct exec_launch *launch, const struct fault *fault,
                                  struct arena *arena) {
    return (struct exec_trace){.block = rank_of(fault->access.block, launch->grid),
                               .lane = (unsigned)rank_of(fault->access.thread, launch->block),
                               .arena = arena,
                               .fault = fault};
}

void exec_find_trail(const struct exec_launch *launch, const struct exec_recall *recall,
                     struct fault *fault, struct arena *arena) {
    struct exec_trace trace = trace_of(launch, fault, arena);
    rerun_block(&(struct exec_rerun){.original = launch,
                                     .recall = recall,
                                     .block = trace.block,
                                     .seconds = LEAST_SECONDS,
                                     .trace = &trace});
    fault->trail =
        (struct fault_trail){trace.found ? trace.found : trace.attempt, .is_repeated = trace.found};
}

static void explain_faults(struct explanation *self) {
    struct fault *faults = (struct fault *)self->result->faults;
    for (size_t i = 0, done = 0; i < self->result->fault_count && done < MOST_TRAILS; i++) {
        if (!exec_fault_wants_trail(&faults[i]) || !is_due(self, faults[i].access.instruction))
            continue;
        struct exec_trace trace = trace_of(self->run->launch, &faults[i], &self->result->arena);
        rerun(self, trace.block, &trace, NULL);
        faults[i].trail = (struct fault_trail){trace.found, .is_repeated = true,
                                               .is_exact = journal_of(self->run, trace.block)};
        done++;
    }
}

/* ---- NaNs ---- */

static void give_up_on_nan(struct exec_result *result) {
    static const struct exec_give_up untraced = {
        "numbers", "a kernel gave a NaN, but its block could not be run again to find the source"};
    struct exec_give_up *all =
        ARENA_ARRAY(&result->arena, struct exec_give_up, result->give_up_count + 1);
    for (size_t i = 0; i < result->give_up_count; i++)
        all[i] = result->give_ups[i];
    all[result->give_up_count++] = untraced;
    result->give_ups = all;
}

static void add_fault(struct exec_result *result, const struct fault *fault) {
    struct fault *all = ARENA_ARRAY(&result->arena, struct fault, result->fault_count + 1);
    for (size_t i = 0; i < result->fault_count; i++)
        all[i] = result->faults[i];
    if (result->fatal)
        result->fatal = all + (result->fatal - result->faults);
    all[result->fault_count++] = *fault;
    result->faults = all;
}

static bool is_known(const struct exec_result *result, const struct fault *fault) {
    for (size_t i = 0; i < result->fault_count; i++)
        if (result->faults[i].kind == fault->kind &&
            result->faults[i].other.instruction->text_line == fault->other.instruction->text_line)
            return true;
    return false;
}

static const struct trace_step *trace_birth(struct explanation *self, uint64_t block,
                                            const struct nan_fault *found, unsigned which) {
    struct exec_trace trace = {.block = block,
                               .lane = found->lanes[which],
                               .arena = &self->result->arena,
                               .op_number = found->op_numbers[which]};
    if (trace.op_number)
        rerun(self, block, &trace, NULL);
    return trace.found;
}

static int compare_sightings(const void *left, const void *right) {
    const struct sighting *a = left, *b = right;
    return (a->block > b->block) - (a->block < b->block);
}

static void explain_nans(struct explanation *self, struct sightings *sightings) {
    bool is_untraced = false;
    qsort(sightings->items, sightings->count, sizeof *sightings->items, compare_sightings);
    if (!is_due(self, sightings->items[0].instruction))
        return;
    for (unsigned i = 0; i < sightings->count; i++) {
        struct sighting sighting = sightings->items[i];
        struct nan_search search = {sighting.instruction, .arena = &self->result->arena};
        rerun(self, sighting.block, NULL, &search);
        is_untraced |= !search.is_repeated;
        for (unsigned k = 0; search.is_repeated && k < search.count; k++) {
            struct fault *fault = &search.found[k].fault;
            if (!search.found[k].remaining || is_known(self->result, fault))
                continue;
            fault->trail = (struct fault_trail){
                trace_birth(self, sighting.block, &search.found[k], 0), true, true};
            fault->number.infinity = trace_birth(self, sighting.block, &search.found[k], 1);
            add_fault(self->result, fault);
        }
    }
    if (is_untraced && !self->result->fault_count)
        give_up_on_nan(self->result);
}

/* ---- Watches ---- */

static void explain_watch(struct explanation *self, struct exec_watch *watch) {
    struct exec_trace trace = {
        .block = watch->block, .lane = watch->lane, .arena = &self->result->arena, .watch = watch};
    uint32_t size = min_u64(watch->size, sizeof watch->bits);
    read_region(self->recall.context, &watch->bits, watch->address, size);
    rerun(self, watch->block, &trace, NULL);
    const struct trace_step *store = trace.found;
    if (!store || trace.is_cut_short || store->at->instruction != watch->writer.instruction)
        return;
    bool is_whole = store->access->address == watch->address && store->access->size == size;
    if (is_whole &&
        (store->operation == TRACE_ATOMIC || !memcmp(&store->value, &watch->bits, size)))
        watch->store = store;
}

void explain_launch(struct exec_run *run, struct exec_result *result) {
    const struct exec_launch *launch = run->launch;
    const struct exec_questions *questions = launch->questions;
    struct sightings *sightings = run->states[OBSERVER_SIGHTINGS];
    bool has_nans = sightings && sightings->count;
    if (launch->explains && (result->fault_count || has_nans || questions)) {
        double seconds = LEAST_SECONDS + SLOWDOWN * (run_clock() - run->started);
        struct explanation self = {run,
                                   result,
                                   {launch->memory, find_region, read_region},
                                   seconds < MOST_SECONDS ? seconds : MOST_SECONDS,
                                   result->fatal && (result->fatal->kind == FAULT_TIMEOUT ||
                                                     result->fatal->kind == FAULT_INTERRUPTED)};
        explain_faults(&self);
        if (has_nans)
            explain_nans(&self, sightings);
        for (size_t i = 0; questions && i < questions->watch_count; i++)
            if (questions->watches[i].write_count)
                explain_watch(&self, &questions->watches[i]);
    }
    NOTIFY_SOME(run->observers, launch_is_explained, run);
}
