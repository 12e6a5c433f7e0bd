/* The frameworks' caches of compiled kernels. Each keys its entries by target, so one for another
 * card is normal, as in a home folder that several machines share. */
#include "base/mapped_file.h"
#include "base/text.h"
#include "doctor/facts/cupy_entry.h"
#include "doctor/facts/tools.h"
#include "doctor/machine.h"
#include "report/paths.h"

#include <string.h>

enum { MOST_ENTRIES = 50000, PICKLE_START = 0x80, PICKLE_STOP = '.' };

struct cache_scan {
    struct machine *machine;
    enum cache_id id;
};

static void judge_image(struct arena *arena, struct framework_cache_entry *entry,
                        const uint8_t *bytes, size_t size) {
    struct image *image = image_open(bytes, size);
    /* CuPy also keeps IR, which is no image, under the same suffix. */
    bool is_ir = image->detail && strstr(image->detail, "LTO IR");
    if (image->problem != IMAGE_TOO_LARGE && !is_ir) {
        entry->problem = image->problem;
        entry->detail = arena_string(arena, image->detail);
    }
    if (image->kind == IMAGE_CUBIN && !image->problem)
        entry->toolkit_version = image_part_cubin(image->parts)->toolkit_version;
    image_free(image);
}

/* A pickle is not unpacked, since that would run whatever it says. */
static void judge_pickle(struct framework_cache_entry *entry, const uint8_t *bytes, size_t size) {
    if (size > 1 && bytes[0] == PICKLE_START && bytes[size - 1] == PICKLE_STOP)
        return;
    entry->problem = IMAGE_TRUNCATED;
    entry->detail = size ? "it is not a whole pickle" : "it is empty";
}

static void visit_entry(void *data, const char *path) {
    const struct cache_scan *scan = data;
    struct arena *arena = &scan->machine->arena;
    struct cache_facts *cache = &scan->machine->caches[scan->id];
    bool is_entry = scan->id == CACHE_NUMBA
                        ? string_ends_with(path, ".nbi") || string_ends_with(path, ".nbc")
                        : string_ends_with(path, ".cubin");
    struct mapped_file file;
    if (!is_entry || cache->entry_count == MOST_ENTRIES || !mapped_file_open(&file, path))
        return;
    cache->entry_count++;
    struct framework_cache_entry entry = {0};
    struct cursor content = {.at = file.bytes, .left = file.size};
    if (scan->id == CACHE_CUPY)
        content = cupy_entry_image(content);
    if (scan->id == CACHE_NUMBA)
        judge_pickle(&entry, file.bytes, file.size);
    else
        judge_image(arena, &entry, content.at, content.left);
    mapped_file_close(&file);

    unsigned driver_version = scan->machine->driver.cuda_version;
    if (!entry.problem && (!driver_version || entry.toolkit_version <= driver_version))
        return;
    entry.path = arena_string(arena, path);
    /* Triton's other files for the kernel would go on pointing at a deleted one. */
    entry.remove = scan->id == CACHE_TRITON ? path_folder(arena, path) : entry.path;
    VECTOR_PUSH(&cache->suspects, entry);
}

static const char *variable_or(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static void scan_cache(struct machine *machine, enum cache_id id, const char *framework,
                       const char *folder, unsigned depth) {
    machine->caches[id].framework = framework;
    folder_visit(folder, depth, visit_entry, &(struct cache_scan){machine, id});
}

void machine_gather_caches(struct machine *machine) {
    struct arena *arena = &machine->arena;
    const char *home = variable_or("HOME", "/nonexistent");
    const char *shared = variable_or("XDG_CACHE_HOME", path_join(arena, home, ".cache"));
    const char *triton = path_join(arena, variable_or("TRITON_HOME", home), ".triton/cache");
    scan_cache(
        machine, CACHE_PYCUDA, "PyCUDA",
        variable_or("PYCUDA_CACHE_DIR", path_join(arena, shared, "pycuda/compiler-cache-v1")), 0);
    scan_cache(machine, CACHE_CUPY, "CuPy",
               variable_or("CUPY_CACHE_DIR", path_join(arena, home, ".cupy/kernel_cache")), 0);
    scan_cache(machine, CACHE_TRITON, "Triton", variable_or("TRITON_CACHE_DIR", triton), 1);
    scan_cache(machine, CACHE_NUMBA, "Numba",
               variable_or("NUMBA_CACHE_DIR", path_join(arena, shared, "numba")), 1);
    /* By default Numba keeps a function's cache beside its source. */
    scan_cache(machine, CACHE_NUMBA, "Numba", "__pycache__", 0);
}
