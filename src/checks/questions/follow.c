/* --follow: one thread's lines, loads and stores. */
#include "checks/kernel/access.h"
#include "checks/questions/answers.h"
#include "checks/trail/trail.h"
#include "checks/wording/launches.h"

#include <inttypes.h>
#include <string.h>

enum { FIRST_SHOWN = 100, LAST_SHOWN = 40 };

/* Its namespaces and template arguments may be left out. */
bool follow_names_kernel(const struct follow_question *question, const char *kernel) {
    size_t length = strlen(question->kernel), plain_length = strcspn(kernel, "<");
    if (string_equals(kernel, question->kernel))
        return true;
    const char *start = length <= plain_length ? kernel + plain_length - length : NULL;
    return start && !strncmp(start, question->kernel, length) &&
           (start == kernel || start[-1] == ':' || start[-1] == '.');
}

static bool find_rank(const uint32_t index[3], const uint32_t extent[3], uint64_t *rank) {
    *rank = ((uint64_t)index[2] * extent[1] + index[1]) * extent[0] + index[0];
    return index[0] < extent[0] && index[1] < extent[1] && index[2] < extent[2];
}

static void add_range(struct text *text, const uint32_t extent[3]) {
    unsigned count = extent[2] > 1 ? 3 : extent[1] > 1 ? 2 : 1;
    text_format(text, "%.*s to ", (int)(2 * count - 1), "0,0,0");
    for (unsigned axis = 0; axis < count; axis++)
        text_format(text, "%s%u", axis ? "," : "", extent[axis] - 1);
}

bool follow_find_thread(const struct launch *launch, const struct follow_question *question,
                        struct exec_trace *trace, struct text *problem) {
    uint64_t lane;
    if (find_rank(question->block, launch->grid, &trace->block) &&
        find_rank(question->thread, launch->block, &lane)) {
        trace->lane = (unsigned)lane;
        return true;
    }
    text_format(problem, "%s has no such thread; its blocks are ", launch->kernel->name);
    add_range(problem, launch->grid);
    text_add(problem, ", and their threads ");
    add_range(problem, launch->block);
    return false;
}

static bool is_users(const struct trace_step *step) {
    return step->at && (!step->at->instruction->location || access_location(step->at));
}

/* What the compiler keeps on the stack, or reads from the arguments, is not the user's business. */
static bool is_named_access(struct trail *trail, const struct trace_step *step) {
    const struct fault_object *object = step->access ? &step->access->object : NULL;
    return object && object->kind != FAULT_PARAMETERS && !trail_is_compilers(trail, step) &&
           (object->space != PTX_LOCAL || trail_subject(trail, step)->named);
}

static bool is_result(const struct trace_step *step) {
    if (step->operation == TRACE_COMPARE)
        return step->detail != 0;
    return step->operation == TRACE_SHUFFLE ||
           (trace_is_computed(step) && !step->is_pointer && step->type != PTX_PRED);
}

/* Each access and barrier, and for a line with neither, the last thing that it computed. */
static void choose_steps(struct trail *trail, const struct trace_step *last, trail_steps *chosen) {
    const struct fault_access *covered = NULL;
    for (const struct trace_step *step = last; step; step = step->previous) {
        if (!is_users(step))
            continue;
        bool is_event = is_named_access(trail, step) || step->operation == TRACE_BARRIER;
        bool is_covered =
            covered && (!access_location(step->at) || access_same_line(covered, step->at));
        if (is_event || (is_result(step) && !is_covered && access_location(step->at))) {
            VECTOR_PUSH(chosen, step);
            covered = step->at;
        }
    }
}

static const char *describe(struct trail *trail, const struct trace_step *step) {
    const char *name = step->access ? trail_name(trail, step) : NULL,
               *value = trail_value(trail, step);
    const char *remark = step->access && !step->access->is_valid ? " (an invalid access)" : "";
    switch (step->operation) {
    case TRACE_LOAD:
        return TRAIL_FORMAT(trail, "reads %s = %s%s", name, value, remark);
    case TRACE_STORE:
        return TRAIL_FORMAT(trail, "writes %s = %s%s", name, value, remark);
    case TRACE_ATOMIC:
        return TRAIL_FORMAT(trail, "atomically updates %s with %s%s", name,
                            trail_number(trail, step->operands[1], trail_type(trail, step)),
                            remark);
    case TRACE_BARRIER:
        return "passes a barrier";
    case TRACE_COMPARE:
        return TRAIL_FORMAT(trail, "finds %s", trail_relation(trail, step));
    default:
        break;
    }
    trail_steps unused = {0};
    const char *sentence = trail_sentence(trail, step, &unused);
    VECTOR_FREE(&unused);
    return sentence;
}

static void add_steps(struct trail *trail, const struct exec_trace *trace) {
    trail_steps chosen = {0};
    choose_steps(trail, trace->last, &chosen);
    for (size_t i = chosen.count; i--;) {
        if (chosen.count - i > FIRST_SHOWN && i > LAST_SHOWN) {
            finding_note(trail->finding, "... %zu steps are left out", i + 1 - LAST_SHOWN);
            i = LAST_SHOWN;
            continue;
        }
        const char *text = describe(trail, chosen.items[i]);
        if (text)
            finding_step(trail->finding, trail_place(trail, chosen.items[i]->at), text);
    }
    if (trace->is_cut_short)
        finding_note(trail->finding, "it went on, for longer than cuwhy follows a thread");
    else if (!chosen.count)
        finding_note(trail->finding, trace->last ? "it touches no memory"
                                                 : "the launch ended before its block began");
    VECTOR_FREE(&chosen);
}

struct finding *follow_word(const struct launch *launch, uint64_t number,
                            const struct follow_question *question, const struct exec_trace *trace,
                            const char *why_not) {
    struct trail trail = {finding_create(FINDING_UNSUPPORTED, FINDING_WARNING), .launch = launch};
    struct finding *answer = trail.finding;
    finding_title(answer, "thread %s of block %s in launch %" PRIu64 " of %s, at %s",
                  launches_index(answer, question->thread, launch->block),
                  launches_index(answer, question->block, launch->grid), number,
                  launch->kernel->name, finding_place(answer, "launch", launch->site));
    if (why_not)
        finding_note(answer, "it was not followed: %s", why_not);
    else
        add_steps(&trail, trace);
    trail_end(&trail);
    return answer;
}
