/* The profiles, against NVIDIA's own occupancy calculator where it knows the card. */
#include "card.h"

#include <cuda_occupancy.h>

static CUresult create_array(size_t width, size_t height, size_t depth, unsigned flags) {
    CUDA_ARRAY3D_DESCRIPTOR shape = {width, height, depth, CU_AD_FORMAT_UNSIGNED_INT8, 1, flags};
    return CU(cuArray3DCreate)(&(CUarray){0}, &shape);
}

static void old_cards_pose_but_keep_their_limits(void **state) {
    (void)state;
    const struct profile *old = profile_find("GT610");
    assert_int_equal(old->capability, 21);
    assert_int_equal(old->reported_capability, 75);
    assert_int_equal(profile_find("a100")->reported_capability, 80);
    assert_null(profile_find("gt611"));

    struct profile_kernel kernel = {.registers = 10};
    uint32_t grid[3] = {125000, 1, 1}, block[3] = {256, 1, 1};
    unsigned axis = 9;
    assert_int_equal(profile_check_launch(old, &kernel, grid, block, 0, &axis), PROFILE_GRID_AXIS);
    assert_int_equal(axis, 0);
    assert_int_equal(profile_check_launch(profile_at(0), &kernel, grid, block, 0, NULL),
                     PROFILE_FITS);

    int major, most;
    vgpu_configure(&(struct vgpu_options){.profile = old});
    card_use(0);
    OK(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
    OK(cuDeviceGetAttribute, &most, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 0);
    assert_int_equal(major, 7);
    assert_int_equal(most, 65535);
    assert_int_equal(CU(cuMemAlloc)(&(CUdeviceptr){0}, (size_t)1 << 30), CUDA_ERROR_OUT_OF_MEMORY);
    assert_int_equal(create_array(2048, 2, 2, 0), CUDA_SUCCESS);
    assert_int_equal(create_array(2049, 2, 2, 0), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(create_array(16384, 2, 0, CUDA_ARRAY3D_TEXTURE_GATHER), CUDA_SUCCESS);
    assert_int_equal(create_array(16385, 2, 0, CUDA_ARRAY3D_TEXTURE_GATHER),
                     CUDA_ERROR_INVALID_VALUE);
}

static bool fits(const struct profile *profile, uint32_t registers, uint32_t threads) {
    return profile_check_launch(profile, &(struct profile_kernel){.registers = registers},
                                (uint32_t[]){1, 1, 1}, (uint32_t[]){threads, 1, 1}, 0,
                                NULL) == PROFILE_FITS;
}

static void advice_is_the_most_that_fits(void **state) {
    (void)state;
    for (size_t i = 0; i < profile_count(); i++) {
        const struct profile *profile = profile_at(i);
        for (uint32_t registers = 1; registers <= profile->registers_per_thread; registers++) {
            uint32_t threads =
                profile_largest_block(profile, &(struct profile_kernel){.registers = registers});
            assert_true(fits(profile, registers, threads));
            assert_false(fits(profile, registers, threads + 1));
        }
        for (uint32_t threads = 1; threads <= profile->max_threads; threads++) {
            uint32_t registers = profile_most_registers(profile, threads);
            assert_true(fits(profile, registers, threads));
            assert_true(registers == profile->registers_per_thread ||
                        !fits(profile, registers + 1, threads));
        }
    }
}

static int calculated(const struct profile *profile, const struct profile_kernel *kernel,
                      uint32_t threads, size_t dynamic) {
    cudaOccDeviceProp device = {
        .computeMajor = profile->capability / 10,
        .computeMinor = profile->capability % 10,
        .maxThreadsPerBlock = profile->max_threads,
        .maxThreadsPerMultiprocessor = profile->threads_per_multiprocessor,
        .regsPerBlock = profile->registers_per_block,
        .regsPerMultiprocessor = profile->registers_per_multiprocessor,
        .warpSize = 32,
        .sharedMemPerBlock = profile->shared_per_block,
        .sharedMemPerMultiprocessor = profile->shared_per_multiprocessor,
        .numSms = profile->multiprocessors,
        .sharedMemPerBlockOptin = profile->shared_per_block_opt_in,
        .reservedSharedMemPerBlock = profile->shared_reserved,
    };
    cudaOccFuncAttributes function = {
        .maxThreadsPerBlock = profile->max_threads,
        .numRegs = kernel->registers,
        .sharedSizeBytes = kernel->static_shared,
        .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
        .maxDynamicSharedSizeBytes = kernel->max_dynamic_shared,
    };
    cudaOccDeviceState preference = {.carveoutConfig =
                                         kernel->has_carve_out ? (int)kernel->carve_out : -1};
    cudaOccResult result;
    assert_int_equal(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &function,
                                                             &preference, threads, dynamic),
                     CUDA_OCC_SUCCESS);
    return result.activeBlocksPerMultiprocessor;
}

static void occupancy_agrees_with_the_calculator(void **state) {
    (void)state;
    for (size_t i = 0; i < profile_count(); i++) {
        const struct profile *profile = profile_at(i);
        for (uint32_t n = 0; profile->capability >= 30 && n < 20000; n++) {
            struct profile_kernel kernel = {
                .registers = 1 + n % 255,
                .static_shared = n * 37 % 9001,
                .has_carve_out = profile->capability >= 70 && n % 3 == 0,
                .carve_out = n % 101,
            };
            kernel.max_dynamic_shared = profile->shared_per_block_opt_in - kernel.static_shared;
            uint32_t threads = 1 + n * 131 % 1024, dynamic = n % 2 ? 0 : n * 7919 % 110000;
            assert_int_equal(profile_occupancy(profile, &kernel, threads, dynamic),
                             calculated(profile, &kernel, threads, dynamic));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_cards_pose_but_keep_their_limits),
        cmocka_unit_test(advice_is_the_most_that_fits),
        cmocka_unit_test(occupancy_agrees_with_the_calculator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
