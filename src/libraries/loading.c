/* The start-up code that the C library puts in every object calls __gmon_start__, if some library
 * defines it, just before the object's constructors. Defining it gives the moment without wrapping
 * dlopen, whose search depends on its caller. All of this runs under the loader's lock, and maybe
 * before there is an environment to read the settings from. */
#include "libraries/loading.h"

#include "base/heap.h"
#include "base/text.h"
#include "host/library_exports.h"
#include "libraries/entry.h"
#include "libraries/numbers.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#pragma weak cuwhy_runtime_object_starts

#define LIBRARY(name) extern const struct library name;
#include "libraries/libraries.def"
#undef LIBRARY

static const struct library *const libraries[] = {
#define LIBRARY(name) &(name),
#include "libraries/libraries.def"
#undef LIBRARY
};

/* One file of a library, which may be loaded again. */
struct library_copy {
    const struct library *library;
    struct name_map rows;    /* Entries to copy, by symbol. */
    struct name_map entries; /* By symbol. */
    struct name_map originals;
    struct arena arena;
};

static void add_row(const char *symbol, const struct library_row *row, char letter, void *data) {
    struct library_copy *copy = data;
    struct library_entry entry = {.row = row, .type = numbers_type_of_letter(letter)};
    name_map_put(&copy->rows, arena_string(&copy->arena, symbol), strlen(symbol),
                 arena_copy(&copy->arena, &entry, sizeof entry));
}

static struct name_map copies; /* By path. */

static struct library_copy *copy_of(const struct library *library, const char *path) {
    struct library_copy *copy = name_map_get(&copies, path, strlen(path));
    if (!copy) {
        copy = HEAP_NEW(struct library_copy);
        copy->library = library;
        library_visit_rows(library, add_row, copy);
        name_map_put(&copies, heap_string(path), strlen(path), copy);
    }
    return copy;
}

static const char *usual_name(struct arena *arena, const char *symbol) {
    const char *version = strstr(symbol, "_v2");
    return version ? arena_format(arena, "%.*s%s", (int)(version - symbol), symbol, version + 3)
                   : arena_string(arena, symbol);
}

static struct library_entry *make_entry(struct library_copy *copy, const char *symbol,
                                        const char *plain) {
    const struct library *library = copy->library;
    bool is_wide = library->has_wide_forms && string_ends_with(symbol, "_64");
    const struct library_entry *model =
        name_map_get(&copy->rows, plain, strlen(plain) - (is_wide ? strlen("_64") : 0));
    if (!model && (library->needs_no_card || !string_starts_with(symbol, "cu")))
        return NULL;
    struct library_entry *entry = ARENA_NEW(&copy->arena, struct library_entry);
    *entry = (struct library_entry){.library = library,
                                    .row = model ? model->row : NULL,
                                    .name = usual_name(&copy->arena, plain),
                                    .type = model ? model->type : NULL,
                                    .is_wide = is_wide,
                                    .originals = &copy->originals,
                                    .relay = relay_to_handler(library_dispatch, entry)};
    name_map_put(&copy->entries, arena_string(&copy->arena, symbol), strlen(symbol), entry);
    return entry;
}

/* nvJitLink's header calls nvJitLinkCreate by a name such as __nvJitLinkCreate_13_0. */
static const char *plain_symbol(struct arena *arena, const char *symbol) {
    return string_starts_with(symbol, "__nvJitLink")
               ? arena_substring(arena, symbol + 2, strcspn(symbol + 2, "_"))
               : arena_string(arena, symbol);
}

void *library_original(const struct library_call *call, const char *symbol) {
    return name_map_get(call->entry->originals, symbol, strlen(symbol));
}

void *library_original_in(const char *file, const char *symbol) {
    void *handle = dlopen(file, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    const struct link_map *object;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, (void *)&object))
        return NULL;
    const struct library_copy *copy = name_map_get(&copies, object->l_name, strlen(object->l_name));
    return copy ? name_map_get(&copy->originals, symbol, strlen(symbol)) : NULL;
}

static void *choose(const char *symbol, void *original, void *data) {
    struct library_copy *copy = data;
    const char *plain = plain_symbol(&copy->arena, symbol);
    name_map_put(&copy->originals, plain, strlen(plain), original);
    struct library_entry *entry = name_map_get(&copy->entries, symbol, strlen(symbol));
    if (!entry && !(entry = make_entry(copy, symbol, plain)))
        return NULL;
    entry->original = original;
    return entry->relay;
}

/* A wheel's copy may have a hash in its name, as in libcublas-3b81d170.so.12. */
static const struct library *library_at(const char *path) {
    const char *name = basename(path);
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        size_t length = strlen(libraries[i]->file);
        if (!strncmp(name, libraries[i]->file, length) &&
            (name[length] == '.' || (name[length] == '-' && !strstr(name, "-builtins"))))
            return libraries[i];
    }
    return NULL;
}

/* New objects come last in the loader's list. Once one has been unloaded, all are looked at again.
 */
static int replace_if_new(struct dl_phdr_info *object, __attribute__((unused)) size_t size,
                          void *data) {
    static size_t done_count;
    static unsigned long long loads, unloads;
    size_t *index = data;
    if (!*index && object->dlpi_adds == loads)
        return 1;
    if (object->dlpi_subs != unloads)
        done_count = 0;
    loads = object->dlpi_adds;
    unloads = object->dlpi_subs;
    if ((*index)++ != done_count)
        return 0;
    done_count++;
    const struct library *library = library_at(object->dlpi_name);
    if (library)
        library_exports_replace(object, choose, copy_of(library, object->dlpi_name));
    return 0;
}

/* An executable that was built for gprof has a __gmon_start__ of its own. */
__attribute__((constructor)) static void replace_new_libraries(void) {
    int saved_errno = errno;
    dl_iterate_phdr(replace_if_new, &(size_t){0});
    errno = saved_errno;
}

static void (*notice_object)(uintptr_t inside) = cuwhy_runtime_object_starts;

void cuwhy_on_object_start(void (*notice)(uintptr_t inside)) {
    notice_object = notice;
}

CUWHY_EXPORT void __gmon_start__(void);

void __gmon_start__(void) {
    replace_new_libraries();
    if (notice_object)
        notice_object((uintptr_t)__builtin_return_address(0));
}

struct call_listing {
    const struct library *library;
    cuwhy_call_visitor *visit;
};

static void list_row(const char *symbol, const struct library_row *row, char letter, void *data) {
    (void)letter;
    const struct call_listing *listing = data;
    if (!(row->flags & LIBRARY_UNCOVERED))
        listing->visit(listing->library->name, symbol, row->name, row->signature);
}

void cuwhy_list_library_calls(cuwhy_call_visitor *visit) {
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        library_visit_rows(libraries[i], list_row, &(struct call_listing){libraries[i], visit});
}
