/* A back end for tests, chosen by CUWHY_SIMULATED_CARD=1: all that cuwhy does on a card, over a
 * virtual GPU that checks nothing itself. It is linked only into builds that have the tests. */
#include "api/backend.h"
#include "base/settings.h"
#include "base/text.h"
#include "driver/backend_start.h"

#include <stdlib.h>

const struct backend *backend_for_tests(void) {
    static struct backend simulated;
    if (!settings_get()->profile || !string_equals(getenv("CUWHY_SIMULATED_CARD"), "1"))
        return NULL;
    const struct backend *virtual_gpu = virtual_backend_open();
    simulated = *card_backend_open();
    simulated.find_entry = virtual_gpu->find_entry;
    simulated.has_private_entries = false;
    simulated.explain_unsupported = virtual_gpu->explain_unsupported;
    return &simulated;
}
