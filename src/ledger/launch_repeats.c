#include "ledger/launch_repeats.h"

#include "base/heap.h"
#include "ledger/launch_parts.h"

#include <string.h>

/* Launches that never come again leave only their `seen`, and so push out none that do. */
struct launch_shelf {
    struct launch *_Atomic launch;
    _Atomic uint32_t kept, seen; /* The high halves of two requests' hashes. */
};

static struct launch_shelf launch_shelves[2048];
static struct launch in_use; /* Stands on a shelf that a thread has taken. */

static void drop(struct launch *launch) {
    if (launch->checked_parameters) {
        free((void *)launch->checked_parameters);
        launch->checked_parameters = NULL;
    }
    launch_release(launch);
}

static bool has_note(const struct launch *launch, struct launch_note note) {
    const struct launch_note *own = &launch->note;
    if (own->flags != note.flags || own->word_count != note.word_count)
        return false;
    return own->words && note.words
               ? !memcmp(own->words, note.words, note.word_count * sizeof *note.words)
               : own->words == note.words;
}

static bool has_dimensions(const struct launch *launch, const struct launch_request *request) {
    return !memcmp(launch->grid, request->grid, sizeof launch->grid) &&
           !memcmp(launch->block, request->block, sizeof launch->block) &&
           !memcmp(launch->cluster, request->cluster, sizeof launch->cluster) &&
           launch->dynamic_shared_size == request->dynamic_shared_size &&
           launch->cooperative == request->cooperative &&
           launch->may_overlap == request->may_overlap;
}

/* A pool hands out the same blocks at each step of a loop. */
static bool is_still_valid(struct launch *launch) {
    return launch->valid_for_version == allocation_version() ||
           (!launch->depends_on_others && launch_confirm_pointers(launch));
}

static struct launch_shelf *find_shelf(uint64_t hash) {
    struct launch_shelf *shelf = &launch_shelves[hash % COUNT_OF(launch_shelves)];
    uint32_t tag = (uint32_t)(hash >> 32);
    if (shelf->kept == tag)
        return shelf;
    bool was_seen = shelf->seen == tag;
    atomic_store_explicit(was_seen ? &shelf->kept : &shelf->seen, tag, memory_order_relaxed);
    return was_seen ? shelf : NULL;
}

struct launch *launch_recall(const struct launch_request *request, const struct kernel *kernel,
                             const struct context *context, const struct site *site,
                             struct launch_note note, struct launch_shelf **shelf) {
    uint64_t hash = hash_step((uintptr_t)kernel + (uintptr_t)context + request->dynamic_shared_size,
                              (uintptr_t)site << 16);
    hash = hash_step(hash, launch_volume(request->grid) << 16 | request->block[0]);
    bool is_hashed = request->form != LAUNCH_OTHER && !note.holds_buffers &&
                     launch_hash_arguments(&hash, request, kernel, &note);
    *shelf = is_hashed ? find_shelf(hash) : NULL;
    struct launch *launch = *shelf ? atomic_exchange(&(*shelf)->launch, &in_use) : NULL;
    if (launch == &in_use)
        *shelf = NULL;
    if (!*shelf || !launch)
        return NULL;
    if (launch->kernel == kernel && launch->context == context && launch->site == site &&
        has_dimensions(launch, request) && has_note(launch, note) &&
        launch_has_arguments_of(launch, request) && is_still_valid(launch)) {
        launch->is_repeat = true;
        return launch;
    }
    drop(launch);
    return NULL;
}

void launch_keep(struct launch *launch, struct launch_shelf *shelf) {
    bool is_kept = shelf && launch->valid_for_version;
    if (shelf)
        atomic_store_explicit(&shelf->launch, is_kept ? launch : NULL, memory_order_release);
    if (!is_kept)
        drop(launch);
}
