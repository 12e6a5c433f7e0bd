/* How findings and ranks are merged, and that each format gives its report back. */
#include "base/heap.h"
#include "report/json.h"
#include "report/render.h"
#include "report/saved.h"

#include <setjmp.h>

#include <cmocka.h>

static int create_report(void **state) {
    *state = report_create();
    return 0;
}

static int free_report(void **state) {
    report_free(*state);
    return 0;
}

/* The finding is at a line of main() in a.cu. */
static struct report_finding *add(struct report *report, enum finding_kind kind,
                                  enum finding_severity severity, uint32_t line, const char *title,
                                  int process) {
    struct finding *finding = finding_create(kind, severity);
    struct site_frame frame = {.file = "a.cu", .function = "main", .line = line};
    finding_place(finding, "call", &(struct site){&frame, 1});
    finding->title = title;
    finding->fix = "a fix";
    struct report_finding *entry = report_add(
        report, finding,
        &(struct report_process){.host = "host", .rank = REPORT_UNKNOWN, .pid = process});
    finding_free(finding);
    return entry;
}

static void an_errors_words_replace_a_warnings(void **state) {
    add(*state, FINDING_LEAK, FINDING_WARNING, 1, "maybe", 10);
    add(*state, FINDING_LEAK, FINDING_ERROR, 1, "surely", 11);
    const struct report_finding *merged =
        add(*state, FINDING_LEAK, FINDING_WARNING, 1, "maybe", 10);
    assert_string_equal(merged->title, "surely");
    assert_int_equal(merged->count, 3);
    assert_int_equal(merged->processes.count, 2);
    assert_int_equal(report_count_errors(*state), 1);
    assert_int_equal(report_count_warnings(*state), 0);
}

static void the_same_words_on_nearby_lines_are_one_finding(void **state) {
    const struct report_finding *first =
        add(*state, FINDING_INVALID_COPY, FINDING_ERROR, 5, "t", 1);
    assert_ptr_equal(add(*state, FINDING_INVALID_COPY, FINDING_ERROR, 7, "t", 1), first);
    assert_string_equal(first->notes.items[0], "the same goes for a.cu:7");
    assert_ptr_not_equal(add(*state, FINDING_INVALID_COPY, FINDING_ERROR, 8, "other", 1), first);
    assert_ptr_not_equal(add(*state, FINDING_INVALID_COPY, FINDING_ERROR, 90, "t", 1), first);
}

static void a_withdrawal_takes_only_its_own_share(void **state) {
    struct report *report = *state;
    add(report, FINDING_OUT_OF_MEMORY, FINDING_ERROR, 1, "t", 10);
    add(report, FINDING_OUT_OF_MEMORY, FINDING_ERROR, 1, "t", 11);
    report_withdraw(report, FINDING_OUT_OF_MEMORY, NULL, 10);
    assert_int_equal(report->findings.items[0]->count, 1);
    report_withdraw(report, FINDING_OUT_OF_MEMORY, NULL, 11);
    assert_int_equal(report_exit_status(report), 0);
    assert_non_null(add(report, FINDING_OUT_OF_MEMORY, FINDING_ERROR, 1, "t", 11));
}

static void ranks_are_listed_as_ranges(void **state) {
    struct report_job *job = &((struct report *)*state)->job;
    static const int ranks[] = {7, 0, 2, -1, 1, 7, 4};
    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        job_add_rank(job, ranks[i]);
    struct text text = {0};
    job_describe(&text, job);
    text_add(&text, "; ");
    job_describe_missing(&text, job, 0, 8);
    text_add(&text, "; ");
    job_describe_missing(&text, job, 2, 5);
    job_describe_missing(&text, job, 0, 3);
    assert_string_equal(text.bytes, "ranks 0-2, 4, 7; ranks 3, 5-6; rank 3");
    text_free(&text);
}

static void each_format_gives_its_report_back_and_no_other_takes_it(void **state) {
    void (*const renderers[])(struct text *, struct report *) = {render_json, render_sarif,
                                                                 render_html};
    json_t *(*const readers[])(const char *) = {saved_in_json, saved_in_sarif, saved_in_html};
    add(*state, FINDING_LEAK, FINDING_ERROR, 1, "</template><template id=\"report\">{}&é", 1);
    json_t *expected = report_to_json(*state);
    for (size_t format = 0; format < COUNT_OF(renderers); format++) {
        struct text text = {0};
        renderers[format](&text, *state);
        for (size_t reader = 0; reader < COUNT_OF(readers); reader++) {
            json_t *saved = readers[reader](text.bytes);
            assert_true(reader == format ? json_equal(saved, expected) : !saved);
            json_decref(saved);
        }
        text_free(&text);
    }
    json_decref(expected);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, create_report, free_report)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_errors_words_replace_a_warnings),
        TEST(the_same_words_on_nearby_lines_are_one_finding),
        TEST(a_withdrawal_takes_only_its_own_share),
        TEST(ranks_are_listed_as_ranges),
        TEST(each_format_gives_its_report_back_and_no_other_takes_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
