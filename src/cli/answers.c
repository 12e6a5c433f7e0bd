#include "cli/answers.h"

#include "base/heap.h"
#include "base/question.h"
#include "report/escape.h"

#include <string.h>

void answers_add(struct answers *answers, struct answer answer) {
    for (size_t i = 0; i < answers->list.count; i++) {
        struct answer *old = &answers->list.items[i];
        if (old->process == answer.process &&
            string_equals(old->words->kernel, answer.words->kernel) &&
            string_equals(old->words->key, answer.words->key)) {
            report_finding_free(old->words);
            *old = answer;
            return;
        }
    }
    VECTOR_PUSH(&answers->list, answer);
}

static struct answer *find(const struct answers *answers, const char *question, bool is_problem) {
    for (size_t i = answers->list.count; i--;)
        if (answers->list.items[i].is_problem == is_problem &&
            string_equals(answers->list.items[i].words->kernel, question))
            return &answers->list.items[i];
    return NULL;
}

static void render_answer(struct text *out, const struct answer *answer) {
    const struct report_finding *words = answer->words;
    size_t trail = report_trail_start(words);
    text_add(out, "cuwhy: ");
    if (answer->rank != REPORT_UNKNOWN)
        text_format(out, "[rank %d] ", answer->rank);
    escape_line(out, words->kernel ? words->kernel : "");
    text_add(out, ": ");
    escape_line(out, words->title);
    for (size_t i = 0; i < words->notes.count; i++) {
        text_add(out, i - trail < words->trail.count ? "\ncuwhy:     " : "\ncuwhy:   ");
        escape_line(out, words->notes.items[i]);
    }
    text_add_bytes(out, "", 1);
}

void answers_deliver(struct answers *answers, struct text *out) {
    for (size_t i = 0; i < answers->list.count; i++) {
        struct answer *answer = &answers->list.items[i];
        if (!answer->is_delivered &&
            !(answer->is_problem && find(answers, answer->words->kernel, false)))
            render_answer(out, answer);
        answer->is_delivered = true;
    }
}

static void require(struct answers *answers, struct report *report, const char *flag,
                    const char *value) {
    const char *question = arena_format(&report->arena, "%s %s", flag, value);
    if (find(answers, question, false))
        return;
    if (find(answers, question, true))
        report_fail(report, "%s has no answer", question);
    else
        report_fail(report, "%s has no answer, as no kernel was launched", question);
}

void answers_require(struct answers *answers, const struct options *options,
                     struct report *report) {
    char *list = heap_string(options->values[OPTION_WHY]), *rest = list;
    for (const char *each; (each = strsep(&rest, QUESTION_SEPARATOR));)
        require(answers, report, option_table[OPTION_WHY].flag, each);
    free(list);
    if (options->values[OPTION_FOLLOW])
        require(answers, report, option_table[OPTION_FOLLOW].flag, options->values[OPTION_FOLLOW]);
}

void answers_free(struct answers *answers) {
    for (size_t i = 0; i < answers->list.count; i++)
        report_finding_free(answers->list.items[i].words);
    VECTOR_FREE(&answers->list);
}
