/* Copies of the findings that processes still hold back (channel/deposits.h). */
#pragma once

#include "base/vector.h"

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

struct deposit {
    json_t *message; /* The holder's latest, which has no title if it holds nothing. */
    pid_t sender;    /* 0 if it came through the relay. */
};

typedef VECTOR(struct deposit) deposit_list;

void deposited_note(deposit_list *deposits, json_t *message, pid_t sender);
/* Removes the earliest finding whose process has ended, or any once the run has. The message is
 * the caller's, and is null if there is none. */
struct deposit deposited_take(deposit_list *deposits, bool has_run_ended);
void deposited_free(deposit_list *deposits);
