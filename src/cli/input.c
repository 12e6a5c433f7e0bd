#include "cli/input.h"

#include "cli/console.h"
#include "report/paths.h"

#include <errno.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

bool input_read(const char *path, size_t most_bytes, struct text *content) {
    if (!path_read(path, most_bytes, content)) {
        console_say("cannot read %s: %s", path, strerror(errno));
        return false;
    }
    if (strlen(text_string(content)) != content->length) {
        console_say("cannot read %s: it is not plain text; if it is UTF-16, save it as UTF-8",
                    path);
        return false;
    }
    if (string_starts_with(text_string(content), BYTE_ORDER_MARK)) {
        content->length -= strlen(BYTE_ORDER_MARK);
        memmove(content->bytes, content->bytes + strlen(BYTE_ORDER_MARK), content->length + 1);
    }
    return true;
}
