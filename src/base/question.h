/* The values of --why and --follow, which the command checks and the program's process acts on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Between the values of a repeated option, in its variable. */
#define QUESTION_SEPARATOR ";"

enum { QUESTION_MOST_AXES = 8, QUESTION_LONGEST_NAME = 255, QUESTION_MOST = 64 };

/* NAME[I,J], or NAME[I][J] */
struct why_question {
    char name[QUESTION_LONGEST_NAME + 1];
    int64_t indices[QUESTION_MOST_AXES];
    unsigned count;
};

/* KERNEL:BLOCK:THREAD */
struct follow_question {
    char kernel[QUESTION_LONGEST_NAME + 1];
    uint32_t block[3], thread[3];
};

bool question_parse_why(const char *text, struct why_question *question);
bool question_parse_follow(const char *text, struct follow_question *question);
