/* A NaN that a kernel made from numbers. `other` made it, and `access` stored or used it. */
#include "base/numbers.h"
#include "checks/kernel/fault_wording.h"
#include "checks/kernel/library_code.h"
#include "checks/trail/trail.h"
#include "checks/wording/numbers.h"
#include "checks/wording/wording.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Those of libdevice that give a NaN outside their domain, or an infinity. */
static const char *const partial_functions[] = {
    "log",   "log2", "log10",     "log1p", "pow", "sqrt", "rsqrt",  "acos",   "asin", "acosh",
    "atanh", "fmod", "remainder", "sin",   "cos", "tan",  "tgamma", "erfinv", NULL};
static const char *const unbounded_functions[] = {"exp", "exp2", "exp10", "expm1", "sinh",  "cosh",
                                                  "pow", "log",  "log2",  "log10", "log1p", NULL};

static double operand(const struct trace_step *step, unsigned index) {
    return trace_real(step->operands[index], step->operand_type);
}

static bool has_literal_infinity(const struct trace_step *step) {
    for (unsigned i = 0; i < step->source_count; i++)
        if (trace_is_literal(step->sources[i]) && isinf(operand(step, i)))
            return true;
    return false;
}

/* libdevice's logarithm of a negative x is x * inf + inf. */
static bool has_two_literals(const struct trace_step *step) {
    return step->operation == TRACE_MULTIPLY_ADD && trace_is_literal(step->sources[1]) &&
           trace_is_literal(step->sources[2]) && isinf(operand(step, 2));
}

static enum nan_cause cause_of_nan(const struct trace_step *step) {
    if (!trace_is_computed(step))
        return NAN_UNKNOWN;
    double a = operand(step, 0), b = operand(step, 1);
    switch (step->operation) {
    case TRACE_DIVIDE:
        return a == 0 && b == 0       ? NAN_ZERO_OVER_ZERO
               : isinf(a) && isinf(b) ? NAN_INFINITY_OVER_INFINITY
                                      : NAN_UNKNOWN;
    case TRACE_ADD:
    case TRACE_SUBTRACT:
        return NAN_INFINITY_MINUS_INFINITY;
    case TRACE_MULTIPLY:
    case TRACE_MULTIPLY_ADD:
        return isnan(a * b) ? NAN_ZERO_TIMES_INFINITY : NAN_INFINITY_MINUS_INFINITY;
    default:
        break;
    }
    enum ptx_opcode opcode = step->at->instruction->mnemonic->opcode;
    return opcode == PTX_OP_SQRT || opcode == PTX_OP_RSQRT ? NAN_NEGATIVE_ROOT
           : opcode == PTX_OP_LG2                          ? NAN_NEGATIVE_LOGARITHM
                                                           : NAN_UNKNOWN;
}

static enum infinity_cause cause_of_infinity(struct trail *trail, const struct trace_step *step) {
    const char *function = trail_called(trail, step->at, unbounded_functions);
    enum ptx_opcode opcode = step->at->instruction->mnemonic->opcode;
    if ((step->operation == TRACE_DIVIDE && operand(step, 1) == 0) ||
        ((opcode == PTX_OP_RCP || opcode == PTX_OP_RSQRT) && operand(step, 0) == 0))
        return INFINITY_DIVISION;
    if (opcode == PTX_OP_LG2 && operand(step, 0) == 0)
        return INFINITY_LOGARITHM;
    if (step->operation == TRACE_CONVERT)
        return INFINITY_NARROWING;
    if (function)
        return *function == 'l'   ? INFINITY_LOGARITHM
               : *function == 'e' ? INFINITY_EXPONENTIAL
                                  : INFINITY_OVERFLOW;
    return trace_is_computed(step) && !has_literal_infinity(step) ? INFINITY_OVERFLOW
                                                                  : INFINITY_CONSTANT;
}

static bool loads_infinity(const struct trace_step *step) {
    return (step->operation == TRACE_LOAD || step->operation == TRACE_ARGUMENT) &&
           trace_format_of(step->type) && isinf(trace_real(step->value, step->type));
}

static const char *name_element(struct fault_report *report, struct subject array, uint64_t address,
                                const char *name) {
    array.name = name;
    return subject_element(report->finding, &array, address);
}

/* A framework's own kernel has no names for its arrays, but each was made by a line of the user's.
 */
static void note_given_infinity(struct fault_report *report, struct trail *trail,
                                const struct trace_step *given) {
    const struct subject *array = given->access ? trail_subject(trail, given) : NULL;
    struct finding *finding = report->finding;
    if (!library_code_has(report->launch, report->fault))
        finding_note(finding, "the infinity is from %s", trail_name(trail, given));
    else if (array && array->allocation && !array->named)
        finding_note(finding, "the infinity is from %s that was made at %s",
                     name_element(report, *array, given->access->address, "the array"),
                     finding_place(finding, NULL, array->allocation->allocated_at));
}

static enum infinity_cause note_infinity(struct fault_report *report, struct trail *trail) {
    const struct trace_step *step = report->fault->number.infinity;
    const struct trace_step *given = step ? NULL : trail_find(trail, loads_infinity);
    if (given)
        note_given_infinity(report, trail, given);
    if (!step)
        return given ? INFINITY_GIVEN : INFINITY_UNKNOWN;
    enum infinity_cause cause = cause_of_infinity(trail, step);
    bool is_own = !memcmp(step->at->thread, report->fault->other.thread, sizeof step->at->thread);
    bool is_shown = false;
    for (size_t i = 0; i < trail->shown.count; i++)
        is_shown |= is_own && access_same_line(trail->shown.items[i]->at, step->at);
    trail_steps unused = {0};
    const char *how =
        trace_is_computed(step) && !is_shown ? trail_sentence(trail, step, &unused) : NULL;
    VECTOR_FREE(&unused);
    finding_note(report->finding, "the infinity %s at %s%s%s%s%s", numbers_infinity_verb(cause),
                 fault_at(report, "infinity", step->at), is_own ? "" : ", in ",
                 is_own ? "" : fault_thread(report, step->at), how ? ": " : "", how ? how : "");
    return cause;
}

static void note_destination(struct fault_report *report) {
    const struct fault *fault = report->fault;
    const char *place = fault_at(report, "use", &fault->access);
    const char *what = fault->number.is_integer ? "an integer made from it" : "it";
    if (fault->object.kind == FAULT_NO_OBJECT)
        finding_note(report->finding, "%s is used as an index at %s", what, place);
    else if (library_code_has(report->launch, fault) && !report->subject.named)
        finding_note(report->finding, "%s reaches %s", what,
                     name_element(report, report->subject, fault->access.address, "the result"));
    else
        finding_note(report->finding, "%s reaches %s at %s", what,
                     subject_element(report->finding, &report->subject, fault->access.address),
                     place);
    const char *thread = fault_thread(report, &fault->other);
    if (fault->thread_count > 1)
        finding_note(report->finding,
                     "%s did this, and at least %" PRIu64 " more of that block; %s", thread,
                     fault->thread_count - 1, fault_launch(report));
    else
        finding_note(report->finding, "%s did this; %s", thread, fault_launch(report));
}

bool fault_nan_is_given(const struct launch *launch, const struct fault *fault) {
    enum { NEAR_LINES = 3 };
    if (!fault->number.is_constant)
        return false;
    struct trail trail = {finding_create(FINDING_INVALID_NUMBER, FINDING_WARNING),
                          .launch = launch};
    bool is_given = !trail_called(&trail, &fault->other, partial_functions) ||
                    strcasestr(trail_source(&trail, &fault->other), "nan");
    /* A constant that the other side of a branch sets may have this side's line. */
    const struct ptx_location *at = access_location(&fault->other);
    for (uint32_t line = at ? max_u64(at->line, NEAR_LINES + 1) - NEAR_LINES : 0;
         at && line <= at->line + NEAR_LINES; line++)
        is_given |= strstr(trail_source_at(&trail, at->file, line), "_NAN") != NULL;
    trail_end(&trail);
    finding_free(trail.finding);
    return is_given;
}

/* A NaN that a function chose from a constant has no operands, so its line's last steps stand in.
 */
static const struct trace_step *stand_in(struct trail *trail, const struct trace_step *step,
                                         const struct fault_access *at) {
    struct trace_step made = {TRACE_FUNCTION, PTX_F32, .number = step->number, .at = at,
                              .value = UINT32_MAX};
    for (const struct trace_step *earlier = step->previous;
         earlier && earlier->at && access_same_line(earlier->at, at) &&
         made.source_count < TRACE_MOST_SOURCES;
         earlier = earlier->previous)
        if (trace_is_computed(earlier) && !earlier->is_pointer)
            made.sources[made.source_count++] = earlier;
    return arena_copy(&trail->finding->arena, &made, sizeof made);
}

/* libdevice's acos and asin take the root of 0.5 - 0.5 * |x|. */
static bool is_root_of_angle(const struct trace_step *step) {
    const struct trace_step *half = step ? step->sources[0] : NULL;
    return half && half->operation == TRACE_MULTIPLY_ADD && trace_is_literal(half->sources[2]) &&
           operand(half, 2) == 0.5 && step->at->instruction->mnemonic->opcode == PTX_OP_RSQRT;
}

static bool is_periodic(const char *function) {
    return string_equals(function, "sin") || string_equals(function, "cos") ||
           string_equals(function, "tan");
}

/* Whether the step, which may be null, can be inside this one of a line's several functions. */
static bool may_be_inside(const struct fault *fault, const char *function) {
    const struct trace_step *step = fault->trail.step;
    enum nan_cause cause = numbers_cause_in(function),
                   own = step ? cause_of_nan(step) : NAN_UNKNOWN;
    if (is_root_of_angle(step))
        return string_equals(function, "acos") || string_equals(function, "asin");
    if (cause == NAN_NEGATIVE_ROOT)
        return own == cause;
    if (cause == NAN_NEGATIVE_LOGARITHM)
        return own == cause || (step && has_two_literals(step));
    if (cause == NAN_NEGATIVE_BASE)
        return own == NAN_NEGATIVE_LOGARITHM || fault->number.is_constant;
    return own != NAN_NEGATIVE_ROOT && is_periodic(function) == (own == NAN_ZERO_TIMES_INFINITY);
}

/* The function inside which the NaN was made. It is "" if that may be any of several, and null if
 * the line calls none. A framework names its kernel after the function: "..._log__float32". */
static const char *find_function(struct fault_report *report, struct trail *trail) {
    bool is_frameworks = library_code_has(report->launch, report->fault);
    const char *called = NULL, *likely = NULL;
    for (const char *const *each = partial_functions; *each; each++) {
        const char *long_name = **each == 'a' ? FAULT_FORMAT(report, "arc%s", *each + 1) : *each;
        if (is_frameworks
                ? !strstr(report->kernel, FAULT_FORMAT(report, "_%s__", long_name))
                : !trail_called(trail, &report->fault->other, (const char *[]){*each, NULL}))
            continue;
        called = called ? "" : *each;
        if (may_be_inside(report->fault, *each))
            likely = likely ? "" : *each;
    }
    return called && !*called && likely ? likely : called;
}

/* Some functions take a root or a logarithm inside, which is then not the line's own. */
static bool is_inside_function(struct fault_report *report, struct trail *trail,
                               enum nan_cause cause) {
    const char *function = cause == NAN_NEGATIVE_ROOT || cause == NAN_NEGATIVE_LOGARITHM
                               ? find_function(report, trail)
                               : NULL;
    return function && *function && !is_periodic(function) &&
           numbers_cause_in(function) == NAN_OUTSIDE_DOMAIN;
}

static bool loads_real(const struct trace_step *step) {
    return step->operation == TRACE_LOAD && trace_format_of(step->type) &&
           step->access->object.kind == FAULT_ARGUMENT;
}

void fault_word_number(struct fault_report *report) {
    const struct fault *fault = report->fault;
    const struct trace_step *step = fault->trail.step;
    struct finding *finding = report->finding;
    struct trail trail = {finding, .launch = report->launch, .end = &fault->other};
    finding->kind = FINDING_INVALID_NUMBER;
    finding->severity = FINDING_WARNING;
    finding->picture = (struct finding_picture){0};
    fault_place(report, "operation", &fault->other);
    struct nan_account account = {.cause = step ? cause_of_nan(step) : NAN_UNKNOWN};
    /* One that has a birth is a function's finished result, as in p * log(p) where p is 0. */
    bool has_result = fault->number.infinity && step && !has_two_literals(step);
    bool is_librarys = account.cause == NAN_UNKNOWN ||
                       (!has_result && has_literal_infinity(step)) ||
                       is_inside_function(report, &trail, account.cause) ||
                       (account.cause == NAN_ZERO_TIMES_INFINITY &&
                        trace_is_literal(step->sources[1]) && operand(step, 1) == 0);
    account.function = is_librarys ? find_function(report, &trail) : NULL;
    if (account.function && !*account.function)
        account = (struct nan_account){.cause = NAN_UNKNOWN};
    else if (account.function)
        account.cause = numbers_cause_in(account.function);
    else if (step && !has_result && has_literal_infinity(step) &&
             !*trail_source(&trail, &fault->other))
        account.cause = NAN_UNKNOWN;
    else if (account.cause == NAN_NEGATIVE_ROOT || account.cause == NAN_NEGATIVE_LOGARITHM)
        account.operand = trail_number(&trail, step->operands[0], step->operand_type);
    trail.obscure = account.function ? step : NULL;
    if (step && (trace_is_computed(step) || fault->number.is_constant))
        trail_slice(&trail, trace_is_computed(step) ? step : stand_in(&trail, step, &fault->other));
    account.infinity = note_infinity(report, &trail);
    /* The steps inside a framework's own function would tell its user nothing. */
    bool is_frameworks = library_code_has(report->launch, fault);
    if (is_frameworks)
        trail.shown.count = 0;
    if (is_librarys && is_frameworks) {
        const struct trace_step *input = trail_find(&trail, loads_real);
        account.operand = input && account.function ? trail_value(&trail, input) : NULL;
    }
    numbers_word(finding,
                 is_frameworks ? numbers_function_of(finding, report->kernel) : report->kernel,
                 &account);
    note_destination(report);
    trail_show(&trail, "how that thread came to it:");
    trail_end(&trail);
}
