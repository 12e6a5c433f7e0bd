#include "checks/wording/operator_numbers.h"

#include "checks/wording/launches.h"
#include "ledger/operand.h"

#include <inttypes.h>
#include <string.h>

/* Whether "torch._foreach_div_" is one of these, which have spaces around them. */
static bool is_one_of(const struct operator_call *op, const char *names) {
    const char *name = strrchr(op->name, '.') ? strrchr(op->name, '.') + 1 : op->name;
    name += string_starts_with(name, "_foreach_") ? strlen("_foreach_") : *name == '_';
    size_t length = strlen(name) - string_ends_with(name, "_");
    for (const char *at = names; length && (at = strchr(at, ' ')) && at[1]; at++)
        if (!strncmp(at + 1, name, length) && at[1 + length] == ' ')
            return true;
    return false;
}

#define LOGARITHMS " log log2 log10 "
#define ROOTS " sqrt rsqrt "
#define DIVISIONS " div reciprocal rsqrt addcdiv "

bool operator_numbers_needs_signs(const struct operator_call *op) {
    return is_one_of(op, LOGARITHMS ROOTS DIVISIONS "pow ");
}

bool operator_numbers_is_at_most(const struct operator_call *op) {
    return is_one_of(op, " le ");
}

static const struct survey *input_at(const struct surveyed_operator *surveyed, size_t index) {
    const struct surveyed_operand *each = surveyed->operands.items + index;
    return index < surveyed->operands.count && !each->is_result ? &each->survey : NULL;
}

static unsigned count_inputs_with(const struct surveyed_operator *surveyed, enum survey_fact fact) {
    unsigned count = 0;
    for (size_t i = 0; input_at(surveyed, i); i++)
        count += survey_has(input_at(surveyed, i), fact);
    return count;
}

/* Whether the argument, or one of its list, has a 0. */
static bool has_zero_in(const struct surveyed_operator *surveyed, const char *name) {
    for (size_t i = 0; input_at(surveyed, i); i++)
        if (string_equals(input_at(surveyed, i)->operand->name, name) &&
            survey_has(input_at(surveyed, i), SURVEY_ZERO))
            return true;
    return false;
}

struct infinity_origin operator_numbers_origin(const struct surveyed_operator *surveyed) {
    const struct operator_call *op = surveyed->op;
    const struct survey *divisor = input_at(surveyed, input_at(surveyed, 1) ? 1 : 0);
    bool has_zero = is_one_of(op, " addcdiv ") ? has_zero_in(surveyed, "tensor2")
                                               : divisor && survey_has(divisor, SURVEY_ZERO);
    enum infinity_cause cause = surveyed->given & CUWHY_GIVEN_INFINITY        ? INFINITY_CONSTANT
                                : is_one_of(op, LOGARITHMS)                   ? INFINITY_LOGARITHM
                                : is_one_of(op, DIVISIONS "pow ") && has_zero ? INFINITY_DIVISION
                                : is_one_of(op, " exp exp2 expm1 ")           ? INFINITY_EXPONENTIAL
                                : is_one_of(op, " copy ")                     ? INFINITY_NARROWING
                                                                              : INFINITY_OVERFLOW;
    return (struct infinity_origin){op->name, op->site, cause,
                                    op->words[CUWHY_OPERATOR_BACKWARD] >= 0};
}

/* "[2, 17]". The axes are taken from the longest stride down. */
static const char *position(struct finding *finding, const struct survey *survey,
                            enum survey_fact fact) {
    const struct operand *operand = survey->operand;
    int64_t *indices = ARENA_ARRAY(&finding->arena, int64_t, operand->rank + 1);
    for (int64_t rest = (int64_t)survey_offset(survey, fact), stride = 1; rest && stride;) {
        uint32_t longest = 0;
        stride = 0;
        for (uint32_t axis = 0; axis < operand->rank; axis++)
            if (operand->shape[axis] > 1 && operand->strides[axis] <= rest &&
                operand->strides[axis] > stride)
                stride = operand->strides[longest = axis];
        indices[longest] += stride ? rest / stride : 0;
        rest = stride ? rest % stride : 0;
    }
    const char *list = "";
    for (uint32_t axis = 0; axis < operand->rank; axis++)
        list = arena_format(&finding->arena, "%s%s%" PRId64, list, axis ? ", " : "", indices[axis]);
    return arena_format(&finding->arena, "[%s]", list);
}

static const char *value_of(struct finding *finding, const struct survey *survey,
                            enum survey_fact fact) {
    /* Only the top half of a double is known. */
    char *text = arena_format(&finding->arena, "%.5g", survey_value(survey, fact));
    char *comma = strchr(text, ',');
    if (comma)
        *comma = '.';
    return text;
}

static void note_inputs(struct finding *finding, const struct surveyed_operator *surveyed,
                        enum survey_fact fact) {
    enum { MOST_NOTED = 2 };
    const struct survey *input;
    for (size_t i = 0, noted = 0; noted < MOST_NOTED && (input = input_at(surveyed, i)); i++) {
        if (!survey_has(input, fact))
            continue;
        noted++;
        if (operand_element_count(input->operand) == 1)
            finding_note(finding, "its argument '%s' is %s", input->operand->name,
                         value_of(finding, input, fact));
        else
            finding_note(finding, "its argument '%s' has %s, first at %s", input->operand->name,
                         value_of(finding, input, fact), position(finding, input, fact));
    }
}

/* The input with a negative number that the operator is not defined for, or null. A root or a
 * logarithm has several inputs only if it takes a list. */
static const struct survey *negative_input(const struct surveyed_operator *surveyed) {
    size_t count = is_one_of(surveyed->op, LOGARITHMS ROOTS) ? surveyed->operands.count
                                                             : is_one_of(surveyed->op, " pow ");
    for (size_t i = 0; i < count && input_at(surveyed, i); i++)
        if (survey_has(input_at(surveyed, i), SURVEY_NEGATIVE))
            return input_at(surveyed, i);
    return NULL;
}

static enum nan_cause cause_of_nan(const struct surveyed_operator *surveyed) {
    const struct operator_call *op = surveyed->op;
    unsigned infinities =
        count_inputs_with(surveyed, SURVEY_INFINITY) + !!(surveyed->given & CUWHY_GIVEN_INFINITY);
    if (negative_input(surveyed))
        return is_one_of(op, LOGARITHMS) ? NAN_NEGATIVE_LOGARITHM
               : is_one_of(op, ROOTS)    ? NAN_NEGATIVE_ROOT
                                         : NAN_NEGATIVE_BASE;
    if (is_one_of(op, " addcdiv ") && has_zero_in(surveyed, "tensor1") &&
        has_zero_in(surveyed, "tensor2"))
        return NAN_ZERO_OVER_ZERO;
    if (is_one_of(op, " div ") && infinities < 2)
        return NAN_ZERO_OVER_ZERO;
    if (is_one_of(op, " div ") && count_inputs_with(surveyed, SURVEY_ZERO) < 2)
        return NAN_INFINITY_OVER_INFINITY;
    if (infinities && is_one_of(op, " mul "))
        return NAN_ZERO_TIMES_INFINITY;
    if (infinities && is_one_of(op, " add sub rsub sum mean cumsum softmax log_softmax "))
        return NAN_INFINITY_MINUS_INFINITY;
    return NAN_UNKNOWN;
}

static void note_result(struct finding *finding, const struct survey *result) {
    const struct operand *operand = result->operand;
    uint64_t count = result->record.nan_count;
    if (operand_element_count(operand) > 1)
        finding_note(finding, "its result, %s of shape %s, has %" PRIu64 " NaN%s, the first at %s",
                     operand->type->name, launches_tuple(finding, operand->shape, operand->rank),
                     count, wording_plural(count), position(finding, result, SURVEY_NAN));
}

/* Fixes that only an operator's name can give. */
static void choose_fix(struct finding *finding, const struct surveyed_operator *surveyed,
                       const struct nan_account *account, const struct infinity_origin *infinity) {
    const struct operator_call *op = surveyed->op;
    const struct site *line = account->cause == NAN_ZERO_OVER_ZERO ? op->site : infinity->site;
    bool is_singular = account->cause == NAN_ZERO_OVER_ZERO ||
                       (account->cause == NAN_ZERO_TIMES_INFINITY &&
                        account->infinity == INFINITY_DIVISION && infinity->is_backward);
    if (op->backward_site && is_singular)
        finding_fix(finding,
                    "%s has no finite derivative at one of its inputs, as sqrt, log and division "
                    "have none at 0: "
                    "keep the input away from there, by adding a small number or clamping it; "
                    "masking the result is not enough",
                    finding_place(finding, NULL, line));
    else if (account->cause == NAN_ZERO_OVER_ZERO && is_one_of(op, " addcdiv ") &&
             string_equals(input_at(surveyed, 0)->operand->type->name, "float16"))
        finding_fix(finding,
                    "an optimizer's usual eps of 1e-8 is 0 in float16: keep the parameters "
                    "in float32 and use autocast, or pass eps=1e-4");
    else if (account->cause == NAN_ZERO_TIMES_INFINITY && surveyed->given & CUWHY_GIVEN_INFINITY)
        finding_fix(finding,
                    "to put an infinity where a mask is set, use masked_fill or torch.where, "
                    "and not a product");
    else if (account->infinity == INFINITY_OVERFLOW && infinity->name &&
             (op->backward_site || op->words[CUWHY_OPERATOR_RECORDS] >= 0))
        finding_fix(finding,
                    "if the values grow from step to step, lower the learning rate or clip "
                    "the gradients; otherwise %s",
                    finding->fix);
    else if (account->cause != NAN_UNKNOWN || account->infinity != INFINITY_UNKNOWN)
        return;
    else if (is_one_of(op, " acos asin atanh "))
        finding_fix(finding,
                    "clamp the input to lie between -1 and 1, as rounding can take it past");
    else if (is_one_of(op, " xlogy "))
        finding_fix(finding,
                    "keep its second argument from being negative; kl_div's target must be "
                    "probabilities, or logarithms of them with log_target=True");
    else if (is_one_of(op, " std var std_mean var_mean "))
        finding_fix(finding,
                    "give it at least two values along the dimension, or pass correction=0");
    else if (is_one_of(op, " cross_entropy "))
        finding_fix(finding,
                    "the mean of no targets is 0/0: skip a batch whose targets are all ignored "
                    "or have weight 0, or pass reduction='sum'");
    else if (is_one_of(op, " mean ") && !input_at(surveyed, 0))
        finding_fix(finding, "the mean of no elements is 0/0: treat an empty selection apart");
}

struct finding *operator_numbers_word(const struct surveyed_operator *surveyed,
                                      const struct survey *result,
                                      const struct infinity_origin *infinity) {
    const struct operator_call *op = surveyed->op;
    struct finding *finding = finding_create(FINDING_INVALID_NUMBER, FINDING_WARNING);
    bool has_infinity = count_inputs_with(surveyed, SURVEY_INFINITY);
    struct nan_account account = {.cause = cause_of_nan(surveyed),
                                  .infinity = infinity->name ? infinity->cause
                                              : has_infinity ? INFINITY_GIVEN
                                                             : INFINITY_UNKNOWN};
    bool is_negative = account.cause >= NAN_NEGATIVE_ROOT;
    finding->kernel = op->name;
    finding_place(finding, "operator", op->site);
    finding_key(finding, "%s", op->name);
    if (is_negative)
        account.operand = value_of(finding, negative_input(surveyed), SURVEY_NEGATIVE);
    numbers_word(finding,
                 op->backward_site
                     ? arena_format(&finding->arena, "in the backward pass, %s", op->name)
                     : op->name,
                 &account);
    note_inputs(finding, surveyed,
                is_negative                           ? SURVEY_NEGATIVE
                : account.cause == NAN_ZERO_OVER_ZERO ? SURVEY_ZERO
                                                      : SURVEY_INFINITY);
    if (infinity->name && !is_negative && account.cause != NAN_ZERO_OVER_ZERO)
        finding_note(finding, "the infinity %s, in %s at %s%s",
                     numbers_infinity_verb(infinity->cause), infinity->name,
                     finding_place(finding, "infinity", infinity->site),
                     infinity->is_backward ? ", going backward" : "");
    if (op->backward_site)
        finding_note(finding, "the backward pass began at %s",
                     finding_place(finding, "backward", op->backward_site));
    note_result(finding, result);
    choose_fix(finding, surveyed, &account, infinity);
    return finding;
}

void operator_numbers_note_reduction(struct finding *finding, const struct operator_call *op) {
    finding_note(finding, "it makes the result of %s NaN, at %s", op->name,
                 finding_place(finding, "use", op->site));
}

void operator_numbers_note_gradient(struct finding *finding) {
    static const char fix[] = "mask the input before this line and not its result: a NaN that is "
                              "masked afterwards still reaches the gradient";
    if (finding->fix != fix)
        finding_note(finding, "it is masked in the forward pass, but the backward pass uses it");
    finding->fix = fix;
}
