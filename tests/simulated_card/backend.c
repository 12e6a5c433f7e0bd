/* A back end for tests, chosen by CUWHY_SIMULATED_CARD=1: all that cuwhy does on a card, over a
 * virtual GPU that checks nothing itself. It is linked only into builds that have the tests. */
#include "api/backend.h"
#include "base/settings.h"
#include "base/text.h"
#include "driver/backend_start.h"
#include "host/assert_text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The virtual GPU prints an assertion's text without vfprintf, so all of stderr is looked at. */
static ssize_t write_and_tell(void *cookie, const char *bytes, size_t size) {
    (void)cookie;
    char *text = strndup(bytes, size);
    assert_text_add(text);
    free(text);
    return write(STDERR_FILENO, bytes, size);
}

const struct backend *backend_for_tests(void) {
    static struct backend simulated;
    if (!settings_get()->profile || !string_equals(getenv("CUWHY_SIMULATED_CARD"), "1"))
        return NULL;
    const struct backend *virtual_gpu = virtual_backend_open();
    simulated = *card_backend_open();
    simulated.find_entry = virtual_gpu->find_entry;
    simulated.has_private_entries = false;
    simulated.explain_unsupported = virtual_gpu->explain_unsupported;
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_and_tell});
    setvbuf(stderr, NULL, _IOLBF, 0);
    return &simulated;
}
