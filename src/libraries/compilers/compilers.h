/* What the rows of NVRTC and nvJitLink share. Both libraries always run, and the program gets just
 * what they give it. cuwhy notes the PTX that stands for each result, which it has the same library
 * make from the same inputs, with lines. */
#pragma once

#include "libraries/compilers/sources.h"
#include "libraries/library.h"

enum compiler_client {
    CLIENT_USER,
    CLIENT_ADAPTED, /* A framework whose adapter gives the PTX. Only errors are ours. */
    CLIENT_LIBRARY, /* It compiles kernels of its own, and sees to its own errors. */
    CLIENT_CUWHY,   /* An adapter. */
};

enum compiler_client compiler_client_at(const struct site *site);

/* Reads one of a compiler's results, through its pair of calls such as nvrtcGetPTXSize and
 * nvrtcGetPTX. False if there is none. */
bool compiler_read(const struct library_call *call, const char *getter, void *handle,
                   struct text *result);

/* In a name that another compilation of the same source would not give. */
#define COMPILER_UNIQUE_MARK "_00000000_"

/* LTO code from NVRTC, and the same with lines. It lasts for ever. */
struct lto_code {
    struct text with_lines;
    const compiled_sources *sources;
};

/* Null if NVRTC did not make these bytes. */
const struct lto_code *compiler_find_lto(const void *bytes, size_t size);

/* Reports a failure, from the compiler's log, which may be empty. `sources` is null for a link. */
void compiler_report_failure(struct library_call *call, const char *log,
                             const compiled_sources *sources);
