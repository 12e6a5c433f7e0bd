/* Words a failed compilation or link. The first error in the log counts, in one of these forms:
 *
 *     scale.cu(3): catastrophic error: could not open source file "stdio.h"
 *     ptxas error   : File uses too much global constant data (0x13880 bytes, 0x10000 max)
 *     error   : Undefined reference to '_Z1fPf' in 'scale'
 *     ERROR 4: bad input: scale
 */
#include "base/heap.h"
#include "base/settings.h"
#include "checks/wording/compilers.h"
#include "host/site.h"
#include "image/names.h"
#include "image/source.h"
#include "ledger/cause.h"
#include "ledger/probe.h"
#include "libraries/compilers/compilers.h"

#include <limits.h>
#include <string.h>

struct log_error {
    const char *path; /* Or null. */
    uint32_t line;
    const char *message;
    const char *detail; /* A line that goes on with the message, or null. */
};

/* Where the message starts, if the text begins with a word for an error. */
static const char *after_severity(const char *text) {
    static const char *const words[] = {"error", "fatal", "catastrophic error"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const char *colon = strchr(text, ':');
        if (colon && !strncasecmp(text, words[i], strlen(words[i])))
            return colon + 1 + strspn(colon + 1, " ");
    }
    return NULL;
}

static bool read_error(struct arena *arena, const char *line, struct log_error *error) {
    static const char *const tools[] = {"ptxas ", "nvlink ", "nvrtc: "};
    const char *close = strstr(line, "): "),
               *open = close ? memrchr(line, '(', close - line) : NULL;
    if (open && open + 1 + strspn(open + 1, "0123456789") == close) {
        *error = (struct log_error){arena_substring(arena, line, open - line),
                                    strtoul(open + 1, NULL, 10), after_severity(close + 3)};
        return error->message;
    }
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (string_starts_with(line, tools[i]))
            line += strlen(tools[i]);
    const char *after_ptx_line = strstr(line, "; ");
    *error = (struct log_error){.message = after_severity(line)};
    if (!error->message && after_ptx_line)
        error->message = after_severity(after_ptx_line + 2);
    return error->message;
}

/* Quoted source is indented by two blanks, and the rest of a message by more. */
static struct log_error find_error(struct arena *arena, const char *log) {
    static const char rest_of_message[] = "            ";
    char *rest = arena_string(arena, log);
    struct log_error error;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (*line == ' ' || !read_error(arena, line, &error))
            continue;
        line = strsep(&rest, "\n");
        if (line && string_starts_with(line, rest_of_message) &&
            line[strlen(rest_of_message)] != ' ')
            error.detail = line + strlen(rest_of_message);
        return error;
    }
    return (struct log_error){0};
}

/* With names demangled, and sizes in decimal. */
static const char *readable(struct arena *arena, const char *message) {
    struct text text = {0};
    while (*message) {
        size_t length = 0;
        while (source_is_word(message[length]))
            length++;
        const char *word = arena_substring(arena, message, length ? length : 1);
        message += strlen(word);
        if (string_starts_with(word, "_Z"))
            text_add(&text, name_decode(arena, word).signature);
        else if (string_starts_with(word, "0x") &&
                 (string_starts_with(message, " bytes") || string_starts_with(message, " max")))
            text_format(&text, "%llu", strtoull(word, NULL, 16));
        else
            text_add(&text, word);
    }
    message = arena_string(arena, text_string(&text));
    text_free(&text);
    return message;
}

/* Jitify finds a source's headers by compiling until none is missing. */
static bool is_search_for_headers(const compiled_sources *sources, const char *message) {
    for (size_t i = 1; sources && strstr(message, "open source file") && i < sources->count; i++)
        if (string_starts_with(sources->items[i].name, "jitify"))
            return true;
    return false;
}

static void add_source_place(struct finding *finding, const compiled_sources *sources,
                             const struct log_error *error) {
    if (!sources || !error->path || string_equals(error->path, "__nv_name_map"))
        return;
    struct site_frame frame =
        sources_place_line(&finding->arena, sources, error->path, error->line);
    frame.foreign = frame.file && source_owner_of(frame.file) == SOURCE_FRAMEWORK;
    const char *marker = frame.file ? finding_place(finding, frame.foreign ? NULL : "error",
                                                    &(struct site){&frame, 1})
                                    : NULL;
    if (marker && frame.foreign)
        finding_note(finding, "the compiler meets it in %s, line %u", basename(frame.file),
                     frame.line);
}

static void note_more_errors(struct finding *finding, const char *log) {
    const char *summary = strstr(log, " errors detected in the compilation");
    const char *line = summary ? memrchr(log, '\n', summary - log) : NULL;
    if (line)
        finding_note(finding, "this is the first of %lu errors in the compiler's log",
                     strtoul(line, NULL, 10));
}

void compiler_report_failure(struct library_call *call, const char *log,
                             const compiled_sources *sources) {
    const struct site *site = library_work_site(&call->work);
    enum compiler_client client = compiler_client_at(site);
    if (client >= CLIENT_LIBRARY || !(settings_get()->checks & CHECK_API))
        return;
    /* Tuners and tests compile what may fail, and go on. */
    struct finding *finding = finding_create(FINDING_MODULE_IMAGE, FINDING_ERROR_IF_PROGRAM_FAILS);
    struct log_error error = find_error(&finding->arena, log);
    const char *status = library_status_name(finding, call);
    const char *message = error.message ? readable(&finding->arena, error.message) : status;
    if (is_search_for_headers(sources, message)) {
        finding_discard(finding);
        return;
    }
    add_source_place(finding, sources, &error);
    finding_place(finding, sources ? "compile" : "link", site);
    const char *second_sentence = strstr(message, ". ");
    finding_title(finding, "the kernel's code does not %s: %.*s", sources ? "compile" : "link",
                  second_sentence ? (int)(second_sentence - message) : INT_MAX, message);
    if (second_sentence)
        finding_note(finding, "%s", second_sentence + 2);
    finding_key(finding, "%s", message);
    if (error.detail)
        finding_note(finding, "%s", error.detail);
    if (string_equals(error.path, "__nv_name_map"))
        finding_note(finding, "the error is in a name expression, and not in the source");
    note_more_errors(finding, log);
    compilers_advise(finding, arena_format(&finding->arena, "%s %s", message, status),
                     site_framework(site));
    finding_note(finding, "the program saw %s from %s", status, call->work.name);
    if (site_is_installed_caller(site))
        probe_demote(finding);
    finding_send(finding);
}
