#include "driver/virtual/operators.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "checks/order/order.h"
#include "checks/outputs/hole.h"
#include "checks/wording/operators.h"
#include "checks/wording/wording.h"
#include "driver/virtual/gaps.h"
#include "driver/work.h"
#include "ledger/operand.h"
#include "vgpu/vgpu.h"

#include <string.h>

static _Atomic(cuwhy_replay *) replay;

/* An operator about to be computed. */
struct operator_run {
    const struct operator_call *op;
    int64_t *words;               /* They get the host addresses. */
    const struct node_note *node; /* For a captured one, with */
    const struct site *graph_site;
};

static const char *host_of(const struct operator_run *run, const struct operand *operand) {
    return (const char *)run->words[operand->address_word];
}

/* As after a kernel's fault, every later call in the context fails. */
static void fail(struct finding *finding, CUresult error) {
    struct context *context = context_current();
    context->failure_explained = true;
    if (finding && !finding_send(finding))
        context->failure_suppressed = true;
    vgpu_fail(error);
}

/* ---- Memory ---- */

/* Null if it is live, or a finding about it stands. */
static struct finding *check_freed(const struct operator_run *run, const struct operand *operand) {
    struct allocation *owner = allocation_at(operand->address);
    if (owner && owner->pooled && !owner->freed_at)
        owner = run->node ? allocation_dropped_block(operand->address, run->node->serial)
                          : allocation_or_block_at(operand->address);
    if (!owner || !owner->freed_at || cause_stands(*wording_freed_mark(owner)))
        return NULL;
    struct finding *finding = operators_word_freed(run->op, operand, owner, run->graph_site);
    *wording_freed_mark(owner) = cause_of(finding);
    return finding;
}

static bool find_memory(const struct operator_run *run) {
    for (uint32_t i = 0; i < run->op->operand_count; i++) {
        const struct operand *operand = &run->op->operands[i];
        if (!operand->extent)
            continue;
        void *host = vgpu_host_bytes(operand->address, operand->extent);
        struct finding *freed = operand->access && (!host || settings_get()->checks & CHECK_BOUNDS)
                                    ? check_freed(run, operand)
                                    : NULL;
        if (!host) {
            fail(freed ? freed : operators_word_unbacked(run->op, operand),
                 CUDA_ERROR_ILLEGAL_ADDRESS);
            return false;
        }
        if (freed)
            finding_send(freed);
        run->words[operand->address_word] = (int64_t)host;
    }
    return true;
}

/* ---- Unwritten bytes ---- */

static bool may_have_gaps(const struct operand *operand) {
    return gaps_may_lie_in(operand->address, operand->extent);
}

static void mark_written(uint64_t start, uint64_t size, void *unused) {
    (void)unused;
    vgpu_mark_written(start, size);
}

static void visit_runs(const struct operand *operand, void (*visit)(uint64_t, uint64_t, void *),
                       void *data) {
    struct operand_spans spans = operand_spans_of(operand);
    for (uint64_t i = 0; i < spans.count; i++) {
        struct span span = operand_span_at(&spans, i);
        for (uint64_t run = 0; run < span.count; run++)
            visit(span.address + run * span.stride, span.size, data);
    }
}

static void report_gaps(const struct operator_call *op, const struct operand *operand,
                        const struct gaps *gaps) {
    struct allocation *owner = allocation_or_block_at(gaps->first);
    if (operators_runs_on_dummies(op))
        return;
    if (owner && (cause_stands(owner->unwritten) || cause_stands(owner->misuse) ||
                  allocation_may_be_written_unseen(owner)))
        return;
    struct finding *finding =
        operators_word_unwritten(op, operand, gaps->first, gaps->bytes, gaps->total);
    bool has_cause =
        gaps->total == operand->extent &&
        hole_explain_use(finding, operand->address, gaps->total, gaps->total - gaps->bytes, NULL);
    if (owner && (has_cause || finding->severity == FINDING_ERROR))
        owner->unwritten = cause_of(finding);
    finding_send(finding);
}

/* Says whether unwritten bytes are moved. */
static bool check_reads(const struct operator_call *op) {
    bool moves_gaps = false;
    for (const struct operand *each = op->operands; each < op->operands + op->operand_count;
         each++) {
        bool is_partly = each->access & CUWHY_PARTLY, is_moved = each->access & CUWHY_MOVES;
        if (!(is_partly ? is_moved : each->access & CUWHY_READS) || !may_have_gaps(each))
            continue;
        struct gaps gaps = {0};
        if (!is_partly)
            visit_runs(each, gaps_count, &gaps);
        if (is_moved)
            moves_gaps |= is_partly || gaps.bytes;
        else if (gaps.bytes && settings_checks_kernel(op->name))
            report_gaps(op, each, &gaps);
    }
    return moves_gaps;
}

static void mark_results(const struct operator_call *op) {
    for (const struct operand *each = op->operands; each < op->operands + op->operand_count; each++)
        if (each->access & CUWHY_WRITES && !(each->access & CUWHY_PARTLY) && may_have_gaps(each))
            visit_runs(each, mark_written, NULL);
}

void cuwhy_written_elements(uint64_t address, uint64_t count, uint32_t size, uint8_t *flags,
                            uint32_t sets) {
    uint64_t end = address + count * size;
    if (!flags) {
        vgpu_mark_written(address, count * size);
    } else if (sets) {
        for (uint64_t first = 0, next; first < count; first = next) {
            const uint8_t *other = memchr(flags + first, !flags[first], count - first);
            next = other ? (uint64_t)(other - flags) : count;
            (flags[first] ? vgpu_mark_written : vgpu_mark_unwritten)(address + first * size,
                                                                     (next - first) * size);
        }
    } else {
        memset(flags, 1, count);
        for (uint64_t at = address; (at = vgpu_find_written(at, end, false)) < end;) {
            uint64_t first = (at - address) / size;
            at = vgpu_find_written(at, end, true);
            memset(flags + first, 0, (at - address + size - 1) / size - first);
        }
    }
}

/* ---- Guards ---- */

static bool passes_guards(const struct operator_run *run) {
    for (uint32_t i = 0; i < run->op->guard_count; i++) {
        const struct guard *guard = &run->op->guards[i];
        struct violation violation = guard_scan(guard, host_of(run, guard->values));
        if (!violation.count)
            continue;
        /* Values that nothing wrote have had their finding. */
        const struct allocation *owner = allocation_or_block_at(guard->values->address);
        bool is_explained = owner && cause_stands(owner->unwritten) && may_have_gaps(guard->values);
        fail(is_explained ? NULL : operators_word_violation(run->op, guard, &violation),
             CUDA_ERROR_ASSERT);
        return false;
    }
    return true;
}

/* One element that is surely touched stands for an operand that is touched in part. False if there
 * is none. The guards must have passed. */
static bool find_sample(const struct operator_run *run, const struct operand *operand,
                        struct span *sample) {
    uint64_t offset = 0, size = operand->type->size;
    if (!(operand->access & CUWHY_PICKED) || !operand->extent)
        return false;
    for (const struct guard *guard = run->op->guards;
         guard < run->op->guards + run->op->guard_count; guard++) {
        if (guard->target != operand)
            continue;
        if (!guard->values->extent)
            return false;
        uint64_t bits = 0;
        memcpy(&bits, host_of(run, guard->values), min_u64(guard->values->type->size, sizeof bits));
        int64_t index = guard_integer(guard->values->type, bits);
        index += index < 0 ? guard->limit : 0;
        offset += guard->axis < 0 ? operand_offset(operand, (uint64_t)index)
                                  : (uint64_t)(index * operand->strides[guard->axis]) * size;
    }
    *sample = span_of(operand->address + offset, size, operand->access & CUWHY_WRITES);
    return true;
}

/* For an operator that adds to some of an operand's elements. */
static void check_samples(const struct operator_run *run) {
    for (uint32_t i = 0; i < run->op->operand_count; i++) {
        const struct operand *operand = &run->op->operands[i];
        struct span sample;
        struct gaps gaps = {0};
        if (operand->access & CUWHY_MOVES || !find_sample(run, operand, &sample) ||
            vgpu_find_written(sample.address, span_end(&sample), false) == span_end(&sample))
            continue;
        visit_runs(operand, gaps_count, &gaps);
        report_gaps(run->op, operand, &gaps);
    }
}

/* ---- The steps ---- */

static enum cuwhy_operator_step prepare(const struct operator_run *run, CUstream stream) {
    const struct operator_call *op = run->op;
    CUresult error = vgpu_await_stream(stream);
    work_collect(BACKEND_NOT_WAITED);
    if (error != CUDA_SUCCESS)
        return CUWHY_REFUSED;
    if (!(op->flags & CUWHY_CONTINUED)) {
        channel_count(CHANNEL_LAUNCHES);
        channel_count(CHANNEL_CHECKED);
    }
    if (!find_memory(run))
        return CUWHY_SKIP;
    bool follows_writes = settings_get()->checks & CHECK_INIT;
    bool moves_gaps = follows_writes && check_reads(op);
    if (!passes_guards(run))
        return CUWHY_SKIP;
    if (follows_writes)
        check_samples(run);
    if (follows_writes && !moves_gaps)
        mark_results(op);
    return moves_gaps ? CUWHY_COMPUTE_WITH_GAPS : CUWHY_COMPUTE;
}

static bool is_computed(enum cuwhy_operator_step step) {
    return step == CUWHY_COMPUTE || step == CUWHY_COMPUTE_WITH_GAPS;
}

enum cuwhy_operator_step virtual_begin_operator(struct operator_call *op, struct work *work,
                                                int64_t *words) {
    struct operator_run run = {op, words, NULL, NULL};
    enum cuwhy_operator_step step = prepare(&run, op->stream);
    struct span sample;
    for (uint32_t i = 0; is_computed(step) && order_wants_spans() && i < op->operand_count; i++)
        if (find_sample(&run, &op->operands[i], &sample))
            VECTOR_PUSH(&work->spans, sample);
    return step;
}

void virtual_survey(const struct operator_call *op, struct survey *const *surveys, size_t count,
                    size_t leading) {
    (void)op;
    bool is_odd = false;
    for (size_t i = 0; i < count && (i < leading || is_odd); i++) {
        const struct operand *operand = surveys[i]->operand;
        const char *bytes = vgpu_host_bytes(operand->address, operand->extent);
        surveys[i]->is_unknown = !bytes;
        if (bytes)
            survey_on_host(surveys[i], bytes);
        is_odd |= survey_is_odd(surveys[i]);
    }
}

void cuwhy_set_replay(cuwhy_replay *function) {
    replay = function;
}

CUresult virtual_replay_operator(struct call *call, const struct node_note *note, CUstream stream) {
    const struct operator_call *op = note->op;
    struct operator_run run = {op, heap_copy(op->words, op->word_count * sizeof *op->words), note,
                               call_site(call)};
    enum cuwhy_operator_step step = prepare(&run, stream);
    bool has_failed = is_computed(step) && !replay(run.words, step);
    free(run.words);
    call->explained |= has_failed;
    return has_failed ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}
