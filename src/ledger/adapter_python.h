/* The adapters' work at each launch and for each new array, which in Python would cost more than
 * the rest of the checks: Python functions in C, that stand in for a framework's own or are its
 * hooks. Unlike those of adapter.h, these need the GIL. A `void *` is a Python object, and a null
 * result means that this Python lacks a function, or has an exception set. */
#pragma once

#include "ledger/adapter.h"

/* ---- Arrays that are read with no call into Python ---- */

/* Offsets in bytes. The extents and the strides are each a std::vector. */
struct cuwhy_cupy_offsets {
    uint32_t dtype, shape, strides, memory; /* In an ndarray. */
    uint32_t address;                       /* In its MemoryPointer. */
};

struct cuwhy_tensor_offsets {
    uint64_t virtual_table;  /* That of a plain TensorImpl; other tensors are not read. */
    uint32_t implementation; /* In a Tensor. */
    uint32_t storage, rank, shape, strides, storage_offset, type; /* In its TensorImpl. */
    uint32_t start, size;                                         /* In its StorageImpl. */
    uint32_t keeps_shape; /* Otherwise a contiguous tensor is described as one row. */
};

/* How the arrays of one class are read. Nothing is remembered of any array. The first of each
 * element type is also described in Python, and if the two differ, the layout is not used again. */
struct cuwhy_array_layout;

CUWHY_EXPORT struct cuwhy_array_layout *cuwhy_cupy_layout(const struct cuwhy_cupy_offsets *offsets);
CUWHY_EXPORT struct cuwhy_array_layout *
cuwhy_tensor_layout(const struct cuwhy_tensor_offsets *offsets);
/* By the attributes `dtype`, `shape`, `strides` and `gpudata`. The last is an int, or has one as
 * its `_cuwhy_address`. */
CUWHY_EXPORT struct cuwhy_array_layout *cuwhy_pycuda_layout(void);

/* For finding offsets: copies as many of the bytes as can be read, and gives their number. */
CUWHY_EXPORT size_t cuwhy_peek(void *to, const void *from, size_t size);

/* ---- Launchers ---- */

/* Describes arguments by their classes. `describers` maps a class to a pair, for ever. The first is
 * the head word of all its values, or a function that gives a value's words as a tuple. The second
 * is the address of its cuwhy_array_layout, or 0. `on_error` is called with each Exception that
 * comes of describing, and its traceback if it has one. The reader lasts as long as the process. */
CUWHY_EXPORT struct cuwhy_reader *cuwhy_reader_create(void *describers, void *on_error);

enum { CUWHY_NO_HOLDER = INT32_MIN };

/* Where a kernel's arguments are among a call's positional ones. Negative indices count from the
 * end. */
struct cuwhy_argument_places {
    int32_t holder; /* The tuple that has them, or CUWHY_NO_HOLDER. */
    uint32_t count; /* 0 for all those from `first` on; otherwise they are at these `indices`. */
    uint32_t first;
    const int32_t *indices;
};

/* A function that calls `launch`, with cuwhy_next_launch() in force. If `places` is null or does
 * not fit a call, `pick` is given its tuple and any dictionary of keywords. That gives the kernel's
 * arguments as a tuple, or None. */
CUWHY_EXPORT void *cuwhy_launcher(struct cuwhy_reader *reader,
                                  const struct cuwhy_argument_places *places, void *pick,
                                  void *launch);
/* A subclass of a compiled class that does the same for calls of its instances, more quickly than
 * a method could. A process can have one. */
CUWHY_EXPORT void *cuwhy_launcher_class(struct cuwhy_reader *reader,
                                        const struct cuwhy_argument_places *places, void *pick,
                                        void *base);

/* ---- Pools ---- */

/* A tuple of three functions. The first two do cuwhy_pool_allocate(), unless the address is 0, and
 * cuwhy_pool_free(). They take its arguments in order, or as the keywords `mem_ptr` and `size`
 * among any others. The third takes anything, and does nothing. */
CUWHY_EXPORT void *cuwhy_pool_functions(void);
