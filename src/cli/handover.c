/* The file is terminated strings: the current folder, the command, each of `carried` (empty if it
 * was not given), and then the suppression files. */
#include "cli/handover.h"

#include "base/heap.h"
#include "report/paths.h"

#include <string.h>
#include <unistd.h>

/* The other options reach the successor through the program's environment. */
static const enum option_id carried[] = {OPTION_STRICT, OPTION_GENERATE, OPTION_JSON, OPTION_SARIF,
                                         OPTION_HTML};

static void add_string(struct text *content, const char *string) {
    text_add_bytes(content, string ? string : "", string ? strlen(string) + 1 : 1);
}

void handover_write(const struct collector *collector) {
    const struct options *options = collector->options;
    struct text content = {0};
    char folder[PATH_MAX];
    add_string(&content, getcwd(folder, sizeof folder));
    add_string(&content, collector->report->command);
    for (size_t i = 0; i < COUNT_OF(carried); i++)
        add_string(&content, options->values[carried[i]]);
    for (size_t i = 0; i < options->suppression_files.count; i++)
        add_string(&content, options->suppression_files.items[i]);
    path_write(path_join(&collector->report->arena, collector->mailbox.folder, MAILBOX_HANDOVER),
               &content);
    text_free(&content);
}

/* Null for an empty string, and at the end. */
static const char *next_string(const struct text *content, size_t *offset, struct arena *arena) {
    if (*offset >= content->length)
        return NULL;
    const char *string = content->bytes + *offset;
    *offset += strlen(string) + 1;
    return *string ? arena_string(arena, string) : NULL;
}

const char *handover_read(const char *folder, struct options *options) {
    struct arena *arena = &options->arena;
    struct text content = {0};
    size_t offset = 0;
    path_read(path_join(arena, folder, MAILBOX_HANDOVER), SIZE_MAX, &content);
    const char *current = next_string(&content, &offset, arena), *command = NULL;
    if (current && chdir(current) == 0) {
        command = next_string(&content, &offset, arena);
        for (size_t i = 0; i < COUNT_OF(carried); i++)
            options->values[carried[i]] = next_string(&content, &offset, arena);
        for (const char *file; (file = next_string(&content, &offset, arena));)
            VECTOR_PUSH(&options->suppression_files, file);
    }
    text_free(&content);
    return command;
}
