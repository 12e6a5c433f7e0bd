#include "ledger/runtime_call.h"

#include "base/heap.h"
#include "ledger/cause.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MOST_HELD = 8 };

static _Thread_local struct {
    unsigned depth;
    const char *name;
    bool explained;
    int cancel_state;
    struct finding *held[MOST_HELD];
    size_t held_count;
} current;

/* The interned paths of the objects that hold NVIDIA's runtime. It is read at every launch. */
static _Atomic(struct runtime_holder {
    const char *path;
    struct runtime_holder *next;
} *) holders;

const char *runtime_call_name(void) {
    return current.depth ? current.name : NULL;
}

bool runtime_call_hold(struct finding *finding) {
    if (!current.depth || current.held_count == MOST_HELD)
        return false;
    current.held[current.held_count++] = finding;
    return true;
}

void runtime_call_explained(void) {
    current.explained = true;
}

void runtime_call_enter(const char *name) {
    if (current.depth++)
        return;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &current.cancel_state);
    current.name = name;
    current.explained = false;
}

bool runtime_call_leave(int error, const char *error_name) {
    if (!current.depth || --current.depth)
        return false;
    bool needs_finding = error && error_name && !current.held_count && !current.explained;
    for (size_t i = 0; i < current.held_count; i++) {
        struct finding *finding = current.held[i];
        if (error && error_name)
            finding_note(finding, "the program saw %s from %s", error_name, current.name);
        if (error)
            finding_send(finding);
        else
            finding_discard(finding);
    }
    current.held_count = 0;
    pthread_setcancelstate(current.cancel_state, NULL);
    return needs_finding;
}

void runtime_note_object(const struct site *site) {
    if (!site->frame_count || !site->frames[0].native || runtime_made_call(site))
        return;
    struct runtime_holder *holder = HEAP_NEW(struct runtime_holder);
    *holder = (struct runtime_holder){site->frames[0].file, holders};
    while (!atomic_compare_exchange_weak(&holders, &holder->next, holder))
        continue;
}

bool runtime_made_call(const struct site *site) {
    const struct runtime_holder *holder = site->frame_count ? holders : NULL;
    while (holder && holder->path != site->frames[0].file)
        holder = holder->next;
    return holder != NULL;
}
