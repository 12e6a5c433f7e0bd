#include "doctor/explain/codes.h"

#include "base/heap.h"
#include "base/text.h"

#include <ctype.h>
#include <cuda.h>
#include <stdio.h>
#include <string.h>

enum spelling_source { DRIVER_NAME, RUNTIME_NAME, TEXT };

static const struct error_spelling {
    int number;
    enum spelling_source source;
    const char *words;
} spellings[] = {
#define DRIVER_ERROR(name, number) {number, DRIVER_NAME, #name},
#define RUNTIME_ERROR(name, number) {number, RUNTIME_NAME, #name},
#define DRIVER_TEXT(name, text) {name, TEXT, text},
#define RUNTIME_TEXT(number, text) {number, TEXT, text},
#include "api/error_texts.def"
#include "driver_errors.def"
#include "runtime/error_texts.def"
#include "runtime_errors.def"
};

static const struct error_spelling *const spellings_end = spellings + COUNT_OF(spellings);

/* The driver has no text for a few old codes, and says so. */
static bool is_real(const struct error_spelling *spelling) {
    return !string_starts_with(spelling->words, "unrecognized");
}

struct error_code error_code_find(int number) {
    struct error_code code = {.number = number};
    const char **fields[] = {&code.driver_name, &code.runtime_name, &code.text};
    for (const struct error_spelling *each = spellings; each < spellings_end; each++)
        if (each->number == number && is_real(each))
            *fields[each->source] = each->words;
    return code;
}

static bool has_phrase(const char *line, const char *phrase) {
    for (const char *at = line; (at = strcasestr(at, phrase)); at++) {
        char after = at[strlen(phrase)];
        if ((at == line || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)after) &&
            after != '_')
            return true;
    }
    return false;
}

int error_code_in(const char *line, enum code_clue clue) {
    int best = -1;
    size_t best_length = 0;
    for (const struct error_spelling *each = spellings; each < spellings_end; each++) {
        bool is_wanted = clue == CLUE_NAME   ? each->source != TEXT
                         : clue == CLUE_TEXT ? each->source == TEXT && is_real(each)
                                             : each->source == DRIVER_NAME && each->number;
        if (!is_wanted)
            continue;
        char phrase[256];
        snprintf(phrase, sizeof phrase, "%s",
                 each->words + (clue == CLUE_SPACED_NAME ? strlen("CUDA_ERROR_") : 0));
        for (char *c = phrase; clue == CLUE_SPACED_NAME && *c; c++)
            *c = (char)(*c == '_' ? ' ' : *c);
        if (strlen(phrase) > best_length && has_phrase(line, phrase)) {
            best = each->number;
            best_length = strlen(phrase);
        }
    }
    return best;
}

void error_code_each_name(void (*visit)(void *data, const char *name), void *data) {
    for (const struct error_spelling *each = spellings; each < spellings_end; each++)
        if (each->source != TEXT)
            visit(data, each->words);
}
