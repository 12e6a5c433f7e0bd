/* Makes and retires the cells of each backing. */
#include "base/heap.h"
#include "base/numbers.h"
#include "exec/checks/race/race.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum { TOUCH_UNIT = 16 << 10, HUGE_PLANE = 16 << 20 };

void race_free_shadow(void *newest) {
    for (struct race_shadow *shadow = newest; shadow;) {
        struct race_shadow *coarser = shadow->coarser;
        sparse_free(shadow->planes[0], PLANE_COUNT * shadow->plane_size);
        free(shadow);
        shadow = coarser;
    }
}

static struct race_shadow *create_shadow(const struct backing *backing, unsigned cell_log) {
    size_t cells = round_up((backing->size >> cell_log) + 1, 16);
    uint32_t *stamps = sparse_allocate(PLANE_COUNT * cells * sizeof *stamps);
    if (!stamps)
        return NULL;
    struct race_shadow *shadow = HEAP_NEW(struct race_shadow);
    shadow->plane_size = cells * sizeof *stamps;
    shadow->cell_log = cell_log;
    shadow->low = UINT64_MAX;
    for (unsigned plane = 0; plane < PLANE_COUNT; plane++)
        shadow->planes[plane] = stamps + plane * cells;
    if (shadow->plane_size >= HUGE_PLANE)
        madvise(stamps, PLANE_COUNT * shadow->plane_size, MADV_HUGEPAGE);
    return shadow;
}

static void inherit(struct race_shadow *fine, struct race_shadow *coarse, uint64_t size,
                    uint32_t floor) {
    fine->coarser = coarse;
    fine->has_weak_writes = coarse->has_weak_writes;
    fine->low = coarse->low;
    fine->high = coarse->high;
    for (unsigned plane = 0; plane < PLANE_COUNT; plane++) {
        fine->used[plane] = coarse->used[plane];
        for (uint64_t at = fine->low; fine->used[plane] && at < min_u64(fine->high, size);
             at += 1u << fine->cell_log) {
            uint32_t stamp = coarse->planes[plane][at >> coarse->cell_log];
            if (stamp >= floor)
                fine->planes[plane][at >> fine->cell_log] = stamp;
        }
    }
}

static struct race_shadow *prepare_shadow(struct exec_run *run, const struct exec_object *object,
                                          unsigned cell_log) {
    struct backing *backing = object->backing;
    struct race_shadow *old = backing->shadows[OBSERVER_RACE], *shadow = old;
    uint64_t launch = run->number, era = race_run_of(run)->memory->era;
    bool is_current = old && old->launch == launch;
    if (is_current && old->cell_log <= cell_log)
        return old;
    if (!old || old->cell_log != cell_log || old->era != era)
        shadow = create_shadow(backing, cell_log);
    if (!shadow) {
        static const struct exec_give_up no_room = {
            "race", "the host had no memory for the shadow of an array"};
        run_give_up(run, &no_room);
        return NULL;
    }
    if (is_current) {
        inherit(shadow, old, backing->size, object->region ? race_run_of(run)->floor : 1);
    } else {
        /* Other threads only look at an outdated shadow's launch number, so its planes can go. */
        if (old && old != shadow) {
            sparse_free(old->planes[0], PLANE_COUNT * old->plane_size);
            *old = (struct race_shadow){.coarser = old->coarser};
            shadow->coarser = old;
        }
        for (unsigned plane = 0; plane < PLANE_COUNT; plane++)
            shadow->used[plane] = false;
        shadow->has_weak_writes = false;
        shadow->low = UINT64_MAX;
        shadow->high = 0;
        if (object->region)
            VECTOR_PUSH(&race_run_of(run)->touched, object->region);
    }
    shadow->era = era;
    shadow->launch = launch;
    backing->shadows[OBSERVER_RACE] = shadow;
    return shadow;
}

struct race_shadow *race_shadow_prepare(struct block *block, const struct exec_object *object,
                                        unsigned size) {
    struct exec_run *run = block->run;
    pthread_mutex_lock(&run->lock);
    struct race_shadow *shadow = prepare_shadow(run, object, __builtin_ctz(size | 8));
    pthread_mutex_unlock(&run->lock);
    return shadow;
}

void race_shadow_touch(struct race_shadow *shadow, uint64_t low, uint64_t high) {
    /* The range grows by an eighth at least, since all threads share it. */
    for (uint64_t old = shadow->low; low < old;)
        if (atomic_compare_exchange_weak(&shadow->low, &old, low / TOUCH_UNIT * TOUCH_UNIT))
            break;
    for (uint64_t old = shadow->high; high > old;)
        if (atomic_compare_exchange_weak(&shadow->high, &old,
                                         round_up(high + (high - shadow->low) / 8, TOUCH_UNIT)))
            break;
}

void race_retire_shadows(struct exec_run *run) {
    struct race_run *races = race_run_of(run);
    for (size_t i = 0; i < races->touched.count; i++) {
        struct race_shadow *shadow = races->touched.items[i]->backing.shadows[OBSERVER_RACE];
        race_free_shadow(shadow->coarser);
        shadow->coarser = NULL;
    }
    VECTOR_FREE(&races->touched);
}
