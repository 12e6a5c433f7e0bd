#include "driver/card/compiler.h"

#include "base/heap.h"
#include "base/settings.h"
#include "base/vector.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* Beyond this, the entries that were used longest ago go. */
#define MOST_CACHED_BYTES ((off_t)256 << 20)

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

/* Code is loaded from it, so it must be the user's own. -1 if there is none. */
static int open_cache(void) {
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    struct text path = {0};
    if (base && *base == '/')
        text_format(&path, "%s/cuwhy/kernels/", base);
    else if (home && *home == '/')
        text_format(&path, "%s/.cache/cuwhy/kernels/", home);
    for (size_t i = 1; i < path.length; i++) {
        if (path.bytes[i] == '/') {
            path.bytes[i] = 0;
            mkdir(path.bytes, 0700);
            path.bytes[i] = '/';
        }
    }
    int folder = open(text_string(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    text_free(&path);
    struct stat status;
    if (folder >= 0 && (fstat(folder, &status) || status.st_uid != geteuid())) {
        close(folder);
        return -1;
    }
    return folder;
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
        status.st_size < MOST_CACHED_BYTES) {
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

struct cached_kernel {
    char *name;
    off_t size;
    time_t used;
};

static int newest_first(const void *left, const void *right) {
    const struct cached_kernel *a = left, *b = right;
    return (a->used < b->used) - (a->used > b->used);
}

static void trim(int folder) {
    int copy = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = copy < 0 ? NULL : fdopendir(copy);
    if (!listing)
        return;
    VECTOR(struct cached_kernel) entries = {0};
    for (const struct dirent *item; (item = readdir(listing));) {
        struct stat status;
        if (strstr(item->d_name, ".cubin") && !fstatat(folder, item->d_name, &status, 0))
            VECTOR_PUSH(&entries, (struct cached_kernel){heap_string(item->d_name), status.st_size,
                                                         status.st_mtime});
    }
    closedir(listing);
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, newest_first);
    off_t total = 0;
    for (size_t i = 0; i < entries.count; i++) {
        total += entries.items[i].size;
        if (total > MOST_CACHED_BYTES)
            unlinkat(folder, entries.items[i].name, 0);
        free(entries.items[i].name);
    }
    VECTOR_FREE(&entries);
}

static void store_entry(int folder, const char *name, const void *image, size_t size) {
    char temporary[96];
    snprintf(temporary, sizeof temporary, "%s.%d", name, gettid());
    int file = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return;
    uint64_t hash = XXH3_64bits(image, size);
    bool written =
        write(file, image, size) == (ssize_t)size && write(file, &hash, sizeof hash) == sizeof hash;
    if (close(file) || !written || renameat(folder, temporary, folder, name))
        unlinkat(folder, temporary, 0);
    /* Reading the whole folder is slow, so one entry in sixteen does it. */
    if (name[0] == '0')
        trim(folder);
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

CUresult compiler_compile(const char *ptx, size_t length, unsigned capability, struct text *image,
                          struct text *log) {
    /* Drivers that report one version may make different code. */
    const char *driver = settings_get()->driver ? settings_get()->driver : "";
    uint64_t target =
        XXH3_64bits_withSeed(driver, strlen(driver), (uint64_t)driver_version() << 32 | capability);
    XXH128_hash_t key = XXH3_128bits_withSeed(ptx, length, target);
    char name[48];
    snprintf(name, sizeof name, "%016" PRIx64 "%016" PRIx64 ".cubin", key.high64, key.low64);
    int folder = open_cache();
    CUresult result = CUDA_SUCCESS;
    if (folder < 0 || !read_entry(folder, name, image)) {
        result = compile(ptx, length, image, log);
        if (result == CUDA_SUCCESS && folder >= 0)
            store_entry(folder, name, image->bytes, image->length);
    }
    if (folder >= 0)
        close(folder);
    return result;
}
