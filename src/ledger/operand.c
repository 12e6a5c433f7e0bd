#include "ledger/operand.h"

#include "base/numbers.h"

uint64_t operand_extent(const struct operand *operand) {
    uint64_t last = 0;
    for (uint32_t axis = 0; axis < operand->rank; axis++) {
        if (operand->shape[axis] <= 0)
            return 0;
        last += (uint64_t)(operand->shape[axis] - 1) * (uint64_t)operand->strides[axis];
    }
    return (last + 1) * operand->type->size;
}

uint64_t operand_element_count(const struct operand *operand) {
    return shape_element_count(operand->shape, operand->rank);
}

uint64_t operand_offset(const struct operand *operand, uint64_t element) {
    uint64_t offset = 0;
    for (uint32_t axis = operand->rank; axis-- && element;) {
        offset += element % (uint64_t)operand->shape[axis] * (uint64_t)operand->strides[axis];
        element /= (uint64_t)operand->shape[axis];
    }
    return offset * operand->type->size;
}

/* Those that move, by rising stride. More than fit here would have 2^64 elements. */
static uint32_t sort_axes(const struct operand *operand, struct operand_axis *axes) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < operand->rank && count < OPERAND_MOST_AXES; i++) {
        struct operand_axis axis = {(uint64_t)operand->shape[i],
                                    (uint64_t)operand->strides[i] * operand->type->size};
        if (axis.count == 1 || !axis.stride)
            continue;
        uint32_t at = count++;
        for (; at && axes[at - 1].stride > axis.stride; at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    return count;
}

struct operand_spans operand_spans_of(const struct operand *operand) {
    struct operand_spans spans;
    struct span *span = &spans.first;
    *span = span_of(operand->address, operand->type->size, operand->access & CUWHY_WRITES);
    spans.count = 1;
    spans.axis_count = 0;
    for (uint32_t i = 0, count = sort_axes(operand, spans.axes); i < count; i++) {
        struct operand_axis axis = spans.axes[i];
        if (span->count == 1 && axis.stride <= span->size) {
            span->size += (axis.count - 1) * axis.stride;
        } else if (span->count == 1) {
            span->count = axis.count;
            span->stride = axis.stride;
        } else if (axis.stride == span->count * span->stride) {
            span->count *= axis.count;
        } else {
            spans.axes[spans.axis_count++] = axis;
            spans.count *= axis.count;
        }
    }
    return spans;
}

struct span operand_span_at(const struct operand_spans *spans, uint64_t index) {
    struct span span = spans->first;
    for (uint32_t i = 0; i < spans->axis_count; i++) {
        span.address += index % spans->axes[i].count * spans->axes[i].stride;
        index /= spans->axes[i].count;
    }
    return span;
}
