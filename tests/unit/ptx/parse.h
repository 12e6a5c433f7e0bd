/* Parses PTX that a test expects to be sound. */
#pragma once

#include "ptx/ptx.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define HEAD ".version 8.0\n.target sm_80\n.address_size 64\n"

static inline struct ptx_module *parse(const char *text) {
    struct ptx_error error;
    struct ptx_module *module = ptx_parse(text, strlen(text), &error);
    if (!module)
        fail_msg("line %u: %s", error.line, error.message);
    return module;
}
