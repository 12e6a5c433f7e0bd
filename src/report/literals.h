/* Finds the string literals that are part of a secret's value in Python, C or JSON, however that
 * value is put together: auth=("me", "x"), password="x" "y", getenv("API_KEY") or "x". */
#pragma once

#include <stdbool.h>

/* Sets the element of `is_secret` for each byte of such a literal. The text may be any part of a
 * file, or prose. In a shell's script, a blank ends the value of NAME=VALUE. */
void literals_find_secrets(const char *text, bool is_script, bool *is_secret);
