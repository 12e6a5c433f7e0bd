/* Reading wild pointers, telling whose code a file is, probing an interpreter, and forking. */
#include "host/lock.h"
#include "host/peek.h"
#include "host/python_layout.h"
#include "host/stack.h"

#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { PAGE = 4096 };

static void reading_stops_at_a_page_that_cannot_be_read(void **state) {
    (void)state;
    char *page = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *end = page + PAGE, copy[8];
    struct arena arena = {0};
    mprotect(end, PAGE, PROT_NONE);
    memset(end - 8, 'x', 8);
    end[-5] = 0;
    assert_true(peek(copy, end - 8, 8));
    assert_false(peek(copy, end - 7, 8));
    assert_int_equal(peek_readable(page + 1, 2 * PAGE), PAGE - 1);
    assert_string_equal(peek_string(&arena, end - 8, 3), "xxx");
    assert_null(peek_string(&arena, end - 8, 2));
    assert_null(peek_string(&arena, end - 4, 100));
    assert_true(peek_is_mapped(page, 2 * PAGE));
    assert_int_equal(peek_classify(page), HOST_HEAP);
    assert_int_equal(peek_classify(end), HOST_NO_ACCESS);
    assert_int_equal(peek_classify("text"), HOST_STATIC);
    assert_int_equal(peek_classify(NULL), HOST_UNMAPPED);
    arena_free(&arena);
}

static void installed_code_is_not_the_users(void **state) {
    (void)state;
    assert_true(site_path_is_foreign("/opt/env/lib/python3.14t/threading.py"));
    assert_true(site_path_is_foreign("/home/a/.venv/site-packages/tool/main.py"));
    assert_true(site_path_is_foreign("/opt/cuda/libcublas.so.13"));
    assert_false(site_path_is_foreign("/home/a/lib/solver.so"));
    assert_false(site_path_is_foreign("/home/a/torch/train.py"));
    assert_int_equal(site_path_framework("/home/a/torch/train.py"), CUWHY_CUDA_C);
}

static const char *known_version(void) {
    return "3.12.1";
}

static void *slot_of(const void *type, int slot) {
    (void)slot;
    return (void *)type;
}

/* Each word of this interpreter points to its start, or else to nowhere. */
static void the_probe_refuses_an_interpreter_that_only_has_a_known_name(void **state) {
    (void)state;
    static uintptr_t words[64];
    struct python_symbols python = {known_version, .type_slot = slot_of, .type_type = words,
                                    .code_type = words};
    for (size_t wild = 0; wild < 64; wild++) {
        for (size_t i = 0; i < 64; i++)
            words[i] = i == wild ? 8 : (uintptr_t)words;
        words[4] = 192; /* The size of a code object, which lets the probe reach the frames. */
        assert_null(python_layout_probe(&python, words));
    }
}

static sem_t taken;

static void *hold_briefly(void *unused) {
    LOCKED(LOCK_SITES);
    sem_post(&taken);
    usleep(20000);
    return unused;
}

static void a_forked_child_has_every_lock_free(void **state) {
    (void)state;
    pthread_t thread;
    int status;
    sem_init(&taken, 0, 0);
    pthread_create(&thread, NULL, hold_briefly, NULL);
    sem_wait(&taken);
    assert_false(lock_any_held());
    if (fork() == 0) {
        alarm(20);
        for (enum lock lock = 0; lock < LOCK_COUNT; lock++)
            lock_take(lock);
        _exit(0);
    }
    wait(&status);
    assert_int_equal(status, 0);
    pthread_join(thread, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_stops_at_a_page_that_cannot_be_read),
        cmocka_unit_test(installed_code_is_not_the_users),
        cmocka_unit_test(the_probe_refuses_an_interpreter_that_only_has_a_known_name),
        cmocka_unit_test(a_forked_child_has_every_lock_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
