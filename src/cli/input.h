/* The text files that a user gives the command: saved reports and suppressions. */
#pragma once

#include "report/suppress.h"

/* Fills an empty `content`, less any byte-order mark. Returns false with the reason in `error`. */
bool input_read(const char *path, size_t most_bytes, struct text *content, struct text *error);
/* The same for a file of rules, which it adds to `rules`. It says the reason itself. */
bool input_read_rules(const char *path, struct suppressions *rules, struct text *content);
