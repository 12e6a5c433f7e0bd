/* --why and --follow. The executor answers them for each launch, on a card in a replay. Each answer
 * goes to the command, which prints the latest for each element and thread. */
#pragma once

#include "exec/questions.h"
#include "ledger/work.h"

/* What is asked about one launch. */
struct launch_inquiry;

/* Null if the launch has nothing to do with any question. */
struct launch_inquiry *inquiry_begin(const struct launch *launch);
/* For the executor. Takes null. */
struct exec_questions *inquiry_questions(struct launch_inquiry *inquiry);
/* Sends the answers, while the executor's result is alive. `why_not` is null if it ran the launch,
 * and otherwise says why it did not. Takes null, and frees the inquiry. */
void inquiry_answer(struct launch_inquiry *inquiry, const char *why_not);
/* For a launch that was refused. Takes null. */
void inquiry_drop(struct launch_inquiry *inquiry);

/* Call as any work is submitted: a copy or an operator may write an element too. */
void questions_note_work(const struct work *work);
