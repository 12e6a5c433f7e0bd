/* What a store does to the value that was in its element, so that a fix can name the right atomic.
 */
#pragma once

#include "ptx/fault.h"

struct update {
    enum update_kind {
        UPDATE_UNKNOWN,
        UPDATE_ADD,
        UPDATE_MAX,
        UPDATE_MIN,
        UPDATE_AND,
        UPDATE_OR,
        UPDATE_XOR,
    } kind;
    bool is_float;
};

/* Reads the PTX just before the store, and gives UPDATE_UNKNOWN unless it has a plain form. */
struct update update_of(const struct fault_access *store);
