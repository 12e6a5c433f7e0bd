#include "ledger/probe.h"
#include "ledger/runtime_call.h"
#include "rig.h"

#include <pthread.h>
#include <stdatomic.h>

static struct finding *marking(cause_mark *mark) {
    struct finding *finding = finding_create(FINDING_API_ERROR, FINDING_ERROR);
    *mark = cause_of(finding);
    assert_int_equal(cause_of(finding), *mark);
    return finding;
}

static void a_mark_stands_until_the_next_test_or_cell(void **state) {
    (void)state;
    cause_mark mark = 0;
    assert_false(cause_stands(mark));
    assert_true(finding_send(marking(&mark)));
    assert_true(cause_stands(mark));
    rig_collector.epoch++;
    assert_false(cause_stands(mark));
}

static void only_a_suppressed_findings_mark_falls(void **state) {
    (void)state;
    cause_mark marks[200];
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        rig_collector.suppresses = i % 3 == 0;
        assert_int_equal(finding_send(marking(&marks[i])), i % 3 != 0);
    }
    rig_collector.suppresses = false;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        assert_int_equal(cause_stands(marks[i]), i % 3 != 0);
}

static void a_finding_is_held_until_its_runtime_call_has_failed(void **state) {
    (void)state;
    for (int error = 0; error <= 1; error++) {
        cause_mark mark;
        rig_collector.sent = 0;
        runtime_call_enter("cudaMalloc");
        assert_true(runtime_call_hold(marking(&mark)));
        assert_int_equal(rig_collector.sent, 0);
        assert_false(runtime_call_leave(error, "cudaErrorInvalidValue"));
        assert_int_equal(rig_collector.sent, error);
        assert_int_equal(cause_stands(mark), error);
    }
}

static void a_librarys_withdrawn_failure_accounts_for_nothing(void **state) {
    (void)state;
    cause_mark probe, users;
    struct finding *finding = marking(&probe);
    probe_demote(finding);
    finding_send(finding);
    finding_send(marking(&users));
    assert_true(cause_stands(probe));
    probe_note_recovery();
    probe_note_recovery();
    assert_int_equal(rig_collector.withdrawn, 1);
    assert_false(cause_stands(probe));
    assert_true(cause_stands(users));
}

static cause_mark contested[2000];
static atomic_uint claims;

static void *claim_all(void *unused) {
    for (size_t i = 0; i < COUNT_OF(contested); i++) {
        struct finding *finding = finding_create(FINDING_API_ERROR, FINDING_ERROR);
        claims += cause_claim(&contested[i], finding);
        finding_free(finding);
    }
    return unused;
}

static void one_thread_claims_a_mark_in_each_epoch(void **state) {
    (void)state;
    for (unsigned epochs = 1; epochs <= 2; epochs++, rig_collector.epoch++) {
        pthread_t threads[4];
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            assert_int_equal(pthread_create(&threads[i], NULL, claim_all, NULL), 0);
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            pthread_join(threads[i], NULL);
        assert_int_equal(claims, epochs * COUNT_OF(contested));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mark_stands_until_the_next_test_or_cell),
        cmocka_unit_test(only_a_suppressed_findings_mark_falls),
        cmocka_unit_test(a_finding_is_held_until_its_runtime_call_has_failed),
        cmocka_unit_test(a_librarys_withdrawn_failure_accounts_for_nothing),
        cmocka_unit_test(one_thread_claims_a_mark_in_each_epoch),
    };
    return cmocka_run_group_tests(tests, rig_start, NULL);
}
