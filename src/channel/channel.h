/* The process's line to the collector. Thread-safe, safe across fork, and connected on first use.
 * A process that finds no collector starts its own. No function here changes errno, or
 * is a cancellation point. */
#pragma once

#include "base/finding.h"

/* Sends the finding, waits until it is safe with the collector, and frees it. Under `--halt` the
 * process may be ended meanwhile, and under `--break` it may stop for a debugger. Returns false if
 * a suppression rule hid it: what follows from such a finding must still be reported. */
bool channel_send_finding(struct finding *finding);
/* Takes back this process's findings of a kind and key, as when a framework recovers from one. */
void channel_withdraw(enum finding_kind kind, const char *key);
/* Makes such a finding that awaits the program's status a warning. */
void channel_soften(enum finding_kind kind, const char *key);

/* Says that a check gave up on some work, which fails `--strict`. `check` is a family of `--check`,
 * or a word such as "adapter". The reason must not vary with addresses or counts: each distinct
 * pair costs a message, and a repeat only a hash of the two strings. */
void channel_give_up(const char *check, const char *reason);

/* It rises with each pytest test and notebook cell. A fault that is reported once only must be
 * reported once in each epoch. */
uint32_t channel_epoch(void);

/* A kernel between these two calls is named in the report if its process ends, even by SIGKILL. The
 * site is interned, or null. A kernel's first launch from a site costs a message, and later ones a
 * hash of the name. Count the launch as checked only after it has ended. */
struct channel_running {
    _Atomic uint32_t *slot;
};
struct channel_running channel_kernel_started(const char *name, const struct site *site);
void channel_kernel_ended(struct channel_running running);

/* The name of a card whose driver has not started. */
#define CHANNEL_UNNAMED_DEVICE "GPU"

/* Each process that starts CUDA sends this. */
void channel_send_device(const char *name, bool is_virtual);

enum channel_counter {
    CHANNEL_CALLS,
    CHANNEL_LAUNCHES,
    CHANNEL_CHECKED, /* Launches whose kernel ran with checks inside it. */
    CHANNEL_REPLAYED,
    /* Each of these counts as both, at the cost of one. */
    CHANNEL_CALLS_AND_LAUNCHES,
    CHANNEL_LAUNCHES_AND_CHECKED,
    CHANNEL_COUNTER_COUNT
};

/* A few nanoseconds, and survives a crash. */
void channel_count_many(enum channel_counter counter, uint64_t count);

static inline void channel_count(enum channel_counter counter) {
    channel_count_many(counter, 1);
}

/* Costs a message: send it once for each kernel, and not for each launch. */
void channel_send_unchecked(const char *kernel, const char *reason);
/* Text for the user that is not a finding, such as a line of `--trace`. It may span lines. With a
 * site, the user's "file:line" is added to the end of the first. */
void channel_send_line(const char *text, const struct site *site);
/* A line that says what cuwhy could not do. The exit status then shows it. */
void channel_send_failure(const char *text);

/* A call on the report's timeline. */
struct channel_event {
    const char *call;      /* "cuMemcpyHtoD" */
    const char *detail;    /* A kernel's name or a size, or null. */
    uint32_t stream;       /* 0 for the default stream, then 1, 2, ... in order of creation. */
    bool on_stream;        /* False for a call that is not queued on a stream. */
    uint64_t start, end;   /* From channel_clock(). */
    uint64_t device_bytes; /* Device memory that the process holds after the call. */
    const struct site *site;
};

/* Monotonic nanoseconds. */
uint64_t channel_clock(void);
/* Only if the settings ask for a timeline. Past a limit, events are counted and dropped. */
void channel_send_event(const struct channel_event *event);

/* Only if the settings ask for progress: a few times a second once a virtual kernel has run for two
 * seconds, and channel_end_progress() when such a kernel ends. */
void channel_send_progress(const char *kernel, uint64_t blocks_done, uint64_t block_count,
                           double seconds);
void channel_end_progress(void);

/* Under `--break`, the first finding calls this in place of stopping for gdb. It runs on the thread
 * that raised the finding, maybe under the driver's locks, so it should only arrange to stop. */
void channel_set_break_hook(void (*hook)(void));

/* An answer to --why or --follow, or the problem that stands in its way. The words' `kernel` is the
 * question, and they replace those with the same `key`. Frees them. */
void channel_send_answer(struct finding *words, bool is_problem);
