#include "ledger/library_work.h"

#include "host/site.h"
#include "ledger/operand.h"

_Thread_local struct library_work *library_work_in_progress;

struct library_work *library_work_retain(struct library_work *work) {
    if (work)
        work->references++;
    return work;
}

void library_work_release(struct library_work *work) {
    if (work && !--work->references)
        work->destroy(work);
}

const struct site *library_work_site(struct library_work *work) {
    if (!work->site)
        work->site = site_here();
    return work->site;
}

uint64_t library_operand_extent(const struct library_operand *operand) {
    uint64_t elements = 1, reach;
    bool overflows = false;
    for (uint32_t axis = 0; axis < operand->rank; axis++) {
        if (operand->shape[axis] <= 0)
            return 0;
        overflows |=
            __builtin_mul_overflow(operand->shape[axis] - 1, operand->strides[axis], &reach);
        overflows |= __builtin_add_overflow(elements, reach, &elements);
    }
    overflows |= __builtin_mul_overflow(elements, operand->type->size, &reach);
    return overflows ? UINT64_MAX : reach;
}

struct library_operand library_operand_pointers(const struct library_operand *operand) {
    static const struct value_type pointer = {"pointer", 'u', sizeof(uint64_t), 1};
    return (struct library_operand){.name = operand->name,
                                    .address = operand->address,
                                    .access = CUWHY_READS,
                                    .type = &pointer,
                                    .rank = 1,
                                    .shape = {operand->pointer_count},
                                    .strides = {1}};
}

bool library_scalar_is_zero(const struct value_type *type, const void *bytes) {
    uint32_t part = type->kind == 'c' ? type->size / 2 : type->size;
    bool has_sign = type->kind == 'c' || type->kind == 'f';
    for (uint32_t i = 0; i < type->size; i++)
        if (((const uint8_t *)bytes)[i] & (has_sign && i % part == part - 1 ? 0x7f : 0xff))
            return false;
    return true;
}

static bool visit_triangle(const struct library_operand *operand, uint64_t most,
                           void (*visit)(const struct span *, void *), void *data) {
    int64_t rows = operand->shape[0], batch = operand->rank > 2 ? operand->shape[2] : 1;
    bool is_lower = operand->part == LIBRARY_LOWER || operand->part == LIBRARY_BELOW_DIAGONAL;
    int64_t skipped = operand->part >= LIBRARY_BELOW_DIAGONAL;
    uint64_t size = operand->type->size;
    if ((uint64_t)operand->shape[1] > most / (uint64_t)batch)
        return false;
    for (int64_t member = 0; member < batch; member++)
        for (int64_t column = 0; column < operand->shape[1]; column++) {
            int64_t first = is_lower ? column + skipped : 0;
            int64_t end = is_lower || column + 1 - skipped > rows ? rows : column + 1 - skipped;
            int64_t offset = member * operand->strides[2] + column * operand->strides[1] + first;
            struct span span =
                span_of(operand->address + (uint64_t)offset * size, (uint64_t)(end - first) * size,
                        operand->access & CUWHY_WRITES);
            if (first < end)
                visit(&span, data);
        }
    return true;
}

bool library_operand_visit(const struct library_operand *operand, uint64_t most,
                           void (*visit)(const struct span *, void *), void *data) {
    uint64_t extent = library_operand_extent(operand);
    if (!extent || extent == UINT64_MAX)
        return !extent;
    if (operand->part != LIBRARY_WHOLE)
        return visit_triangle(operand, most, visit, data);
    struct operand_spans spans = operand_spans_of(&(struct operand){.access = operand->access,
                                                                    .type = operand->type,
                                                                    .address = operand->address,
                                                                    .rank = operand->rank,
                                                                    .shape = operand->shape,
                                                                    .strides = operand->strides});
    for (uint64_t i = 0; spans.count <= most && i < spans.count; i++) {
        struct span span = operand_span_at(&spans, i);
        visit(&span, data);
    }
    return spans.count <= most;
}

static void add_span(const struct span *span, void *work) {
    work_add_spans(work, span, 1);
}

void work_add_library_operand(struct work *work, const struct library_operand *operand) {
    enum { MOST_SPANS = 4096 };
    const struct library_operand *factor = operand->factor;
    if (operand->is_on_host)
        return;
    if (operand->pointer_count) {
        struct library_operand pointers = library_operand_pointers(operand);
        library_operand_visit(&pointers, MOST_SPANS, add_span, work);
    }
    bool may_be_unused = factor && !(operand->access & CUWHY_WRITES) && factor->has_value &&
                         library_scalar_is_zero(factor->type, factor->value);
    if (operand->pointer_count || operand->access & CUWHY_PARTLY || may_be_unused ||
        !library_operand_visit(operand, MOST_SPANS, add_span, work))
        work->precision = SPANS_SAMPLED;
}

struct work *work_of_library(struct library_work *library, bool wants_spans) {
    struct work *work = work_create(WORK_LAUNCH, library->name, NULL);
    work->site = library_work_site(library);
    work->framework = site_framework(work->site);
    work->from_runtime = true;
    work->stream_call = library->lacks_stream ? library->stream_call : NULL;
    work->is_complete = true;
    /* What lies past an operand's allocation has had its finding. */
    if (cause_stands(library->cause))
        work->precision = SPANS_SAMPLED;
    else
        for (uint32_t i = 0; wants_spans && i < library->operand_count; i++)
            work_add_library_operand(work, &library->operands[i]);
    return work;
}
