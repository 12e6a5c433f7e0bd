#include "libraries/cufft/compute.h"

#include "base/numbers.h"
#include "base/text.h"
#include "channel/discovery.h"
#include "host/lock.h"
#include "libraries/cufft/transform/transform.h"
#include "libraries/numbers.h"

#include <dlfcn.h>
#include <string.h>

static __typeof__(cuwhy_transform) *_Atomic transform;

const char *fft_load(void) {
    if (transform)
        return NULL;
    struct text path = {0};
    lock_assert_none();
    discovery_installed_path(&path, "virtual/libcuwhy_transform.so");
    void *library = dlopen(text_string(&path), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    text_free(&path);
    transform = library ? dlsym(library, "cuwhy_transform") : NULL;
    return transform ? NULL : dlerror();
}

/* Some members of the batch, packed. Their rows have room for the whole innermost axis. */
struct chunk {
    double complex *values;
    int64_t first, members, row_length;
};

enum direction { LOAD, STORE };

static void move(const struct chunk *chunk, const struct fft_array *array, void *data,
                 enum direction direction) {
    const int64_t *shape = array->shape, *strides = array->strides;
    double complex *row = chunk->values;
    for (int64_t i = 0; i < chunk->members * shape[2] * shape[1]; i++, row += chunk->row_length) {
        int64_t start = i % shape[1] * strides[1] + i / shape[1] % shape[2] * strides[2] +
                        (chunk->first + i / shape[1] / shape[2]) * strides[3];
        for (int64_t x = 0; x < shape[0]; x++) {
            if (direction == LOAD)
                row[x] = numbers_load(array->type, data, start + x * strides[0]);
            else
                numbers_store(array->type, data, start + x * strides[0], row[x]);
        }
    }
}

/* Of a real signal's spectrum only the first half is stored, and the rest mirrors it. */
static void mirror(const struct chunk *chunk, int64_t rows) {
    int64_t length = chunk->row_length;
    for (double complex *row = chunk->values; rows--; row += length)
        for (int64_t x = length / 2 + 1; x < length; x++)
            row[x] = conj(row[length - x]);
}

/* The outer axes come first, since mirror() holds row by row only after them. */
static bool compute_chunk(const struct chunk *chunk, const struct fft_job *job, void *input,
                          void *output) {
    const struct fft_array *from = &job->arrays[FFT_INPUT];
    size_t width = chunk->row_length, height = from->shape[1], depth = from->shape[2];
    size_t members = chunk->members;
    double *parts = (double *)chunk->values;
    move(chunk, from, input, LOAD);
    if (!transform(parts, members, depth, height * width, job->is_inverse) ||
        !transform(parts, members * depth, height, width, job->is_inverse))
        return false;
    if (job->overwrites_input)
        move(chunk, from, input, STORE);
    if (!numbers_is_complex(job->arrays[FFT_OUTPUT].type))
        mirror(chunk, (int64_t)(members * depth * height));
    if (!transform(parts, members * depth * height, width, 1, job->is_inverse))
        return false;
    move(chunk, &job->arrays[FFT_OUTPUT], output, STORE);
    return true;
}

void fft_compute(struct library_run *run, const struct fft_job *job, void *input, void *output) {
    enum { CHUNK_VALUES = 1 << 18 };
    const int64_t *shape = job->arrays[FFT_INPUT].shape;
    int64_t batch = shape[FFT_MOST_AXES];
    struct chunk chunk = {.row_length =
                              (int64_t)max_u64(shape[0], job->arrays[FFT_OUTPUT].shape[0])};
    uint64_t size = chunk.row_length * shape[1] * shape[2];
    /* In place, one member's result may lie on another's input. */
    int64_t most = input == output ? batch : (int64_t)min_u64(batch, CHUNK_VALUES / size + 1);
    chunk.values = library_scratch(run, most, size * sizeof *chunk.values);
    for (; chunk.values && chunk.first < batch; chunk.first += most) {
        chunk.members = (int64_t)min_u64(most, batch - chunk.first);
        if (!compute_chunk(&chunk, job, input, output))
            chunk.values = library_scratch(run, SIZE_MAX, SIZE_MAX); /* Says that memory ran out. */
    }
}
