/* The table from which cuRAND draws Poisson values: Marsaglia's square histogram. */
#pragma once

#include "base/arena.h"

#include <stdint.h>

/* From the first on, a normal distribution stands in for the table. Above the second, cuRAND
 * refuses.
 */
enum { POISSON_TABLE_LIMIT = 2000, POISSON_LIMIT = 400000 };

/* A uniform value falls in one of `length` equal columns. Below that column's threshold it gives
 * `least` plus the column, and otherwise `least` plus its alias. */
struct poisson_table {
    uint32_t least, length;
    double *thresholds;
    uint32_t *aliases;
};

/* `lambda` is above 0, and below POISSON_TABLE_LIMIT. */
struct poisson_table poisson_make_table(struct arena *arena, double lambda);
uint32_t poisson_draw(const struct poisson_table *table, uint32_t bits);
