#include "cli/options.h"

#include "base/question.h"
#include "cli/values.h"
#include "report/suggest.h"

#include <string.h>

const struct option_definition option_table[OPTION_COUNT] = {
#define OPTION(constant, flag, type, placeholder, variable, help) \
    {flag, OPTION_TYPE_##type, placeholder, variable, help},
#include "cli/options.def"
#undef OPTION
};

struct option_parser {
    struct options *options;
    struct option_rules rules;
    char **next;
    struct text *error;
};

static bool find_option(const struct option_parser *parser, const char *flag, enum option_id *id) {
    struct suggestion suggestion = {.typed = flag};
    suggestion_consider(&suggestion, "--help");
    for (*id = 0; *id < OPTION_COUNT; (*id)++) {
        if (!option_is_allowed(parser->rules, *id))
            continue;
        if (string_equals(flag, option_table[*id].flag))
            return true;
        suggestion_consider(&suggestion, option_table[*id].flag);
    }
    text_format(parser->error, "unknown option '%s'", flag);
    suggestion_add(parser->error, &suggestion);
    return false;
}

/* `source` is the flag or the variable that gave the value. */
static bool set_value(const struct option_parser *parser, enum option_id id, const char *source,
                      const char *value) {
    struct options *options = parser->options;
    struct text problem = {0};
    value = value_check(&options->arena, option_table[id].type, value, &problem);
    if (!value)
        text_format(parser->error, "%s: %s", source, problem.bytes);
    else if (id == OPTION_SUPPRESS)
        VECTOR_PUSH(&options->suppression_files, value);
    else if (id == OPTION_WHY && options->values[id])
        value =
            arena_format(&options->arena, "%s" QUESTION_SEPARATOR "%s", options->values[id], value);
    text_free(&problem);
    options->values[id] = value;
    return value;
}

static bool parse_option(struct option_parser *parser, const char *argument) {
    const char *equals = strchr(argument, '='), *value = equals ? equals + 1 : NULL;
    const char *flag = arena_substring(&parser->options->arena, argument, strcspn(argument, "="));
    enum option_id id;
    if (!find_option(parser, flag, &id))
        return false;
    if (option_table[id].type == OPTION_TYPE_SWITCH) {
        if (value)
            text_format(parser->error, "%s takes no value", flag);
        return !value && set_value(parser, id, flag, "1");
    }
    if (!value && *parser->next && !string_starts_with(*parser->next, "--"))
        value = *parser->next++;
    if (!value || !*value) {
        text_format(parser->error, "%s needs a value: %s %s", flag, flag,
                    option_table[id].placeholder);
        return false;
    }
    return set_value(parser, id, flag, value);
}

static bool take_defaults_from_environment(const struct option_parser *parser) {
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_definition *option = &option_table[id];
        const char *value = option->variable ? getenv(option->variable) : NULL;
        if (!value || !*value || parser->options->values[id] ||
            !option_is_allowed(parser->rules, id) ||
            (option->type == OPTION_TYPE_SWITCH && string_equals(value, "0")))
            continue;
        if (!set_value(parser, id, option->variable, value))
            return false;
    }
    return true;
}

bool options_parse(struct options *options, struct option_rules rules, char **arguments,
                   struct text *error) {
    struct option_parser parser = {options, rules, arguments, error};
    bool only_operands = false;
    options->operands_are_command = rules.stops_at_operand;
    while (*parser.next && !options->wants_help) {
        char *argument = *parser.next++;
        if (only_operands || argument[0] != '-' || !argument[1]) {
            VECTOR_PUSH(&options->operands, argument);
            only_operands |= rules.stops_at_operand;
        } else if (string_equals(argument, "--")) {
            only_operands = true;
        } else if (string_equals(argument, "--help") || string_equals(argument, "-h")) {
            options->wants_help = true;
        } else if (!parse_option(&parser, argument)) {
            return false;
        }
    }
    VECTOR_PUSH(&options->operands, NULL);
    options->operands.count--;
    return options->wants_help || take_defaults_from_environment(&parser);
}

void options_free(struct options *options) {
    VECTOR_FREE(&options->suppression_files);
    VECTOR_FREE(&options->operands);
    arena_free(&options->arena);
}
