/* Sends the exports of NVIDIA's libraries to their rows, as each is loaded. The program gets the
 * copy that it asked for, by whatever way it asked. */
#pragma once

#include "base/export.h"

#include <stdint.h>

/* Our runtime defines this, and is told of each object that starts, by an address inside it. Where
 * it is loaded after libcuda, it must say so with the second. */
CUWHY_EXPORT void cuwhy_runtime_object_starts(uintptr_t inside);
CUWHY_EXPORT void cuwhy_on_object_start(void (*notice)(uintptr_t inside));

/* For the docs and tests: each covered call, with the name and the signature of its row. */
typedef void cuwhy_call_visitor(const char *library, const char *symbol, const char *row,
                                const char *signature);
CUWHY_EXPORT void cuwhy_list_library_calls(cuwhy_call_visitor *visit);
