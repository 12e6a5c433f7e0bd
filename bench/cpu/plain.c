/* What each kernel computes, as one would write it for a CPU. The arguments are the kernel's. */
#include <math.h>
#include <stdlib.h>

#define WORKLOAD(name, ...)                                        \
    __attribute__((visibility("default"))) void name(__VA_ARGS__); \
    void name(__VA_ARGS__)

WORKLOAD(add, double *out, const double *x, const double *y, int count) {
    for (int i = 0; i < count; i++)
        out[i] = x[i] + y[i];
}

WORKLOAD(bayes, long *label, const long *row_start, const long *word, const double *count,
         const double *likelihood, int rows, int classes, int words) {
    for (int row = 0; row < rows; row++) {
        double best = -INFINITY;
        for (int c = 0; c < classes; c++) {
            double score = 0;
            for (long k = row_start[row]; k < row_start[row + 1]; k++)
                score += count[k] * log(likelihood[c * words + word[k]]);
            if (score > best) {
                best = score;
                label[row] = c;
            }
        }
    }
}

WORKLOAD(matmul, float *c, const float *a, const float *b, int rows, int size) {
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < size; column++) {
            float sum = 0;
            for (int k = 0; k < size; k++)
                sum += a[row * size + k] * b[k * size + column];
            c[row * size + column] = sum;
        }
}

WORKLOAD(particles, double *normalised, double *weight, const double *x, int events, int count) {
    for (int first = 0; first < events * count; first += count) {
        double total = 0;
        for (int i = first; i < first + count; i++) {
            weight[i] = 0.5 * (1 + erf(x[i])) * exp(-x[i] * x[i]);
            total += weight[i];
        }
        for (int i = first; i < first + count; i++)
            normalised[i] = weight[i] / total;
    }
}

WORKLOAD(stencil, float *out, const float *in, int rows, int columns) {
    for (int y = 1; y < rows - 1; y++)
        for (int i = y * columns + 1; i < (y + 1) * columns - 1; i++)
            out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - columns] + in[i + columns]);
}

WORKLOAD(gravity, float *pull, const float *x, const float *y, int count, int bodies) {
    for (int i = 0; i < count; i++) {
        float sum = 0, own_x = x[i % bodies], own_y = y[i % bodies];
        for (int j = 0; j < bodies; j++) {
            float dx = x[j] - own_x, dy = y[j] - own_y, square = dx * dx + dy * dy + 0.01f;
            sum += 1 / (square * sqrtf(square));
        }
        pull[i] = sum;
    }
}

WORKLOAD(mandelbrot, int *steps, const float *heights, int rows, int columns) {
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++) {
            float cx = 3.0f * column / columns - 2, cy = heights[row], x = 0, y = 0;
            int step = 0;
            for (; step < 100 && x * x + y * y < 4; step++) {
                float next = x * x - y * y + cx;
                y = 2 * x * y + cy;
                x = next;
            }
            steps[row * columns + column] = step;
        }
}

WORKLOAD(gather, float *out, const float *table, const int *index, int count) {
    for (int i = 0; i < count; i++)
        out[i] = table[index[i]];
}

WORKLOAD(histogram, int *bins, const int *values, int count) {
    for (int i = 0; i < count; i++)
        bins[values[i]]++;
}

WORKLOAD(reduce, float *sums, const float *in, int blocks) {
    for (int block = 0; block < blocks; block++) {
        float sum = 0;
        for (int i = 0; i < 256; i++)
            sum += in[block * 256 + i];
        sums[block] = sum;
    }
}

WORKLOAD(one_lane, unsigned *out, const unsigned *table, int rounds) {
    unsigned x = 1;
    for (int k = 0; k < rounds; k++)
        x = (x ^ (x >> 7)) * 2654435761u + table[k & 1023];
    out[0] = x;
}

/* ---- For applied/device.cu ---- */

WORKLOAD(scan, unsigned *out, const unsigned *in, int count) {
    unsigned sum = 0;
    for (int i = 0; i < count; i++)
        out[i] = sum += in[i];
}

static void sort_by_byte(unsigned *out, const unsigned *in, int count, unsigned shift) {
    unsigned next[257] = {0};
    for (int i = 0; i < count; i++)
        next[(in[i] >> shift & 255) + 1]++;
    for (int digit = 1; digit < 256; digit++)
        next[digit] += next[digit - 1];
    for (int i = 0; i < count; i++)
        out[next[in[i] >> shift & 255]++] = in[i];
}

WORKLOAD(sort, unsigned *out, const unsigned *in, int count) {
    unsigned *spare = calloc(count, sizeof *spare);
    for (unsigned shift = 0; spare && shift < 32; shift += 16) {
        sort_by_byte(spare, shift ? out : in, count, shift);
        sort_by_byte(out, spare, count, shift + 8);
    }
    free(spare);
}

static float clamp(float value, float highest) {
    return value < 0 ? 0 : value > highest ? highest : value;
}

WORKLOAD(filter, float *out, const float *in, int size, float cosine, float sine) {
    float centre = (size - 1) / 2.0f;
    for (int y = 0; y < size; y++)
        for (int x = 0; x < size; x++) {
            float u = clamp((x - centre) * cosine - (y - centre) * sine + centre, size - 1);
            float v = clamp((x - centre) * sine + (y - centre) * cosine + centre, size - 1);
            int column = (int)u, row = (int)v, right = column + 1 < size;
            const float *above = in + row * size + column, *below = above + (row + 1 < size) * size;
            float upper = above[0] + (above[right] - above[0]) * (u - column);
            float lower = below[0] + (below[right] - below[0]) * (u - column);
            out[y * size + x] = upper + (lower - upper) * (v - row);
        }
}
