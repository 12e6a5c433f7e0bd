/* Computing a cuFFT transform on the virtual GPU, in double precision. */
#pragma once

#include "libraries/cufft/plan.h"

/* An array in elements, with the innermost axis first and the batch last. An axis that the
 * transform lacks has one element. */
struct fft_array {
    const struct value_type *type;
    int64_t shape[FFT_MOST_AXES + 1], strides[FFT_MOST_AXES + 1];
};

struct fft_job {
    struct fft_array arrays[2]; /* By enum fft_side. */
    bool is_inverse;
    bool overwrites_input; /* With what it is before the innermost axis is transformed. */
};

/* Null, or why there can be no transforms. Hold no lock. */
const char *fft_load(void);
void fft_compute(struct library_run *run, const struct fft_job *job, void *input, void *output);
