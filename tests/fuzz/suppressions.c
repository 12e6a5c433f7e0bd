/* The input as a file of rules, and as a name, which the rule that we write for it must match. */
#include "fuzz.h"
#include "report/suppress.h"

static void read_as_rules(const char *content) {
    struct suppressions suppressions = {0};
    struct text error = {0};
    REQUIRE(suppressions_parse(&suppressions, content, &error) || error.length);
    suppressions_match(
        &suppressions, FINDING_DATA_RACE,
        &(struct suppression_subject){"maths::scale<float>", "/src/a b/é.cu", "main"});
    suppressions_match(&suppressions, FINDING_DATA_RACE, &(struct suppression_subject){0});
    text_free(&error);
    suppressions_free(&suppressions);
}

static void write_rule_for(const char *name) {
    struct suppressions suppressions = {0};
    const struct suppression_subject subject = {name, name, name};
    struct text rule = {0}, error = {0};
    suppressions_write_rule(&rule, FINDING_DATA_RACE, &subject);
    REQUIRE(suppressions_parse(&suppressions, rule.bytes, &error));
    REQUIRE(suppressions_match(&suppressions, FINDING_DATA_RACE, &subject));
    text_free(&rule);
    suppressions_free(&suppressions);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *content = fuzz_string(bytes, size);
    read_as_rules(content);
    write_rule_for(content);
    free(content);
    return 0;
}
