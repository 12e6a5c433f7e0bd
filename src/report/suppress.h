/* Rules that hide findings. A rule is a line; `#` starts a comment:
 *
 *   data-race kernel=histogram* file="third party/hist.cu" function=count_*
 *
 * The kind may be `*`. Patterns are the shell's, and a file's may match any trailing part of the
 * path. Letter case makes no difference. With `match=exact` it does, the path must match whole, and
 * a pattern that is left out matches only a finding without that part. A line `version N` refuses
 * the file to a cuwhy that knows only older grammars. docs/stability.md has the whole grammar. */
#pragma once

#include "base/finding.h"
#include "base/text.h"

enum { SUPPRESSIONS_VERSION = 2 };

/* What a rule's conditions are matched against. Any of them may be null. */
struct suppression_subject {
    const char *kernel, *file, *function;
};

struct suppression {
    bool any_kind, is_exact;
    enum finding_kind kind;
    struct suppression_subject patterns; /* Null where the rule has none. */
};

/* A zeroed one is empty. */
struct suppressions {
    struct arena arena;
    VECTOR(struct suppression) rules;
    int version; /* The highest that a `version` line gave, or 0. */
};

/* Adds the rules in `content`. On a mistake, returns false with "LINE: what" in `error`. */
bool suppressions_parse(struct suppressions *suppressions, const char *content, struct text *error);
bool suppressions_match(const struct suppressions *suppressions, enum finding_kind kind,
                        const struct suppression_subject *subject);
/* Adds the narrowest rule that matches, and a newline. */
void suppressions_write_rule(struct text *text, enum finding_kind kind,
                             const struct suppression_subject *subject);
void suppressions_free(struct suppressions *suppressions);
