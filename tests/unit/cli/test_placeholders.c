#include "cli/placeholders.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static void only_a_library_that_the_loader_lacks_is_offered(void **state) {
    (void)state;
    struct arena arena = {0};
    char folder[] = "/tmp/cuwhy-placeholders-XXXXXX";
    assert_non_null(mkdtemp(folder));
    /* The C library brings the second, and this process has not loaded it. */
    const char *absent = arena_format(&arena, "%s/libnowhere.so.1", folder);
    const char *installed = arena_format(&arena, "%s/libresolv.so.2", folder);
    assert_int_equal(mkdir(absent, 0700) | mkdir(installed, 0700), 0);

    const char *const programs[] = {NULL, "sh", "no-such-program", "/", "/etc/passwd"};
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
        assert_string_equal(placeholders_search_path(&arena, folder, programs[i]),
                            arena_format(&arena, ":%s", absent));

    assert_int_equal(rmdir(absent) | rmdir(installed) | rmdir(folder), 0);
    assert_string_equal(placeholders_search_path(&arena, folder, NULL), "");
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_library_that_the_loader_lacks_is_offered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
