/* The text files that a user gives the command: saved reports and suppressions. */
#pragma once

#include "base/text.h"

/* Fills an empty `content`, less any byte-order mark. Returns false after saying why. */
bool input_read(const char *path, size_t most_bytes, struct text *content);
