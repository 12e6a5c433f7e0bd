/* Mistakes that a framework catches by itself, with an exception that does not say why. */
#include "base/text.h"
#include "host/site.h"
#include "ledger/adapter.h"
#include "ledger/cause.h"

#include <inttypes.h>

const void *cuwhy_site(void) {
    return site_in_python();
}

void cuwhy_refused_exit(const void *site) {
    struct finding *finding = finding_create(FINDING_CONTEXT, FINDING_ERROR);
    finding_place(finding, "push", site);
    finding_title(finding, "this line makes a context current, and nothing pops it");
    finding_note(finding,
                 "PyCUDA aborts the process when a thread ends with a context on its stack");
    finding_fix(finding, "call the context's pop() in the same thread, in a finally block");
    finding_send(finding);
}

static struct finding *begin_refused_launch(const char *kernel) {
    struct finding *finding = finding_create(FINDING_LAUNCH_CONFIG, FINDING_ERROR);
    finding->kernel = arena_string(&finding->arena, kernel);
    finding_place(finding, "launch", site_in_python());
    return finding;
}

void cuwhy_refused_empty_launch(const char *kernel, const int64_t extents[6]) {
    unsigned at = 0;
    while (at < 5 && extents[at] > 0)
        at++;
    bool is_grid = at < 3;
    struct finding *finding = begin_refused_launch(kernel);
    finding_title(finding, "%s is launched with %" PRId64 " %s along %c, and needs at least 1",
                  kernel, extents[at], is_grid ? "blocks" : "threads a block", "xyz"[at % 3]);
    finding_note(finding, "the kernel never ran");
    finding_fix(
        finding, "%s",
        is_grid ? "round up, as in (n + threads - 1) // threads, and skip the launch when n is 0"
                : "give the block at least 1 thread along each axis, or skip the launch");
    finding_send(finding);
}

void cuwhy_refused_cooperative_grid(const char *kernel, uint64_t blocks, uint64_t limit) {
    struct finding *finding = begin_refused_launch(kernel);
    finding_title(finding,
                  "%s is a cooperative launch of %" PRIu64 " blocks, but only %" PRIu64
                  " fit on the card at once",
                  kernel, blocks, limit);
    finding_note(finding, "a grid sync needs every block to be resident; the kernel never ran");
    finding_fix(finding,
                "launch at most %" PRIu64
                " blocks of this size, and have each thread loop over the rest",
                limit);
    finding_send(finding);
}

void cuwhy_kernel_raised(const char *kernel, const char *type, const char *message,
                         const char *file, uint32_t line, const uint32_t where[6]) {
    /* A program may have its kernel raise on purpose, and catch the exception. */
    struct finding *finding = finding_create(
        string_equals(type, "IndexError") ? FINDING_OUT_OF_BOUNDS : FINDING_DEVICE_ASSERT,
        FINDING_ERROR_IF_PROGRAM_FAILS);
    finding->kernel = arena_string(&finding->arena, kernel);
    if (file)
        finding_place(finding, "raise",
                      &(struct site){
                          &(struct site_frame){.file = file, .function = kernel, .line = line}, 1});
    const char *launch = finding_place(finding, "launch", site_in_python());
    finding_key(finding, "%s", type);
    finding_title(finding, "%s raises %s%s%s", kernel, type, *message ? ": " : "", message);
    finding_note(finding,
                 "Numba recorded thread (%u, %u, %u) of block (%u, %u, %u); launched at %s",
                 where[0], where[1], where[2], where[3], where[4], where[5], launch);
    if (!file && string_equals(type, "IndexError"))
        finding_fix(finding,
                    "run it without debug=True, and cuwhy names the line, the array and the index");
    else
        finding_fix(finding, "check the values that this thread works on; without debug=True the "
                             "kernel does not report this");
    finding_send(finding);
}
