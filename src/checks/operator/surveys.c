#include "checks/operator/surveys.h"

#include "base/heap.h"
#include "base/settings.h"
#include "channel/channel.h"
#include "checks/kernel/held_nans.h"
#include "checks/operator/nans.h"
#include "checks/wording/operator_numbers.h"
#include "host/lock.h"

#include <time.h>

enum { MOST_WAITING = 4096, PATIENCE_MILLISECONDS = 2000 };

static _Thread_local struct surveyed_operator *open_operator;
static atomic_bool is_step_scaled;
/* Those whose surveys a card has yet to answer. Under LOCK_NUMBERS. */
static struct {
    struct surveyed_operator *first, *last;
    atomic_size_t count;
} waiting;

void cuwhy_scale_loss(uint32_t is_on) {
    is_step_scaled = is_on;
}

bool surveys_step_is_scaled(void) {
    return is_step_scaled;
}

static void free_surveyed(struct surveyed_operator *surveyed) {
    if (!surveyed)
        return;
    operator_release(surveyed->op);
    operator_release(surveyed->more);
    VECTOR_FREE(&surveyed->operands);
    free(surveyed);
}

static bool is_real(const struct operand *operand) {
    return operand->extent && survey_infinity(operand->type);
}

static void add(struct surveyed_operator *surveyed, const struct operand *operand, bool is_result) {
    for (size_t i = 0; i < surveyed->operands.count && is_result; i++) {
        const struct surveyed_operand *known = &surveyed->operands.items[i];
        if (known->is_result && known->survey.operand->address == operand->address)
            return;
    }
    const struct allocation *block = allocation_or_block_at(operand->address);
    VECTOR_PUSH(&surveyed->operands, (struct surveyed_operand){.survey.operand = operand,
                                                               .serial = block ? block->serial : 0,
                                                               .is_result = is_result});
}

typedef VECTOR(struct survey *) survey_list;

/* Frees the list. */
static void submit(const struct operator_call *op, survey_list *list, size_t leading) {
    if (leading)
        backend->survey(op, list->items, list->count, leading);
    VECTOR_FREE(list);
}

static bool is_overwritten(const struct operator_call *op, const struct operand *input) {
    if (input->access & CUWHY_WRITES)
        return true;
    for (const struct operand *each = op->operands; each < op->operands + op->operand_count; each++)
        if (each->access & CUWHY_WRITES && each->address < input->address + input->extent &&
            input->address < each->address + each->extent)
            return true;
    return false;
}

void surveys_drop(void) {
    free_surveyed(open_operator);
    open_operator = NULL;
}

void surveys_begin(struct operator_call *op) {
    if (!(settings_get()->checks & CHECK_NUMBERS) || !backend->survey)
        return;
    if (op->flags & CUWHY_CONTINUED) {
        if (open_operator && !open_operator->more)
            open_operator->more = operator_retain(op);
        return;
    }
    struct surveyed_operator *surveyed = open_operator = HEAP_NEW(struct surveyed_operator);
    surveyed->op = operator_retain(op);
    surveyed->is_scaled = is_step_scaled;
    bool wants_signs = operator_numbers_needs_signs(op);
    for (uint32_t i = 0; i < op->operand_count; i++)
        if (op->operands[i].access & CUWHY_READS && is_real(&op->operands[i]))
            add(surveyed, &op->operands[i], false);
    survey_list early = {0};
    for (size_t i = 0; i < surveyed->operands.count; i++) {
        struct surveyed_operand *input = &surveyed->operands.items[i];
        input->survey.wants_signs = wants_signs;
        input->is_overwritten = is_overwritten(op, input->survey.operand);
        if (input->is_overwritten)
            VECTOR_PUSH(&early, &input->survey);
    }
    submit(op, &early, early.count);
}

const struct operator_call *surveys_open_operator(void) {
    return open_operator ? open_operator->op : NULL;
}

static void add_results(struct surveyed_operator *surveyed, const struct operator_call *op) {
    for (uint32_t i = 0; op && i < op->operand_count; i++)
        if (op->operands[i].access & CUWHY_WRITES && is_real(&op->operands[i]))
            add(surveyed, &op->operands[i], true);
}

/* Says whether a result may be other than finite. */
static bool survey_the_rest(struct surveyed_operator *surveyed, size_t input_count) {
    struct surveyed_operand *operands = surveyed->operands.items;
    size_t count = surveyed->operands.count;
    survey_list list = {0};
    for (size_t i = input_count; i < count; i++)
        VECTOR_PUSH(&list, &operands[i].survey);
    for (size_t i = 0; i < input_count; i++)
        if (!operands[i].is_overwritten)
            VECTOR_PUSH(&list, &operands[i].survey);
    submit(surveyed->op, &list, count - input_count);
    bool may_be_odd = false;
    for (size_t i = input_count; i < count; i++)
        may_be_odd |= operands[i].survey.late || survey_is_odd(&operands[i].survey);
    return may_be_odd;
}

/* False if one of its answers has yet to come. */
static bool take_answers(struct surveyed_operator *surveyed) {
    for (size_t i = 0; i < surveyed->operands.count; i++) {
        struct survey *each = &surveyed->operands.items[i].survey;
        uint32_t tag = each->late ? __atomic_load_n(&each->late->tag, __ATOMIC_ACQUIRE) : 0;
        if (!each->late)
            continue;
        if ((int32_t)(tag - each->record.tag) < 0)
            return false;
        each->is_unknown = tag != each->record.tag;
        if (!each->is_unknown && each->late->has_facts)
            each->record = *each->late;
        each->late = NULL;
    }
    return true;
}

static void send(nan_findings *findings, deposit_messages *deposits) {
    for (size_t i = 0; i < findings->count; i++)
        finding_send(findings->items[i]);
    VECTOR_FREE(findings);
    deposits_send(deposits);
}

/* Takes null. An operator whose stream stays behind is passed over once too many wait for it. */
static void pass_on(struct surveyed_operator *latest, size_t most_waiting) {
    nan_findings findings = {0};
    deposit_messages deposits = {0};
    struct surveyed_operator *done = NULL;
    bool has_skipped = false;
    lock_take(LOCK_NUMBERS);
    if (latest) {
        *(waiting.first ? &waiting.last->next : &waiting.first) = latest;
        waiting.last = latest;
        waiting.count++;
    }
    for (struct surveyed_operator *first; (first = waiting.first);) {
        if (take_answers(first))
            nans_follow(first, &findings);
        else if (waiting.count > most_waiting)
            has_skipped = true;
        else
            break;
        waiting.first = first->next;
        waiting.count--;
        first->next = done;
        done = first;
    }
    if (done)
        nans_deposit(&deposits);
    deposits_set_pending(PENDING_SURVEYS, waiting.count);
    lock_release(LOCK_NUMBERS);
    for (struct surveyed_operator *next; done; done = next) {
        next = done->next;
        free_surveyed(done);
    }
    const struct context *context = has_skipped ? context_latest() : NULL;
    if (context && !context->failure_explained)
        channel_give_up("numbers", "the card had not finished some operators in time");
    send(&findings, &deposits);
}

static bool has_empty_input(const struct operator_call *op) {
    return op->operand_count && op->operands->access & CUWHY_READS && !op->operands->extent;
}

void surveys_end(unsigned given) {
    struct surveyed_operator *surveyed = open_operator;
    open_operator = NULL;
    size_t input_count = surveyed->operands.count;
    surveyed->given = given;
    add_results(surveyed, surveyed->op);
    add_results(surveyed, surveyed->more);
    /* Filling a huge tensor costs the virtual GPU nothing until its bytes are read. */
    bool may_be_odd =
        (input_count || given & CUWHY_GIVEN_INFINITY || has_empty_input(surveyed->op)) &&
        survey_the_rest(surveyed, input_count);
    if (may_be_odd || waiting.count || nans_are_followed())
        pass_on(surveyed, MOST_WAITING);
    else
        free_surveyed(surveyed);
}

void surveys_collect(void) {
    if (waiting.count)
        pass_on(NULL, MOST_WAITING);
}

void surveys_note_copy(uint64_t address, uint64_t size, const char *bytes) {
    surveys_collect();
    const struct allocation *block = nans_are_followed() ? allocation_or_block_at(address) : NULL;
    if (!block)
        return;
    deposit_messages deposits = {0};
    lock_take(LOCK_NUMBERS);
    if (bytes)
        nans_follow_fetch(block->serial, address, size, bytes);
    else
        nans_follow_overwrite(block->serial, address, size);
    nans_deposit(&deposits);
    lock_release(LOCK_NUMBERS);
    deposits_send(&deposits);
}

void surveys_settle(void) {
    const struct context *context = context_latest();
    for (unsigned waited = 0; waiting.count && waited < PATIENCE_MILLISECONDS; waited++) {
        pass_on(NULL, MOST_WAITING);
        if (!context || context->failure_explained || context->destroyed)
            break;
        nanosleep(&(struct timespec){.tv_nsec = waiting.count ? 1000000 : 0}, NULL);
    }
    pass_on(NULL, 0);
    nan_findings findings = {0};
    deposit_messages deposits = {0};
    lock_take(LOCK_NUMBERS);
    nans_settle(&findings);
    nans_deposit(&deposits);
    lock_release(LOCK_NUMBERS);
    send(&findings, &deposits);
    held_nans_settle();
}
