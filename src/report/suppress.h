/* Rules that hide findings. A rule is a line; `#` starts a comment:
 *
 *   data-race kernel=histogram* file="third party/hist.cu"
 *
 * The kind may be `*`. Patterns are the shell's, and a file's may match any trailing part of the
 * path. Letter case makes no difference. A line `version N` refuses the file to a cuwhy that knows
 * only older grammars. docs/stability.md has the whole grammar. */
#pragma once

#include "base/finding.h"
#include "base/text.h"

enum { SUPPRESSIONS_VERSION = 1 };

struct suppression {
    bool any_kind;
    enum finding_kind kind;
    const char *kernel, *file; /* Null matches everything. */
};

/* A zeroed one is empty. */
struct suppressions {
    struct arena arena;
    VECTOR(struct suppression) rules;
};

/* Adds the rules in `content`. On a mistake, returns false with "LINE: what" in `error`. */
bool suppressions_parse(struct suppressions *suppressions, const char *content, struct text *error);
/* `kernel` and `file` may be null. */
bool suppressions_match(const struct suppressions *suppressions, enum finding_kind kind,
                        const char *kernel, const char *file);
/* Adds the narrowest rule that matches, and a newline. */
void suppressions_write_rule(struct text *text, enum finding_kind kind, const char *kernel,
                             const char *file);
void suppressions_free(struct suppressions *suppressions);
