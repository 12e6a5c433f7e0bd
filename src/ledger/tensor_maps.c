#include "ledger/tensor_maps.h"

#include <stdatomic.h>
#include <string.h>

static struct handle_table by_address, by_allocation;
static atomic_bool are_foreign;

/* Nothing ends a map, so each counts as ended, and the table keeps only the latest. */
static void remember(struct handle_table *table, uint64_t key, const struct tensor_map *map,
                     const struct site *site) {
    struct encoded_map encoded = {{key, .created_at = site}, *map};
    handle_retire(table, handle_add(table, &encoded.record, sizeof encoded), site);
}

static bool say_the_same(const struct tensor_map *map, const uint32_t *words) {
    struct tensor_map read;
    uint32_t expected[TENSOR_MAP_USED / 4], found[TENSOR_MAP_USED / 4];
    if (!tensor_map_decode(words, &read) || tensor_map_check(&read, &(unsigned){0}))
        return false;
    tensor_map_encode(map, expected);
    tensor_map_encode(&read, found);
    return !memcmp(expected, found, sizeof found);
}

void tensor_maps_add(const struct tensor_map *map, const uint32_t words[TENSOR_MAP_USED / 4],
                     const struct site *site) {
    if (tensor_map_check(map, &(unsigned){0}) || !say_the_same(map, words)) {
        are_foreign = true;
        return;
    }
    remember(&by_address, map->address, map, site);
    const struct allocation *allocation = allocation_or_block_at(map->address);
    if (allocation)
        remember(&by_allocation, allocation->node.start, map, site);
}

const struct encoded_map *tensor_maps_find(uint64_t address) {
    return handle_find(&by_address, address);
}

const struct encoded_map *tensor_maps_find_in(uint64_t start) {
    return handle_find(&by_allocation, start);
}

bool tensor_maps_are_foreign(void) {
    return are_foreign;
}

bool tensor_maps_read(const void *bytes, struct tensor_map *map) {
    uint32_t words[TENSOR_MAP_USED / 4];
    memcpy(words, bytes, sizeof words);
    return !are_foreign && tensor_map_decode(words, map) && !tensor_map_check(map, &(unsigned){0});
}

uint32_t tensor_maps_box_size(const void *bytes) {
    struct tensor_map map;
    return tensor_maps_read(bytes, &map) ? (uint32_t)tensor_map_box_size(&map) : 0;
}
