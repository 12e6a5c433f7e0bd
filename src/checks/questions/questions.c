/* The questions of this process, and which launches bear on them. */
#include "base/heap.h"
#include "base/settings.h"
#include "channel/channel.h"
#include "checks/questions/answers.h"
#include "host/lock.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

enum { MOST_ELEMENTS = 2 * QUESTION_MOST, MOST_FOLLOWED = 3, MOST_LISTED = 2000 };

struct question {
    const char *text; /* With its option: "--why out[5,3]". */
    bool is_follow, has_met_a_kernel, is_answerable, has_near_miss;
    struct why_question why;
    struct follow_question follow;
    unsigned followed;
};

/* Under LOCK_QUESTIONS. */
static struct {
    struct question questions[QUESTION_MOST];
    atomic_uint count;
    struct asked_element elements[MOST_ELEMENTS];
    unsigned element_count;
    struct map launch_counts;    /* By kernel. */
    struct text kernels, arrays; /* What there is to ask about. */
} asked;

struct launch_inquiry {
    const struct launch *launch;
    uint64_t number;
    struct exec_questions questions;
    struct exec_watch watches[MOST_ELEMENTS];
    struct asked_element elements[MOST_ELEMENTS];
    bool is_reached[MOST_ELEMENTS]; /* By one of the launch's arguments. */
    struct question follow;
    struct exec_trace trace;
    struct arena arena;
};

static bool add_question(bool is_follow, const char *value) {
    struct question question = {.is_follow = is_follow};
    if (is_follow ? !question_parse_follow(value, &question.follow)
                  : !question_parse_why(value, &question.why))
        return false;
    struct text text = {0};
    text_format(&text, "%s %s", is_follow ? "--follow" : "--why", value);
    question.text = text_take(&text);
    LOCKED(LOCK_QUESTIONS);
    unsigned at = 0;
    /* One thread is followed at a time. */
    while (at < asked.count && !string_equals(asked.questions[at].text, question.text) &&
           !(is_follow && asked.questions[at].is_follow))
        at++;
    if (at == QUESTION_MOST) {
        free((void *)question.text);
        return false;
    }
    asked.questions[at] = question;
    asked.count += at == asked.count;
    return true;
}

static void read_options(void) {
    char *list = heap_string(settings_get()->why), *rest = list;
    for (const char *each; (each = strsep(&rest, QUESTION_SEPARATOR));)
        add_question(false, each);
    free(list);
    if (settings_get()->follow)
        add_question(true, settings_get()->follow);
}

static bool is_anything_asked(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct settings *settings = settings_get();
    if (settings->why || settings->follow)
        pthread_once(&once, read_options);
    return asked.count;
}

uint32_t cuwhy_ask(uint32_t is_follow, const char *value) {
    is_anything_asked();
    return add_question(is_follow, value);
}

/* ---- Before a launch ---- */

typedef VECTOR(struct finding *) problem_list;

static void add_problem(problem_list *problems, const struct question *question,
                        const char *words) {
    struct finding *finding = finding_create(FINDING_UNSUPPORTED, FINDING_WARNING);
    finding->kernel = question->text;
    finding_title(finding, "%s", words);
    VECTOR_PUSH(problems, finding);
}

static void list_names(const struct launch *launch) {
    const struct signature *signature = &launch->kernel->signature;
    if (asked.arrays.length > MOST_LISTED || asked.kernels.length > MOST_LISTED)
        return;
    text_format(&asked.kernels, "%s%s", asked.kernels.length ? ", " : "", launch->kernel->name);
    text_format(&asked.arrays, "%s%s(", asked.arrays.length ? ", " : "", launch->kernel->name);
    for (uint32_t i = 0, listed = 0; i < signature->parameter_count; i++)
        if (signature->parameters[i].kind != PARAMETER_SCALAR)
            text_format(&asked.arrays, "%s%s", listed++ ? ", " : "", signature->parameters[i].name);
    text_add(&asked.arrays, ")");
}

/* An array that goes from kernel to kernel has one answer. */
static void remember(const struct asked_element *element) {
    struct asked_element *end = asked.elements + asked.element_count, *place = end;
    for (struct asked_element *each = asked.elements; each < end; each++) {
        if (!string_equals(each->question, element->question))
            continue;
        if (each->address == element->address && each->serial == element->serial) {
            free((void *)element->name);
            return;
        }
        place = string_equals(each->kernel, element->kernel) ? each : place;
    }
    if (place == asked.elements + MOST_ELEMENTS)
        return;
    asked.element_count += place == end;
    *place = *element;
}

static void consider_why(const struct launch *launch, struct question *question, bool is_new_kernel,
                         problem_list *problems) {
    struct asked_element element = {question->text, .kernel = launch->kernel->name};
    struct text problem = {0};
    if (why_find_element(launch, &question->why, &element, &problem)) {
        question->is_answerable = true;
        remember(&element);
    } else if (!problem.length && is_new_kernel && !question->has_near_miss) {
        text_format(&problem, "no kernel has an array named %s; there are %s", question->why.name,
                    text_string(&asked.arrays));
    } else {
        question->has_near_miss |= problem.length != 0;
    }
    if (problem.length && !question->is_answerable)
        add_problem(problems, question, problem.bytes);
    text_free(&problem);
}

static void consider_follow(struct launch_inquiry *inquiry, struct question *question,
                            bool is_new_kernel, problem_list *problems) {
    struct text problem = {0};
    if (!follow_names_kernel(&question->follow, inquiry->launch->kernel->name)) {
        if (is_new_kernel && !question->has_near_miss)
            text_format(&problem, "no kernel is named %s; there are %s", question->follow.kernel,
                        text_string(&asked.kernels));
    } else if (!follow_find_thread(inquiry->launch, &question->follow, &inquiry->trace, &problem)) {
        question->has_near_miss = true;
    } else if (question->followed < MOST_FOLLOWED) {
        question->followed++;
        question->is_answerable = true;
        inquiry->follow = *question;
        inquiry->trace.arena = &inquiry->arena;
        inquiry->questions.follow = &inquiry->trace;
    }
    if (problem.length && !question->is_answerable)
        add_problem(problems, question, problem.bytes);
    text_free(&problem);
}

static bool is_alive(const struct asked_element *element) {
    const struct allocation *allocation = allocation_or_block_at(element->address);
    return allocation && !allocation->freed_at && allocation->serial == element->serial;
}

static bool choose_watches(struct launch_inquiry *inquiry) {
    bool reaches_any = false;
    for (unsigned i = 0; i < asked.element_count; i++) {
        const struct asked_element *element = &asked.elements[i];
        size_t at = inquiry->questions.watch_count;
        if (!is_alive(element))
            continue;
        inquiry->elements[at] = *element;
        inquiry->watches[at] = (struct exec_watch){element->address, .size = element->size};
        inquiry->is_reached[at] = launch_pointer_to(inquiry->launch, element->address);
        reaches_any |= inquiry->is_reached[at];
        inquiry->questions.watch_count++;
    }
    inquiry->questions.watches = inquiry->watches;
    return backend->is_virtual ? inquiry->questions.watch_count : reaches_any;
}

__attribute__((noinline)) static struct launch_inquiry *begin_inquiry(const struct launch *launch) {
    struct launch_inquiry *inquiry = HEAP_NEW(struct launch_inquiry);
    problem_list problems = {0};
    lock_take(LOCK_QUESTIONS);
    inquiry->launch = launch;
    inquiry->number = (uintptr_t)map_get(&asked.launch_counts, (uintptr_t)launch->kernel) + 1;
    map_put(&asked.launch_counts, (uintptr_t)launch->kernel, (void *)(uintptr_t)inquiry->number);
    if (inquiry->number == 1)
        list_names(launch);
    for (struct question *each = asked.questions; each < asked.questions + asked.count; each++) {
        bool is_new = inquiry->number == 1 || !each->has_met_a_kernel;
        each->has_met_a_kernel = true;
        if (each->is_follow)
            consider_follow(inquiry, each, is_new, &problems);
        else
            consider_why(launch, each, is_new, &problems);
    }
    bool is_concerned = choose_watches(inquiry) || inquiry->questions.follow;
    lock_release(LOCK_QUESTIONS);
    for (size_t i = 0; i < problems.count; i++)
        channel_send_answer(problems.items[i], true);
    VECTOR_FREE(&problems);
    if (is_concerned)
        return inquiry;
    inquiry_drop(inquiry);
    return NULL;
}

struct launch_inquiry *inquiry_begin(const struct launch *launch) {
    return is_anything_asked() ? begin_inquiry(launch) : NULL;
}

struct exec_questions *inquiry_questions(struct launch_inquiry *inquiry) {
    return inquiry ? &inquiry->questions : NULL;
}

/* ---- Answers ---- */

/* Says whether it had one already. */
static bool note_answer(const struct asked_element *element) {
    bool had_answer = false;
    LOCKED(LOCK_QUESTIONS);
    for (struct asked_element *each = asked.elements; each < asked.elements + asked.element_count;
         each++)
        if (each->name == element->name) {
            had_answer = each->has_answer;
            each->has_answer = true;
        }
    return had_answer;
}

static void send_answer(struct finding *answer, const struct asked_element *element) {
    answer->kernel = element->question;
    finding_key(answer, "%s", element->kernel);
    channel_send_answer(answer, false);
}

void inquiry_answer(struct launch_inquiry *inquiry, const char *why_not) {
    if (!inquiry)
        return;
    const struct launch *launch = inquiry->launch;
    for (size_t i = 0; i < inquiry->questions.watch_count; i++) {
        const struct asked_element *element = &inquiry->elements[i];
        bool is_written = !why_not && inquiry->watches[i].write_count;
        if (!is_written && !inquiry->is_reached[i])
            continue;
        bool had_answer = note_answer(element);
        if (is_written)
            send_answer(why_word_store(launch, inquiry->number, element, &inquiry->watches[i]),
                        element);
        else if (why_not)
            send_answer(why_word_work(launch->kernel->name, launch->site, element, why_not),
                        element);
        else if (!had_answer)
            send_answer(why_word_unwritten(launch, inquiry->number, element), element);
    }
    if (inquiry->questions.follow) {
        struct finding *answer =
            follow_word(launch, inquiry->number, &inquiry->follow.follow, &inquiry->trace, why_not);
        answer->kernel = inquiry->follow.text;
        finding_key(answer, "%p %" PRIu64, (void *)launch->kernel, inquiry->number);
        channel_send_answer(answer, false);
    }
    inquiry_drop(inquiry);
}

void inquiry_drop(struct launch_inquiry *inquiry) {
    if (inquiry)
        arena_free(&inquiry->arena);
    free(inquiry);
}

static bool writes(const struct work *work, const struct asked_element *element) {
    struct span bytes = span_of(element->address, element->size, false);
    for (uint64_t i = 0, start, end; i < work->spans.count; i++)
        if (work->spans.items[i].written &&
            span_overlap(&work->spans.items[i], &bytes, &start, &end))
            return true;
    return false;
}

__attribute__((noinline)) static void answer_from_work(const struct work *work) {
    bool is_kernel = work->kind == WORK_LAUNCH && work->launch;
    bool is_unseen = is_kernel && work->parent && !backend->is_virtual;
    if ((work->kind != WORK_COPY && work->kind != WORK_LAUNCH) || (is_kernel && !is_unseen))
        return;
    for (unsigned i = 0;; i++) {
        lock_take(LOCK_QUESTIONS);
        struct asked_element element =
            i < asked.element_count ? asked.elements[i] : (struct asked_element){0};
        lock_release(LOCK_QUESTIONS);
        if (!element.name)
            return;
        if (!is_alive(&element) ||
            !(is_unseen ? launch_pointer_to(work->launch, element.address) != NULL
                        : writes(work, &element)))
            continue;
        note_answer(&element);
        send_answer(why_word_work(work->name, work->site, &element,
                                  is_unseen ? "a graph's kernels are not replayed" : NULL),
                    &element);
    }
}

void questions_note_work(const struct work *work) {
    if (asked.count)
        answer_from_work(work);
}
