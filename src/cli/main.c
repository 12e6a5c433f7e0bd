#include "cli/commands.h"
#include "cli/console.h"
#include "cli/help.h"
#include "report/report.h"
#include "report/suggest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Keeps a socket of ours from becoming stderr. The fillers close on exec, so the program starts
 * with the descriptors that it would have had. */
static void fill_closed_standard_descriptors(void) {
    for (int standard = 0; standard <= STDERR_FILENO; standard++)
        if (fcntl(standard, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

static const struct command *find_command(const char *name) {
    struct suggestion suggestion = {.typed = name};
    for (const struct command *command = command_table; command->name; command++) {
        if (string_equals(name, command->name))
            return command;
        if (!command->hidden)
            suggestion_consider(&suggestion, command->name);
    }
    suggestion_consider(&suggestion, "--help");
    suggestion_consider(&suggestion, "--version");
    struct text message = {0};
    text_format(&message, "'%s' is not a command", name);
    suggestion_add(&message, &suggestion);
    if (!suggestion.best)
        text_format(&message, "; to run a program, use 'cuwhy run %s ...'", name);
    console_say("%s", message.bytes);
    text_free(&message);
    return NULL;
}

static bool check_operands(const struct command *command, const struct options *options,
                           struct text *error) {
    if (options->operands.count < command->least_operands)
        text_format(error, "%s needs %s", command->name, command->operands);
    else if (options->operands.count > command->most_operands)
        text_format(error, "%s does not expect '%s'", command->name,
                    options->operands.items[command->most_operands]);
    return !error->length;
}

static int run_command(const struct command *command, char **arguments) {
    struct options options = {0};
    struct text error = {0};
    int status = 0;
    if (!options_parse(&options, command->rules, arguments, &error) ||
        (!options.wants_help && !check_operands(command, &options, &error))) {
        console_say("%s", error.bytes);
        console_say("see 'cuwhy %s --help'", command->name);
        status = REPORT_EXIT_FAILED;
    } else if (options.wants_help) {
        help_print_command(stdout, command);
    } else {
        status = command->run(&options);
    }
    text_free(&error);
    options_free(&options);
    return status;
}

static int dispatch(char **arguments) {
    const char *first = arguments[0];
    if (!first) {
        help_print_overview(stderr);
        return REPORT_EXIT_FAILED;
    }
    if (string_equals(first, "--version")) {
        puts("cuwhy " CUWHY_VERSION);
        return 0;
    }
    bool wants_help = string_equals(first, "help") || string_equals(first, "--help") ||
                      string_equals(first, "-h");
    if (wants_help && !arguments[1]) {
        help_print_overview(stdout);
        return 0;
    }
    const struct command *command = find_command(arguments[wants_help]);
    if (!command)
        return REPORT_EXIT_FAILED;
    return run_command(command, wants_help ? (char *[]){"--help", NULL} : arguments + 1);
}

int main(int count, char **arguments) {
    fill_closed_standard_descriptors();
    int status = dispatch(arguments + (count > 0));
    if (fflush(stdout) != 0)
        console_say("cannot write to stdout: %s", strerror(errno));
    else if (ferror(stdout))
        console_say("cannot write to stdout");
    else
        return status;
    return REPORT_EXIT_FAILED;
}
