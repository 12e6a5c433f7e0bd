/* What is not finite among an operand's real numbers. A card answers late, through host memory. */
#pragma once

#include "ledger/operator.h"

enum survey_fact { SURVEY_NAN, SURVEY_INFINITY, SURVEY_NEGATIVE, SURVEY_ZERO, SURVEY_FACTS };

struct survey_record {
    /* Of the first such element in memory: its offset in elements, above the top 32 bits of its
     * value, and all inverted. So 0 stands for none. */
    uint64_t first[SURVEY_FACTS];
    uint64_t nan_count;
    union {
        uint32_t finished_blocks; /* While a card gathers it. */
        uint32_t has_facts;       /* In a late answer. If not, the words above are stale. */
    };
    uint32_t tag; /* It is written last. */
};

struct survey {
    const struct operand *operand;
    bool wants_signs; /* SURVEY_NEGATIVE and SURVEY_ZERO, which cost more. */
    bool is_unknown;  /* It could not be looked at. */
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

/* Whether a NaN or an infinity has been found. */
static inline bool survey_is_odd(const struct survey *survey) {
    return survey_has(survey, SURVEY_NAN) || survey_has(survey, SURVEY_INFINITY);
}

/* The sign bits of the elements in 8 bytes, if each has this size. */
static inline uint64_t survey_signs(uint64_t size) {
    return size == 2 ? 0x8000800080008000 : size == 4 ? 0x8000000080000000 : 1ull << 63;
}

/* The first such element's offset in elements, and its value to six digits. */
uint64_t survey_offset(const struct survey *survey, enum survey_fact fact);
double survey_value(const struct survey *survey, enum survey_fact fact);
