#include "checks/launch/captures.h"

#include "base/heap.h"
#include "checks/wording/launches.h"
#include "host/site.h"

enum { MOST_ESCAPES = 8 };

static _Thread_local struct {
    const struct site *site; /* Null outside a capture. */
    struct map arrays;       /* Of the captured launches, by base. */
    struct escape {
        struct launch *launch; /* Retained. */
        bool is_on_default_stream;
    } escapes[MOST_ESCAPES];
    size_t count;
} capture;

static void forget(void) {
    while (capture.count)
        launch_release(capture.escapes[--capture.count].launch);
    map_free(&capture.arrays);
    capture.site = NULL;
}

void captures_begin(struct call *call) {
    forget();
    capture.site = call_site(call);
}

void captures_note_launch(struct launch *launch, CUstream stream, bool is_captured) {
    if (!capture.site)
        return;
    for (size_t i = 0; is_captured && i < launch->pointers.count; i++)
        map_put(&capture.arrays, launch->pointers.items[i].base, &capture);
    if (!is_captured && capture.count < MOST_ESCAPES && !site_is_in_library(launch->site))
        capture.escapes[capture.count++] = (struct escape){
            launch_retain(launch), stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD};
}

/* The address of an argument that the graph's work has too, or 0. A pool's block that was made
 * during the capture belongs to it. */
static uint64_t find_shared_array(const struct launch *launch) {
    for (size_t i = 0; i < launch->pointers.count; i++) {
        uint64_t base = launch->pointers.items[i].base;
        const struct allocation *owner = allocation_or_block_at(base);
        if (map_get(&capture.arrays, base) ||
            (owner && owner->kind == ALLOCATION_BLOCK && owner->meets_capture))
            return base;
    }
    return 0;
}

static void report(const struct escape *escape, bool is_empty) {
    const struct launch *launch = escape->launch;
    uint64_t shared = find_shared_array(launch);
    bool is_sure = is_empty || (shared && escape->is_on_default_stream);
    struct finding *finding =
        launches_begin(launch, FINDING_LAUNCH_CONFIG, is_sure ? FINDING_WARNING : FINDING_HINT);
    finding_title(finding,
                  "%s is launched on %s stream during a capture, so it is not in the graph",
                  launch->kernel->name, escape->is_on_default_stream ? "the default" : "another");
    finding_note(finding, "it ran once, at this line, and will not run when the graph is launched");
    const char *begun = finding_place(finding, "capture", capture.site);
    const char *name = shared ? launch_name_at(launch, shared) : NULL;
    if (is_empty)
        finding_note(finding, "the capture that began at %s ended with an empty graph", begun);
    else if (shared)
        finding_note(finding, "the graph that is captured from %s on works on %s too", begun,
                     name ? name : "one of its arrays");
    else
        finding_note(finding, "the capture began at %s", begun);
    finding_fix(finding, "%s", SPELL_FOR(launch, PHRASE_LAUNCH_IN_CAPTURE));
    finding_key(finding, "capture");
    finding_send(finding);
}

void captures_end(CUgraph graph) {
    size_t nodes = 0;
    if (graph && capture.count && BACKEND(cuGraphGetNodes)(graph, NULL, &nodes) == CUDA_SUCCESS)
        for (size_t i = 0; i < capture.count; i++)
            report(&capture.escapes[i], !nodes);
    forget();
}
