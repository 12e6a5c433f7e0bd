#include "cli/values.h"

#include "base/heap.h"
#include "base/question.h"
#include "base/settings.h"
#include "channel/launcher.h"
#include "profile/profile.h"
#include "report/paths.h"
#include "report/suggest.h"

#include <limits.h>
#include <regex.h>
#include <string.h>
#include <unistd.h>

const char *value_device_name(size_t index) {
    static const char *const choices[] = {"auto", "gpu", "virtual"};
    if (index < COUNT_OF(choices))
        return choices[index];
    index -= COUNT_OF(choices);
    return index < profile_count() ? profile_at(index)->id : NULL;
}

static const char *check_device(const char *value, struct text *problem) {
    struct suggestion suggestion = {.typed = value};
    const char *name;
    for (size_t i = 0; (name = value_device_name(i)); i++) {
        if (strcasecmp(name, value) == 0)
            return name;
        suggestion_consider(&suggestion, name);
    }
    text_format(problem, "'%s' is none of", value);
    for (size_t i = 0; (name = value_device_name(i)); i++)
        text_format(problem, "%s %s", i ? "," : "", name);
    suggestion_add(problem, &suggestion);
    return NULL;
}

static const char *check_count(const char *value, long most, struct text *problem) {
    char *end;
    long count = strtol(value, &end, 10);
    if (!*end && count >= 1 && count <= most)
        return value;
    text_format(problem, "'%s' is not a whole number from 1 to %ld", value, most);
    return NULL;
}

static const char *check_seconds(const char *value, struct text *problem) {
    char *end;
    double seconds = strtod(value, &end);
    if (!*end && seconds > 0 && seconds <= SETTINGS_MOST_SECONDS)
        return value;
    text_format(problem, "'%s' is not a number of seconds above 0", value);
    return NULL;
}

static const char *check_checks(const char *value, struct text *problem) {
    if (settings_parse_checks(value))
        return value;
    text_format(problem, "'%s' is neither all nor a list of api,bounds,init,race,sync,numbers",
                value);
    return NULL;
}

static const char *check_regex(const char *value, struct text *problem) {
    regex_t pattern;
    int error = regcomp(&pattern, value, REG_EXTENDED | REG_NOSUB);
    if (!error) {
        regfree(&pattern);
        return value;
    }
    char reason[128];
    regerror(error, &pattern, reason, sizeof reason);
    text_format(problem, "'%s' is not a regular expression: %s", value, reason);
    return NULL;
}

static const char *check_elements(struct arena *arena, const char *value, struct text *problem) {
    char *rest = arena_string(arena, value);
    for (const char *each; (each = strsep(&rest, QUESTION_SEPARATOR));)
        if (!question_parse_why(each, &(struct why_question){0})) {
            text_format(problem, "'%s' is not a name with whole indices, such as out[5,3]", each);
            return NULL;
        }
    return value;
}

static const char *check_thread(const char *value, struct text *problem) {
    if (question_parse_follow(value, &(struct follow_question){0}))
        return value;
    text_format(problem, "'%s' is not KERNEL:BLOCK:THREAD, such as blur:1,0:1,3", value);
    return NULL;
}

static bool add_placeholder(struct text *path, char letter) {
    char host[HOST_NAME_MAX + 1] = "";
    switch (letter) {
    case 'r':
        text_format(path, "%d", launcher_rank() < 0 ? 0 : launcher_rank());
        return true;
    case 'h':
        gethostname(host, sizeof host - 1);
        text_add(path, host);
        return true;
    case 'p':
        text_format(path, "%d", getpid());
        return true;
    case '%':
        text_add(path, "%");
        return true;
    default:
        return false;
    }
}

/* Any other % is an ordinary character. */
static const char *expand_path(struct arena *arena, const char *pattern) {
    struct text path = {0};
    for (; *pattern; pattern++) {
        if (*pattern == '%' && add_placeholder(&path, pattern[1]))
            pattern++;
        else
            text_add_bytes(&path, pattern, 1);
    }
    const char *expanded = arena_string(arena, path.bytes);
    text_free(&path);
    return expanded;
}

const char *value_check(struct arena *arena, enum option_type type, const char *value,
                        struct text *problem) {
    switch (type) {
    case OPTION_TYPE_DEVICE:
        return check_device(value, problem);
    case OPTION_TYPE_DEVICE_COUNT:
        return check_count(value, SETTINGS_MOST_DEVICES, problem);
    case OPTION_TYPE_THREAD_COUNT:
        return check_count(value, SETTINGS_MOST_THREADS, problem);
    case OPTION_TYPE_CHECKS:
        return check_checks(value, problem);
    case OPTION_TYPE_REGEX:
        return check_regex(value, problem);
    case OPTION_TYPE_ELEMENT:
        return check_elements(arena, value, problem);
    case OPTION_TYPE_THREAD:
        return check_thread(value, problem);
    case OPTION_TYPE_SECONDS:
        return check_seconds(value, problem);
    case OPTION_TYPE_FOLDER:
        return expand_path(arena, value);
    case OPTION_TYPE_OUTPUT:
        return string_equals(value, "-") ? PATH_STDOUT : expand_path(arena, value);
    default:
        return value;
    }
}
