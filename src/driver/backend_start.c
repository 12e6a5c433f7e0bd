#include "driver/backend_start.h"

#include "api/effects.h"
#include "base/settings.h"

#include <pthread.h>
#include <stdatomic.h>

static atomic_bool has_started;

static void start(void) {
    api_effects_start();
    const struct backend *chosen = backend_for_tests ? backend_for_tests() : NULL;
    if (!chosen)
        chosen = settings_get()->profile ? virtual_backend_open() : card_backend_open();
    backend_install(chosen);
    has_started = true;
}

void backend_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (has_started)
        return;
    /* The loader may be running a constructor that makes a CUDA call, so whatever needs the loader
     * is done before a thread can wait here for another. */
    if (!settings_get()->profile)
        card_backend_load();
    pthread_once(&once, start);
}
