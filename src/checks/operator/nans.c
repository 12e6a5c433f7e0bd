#include "checks/operator/nans.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "checks/wording/operator_numbers.h"
#include "host/site.h"
#include "ledger/operand.h"

enum { MOST_BIRTHS = 64, MOST_CARRIERS = 1024, PROMPT_OPERATORS = 64, PATIENCE_OPERATORS = 20000 };

/* A line that made a NaN. */
struct nan_birth {
    const char *name;        /* Null while this is free. */
    uint64_t line;           /* A hash of the user's frames. */
    struct finding *finding; /* Null once it has been sent. */
    uint64_t cause, born_at;
    uint64_t latest; /* The address of the first NaN in the latest tensor to get it. */
    bool is_from_infinity;
    bool is_fetched; /* A copy has taken it to the host. */
    bool is_backward;
    bool is_masked;     /* The last operator to take it in gave none. */
    bool may_be_scaled; /* It is how a scaled backward pass overflows. */
    bool was_masked;    /* So was an earlier NaN of this line, or this one for a while. */
};

/* A tensor that holds a NaN or an infinity whose origin is known. */
struct nan_carrier {
    uint64_t serial, start, end;
    struct nan_birth *birth;         /* May be null, */
    struct infinity_origin infinity; /* and so may this one's name. */
    const struct value_type *type;
};

/* Under LOCK_NUMBERS. */
static struct nan_birth births[MOST_BIRTHS];
static struct nan_carrier carriers[MOST_CARRIERS];
static atomic_size_t carrier_count;
static uint64_t operator_count;

bool nans_are_followed(void) {
    return carrier_count;
}

static bool overlaps(const struct nan_carrier *carrier, const struct operand *operand) {
    return carrier->start < operand->address + operand->extent && operand->address < carrier->end;
}

/* All that is known of the input's NaNs and infinities. */
static struct nan_carrier carried_by(const struct surveyed_operand *input) {
    struct nan_carrier found = {0};
    for (size_t i = carrier_count; i--;) {
        if (carriers[i].serial != input->serial || !overlaps(&carriers[i], input->survey.operand))
            continue;
        found.birth = found.birth ? found.birth : carriers[i].birth;
        found.infinity = found.infinity.name ? found.infinity : carriers[i].infinity;
    }
    return found;
}

static void mask(struct nan_birth *birth, bool is_masked) {
    birth->is_masked = is_masked;
    birth->was_masked |= is_masked;
}

static void replace_carriers(const struct surveyed_operand *result, struct nan_birth *birth,
                             const struct infinity_origin *infinity) {
    const struct operand *operand = result->survey.operand;
    struct nan_carrier new = {result->serial, operand->address, operand->address + operand->extent,
                              birth,          *infinity,        operand->type};
    bool is_added = birth || infinity->name;
    /* What lies between the elements of a diagonal, for one, stays. */
    bool replaces =
        is_added || operand_element_count(operand) * operand->type->size >= operand->extent;
    if (!survey_has(&result->survey, SURVEY_NAN))
        nans_follow_overwrite(new.serial, new.start, operand->extent);
    size_t kept = 0;
    for (size_t i = is_added && carrier_count == MOST_CARRIERS; i < carrier_count; i++) {
        bool is_own = carriers[i].serial == new.serial;
        bool is_covered = replaces && carriers[i].start >= new.start &&carriers[i].end <= new.end;
        if (!is_covered && (is_own || !overlaps(&carriers[i], operand)))
            carriers[kept++] = carriers[i];
    }
    if (is_added)
        carriers[kept++] = new;
    carrier_count = kept;
}

static void report(struct nan_birth *birth, nan_findings *findings) {
    birth->cause = cause_of(birth->finding);
    VECTOR_PUSH(findings, birth->finding);
    birth->finding = NULL;
}

static bool is_due(const struct nan_birth *birth) {
    return birth->finding && !birth->is_masked && !birth->may_be_scaled;
}

static struct nan_birth *find_room(const char *name, uint64_t line) {
    struct nan_birth *oldest = NULL;
    for (struct nan_birth *each = births; each < births + MOST_BIRTHS; each++) {
        if (each->name == name && each->line == line)
            return each;
        if (!is_due(each) && (!oldest || each->born_at < oldest->born_at))
            oldest = each;
    }
    for (size_t i = 0; oldest && i < carrier_count; i++)
        carriers[i].birth = carriers[i].birth == oldest ? NULL : carriers[i].birth;
    if (oldest) {
        finding_free(oldest->finding);
        *oldest = (struct nan_birth){0};
    }
    return oldest;
}

static struct nan_birth *give_birth(const struct surveyed_operator *surveyed,
                                    const struct survey *result,
                                    const struct infinity_origin *infinity, bool has_infinity) {
    const struct operator_call *op = surveyed->op;
    uint64_t line = op->site ? site_user_hash(op->site) : 0;
    struct nan_birth *birth = settings_checks_kernel(op->name) ? find_room(op->name, line) : NULL;
    if (!birth || is_due(birth))
        return birth;
    if (!birth->finding && birth->name && cause_stands(birth->cause))
        return NULL;
    bool is_backward = op->words[CUWHY_OPERATOR_BACKWARD] >= 0;
    bool overflowed = infinity->cause == INFINITY_OVERFLOW || infinity->cause == INFINITY_NARROWING;
    finding_free(birth->finding);
    *birth = (struct nan_birth){
        .name = op->name,
        .line = line,
        .finding = operator_numbers_word(surveyed, result, infinity),
        .born_at = operator_count,
        .is_from_infinity = has_infinity,
        .is_backward = is_backward,
        .was_masked = birth->was_masked,
        .may_be_scaled = infinity->name
                             ? infinity->is_backward && overflowed
                             : is_backward && (has_infinity || result->operand->type->size == 2)};
    return birth;
}

/* What an operator's inputs come to. */
struct nan_inputs {
    struct nan_carrier carried; /* By those that do hold such numbers. */
    bool has_nan, has_infinity, is_unknown;
    uint64_t most_elements;
};

/* For an operator with no real result. isclose() subtracts two equal infinities, or multiplies one
 * by a tolerance of 0, and then compares. */
static bool is_closeness_test(const struct nan_birth *birth, const struct operator_call *op) {
    return birth->is_from_infinity && op->site && site_user_hash(op->site) == birth->line &&
           operator_numbers_is_at_most(op);
}

static struct nan_inputs gather_inputs(const struct surveyed_operator *surveyed, bool gives_nan,
                                       bool has_result) {
    struct nan_inputs inputs = {.has_nan = surveyed->given & CUWHY_GIVEN_NAN};
    for (size_t i = 0; i < surveyed->operands.count && !surveyed->operands.items[i].is_result;
         i++) {
        const struct surveyed_operand *input = &surveyed->operands.items[i];
        struct nan_carrier carried = carried_by(input);
        bool has_nan = survey_has(&input->survey, SURVEY_NAN);
        uint64_t count = operand_element_count(input->survey.operand);
        if (carried.birth && has_result) {
            if (carried.birth->finding && carried.birth->is_masked && gives_nan && has_nan &&
                !carried.birth->is_backward && surveyed->op->words[CUWHY_OPERATOR_BACKWARD] >= 0)
                operator_numbers_note_gradient(carried.birth->finding);
            mask(carried.birth, !gives_nan || !has_nan);
        } else if (carried.birth && is_closeness_test(carried.birth, surveyed->op)) {
            mask(carried.birth, true);
        }
        if (has_nan && !inputs.carried.birth)
            inputs.carried.birth = carried.birth;
        if (survey_has(&input->survey, SURVEY_INFINITY) && !inputs.carried.infinity.name)
            inputs.carried.infinity = carried.infinity;
        inputs.has_nan |= has_nan;
        inputs.has_infinity |= survey_has(&input->survey, SURVEY_INFINITY);
        inputs.is_unknown |= input->survey.is_unknown;
        inputs.most_elements = count > inputs.most_elements ? count : inputs.most_elements;
    }
    return inputs;
}

static void follow_result(const struct surveyed_operator *surveyed, const struct nan_inputs *inputs,
                          const struct surveyed_operand *result, bool may_give_birth,
                          nan_findings *findings) {
    const struct operator_call *op = surveyed->op;
    struct infinity_origin infinity = {0};
    struct nan_birth *birth = NULL;
    if (survey_has(&result->survey, SURVEY_INFINITY))
        infinity = inputs->has_infinity || inputs->is_unknown ? inputs->carried.infinity
                                                              : operator_numbers_origin(surveyed);
    if (survey_has(&result->survey, SURVEY_NAN) && inputs->has_nan)
        birth = inputs->carried.birth;
    else if (survey_has(&result->survey, SURVEY_NAN) && may_give_birth && !inputs->is_unknown &&
             !surveyed->is_scaled)
        birth =
            give_birth(surveyed, &result->survey, &inputs->carried.infinity, inputs->has_infinity);
    if (birth)
        birth->latest =
            result->survey.operand->address +
            survey_offset(&result->survey, SURVEY_NAN) * result->survey.operand->type->size;
    bool is_reduced =
        operand_element_count(result->survey.operand) == 1 && inputs->most_elements > 1;
    bool is_loss = op->words[CUWHY_OPERATOR_RECORDS] >= 0;
    if (birth && birth->finding && is_reduced &&
        (is_loss || !(birth->is_backward || birth->may_be_scaled))) {
        if (inputs->has_nan)
            operator_numbers_note_reduction(birth->finding, op);
        report(birth, findings);
    }
    replace_carriers(result, birth && birth->finding ? birth : NULL, &infinity);
}

void nans_follow(const struct surveyed_operator *surveyed, nan_findings *findings) {
    const struct surveyed_operand *first = surveyed->operands.items,
                                  *end = first + surveyed->operands.count;
    bool gives_nan = false, has_result = false;
    for (const struct surveyed_operand *each = first; each < end; each++) {
        has_result |= each->is_result;
        gives_nan |= each->is_result && survey_has(&each->survey, SURVEY_NAN);
    }
    operator_count++;
    struct nan_inputs inputs = gather_inputs(surveyed, gives_nan, has_result);
    bool may_give_birth = true;
    for (const struct surveyed_operand *each = first; each < end; each++)
        if (each->is_result) {
            follow_result(surveyed, &inputs, each, may_give_birth, findings);
            may_give_birth = !(surveyed->given & CUWHY_GIVES_SCRATCH);
        }
    for (size_t i = 0; i < MOST_BIRTHS && operator_count % MOST_BIRTHS == 0; i++)
        if (is_due(&births[i]) && operator_count - births[i].born_at > PATIENCE_OPERATORS)
            report(&births[i], findings);
}

static bool has_nan(const struct value_type *type, const char *bytes, uint64_t size) {
    int64_t count = (int64_t)(size / type->size);
    struct operand operand = {.type = type,
                              .extent = (uint64_t)count * type->size,
                              .rank = 1,
                              .shape = &count,
                              .strides = &(int64_t){1}};
    struct survey survey = {.operand = &operand};
    if (count)
        survey_on_host(&survey, bytes);
    return survey_has(&survey, SURVEY_NAN);
}

void nans_follow_fetch(uint64_t serial, uint64_t address, uint64_t size, const char *bytes) {
    for (const struct nan_carrier *each = carriers; each < carriers + carrier_count; each++) {
        uint64_t start = max_u64(address, each->start), end = min_u64(address + size, each->end);
        if (each->serial != serial || !each->birth || start >= end ||
            (uintptr_t)(bytes + (start - address)) % each->type->size ||
            (start - each->start) % each->type->size)
            continue;
        each->birth->is_fetched |= has_nan(each->type, bytes + (start - address), end - start);
        mask(each->birth, !each->birth->is_fetched);
    }
}

void nans_follow_overwrite(uint64_t serial, uint64_t address, uint64_t size) {
    for (const struct nan_carrier *each = carriers; each < carriers + carrier_count; each++)
        if (each->serial == serial && each->birth && each->birth->latest - address < size)
            mask(each->birth, !each->birth->is_fetched);
}

void nans_settle(nan_findings *findings) {
    for (size_t i = 0; i < COUNT_OF(births); i++)
        if (is_due(&births[i]))
            report(&births[i], findings);
}

/* A line that makes and masks a NaN at every step costs no message. */
void nans_deposit(deposit_messages *deposits) {
    static uint64_t deposited[MOST_BIRTHS]; /* When each one's was born, or 0. */
    for (size_t i = 0; i < MOST_BIRTHS; i++) {
        const struct nan_birth *birth = &births[i];
        bool is_wanted = is_due(birth) &&
                         (!birth->was_masked || operator_count - birth->born_at > PROMPT_OPERATORS);
        uint64_t wanted = is_wanted ? birth->born_at : 0;
        if (wanted != deposited[i])
            deposits_prepare(deposits, birth, is_wanted ? birth->finding : NULL);
        deposited[i] = wanted;
    }
}
