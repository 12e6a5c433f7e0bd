#include "ledger/survey.h"
#include "rig.h"

#include <string.h>

enum { COUNT = 9001 };

static const struct format {
    struct value_type type;
    uint64_t one;
} formats[] = {{{"float16", 'f', 2, 1}, 0x3c00},
               {{"bfloat16", 'f', 2, 1}, 0x3f80},
               {{"float32", 'f', 4, 1}, 0x3f800000},
               {{"float64", 'f', 8, 1}, 0x3ff0000000000000}};

/* Of an array of ones, with `bits` at the index and in the last element. */
static struct survey_record survey_with(const struct format *format, size_t index, uint64_t bits) {
    static uint64_t storage[COUNT];
    char *bytes = (char *)storage;
    size_t size = format->type.size;
    for (size_t i = 0; i < COUNT; i++)
        memcpy(bytes + i * size, i == index || i == COUNT - 1 ? &bits : &format->one, size);
    struct operand operand = {.type = &format->type,
                              .address = 4096,
                              .extent = COUNT * size,
                              .rank = 1,
                              .shape = (int64_t[]){COUNT},
                              .strides = (int64_t[]){1}};
    struct survey survey = {&operand, .wants_signs = true};
    survey_on_host(&survey, bytes);
    return survey.record;
}

static void each_fact_is_found_at_its_first_element(void **state) {
    (void)state;
    static const size_t indices[] = {0, 7, 1023, 1024, 4095, 4096, COUNT - 2};
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        uint64_t infinity = survey_infinity(&format->type);
        uint64_t sign = 1ull << (8 * format->type.size - 1);
        const struct {
            uint64_t bits;
            enum survey_fact fact;
        } samples[] = {{infinity + 1, SURVEY_NAN},
                       {UINT64_MAX >> (64 - 8 * format->type.size), SURVEY_NAN},
                       {infinity, SURVEY_INFINITY},
                       {infinity | sign, SURVEY_INFINITY},
                       {sign | 1, SURVEY_NEGATIVE},
                       {0, SURVEY_ZERO},
                       {sign, SURVEY_ZERO},
                       {infinity - 1, SURVEY_FACTS},
                       {1, SURVEY_FACTS}};
        for (size_t i = 0; i < COUNT_OF(samples) * COUNT_OF(indices); i++) {
            size_t index = indices[i % COUNT_OF(indices)], sample = i / COUNT_OF(indices);
            struct survey found = {.record = survey_with(format, index, samples[sample].bits)};
            for (enum survey_fact fact = 0; fact < SURVEY_FACTS; fact++) {
                assert_int_equal(survey_has(&found, fact), fact == samples[sample].fact);
                if (survey_has(&found, fact))
                    assert_int_equal(survey_offset(&found, fact), index);
            }
            assert_int_equal(found.record.nan_count, samples[sample].fact == SURVEY_NAN ? 2 : 0);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_fact_is_found_at_its_first_element)};
    return cmocka_run_group_tests(tests, rig_start, NULL);
}
