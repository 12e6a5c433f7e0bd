/* The metadata of a cubin. Its machine code is never decoded. */
#pragma once

#include "base/arena.h"
#include "image/target.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* After a link there is one such section for each input, each with a suffix. */
#define CUBIN_PTX_SECTION ".nv_debug_ptx_txt"

struct cubin_parameter {
    uint32_t offset, size;
};

struct cubin_kernel {
    const char *name; /* As the driver knows it: mangled. */
    uint32_t registers;
    uint32_t shared_size;     /* Static, as the driver reports it. */
    uint32_t reserved_shared; /* The system's part; cuobjdump shows the sum of the two. */
    uint32_t local_size;      /* A thread's stack, callees included where that is known. */
    uint32_t constant_size;   /* Bank 0: the parameters and the driver's data. */
    uint32_t barrier_count;
    uint32_t max_threads[3];      /* From __launch_bounds__, else zeros. */
    uint32_t required_threads[3]; /* From .reqntid, else zeros. */
    uint32_t parameter_size, parameter_count;
    struct cubin_parameter *parameters;
};

struct cubin_variable {
    const char *name;
    uint64_t size;
    bool is_constant, is_managed;
    uint32_t section; /* Its initial value is at `offset` in this one. */
    uint64_t offset;
};

struct cubin {
    struct arena arena;
    const uint8_t *bytes; /* Borrowed, as are the names. */
    size_t size;
    struct image_target target;
    unsigned virtual_sm;      /* The target of the PTX that it came from; 0 if unknown. */
    unsigned toolkit_version; /* As 13000; 0 if unknown. */
    bool is_relocatable;      /* Must be linked before it can load. */
    bool has_ptx;
    uint64_t constant_size;       /* The module's __constant__ variables. */
    struct cubin_kernel *kernels; /* Sorted by name. */
    size_t kernel_count;
    struct cubin_variable *variables;
    size_t variable_count;
};

/* Null unless the bytes are a whole 64-bit cubin. */
struct cubin *cubin_read(const void *bytes, size_t size);
/* Reads no more than that. */
struct image_target cubin_target(const void *bytes, size_t size);
void cubin_free(struct cubin *cubin);
const struct cubin_kernel *cubin_find_kernel(const struct cubin *cubin, const char *name);

/* Terminated PTX texts in the form that ptx_link takes. One block, released with free(). */
struct ptx_texts {
    size_t count;
    const char **texts;
    size_t *lengths;
};

struct ptx_texts *ptx_texts_copy(const char *const *texts, const size_t *lengths, size_t count);

/* The PTX that -lineinfo or -G leaves in a cubin, with .file and .loc restored from its line
 * tables. Null if there is none. */
struct ptx_texts *cubin_extract_ptx(const struct cubin *cubin);
