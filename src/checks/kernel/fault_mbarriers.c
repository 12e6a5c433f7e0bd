/* An mbarrier that is used before it is made, or whose phase can never end. */
#include "checks/kernel/async_faults.h"
#include "checks/wording/wording.h"

#include <inttypes.h>
#include <string.h>

static const char *barrier_name(const struct fault_report *report) {
    if (report->subject.named && report->subject.size == sizeof(uint64_t))
        return FAULT_FORMAT(report, "the mbarrier %s", report->subject.name);
    const char *element = async_element(report);
    return FAULT_FORMAT(report, "the mbarrier %s%s", strchr(element, ' ') ? "at " : "", element);
}

void fault_word_early_mbarrier(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    bool is_remote =
        memcmp(fault->access.block, fault->async.owner, sizeof fault->async.owner) != 0;
    const char *place = fault_at(report, "access", &fault->access);
    const char *whose = is_remote ? " in another block of its cluster" : "";
    if (fault->other.instruction) {
        finding->kind = FINDING_DATA_RACE;
        finding_title(finding, "%s may use %s%s before it is initialised", report->kernel,
                      barrier_name(report), whose);
        finding_note(
            finding, "%s initialises it at %s, and %s uses it at %s, with nothing to order them",
            fault_thread(report, &fault->other), fault_at(report, "other access", &fault->other),
            fault_thread(report, &fault->access), place);
    } else {
        finding->kind = FINDING_UNINITIALIZED_READ;
        finding_title(finding, "%s uses %s%s, which nothing has initialised yet", report->kernel,
                      barrier_name(report), whose);
        fault_note_threads(report);
    }
    finding_note(finding, "%s", fault_launch(report));
    finding_fix(finding,
                "have one thread initialise it, and call %s between that and its first use",
                is_remote ? "cluster.sync()" : report->dialect->barrier);
}

/* ", the last at FILE:LINE" */
static const char *latest(const struct fault_report *report, const char *words, const char *role,
                          const struct fault_access *access) {
    return access->instruction
               ? FAULT_FORMAT(report, "%s at %s", words, fault_at(report, role, access))
               : "";
}

static void word_bytes(const struct fault_report *report, const struct fault_mbarrier *barrier) {
    struct finding *finding = report->finding;
    finding_title(finding, "%s can never finish: %s expects %" PRId64 " bytes, but gets %" PRId64,
                  report->kernel, barrier_name(report), barrier->bytes_expected, barrier->bytes);
    const char *expected = barrier->bytes_expected ? latest(report, "they are expected",
                                                            "expectation", &barrier->expectation)
                                                   : "no expect_tx counts any in this phase";
    finding_note(finding, "%s, and %s", expected,
                 barrier->bytes
                     ? latest(report, "the last come from the copy", "copy", &barrier->delivery)
                     : "no copy names this barrier in this phase");
    if (barrier->phases && barrier->bytes > barrier->bytes_expected)
        finding_fix(
            finding,
            "make expect_tx count exactly the bytes that each phase's copies bring, with whole "
            "boxes and other blocks' multicasts; that is at most %" PRId64
            " here, since what an earlier phase left out falls into this one",
            barrier->bytes);
    else if (barrier->bytes)
        finding_fix(
            finding,
            "make expect_tx count exactly the bytes that the phase's copies bring, which here "
            "is %" PRId64 "; a tensor copy brings its whole box, even past the tensor's edge",
            barrier->bytes);
    else
        finding_fix(finding,
                    "begin the copy before this wait, and give it this mbarrier; or expect no "
                    "bytes where there is no copy");
}

static void word_arrivals(const struct fault_report *report, const struct fault_mbarrier *barrier) {
    struct finding *finding = report->finding;
    finding_title(finding,
                  "%s can never finish: %s expects %" PRId64 " arrival%s, but gets %" PRId64,
                  report->kernel, barrier_name(report), barrier->arrivals_expected,
                  wording_plural(barrier->arrivals_expected), barrier->arrivals);
    const char *counted =
        latest(report, "its count is set", "initialization", &barrier->initialization);
    finding_note(finding, "%s, and %s", counted,
                 barrier->arrival.instruction
                     ? latest(report, "the last arrival was", "arrival", &barrier->arrival)
                     : "no thread has ever arrived");
    if (barrier->arrivals)
        finding_fix(
            finding,
            "initialise it with the number of arrivals that each phase gets, which here is %" PRId64
            "; or have the other threads arrive too",
            barrier->arrivals);
    else
        finding_fix(finding,
                    "make sure that threads arrive once for each wait, as a cuda::pipeline's do in "
                    "producer_commit() and consumer_release(); for a wait that should pass "
                    "before any arrival, as a producer's first does, give the parity 1");
}

/* A wait names a phase only by its parity. */
static void word_parity(const struct fault_report *report, const struct fault_mbarrier *barrier) {
    struct finding *finding = report->finding;
    finding_title(finding, "%s can never finish: it waits for a phase of %s that nothing begins",
                  report->kernel, barrier_name(report));
    finding_note(finding,
                 "the wait gives the parity %u; the last phase, of parity %u, has ended without "
                 "any wait seeing it",
                 barrier->phases % 2, !(barrier->phases % 2));
    finding_fix(finding,
                "wait for a barrier's phases with the parities 0, 1, 0 and so on, and do not let "
                "one phase end before its waiters have seen the one before");
}

bool fault_word_mbarrier_deadlock(struct fault_report *report) {
    const struct fault *fault = report->fault;
    const struct fault_mbarrier *barrier = &fault->waiters.mbarrier;
    if (!fault->waiters.count || fault->waiters.groups[0].reason != FAULT_AT_MBARRIER)
        return false;
    report->finding->kind = FINDING_DEADLOCK;
    fault_place(report, "wait", &fault->access);
    /* Bytes may come before the arrival that expects them. */
    bool lacks_arrivals = barrier->arrivals < barrier->arrivals_expected;
    if (barrier->bytes != barrier->bytes_expected && (barrier->bytes_expected || !lacks_arrivals))
        word_bytes(report, barrier);
    else if (barrier->is_unseen && !barrier->arrivals)
        word_parity(report, barrier);
    else
        word_arrivals(report, barrier);
    finding_note(report->finding,
                 "%u of its phases have ended; this one has %" PRId64 " of %" PRId64
                 " arrivals and %" PRId64 " of %" PRId64 " bytes",
                 barrier->phases, barrier->arrivals, barrier->arrivals_expected, barrier->bytes,
                 barrier->bytes_expected);
    fault_note_waiters(report, NULL);
    finding_note(report->finding, "%s", fault_launch(report));
    return true;
}
