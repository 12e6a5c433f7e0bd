/* The channel's functions in a child process, against a real collector in this one. */
#include "base/heap.h"
#include "cli/collector.h"
#include "cli/messages.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

struct fixture {
    struct options options;
    struct outputs outputs;
    struct collector collector;
};

static int open_collector(void **state) {
    struct fixture *fixture = *state = HEAP_NEW(struct fixture);
    fixture->options.values[OPTION_QUIET] = "1";
    if (!outputs_begin(&fixture->outputs, &fixture->options) ||
        !mailbox_create(&fixture->collector.mailbox, &(struct text){0}))
        return -1;
    mailbox_open(&fixture->collector.mailbox, getpid());
    collector_begin(&fixture->collector, &fixture->outputs);
    return setenv(WIRE_FOLDER_VARIABLE, fixture->collector.mailbox.folder, 1);
}

static int close_collector(void **state) {
    struct fixture *fixture = *state;
    mailbox_destroy(&fixture->collector.mailbox);
    collector_free(&fixture->collector);
    report_free(fixture->outputs.report);
    free(fixture);
    return 0;
}

/* Returns the child's exit status, or the negative of the signal that ended it. */
static int run_child(struct collector *collector, int (*child)(void)) {
    pid_t id = fork();
    if (id == 0)
        _exit(child());
    int status;
    while (waitpid(id, &status, WNOHANG) == 0)
        collector_serve(collector, -1);
    collector_wind_down(collector, -1);
    collector_conclude(collector);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static bool send_finding(enum finding_kind kind, const char *title) {
    struct finding *finding = finding_create(kind, FINDING_ERROR);
    finding_title(finding, "%s", title);
    return channel_send_finding(finding);
}

static int send_one_of_each_kind(void) {
    return send_finding(FINDING_LEAK, "a") + 2 * send_finding(FINDING_DEADLOCK, "b");
}

static void a_sender_learns_that_a_finding_was_suppressed(void **state) {
    struct collector *collector = &((struct fixture *)*state)->collector;
    assert_true(suppressions_parse(&collector->report->suppressions, "leak", &(struct text){0}));
    assert_int_equal(run_child(collector, send_one_of_each_kind), 2);
}

static int give_up_often(void) {
    for (int i = 0; i < 100000; i++)
        channel_give_up("race", i % 4 ? "often" : "seldom");
    return 0;
}

static void repeats_of_a_give_up_are_counted_without_messages(void **state) {
    struct collector *collector = &((struct fixture *)*state)->collector;
    run_child(collector, give_up_often);
    const struct coverage_gaps *gaps = &collector->report->coverage.gave_up;
    assert_int_equal(gaps->list.count, 2);
    assert_string_equal(gaps->list.items[0]->reason, "seldom");
    assert_int_equal(gaps->list.items[0]->count, 25000);
    assert_int_equal(gaps->list.items[1]->count, 75000);
    assert_in_range(collector->mailbox.journal_size, 1, 500);
}

static int die_in_a_kernel(void) {
    const struct site site = {&(struct site_frame){.file = "a.py", .line = 3}, 1};
    for (int i = 0; i < 5000; i++)
        channel_kernel_ended(channel_kernel_started("quick", &site));
    channel_kernel_started("endless", &site);
    return raise(SIGKILL);
}

static void a_running_kernel_is_named_after_sigkill(void **state) {
    struct collector *collector = &((struct fixture *)*state)->collector;
    assert_int_equal(run_child(collector, die_in_a_kernel), -SIGKILL);
    const struct coverage_gaps *gaps = &collector->report->coverage.unchecked;
    assert_int_equal(gaps->list.count, 1);
    assert_string_equal(gaps->list.items[0]->name, "endless");
    assert_non_null(strstr(gaps->list.items[0]->reason, "launched at a.py:3"));
}

static int read_epoch(void) {
    return (int)channel_epoch();
}

static void each_take_begins_an_epoch(void **state) {
    struct collector *collector = &((struct fixture *)*state)->collector;
    struct text request = {0}, answer = {0};
    text_add(&request, "{\"type\": \"take\"}");
    for (int epoch = 0; epoch < 3; epoch++) {
        assert_int_equal(run_child(collector, read_epoch), epoch);
        message_handle(collector, &request, getpid(), &answer);
    }
    text_free(&request);
    text_free(&answer);
}

enum { LONG_TITLE = 30000 };

static int send_without_descriptors(void) {
    static char title[LONG_TITLE + 1];
    memset(title, 'x', LONG_TITLE);
    channel_epoch();
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
    return send_finding(FINDING_LEAK, "a") + 2 * send_finding(FINDING_DEADLOCK, title);
}

static void the_relay_carries_a_long_message_and_the_answer(void **state) {
    struct collector *collector = &((struct fixture *)*state)->collector;
    assert_true(suppressions_parse(&collector->report->suppressions, "leak", &(struct text){0}));
    assert_int_equal(run_child(collector, send_without_descriptors), 2);
    assert_int_equal(strlen(collector->report->findings.items[0]->title), LONG_TITLE);
}

static int send_short_one_without_descriptors(void) {
    channel_epoch();
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
    return send_finding(FINDING_LEAK, "this is lost on purpose");
}

static void a_message_that_cannot_be_delivered_fails_the_run(void **state) {
    struct collector *collector = &((struct fixture *)*state)->collector;
    relay_close(&collector->mailbox.shared->relay);
    run_child(collector, send_short_one_without_descriptors);
    assert_int_equal(report_exit_status(collector->report), REPORT_EXIT_FAILED);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_collector, close_collector)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_sender_learns_that_a_finding_was_suppressed),
        TEST(repeats_of_a_give_up_are_counted_without_messages),
        TEST(a_running_kernel_is_named_after_sigkill),
        TEST(each_take_begins_an_epoch),
        TEST(the_relay_carries_a_long_message_and_the_answer),
        TEST(a_message_that_cannot_be_delivered_fails_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
