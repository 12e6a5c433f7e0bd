#include "vgpu/memory/slab.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "vgpu/memory/space.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SMALLEST_SLAB ((uint64_t)64 << 20)

struct slab {
    enum slab_use use;
    struct address_range range; /* In the space. */
    char *pages;
    uint64_t size, used;
    uint64_t references; /* Its shares, and one more while it is current. */
};

static struct slab *current[SLAB_USE_COUNT];

static char *map_in_space(struct slab *slab) {
    if (!vgpu_space_take(&slab->range, slab->size, 0))
        return NULL;
    char *pages = vgpu_space_open(slab->range.address, slab->size);
    if (pages)
        madvise(pages, slab->size, MADV_NOHUGEPAGE);
    else
        vgpu_space_release(&slab->range);
    return pages;
}

static char *map_shared(const struct slab *slab) {
    char *pages = mmap(NULL, slab->size, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static void release(struct slab *slab) {
    if (--slab->references)
        return;
    if (slab->use == SLAB_IN_SPACE) {
        vgpu_space_close(slab->range.address, slab->size);
        vgpu_space_release(&slab->range);
    } else {
        munmap(slab->pages, slab->size);
    }
    free(slab);
}

static bool start_slab(enum slab_use use, uint64_t size) {
    struct slab *slab = HEAP_NEW(struct slab);
    *slab = (struct slab){.use = use, .size = max_u64(size, SMALLEST_SLAB), .references = 1};
    slab->pages = use == SLAB_IN_SPACE ? map_in_space(slab) : map_shared(slab);
    if (!slab->pages) {
        free(slab);
        return false;
    }
    if (current[use])
        release(current[use]);
    current[use] = slab;
    return true;
}

bool vgpu_slab_take(enum slab_use use, uint64_t size, struct slab_share *share) {
    size = round_up(size, (uint64_t)getpagesize());
    uint64_t taken = use == SLAB_IN_SPACE ? 2 * size : size;
    if ((!current[use] || taken > current[use]->size - current[use]->used) &&
        !start_slab(use, taken))
        return false;
    struct slab *slab = current[use];
    *share = (struct slab_share){slab, slab->pages + slab->used, size};
    slab->used += taken;
    slab->references++;
    return true;
}

void vgpu_slab_release(const struct slab_share *share) {
    madvise(share->pages, share->size,
            share->slab->use == SLAB_SHARED ? MADV_REMOVE : MADV_DONTNEED);
    release(share->slab);
}
