#include "checks/kernel/held_nans.h"

#include "base/heap.h"
#include "host/lock.h"
#include "host/site.h"

#include <string.h>

enum { MOST_HELD = 32, MOST_CARRIERS = 32, PATIENCE_LAUNCHES = 1000 };

/* Parts of the names of the kernels for where, nan_to_num, nansum and the like, fmax and fmin, and
 * indexing by a mask, and fills. */
static const char *const masking_names[] = {"where", "_nan", "_fmax", "_fmin", "mask", "_fill"};

struct held_nan {
    struct finding *finding;
    const struct kernel *kernel;
    uint64_t line;                    /* A hash of the user's frames. */
    uint64_t carriers[MOST_CARRIERS]; /* The serials of the latest arrays that may have it. */
    unsigned carrier_count, age;
};

/* Under LOCK_NUMBERS. */
static struct held_nan held[MOST_HELD];
static atomic_size_t held_count;

static uint64_t serial_at(uint64_t address) {
    const struct allocation *allocation = allocation_or_block_at(address);
    return allocation ? allocation->serial : 0;
}

static bool carries(const struct held_nan *nan, uint64_t serial) {
    for (unsigned i = 0; serial && i < MOST_CARRIERS; i++)
        if (nan->carriers[i] == serial)
            return true;
    return false;
}

static void add_carrier(struct held_nan *nan, uint64_t serial) {
    if (serial && !carries(nan, serial))
        nan->carriers[nan->carrier_count++ % MOST_CARRIERS] = serial;
}

void held_nans_add(struct finding *finding, const struct launch *launch, uint64_t address) {
    uint64_t serial = serial_at(address), line = launch->site ? site_user_hash(launch->site) : 0;
    lock_take(LOCK_NUMBERS);
    size_t at = 0;
    while (at < held_count && (held[at].kernel != launch->kernel || held[at].line != line))
        at++;
    bool is_repeat = at < held_count;
    if (!is_repeat && at < MOST_HELD)
        held[held_count++] = (struct held_nan){finding, launch->kernel, .line = line};
    if (at < MOST_HELD)
        add_carrier(&held[at], serial);
    lock_release(LOCK_NUMBERS);
    if (is_repeat)
        finding_free(finding);
    else if (at == MOST_HELD)
        finding_send(finding);
}

static bool masks(const struct launch *launch) {
    for (size_t i = 0; i < COUNT_OF(masking_names); i++)
        if (strstr(launch->kernel->name, masking_names[i]))
            return true;
    return false;
}

/* Which of its arrays a launch writes is not known here, so all may have the NaN afterwards. */
static bool passes_through(struct held_nan *nan, const uint64_t *serials, size_t count) {
    bool is_given = false;
    for (size_t i = 0; i < count; i++)
        is_given |= carries(nan, serials[i]);
    for (size_t i = 0; is_given && i < count; i++)
        add_carrier(nan, serials[i]);
    return is_given;
}

/* What a launch or a fill does. */
struct array_use {
    const struct kernel *kernel; /* Null for a fill. */
    uint64_t serials[MOST_CARRIERS];
    size_t count;
    bool masks;
};

/* With no use, all are due. */
static void send_due(const struct array_use *use) {
    size_t kept = 0, due_count = 0;
    struct finding *due[MOST_HELD];
    lock_take(LOCK_NUMBERS);
    for (struct held_nan *nan = held; nan < held + held_count; nan++) {
        bool is_masked = use && passes_through(nan, use->serials, use->count) &&
                         use->kernel != nan->kernel && use->masks;
        if (is_masked)
            nan->finding->severity = FINDING_HINT;
        if (is_masked || !use || ++nan->age > PATIENCE_LAUNCHES)
            due[due_count++] = nan->finding;
        else
            held[kept++] = *nan;
    }
    held_count = kept;
    lock_release(LOCK_NUMBERS);
    for (size_t i = 0; i < due_count; i++)
        finding_send(due[i]);
}

void held_nans_note_launch(const struct launch *launch) {
    if (!held_count)
        return;
    struct array_use use = {launch->kernel, .masks = masks(launch)};
    for (; use.count < launch->pointers.count && use.count < MOST_CARRIERS; use.count++)
        use.serials[use.count] = serial_at(launch->pointers.items[use.count].base);
    send_due(&use);
}

void held_nans_note_fill(uint64_t address) {
    if (held_count)
        send_due(&(struct array_use){.serials = {serial_at(address)}, .count = 1, .masks = true});
}

void held_nans_settle(void) {
    if (held_count)
        send_due(NULL);
}
