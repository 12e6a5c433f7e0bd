/* Everything that is known about a run, with repeats merged and places resolved. Each output format
 * is a function of this. `doctor` and `inspect` fill one too, with no program and no coverage. */
#pragma once

#include "base/finding.h"
#include "base/map.h"
#include "report/coverage.h"
#include "report/job.h"
#include "report/secrets.h"
#include "report/sources.h"
#include "report/suppress.h"
#include "report/symbols.h"

enum {
    REPORT_SCHEMA = 1,
    REPORT_MOST_LOCATIONS = 5,
    REPORT_MOST_FINDINGS = 10000, /* Of each kind and severity; further ones are only counted. */
    REPORT_UNKNOWN = -1,          /* A rank, a stream or a status. */
};

enum { REPORT_EXIT_ERRORS = 66, REPORT_EXIT_FAILED = 125 };

struct report_location {
    const char *role;
    struct report_frame place; /* The user's frame. Zero if the stack has none. */
    const char *source;        /* The text of its line, or null. */
    struct report_frame *stack;
    size_t stack_depth;
};

struct report_step {
    const char *text;
    struct report_frame place; /* Zero if it is unknown. */
    const char *source;        /* The text of its line, or null. */
};

/* A process that raised a finding, and how often. */
struct report_process {
    const char *host;
    int rank, pid;
    uint64_t count;
    bool has_outlived_it;
};

struct report_finding {
    struct arena arena;
    uint64_t fingerprint; /* Equal for repeats of one fault, in any process or run. */
    enum finding_kind kind;
    enum finding_severity severity;
    uint64_t count;                         /* Threads, for a kernel's fault; otherwise calls. */
    uint64_t repeats;                       /* How many later findings were merged into it. */
    const char *title, *fix, *kernel, *key; /* All but the title may be null. */
    VECTOR(const char *) notes;
    VECTOR(struct report_step) trail; /* These are among the notes too: see report_trail_start(). */
    struct report_location locations[REPORT_MOST_LOCATIONS];
    size_t location_count;
    VECTOR(struct report_process) processes;
    struct finding_picture picture;
    bool stops_program;
    /* Where each fault that was merged into it lay. A rule must match them all to hide it. They
     * have the true names, so store them only through report_mask_subject(). */
    VECTOR(struct suppression_subject) subjects;
    struct map subjects_by_hash;

    uint64_t failure_time; /* While merging: that of the first failure in its report. */
    /* For a collector: when it arrived, and how often it had happened when it was last printed. */
    uint64_t arrival, printed;
};

struct report_event {
    const char *call, *detail, *host;
    const char *file;
    uint32_t line;
    int pid, rank, stream;
    uint64_t start, end, device_bytes; /* Times are nanoseconds since the run began. */
};

/* Begin with report_create(). */
struct report {
    struct arena arena;
    const char *device_name; /* Null if there is no device. */
    bool device_is_virtual;
    bool ran_program; /* Otherwise the program and coverage mean nothing. */
    const char *command;
    int status, signal; /* The status as a shell gives it; the signal is 0 for none. */
    bool halted, strict;
    VECTOR(const char *) failures; /* What cuwhy itself could not do. */
    struct report_job job;

    VECTOR(struct report_finding *) findings;
    struct map findings_by_fingerprint;
    uint32_t kept[FINDING_KIND_COUNT][FINDING_HINT + 1];
    uint64_t omitted_errors, omitted_warnings, suppressed;
    struct map counted; /* Those three, so that a repeat counts once. */

    struct report_coverage coverage;
    bool may_be_idle; /* It is a part of a run, such as a pytest worker, and may have no CUDA work.
                       */
    struct report_job idle; /* While merging: the ranks whose reports have no call. */
    uint64_t idle_runs;     /* Likewise, how many such reports have no rank. */

    VECTOR(struct report_event) events;
    uint64_t omitted_events;

    struct json_t *files; /* What `inspect` found, as an array, or null. The report owns it. */

    struct secrets secrets;
    struct suppressions suppressions;
    struct report_symbols symbols;
    struct report_sources sources;
};

struct report *report_create(void);
void report_free(struct report *report);

/* Resolves the finding's places and merges it into the report. `process` may be null. The finding
 * stays the caller's. Returns the entry that holds it, or null if it was suppressed or omitted. */
struct report_finding *report_add(struct report *report, const struct finding *finding,
                                  const struct report_process *process);
/* The two halves of that. The report takes over the finding that is merged. */
struct report_finding *report_resolve(struct report *report, const struct finding *finding,
                                      const struct report_process *process);
struct report_finding *report_merge(struct report *report, struct report_finding *finding);
bool report_is_suppressed(const struct report *report, const struct report_finding *finding);
/* Takes back what one process added with a kind and key. */
void report_withdraw(struct report *report, enum finding_kind kind, const char *key, int pid);
/* The process has outlived it. Once all that raised it have, its severity awaits no status. */
void report_soften(struct report *report, enum finding_kind kind, const char *key, int pid);
/* Applies the suppressions again to a finding whose kind has changed, which may free it. */
void report_reconsider(struct report *report, struct report_finding *finding);
void report_add_unchecked(struct report *report, const char *kernel, const char *reason);
struct coverage_gap *report_give_up(struct report *report, const char *check, const char *reason,
                                    uint64_t count);
/* Records a failure of cuwhy's own, once. Returns its words. */
const char *report_fail(struct report *report, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Copies the subject, unless the finding has it. */
void report_add_subject(struct report_finding *finding, struct suppression_subject subject);
/* The same for its kernel and main location, once it has those and a fingerprint. */
void report_add_own_subject(struct report_finding *finding);
struct suppression_subject report_mask_subject(const struct report *report, struct arena *arena,
                                               const struct suppression_subject *subject);
void report_finding_free(struct report_finding *finding);
/* The first location with a line, else the first with a function or an object, else null. */
const struct report_location *report_main_location(const struct report_finding *finding);
/* The user's lines that led to a location's place, the nearest first. Returns how many it filled.
 */
size_t report_find_callers(const struct report_location *location,
                           const struct report_frame **callers, size_t most);
/* The index of the note that is the trail's first step. The note before it heads the trail, and the
 * other steps follow. With no trail, this is the number of notes. */
size_t report_trail_start(const struct report_finding *finding);
/* By name, in any letter case. */
bool report_find_kind(const char *name, enum finding_kind *kind);

/* Once the status is known: drops the findings that count only if the program failed. */
void report_settle(struct report *report);
/* Whether the outcome of the program, or of one test, drops the finding. `has_cause` is the answer
 * of the second for the findings of that program or test. */
bool report_leaves_out(const struct report_finding *finding, bool has_failed, bool has_cause);
bool report_has_more_than_hints(const struct report *report);
/* A severity may depend on how the program ended, so ask this and not the finding. */
bool report_is_error(const struct report *report, const struct report_finding *finding);
const char *report_severity_name(const struct report *report, const struct report_finding *finding);
uint64_t report_count_errors(const struct report *report);
uint64_t report_count_warnings(const struct report *report);
/* Unchecked kernels, and work that a check gave up on. */
size_t report_count_gaps(const struct report *report);
/* Whether `--strict` has something to object to. */
bool report_breaks_strict(const struct report *report);
int report_exit_status(const struct report *report);
