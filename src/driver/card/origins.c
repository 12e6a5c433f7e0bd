#include "driver/card/origins.h"

#include "base/heap.h"
#include "host/site.h"

enum { YOUNG_LAUNCHES = 16 };

static struct map origins;
static struct arena origin_memory;

/* One that is no longer young is mostly found in a single cache line. */
void origins_find(struct launch_mark *mark) {
    static struct grown_origin {
        uint64_t key;
        struct launch_origin *origin;
    } grown_origins[1024];
    uint64_t key = hash_step((uintptr_t)mark->kernel, (uintptr_t)mark->site << 16);
    struct grown_origin *grown = &grown_origins[key % COUNT_OF(grown_origins)];
    if (grown->key == key) {
        mark->origin = grown->origin;
        return;
    }
    struct launch_origin *origin = map_get(&origins, key);
    if (!origin)
        map_put(&origins, key, origin = ARENA_NEW(&origin_memory, struct launch_origin));
    mark->origin = origin;
    mark->is_young = origin->launch_count < YOUNG_LAUNCHES;
    origin->launch_count += mark->is_young;
    if (!mark->is_young)
        *grown = (struct grown_origin){key, origin};
}

void origins_note_callers(const struct launch_mark *mark) {
    if (mark->kernel && (mark->kernel->is_stock || site_framework(mark->site) == CUWHY_PYTORCH))
        mark->origin->callers = callers_add(mark->origin->callers);
}
