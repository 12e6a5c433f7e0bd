/* --why: who last wrote an element, and from what. */
#include "checks/order/order.h"
#include "checks/questions/answers.h"
#include "checks/trail/trail.h"
#include "checks/wording/launches.h"
#include "ledger/writers.h"

#include <inttypes.h>
#include <string.h>

static bool find_subject(struct finding *scratch, const struct launch *launch, const char *name,
                         struct subject *subject) {
    for (uint32_t i = 0; i < launch->pointers.count; i++) {
        struct fault like = {.object = {FAULT_ARGUMENT, PTX_GLOBAL, .pointer = i}};
        *subject = subject_of(scratch, launch, &like);
        if (!subject->parameter || !string_equals(subject->parameter->name, name))
            continue;
        /* A tensor has a shape, though the kernel takes only its pointer. */
        struct argument view = launch_argument(launch, subject->parameter);
        if (!subject->shape && view.rank > 1 && view.type &&
            view.type->size == subject->item_size) {
            subject->rank = view.rank;
            subject->shape = view.shape;
            subject->strides = view.strides;
        }
        return true;
    }
    return false;
}

/* As in Python, a negative index counts from the end. False if one is outside. */
static bool locate(const struct subject *subject, const struct why_question *question,
                   struct text *name, uint64_t *address) {
    bool is_flat = question->count == 1 && !subject->has_axes;
    if (!is_flat && (!subject->shape || question->count != subject->rank))
        return false;
    *address = subject->data;
    text_format(name, "%s[", question->name);
    for (unsigned axis = 0; axis < question->count; axis++) {
        int64_t extent = is_flat ? (int64_t)subject_length(subject) : subject->shape[axis];
        int64_t index = question->indices[axis] + (question->indices[axis] < 0 ? extent : 0);
        if (index < 0 || index >= extent)
            return false;
        *address += (uint64_t)(index * (is_flat ? subject->item_size : subject->strides[axis]));
        text_format(name, "%s%" PRId64, axis ? ", " : "", index);
    }
    text_add(name, "]");
    return true;
}

static void list_indices(struct text *problem, const struct subject *subject) {
    bool has_axes = subject->shape && subject->rank;
    text_format(problem, "its elements are %s[0", subject->name);
    for (uint32_t axis = 1; has_axes && axis < subject->rank; axis++)
        text_add(problem, ",0");
    text_format(problem, "] to %s[", subject->name);
    for (uint32_t axis = 0; axis < (has_axes ? subject->rank : 1); axis++)
        text_format(problem, "%s%" PRId64, axis ? "," : "",
                    (has_axes ? subject->shape[axis] : (int64_t)subject_length(subject)) - 1);
    text_add(problem, "]");
}

bool why_find_element(const struct launch *launch, const struct why_question *question,
                      struct asked_element *element, struct text *problem) {
    struct finding *scratch = finding_create(FINDING_UNSUPPORTED, FINDING_WARNING);
    struct subject subject;
    struct text name = {0};
    bool is_named =
        !launch->arguments_wrong && find_subject(scratch, launch, question->name, &subject);
    bool is_found =
        is_named && subject.item_size && locate(&subject, question, &name, &element->address);
    if (is_found) {
        const struct allocation *allocation = allocation_or_block_at(element->address);
        element->name = text_take(&name);
        element->serial = allocation ? allocation->serial : 0;
        element->size = subject.item_size;
        element->type = trail_type_of_elements(&subject);
    } else if (is_named && !subject.item_size) {
        text_format(problem, "the type of %s in %s is not known, so it cannot be indexed",
                    question->name, launch->kernel->name);
    } else if (is_named) {
        text_format(problem, "%s in %s has no such element; ", question->name,
                    launch->kernel->name);
        list_indices(problem, &subject);
    }
    text_free(&name);
    finding_free(scratch);
    return is_found;
}

static const char *value_of(struct trail *trail, const struct asked_element *element,
                            uint64_t bits) {
    bool is_unsigned = element->type == PTX_U32 || element->type == PTX_U64;
    return is_unsigned ? TRAIL_FORMAT(trail, "%" PRIu64, bits)
                       : trail_number(trail, bits, element->type);
}

static void note_store(struct trail *trail, const struct trace_step *store) {
    const struct trace_step *value = store->sources[1];
    if (store->operation == TRACE_ATOMIC)
        finding_note(trail->finding, "its update was atomic: it found %s, and its operand was %s",
                     trail_value(trail, store),
                     trail_number(trail, store->operands[1], trail_type(trail, store)));
    if (trace_is_literal(value))
        finding_note(trail->finding, "that is a constant in the kernel");
    else if (value)
        trail_slice(trail, value);
    trail_show(trail, "how it came to that value:");
}

struct finding *why_word_store(const struct launch *launch, uint64_t number,
                               const struct asked_element *element,
                               const struct exec_watch *watch) {
    struct trail trail = {finding_create(FINDING_UNSUPPORTED, FINDING_WARNING), .launch = launch};
    struct finding *answer = trail.finding;
    const char *line = trail_place(&trail, &watch->writer);
    finding_title(
        answer, "%s%s%s%s was last written by %s%s%s", element->name, element->type ? " is " : "",
        element->type ? value_of(&trail, element, watch->bits) : "", element->type ? ", and" : "",
        trail_thread(&trail, &watch->writer), line ? " at " : "", line ? line : "");
    finding_note(answer, "that was in launch %" PRIu64 " of %s, at %s", number,
                 launch->kernel->name, finding_place(answer, "launch", launch->site));
    if (watch->write_count > 1)
        finding_note(answer, "the launch wrote it %" PRIu64 " times", watch->write_count);
    if (watch->store)
        note_store(&trail, watch->store);
    else
        finding_note(answer, "what it was computed from could not be worked out");
    trail_end(&trail);
    return answer;
}

static void note_unfollowed_copies(struct finding *answer) {
    if (!order_wants_spans())
        finding_note(answer, "copies, fills and operators are followed only with the race check");
}

struct finding *why_word_unwritten(const struct launch *launch, uint64_t number,
                                   const struct asked_element *element) {
    struct trail trail = {finding_create(FINDING_UNSUPPORTED, FINDING_WARNING), .launch = launch};
    struct finding *answer = trail.finding;
    struct last_writer writer;
    uint64_t bits = 0;
    const char *when =
        TRAIL_FORMAT(&trail, "in launch %" PRIu64 " of %s, at %s, or afterwards", number,
                     launch->kernel->name, finding_place(answer, "launch", launch->site));
    if (writers_find(launch, element->address, &writer)) {
        finding_title(answer, "%s was last written by %s at %s", element->name, writer.name,
                      finding_place(answer, "store", writer.site));
        finding_note(answer, "no kernel wrote it %s", when);
    } else {
        finding_title(answer, "nothing wrote %s %s", element->name, when);
    }
    if (element->type &&
        backend->read_memory(launch->context, &bits, element->address, element->size))
        finding_note(answer, "it holds %s", value_of(&trail, element, bits));
    note_unfollowed_copies(answer);
    trail_end(&trail);
    return answer;
}

struct finding *why_word_work(const char *name, const struct site *site,
                              const struct asked_element *element, const char *doubt) {
    struct finding *answer = finding_create(FINDING_UNSUPPORTED, FINDING_WARNING);
    const char *place = finding_place(answer, "store", site);
    name = name ? name : "a copy";
    if (doubt)
        finding_title(answer, "%s may have been written by %s at %s, but %s", element->name, name,
                      place, doubt);
    else
        finding_title(answer, "%s was last written by %s at %s", element->name, name, place);
    return answer;
}
