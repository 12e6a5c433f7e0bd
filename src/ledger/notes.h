/* What the adapters have said (adapter.h), as the rest of the driver reads it. Types and images'
 * notes last for ever. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"
#include "image/known_ptx.h"
#include "image/signature.h"
#include "ledger/adapter.h"

#include <stdbool.h>

/* Whether any adapter has started in this process. */
bool notes_have_adapter(void);

/* Null for 0 or a number that was never given out. */
const struct value_type *notes_type(uint32_t number);

struct kernel_note {
    const char *name;
    uint32_t flags; /* enum cuwhy_kernel_flag */
    const struct parameter *parameters;
    uint32_t parameter_count;
};

struct variable_note {
    const char *name;
    const struct value_type *type;
    const int64_t *shape; /* Null where it is only known at run time. */
    uint32_t rank;
};

struct constant_note {
    const char *name;
    int64_t value;
};

struct cuwhy_image {
    enum cuwhy_framework framework;
    uint32_t flags; /* enum cuwhy_image_flag */
    struct known_ptx *ptx;
    const char *_Atomic why_no_ptx, *_Atomic source;
    struct name_map kernels, variables; /* By symbol. These three are under LOCK_LEDGER. */
    struct map numbered_variables;
    VECTOR(struct constant_note) constants; /* Final once the notes are published. */
};

/* Takes null. */
bool notes_have_ptx(const struct cuwhy_image *notes);
/* Null if no adapter knows these bytes. */
struct cuwhy_image *notes_find_image(const void *bytes, size_t size);
/* These take null notes, and give null for what was never told. */
const struct kernel_note *notes_find_kernel(const struct cuwhy_image *notes, const char *symbol);
const struct variable_note *notes_find_variable(const struct cuwhy_image *notes,
                                                const char *symbol);
const struct variable_note *notes_numbered_variable(const struct cuwhy_image *notes,
                                                    uint32_t number);

/* What cuwhy_next_launch() and cuwhy_hold_buffers() said. */
struct launch_note {
    const int64_t *words; /* Null if nothing was said about the arguments. */
    uint32_t word_count;
    uint16_t flags; /* enum cuwhy_launch_flag */
    bool holds_buffers;
};

/* Whether a buffer given to cuwhy_hold_buffers() holds the address; if so, gives its extent. */
bool notes_find_buffer(uint64_t address, uint64_t *start, uint64_t *size);

/* Uses up the calling thread's note. Its words last until the thread is given another. */
struct launch_note notes_take_launch(void);
