/* What the tests of the order share. */
#pragma once

#include "base/map.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#include <cmocka.h>

/* The same numbers in every run. */
static inline uint64_t below(uint64_t limit) {
    static uint64_t counter;
    return hash_integer(++counter) % limit;
}
