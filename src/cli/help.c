#include "cli/help.h"

#include <string.h>

enum { PAGE_WIDTH = 80, COMMAND_COLUMN = 14, OPTION_COLUMN = 28 };

const struct help_status help_exit_statuses[] = {
    {"66", "an error was found"},
    {"125", "cuwhy failed, was misused, or met something unsupported that stopped the program"},
    {"126, 127", "the program could not be run, or was not found"},
    {"otherwise", "the program's own, or 128 + N if signal N ended it"},
    {0},
};

/* Prints a term, then its words wrapped in a column. */
static void print_entry(FILE *out, const char *term, const char *words, int column) {
    int at = fprintf(out, "  %s", term);
    if (at >= column - 1)
        at = PAGE_WIDTH;
    for (const char *word = words; *word; word += strspn(word, " ")) {
        int length = (int)strcspn(word, " ");
        if (at + 1 + length > PAGE_WIDTH) {
            fputc('\n', out);
            at = 0;
        }
        at += fprintf(out, "%*s%.*s", at < column ? column - at : 1, "", length, word);
        word += length;
    }
    fputc('\n', out);
}

static void print_example(FILE *out, const struct command_example *example) {
    fprintf(out, "  %s\n      %s\n", example->line, example->purpose);
}

void help_print_overview(FILE *out) {
    fputs("cuwhy runs a CUDA program unchanged and says why it fails, with or without a GPU.\n\n"
          "Usage: cuwhy COMMAND [OPTIONS] ...\n\nCommands:\n",
          out);
    for (const struct command *command = command_table; command->name; command++)
        if (!command->hidden)
            print_entry(out, command->name, command->summary, COMMAND_COLUMN);
    fputs("\nExamples:\n", out);
    for (const struct command *command = command_table; command->name; command++)
        if (command->examples[0].line)
            print_example(out, &command->examples[0]);
    fputs("\n'cuwhy COMMAND --help' lists a command's options; 'cuwhy --version' its version.\n",
          out);
}

static void print_options(FILE *out, const struct command *command) {
    fputs("\nOptions:\n", out);
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_definition *option = &option_table[id];
        if (!option_is_allowed(command->rules, id))
            continue;
        char term[64];
        snprintf(term, sizeof term, "%s%s%s", option->flag, option->placeholder ? " " : "",
                 option->placeholder ? option->placeholder : "");
        print_entry(out, term, option->help, OPTION_COLUMN);
    }
}

void help_print_command(FILE *out, const struct command *command) {
    fprintf(out, "Usage: cuwhy %s%s%s%s\n\n", command->name,
            command->rules.allowed ? " [OPTIONS]" : "", *command->operands ? " " : "",
            command->operands);
    print_entry(out, "", command->summary, 4);
    if (command->rules.allowed)
        print_options(out, command);
    if (command->examples[0].line)
        fputs("\nExamples:\n", out);
    for (size_t i = 0; i < COMMAND_MOST_EXAMPLES && command->examples[i].line; i++)
        print_example(out, &command->examples[i]);
    if (command->run != command_run)
        return;
    fputs("\nExit status:\n", out);
    for (const struct help_status *row = help_exit_statuses; row->status; row++)
        print_entry(out, row->status, row->meaning, COMMAND_COLUMN);
}
