/* What the files that write a checked kernel share. Our own registers and labels start with %$ and
 * $cuwhy. Beside a pointer whose object varies, %$baseN, %$sizeN and %$objectN hold that object. */
#pragma once

#include "base/vector.h"
#include "instrument/record.h"
#include "instrument/rewrite.h"
#include "ptx/print.h"

enum { EMIT_MAX_GROUPS = 64 };

struct emitter {
    const struct check_plan *plan;
    const struct ptx_function *function;
    const struct rewrite_options *options;
    struct arena scratch;
    struct text *out; /* One of the next two. */
    struct text hot, cold;
    struct ptx_print_position position;
    VECTOR(struct check_word) words;
    struct name_map word_places;
    bool *carries_bounds;                  /* By value. */
    bool *has_bounds;                      /* By register. */
    uint32_t *read_in, *written_in, stamp; /* By register, for finding a run's end. */
    struct map caches;                     /* See cache_for() in bounds.c. */
    uint32_t label_count, slot_count;
    bool looks_up;             /* Some pointer is looked up in the table. */
    bool constants_are_global; /* Since the program's own module holds one of them. */
    bool inlines_reports;
    uint32_t max_registers; /* 0 to keep the kernel's own directives. */
    unsigned version;       /* Of the PTX. */
};

/* ---- emitter.c ---- */

void emit(struct emitter *emitter, const char *format, ...) __attribute__((format(printf, 2, 3)));
const char *emit_new_label(struct emitter *emitter);
const char *emit_operand_text(struct emitter *emitter, const struct ptx_operand *operand);
/* "@%p " or "". With `inverted`, for the threads that do not run the instruction. */
const char *emit_guard_text(struct emitter *emitter, const struct ptx_instruction *instruction,
                            bool inverted);
void emit_word(struct emitter *emitter, const char *to, struct check_word word);
/* Where accesses to the space really go. */
enum ptx_space emit_space(const struct emitter *emitter, enum ptx_space space);
/* Its address in its own space, or the generic one. */
void emit_variable_address(struct emitter *emitter, const char *to,
                           const struct ptx_variable *variable, bool is_generic);
/* The kernel's own instruction. A `guard`, such as "@%p ", replaces its own. */
void emit_original(struct emitter *emitter, uint32_t instruction, const char *guard);
void emit_zero_results(struct emitter *emitter, const struct ptx_instruction *instruction);

/* ---- bounds.c ---- */

void bounds_find_carriers(struct emitter *emitter);
void bounds_declare(struct emitter *emitter);
/* Into %$base, %$size and %$object. */
void bounds_of_object(struct emitter *emitter, uint32_t object, bool is_generic);
void bounds_of_register(struct emitter *emitter, uint32_t index);
/* Goes before the instruction. */
void bounds_pass_on(struct emitter *emitter, uint32_t instruction);
bool bounds_looks_up(const struct emitter *emitter, uint32_t instruction);
/* Goes after the instruction. */
void bounds_look_up(struct emitter *emitter, uint32_t instruction);
/* Finds the table's entry for an address: %$found_base, %$found_size, and %$found, its place. */
void bounds_search(struct emitter *emitter, const char *address);

/* ---- checks.c ---- */

/* Accesses that differ only by a constant, which one check covers. */
struct check_group {
    const struct check_point *first;
    int64_t low, end; /* From the address's base. */
    uint8_t needs;
};

/* Sets %$passN, for group N, if none of its accesses can fault, whatever their guard. Clears %$ok
 * if one that runs may. */
void emit_quick_check(struct emitter *emitter, const struct check_group *group, uint32_t number);
/* Reports the point's fault if there is one. */
void emit_exact_check(struct emitter *emitter, uint32_t point);
/* For a point that is no access. */
void emit_failure_check(struct emitter *emitter, uint32_t point);

/* ---- report.c ---- */

/* What emit_report() may call. */
void emit_report_function(struct emitter *emitter);
/* Reports %$address, %$base, %$size, %$object and %$shape, in a new slot. */
void emit_report(struct emitter *emitter, uint32_t point);

/* ---- runs.c ---- */

void runs_emit_block(struct emitter *emitter, uint32_t first, uint32_t end);
