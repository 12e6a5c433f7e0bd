#include "cli/destination.h"

#include "base/heap.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/replace.h"
#include "doctor/facts/tools.h"
#include "report/json.h"
#include "report/paths.h"
#include "report/render.h"
#include "report/saved.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* JSON comes last, so that it records a failure to write another. */
static const struct destination_format {
    enum option_id option;
    void (*render)(struct text *text, struct report *report);
    json_t *(*find_report)(const char *content); /* Null for rules, which are added to. */
    const char *refusal;
} formats[DESTINATION_FORMAT_COUNT] = {
    {OPTION_GENERATE, render_suppressions, NULL, "it is not a file of suppression rules"},
    {OPTION_SARIF, render_sarif, saved_in_sarif, "it is not a SARIF report of cuwhy's"},
    {OPTION_HTML, render_html, saved_in_html, "it is not an HTML report of cuwhy's"},
    {OPTION_JSON, render_json, saved_in_json, "it is not a JSON report of cuwhy's"},
};

/* A script or a C header may have only lines that rules take for comments. */
static bool is_code(const char *content) {
    static const char *const directives[] = {"#!", "#include", "#define", "#pragma", "#if"};
    for (size_t i = 0; i < COUNT_OF(directives); i++) {
        const char *found = strstr(content, directives[i]);
        if (found && (found == content || found[-1] == '\n'))
            return true;
    }
    return false;
}

static bool read_rules(const char *path, struct text *content) {
    struct suppressions rules = {0};
    bool are_rules = input_read_rules(path, &rules, content) &&
                     (rules.rules.count || !is_code(text_string(content)));
    suppressions_free(&rules);
    return are_rules;
}

/* Reads the regular file that is there: rules into `content`, and a report into `saved`. Returns
 * null if it may be replaced, and otherwise why not. */
static const char *read_old(const struct destination *destination, struct text *content,
                            json_t **saved) {
    const struct destination_format *format = destination->format;
    if (!format->find_report)
        return read_rules(destination->path, content) ? NULL : format->refusal;
    struct text old = {0};
    const char *refusal = NULL;
    if (!path_read(destination->path, SAVED_MOST_BYTES, &old))
        refusal = errno == EFBIG ? format->refusal : strerror(errno);
    else if (strspn(text_string(&old), " \t\r\n") < old.length &&
             !(*saved = format->find_report(skip_byte_order_mark(old.bytes))))
        refusal = format->refusal;
    text_free(&old);
    return refusal;
}

/* Why the file is one that the command reads or runs, or null. */
static const char *find_use(const struct destination *destination, const struct options *options) {
    const char *path = destination->path, *use = NULL;
    bool runs = options->operands_are_command;
    struct arena arena = {0};
    for (size_t i = 0; i < options->operands.count && !use; i++) {
        const char *word = options->operands.items[i], *sign = strchr(word, '=');
        if (runs && !i) {
            const char *program = strchr(word, '/') ? word : tool_find(&arena, word);
            use = replace_is_same_file(path, program ? program : word) ? "it is the program" : NULL;
        } else if (replace_is_same_file(path, word) ||
                   (sign && replace_is_same_file(path, sign + 1))) {
            use = runs ? "it is an argument of the program" : "it is an input";
        }
    }
    arena_free(&arena);
    for (size_t i = 0; i < options->suppression_files.count && destination->format->find_report;
         i++)
        if (replace_is_same_file(path, options->suppression_files.items[i]))
            use = "it is given to --suppress";
    return !use && replace_is_same_file(path, "/dev/stdin") ? "it is the standard input" : use;
}

/* `others` are those that come before it. Returns null, or why it cannot be used. */
static const char *examine(struct destination *destination, const struct destination *others,
                           const struct options *options) {
    if (!replace_is_possible(destination->path))
        return strerror(errno);
    if (replace_is_stream(destination->path))
        return NULL;
    for (; others < destination; others++)
        if (others->path && replace_is_same_file(others->path, destination->path))
            return "another report has the same name";
    if (stat(destination->path, &destination->seen) != 0)
        return NULL;
    struct text content = {0};
    json_t *saved = NULL;
    const char *refusal = find_use(destination, options);
    if (!refusal)
        refusal = read_old(destination, &content, &saved);
    json_decref(saved);
    text_free(&content);
    return refusal;
}

bool destinations_open(struct destination *destinations, const struct options *options) {
    bool are_usable = true;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct destination *destination = &destinations[i];
        *destination =
            (struct destination){.format = &formats[i], .path = options->values[formats[i].option]};
        const char *refusal =
            destination->path ? examine(destination, destinations, options) : NULL;
        if (!refusal)
            continue;
        const char *flag = option_table[formats[i].option].flag;
        console_say("%s: cannot write %s: %s", flag, destination->path, refusal);
        if (destination->seen.st_ino)
            console_say("the file is unchanged; put the name of a new file after %s", flag);
        destination->path = NULL;
        are_usable = false;
    }
    return are_usable;
}

static bool is_unchanged(const struct stat *seen, const struct stat *now) {
    return seen->st_ino == now->st_ino && seen->st_size == now->st_size &&
           seen->st_mtim.tv_sec == now->st_mtim.tv_sec &&
           seen->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

/* A report that already covers one of our ranks is from an earlier launch of the job. */
static bool is_of_same_job(const struct report_job *ours, const struct report_job *theirs) {
    if (!string_equals(ours->id, theirs->id))
        return false;
    if (!ours->ranks.count || !theirs->ranks.count)
        return ours->id && ours->ranks.count == theirs->ranks.count;
    for (size_t i = 0; i < ours->ranks.count; i++)
        if (job_has_rank(theirs, ours->ranks.items[i]))
            return false;
    return true;
}

/* What the file does not hold yet: the whole report, or the findings since it was written. */
static json_t *unwritten_part(const struct destination *destination, const struct report *report) {
    if (!destination->is_written)
        return report_to_json(report);
    json_t *findings = json_array();
    for (size_t i = destination->findings_written; i < report->findings.count; i++)
        json_array_append_new(findings, report_finding_to_json(report, report->findings.items[i]));
    return json_pack("{si so}", "schema", REPORT_SCHEMA, "findings", findings);
}

struct destination_writing {
    struct destination *destination;
    struct report *report;
};

static const char *compose(void *context, const struct stat *old, struct text *content) {
    struct destination *destination = ((struct destination_writing *)context)->destination;
    struct report *report = ((struct destination_writing *)context)->report;
    json_t *saved = NULL;
    const char *refusal = old ? read_old(destination, content, &saved) : NULL;
    if (refusal)
        return refusal;
    struct report *both = report_create();
    struct text error = {0};
    if (saved && report_merge_json(both, saved, &error))
        destination->is_shared |=
            !is_unchanged(&destination->seen, old) ||
            (!destination->is_written && is_of_same_job(&report->job, &both->job));
    else
        destination->is_shared = false;
    if (destination->is_shared) {
        json_t *ours = unwritten_part(destination, report);
        report_merge_json(both, ours, &error);
        json_decref(ours);
        report_finish_merging(both);
        both->strict = report->strict;
    }
    destination->format->render(content, destination->is_shared ? both : report);
    text_free(&error);
    report_free(both);
    json_decref(saved);
    return NULL;
}

const char *destination_write(struct destination *destination, struct report *report) {
    const char *refusal =
        replace_file(destination->path, compose, &(struct destination_writing){destination, report},
                     &destination->seen);
    if (!refusal) {
        destination->is_written = true;
        destination->findings_written = report->findings.count;
    }
    return refusal;
}
