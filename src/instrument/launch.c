#include "instrument/launch.h"

uint32_t check_launch_tile_size(const struct check_launch *launch, uint32_t offset) {
    uint32_t size = launch->box_size ? launch->box_size(launch->arguments + offset) : 0;
    return size ? size : PTX_BULK_UNIT;
}
