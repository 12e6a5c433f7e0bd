/* A cuFFT plan: the transform that it stands for, and how its two arrays are laid out. */
#pragma once

#include "libraries/library.h"

enum {
    CUFFT_INVALID_PLAN = 1,
    CUFFT_INVALID_TYPE = 3,
    CUFFT_INVALID_VALUE,
    CUFFT_EXEC_FAILED = 6,
    CUFFT_SETUP_FAILED,
    CUFFT_INVALID_SIZE,
    CUFFT_NO_WORKSPACE = 13,
    CUFFT_NOT_SUPPORTED = 16,
};

enum { FFT_MOST_AXES = 3, FFT_FORWARD = -1, FFT_INVERSE = 1 };
enum fft_side { FFT_INPUT, FFT_OUTPUT };

/* As the program gave it, with the outermost axis first. */
struct fft {
    int64_t rank, lengths[FFT_MOST_AXES], batch;
    bool has_layout; /* Otherwise only the sides' types count. */
    struct {
        const struct value_type *type;
        int64_t embed[FFT_MOST_AXES], stride, distance;
    } sides[2];
};

struct plan {
    struct library_handle handle;
    struct fft fft; /* Of rank 0 until it is made. */
    const struct site *made_at;
    bool lacks_own_area; /* Automatic allocation was off when it was made. */
    uint64_t area_size;
    POINTER area; /* The program's work area, or 0. */
    int64_t properties[2];
};

extern const struct library_kind plan_kind;
extern const struct library_row cufft_execution_rows[];

/* Refuses a call whose handle has only been through cufftCreate. */
void plan_require_made(struct library_call *call);
