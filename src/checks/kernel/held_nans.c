#include "checks/kernel/held_nans.h"

#include "base/heap.h"
#include "channel/deposits.h"
#include "host/lock.h"
#include "host/site.h"

#include <string.h>

enum { MOST_HELD = 32, MOST_CARRIERS = 32, PATIENCE_LAUNCHES = 1000 };

/* Parts of the names of the kernels for where, nan_to_num, nansum and the like, fmax and fmin, and
 * indexing by a mask, and fills. */
static const char *const masking_names[] = {"where", "_nan", "_fmax", "_fmin", "mask", "_fill"};

/* The bits of a NaN that arithmetic gives. The type of what is copied is not known, and the second
 * is common in other types, so it counts only in arrays that a kernel for 16 bits may have written.
 */
enum nan_pattern { PATTERN_WIDE = 1, PATTERN_FLOAT16 = 2 };

/* A line whose kernel has made a NaN. */
struct held_nan {
    const struct kernel *kernel;
    uint64_t line;                    /* A hash of the user's frames. */
    struct finding *finding;          /* Null once it has been sent. */
    uint64_t carriers[MOST_CARRIERS]; /* The serials of the latest arrays that may have it. */
    unsigned carrier_count, age;
    uint64_t number;   /* Later ones have a higher one. */
    unsigned patterns; /* Those that it may have in them. */
    bool may_be_used;
    bool was_hint; /* The line's NaN was harmless the last time. */
};

/* Under LOCK_NUMBERS. */
static struct held_nan held[MOST_HELD];
static atomic_size_t held_count;
static uint64_t last_number;

/* What a launch, a copy or a fill does. */
struct array_use {
    enum { USE_COMPUTES, USE_MASKS, USE_CONVERTS, USE_FETCHES, USE_NO_MORE } kind;
    const struct kernel *kernel; /* Or null. */
    uint64_t serials[MOST_CARRIERS];
    size_t count;
    bool is_unseen;    /* The bytes that are fetched cannot be looked at, */
    unsigned patterns; /* or have these. */
    bool is_traced;    /* They may have one of the NaNs that are held. */
};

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

static void add_carrier(struct held_nan *nan, uint64_t serial, const struct kernel *kernel) {
    if (serial && !carries(nan, serial))
        nan->carriers[nan->carrier_count++ % MOST_CARRIERS] = serial;
    nan->patterns |=
        PATTERN_WIDE | (kernel && strstr(kernel->name, "float16") ? PATTERN_FLOAT16 : 0);
}

/* The line's own place, else the free one that has been so for longest, else null. */
static struct held_nan *find_place(const struct kernel *kernel, uint64_t line) {
    struct held_nan *oldest = NULL;
    for (struct held_nan *nan = held; nan < held + MOST_HELD; nan++) {
        if (nan->kernel == kernel && nan->line == line)
            return nan;
        if (!nan->finding && (!oldest || nan->number < oldest->number))
            oldest = nan;
    }
    if (oldest)
        oldest->was_hint = false;
    return oldest;
}

/* A line that has given a hint already needs no copy. */
static void deposit(deposit_messages *deposits, const struct held_nan *nan) {
    if (!nan->was_hint)
        deposits_prepare(deposits, nan, nan->finding);
}

void held_nans_add(struct finding *finding, const struct launch *launch, uint64_t address) {
    uint64_t serial = serial_at(address), line = launch->site ? site_user_hash(launch->site) : 0;
    deposit_messages deposits = {0};
    lock_take(LOCK_NUMBERS);
    struct held_nan *nan = find_place(launch->kernel, line);
    bool is_repeat = nan && nan->finding;
    if (nan && !is_repeat) {
        *nan = (struct held_nan){launch->kernel, line, finding, .number = ++last_number,
                                 .was_hint = nan->was_hint};
        held_count++;
        deposit(&deposits, nan);
    }
    if (nan)
        add_carrier(nan, serial, launch->kernel);
    lock_release(LOCK_NUMBERS);
    deposits_send(&deposits);
    if (is_repeat)
        finding_free(finding);
    else if (!nan)
        finding_send(finding);
}

/* Which of its arrays a launch writes is not known here, so all may have the NaN afterwards. */
static bool passes_through(struct held_nan *nan, const struct array_use *use) {
    bool is_given = false;
    for (size_t i = 0; i < use->count; i++)
        is_given |= carries(nan, use->serials[i]);
    for (size_t i = 0; is_given && i < use->count; i++)
        add_carrier(nan, use->serials[i], use->kernel);
    return is_given;
}

/* Sets the severity that the finding has by now, and says whether that is final. A library's call
 * is not followed, so a fetched NaN of unknown origin may be this one. */
static bool judge(struct held_nan *nan, const struct array_use *use) {
    bool is_given = passes_through(nan, use);
    bool is_masked = is_given && use->kind == USE_MASKS && use->kernel != nan->kernel;
    bool is_seen = use->patterns & (is_given ? nan->patterns : use->is_traced ? 0 : PATTERN_WIDE);
    nan->may_be_used |= is_seen || (is_given && (use->is_unseen || use->kind == USE_CONVERTS));
    if (nan->may_be_used && !is_masked)
        nan->finding->severity = FINDING_WARNING;
    else if (is_masked || (is_given && use->kind == USE_FETCHES))
        nan->finding->severity = FINDING_HINT;
    nan->age += use->kernel != NULL;
    return is_masked || use->kind == USE_NO_MORE || nan->age > PATIENCE_LAUNCHES;
}

static int earliest_first(const void *a, const void *b) {
    uint64_t first = (*(struct held_nan *const *)a)->number;
    uint64_t second = (*(struct held_nan *const *)b)->number;
    return (first > second) - (first < second);
}

static void send_due(struct array_use *use) {
    struct held_nan *waiting[MOST_HELD];
    struct finding *due[MOST_HELD];
    size_t waiting_count = 0, due_count = 0;
    deposit_messages deposits = {0};
    lock_take(LOCK_NUMBERS);
    for (struct held_nan *nan = held; nan < held + MOST_HELD; nan++)
        if (nan->finding)
            waiting[waiting_count++] = nan;
    for (size_t i = 0; i < waiting_count; i++)
        use->is_traced |= carries(waiting[i], use->serials[0]);
    qsort((void *)waiting, waiting_count, sizeof *waiting, earliest_first);
    for (size_t i = 0; i < waiting_count; i++) {
        struct held_nan *nan = waiting[i];
        enum finding_severity before = nan->finding->severity;
        if (judge(nan, use)) {
            due[due_count++] = nan->finding;
            nan->finding = NULL;
            deposit(&deposits, nan);
            nan->was_hint = due[due_count - 1]->severity == FINDING_HINT;
        } else if (nan->finding->severity != before || (nan->was_hint && nan->may_be_used)) {
            nan->was_hint = false;
            deposit(&deposits, nan);
        }
    }
    held_count -= due_count;
    lock_release(LOCK_NUMBERS);
    for (size_t i = 0; i < due_count; i++)
        finding_send(due[i]);
    deposits_send(&deposits);
}

static bool masks(const char *kernel) {
    for (size_t i = 0; i < COUNT_OF(masking_names); i++)
        if (strstr(kernel, masking_names[i]))
            return true;
    return false;
}

/* Whether it makes integers or truth values of real numbers, so that a NaN leaves no trace. The
 * name of a kernel for one element ends with its result's type: "..._less__float32_float_bool". */
static bool converts(const char *kernel) {
    static const char *const reductions[] = {"_argm", "_any", "_all", "_count_nonzero"};
    for (size_t i = 0; i < COUNT_OF(reductions); i++)
        if (strstr(kernel, reductions[i]))
            return true;
    const char *result = strrchr(kernel, '_');
    return result && strstr(kernel, "__float") && (strstr(result, "int") || strstr(result, "bool"));
}

void held_nans_note_launch(const struct launch *launch) {
    if (!held_count)
        return;
    const char *name = launch->kernel->name;
    struct array_use use = {USE_COMPUTES, .kernel = launch->kernel};
    if (masks(name))
        use.kind = USE_MASKS;
    else if (converts(name))
        use.kind = USE_CONVERTS;
    for (; use.count < launch->pointers.count && use.count < MOST_CARRIERS; use.count++)
        use.serials[use.count] = serial_at(launch->pointers.items[use.count].base);
    send_due(&use);
}

static unsigned find_patterns(const char *bytes, uint64_t size) {
    unsigned patterns = 0;
    for (uint64_t at = 0; at + 2 <= size && !(patterns & PATTERN_WIDE); at += 2) {
        uint64_t bits = 0;
        if (at + sizeof bits <= size)
            memcpy(&bits, bytes + at, sizeof bits);
        else
            memcpy(&bits, bytes + at, size - at);
        uint32_t single = at % 4 ? 0 : (uint32_t)bits;
        uint64_t wide = at % 8 ? 0 : bits & INT64_MAX;
        if (single == 0x7fffffff || single << 1 == 0xff800000 ||
            (wide >> 51 == 0xfff && !(wide & 0x1fffffff)))
            patterns |= PATTERN_WIDE;
        if ((uint16_t)bits == 0x7fff || (bits & 0x7fff) == 0x7e00)
            patterns |= PATTERN_FLOAT16;
    }
    return patterns;
}

void held_nans_note_copy(const struct copy *copy, bool has_arrived) {
    if (!held_count)
        return;
    const struct allocation *to = allocation_at(copy->to.address);
    struct array_use use = {.serials = {serial_at(copy->to.address)}, .count = 1};
    uint64_t source = copy->is_fill ? 0 : serial_at(copy->from.address);
    if (copy->is_fill) {
        use.kind = USE_MASKS;
    } else if (!source) {
        return;
    } else if (to && !to->freed_at && allocation_is_on_device(to)) {
        use.serials[use.count++] = source;
    } else {
        use = (struct array_use){USE_FETCHES, .serials = {source}, .count = 1};
        use.is_unseen = !has_arrived;
        if (!use.is_unseen)
            use.patterns = find_patterns((const char *)(uintptr_t)copy->to.address, copy->width);
    }
    send_due(&use);
}

void held_nans_settle(void) {
    if (held_count)
        send_due(&(struct array_use){.kind = USE_NO_MORE});
}
