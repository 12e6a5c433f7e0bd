/* Naming the limit of the host's that has refused memory which a card would have given. */
#include "vgpu/memory/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

static const struct {
    int resource;
    const char *feature, *command;
} limits[] = {
    {RLIMIT_AS, "this much memory under the host's limit on address space", "ulimit -v"},
    {RLIMIT_DATA, "this much memory under the host's limit on data", "ulimit -d"},
};

/* A shared mapping never merges with its neighbours. */
static bool can_map_a_page(void) {
    void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return page != MAP_FAILED && munmap(page, 1) == 0;
}

static void report(uint64_t size) {
    char detail[200];
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct rlimit limit;
        if (getrlimit(limits[i].resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
            continue;
        snprintf(detail, sizeof detail,
                 "make room for %" PRIu64
                 " more bytes: device memory is host memory here, and `%s` is %" PRIu64 " KiB",
                 size, limits[i].command, (uint64_t)limit.rlim_cur >> 10);
        vgpu_lacks(VGPU_LACKS_ROOM, limits[i].feature, detail);
        return;
    }
    if (!can_map_a_page())
        vgpu_lacks(VGPU_LACKS_ROOM, "more mappings than the host allows",
                   "raise vm.max_map_count with sysctl");
    else
        vgpu_lacks(
            VGPU_LACKS_ROOM, "more memory than the host will map",
            "set vm.overcommit_memory to 0 or 1, or allocate less: the virtual GPU has 24 TiB of "
            "addresses, and takes at least 4 MiB of them for an allocation");
}

CUresult vgpu_host_refuses(uint64_t size) {
    report(size);
    return CUDA_ERROR_OUT_OF_MEMORY;
}
