/* Hands findings back to the program, for a test's output or a notebook's cell. */
#pragma once

#include "report/report.h"

#include <jansson.h>
#include <sys/types.h>

/* A process that takes findings: its own, and those of its descendants that take none. */
struct taker {
    pid_t process;
    struct report *news; /* The findings since its last take, with their own words and counts. */
    struct text lines;   /* Held back by `--quiet`; each ends with a null. */
};

/* The first is for all that belongs to no other. Zeroed, it has none. */
struct takers {
    VECTOR(struct taker) list;
    struct text early_lines; /* Those that came before the first take. */
};

/* The taker that gets what `process` sends, or null before the first take. */
struct taker *takers_find(const struct takers *takers, pid_t process);
void takers_keep_line(struct takers *takers, pid_t process, const struct text *line);
/* Answers a "take" request with what has happened since the process's last one. */
json_t *takers_answer(struct takers *takers, struct report *report, pid_t process,
                      const json_t *request);
void takers_free(struct takers *takers);
