/* The command line, and what launchers say through the environment. */
#include "base/heap.h"
#include "channel/launcher.h"
#include "channel/process.h"
#include "cli/options.h"
#include "report/escape.h"

#include <setjmp.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cmocka.h>

static int clear_environment(void **state) {
    (void)state;
    return clearenv();
}

/* Parses as `cuwhy run` does. Returns the complaint, or "". */
static const char *parse(struct options *options, const char *line) {
    struct option_rules rules = {.allowed = UINT32_MAX, .stops_at_operand = true};
    struct text error = {0};
    options_parse(options, rules, escape_split_shell(&options->arena, line), &error);
    const char *complaint = arena_string(&options->arena, text_string(&error));
    text_free(&error);
    return complaint;
}

static void options_end_at_the_program(void **state) {
    (void)state;
    struct options options = {0};
    assert_string_equal(parse(&options, "--device=T4 --suppress a --suppress b app --json x"), "");
    assert_string_equal(options.values[OPTION_DEVICE], "t4");
    assert_int_equal(options.suppression_files.count, 2);
    assert_null(options.values[OPTION_JSON]);
    assert_int_equal(options.operands.count, 3);
    assert_null(options.operands.items[3]);
    options_free(&options);
}

static void a_flag_beats_its_variable(void **state) {
    (void)state;
    struct options options = {0};
    setenv("CUWHY_THREADS", "not a number", true);
    setenv("CUWHY_LEAKS", "0", true);
    setenv("CUWHY_TRACE", "yes", true);
    setenv("RANK", "7", true);
    assert_string_equal(parse(&options, "--threads 2 --json %r-%%-%x app"), "");
    assert_string_equal(options.values[OPTION_THREADS], "2");
    assert_null(options.values[OPTION_LEAKS]);
    assert_non_null(options.values[OPTION_TRACE]);
    assert_string_equal(options.values[OPTION_JSON], "7-%-%x");
    options_free(&options);
}

static void mistakes_are_named(void **state) {
    (void)state;
    static const char *const mistakes[][2] = {
        {"--jsno x", "did you mean '--json'?"},     {"--json --strict", "--json needs a value"},
        {"--strict=1", "takes no value"},           {"--threads 0", "from 1 to"},
        {"--kernel (", "not a regular expression"}, {"--kernel-timeout nan", "seconds above 0"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct options options = {0};
        assert_non_null(strstr(parse(&options, mistakes[i][0]), mistakes[i][1]));
        options_free(&options);
    }
}

static void assert_place(struct launcher_place expected) {
    struct launcher_place place = launcher_place();
    assert_memory_equal(&place, &expected, sizeof place);
}

static void the_innermost_launcher_gives_the_rank(void **state) {
    (void)state;
    assert_place((struct launcher_place){-1, -1, -1, -1});
    /* A batch script has a rank, but is no step of a parallel job. */
    setenv("SLURM_PROCID", "0", true);
    setenv("SLURM_NTASKS", "2", true);
    assert_place((struct launcher_place){0, -1, 0, -1});
    setenv("SLURM_STEP_NUM_TASKS", "2", true);
    setenv("RANK", "five", true);
    assert_place((struct launcher_place){0, 2, 0, 2});
    setenv("RANK", "5", true);
    setenv("WORLD_SIZE", "8", true);
    setenv("LOCAL_RANK", "1", true);
    setenv("LOCAL_WORLD_SIZE", "4", true);
    assert_place((struct launcher_place){5, 8, 4, 4});
}

static void a_process_may_have_any_name(void **state) {
    (void)state;
    struct process_status before, after;
    assert_true(process_read(getpid(), &before));
    prctl(PR_SET_NAME, "a) Z 1 (b");
    assert_true(process_read(getpid(), &after));
    assert_string_equal(after.name, "a) Z 1 (b");
    assert_int_equal(after.parent, getppid());
    assert_true(after.start && after.start == before.start);
}

#define TEST(name) cmocka_unit_test_setup(name, clear_environment)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(options_end_at_the_program),  TEST(a_flag_beats_its_variable),
        TEST(mistakes_are_named),          TEST(the_innermost_launcher_gives_the_rank),
        TEST(a_process_may_have_any_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
