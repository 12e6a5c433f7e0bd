#include "cli/messages.h"

#include "base/heap.h"
#include "cli/console.h"
#include "cli/debugger.h"
#include "cli/decode.h"
#include "cli/take.h"
#include "report/escape.h"
#include "report/json.h"
#include "report/render.h"

#include <inttypes.h>
#include <string.h>

struct collector_message {
    struct collector *collector;
    json_t *json;
    pid_t sender;        /* 0 if it came through the relay. */
    struct text *answer; /* Null in a replay. */
};

static pid_t sending_process(const struct collector_message *message) {
    return message->sender ? message->sender : field_number(message->json, "pid");
}

static void on_finding(const struct collector_message *message) {
    struct collector *collector = message->collector;
    struct finding *finding = decode_finding(message->json);
    struct report_process process = {.host = collector->host,
                                     .rank = field_number(message->json, "rank"),
                                     .pid = field_number(message->json, "pid")};
    struct report_finding *resolved = report_resolve(collector->report, finding, &process);
    bool is_suppressed = report_is_suppressed(collector->report, resolved);
    struct report_finding *entry = report_merge(collector->report, resolved);
    struct taker *taker = takers_find(&collector->takers, sending_process(message));
    if (taker && !is_suppressed)
        report_merge(taker->news, report_resolve(collector->report, finding, &process));
    finding_free(finding);
    if (!message->answer)
        return;
    const char *answer = entry ? collector_react(collector, entry, message->sender) : "";
    text_add(message->answer, is_suppressed ? WIRE_ANSWER_SUPPRESSED : answer);
}

static void on_deposit(const struct collector_message *message) {
    deposited_note(&message->collector->deposits, message->json, message->sender);
}

void message_report_deposits(struct collector *collector, bool has_run_ended) {
    for (struct deposit left; (left = deposited_take(&collector->deposits, has_run_ended)).message;
         json_decref(left.message)) {
        json_array_append_new(json_object_get(left.message, "notes"),
                              json_string("its process ended abruptly, so later work might still "
                                          "have made this harmless"));
        on_finding(&(struct collector_message){collector, left.message, .sender = left.sender});
        collector->concluded = false;
    }
}

static void on_answer(const struct collector_message *message) {
    struct finding *finding = decode_finding(message->json);
    answers_add(&message->collector->answers,
                (struct answer){report_resolve(message->collector->report, finding, NULL),
                                field_number(message->json, "pid"),
                                field_number(message->json, "rank"),
                                .is_problem = field_boolean(message->json, "is_problem")});
    finding_free(finding);
}

static void on_withdraw(const struct collector_message *message) {
    enum finding_kind kind;
    if (!report_find_kind(field_string(message->json, "kind"), &kind))
        return;
    const char *key = field_string(message->json, "key");
    int process = field_number(message->json, "pid");
    report_withdraw(message->collector->report, kind, key, process);
    struct taker *taker = takers_find(&message->collector->takers, sending_process(message));
    if (taker)
        report_withdraw(taker->news, kind, key, process);
}

static void on_soften(const struct collector_message *message) {
    enum finding_kind kind;
    if (report_find_kind(field_string(message->json, "kind"), &kind))
        report_soften(message->collector->report, kind, field_string(message->json, "key"),
                      field_number(message->json, "pid"));
}

static void on_device(const struct collector_message *message) {
    struct report *report = message->collector->report;
    const char *name = field_string(message->json, "name");
    /* A journal's process ids may have been given to others since. */
    unfinished_note_process(&message->collector->unfinished,
                            message->answer ? sending_process(message) : 0, message->json);
    if (!name || !*name)
        return;
    if (!report->device_name || !string_equals(name, report->device_name))
        report->device_name = arena_string(&report->arena, name);
    report->device_is_virtual = field_boolean(message->json, "virtual");
}

static void on_unchecked(const struct collector_message *message) {
    report_add_unchecked(message->collector->report, field_string(message->json, "kernel"),
                         field_string(message->json, "reason"));
}

static void answer_number(const struct collector_message *message, size_t number) {
    if (message->answer)
        text_format(message->answer, "%zu", number);
}

static void on_give_up(const struct collector_message *message) {
    const struct coverage_gap *gap =
        report_give_up(message->collector->report, field_string(message->json, "check"),
                       field_string(message->json, "reason"), 1);
    answer_number(message, gap->index + 1);
}

static void on_kernel(const struct collector_message *message) {
    answer_number(message, unfinished_note_kernel(&message->collector->unfinished, message->json));
}

static void compose_line(const struct collector_message *message, const char *words,
                         struct text *line) {
    struct arena arena = {0};
    struct report_frame place = decode_place(message->collector->report, &arena, message->json);
    int rank = field_number(message->json, "rank");
    if (rank != REPORT_UNKNOWN)
        text_format(line, "[rank %d] ", rank);
    size_t first_length = strcspn(words, "\n");
    text_add_bytes(line, words, first_length);
    if (frame_is_known(&place)) {
        text_add(line, "  at ");
        frame_describe(line, &place);
    }
    text_add(line, words + first_length);
    arena_free(&arena);
}

static void on_line(const struct collector_message *message) {
    struct collector *collector = message->collector;
    const char *words = field_string(message->json, "text");
    struct text plain = {0}, shown = {0};
    compose_line(message, words ? words : "", &plain);
    text_add(&shown, "cuwhy: ");
    struct arena arena = {0};
    escape_lines(&shown,
                 secrets_mask_name(&collector->report->secrets, &arena, text_string(&plain)),
                 "cuwhy: ");
    arena_free(&arena);
    if (!collector->options->values[OPTION_QUIET]) {
        text_add(&shown, "\n");
        console_flush(&shown);
    } else {
        takers_keep_line(&collector->takers, sending_process(message), &shown);
    }
    text_free(&plain);
    text_free(&shown);
}

static void on_failure(const struct collector_message *message) {
    const char *words = field_string(message->json, "text");
    report_fail(message->collector->report, "%s", words ? words : "no reason was given");
    if (message->answer)
        on_line(message);
}

static void on_event(const struct collector_message *message) {
    struct collector *collector = message->collector;
    struct report *report = collector->report;
    struct arena arena = {0};
    struct report_frame place = decode_place(message->collector->report, &arena, message->json);
    struct report_event *event = report_add_json_event(report, message->json);
    event->file =
        arena_string(&report->arena, secrets_mask_name(&report->secrets, &arena, place.file));
    event->line = place.line;
    event->host =
        arena_string(&report->arena, secrets_mask_name(&report->secrets, &arena, collector->host));
    uint64_t origin = event->start < collector->start ? event->start : collector->start;
    event->start -= origin;
    event->end -= origin;
    arena_free(&arena);
}

static void on_progress(const struct collector_message *message) {
    secrets_mask_json(&message->collector->report->secrets, message->json);
    const char *kernel = field_string(message->json, "kernel");
    struct text line = {0};
    if (kernel)
        text_format(
            &line, "cuwhy: %s has run for %" PRIu64 " s, and is at block %" PRIu64 " of %" PRIu64,
            kernel, field_count(message->json, "seconds"),
            field_count(message->json, "blocks_done"), field_count(message->json, "block_count"));
    console_show_progress(line.bytes);
    text_free(&line);
}

static void on_debug(const struct collector_message *message) {
    struct collector *collector = message->collector;
    if (!collector->has_stopped || collector->debugger || !message->sender)
        return;
    collector->debugger = debugger_attach(message->sender, collector->stop_function);
    text_format(message->answer, "%d", collector->debugger);
}

static void on_take(const struct collector_message *message) {
    struct collector *collector = message->collector;
    collector_read_counters(collector);
    message_report_deposits(collector, false);
    collector->mailbox.shared->epoch++;
    if (field_boolean(message->json, "guard")) {
        const char *file = field_string(message->json, "guard_file");
        collector->guard =
            (struct exit_guard){message->sender, arena_string(&collector->report->arena, file)};
        collector->mailbox.shared->guarded = message->sender;
    }
    struct text answers = {0};
    answers_deliver(&collector->answers, &answers);
    if (answers.length) {
        answers.length--; /* The last null is the text's own. */
        takers_keep_line(&collector->takers, message->sender, &answers);
    }
    text_free(&answers);
    field_dump(message->answer, takers_answer(&collector->takers, collector->report,
                                              message->sender, message->json));
}

static void on_finish(const struct collector_message *message) {
    struct collector *collector = message->collector;
    collector->report->status = field_number(message->json, "status");
    collector->report->may_be_idle |= field_boolean(message->json, "may_be_idle");
    int status = collector_conclude(collector);
    struct text summary = {0};
    render_closing(&summary, collector->report, false);
    summary.bytes[summary.length - 1] = '\0';
    json_t *answer = json_pack("{so si}", "summary", field_text(summary.bytes), "status", status);
    field_set_count(answer, "calls", collector->report->coverage.calls);
    field_set_count(answer, "gaps", report_count_gaps(collector->report));
    field_set_count(answer, "failures", collector->report->failures.count);
    field_dump(message->answer, answer);
    text_free(&summary);
}

/* Any other sender only wants to know that the collector is alive. */
static void on_exit_message(const struct collector_message *message) {
    pid_t guarded = message->collector->guard.process;
    if (guarded && guarded == sending_process(message))
        guard_deliver(message->collector, message->answer);
}

enum message_use {
    MESSAGE_PASSING, /* It is acted on, and forgotten. */
    MESSAGE_KEPT,    /* It goes into the journal. */
    MESSAGE_REQUEST, /* It is served only on the socket, which no other user can reach. */
};

static const struct message_type {
    const char *name;
    void (*handle)(const struct collector_message *message);
    enum message_use use;
} message_types[] = {
    {"finding", on_finding, MESSAGE_KEPT},      {"withdraw", on_withdraw, MESSAGE_KEPT},
    {"device", on_device, MESSAGE_KEPT},        {"unchecked", on_unchecked, MESSAGE_KEPT},
    {"give-up", on_give_up, MESSAGE_KEPT},      {"kernel", on_kernel, MESSAGE_KEPT},
    {"failure", on_failure, MESSAGE_KEPT},      {"line", on_line, MESSAGE_PASSING},
    {"event", on_event, MESSAGE_PASSING},       {"progress", on_progress, MESSAGE_PASSING},
    {"exit", on_exit_message, MESSAGE_PASSING}, {"debug", on_debug, MESSAGE_PASSING},
    {"take", on_take, MESSAGE_REQUEST},         {"finish", on_finish, MESSAGE_REQUEST},
    {"answer", on_answer, MESSAGE_PASSING},     {"soften", on_soften, MESSAGE_KEPT},
    {"deposit", on_deposit, MESSAGE_PASSING},
};

static const struct message_type *find_type(const json_t *json) {
    const char *name = field_string(json, "type");
    for (size_t i = 0; name && i < COUNT_OF(message_types); i++)
        if (string_equals(name, message_types[i].name))
            return &message_types[i];
    return NULL;
}

static void report_unreadable(struct collector *collector) {
    struct finding *finding = finding_create(FINDING_INTERNAL_ERROR, FINDING_WARNING);
    finding_title(finding,
                  "a message from the program could not be read, and may have been a finding");
    finding_fix(finding, "check that the command and its libraries come from one version of cuwhy");
    report_add(collector->report, finding, NULL);
    finding_free(finding);
}

static void journal(struct collector *collector, json_t *message, bool is_essential) {
    if (!is_essential && mailbox_journal_is_full(&collector->mailbox))
        return;
    secrets_mask_json(&collector->report->secrets, message);
    char *line = json_dumps(message, JSON_COMPACT);
    if (line)
        mailbox_journal(&collector->mailbox, line);
    free(line);
}

void message_handle(struct collector *collector, const struct text *bytes, pid_t sender,
                    struct text *answer) {
    json_t *json = json_loadb(bytes->bytes, bytes->length, 0, NULL);
    const struct message_type *type = find_type(json);
    size_t findings_before = collector->report->findings.count;
    if (type && (sender || type->use != MESSAGE_REQUEST))
        type->handle(&(struct collector_message){collector, json, sender, answer});
    else
        report_unreadable(collector);
    /* Only findings repeat without end. */
    if (type && type->use == MESSAGE_KEPT)
        journal(collector, json,
                type->handle != on_finding || collector->report->findings.count != findings_before);
    json_decref(json);
}

void message_replay_journal(struct collector *collector, const char *lines) {
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        json_t *json = json_loadb(lines, (size_t)(end - lines), 0, NULL);
        const struct message_type *type = find_type(json);
        if (type && type->use == MESSAGE_KEPT)
            type->handle(&(struct collector_message){.collector = collector, .json = json});
        json_decref(json);
    }
}
