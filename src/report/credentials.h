/* What the name of a credential looks like, and what a credential itself looks like. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How surely a variable's, a field's or an option's name says that its value is secret. */
enum credential_name {
    CREDENTIAL_NONE,
    CREDENTIAL_KEY,      /* key, wandb_key: in code, more often the key of a table. */
    CREDENTIAL_TOKEN,    /* token, HF_TOKEN: in code, also a word of a text. */
    CREDENTIAL_PASSWORD, /* password, apiKey, client_secret */
};

/* In code, a shorter value is taken for an ordinary one. */
enum { CREDENTIAL_SHORTEST_KEY = 12, CREDENTIAL_SHORTEST_TOKEN = 5 };

enum credential_name credential_judge_name(const char *name, size_t length);

/* The length of the access token that `text` starts with, going by its issuer's prefix, or 0. */
size_t credential_token_length(const char *text);
/* Whether a value has `shortest` letters and digits in a row, with some of each. */
bool credential_mixes_digits(const char *value, size_t length, size_t shortest);
/* Whether a value is long hexadecimal or base 64, and so no word, name or path. */
bool credential_looks_random(const char *value, size_t length);
