#include "checks/wording/numbers.h"

#include "base/text.h"

#include <string.h>

enum nan_cause numbers_cause_in(const char *function) {
    return string_starts_with(function, "log")  ? NAN_NEGATIVE_LOGARITHM
           : string_ends_with(function, "sqrt") ? NAN_NEGATIVE_ROOT
           : string_equals(function, "pow")     ? NAN_NEGATIVE_BASE
                                                : NAN_OUTSIDE_DOMAIN;
}

const char *numbers_infinity_verb(enum infinity_cause cause) {
    static const char *const verbs[] = {
        [INFINITY_UNKNOWN] = "first appears",
        [INFINITY_GIVEN] = "is read",
        [INFINITY_CONSTANT] = "is given as a constant",
        [INFINITY_DIVISION] = "comes from a division by 0",
        [INFINITY_LOGARITHM] = "comes from the logarithm of 0",
        [INFINITY_EXPONENTIAL] = "comes from an exponential that overflows",
        [INFINITY_NARROWING] = "comes from a number that is too large for a narrower type",
        [INFINITY_OVERFLOW] = "comes from an overflow"};
    return verbs[cause];
}

static const char *describe(struct finding *finding, const struct nan_account *account) {
    struct arena *arena = &finding->arena;
    const char *negative = account->operand ? account->operand : "a negative number";
    switch (account->cause) {
    case NAN_ZERO_OVER_ZERO:
        return "divides 0 by 0, which gives NaN";
    case NAN_INFINITY_OVER_INFINITY:
        return "divides infinity by infinity, which gives NaN";
    case NAN_INFINITY_MINUS_INFINITY:
        return "takes infinity from infinity, which gives NaN";
    case NAN_ZERO_TIMES_INFINITY:
        return "multiplies infinity by 0, which gives NaN";
    case NAN_NEGATIVE_ROOT:
        return arena_format(arena, "takes the square root of %s, which gives NaN", negative);
    case NAN_NEGATIVE_LOGARITHM:
        return arena_format(arena, "takes the logarithm of %s, which gives NaN", negative);
    case NAN_NEGATIVE_BASE:
        return arena_format(arena, "raises %s to a fractional power, which gives NaN", negative);
    case NAN_OUTSIDE_DOMAIN:
        return arena_format(arena, "gets NaN from %s, which is not defined for %s",
                            account->function,
                            account->operand ? account->operand : "its argument");
    default:
        return "makes a NaN from numbers";
    }
}

static const char *fix_infinity(enum infinity_cause cause) {
    static const char *const fixes[] = {
        [INFINITY_UNKNOWN] = "keep the operands finite, or treat the infinite case apart",
        [INFINITY_GIVEN] = "keep infinities out of the input, or treat them apart",
        [INFINITY_CONSTANT] =
            "treat apart the case in which nothing replaces that constant, as in "
            "a row that is all masked, or use the lowest finite number in its place",
        [INFINITY_DIVISION] = "keep that divisor from 0: leave those elements out, or add a small "
                              "number to it",
        [INFINITY_LOGARITHM] = "leave out the elements that are 0, or add a small number before "
                               "taking the logarithm",
        [INFINITY_EXPONENTIAL] =
            "keep the exponent small; in a softmax, subtract the largest value "
            "from each before exp",
        [INFINITY_NARROWING] = "keep that value in the wider type, or scale it down first",
        [INFINITY_OVERFLOW] = "scale the values down before they overflow, or use a wider type"};
    return fixes[cause];
}

static const char *fix(const struct nan_account *account) {
    switch (account->cause) {
    case NAN_ZERO_OVER_ZERO:
        return "leave out the case in which the divisor is 0, or add a small number to the divisor";
    case NAN_NEGATIVE_ROOT:
        return "correct what makes the value negative; if it is only rounding, take the larger of "
               "it "
               "and 0 first";
    case NAN_NEGATIVE_LOGARITHM:
        return "correct what makes the value negative, or make it positive before the logarithm";
    case NAN_NEGATIVE_BASE:
        return "keep the base from being negative, or raise its absolute value and restore the "
               "sign";
    case NAN_OUTSIDE_DOMAIN:
    case NAN_UNKNOWN:
        if (account->function && account->infinity == INFINITY_UNKNOWN &&
            (string_equals(account->function, "acos") || string_equals(account->function, "asin")))
            return "keep the argument from -1 to 1; if it is past that only by rounding, clamp it "
                   "first";
        if (account->infinity == INFINITY_UNKNOWN)
            return "keep the operands inside the range for which the operation is defined";
        return fix_infinity(account->infinity);
    default:
        return fix_infinity(account->infinity);
    }
}

void numbers_word(struct finding *finding, const char *who, const struct nan_account *account) {
    finding_title(finding, "%s %s", who, describe(finding, account));
    finding_fix(finding, "%s", fix(account));
}

/* As in "cupy_true_divide__float32_float32_float32" and "cupy_sum". */
const char *numbers_function_of(struct finding *finding, const char *kernel) {
    if (!string_starts_with(kernel, "cupy_"))
        return kernel;
    const char *name = kernel + strlen("cupy_"), *types = strstr(name, "__");
    return arena_format(&finding->arena, "CuPy's %.*s",
                        (int)(types ? (size_t)(types - name) : strlen(name)), name);
}
