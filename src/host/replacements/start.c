#include "host/replacements/replacements.h"

#include "host/rebind.h"

/* Runs before libcuda's other constructors. */
__attribute__((constructor(101))) static void prepare_replacements(void) {
    static void *const replacements[LIBC_FUNCTION_COUNT] = {
#define LIBC_FUNCTION(name) (void *)(name),
#include "host/libc.def"
#undef LIBC_FUNCTION
    };
    libc_find_all();
    rebind_set_replacements(replacements);
}
