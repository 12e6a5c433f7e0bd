/* The words of the answers. Each is a finding in form only: a title, notes and places. */
#pragma once

#include "base/question.h"
#include "checks/questions/questions.h"

/* An element that a question names, in the array that a kernel was last given under that name. */
struct asked_element {
    const char *question, *kernel;
    const char *name;         /* "out[5, 3]" */
    uint64_t address, serial; /* The latter is its allocation's. */
    uint32_t size;
    enum ptx_type type; /* PTX_NO_TYPE if its value cannot be shown. */
    bool has_answer;
};

/* ---- why.c ---- */

/* False if the launch has no such argument, or it has no such element, which `problem` then says.
 * The names that it gives last for ever. */
bool why_find_element(const struct launch *launch, const struct why_question *question,
                      struct asked_element *element, struct text *problem);
/* `number` counts the launches of the kernel, from 1. */
struct finding *why_word_store(const struct launch *launch, uint64_t number,
                               const struct asked_element *element, const struct exec_watch *watch);
/* The launch is the first to be given the element, and did not write it. */
struct finding *why_word_unwritten(const struct launch *launch, uint64_t number,
                                   const struct asked_element *element);
/* `doubt` is null if the work surely wrote it, and otherwise says why that is not known. */
struct finding *why_word_work(const char *name, const struct site *site,
                              const struct asked_element *element, const char *doubt);

/* ---- follow.c ---- */

bool follow_names_kernel(const struct follow_question *question, const char *kernel);
/* False if the launch has no such thread, which `problem` then says. */
bool follow_find_thread(const struct launch *launch, const struct follow_question *question,
                        struct exec_trace *trace, struct text *problem);
/* `why_not` is null, or says why the thread was not followed. */
struct finding *follow_word(const struct launch *launch, uint64_t number,
                            const struct follow_question *question, const struct exec_trace *trace,
                            const char *why_not);
