#include "checks/launch/captures.h"

#include "base/heap.h"
#include "checks/library/operands.h"
#include "checks/wording/launches.h"
#include "host/site.h"

enum { MOST_ESCAPES = 8 };

static _Thread_local struct {
    const struct site *site; /* Null outside a capture. */
    struct map arrays;       /* Of the captured launches, by base. */
    struct escape {
        struct launch *launch; /* One of these two, retained. */
        struct library_work *library;
        bool is_on_default_stream;
    } escapes[MOST_ESCAPES];
    size_t count;
} capture;

static void forget(void) {
    while (capture.count) {
        struct escape *escape = &capture.escapes[--capture.count];
        if (escape->launch)
            launch_release(escape->launch);
        library_work_release(escape->library);
    }
    map_free(&capture.arrays);
    capture.site = NULL;
}

void captures_begin(struct call *call) {
    forget();
    capture.site = call_site(call);
}

static bool is_default(CUstream stream) {
    return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

void captures_note_launch(struct launch *launch, CUstream stream, bool is_captured) {
    if (!capture.site)
        return;
    for (size_t i = 0; is_captured && i < launch->pointers.count; i++)
        map_put(&capture.arrays, launch->pointers.items[i].base, &capture);
    if (!is_captured && capture.count < MOST_ESCAPES && !site_is_in_library(launch->site))
        capture.escapes[capture.count++] =
            (struct escape){launch_retain(launch), NULL, is_default(stream)};
}

static uint64_t base_of(const struct library_operand *operand) {
    const struct allocation *owner = allocation_or_block_at(operand->address);
    return owner && !operand->is_on_host ? owner->node.start : 0;
}

void captures_note_library(struct library_work *library, bool is_captured) {
    if (!capture.site)
        return;
    for (uint32_t i = 0; is_captured && i < library->operand_count; i++)
        if (base_of(&library->operands[i]))
            map_put(&capture.arrays, base_of(&library->operands[i]), &capture);
    if (!is_captured && capture.count < MOST_ESCAPES)
        capture.escapes[capture.count++] =
            (struct escape){NULL, library_work_retain(library), is_default(library->stream)};
}

/* Whether the graph's work has the array too. A pool's block that was made during the capture
 * belongs to it. */
static bool is_shared(uint64_t base) {
    const struct allocation *owner = allocation_or_block_at(base);
    return map_get(&capture.arrays, base) ||
           (owner && owner->kind == ALLOCATION_BLOCK && owner->meets_capture);
}

/* The name of such an argument, or null. */
static const char *find_shared_array(const struct escape *escape) {
    const struct launch *launch = escape->launch;
    for (size_t i = 0; launch && i < launch->pointers.count; i++)
        if (is_shared(launch->pointers.items[i].base)) {
            const char *name = launch_name_at(launch, launch->pointers.items[i].base);
            return name ? name : "one of its arrays";
        }
    for (uint32_t i = 0; !launch && i < escape->library->operand_count; i++) {
        const struct library_operand *operand = &escape->library->operands[i];
        if (base_of(operand) && is_shared(base_of(operand)))
            return operand->name;
    }
    return NULL;
}

static void report(const struct escape *escape, bool is_empty) {
    const struct launch *launch = escape->launch;
    const char *shared = find_shared_array(escape);
    bool is_sure = is_empty || (shared && escape->is_on_default_stream);
    struct finding *finding =
        launch ? launches_begin(launch, FINDING_LAUNCH_CONFIG, FINDING_HINT)
               : library_finding(escape->library, FINDING_LAUNCH_CONFIG, "capture");
    finding->severity = is_sure ? FINDING_WARNING : FINDING_HINT;
    finding_title(finding,
                  "%s is launched on %s stream during a capture, so it is not in the graph",
                  finding->kernel, escape->is_on_default_stream ? "the default" : "another");
    finding_note(finding, "it ran once, at this line, and will not run when the graph is launched");
    const char *begun = finding_place(finding, "capture", capture.site);
    if (is_empty)
        finding_note(finding, "the capture that began at %s ended with an empty graph", begun);
    else if (shared)
        finding_note(finding, "the graph that is captured from %s on works on %s too", begun,
                     shared);
    else
        finding_note(finding, "the capture began at %s", begun);
    if (launch)
        finding_fix(finding, "%s", SPELL_FOR(launch, PHRASE_LAUNCH_IN_CAPTURE));
    else
        finding_fix(finding, "pass the capturing stream to %s",
                    escape->library->stream_call ? escape->library->stream_call : "this call");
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
