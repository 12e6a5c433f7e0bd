/* Where an operand's elements lie. */
#pragma once

#include "ledger/operator.h"

enum { OPERAND_MOST_AXES = 64 };

uint64_t operand_extent(const struct operand *operand);
uint64_t operand_element_count(const struct operand *operand);
/* From its address to an element, in bytes. Elements are numbered row by row. */
uint64_t operand_offset(const struct operand *operand, uint64_t element);

/* Its bytes as `count` spans of one shape. */
struct operand_spans {
    struct span first;
    uint64_t count;
    uint32_t axis_count;
    struct operand_axis {
        uint64_t count, stride; /* The stride is in bytes. */
    } axes[OPERAND_MOST_AXES];  /* That the spans lie along. */
};

/* For an operand that is not empty. */
struct operand_spans operand_spans_of(const struct operand *operand);
struct span operand_span_at(const struct operand_spans *spans, uint64_t index);
