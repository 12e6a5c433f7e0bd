#include "ledger/operator.h"

#include "base/heap.h"
#include "host/compiled_lines.h"
#include "host/site.h"
#include "host/stack.h"
#include "ledger/operand.h"

#include <string.h>

enum {
    MOST_NAMES = 1 << 14,
    FORWARD_LINES = 1 << 17, /* The lines of this many of the latest autograd nodes are kept. */
    MOST_SPANS = 4096,       /* For one operand. The rest of it is left out. */
};

/* ---- Names ---- */

static const char *names[MOST_NAMES] = {[1] = "something"}; /* 1 stands for those past the limit. */
static atomic_uint name_count = 2;
static struct name_map name_numbers;

uint32_t cuwhy_name(const char *name) {
    LOCKED(LOCK_LEDGER);
    uintptr_t number = (uintptr_t)name_map_get(&name_numbers, name, strlen(name));
    if (number || name_count == MOST_NAMES)
        return number ? (uint32_t)number : 1;
    number = name_count;
    names[number] = heap_string(name);
    name_map_put(&name_numbers, names[number], strlen(name), (void *)number);
    return name_count++;
}

const char *operator_name_of(uint64_t number) {
    return number < name_count ? names[number] : NULL;
}

/* ---- Lines ---- */

/* Each thread numbers its own nodes, so a number that two threads have used names no line. */
static struct forward_line {
    int64_t node;
    const void *thread;
    const struct site *site;
} forward_lines[FORWARD_LINES];

/* A node is made before its operator runs, so its first operator is its own. */
static void note_forward_line(int64_t node, const struct site *site) {
    static _Thread_local char thread;
    LOCKED(LOCK_LEDGER);
    struct forward_line *line = &forward_lines[node % FORWARD_LINES];
    if (line->node != node || !line->thread)
        *line = (struct forward_line){node, &thread, site};
    else if (line->thread != &thread && site_user_hash(line->site) != site_user_hash(site))
        line->site = NULL;
}

static const struct site *find_forward_line(int64_t node) {
    LOCKED(LOCK_LEDGER);
    const struct forward_line *line = &forward_lines[node % FORWARD_LINES];
    return line->node == node ? line->site : NULL;
}

static void find_line(struct operator_call *op) {
    int64_t backward = op->words[CUWHY_OPERATOR_BACKWARD];
    op->site = site_in_python();
    /* A custom function or a hook has its own line. */
    const struct site *forward =
        backward >= 0 && site_is_lent(op->site) ? find_forward_line(backward) : NULL;
    if (forward) {
        op->backward_site = op->site;
        op->site = forward;
    }
    if (op->words[CUWHY_OPERATOR_RECORDS] >= 0)
        note_forward_line(op->words[CUWHY_OPERATOR_RECORDS], op->site);
}

void cuwhy_backward_begins(void) {
    site_lend(site_in_python());
}

void cuwhy_backward_ends(void) {
    site_end_loan();
}

void cuwhy_compiled_line(const char *generated_file, uint32_t generated_line, const char *file,
                         uint32_t line, const char *function, int64_t limit) {
    struct site_frame own = {.file = file, .function = function, .line = line};
    own.foreign = site_path_is_foreign(file);
    compiled_lines_add(generated_file, generated_line, &own, limit);
}

/* ---- Reading the words ---- */

/* Gives the index of the word after it, or 0. */
static uint32_t read_operand(const struct operator_call *op, uint32_t at, struct operand *operand) {
    if (op->word_count - at < 2)
        return 0;
    uint64_t head = (uint64_t)op->words[at];
    uint32_t rank = head >> 8 & 0xff;
    *operand = (struct operand){.access = head & 0xff,
                                .name = operator_name_of(head >> 32),
                                .type = notes_type(head >> 16 & 0xffff),
                                .address = (uint64_t)op->words[at + 1],
                                .rank = rank,
                                .shape = op->words + at + 2,
                                .address_word = at + 1};
    if (op->word_count - at - 2 < 2 * rank || !operand->name || !operand->type)
        return 0;
    operand->strides = operand->shape + rank;
    operand->extent = operand_extent(operand);
    return at + 2 + 2 * rank;
}

static bool read_guard(const struct operator_call *op, const int64_t *words, struct guard *guard) {
    uint64_t values = (uint64_t)words[CUWHY_GUARD_VALUES];
    int64_t target = words[CUWHY_GUARD_TARGET], axis = words[CUWHY_GUARD_AXIS];
    if ((uint64_t)words[CUWHY_GUARD_KIND] >= CUWHY_GUARD_KIND_COUNT ||
        values >= op->operand_count || target >= op->operand_count ||
        (target >= 0 && axis >= op->operands[target].rank))
        return false;
    *guard = (struct guard){.kind = words[CUWHY_GUARD_KIND],
                            .values = &op->operands[values],
                            .target = target < 0 ? NULL : &op->operands[target],
                            .axis = (int)axis,
                            .limit = words[CUWHY_GUARD_LIMIT],
                            .extra = words[CUWHY_GUARD_EXTRA]};
    return true;
}

static bool read_words(struct operator_call *op) {
    uint32_t at = CUWHY_OPERATOR_WORDS;
    for (uint32_t i = 0; at && i < op->operand_count; i++)
        at = read_operand(op, at, &op->operands[i]);
    if (!at || (op->word_count - at) % CUWHY_GUARD_WORDS)
        return false;
    op->guard_count = (op->word_count - at) / CUWHY_GUARD_WORDS;
    op->guards = op->guard_count ? HEAP_ARRAY(struct guard, op->guard_count) : NULL;
    for (uint32_t i = 0; i < op->guard_count; i++, at += CUWHY_GUARD_WORDS)
        if (!read_guard(op, op->words + at, &op->guards[i]))
            return false;
    return op->name;
}

struct operator_call *operator_create(const int64_t *words, uint32_t word_count) {
    if (word_count < CUWHY_OPERATOR_WORDS ||
        (uint64_t)words[CUWHY_OPERATOR_OPERAND_COUNT] > word_count)
        return NULL;
    uint32_t operand_count = (uint32_t)words[CUWHY_OPERATOR_OPERAND_COUNT];
    struct operator_call *op = heap_resize(NULL, sizeof *op + word_count * sizeof *words +
                                                     operand_count * sizeof(struct operand));
    CUstream stream = (CUstream)words[CUWHY_OPERATOR_STREAM];
    *op = (struct operator_call){.references = 1,
                                 .name = operator_name_of((uint64_t)words[CUWHY_OPERATOR_NAME]),
                                 .flags = (unsigned)words[CUWHY_OPERATOR_FLAGS],
                                 .device = (CUdevice)words[CUWHY_OPERATOR_DEVICE],
                                 .stream = stream ? stream : CU_STREAM_LEGACY,
                                 .token = words[CUWHY_OPERATOR_TOKEN],
                                 .operands = (struct operand *)(op->words + word_count),
                                 .operand_count = operand_count,
                                 .word_count = word_count};
    memcpy(op->words, words, word_count * sizeof *words);
    if (!read_words(op)) {
        operator_release(op);
        return NULL;
    }
    find_line(op);
    return op;
}

/* ---- Its life ---- */

static VECTOR(int64_t) dropped_tokens; /* Under LOCK_LEDGER. */

struct operator_call *operator_retain(struct operator_call *op) {
    if (op)
        op->references++;
    return op;
}

void operator_release(struct operator_call *op) {
    if (!op || --op->references)
        return;
    if (op->token) {
        LOCKED(LOCK_LEDGER);
        VECTOR_PUSH(&dropped_tokens, op->token);
    }
    free(op->guards);
    free(op);
}

int64_t cuwhy_take_dropped_token(void) {
    LOCKED(LOCK_LEDGER);
    return dropped_tokens.count ? dropped_tokens.items[--dropped_tokens.count] : 0;
}

static _Thread_local struct operator_call *awaiting;

void operator_await_launch(struct operator_call *op) {
    operator_release(awaiting);
    awaiting = operator_retain(op);
}

struct operator_call *operator_take_awaiting(void) {
    struct operator_call *op = awaiting;
    awaiting = NULL;
    return op;
}

/* ---- As work ---- */

static void add_spans(struct work *work, const struct operand *operand) {
    struct operand_spans spans = operand_spans_of(operand);
    const struct allocation *allocation = allocation_at(operand->address);
    /* The host's own computation must not be taken for a read that comes too early. */
    if (operand->access & CUWHY_PARTLY || spans.count > MOST_SPANS ||
        (allocation && !allocation_is_on_device(allocation)))
        work->precision = SPANS_SAMPLED;
    for (uint64_t i = 0; !(operand->access & CUWHY_PARTLY) && i < spans.count && i < MOST_SPANS;
         i++)
        VECTOR_PUSH(&work->spans, operand_span_at(&spans, i));
}

struct work *work_of_operator(const struct operator_call *op, bool wants_spans) {
    struct work *work = work_create(WORK_LAUNCH, op->name, NULL);
    work->site = op->site;
    work->framework = CUWHY_PYTORCH;
    work->is_complete = true;
    for (uint32_t i = 0; wants_spans && i < op->operand_count; i++)
        if (op->operands[i].access & (CUWHY_READS | CUWHY_WRITES) && op->operands[i].extent)
            add_spans(work, &op->operands[i]);
    return work;
}
