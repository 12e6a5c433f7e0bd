/* Masks passwords and access tokens in what a report stores. docs/report-format.md has the rules.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

struct json_t;

/* Values that are known to be secret, and so are masked wherever they turn up. Zeroed, it knows
 * none. */
struct secrets {
    struct arena arena;
    VECTOR(const char *) known;
};

/* Learns the values of variables such as HF_TOKEN, from NAME=VALUE strings that end with a null. */
void secrets_learn_environment(struct secrets *secrets, char *const *variables);

/* For a line of source, or a finding's words. Returns `text` itself, which may be null, if it holds
 * no secret. */
const char *secrets_mask(const struct secrets *secrets, struct arena *arena, const char *text);
/* For a line whose value may have begun in the lines `above`, each of which ends with a newline. */
const char *secrets_mask_line(const struct secrets *secrets, struct arena *arena, const char *above,
                              const char *line);
/* For a name or a path, in which only the known values are masked. It may be null. */
const char *secrets_mask_name(const struct secrets *secrets, struct arena *arena, const char *name);
/* Masks every string inside an array or an object. */
void secrets_mask_json(const struct secrets *secrets, struct json_t *json);
/* Joins words, which end with a null, into a shell's command line. Learns the secrets among them.
 */
const char *secrets_mask_command(struct secrets *secrets, struct arena *arena, char *const *words);

void secrets_free(struct secrets *secrets);
