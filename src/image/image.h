/* An image is what a program hands to the driver to load: PTX text, a cubin, or a fatbin of both.
 * Any bytes are safe to open. Threads may share an image, but to own, release or free it. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "image/cubin.h"
#include "image/target.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most that one part may hold once unpacked, and that an image in memory may claim. */
#define IMAGE_SIZE_LIMIT ((size_t)1 << 31)

enum image_kind { IMAGE_UNKNOWN, IMAGE_PTX, IMAGE_CUBIN, IMAGE_FATBIN, IMAGE_LTO_IR };

enum image_problem {
    IMAGE_SOUND,
    IMAGE_UNREADABLE,   /* The pointer leads to no readable memory. */
    IMAGE_NOT_AN_IMAGE, /* `detail` says what it looks like: source code, a file name, ... */
    IMAGE_32_BIT,
    IMAGE_TRUNCATED,
    IMAGE_DAMAGED,
    IMAGE_TOO_LARGE, /* For us: the driver may well load it. */
};

enum image_packing { IMAGE_PLAIN, IMAGE_ZSTD, IMAGE_LZ4 };

/* One piece of code for one target. Bare PTX or a bare cubin is an image of one part. */
struct image_part {
    enum image_kind kind; /* PTX, CUBIN or LTO_IR */
    struct image_target target;
    unsigned ptx_version; /* 90 for PTX ISA 9.0; 0 for a cubin */
    bool is_32_bit;
    enum image_packing packing;
    const uint8_t *stored;
    size_t stored_size, full_size;
    /* Where several parts are packed as one: this one's place among the unpacked bytes of all. */
    size_t group_offset, group_size;
    /* Filled on demand; use the functions below. */
    uint8_t *_Atomic unpacked;
    struct cubin *_Atomic cubin;
};

struct image {
    struct arena arena;
    enum image_kind kind;
    enum image_problem problem;
    /* With a problem, the evidence as a clause: "its header promises 5432 bytes, and it has 100".
     */
    const char *detail;
    const uint8_t *bytes; /* The whole image; for a fatbin wrapper, the fatbin that it points to. */
    size_t size;
    struct image_part *parts;
    size_t part_count;
    /* With separate compilation (-rdc), the fatbins that this one was linked from. Only they have
     * PTX, and a driver links that when no cubin fits. */
    VECTOR(struct image *) inputs;
};

/* Both never return null: see `problem`. Both borrow the bytes. */
struct image *image_open(const void *bytes, size_t size);
/* For a pointer from the program, with no length. Follows nvcc's fatbin wrapper. */
struct image *image_open_pointer(const void *pointer);
/* Copies the borrowed bytes, for an image that outlives the call that loaded it. */
void image_own(struct image *image);
/* A second image over the same bytes, which another thread may use. Free it before the first. */
struct image *image_view(const struct image *image);
/* Takes null. */
void image_free(struct image *image);

/* The unpacked content, which lives as long as the image; null if it is damaged. PTX is followed by
 * a NUL that `size` leaves out. */
const void *image_part_bytes(struct image_part *part, size_t *size);
/* Lives as long as the image. Null for PTX or for a damaged cubin. */
const struct cubin *image_part_cubin(struct image_part *part);
/* Frees what the two functions above made. */
void image_part_release(struct image_part *part);

/* The part that a driver loads on a card of compute capability `sm` (90 for 9.0): the best cubin
 * that fits, else the newest PTX that does, else null. The PTX's version is not considered.
 * Where inputs would be linked, this is the first one's PTX. */
struct image_part *image_choose(struct image *image, unsigned sm);

/* PTX that stands for the image on such a card, to free(), or null. In order of preference: the PTX
 * that the chosen cubin was built from, the newest PTX part that fits, the oldest PTX for a newer
 * card. There are several texts, to be linked, if the image was. */
struct ptx_texts *image_find_ptx(struct image *image, unsigned sm);
/* Whether such a card runs a cubin that was not built from PTX for this target, as a cubin for
 * sm_90a is not from PTX for sm_90. */
bool image_runs_other_build(struct image *image, unsigned sm, struct image_target ptx);

/* For the readers: records a problem and its detail. */
void image_reject(struct image *image, enum image_problem problem, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
