#include "instrument/launch.h"

#include <string.h>

const struct kernel_pointer *check_launch_pointer(const struct check_launch *launch,
                                                  uint32_t offset) {
    for (size_t i = 0; i < launch->pointer_count; i++) {
        if (launch->pointers[i].offset == offset)
            return &launch->pointers[i];
    }
    return NULL;
}

struct check_bounds check_launch_bounds(const struct check_launch *launch, uint32_t offset) {
    const struct kernel_pointer *pointer = check_launch_pointer(launch, offset);
    if (!pointer)
        return (struct check_bounds){CHECK_WILD_BASE, CHECK_WILD_SIZE};
    int64_t size = (int64_t)pointer->size;
    return (struct check_bounds){pointer->base, pointer->freed ? -size : size};
}

uint64_t check_launch_address(const struct check_launch *launch, uint32_t offset) {
    uint64_t address;
    memcpy(&address, launch->arguments + offset, sizeof address);
    return address;
}

uint32_t check_launch_tile_size(const struct check_launch *launch, uint32_t offset) {
    uint32_t size = launch->box_size ? launch->box_size(launch->arguments + offset) : 0;
    return size ? size : PTX_BULK_UNIT;
}
