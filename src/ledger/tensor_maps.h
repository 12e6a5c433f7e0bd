/* The tensor maps that the program has lately encoded. A kernel is handed only their bytes. */
#pragma once

#include "exec/tensor_map.h"
#include "ledger/ledger.h"

struct encoded_map {
    struct handle_record record;
    struct tensor_map map;
};

/* Also compares the bytes that the back end made with those of exec/tensor_map.h. */
void tensor_maps_add(const struct tensor_map *map, const uint32_t words[TENSOR_MAP_USED / 4],
                     const struct site *site);
/* The latest with this address, or the latest into the allocation or block that starts there. */
const struct encoded_map *tensor_maps_find(uint64_t address);
const struct encoded_map *tensor_maps_find_in(uint64_t start);
/* Reads a map from a kernel's arguments. False unless it is valid, and its layout can be trusted.
 */
bool tensor_maps_read(const void *bytes, struct tensor_map *map);
/* The bytes that one copy by such a map moves, or 0. */
uint32_t tensor_maps_box_size(const void *bytes);
/* Whether some map's bytes did not say what was asked for. */
bool tensor_maps_are_foreign(void);
