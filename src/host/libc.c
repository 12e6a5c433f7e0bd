#include "host/libc.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

const char *const libc_names[LIBC_FUNCTION_COUNT] = {
#define LIBC_FUNCTION(name) #name,
#include "host/libc.def"
#undef LIBC_FUNCTION
};

void *_Atomic libc_originals[LIBC_FUNCTION_COUNT];

void *libc_find(enum libc_function function) {
    void *original = dlsym(RTLD_NEXT, libc_names[function]);
    /* The C library comes before libcuda where only another library asked for libcuda. */
    if (!original)
        original = dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), libc_names[function]);
    if (!original)
        dlerror(); /* The program's next dlerror() must not give our error. */
    libc_originals[function] = original;
    return original;
}

void libc_find_all(void) {
    for (enum libc_function function = 0; function < LIBC_FUNCTION_COUNT; function++)
        libc_original(function);
}
