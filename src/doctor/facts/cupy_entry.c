#include "doctor/facts/cupy_entry.h"

#include <ctype.h>
#include <string.h>

enum { HASH_DIGITS = 40 };

struct cursor cupy_entry_image(struct cursor file) {
    static const char names_magic[] = "\x93"
                                      "CUPYNE";
    for (size_t i = 0; i < HASH_DIGITS; i++)
        if (i == file.left || !isxdigit(file.at[i]))
            return file;
    struct cursor rest = file;
    cursor_take(&rest, HASH_DIGITS);
    if (rest.left >= sizeof names_magic && !memcmp(rest.at, names_magic, sizeof names_magic)) {
        cursor_take(&rest, sizeof names_magic);
        for (uint64_t count = cursor_integer(&rest, 4); count && !rest.overrun; count--)
            cursor_take(&rest, cursor_integer(&rest, 4));
    }
    return rest.left ? rest : file;
}
