#include "ledger/survey.h"

#include "base/numbers.h"
#include "ledger/operand.h"
#include "ptx/trace.h"

#include <string.h>

static enum ptx_type type_of(const struct value_type *type) {
    if (type->kind != 'f')
        return PTX_NO_TYPE;
    if (type->size == 2)
        return type->name[0] == 'b' ? PTX_BF16 : PTX_F16;
    return type->size == 4 ? PTX_F32 : type->size == 8 ? PTX_F64 : PTX_NO_TYPE;
}

uint64_t survey_infinity(const struct value_type *type) {
    static const uint64_t infinities[PTX_TYPE_COUNT] = {[PTX_F16] = 0x7c00,
                                                        [PTX_BF16] = 0x7f80,
                                                        [PTX_F32] = 0x7f800000,
                                                        [PTX_F64] = 0x7ff0000000000000};
    return infinities[type_of(type)];
}

/* Adding its lowest bit to an exponent carries into the sign only if it is all ones. */
static bool is_finite(const char *bytes, uint64_t length, unsigned size, uint64_t infinity) {
    uint64_t each = UINT64_MAX / (UINT64_MAX >> (64 - 8 * size));
    uint64_t exponents = infinity * each, lowest = (infinity & -infinity) * each;
    uint64_t carries[4] = {0}, words[4], at = 0;
    for (; at + sizeof words <= length; at += sizeof words) {
        memcpy(words, bytes + at, sizeof words);
        for (unsigned i = 0; i < 4; i++)
            carries[i] |= (words[i] & exponents) + lowest;
    }
    memset(words, 0, sizeof words);
    memcpy(words, bytes + at, length - at);
    uint64_t all = 0;
    for (unsigned i = 0; i < 4; i++)
        all |= carries[i] | ((words[i] & exponents) + lowest);
    return !(all & each << (8 * size - 1));
}

static void survey_run(struct survey *survey, const char *bytes, uint64_t start, uint64_t length) {
    unsigned size = survey->operand->type->size;
    uint64_t infinity = survey_infinity(survey->operand->type), sign = 1ull << (8 * size - 1);
    struct survey_record *record = &survey->record;
    if (!survey->wants_signs && is_finite(bytes + start, length, size, infinity))
        return;
    for (uint64_t at = start; at < start + length; at += size) {
        uint64_t bits = size == 2   ? *(const uint16_t *)(bytes + at)
                        : size == 4 ? *(const uint32_t *)(bytes + at)
                                    : *(const uint64_t *)(bytes + at);
        uint64_t magnitude = bits & ~sign;
        enum survey_fact fact = magnitude > infinity    ? SURVEY_NAN
                                : magnitude == infinity ? SURVEY_INFINITY
                                : !magnitude            ? SURVEY_ZERO
                                : bits & sign           ? SURVEY_NEGATIVE
                                                        : SURVEY_FACTS;
        record->nan_count += fact == SURVEY_NAN;
        if (fact != SURVEY_FACTS && !record->first[fact])
            record->first[fact] =
                ~(min_u64(at / size, UINT32_MAX - 1) << 32 | (size == 8 ? bits >> 32 : bits));
    }
}

void survey_on_host(struct survey *survey, const char *bytes) {
    struct operand_spans spans = operand_spans_of(survey->operand);
    for (uint64_t i = 0; i < spans.count; i++) {
        struct span span = operand_span_at(&spans, i);
        for (uint64_t run = 0; run < span.count; run++)
            survey_run(survey, bytes, span.address - survey->operand->address + run * span.stride,
                       span.size);
    }
}

uint64_t survey_offset(const struct survey *survey, enum survey_fact fact) {
    return ~survey->record.first[fact] >> 32;
}

double survey_value(const struct survey *survey, enum survey_fact fact) {
    enum ptx_type type = type_of(survey->operand->type);
    uint64_t bits = (uint32_t)~survey->record.first[fact];
    return trace_real(type == PTX_F64 ? bits << 32 : bits, type);
}
