/* Copies and fills, whichever call asked for them, and what can be wrong with them. */
#pragma once

#include "ledger/work.h"

struct copy {
    struct copy_side {
        /* What the call says that it is. */
        enum copy_space { COPY_NOWHERE, COPY_HOST, COPY_DEVICE, COPY_EITHER } space;
        uint64_t address; /* Of the first byte that is touched. */
        uint64_t pitch, slice_pitch;
        CUarray array;      /* Of a copy in two or three dimensions, or null. */
        uint64_t corner[3]; /* Where in the array it starts; the first is in bytes. */
    } to, from;             /* A fill comes from nowhere; a CUDA array counts as nowhere too. */
    uint64_t width, height, depth; /* The width is in bytes. */
    bool is_fill, is_async, is_peer;
    CUstream stream;
};

struct copy copy_from_3d(const CUDA_MEMCPY3D *parameters);
struct copy copy_of_fill(uint64_t to, uint64_t pitch, uint64_t width, uint64_t height);
/* From its first byte to just past its last; UINT64_MAX if that overflows. */
uint64_t copy_extent(const struct copy *copy, const struct copy_side *side);

/* Adds the bytes that it touches in memory that the ledger knows. */
void copy_add_spans(const struct copy *copy, struct work *work);

/* The finding, if the refused `call->copy` does not fit the array on that side. */
struct finding *copy_check_array(struct call *call, const struct copy_side *side, const char *role);
/* Reports what is wrong with `call->copy`, which the back end has accepted or refused or, if
 * `crashed_at` is not null, is dying of at that address. Says whether it found anything. */
bool copy_check(struct call *call, const uintptr_t *crashed_at);
