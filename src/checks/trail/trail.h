/* Words the steps of ptx/trace.h, and picks the few that matter from a backward slice. Strings and
 * made-up steps live in the finding's arena. */
#pragma once

#include "checks/kernel/subject.h"
#include "ptx/trace.h"

typedef VECTOR(const struct trace_step *) trail_steps;

/* Begin with the first two set and the rest zero, and end with trail_end(). */
struct trail {
    struct finding *finding;
    const struct launch *launch;
    const struct trace_step *wrap;    /* The step whose overflow is the cause, or null. */
    __int128 unwrapped;               /* What it should have given. */
    const struct trace_step *obscure; /* One inside a library's function, or null. */
    const struct fault_access *end;   /* Where the root is used, or null. */
    trail_steps shown;
    struct map slice;     /* Every step that the root depends on. */
    struct map subjects;  /* By their objects. */
    struct map variables; /* The names that steps have been found to have. */
    struct map sources;   /* Files' texts. */
};

void trail_end(struct trail *trail);

#define TRAIL_FORMAT(trail, ...) arena_format(&(trail)->finding->arena, __VA_ARGS__)

/* ---- names.c ---- */

/* "-3", "0.25", "inf", "NaN" */
const char *trail_number(struct trail *trail, uint64_t bits, enum ptx_type type);
/* PTX_NO_TYPE unless they are plain numbers. */
enum ptx_type trail_type_of_elements(const struct subject *subject);
/* The step's own, or that of the array which it accesses. */
enum ptx_type trail_type(struct trail *trail, const struct trace_step *step);
const char *trail_value(struct trail *trail, const struct trace_step *step);
const char *trail_operand(struct trail *trail, const struct trace_step *step, unsigned index);
/* For an argument, an index of the thread, or an access: "n", "blockIdx.x", "ids[17]". Else null.
 */
const char *trail_name(struct trail *trail, const struct trace_step *step);
/* Whether it is an access to memory that the user's code does not name. */
bool trail_is_compilers(const struct trail *trail, const struct trace_step *step);
const struct subject *trail_subject(struct trail *trail, const struct trace_step *access);
/* The marker of the user's line, or null if there is none. */
const char *trail_place(struct trail *trail, const struct fault_access *at);
/* "thread 232 of block 3" */
const char *trail_thread(struct trail *trail, const struct fault_access *at);
/* The user's line without its comment; empty if it cannot be read. */
const char *trail_source(struct trail *trail, const struct fault_access *at);
const char *trail_source_at(struct trail *trail, const char *file, uint32_t number);
/* The first of these functions that the line calls, in any of their spellings; else null. The list
 * ends with a null. */
const char *trail_called(struct trail *trail, const struct fault_access *at,
                         const char *const *functions);

/* ---- variables.c ---- */

/* The variable through which `user` has the step's value, if the source shows that; else null. */
const char *trail_variable(struct trail *trail, const struct trace_step *step,
                           const struct trace_step *user);

/* A compiler may do a later line's work along with the step's, as it does ahead of a loop. The
 * marker of that line, where one of the step's `inputs` is an argument that only it names; else
 * null. */
const char *trail_merged_place(struct trail *trail, const struct trace_step *step,
                               const trail_steps *inputs);

/* ---- sentences.c ---- */

/* What the step's line did to come to it. Adds the steps that this takes as given to `inputs`. */
const char *trail_sentence(struct trail *trail, const struct trace_step *step, trail_steps *inputs);
/* What a comparison found to be so: "1000 <= n, where n is 1000". */
const char *trail_relation(struct trail *trail, const struct trace_step *comparison);

/* ---- addresses.c ---- */

/* An access's address is its pointer, plus `constant`, plus the terms. */
struct address_sum {
    const struct trace_step *pointer;
    int64_t constant;
    unsigned count;
    struct address_term {
        const struct trace_step *step;
        int64_t scale;
    } terms[6];
};

/* False if it is no such sum. */
bool trail_split_address(struct trail *trail, const struct trace_step *access,
                         struct address_sum *sum);
/* The step that gives the element's index, or its offset in bytes if that is not a whole number of
 * `item_size`. Null if it is a constant. */
const struct trace_step *trail_index(struct trail *trail, const struct trace_step *access,
                                     const struct address_sum *sum, uint32_t item_size,
                                     bool *is_in_bytes);
/* How much more an access's address, or a TRACE_INDEX, would have been if no integer had overflowed
 * or been cut short. If that is not 0, sets the trail's `wrap`. */
__int128 trail_find_wrap(struct trail *trail, const struct trace_step *access);
/* Whether that is a wider number cut short, and how many bits are left. */
bool trail_wrap_is_cut(const struct trail *trail);
unsigned trail_wrap_width(const struct trail *trail);

/* ---- slice.c ---- */

/* Finds the slice, and chooses the steps to show. */
void trail_slice(struct trail *trail, const struct trace_step *root);
/* The thread's last branch before the step, or null if that is far before `end`. */
const struct trace_step *trail_branch_before(const struct trace_step *step,
                                             const struct trace_step *end);
/* Also shows the last tests of a value in the slice, or of `index`, that the thread passed before
 * the step. */
void trail_add_tests(struct trail *trail, const struct trace_step *before, int64_t index);
/* Adds the heading and the chosen steps to the finding, if there are any. */
void trail_show(struct trail *trail, const char *heading);
/* The latest step of the slice for which this is true, or null. */
const struct trace_step *trail_find(const struct trail *trail,
                                    bool (*test)(const struct trace_step *step));
