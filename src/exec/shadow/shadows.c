/* Makes and retires the cells of each backing, and reads a launch's footprint from them. */
#include "base/heap.h"
#include "base/numbers.h"
#include "exec/shadow/order.h"
#include "exec/shadow/race.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum { TOUCH_UNIT = 16 << 10, HUGE_PLANE = 16 << 20 };

static void free_shadows(struct race_shadow *shadow) {
    while (shadow) {
        struct race_shadow *coarser = shadow->coarser;
        sparse_free(shadow->planes[0], PLANE_COUNT * shadow->plane_size);
        free(shadow);
        shadow = coarser;
    }
}

void race_forget(struct backing *backing) {
    if (backing->race)
        free_shadows(atomic_exchange(&backing->race, NULL));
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
    struct race_shadow *old = backing->race, *shadow = old;
    uint64_t launch = run->launch->memory->launch_count;
    bool is_current = old && old->launch == launch;
    if (is_current && old->cell_log <= cell_log)
        return old;
    if (!old || old->cell_log != cell_log)
        shadow = create_shadow(backing, cell_log);
    if (!shadow) {
        run->races.lost_history = true;
        return NULL;
    }
    if (is_current) {
        inherit(shadow, old, backing->size, object->region ? run->races.floor : 1);
    } else {
        /* Other threads only look at an outdated shadow's launch number, so its planes can go. */
        if (old && old != shadow) {
            sparse_free(old->planes[0], PLANE_COUNT * old->plane_size);
            *old = (struct race_shadow){.coarser = old->coarser};
            shadow->coarser = old;
        }
        for (unsigned plane = 0; plane < PLANE_COUNT; plane++)
            shadow->used[plane] = false;
        shadow->low = UINT64_MAX;
        shadow->high = 0;
        if (object->region)
            VECTOR_PUSH(&run->races.touched, object->region);
    }
    shadow->launch = launch;
    backing->race = shadow;
    return shadow;
}

struct race_shadow *race_shadow_of(struct block *block, const struct exec_object *object,
                                   unsigned size) {
    struct exec_run *run = block->run;
    struct race_shadow *shadow = object->backing->race;
    if (shadow && shadow->launch == run->launch->memory->launch_count &&
        1u << shadow->cell_log <= size)
        return shadow;
    pthread_mutex_lock(&run->lock);
    shadow = prepare_shadow(run, object, __builtin_ctz(size | 8));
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

static bool is_plain(uint32_t stamp, uint32_t floor) {
    return (stamp >= floor) & !(stamp & STAMP_STRONG);
}

/* The first cell from `cell` on that was, or was not, plainly accessed in this launch. */
static uint64_t find_cell(const uint32_t *stamps, uint64_t cell, uint64_t end, uint32_t floor,
                          bool accessed) {
    enum { STRIDE = 64 };
    for (; cell + STRIDE <= end && is_plain(stamps[cell], floor) != accessed; cell += STRIDE) {
        uint32_t count = 0;
        for (unsigned i = 0; i < STRIDE; i++)
            count += is_plain(stamps[cell + i], floor);
        if (count != (accessed ? 0 : STRIDE))
            break;
    }
    while (cell < end && is_plain(stamps[cell], floor) != accessed)
        cell++;
    return cell;
}

static void add_spans(struct exec_run *run, const struct exec_region *region,
                      enum race_plane plane) {
    const struct race_shadow *shadow = region->backing.race;
    if (!shadow || !shadow->used[plane])
        return;
    unsigned log = shadow->cell_log;
    uint64_t cell = shadow->low >> log, end = min_u64(shadow->high, region->backing.size) >> log;
    for (size_t earlier = run->races.footprint.count;;) {
        uint64_t first = find_cell(shadow->planes[plane], cell, end, run->races.floor, true);
        cell = find_cell(shadow->planes[plane], first, end, run->races.floor, false);
        if (cell <= first)
            return;
        struct span next = span_of(region->node.start + (first << log), (cell - first) << log,
                                   plane == PLANE_WRITE);
        struct span *last =
            run->races.footprint.count > earlier ? &VECTOR_LAST(&run->races.footprint) : NULL;
        if (last && last->size == next.size && last->count == 1)
            last->stride = next.address - last->address;
        if (last && last->size == next.size &&
            last->address + last->count * last->stride == next.address)
            last->count++;
        else
            VECTOR_PUSH(&run->races.footprint, next);
    }
}

void race_retire_shadows(struct exec_run *run) {
    for (size_t i = 0; i < run->races.touched.count; i++) {
        const struct exec_region *region = run->races.touched.items[i];
        struct race_shadow *shadow = region->backing.race;
        if (run->launch->wants_footprint) {
            add_spans(run, region, PLANE_WRITE);
            add_spans(run, region, PLANE_READ);
        }
        free_shadows(shadow->coarser);
        shadow->coarser = NULL;
    }
    VECTOR_FREE(&run->races.touched);
    order_forget_releases(run);
}
