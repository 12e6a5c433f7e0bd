/* The watch itself. tests/e2e/test_watched_pages.py has the C library's calls. */
#include "host/lock.h"
#include "host/page_watch.h"
#include "host/peek.h"
#include "host/signal_mask.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { PAGE = 4096 };

static volatile char *pages;
static struct page_range ranges[2]; /* The second and the fourth page. */
static struct page_touch last;
static volatile int touches;

static void note(const struct page_touch *touch) {
    last = *touch;
    touches++;
}

static bool is_open(size_t page) {
    return peek_readable((char *)pages + page * PAGE, 1);
}

/* cmocka installs its own handler around each test. */
static void protect(void) {
    static struct sigaction ours;
    if (!pages) {
        pages = mmap(NULL, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        page_watch_start(note);
        page_watch_admit((uintptr_t)pages, 4 * PAGE);
        sigaction(SIGSEGV, NULL, &ours);
    }
    sigaction(SIGSEGV, &ours, NULL);
    for (size_t i = 0; i < 2; i++)
        ranges[i] = (struct page_range){(uintptr_t)pages + (2 * i + 1) * PAGE,
                                        (uintptr_t)pages + (2 * i + 2) * PAGE, false};
    touches = 0;
    assert_true(page_watch_protect(ranges, 2));
}

static void the_first_touch_is_made_and_ends_the_watch(void **state) {
    (void)state;
    protect();
    pages[0] = pages[2 * PAGE] = 1;
    assert_int_equal(touches, 0);
    pages[PAGE + 5] = 7;
    assert_int_equal(pages[PAGE + 5] + pages[3 * PAGE], 7);
    assert_int_equal(touches, 1);
    assert_int_equal(last.address, ranges[0].start + 5);
    assert_int_not_equal(last.access, HOST_READS);
    assert_non_null(last.site);
}

static void a_touch_under_a_lock_is_made_in_silence(void **state) {
    (void)state;
    for (enum lock lock = 0; lock < LOCK_COUNT; lock++) {
        protect();
        lock_take(lock);
        pages[PAGE] = (char)lock;
        lock_release(lock);
        assert_int_equal(pages[PAGE], lock);
        assert_int_equal(touches, 0);
    }
}

static void a_transfer_reports_only_the_bytes_that_it_moved(void **state) {
    (void)state;
    protect();
    struct iovec buffers[] = {{(char *)pages, 100}, {(char *)pages + 2 * PAGE, 2 * PAGE}};
    struct page_transfer transfer = page_transfer_begin(buffers, 2);
    assert_true(is_open(3));
    page_transfer_report(&transfer, buffers, 2, 100 + PAGE, HOST_READS);
    assert_int_equal(touches, 0);
    page_transfer_report(&transfer, buffers, 2, 101 + PAGE, HOST_READS);
    page_transfer_end(&transfer);
    assert_int_equal(touches, 1);
    assert_int_equal(last.address, ranges[1].start);
}

static void a_new_watch_keeps_off_a_transfer(void **state) {
    (void)state;
    protect();
    struct page_transfer transfer =
        page_transfer_begin(&(struct iovec){(char *)pages + PAGE, 1}, 1);
    protect();
    assert_true(is_open(1) && !is_open(3));
    page_transfer_end(&transfer);
    protect();
    assert_false(is_open(1));
    page_watch_lift();
    assert_true(is_open(1) && is_open(3));
}

static void nothing_is_watched_behind_a_foreign_handler(void **state) {
    (void)state;
    protect();
    signal(SIGSEGV, SIG_DFL);
    assert_false(page_watch_protect(ranges, 2));
    assert_true(is_open(1));
}

static void a_mask_reads_back_as_it_was_set(void **state) {
    (void)state;
    protect();
    page_watch_lift();
    for (int shape = 0; shape < 4; shape++) {
        sigset_t mask, room;
        (shape & 1 ? sigfillset : sigemptyset)(&mask);
        (shape & 2 ? sigaddset : sigdelset)(&mask, SIGSEGV);
        sigset_t translated = *signal_mask_for_kernel(&mask, &room);
        assert_false(sigismember(&translated, SIGSEGV));
        assert_int_equal(signal_mask_hides_segfault(&translated), shape >> 1);
        signal_mask_for_program(&translated);
        for (int number = 1; number <= SIGRTMAX; number++)
            assert_int_equal(sigismember(&translated, number), sigismember(&mask, number));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_touch_is_made_and_ends_the_watch),
        cmocka_unit_test(a_touch_under_a_lock_is_made_in_silence),
        cmocka_unit_test(a_transfer_reports_only_the_bytes_that_it_moved),
        cmocka_unit_test(a_new_watch_keeps_off_a_transfer),
        cmocka_unit_test(nothing_is_watched_behind_a_foreign_handler),
        cmocka_unit_test(a_mask_reads_back_as_it_was_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
