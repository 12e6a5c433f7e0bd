#include "cli/unfinished.h"

#include "base/heap.h"
#include "channel/launcher.h"
#include "cli/decode.h"
#include "report/fields.h"

/* If cuwhy is itself one of the ranks, the others have reports of their own. */
static void note_rank(struct unfinished *unfinished, const json_t *message) {
    int rank = field_number(message, "rank"), first = field_number(message, "first_peer");
    int count = field_number(message, "peer_count");
    struct launcher_place own = launcher_place();
    if (first < 0 || count < 1 || first > JOB_MOST_RANKS - count ||
        (own.rank == rank && own.peer_count == count))
        return;
    if (!unfinished->end_of_peers || first < unfinished->first_peer)
        unfinished->first_peer = first;
    if (first + count > unfinished->end_of_peers)
        unfinished->end_of_peers = first + count;
    job_add_rank(&unfinished->peers, rank);
}

void unfinished_note_process(struct unfinished *unfinished, pid_t id, const json_t *message) {
    note_rank(unfinished, message);
    leftovers_note(&unfinished->processes, id);
}

uint32_t unfinished_note_kernel(struct unfinished *unfinished, json_t *message) {
    VECTOR_PUSH(&unfinished->kernels, json_incref(message));
    return (uint32_t)unfinished->kernels.count;
}

static void report_process(const char *name, struct report *report) {
    report_give_up(report, "process",
                   arena_format(&report->arena,
                                "%s was still running when the program ended; have the program "
                                "wait for it or end it",
                                name),
                   1);
}

static void report_kernel(const json_t *message, struct report *report) {
    struct arena arena = {0};
    struct report_frame place = decode_place(report, &arena, message);
    struct text reason = {0};
    text_add(&reason, "it was still running when the program ended");
    if (frame_is_known(&place)) {
        text_add(&reason, "; it was launched at ");
        frame_describe(&reason, &place);
    }
    report_add_unchecked(report, field_string(message, "kernel"), reason.bytes);
    text_free(&reason);
    arena_free(&arena);
}

static void report_pending(const struct wire_shared *shared, struct report *report) {
    static const char *const words[PENDING_CHECK_COUNT][2] = {
        [PENDING_LAUNCHES] = {"process", "a process ended abruptly before it had waited for its "
                                         "last launches, so their faults are lost"},
        [PENDING_SURVEYS] = {"numbers", "a process ended abruptly before the card had told of the "
                                        "NaNs in its last operators"},
        [PENDING_LEAKS] = {"leaks", "a process ended abruptly, so its allocations were not "
                                    "looked at"},
    };
    for (size_t i = 0; i < PENDING_CHECK_COUNT; i++)
        if (shared->pending[i] > 0)
            report_give_up(report, words[i][0], words[i][1], (uint64_t)shared->pending[i]);
}

void unfinished_report(struct unfinished *unfinished, const struct wire_shared *shared,
                       struct report *report) {
    for (size_t i = 0; i < COUNT_OF(shared->running_kernels); i++) {
        uint32_t number = shared->running_kernels[i];
        if (number && number <= unfinished->kernels.count)
            report_kernel(unfinished->kernels.items[number - 1], report);
    }
    for (size_t i = 0; i < unfinished->processes.running.count; i++)
        report_process(unfinished->processes.running.items[i].status.name, report);
    if (unfinished->processes.has_hidden)
        report_process("a child", report);
    if (!report->halted && !unfinished->processes.running.count)
        report_pending(shared, report);
    struct text ranks = {0};
    job_describe_missing(&ranks, &unfinished->peers, unfinished->first_peer,
                         unfinished->end_of_peers);
    if (ranks.length) {
        text_add(&ranks, " made no CUDA call, or ran on another host");
        report_give_up(report, "rank", ranks.bytes, 1);
    }
    text_free(&ranks);
}

void unfinished_free(struct unfinished *unfinished) {
    for (size_t i = 0; i < unfinished->kernels.count; i++)
        json_decref(unfinished->kernels.items[i]);
    VECTOR_FREE(&unfinished->kernels);
    leftovers_free(&unfinished->processes);
    job_free(&unfinished->peers);
}
