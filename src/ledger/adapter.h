/* What the Python adapters tell libcuda, through ctypes: the facts that only a framework knows.
 * Every function is thread-safe, copies what it is given, takes no Python lock, and may be called
 * before cuInit. Strings are UTF-8. Whatever is not told is worked out from the driver's calls. */
#pragma once

#include "base/export.h"
#include "host/framework.h"

#include <stddef.h>
#include <stdint.h>

enum { CUWHY_ADAPTER_VERSION = 4 };

/* An adapter calls this first, and nothing else if it was written for another version. */
CUWHY_EXPORT uint32_t cuwhy_adapter_version(void);

/* Whether the back end, which this starts, is the virtual GPU. */
CUWHY_EXPORT uint32_t cuwhy_is_virtual(void);

/* Says that an adapter is off, wholly or in part, as in ("Numba 9.0", "its compiler is unknown").
 * With no `fix`, the user is told to upgrade. */
CUWHY_EXPORT void cuwhy_adapter_steps_aside(const char *framework, const char *reason,
                                            const char *fix);

/* Warns that a framework's cache gave code that its source no longer compiles to. */
CUWHY_EXPORT void cuwhy_stale_cache(const char *title, const char *note, const char *fix);

/* See channel_set_break_hook(). */
CUWHY_EXPORT void cuwhy_set_break_hook(void (*hook)(void));

/* ---- Types ---- */

/* Returns a number, never 0, that stands for an element or scalar type; the same one for the same
 * arguments. `name` is what the user calls it: "float32", "Python float". `kind` is NumPy's letter
 * (b, i, u, f, c), or V for a record and anything else. */
CUWHY_EXPORT uint32_t cuwhy_type(const char *name, uint32_t kind, uint32_t size);

/* ---- Images ---- */

struct cuwhy_image;

enum cuwhy_image_flag {
    CUWHY_FRAMEWORK_CODE = 1 << 0, /* The framework wrote these kernels, as CuPy's ufuncs. */
};

/* Empty notes on a cubin, a fatbin or PTX. They last as long as the process. */
CUWHY_EXPORT struct cuwhy_image *cuwhy_image_create(uint32_t framework, uint32_t flags);

/* Gives the notes to later loads of these bytes, unless they have some and `replaces` is 0. Any
 * thread may load them at once, so the notes must be complete. Two sources can give the same bytes:
 * a thread's loads get the notes that it published last, where those are for the same bytes. */
CUWHY_EXPORT void cuwhy_image_publish(struct cuwhy_image *image, const void *bytes, size_t size,
                                      uint32_t replaces);

/* The PTX, or an image that holds it, to run and check in the image's place. Several different
 * texts are linked together. Where the source is a string in a Python file, its .file and .loc
 * should name that file. */
CUWHY_EXPORT void cuwhy_image_add_ptx(struct cuwhy_image *image, const char *ptx, size_t size);

/* Why the image has no PTX, for the list of unchecked kernels. */
CUWHY_EXPORT void cuwhy_image_lacks_ptx(struct cuwhy_image *image, const char *reason);

/* The CUDA C that the image was compiled from, where parameters' names and types are read. */
CUWHY_EXPORT void cuwhy_image_add_source(struct cuwhy_image *image, const char *source);

enum cuwhy_parameter_kind {
    CUWHY_PARAMETER_SCALAR,
    CUWHY_PARAMETER_POINTER,     /* `type` is what it points to, or 0. */
    CUWHY_PARAMETER_NUMBA_ARRAY, /* 5 + 2 * rank PTX parameters; they give its shape and bounds. */
    CUWHY_PARAMETER_MEMREF,      /* The same as MLIR passes it, in 3 + 2 * rank. It needs a type. */
};

struct cuwhy_parameter {
    const char *name;
    uint32_t kind;  /* enum cuwhy_parameter_kind */
    uint32_t type;  /* From cuwhy_type(), or 0. */
    uint32_t first; /* The index of its first PTX parameter. */
    uint32_t rank;
    uint32_t layout; /* 'C', 'F' or 'A' */
};

enum cuwhy_kernel_flag {
    CUWHY_GRID_BY_UFUNC = 1 << 0, /* @vectorize or @guvectorize: the user never sees a grid. */
};

/* `symbol` is the name in the image, and `name` the user's. Flatten a tuple into one parameter for
 * each member ("pair[0]"). With this, a Numba launch needs no cuwhy_next_launch() unless its
 * arguments may differ from the signature. */
CUWHY_EXPORT void cuwhy_image_add_kernel(struct cuwhy_image *image, const char *symbol,
                                         const char *name, uint32_t flags,
                                         const struct cuwhy_parameter *parameters, uint32_t count);

/* An integer that a kernel was compiled for, and that is therefore no parameter of its PTX. */
CUWHY_EXPORT void cuwhy_image_add_constant(struct cuwhy_image *image, const char *name,
                                           int64_t value);

/* Names an array whose PTX name says nothing, or that has none. Any of `symbol`, `name` and `shape`
 * may be null. Bits 8 and up of the axis given to FAULT_INDEX_FUNCTION may hold its `number`, which
 * is unique in the image, or 0. */
CUWHY_EXPORT void cuwhy_image_add_variable(struct cuwhy_image *image, const char *symbol,
                                           uint32_t number, const char *name, uint32_t type,
                                           const int64_t *shape, uint32_t rank);

/* ---- Launches ---- */

/* An argument is a head word, CUWHY_HEAD(kind, type, rank), and then the words listed here. */
enum cuwhy_argument_kind {
    CUWHY_ARGUMENT_OTHER,  /* None. Nothing is known of it. */
    CUWHY_ARGUMENT_SCALAR, /* None. The type's size is the number of bytes passed. */
    CUWHY_ARGUMENT_ARRAY,  /* data, shape[rank], strides[rank] in bytes. Held to that view. */
    CUWHY_ARGUMENT_BUFFER, /* data, start, size: held to a storage or a block. Type may be 0. */
    /* At a rank above 0, a buffer also has the shape and the strides in bytes of its view. */
};

#define CUWHY_HEAD(kind, type, rank) \
    ((int64_t)(kind) | (int64_t)(rank) << 8 | (int64_t)(type) << 16)

enum cuwhy_launch_flag {
    CUWHY_GRID_BY_FORALL = 1 << 0, /* The framework chose the grid from a count of items. */
};

/* The arguments of this thread's next launch, in the order of the kernel's parameters (the
 * described ones, else the PTX's), as struct.pack("Nq", ...) gives them. The next launch uses them
 * up. With CUWHY_GRID_BY_FORALL, no words mean that the arguments are not described.
 * If that launch is not made after all, call again with null. */
CUWHY_EXPORT void cuwhy_next_launch(const int64_t *words, uint32_t word_count, uint32_t flags);

/* For arrays whose place among the parameters is unknown: triples of start, size and type. Until
 * the next call, a pointer into one of them in this thread's launches is held to it. */
CUWHY_EXPORT void cuwhy_hold_buffers(const int64_t *words, uint32_t word_count);

/* On a real GPU, waits for this thread's context and raises its kernels' faults. The program's own
 * stream order is left as it was. */
CUWHY_EXPORT void cuwhy_settle(void);

/* Whether a fault has left the program's latest context unusable. */
CUWHY_EXPORT uint32_t cuwhy_context_has_failed(void);

/* The program has copied these bytes of device memory into a host array of this type. */
CUWHY_EXPORT void cuwhy_fetched_as(uint64_t address, uint64_t size, uint32_t type);

/* ---- Memory pools ---- */

/* A pool handed out, or took back, part of an allocation. `size` is what was asked for, before the
 * pool rounded it. The caller's Python line is remembered. */
CUWHY_EXPORT void cuwhy_pool_allocate(uint64_t address, uint64_t size);
CUWHY_EXPORT void cuwhy_pool_free(uint64_t address);

/* The arrays that one line has made, and that are still alive. */
struct cuwhy_holder {
    const char *file;
    uint32_t line, count;
    uint64_t bytes;
};

/* A pool cannot give `size` bytes. It may have at most `limit`. If it tells nothing of its blocks,
 * it gives their holders here, the largest first; otherwise null. */
CUWHY_EXPORT void cuwhy_pool_exhausted(uint32_t framework, int32_t device, uint64_t size,
                                       uint64_t limit, const struct cuwhy_holder *holders,
                                       uint32_t count);

/* ---- Refusals ---- */

/* The framework is raising an exception without having called the driver: about a fork or a missing
 * context, or about a second free. There is a finding only if the ledger bears it out. */
CUWHY_EXPORT void cuwhy_refused_context(void);
CUWHY_EXPORT void cuwhy_refused_free(uint64_t address);

/* The caller's Python stack, which lasts as long as the process. */
CUWHY_EXPORT const void *cuwhy_site(void);
/* This thread is ending with a context still pushed, at `site`, and PyCUDA will abort for that. */
CUWHY_EXPORT void cuwhy_refused_exit(const void *site);

/* A launch was refused because an extent is below 1. `extents` has the grid's, then the block's. */
CUWHY_EXPORT void cuwhy_refused_empty_launch(const char *kernel, const int64_t extents[6]);
/* A cooperative launch was refused because only `limit` of its `blocks` can be resident. */
CUWHY_EXPORT void cuwhy_refused_cooperative_grid(const char *kernel, uint64_t blocks,
                                                 uint64_t limit);

/* A Numba kernel built with debug=True raised a Python exception of the class `type`. `where` has
 * the thread's x, y and z, then its block's. `file` may be null. */
CUWHY_EXPORT void cuwhy_kernel_raised(const char *kernel, const char *type, const char *message,
                                      const char *file, uint32_t line, const uint32_t where[6]);

/* Adds a question of --why or --follow, for the launches from now on. Gives 0 if it is malformed,
 * or one too many. */
CUWHY_EXPORT uint32_t cuwhy_ask(uint32_t is_follow, const char *value);
