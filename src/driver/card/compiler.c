#include "driver/card/compiler.h"

#include "base/cache.h"
#include "base/heap.h"
#include "base/settings.h"
#include "ledger/device.h"
#include "ledger/ledger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

static int driver_version(void) {
    int version = 0;
    BACKEND(cuDriverGetVersion)(&version);
    return version;
}

unsigned compiler_ptx_version(void) {
    static const struct {
        int driver;
        unsigned ptx;
    } versions[] = {{12000, 80}, {12010, 81}, {12020, 82}, {12030, 83}, {12040, 84},
                    {12050, 85}, {12060, 85}, {12070, 86}, {12080, 87}, {12090, 88}};
    int driver = driver_version();
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (versions[i].driver == driver)
            return versions[i].ptx;
    }
    return driver / 1000 == 13 ? 90 + (unsigned)driver % 1000 / 10 : 0;
}

/* An entry is an image and then its hash. */
static bool read_entry(int folder, const char *name, struct text *image) {
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    struct stat status;
    uint64_t hash;
    bool is_sound = false;
    if (!fstat(file, &status) && status.st_size > (off_t)sizeof hash &&
        status.st_size < CACHE_MOST_BYTES) {
        size_t size = (size_t)status.st_size - sizeof hash;
        void *bytes = heap_allocate(size);
        is_sound = read(file, bytes, size) == (ssize_t)size &&
                   read(file, &hash, sizeof hash) == sizeof hash &&
                   hash == XXH3_64bits(bytes, size);
        if (is_sound)
            text_add_bytes(image, bytes, size);
        futimens(file, NULL);
        free(bytes);
    }
    close(file);
    return is_sound;
}

static void store_entry(int folder, const char *name, const struct text *image) {
    uint64_t hash = XXH3_64bits(image->bytes, image->length);
    struct text entry = {0};
    text_add_bytes(&entry, image->bytes, image->length);
    text_add_bytes(&entry, &hash, sizeof hash);
    cache_store(folder, name, entry.bytes, entry.length);
    text_free(&entry);
}

static CUresult compile(const char *ptx, size_t length, struct text *compiled, struct text *log) {
    char errors[512] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {errors, (void *)(sizeof errors - 1)};
    CUlinkState state;
    CUresult result = BACKEND(cuLinkCreate_v2)(COUNT_OF(options), options, values, &state);
    if (result != CUDA_SUCCESS)
        return result;
    void *image = NULL;
    size_t size = 0;
    result = BACKEND(cuLinkAddData_v2)(state, CU_JIT_INPUT_PTX, (void *)ptx, length + 1, "checks",
                                       0, NULL, NULL);
    if (result == CUDA_SUCCESS)
        result = BACKEND(cuLinkComplete)(state, &image, &size);
    if (result == CUDA_SUCCESS)
        text_add_bytes(compiled, image, size);
    BACKEND(cuLinkDestroy)(state);
    text_add_bytes(log, errors, strcspn(errors, "\n"));
    return result;
}

CUresult compiler_compile(const char *ptx, size_t length, unsigned capability,
                          enum compile_effort effort, struct text *image, struct text *log) {
    /* Drivers that report one version may make different code. */
    const char *driver = settings_get()->driver ? settings_get()->driver : "";
    uint64_t target =
        XXH3_64bits_withSeed(driver, strlen(driver), (uint64_t)driver_version() << 32 | capability);
    XXH128_hash_t key = XXH3_128bits_withSeed(ptx, length, target);
    char name[48];
    snprintf(name, sizeof name, "%016" PRIx64 "%016" PRIx64 ".cubin", key.high64, key.low64);
    int folder = cache_open("kernels", NULL);
    CUresult result = CUDA_SUCCESS;
    if (folder < 0 || !read_entry(folder, name, image)) {
        result =
            effort == COMPILE_FROM_CACHE ? CUDA_ERROR_NOT_FOUND : compile(ptx, length, image, log);
        if (result == CUDA_SUCCESS && folder >= 0)
            store_entry(folder, name, image);
    }
    if (folder >= 0)
        close(folder);
    return result;
}

CUfunction compiler_load_own(const struct context *context, const char *ptx, const char *name) {
    struct text image = {0}, log = {0};
    CUmodule module;
    CUfunction function = NULL;
    if (!compiler_compile(ptx, strlen(ptx), device_profile(context->device)->reported_capability,
                          COMPILE_IF_NEEDED, &image, &log) &&
        !BACKEND(cuModuleLoadData)(&module, image.bytes))
        BACKEND(cuModuleGetFunction)(&function, module, name);
    text_free(&image);
    text_free(&log);
    return function;
}
