/* How a card shares out threads, registers and shared memory. */
#include "profile/profile.h"

#include "base/heap.h"
#include "base/numbers.h"

#include <cuda.h>

enum { WARP_SIZE = 32 };

_Static_assert((int)CU_DEVICE_ATTRIBUTE_MAX <= PROFILE_ATTRIBUTE_COUNT, "attributes must fit");

void profile_derive(struct profile *profile) {
#define READ(name) ((uint32_t)profile->attributes[CU_DEVICE_ATTRIBUTE_##name])
    unsigned capability = READ(COMPUTE_CAPABILITY_MAJOR) * 10 + READ(COMPUTE_CAPABILITY_MINOR);
    profile->capability = profile->reported_capability = capability;
    for (int axis = 0; axis < 3; axis++) {
        profile->max_grid[axis] = profile->attributes[CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis];
        profile->max_block[axis] = profile->attributes[CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis];
    }
    profile->max_threads = READ(MAX_THREADS_PER_BLOCK);
    profile->multiprocessors = READ(MULTIPROCESSOR_COUNT);
    profile->threads_per_multiprocessor = READ(MAX_THREADS_PER_MULTIPROCESSOR);
    profile->blocks_per_multiprocessor = READ(MAX_BLOCKS_PER_MULTIPROCESSOR);
    profile->registers_per_block = READ(MAX_REGISTERS_PER_BLOCK);
    profile->registers_per_multiprocessor = READ(MAX_REGISTERS_PER_MULTIPROCESSOR);
    profile->shared_per_block = READ(MAX_SHARED_MEMORY_PER_BLOCK);
    profile->shared_per_block_opt_in =
        max_u64(READ(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN), profile->shared_per_block);
    profile->shared_per_multiprocessor = READ(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    profile->shared_reserved = READ(RESERVED_SHARED_MEMORY_PER_BLOCK);
#undef READ

    /* No attribute gives these. */
    bool fermi = capability < 30;
    profile->registers_per_thread = capability <= 30 ? 63 : 255;
    profile->register_unit = fermi ? 64 : 256;
    profile->register_partitions = fermi || capability == 60 ? 2 : 4;
    profile->shared_unit = fermi || capability >= 80 ? 128 : 256;
}

static uint64_t warp_registers(const struct profile *profile, uint32_t registers) {
    return round_up((uint64_t)registers * WARP_SIZE, profile->register_unit);
}

static uint64_t allotted_warps(const struct profile *profile, uint32_t threads) {
    return round_up(divide_up(threads, WARP_SIZE), profile->register_partitions);
}

uint64_t profile_block_registers(const struct profile *profile, uint32_t registers,
                                 uint32_t threads) {
    return warp_registers(profile, registers) * allotted_warps(profile, threads);
}

uint32_t profile_largest_block(const struct profile *profile, const struct profile_kernel *kernel) {
    uint64_t threads = profile->max_threads;
    if (kernel->max_threads)
        threads = min_u64(threads, kernel->max_threads);
    const uint32_t *required = kernel->required_block;
    if (required[0])
        threads = min_u64(threads, required[0] * max_u64(required[1], 1) * max_u64(required[2], 1));
    if (kernel->registers) {
        uint64_t warps = profile->registers_per_block / warp_registers(profile, kernel->registers);
        threads = min_u64(threads, (warps - warps % profile->register_partitions) * WARP_SIZE);
    }
    return threads;
}

uint32_t profile_most_registers(const struct profile *profile, uint32_t threads) {
    uint64_t per_warp = profile->registers_per_block / allotted_warps(profile, max_u64(threads, 1));
    per_warp -= per_warp % profile->register_unit;
    return min_u64(per_warp / WARP_SIZE, profile->registers_per_thread);
}

static bool find_bad_axis(const uint32_t sizes[3], const uint32_t limits[3], unsigned *axis) {
    for (unsigned i = 0; i < 3; i++) {
        if (sizes[i] == 0 || sizes[i] > limits[i]) {
            if (axis)
                *axis = i;
            return true;
        }
    }
    return false;
}

static bool shared_fits(const struct profile *profile, const struct profile_kernel *kernel,
                        uint64_t dynamic_shared) {
    return dynamic_shared <= kernel->max_dynamic_shared &&
           kernel->static_shared + dynamic_shared <= profile->shared_per_block_opt_in;
}

enum profile_misfit profile_check_launch(const struct profile *profile,
                                         const struct profile_kernel *kernel,
                                         const uint32_t grid[3], const uint32_t block[3],
                                         uint64_t dynamic_shared, unsigned *axis) {
    if (find_bad_axis(grid, profile->max_grid, axis))
        return PROFILE_GRID_AXIS;
    if (find_bad_axis(block, profile->max_block, axis))
        return PROFILE_BLOCK_AXIS;
    uint64_t threads = (uint64_t)block[0] * block[1] * block[2];
    if (threads > profile->max_threads)
        return PROFILE_BLOCK_THREADS;
    if (kernel->max_threads && threads > kernel->max_threads)
        return PROFILE_LAUNCH_BOUNDS;
    for (unsigned i = 0; i < 3 && kernel->required_block[0]; i++)
        if (block[i] != max_u64(kernel->required_block[i], 1))
            return PROFILE_REQUIRED_BLOCK;
    if (!shared_fits(profile, kernel, dynamic_shared))
        return PROFILE_SHARED;
    if (profile_block_registers(profile, kernel->registers, threads) > profile->registers_per_block)
        return PROFILE_REGISTERS;
    return PROFILE_FITS;
}

/* A multiprocessor's shared memory comes in a few sizes, and is never less than one block's. */
static uint64_t shared_capacity(const struct profile *profile, const struct profile_kernel *kernel,
                                uint64_t one_block) {
    static const unsigned kibibytes[] = {8, 16, 32, 64, 100, 132, 164, 196};
    uint64_t most = profile->shared_per_multiprocessor;
    if (!kernel->has_carve_out || profile->capability < 70)
        return most;
    uint64_t wanted = max_u64(most * kernel->carve_out / 100, one_block);
    if (profile->capability == 75)
        wanted = max_u64(wanted, 32 << 10);
    for (size_t i = 0; i < COUNT_OF(kibibytes); i++)
        if (wanted <= kibibytes[i] << 10)
            return min_u64(kibibytes[i] << 10, most);
    return most;
}

uint32_t profile_occupancy(const struct profile *profile, const struct profile_kernel *kernel,
                           uint32_t threads, uint64_t dynamic_shared) {
    if (threads == 0 || threads > profile->max_threads ||
        !shared_fits(profile, kernel, dynamic_shared) ||
        profile_block_registers(profile, kernel->registers, threads) > profile->registers_per_block)
        return 0;
    uint64_t warps = divide_up(threads, WARP_SIZE);
    uint64_t blocks = min_u64(profile->blocks_per_multiprocessor,
                              profile->threads_per_multiprocessor / WARP_SIZE / warps);
    if (kernel->registers) {
        uint64_t partition = profile->registers_per_multiprocessor / profile->register_partitions;
        uint64_t resident_warps =
            partition / warp_registers(profile, kernel->registers) * profile->register_partitions;
        blocks = min_u64(blocks, resident_warps / warps);
    }
    uint64_t shared = round_up(kernel->static_shared + dynamic_shared + profile->shared_reserved,
                               profile->shared_unit);
    return shared ? min_u64(blocks, shared_capacity(profile, kernel, shared) / shared) : blocks;
}
