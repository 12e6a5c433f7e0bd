#include "ledger/survey.h"

#include "base/numbers.h"
#include "host/clones.h"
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

typedef uint64_t survey_words __attribute__((vector_size(32)));

/* A bit for each fact that may hold of some element, in a whole number of survey_words. Adding to a
 * magnitude carries into the place of its sign only if it is above a limit. */
FOR_EACH_ISA static unsigned find_facts(const char *bytes, uint64_t length, unsigned size,
                                        uint64_t infinity) {
    uint64_t signs = survey_signs(size), each = signs >> (8 * size - 1);
    uint64_t above_infinity = ~signs - infinity * each;
    survey_words found[SURVEY_FACTS] = {0}, words;
    for (uint64_t at = 0; at < length; at += sizeof words) {
        memcpy(&words, bytes + at, sizeof words);
        survey_words magnitudes = words & ~signs;
        found[SURVEY_NAN] |= magnitudes + above_infinity;
        found[SURVEY_INFINITY] |= magnitudes + (above_infinity + each);
        found[SURVEY_NEGATIVE] |= words;
        found[SURVEY_ZERO] |= ~(magnitudes + ~signs);
    }
    unsigned facts = 0;
    for (unsigned i = 0; i < SURVEY_FACTS; i++)
        facts |= ((found[i][0] | found[i][1] | found[i][2] | found[i][3]) & signs ? 1u : 0) << i;
    return facts;
}

static void survey_elements(struct survey *survey, const char *bytes, uint64_t start,
                            uint64_t length) {
    unsigned size = survey->operand->type->size;
    uint64_t infinity = survey_infinity(survey->operand->type), sign = 1ull << (8 * size - 1);
    struct survey_record *record = &survey->record;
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

/* NaNs are counted, and of the others only the first is wanted. */
static unsigned wanted_facts(const struct survey *survey) {
    unsigned facts = 1u << SURVEY_NAN;
    for (unsigned i = SURVEY_INFINITY; i < (survey->wants_signs ? SURVEY_FACTS : SURVEY_NEGATIVE);
         i++)
        facts |= survey->record.first[i] ? 0 : 1u << i;
    return facts;
}

static void survey_run(struct survey *survey, const char *bytes, uint64_t start, uint64_t length) {
    enum { PIECE = 8192 };
    const struct value_type *type = survey->operand->type;
    uint64_t end = start + length / sizeof(survey_words) * sizeof(survey_words);
    for (uint64_t at = start; at < end; at += PIECE) {
        uint64_t size = min_u64(PIECE, end - at);
        if (find_facts(bytes + at, size, type->size, survey_infinity(type)) & wanted_facts(survey))
            survey_elements(survey, bytes, at, size);
    }
    survey_elements(survey, bytes, end, start + length - end);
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
