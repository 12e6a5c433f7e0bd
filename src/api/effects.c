#include "api/effects.h"

#include "base/heap.h"
#include "base/map.h"

static const struct effect_row {
    enum api_effect effect;
    const char *name;
} rows[] = {
#define CALL(effect, name, ...) {EFFECT_##effect, #name},
#define RUNTIME_ALONE(...)
#include "api/effects.def"
};

uint8_t api_effects[API_COUNT];

/* Rows go by name, since the headers of the build may have more calls, or fewer. */
void api_effects_start(void) {
    struct name_map by_name = {0};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        name_map_put(&by_name, rows[i].name, strlen(rows[i].name), (void *)&rows[i]);
    for (size_t id = 0; id < API_COUNT; id++) {
        const char *name = api_entries[id].name;
        const struct effect_row *row = name_map_get(&by_name, name, strlen(name));
        api_effects[id] = row ? row->effect : EFFECT_UNKNOWN;
    }
    name_map_free(&by_name);
}
