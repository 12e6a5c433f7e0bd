/* PTX has no names for values, so a variable is named only where the source agrees with the steps.
 */
#include "checks/kernel/access.h"
#include "checks/trail/trail.h"
#include "image/source.h"

#include <ctype.h>
#include <string.h>

/* In "int i = a * b;", "i += n" or "for (int i = 0; ...)": the name, and what follows the sign. */
static const char *find_target(struct arena *arena, const char *line, const char **value) {
    bool is_loop = string_starts_with(line + strspn(line, " \t"), "for (");
    line = is_loop ? strchr(line, '(') + 1 : line;
    const char *sign = strchr(line, '='), *end = sign;
    if (!sign || (is_loop ? strchr(line, ',') : strchr(sign + 1, '=')) ||
        strcspn(line, "([,;:") < (size_t)(sign - line))
        return NULL;
    while (end > line && strchr(" +-*/", end[-1]))
        end--;
    const char *start = end;
    while (start > line && source_is_word(start[-1]))
        start--;
    *value = is_loop ? "" : sign + 1;
    bool is_plain = start < end && (start == line || isspace((unsigned char)start[-1]));
    return is_plain ? arena_substring(arena, start, (size_t)(end - start)) : NULL;
}

/* Those inside an index belong to a load. */
static unsigned count_signs(const char *text) {
    unsigned count = 0, depth = 0;
    for (; *text; text++) {
        depth += (*text == '[') - (*text == ']');
        count += !depth && strchr("+-*/%", *text) && text[1] != *text;
    }
    return count;
}

static unsigned count_operations(const struct trace_step *step, const struct fault_access *line,
                                 unsigned depth) {
    enum { DEEPEST = 6 };
    if (!step || !trace_is_computed(step) || depth > DEEPEST || !access_same_line(step->at, line))
        return 0;
    unsigned count = step->operation == TRACE_MULTIPLY_ADD ? 2 : step->operation != TRACE_CONVERT;
    for (unsigned i = 0; i < step->source_count; i++)
        count += count_operations(step->sources[i], line, depth + 1);
    return count;
}

static bool mentions(const char *line, const char *name) {
    for (const char *at = line; (at = strstr(at, name)); at++)
        if ((at == line || (!source_is_word(at[-1]) && at[-1] != '.')) &&
            !source_is_word(at[strlen(name)]))
            return true;
    return false;
}

const char *trail_variable(struct trail *trail, const struct trace_step *step,
                           const struct trace_step *user) {
    if (!trace_is_computed(step) || access_same_line(step->at, user->at))
        return NULL;
    const char *value;
    const char *name = find_target(&trail->finding->arena, trail_source(trail, step->at), &value);
    if (name && !*value && step->operation != TRACE_ADD && step->operation != TRACE_SUBTRACT)
        return NULL;
    /* A compiler may regroup a sum, and take only a part of it from that line. */
    if (!name || !mentions(trail_source(trail, user->at), name) || value[strcspn(value, "?:")] ||
        strstr(value, " if ") || count_operations(step, step->at, 0) < count_signs(value))
        return NULL;
    map_put(&trail->variables, (uintptr_t)step, (void *)name);
    return name;
}
