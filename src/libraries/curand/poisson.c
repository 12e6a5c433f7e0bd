#include "libraries/curand/poisson.h"

#include "base/numbers.h"

#include <math.h>
#include <stdbool.h>

static double probability(double lambda, uint32_t count) {
    int sign;
    return exp(count * log(lambda) - lambda - lgamma_r(count + 1.0, &sign));
}

/* Each short column, from the left, is filled up from the rightmost tall one. Any other order gives
 * the same distribution, but not a card's numbers. */
static void square(struct poisson_table *table, double *heights) {
    double level = 1.0 / table->length;
    uint32_t tall = table->length;
    for (bool has_filled = true; has_filled;) {
        has_filled = false;
        for (uint32_t column = 0; column < table->length; column++) {
            if (table->aliases[column] != column || heights[column] >= level)
                continue;
            while (tall && heights[tall - 1] < level)
                tall--;
            if (!tall)
                return;
            table->aliases[column] = tall - 1;
            table->thresholds[column] = column * level + heights[column];
            heights[tall - 1] -= level - heights[column];
            has_filled = true;
        }
    }
}

/* It has every count whose probability does not underflow. */
struct poisson_table poisson_make_table(struct arena *arena, double lambda) {
    struct poisson_table table = {0};
    while (probability(lambda, table.least) == 0)
        table.least++;
    while (probability(lambda, table.least + table.length) > 0)
        table.length++;
    double *heights = ARENA_ARRAY(arena, double, table.length);
    table.thresholds = ARENA_ARRAY(arena, double, table.length);
    table.aliases = ARENA_ARRAY(arena, uint32_t, table.length);
    for (uint32_t column = 0; column < table.length; column++) {
        heights[column] = probability(lambda, table.least + column);
        table.thresholds[column] = (column + 1.0) / table.length;
        table.aliases[column] = column;
    }
    square(&table, heights);
    return table;
}

uint32_t poisson_draw(const struct poisson_table *table, uint32_t bits) {
    double uniform = (bits + 1.0) * 0x1p-32;
    uint32_t column = min_u64((uint64_t)(uniform * table->length), table->length - 1);
    return table->least + (uniform < table->thresholds[column] ? column : table->aliases[column]);
}
