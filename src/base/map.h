/* Hash maps to non-null pointers, from integers or from strings. A zeroed map is empty.
 * Not thread-safe. To visit a map, walk `slots[0 .. capacity)` and skip those with no value. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map {
    struct map_slot {
        uint64_t key;
        void *value;
    } * slots;
    size_t count, capacity;
};

void *map_get(const struct map *map, uint64_t key);
/* Replaces any value that the key had. */
void map_put(struct map *map, uint64_t key, void *value);
/* Returns the value that the key had, or null. */
void *map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);

/* Keys are borrowed: their bytes must outlive the map. */
struct name_map {
    struct name_map_slot {
        const char *name;
        uint32_t length, hash;
        void *value;
    } * slots;
    size_t count, capacity;
};

void *name_map_get(const struct name_map *map, const char *name, size_t length);
void name_map_put(struct name_map *map, const char *name, size_t length, void *value);
void name_map_free(struct name_map *map);

uint64_t hash_integer(uint64_t value);
/* Adds a word to a running hash, in a few cycles. */
static inline uint64_t hash_step(uint64_t hash, uint64_t word) {
    unsigned __int128 product =
        (unsigned __int128)(hash ^ word ^ 0x2545f4914f6cdd1dU) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Not cryptographic. Stable between runs. */
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);
