/* PTX has no names for values, so a variable is named only where the source agrees with the steps.
 */
#include "checks/kernel/access.h"
#include "checks/trail/trail.h"
#include "image/source.h"

#include <ctype.h>
#include <string.h>

/* The "i" of a macro that begins a loop, as in "CUDA_KERNEL_LOOP(i, n) {". */
static const char *find_counter(struct arena *arena, const char *line) {
    line += strspn(line, " \t");
    const char *macro =
        arena_substring(arena, line, strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_123"));
    const char *start = line + strlen(macro) + 1, *end = start;
    if (start[-1] != '(' || !(string_ends_with(macro, "_FOR") || string_ends_with(macro, "_LOOP")))
        return NULL;
    while (source_is_word(*end))
        end++;
    return end > start && *end == ',' ? arena_substring(arena, start, (size_t)(end - start)) : NULL;
}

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
    const char *value = "", *line = trail_source(trail, step->at);
    const char *name = find_target(&trail->finding->arena, line, &value);
    if (name && !*value && step->operation != TRACE_ADD && step->operation != TRACE_SUBTRACT)
        return NULL;
    if (!name && (step->operation == TRACE_ADD || step->operation == TRACE_MULTIPLY_ADD))
        name = find_counter(&trail->finding->arena, line);
    /* A compiler may regroup a sum, and take only a part of it from that line. */
    if (!name || !mentions(trail_source(trail, user->at), name) || value[strcspn(value, "?:")] ||
        strstr(value, " if ") || count_operations(step, step->at, 0) < count_signs(value))
        return NULL;
    map_put(&trail->variables, (uintptr_t)step, (void *)name);
    return name;
}

static bool line_mentions(struct trail *trail, const char *file, uint32_t line, const char *name) {
    return mentions(trail_source_at(trail, file, line), name);
}

/* The step's line may have the argument through a variable that an earlier line has set. */
static bool may_be_copied(struct trail *trail, const struct ptx_location *at, const char *name) {
    enum { FURTHEST = 60 };
    for (uint32_t line = at->line - 1; line && at->line - line < FURTHEST; line--) {
        const char *sign = strchr(trail_source_at(trail, at->file, line), '=');
        if (sign && mentions(sign, name))
            return true;
    }
    return false;
}

const char *trail_merged_place(struct trail *trail, const struct trace_step *step,
                               const trail_steps *inputs) {
    const struct ptx_location *own = access_location(step->at);
    const struct ptx_location *end = trail->end ? access_location(trail->end) : NULL;
    for (size_t i = 0; own && end && trace_is_computed(step) && i < inputs->count; i++) {
        const char *name = inputs->items[i]->operation == TRACE_ARGUMENT
                               ? trail_name(trail, inputs->items[i])
                               : NULL;
        if (!name || strpbrk(name, ".(") || line_mentions(trail, own->file, own->line, name) ||
            may_be_copied(trail, own, name))
            continue;
        uint32_t line = string_equals(own->file, end->file) ? own->line + 1 : end->line;
        while (line <= end->line && !line_mentions(trail, end->file, line, name))
            line++;
        struct site_frame frame = {.file = end->file, .line = line};
        if (line <= end->line)
            return finding_place(trail->finding, NULL, &(struct site){&frame, 1});
    }
    return NULL;
}
