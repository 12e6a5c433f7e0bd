/* A subcommand's options and operands, parsed and checked. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "base/vector.h"

#include <stdint.h>

enum option_id {
#define OPTION(constant, ...) OPTION_##constant,
#include "cli/options.def"
#undef OPTION
    OPTION_COUNT
};

#define OPTION_BIT(constant) (1u << OPTION_##constant)

enum option_type {
    OPTION_TYPE_SWITCH,
    OPTION_TYPE_TEXT,
    OPTION_TYPE_DEVICE,
    OPTION_TYPE_DEVICE_COUNT,
    OPTION_TYPE_THREAD_COUNT,
    OPTION_TYPE_CHECKS,
    OPTION_TYPE_REGEX,
    OPTION_TYPE_ELEMENT,
    OPTION_TYPE_THREAD,
    OPTION_TYPE_SECONDS,
    OPTION_TYPE_FOLDER,
    OPTION_TYPE_INPUT,
    OPTION_TYPE_OUTPUT,
};

struct option_definition {
    const char *flag;
    enum option_type type;
    const char *placeholder, *variable, *help;
};

extern const struct option_definition option_table[OPTION_COUNT];

struct options {
    struct arena arena;
    /* Null if not given; "1" for a switch. A report's name has its %r, %h and %p replaced. */
    const char *values[OPTION_COUNT];
    VECTOR(const char *) suppression_files;
    VECTOR(char *) operands; /* Followed by a null, as for exec. */
    bool operands_are_command;
    bool wants_help;
};

struct option_rules {
    uint32_t allowed;      /* OPTION_BIT() of each. */
    bool stops_at_operand; /* What follows the first operand is that program's own. */
};

static inline bool option_is_allowed(struct option_rules rules, enum option_id id) {
    return rules.allowed >> id & 1;
}

/* `arguments` ends with a null. On a mistake, returns false and describes it in `error`. */
bool options_parse(struct options *options, struct option_rules rules, char **arguments,
                   struct text *error);
void options_free(struct options *options);
