#include "base/generated.h"

#include "base/text.h"

#include <string.h>

/* Inductor's files are named by a hash in base 32, as in CACHE/k7/ck7...ab.py. */
bool path_is_generated(const char *path) {
    enum { HASH_LENGTH = 51 };
    const char *name = basename(path);
    return string_starts_with(path, "<eval_with_key>") ||
           (name - path > 3 && name[0] == 'c' &&
            strspn(name + 1, "abcdefghijklmnopqrstuvwxyz234567") == HASH_LENGTH &&
            string_equals(name + 1 + HASH_LENGTH, ".py") && !memcmp(name - 3, name + 1, 2));
}
