/* What is not finite among an operand's real numbers. A card answers late, through host memory. */
#pragma once

#include "ledger/operator.h"

enum survey_fact { SURVEY_NAN, SURVEY_INFINITY, SURVEY_NEGATIVE, SURVEY_ZERO, SURVEY_FACTS };

struct survey_record {
    /* Of the first such element in memory: its offset in elements, above the top 32 bits of its
     * value, and all inverted. So 0 stands for none. */
    uint64_t first[SURVEY_FACTS];
    uint64_t nan_count;
    uint32_t finished_blocks;
    uint32_t tag; /* It is written last. */
};

struct survey {
    const struct operand *operand;
    bool wants_signs; /* SURVEY_NEGATIVE and SURVEY_ZERO, which cost more. */
    /* Surveys that a back end answers late may share a gate, a number that is never 0. The results'
     * open it if they find a NaN or an infinity, and the others find nothing unless it is open. */
    uint32_t gate;
    bool opens_gate;
    /* The answer is in `record`, or will be in `late` once that has the same tag. */
    struct survey_record record;
    const struct survey_record *late;
};

/* The bits of an infinity, or 0 for a type that is not surveyed. */
uint64_t survey_infinity(const struct value_type *type);
/* Fills in the record, from the operand's own bytes. */
void survey_on_host(struct survey *survey, const char *bytes);

static inline bool survey_has(const struct survey *survey, enum survey_fact fact) {
    return survey->record.first[fact];
}

/* The first such element's offset in elements, and its value to six digits. */
uint64_t survey_offset(const struct survey *survey, enum survey_fact fact);
double survey_value(const struct survey *survey, enum survey_fact fact);
