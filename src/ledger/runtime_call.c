#include "ledger/runtime_call.h"

#include "base/map.h"
#include "channel/channel.h"
#include "ledger/ledger.h"

enum { MOST_HELD = 8 };

static _Thread_local struct {
    unsigned depth;
    const char *name;
    bool explained;
    struct finding *held[MOST_HELD];
    size_t held_count;
} current;

static struct map runtime_objects; /* By the address of the interned path. */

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
            channel_send_finding(finding);
        else
            finding_free(finding);
    }
    current.held_count = 0;
    return needs_finding;
}

void runtime_note_object(const struct site *site) {
    ledger_lock();
    if (site->frame_count && site->frames[0].native)
        map_put(&runtime_objects, (uintptr_t)site->frames[0].file, (void *)site);
    ledger_unlock();
}

bool runtime_made_call(const struct site *site) {
    ledger_lock();
    bool known = site->frame_count && map_get(&runtime_objects, (uintptr_t)site->frames[0].file);
    ledger_unlock();
    return known;
}
