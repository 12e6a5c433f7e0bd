/* The rules that work on names and text: whose frame, suppressions, suggestions and escapes. */
#include "base/heap.h"
#include "report/escape.h"
#include "report/report.h"
#include "report/suggest.h"

#include <setjmp.h>

#include <cmocka.h>

static void frames_have_owners(void **state) {
    (void)state;
    static const struct report_frame frames[] = {
        {.file = "/home/ann/app.py", .owner = FRAME_USER},
        {.file = "/home/ann/cuda/include/maths.cuh", .owner = FRAME_USER},
        {.file = "/home/ann/numba/app.py", .owner = FRAME_USER},
        {.file = "<ipython-input-3-abc>", .owner = FRAME_USER},
        {.file = "/v/lib/python3.12/site-packages/app/main.py", .owner = FRAME_INSTALLED},
        {.file = "/v/lib/python3.12/site-packages/numba/tests/test_a.py", .owner = FRAME_INSTALLED},
        {.file = "/v/bin/app", .owner = FRAME_LAUNCHER},
        {.file = "<string>", .owner = FRAME_LAUNCHER},
        {.file = "/v/lib/python3.12/site-packages/pycuda/driver.py"},
        {.file = "/opt/python/lib/python3.12/threading.py"},
        {.file = "<frozen runpy>"},
        {.file = "/usr/local/cuda-13.0/bin/../targets/x86_64-linux/include/cuda_fp16.hpp"},
        {.file = "/usr/include/c++/12/bits/unique_ptr.h"},
        {.file = "/tmp/tmpxft_1-6_a.cudafe1.stub.c", .object = "/a.out"},
        {.file = "/tmp/build/Python/ceval.c", .object = "/opt/lib/libpython3.11.so.1.0"},
        {.function = "cudaFree", .object = "/a.out"},
        {.function = "cudaCheck", .file = "/a.cu", .object = "/a.out", .owner = FRAME_USER},
        {.function = "main", .object = "/a.out", .owner = FRAME_USER},
    };
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        if (frame_find_owner(&frames[i]) != frames[i].owner)
            fail_msg("frame %zu has owner %d", i, frame_find_owner(&frames[i]));
}

static void a_launch_is_blamed_on_the_caller_of_nvccs_stubs(void **state) {
    (void)state;
    static const struct site_frame frames[] = {
        {.file = "a.cu", .function = "__device_stub__ZN5maths5scaleEPf", .line = 1},
        {.file = "a.cu", .function = "maths::scale", .line = 3},
        {.file = "a.cu", .function = "main", .line = 9},
    };
    const struct site_frame tail_called[] = {frames[0], frames[2]};
    struct report *report = report_create();
    struct finding *finding = finding_create(FINDING_LAUNCH_CONFIG, FINDING_ERROR);
    finding_place(finding, "launch", &(struct site){frames, 3});
    finding_place(finding, "launch", &(struct site){tail_called, 2});
    finding_note(finding, "at %s", finding_place(finding, NULL, NULL));
    const struct report_finding *resolved = report_add(report, finding, NULL);
    assert_int_equal(resolved->location_count, 2);
    assert_int_equal(resolved->locations[0].place.line, 9);
    assert_int_equal(resolved->locations[1].place.line, 9);
    assert_string_equal(resolved->notes.items[0], "at an unknown line");
    finding_free(finding);
    report_free(report);
}

static bool matches(const struct suppressions *rules, enum finding_kind kind, const char *kernel,
                    const char *file) {
    return suppressions_match(rules, kind, &(struct suppression_subject){kernel, file, NULL});
}

static void suppressions_match_by_kind_kernel_and_file(void **state) {
    (void)state;
    struct suppressions rules = {0};
    struct text error = {0};
    assert_true(suppressions_parse(&rules,
                                   "version 1 # since the first release\r\n\r\n# known\r"
                                   "Data-Race KERNEL=hist* # why\r\n"
                                   "* file=\"third party/*.cu\"",
                                   &error));
    assert_true(matches(&rules, FINDING_DATA_RACE, "Histogram", NULL));
    assert_false(matches(&rules, FINDING_DATA_RACE, NULL, "a.cu"));
    assert_false(matches(&rules, FINDING_DEADLOCK, "histogram", NULL));
    assert_true(matches(&rules, FINDING_LEAK, NULL, "/src/third party/a.cu"));
    assert_false(matches(&rules, FINDING_LEAK, NULL, "/src/my third party/a.cu"));
    suppressions_free(&rules);
}

static void mistakes_in_suppressions_have_their_line(void **state) {
    (void)state;
    static const char *const mistakes[][2] = {
        {"leak\nleak file=\"a", "2: a quote is not closed"},
        {"version one", "1: expected a number after 'version'"},
        {"leak kernel=", "1: 'kernel=' has no pattern"},
        {"\n\nleak a.cu", "3: expected kernel=, file= or function= and a pattern, not 'a.cu'"},
        {"leak match=loose", "1: expected match=exact, not 'match=loose'"},
        {"leak file=a file=b", "1: 'file=b' repeats a condition; write a rule for each"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct suppressions rules = {0};
        struct text error = {0};
        assert_false(suppressions_parse(&rules, mistakes[i][0], &error));
        assert_string_equal(error.bytes, mistakes[i][1]);
        text_free(&error);
        suppressions_free(&rules);
    }
}

static void only_near_names_are_suggested(void **state) {
    (void)state;
    struct suggestion near = {.typed = "--htlm"}, far = {.typed = "--verbose"};
    static const char *const names[] = {"--halt", "--html", "--device"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        suggestion_consider(&near, names[i]);
        suggestion_consider(&far, names[i]);
    }
    assert_string_equal(near.best, "--html");
    assert_null(far.best);
}

static void broken_utf8_and_controls_are_made_visible(void **state) {
    (void)state;
    struct text text = {0};
    escape_line(&text, "\xC3\xA9\033\xC2\x9B|\xC0\x9B|\xE2\x82");
    assert_string_equal(text.bytes, "\u00E9\\x1b\\x9b|\uFFFD\uFFFD|\uFFFD\uFFFD");
    text_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_have_owners),
        cmocka_unit_test(a_launch_is_blamed_on_the_caller_of_nvccs_stubs),
        cmocka_unit_test(suppressions_match_by_kind_kernel_and_file),
        cmocka_unit_test(mistakes_in_suppressions_have_their_line),
        cmocka_unit_test(only_near_names_are_suggested),
        cmocka_unit_test(broken_utf8_and_controls_are_made_visible),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
