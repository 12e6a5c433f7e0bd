#include "base/question.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool copy_name(char *name, const char *start, const char *end) {
    while (end > start && end[-1] == ' ')
        end--;
    size_t length = (size_t)(end - start);
    if (!length || length > QUESTION_LONGEST_NAME || memchr(start, *QUESTION_SEPARATOR, length))
        return false;
    memcpy(name, start, length);
    return true;
}

/* Moves past it, and past the spaces around it. */
static bool read_number(const char **at, int64_t *number) {
    char *end;
    int saved_errno = errno;
    errno = 0;
    *number = strtoll(*at, &end, 10);
    bool is_read = end != *at && !errno;
    errno = saved_errno;
    *at = end + strspn(end, " ");
    return is_read;
}

bool question_parse_why(const char *text, struct why_question *question) {
    *question = (struct why_question){0};
    const char *at = strchr(text, '[');
    if (!at || !copy_name(question->name, text, at))
        return false;
    do {
        at += *at == ']' ? 2 : 1;
        if (question->count == QUESTION_MOST_AXES ||
            !read_number(&at, &question->indices[question->count++]))
            return false;
    } while (*at == ',' || (at[0] == ']' && at[1] == '['));
    return at[0] == ']' && !at[1];
}

static bool read_index(const char *at, char end, uint32_t index[3]) {
    for (unsigned axis = 0; axis < 3; axis++, at++) {
        int64_t number;
        if (!read_number(&at, &number) || number < 0 || number > UINT32_MAX)
            return false;
        index[axis] = (uint32_t)number;
        if (*at != ',')
            return *at == end;
    }
    return false;
}

/* A kernel's name may have colons of its own. */
bool question_parse_follow(const char *text, struct follow_question *question) {
    *question = (struct follow_question){0};
    const char *thread = strrchr(text, ':');
    const char *block = thread ? memrchr(text, ':', (size_t)(thread - text)) : NULL;
    return block && copy_name(question->kernel, text, block) &&
           read_index(block + 1, ':', question->block) &&
           read_index(thread + 1, '\0', question->thread);
}
