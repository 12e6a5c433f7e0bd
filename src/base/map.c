#include "base/map.h"

#include "base/heap.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { FIRST_CAPACITY = 16 };

uint64_t hash_integer(uint64_t value) {
    value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15U;
    value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9U;
    return value ^ (value >> 32);
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes, size, seed);
}

static bool is_crowded(size_t count, size_t capacity) {
    return (count + 1) * 4 > capacity * 3;
}

static struct map_slot *find_slot(const struct map *map, uint64_t key) {
    size_t last = map->capacity - 1, at = hash_integer(key) & last;
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & last;
    return &map->slots[at];
}

void *map_get(const struct map *map, uint64_t key) {
    return map->count ? find_slot(map, key)->value : NULL;
}

void map_put(struct map *map, uint64_t key, void *value) {
    if (is_crowded(map->count, map->capacity)) {
        struct map old = *map;
        map->capacity = old.capacity ? old.capacity * 2 : FIRST_CAPACITY;
        map->slots = HEAP_ARRAY(struct map_slot, map->capacity);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].value)
                *find_slot(map, old.slots[i].key) = old.slots[i];
        free(old.slots);
    }
    struct map_slot *slot = find_slot(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){key, value};
}

void *map_remove(struct map *map, uint64_t key) {
    void *value = map_get(map, key);
    if (!value)
        return NULL;
    size_t last = map->capacity - 1, hole = (size_t)(find_slot(map, key) - map->slots);
    /* Later members of the probe run move back, so that no search stops early at the hole. */
    for (size_t at = (hole + 1) & last; map->slots[at].value; at = (at + 1) & last) {
        size_t home = hash_integer(map->slots[at].key) & last;
        if (((at - home) & last) >= ((at - hole) & last)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return value;
}

void map_free(struct map *map) {
    free(map->slots);
    *map = (struct map){0};
}

static struct name_map_slot *find_name(const struct name_map *map, const char *name, size_t length,
                                       uint32_t hash) {
    size_t last = map->capacity - 1;
    for (size_t at = hash & last;; at = (at + 1) & last) {
        struct name_map_slot *slot = &map->slots[at];
        if (!slot->value ||
            (slot->hash == hash && slot->length == length && memcmp(slot->name, name, length) == 0))
            return slot;
    }
}

void *name_map_get(const struct name_map *map, const char *name, size_t length) {
    return map->count ? find_name(map, name, length, hash_bytes(name, length, 0))->value : NULL;
}

void name_map_put(struct name_map *map, const char *name, size_t length, void *value) {
    if (is_crowded(map->count, map->capacity)) {
        struct name_map old = *map;
        map->capacity = old.capacity ? old.capacity * 2 : FIRST_CAPACITY;
        map->slots = HEAP_ARRAY(struct name_map_slot, map->capacity);
        for (size_t i = 0; i < old.capacity; i++) {
            const struct name_map_slot *slot = &old.slots[i];
            if (slot->value)
                *find_name(map, slot->name, slot->length, slot->hash) = *slot;
        }
        free(old.slots);
    }
    uint32_t hash = hash_bytes(name, length, 0);
    struct name_map_slot *slot = find_name(map, name, length, hash);
    map->count += !slot->value;
    *slot = (struct name_map_slot){name, length, hash, value};
}

void name_map_free(struct name_map *map) {
    free(map->slots);
    *map = (struct name_map){0};
}
