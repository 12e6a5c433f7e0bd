/* Variables that have no value yet, and dynamic shared arrays that share their bytes. */
#include "checks/kernel/fault_wording.h"
#include "image/source.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_LINES_UP = 300 };

/* ---- Finding the variable in the source. Registers have no names. ---- */

struct unset_variable {
    const char *name;
    struct site_frame declaration;
    bool is_assigned; /* Somewhere between its declaration and its use. */
};

struct variable_search {
    struct arena *arena;
    const char *compiled; /* The source as it was compiled from a string, or null. */
    unsigned count;       /* Of those that are as likely as `best`. */
    struct unset_variable best;
};

/* The line's code, without its indent and its comment. */
static const char *code_of(struct arena *arena, const char *line) {
    line += strspn(line, " \t");
    char *code = arena_substring(arena, line, strcspn(line, "\r\n"));
    char *comment = strstr(code, "//");
    if (comment)
        *comment = 0;
    return code;
}

static const char *find_word(const char *code, const char *from, const char *word) {
    for (const char *at = from; (at = strstr(at, word)); at++)
        if ((at == code || !(source_is_word(at[-1]) || at[-1] == '.')) &&
            !source_is_word(at[strlen(word)]))
            return at;
    return NULL;
}

/* Whether a type, or a comma in a list of declarations, stands just before the name. */
static bool is_declared_at(const char *code, const char *name) {
    const char *start = name, *before = name;
    while (start > code && !strchr(";{", start[-1]))
        start--;
    while (before > start && strchr(" \t*", before[-1]))
        before--;
    int depth = 0;
    for (const char *at = start; at < name; at++)
        depth += (*at == '(') - (*at == ')');
    start += strspn(start, " \t");
    size_t first = 0;
    while (source_is_word(start[first]))
        first++;
    const char *second = start + first + strspn(start + first, " \t*");
    bool has_type = first && (source_is_word(*second) || strchr("<:", *second)) &&
                    find_word(code, start, "return") != start &&
                    find_word(code, start, "else") != start;
    if (before == start || !(source_is_word(before[-1]) || strchr(">,", before[-1])))
        return false;
    return depth ? source_is_word(before[-1]) && strstr(code, "for") : has_type;
}

/* False unless the nearest declaration above gives the name no value. Leaves its line, or 0. */
static bool find_declaration(struct arena *arena, const char *source, uint32_t used_at,
                             struct unset_variable *variable) {
    variable->declaration.line = 0;
    uint32_t top = used_at > MOST_LINES_UP ? used_at - MOST_LINES_UP : 1;
    const char *line = source_line(source, top);
    bool is_unset = false;
    for (uint32_t number = top; line && number <= used_at; number++, line = source_line(line, 2)) {
        const char *code = code_of(arena, line);
        for (const char *at = code; (at = find_word(code, at, variable->name)); at++) {
            const char *after = at + strlen(variable->name);
            if (*after == '[')
                after = strrchr(after, ']') ? strrchr(after, ']') + 1 : after;
            after += strspn(after, " \t");
            if (is_declared_at(code, at)) {
                is_unset = (*after == ';' || (*after == ',' && strchr(after, ';'))) &&
                           !strstr(code, "__shared__");
                variable->declaration.line = number;
                variable->is_assigned = false;
            } else if (number < used_at && after[0] == '=' && after[1] != '=') {
                variable->is_assigned = true;
            }
        }
    }
    return is_unset;
}

/* A template may get the declaration from elsewhere. It then has no line of the user's. */
static bool lacks_value(const struct variable_search *search, const char *source, uint32_t used_at,
                        struct unset_variable *variable) {
    const char *code = code_of(search->arena, source_line(source, used_at));
    const char *use = search->compiled ? strstr(search->compiled, code) : NULL;
    bool is_unset = find_declaration(search->arena, source, used_at, variable);
    if (is_unset || !use)
        return is_unset;
    used_at = 1;
    for (const char *at = search->compiled; at < use; at++)
        used_at += *at == '\n';
    is_unset = find_declaration(search->arena, search->compiled, used_at, variable);
    variable->declaration.line = 0;
    return is_unset;
}

static void search_line(struct variable_search *search, const struct ptx_location *location) {
    const char *source = location->file && source_owner_of(location->file) == SOURCE_USER
                             ? source_read(search->arena, location->file)
                             : NULL;
    const char *line = source_line(source, location->line);
    for (const char *at = line ? code_of(search->arena, line) : ""; *at; at++) {
        size_t length = 0;
        while (source_is_word(at[length]))
            length++;
        if (!length)
            continue;
        struct unset_variable each = {arena_substring(search->arena, at, length),
                                      {.file = location->file, .line = location->line},
                                      false};
        at += length - 1;
        if (isdigit((unsigned char)*each.name) || string_equals(each.name, search->best.name) ||
            !lacks_value(search, source, location->line, &each))
            continue;
        if (!search->count || each.is_assigned < search->best.is_assigned)
            *search = (struct variable_search){search->arena, search->compiled, 1, each};
        else if (each.is_assigned == search->best.is_assigned)
            search->count++;
    }
}

static struct variable_search find_variable(struct arena *arena, const struct launch *launch,
                                            const struct fault_access *use) {
    const struct cuwhy_image *notes = launch->kernel->module->notes;
    struct variable_search search = {.arena = arena, .compiled = notes ? notes->source : NULL};
    for (size_t i = 0; i <= FAULT_MAX_CALLERS && !search.count; i++) {
        const struct ptx_instruction *instruction = i ? use->callers[i - 1] : use->instruction;
        for (const struct ptx_location *location = instruction ? instruction->location : NULL;
             location && !search.count; location = location->inlined_at)
            search_line(&search, location);
    }
    return search;
}

bool fault_has_unset_variable(const struct launch *launch, const struct fault *fault) {
    struct arena arena = {0};
    bool found = find_variable(&arena, launch, &fault->access).count;
    arena_free(&arena);
    return found;
}

void fault_word_unset(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    struct variable_search search = find_variable(&finding->arena, report->launch, &fault->access);
    finding->kind = FINDING_UNINITIALIZED_READ;
    fault_place(report, "access", &fault->access);
    if (search.count == 1) {
        const char *name = search.best.name;
        finding_title(finding, "%s uses %s before it has a value", report->kernel, name);
        const struct site declaration = {&search.best.declaration, 1};
        bool has_line = search.best.declaration.line;
        finding_note(
            finding, "%s is declared%s%s with no initial value%s", name, has_line ? " at " : "",
            has_line ? finding_place(finding, "declaration", &declaration) : "",
            search.best.is_assigned ? ", and this thread passed no line that sets it" : "");
        finding_fix(finding, "give %s its starting value where it is declared, such as 0 for a sum",
                    name);
    } else {
        finding->severity = FINDING_WARNING;
        finding_title(finding, "%s uses a variable before it has a value", report->kernel);
        finding_fix(finding,
                    "give each variable of this line an initial value where it is declared");
    }
    finding_note(finding, "a value computed from it %s at %s", fault_use_verb(fault),
                 fault_at(report, "use", &fault->other));
    fault_note_threads(report);
    finding_note(finding, "%s", fault_launch(report));
}

void fault_word_overlap(struct fault_report *report) {
    const struct fault *fault = report->fault;
    struct finding *finding = report->finding;
    struct fault earlier = *fault;
    earlier.access = fault->overlap.lost;
    earlier.access.size = fault->access.size;
    earlier.object.variable = fault->overlap.array;
    struct subject first = subject_of(finding, report->launch, &earlier);
    bool are_named = first.named && report->subject.named;
    const char *lost = are_named ? first.name : "one array";
    const char *second = are_named ? report->subject.name : "another";
    finding->kind = FINDING_DATA_RACE;
    finding->severity = FINDING_WARNING;
    fault_place(report, "access", &fault->access);
    finding_title(finding, "%s overwrites %s by writing %s, because the two overlap",
                  report->kernel, lost, second);
    finding_note(finding, "all of a kernel's %s arrays start at the same address",
                 report->dialect->dynamic_shared);
    const char *written = fault_at(report, "other access", &fault->overlap.lost);
    finding_note(finding, "byte %" PRIu64 " is written at %s, overwritten here, and read at %s",
                 fault->access.address - fault->object.base, written,
                 fault_at(report, "use", &fault->other));
    finding_note(finding, "%s, with %u bytes of dynamic shared memory", fault_launch(report),
                 report->launch->dynamic_shared_size);
    finding_fix(finding,
                "declare one array, and start %s where %s ends; launch with the bytes of both",
                are_named ? second : "the second", are_named ? lost : "the first");
}
