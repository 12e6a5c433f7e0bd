/* Completion scripts, from the tables of commands and options. */
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/values.h"
#include "report/report.h"

#include <stdio.h>
#include <string.h>

/* The words that an option's value may be, if they are known. */
static bool has_choices(const struct option_definition *option) {
    return option->type == OPTION_TYPE_DEVICE || option->type == OPTION_TYPE_CHECKS;
}

static void print_choices(const struct option_definition *option) {
    if (option->type == OPTION_TYPE_CHECKS)
        fputs("all api bounds init race sync", stdout);
    for (size_t i = 0; option->type == OPTION_TYPE_DEVICE && value_device_name(i); i++)
        printf("%s%s", i ? " " : "", value_device_name(i));
}

static void print_bash_values(void) {
    puts("    case $previous in");
    for (const struct option_definition *option = option_table;
         option < option_table + OPTION_COUNT; option++) {
        if (!option->placeholder || option->type == OPTION_TYPE_TEXT)
            continue;
        printf("    %s) words='", option->flag);
        print_choices(option);
        puts("' ;;");
    }
}

static void print_bash_flags(const struct command *command) {
    printf("        %s) words='--help", command->name);
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (option_is_allowed(command->rules, id))
            printf(" %s", option_table[id].flag);
    puts("' ;;");
}

/* Where it offers nothing, bash falls back on file names. */
static void print_bash(void) {
    puts("_cuwhy() {\n"
         "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]} words=");
    print_bash_values();
    puts("    *) [[ $current == -* ]] && case ${COMP_WORDS[1]} in");
    for (const struct command *command = command_table; command->name; command++)
        if (!command->hidden)
            print_bash_flags(command);
    fputs("        esac ;;\n    esac\n    ((COMP_CWORD == 1)) && words='--help --version", stdout);
    for (const struct command *command = command_table; command->name; command++)
        if (!command->hidden)
            printf(" %s", command->name);
    puts("'\n    COMPREPLY=($(compgen -W \"$words\" -- \"$current\"))\n}\n"
         "complete -o default -o bashdefault -F _cuwhy cuwhy");
}

/* Inside single quotes, and inside the brackets of an _arguments rule. */
static void print_zsh_words(const char *words) {
    for (; *words; words++) {
        if (*words == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr("[]:", *words) ? "\\" : "", *words);
    }
}

static void print_zsh_option(enum option_id id) {
    const struct option_definition *option = &option_table[id];
    printf(" \\\n        '%s%s%s[", id == OPTION_SUPPRESS ? "*" : "", option->flag,
           option->placeholder ? "=" : "");
    print_zsh_words(option->help);
    putchar(']');
    if (option->placeholder)
        printf(":%s:", option->placeholder);
    if (has_choices(option)) {
        putchar('(');
        print_choices(option);
        putchar(')');
    } else if (option->type == OPTION_TYPE_INPUT || option->type == OPTION_TYPE_OUTPUT ||
               option->type == OPTION_TYPE_FOLDER) {
        fputs("_files", stdout);
    }
    putchar('\'');
}

static void print_zsh_command(const struct command *command) {
    printf("    %s) _arguments -S '--help[show the options]'", command->name);
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (option_is_allowed(command->rules, id))
            print_zsh_option(id);
    if (command->rules.stops_at_operand)
        fputs(" \\\n        '(-)1:program:_command_names -e' '*::arguments:_normal'", stdout);
    else if (command->most_operands)
        fputs(" \\\n        '*:file:_files'", stdout);
    puts(" ;;");
}

static void print_zsh(void) {
    puts("#compdef cuwhy\n_cuwhy() {\n    local -a subcommands=(");
    for (const struct command *command = command_table; command->name; command++) {
        if (command->hidden)
            continue;
        printf("        '%s:", command->name);
        print_zsh_words(command->summary);
        puts("'");
    }
    puts("    )\n"
         "    if ((CURRENT == 2)); then\n        _describe command subcommands\n        return\n"
         "    fi\n    shift words\n    ((CURRENT--))\n    case $words[1] in");
    for (const struct command *command = command_table; command->name; command++)
        if (!command->hidden)
            print_zsh_command(command);
    puts("    esac\n}\n"
         "if [[ $funcstack[1] == _cuwhy ]]; then _cuwhy \"$@\"; else compdef _cuwhy cuwhy; fi");
}

int command_completion(const struct options *options) {
    const char *shell = options->operands.items[0];
    if (string_equals(shell, "bash")) {
        print_bash();
    } else if (string_equals(shell, "zsh")) {
        print_zsh();
    } else {
        console_say("there is completion for bash and zsh, but not for '%s'", shell);
        return REPORT_EXIT_FAILED;
    }
    return 0;
}
