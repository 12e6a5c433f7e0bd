#include "cli/input.h"

#include "cli/console.h"
#include "report/paths.h"

#include <errno.h>
#include <string.h>

bool input_read(const char *path, size_t most_bytes, struct text *content, struct text *error) {
    if (!path_read(path, most_bytes, content)) {
        text_add(error, strerror(errno));
        return false;
    }
    if (strlen(text_string(content)) != content->length) {
        text_add(error, "it is not plain text; if it is UTF-16, save it as UTF-8");
        return false;
    }
    if (content->length) {
        const char *rest = skip_byte_order_mark(content->bytes);
        content->length = strlen(rest);
        memmove(content->bytes, rest, content->length + 1);
    }
    return true;
}

bool input_read_rules(const char *path, struct suppressions *rules, struct text *content) {
    enum { MOST_BYTES = 16 << 20 };
    struct text error = {0};
    if (!input_read(path, MOST_BYTES, content, &error))
        console_say("cannot read %s: %s", path, error.bytes);
    else if (!suppressions_parse(rules, text_string(content), &error))
        console_say("%s:%s", path, error.bytes);
    bool loaded = !error.length;
    text_free(&error);
    return loaded;
}
