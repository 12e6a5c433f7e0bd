#include "libraries/openblas.h"

#include "base/text.h"
#include "channel/discovery.h"
#include "host/lock.h"
#include "host/relay.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void *_Atomic library;

const char *openblas_load(void) {
    if (library)
        return NULL;
    struct text path = {0};
    lock_assert_none();
    discovery_installed_path(&path, "virtual/openblas/libscipy_openblas.so");
    library = dlopen(text_string(&path), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    text_free(&path);
    return library ? NULL : dlerror();
}

void *openblas_find(const char *symbol) {
    char prefixed[64];
    snprintf(prefixed, sizeof prefixed, "scipy_%s", symbol);
    return dlsym(library, prefixed);
}

void openblas_call(const struct value_type *type, const char *name, const void *const *arguments,
                   size_t count) {
    enum { WORDS = 32 };
    char symbol[32];
    const char *other = strchr(name, '/');
    name = other && numbers_is_complex(type) ? other + 1 : name;
    snprintf(symbol, sizeof symbol, "%c%.*s_", "sd..cz"[numbers_code(type)],
             (int)strcspn(name, "/"), name);
    /* Fortran passes the length of each string after the arguments. */
    uint64_t words[WORDS];
    for (size_t i = 0; i < WORDS; i++)
        words[i] = i < count ? (uintptr_t)arguments[i] : 1;
    relay_call(openblas_find(symbol), words, WORDS, 0);
}
