#include "base/heap.h"
#include "checks/wording/phrases.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void every_framework_can_spell_every_phrase(void **state) {
    (void)state;
    struct finding *finding = finding_create(FINDING_API_ERROR, FINDING_ERROR);
    for (enum phrase phrase = 0; phrase < PHRASE_COUNT; phrase++) {
        for (int column = 0; column < 2 * (CUWHY_PYTORCH + 1); column++) {
            const char *spelled = phrase_spell(phrase, column / 2, column % 2);
            assert_non_null(spelled);
            assert_null(strchr(FILL(finding, spelled, "a", "b", "c", "d"), '{'));
        }
    }
    finding_free(finding);
}

static void a_missing_spelling_falls_back_to_the_nearest(void **state) {
    (void)state;
    struct spellings some = {.runtime = "runtime", .pytorch = "pytorch"};
    assert_string_equal(spellings_choose(&some, CUWHY_TRITON, false), "pytorch");
    assert_string_equal(spellings_choose(&some, CUWHY_CUPY, false), "runtime");
    some.other = "other";
    assert_string_equal(spellings_choose(&some, CUWHY_CUPY, true), "other");
    assert_string_equal(spellings_choose(&some, CUWHY_CUDA_C, false), "other");
    some.cuda_c = "C";
    assert_string_equal(spellings_choose(&some, CUWHY_CUDA_C, false), "C");
    assert_string_equal(spellings_choose(&some, CUWHY_CUDA_C, true), "runtime");
}

static void the_users_text_is_filled_in_as_it_is(void **state) {
    (void)state;
    struct finding *finding = finding_create(FINDING_API_ERROR, FINDING_ERROR);
    assert_string_equal(FILL(finding, "{2}, {1}{1} {x} {", "%s", "f<{1}>"), "f<{1}>, %s%s {x} {");
    assert_string_equal(FILL(finding, "", "unused"), "");
    finding_free(finding);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_framework_can_spell_every_phrase),
        cmocka_unit_test(a_missing_spelling_falls_back_to_the_nearest),
        cmocka_unit_test(the_users_text_is_filled_in_as_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
