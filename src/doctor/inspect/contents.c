#include "doctor/inspect/contents.h"

#include "base/numbers.h"
#include "base/text.h"
#include "doctor/facts/cupy_entry.h"
#include "doctor/facts/tools.h"
#include "image/fatbin.h"

#include <ar.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_DEPTH = 32 };

static bool starts_with(const uint8_t *bytes, size_t size, const char *magic) {
    return size >= strlen(magic) && memcmp(bytes, magic, strlen(magic)) == 0;
}

/* A section holds the fatbins of its objects end to end, with padding between. */
static void add_fatbins(struct code_file *file, const uint8_t *bytes, size_t size,
                        struct code_unit unit) {
    const uint8_t *end = bytes + size;
    while (bytes < end &&
           (bytes = memmem(bytes, end - bytes, FATBIN_MAGIC, strlen(FATBIN_MAGIC)))) {
        unit.image = image_open(bytes, end - bytes);
        VECTOR_PUSH(&file->units, unit);
        if (unit.image->problem == IMAGE_TRUNCATED)
            return;
        bytes += max_u64(unit.image->size, 1);
    }
}

static void add_object(struct code_file *file, const struct elf_file *object, const char *member) {
    struct elf_section linked, relocatable;
    elf_find_section(object, ".nv_fatbin", &linked);
    elf_find_section(object, "__nv_relfatbin", &relocatable);
    if (linked.size)
        add_fatbins(file, linked.bytes, linked.size, (struct code_unit){.member = member});
    if (relocatable.size)
        add_fatbins(file, relocatable.bytes, relocatable.size,
                    (struct code_unit){.member = member, .is_link_input = linked.size != 0});
}

/* "name/" in the header, or "/123" for an offset in the table of long names. */
static const char *member_name(struct arena *arena, const struct ar_hdr *header, const char *table,
                               size_t table_size) {
    const char *name = arena_substring(arena, header->ar_name, sizeof header->ar_name);
    size_t offset = *name == '/' ? strtoul(name + 1, NULL, 10) : SIZE_MAX;
    if (offset < table_size)
        name = arena_substring(arena, table + offset, min_u64(table_size - offset, 256));
    return arena_substring(arena, name, strcspn(name, "/\n"));
}

static void add_archive(struct arena *arena, struct code_file *file) {
    const char *table = NULL;
    size_t table_size = 0;
    for (size_t at = SARMAG; at + sizeof(struct ar_hdr) <= file->mapped.size;) {
        const struct ar_hdr *header = (const struct ar_hdr *)(file->mapped.bytes + at);
        at += sizeof *header;
        size_t size =
            strtoul(arena_substring(arena, header->ar_size, sizeof header->ar_size), NULL, 10);
        size = min_u64(size, file->mapped.size - at);
        struct elf_file object;
        if (memcmp(header->ar_name, "//", 2) == 0) {
            table = (const char *)file->mapped.bytes + at;
            table_size = size;
        } else if (elf_open(&object, file->mapped.bytes + at, size)) {
            add_object(file, &object, member_name(arena, header, table, table_size));
        }
        at += size + size % 2;
    }
}

static const char *object_format(const struct elf_file *object) {
    struct elf_section interpreter;
    if (object->header.e_type == ET_REL)
        return "object";
    return object->header.e_type == ET_EXEC || elf_find_section(object, ".interp", &interpreter)
               ? "executable"
               : "shared library";
}

static void read_file(struct arena *arena, struct code_file *file) {
    static const char *const formats[] = {[IMAGE_UNKNOWN] = "unknown format",
                                          [IMAGE_PTX] = "PTX",
                                          [IMAGE_CUBIN] = "cubin",
                                          [IMAGE_FATBIN] = "fatbin"};
    const uint8_t *bytes = file->mapped.bytes;
    size_t size = file->mapped.size;
    struct elf_file object;
    if (elf_open(&object, bytes, size) && object.header.e_machine != EM_CUDA) {
        file->format = object_format(&object);
        add_object(file, &object, NULL);
    } else if (starts_with(bytes, size, ARMAG)) {
        file->format = "archive";
        add_archive(arena, file);
    } else if (starts_with(bytes, size, FATBIN_MAGIC)) {
        file->format = formats[IMAGE_FATBIN];
        add_fatbins(file, bytes, size, (struct code_unit){0});
    } else {
        struct cursor content = cupy_entry_image((struct cursor){.at = bytes, .left = size});
        struct image *image = image_open(content.at, content.left);
        file->format = formats[image->kind];
        VECTOR_PUSH(&file->units, (struct code_unit){.image = image});
    }
}

static void close_file(struct code_file *file) {
    for (size_t i = 0; i < file->units.count; i++)
        image_free(file->units.items[i].image);
    VECTOR_FREE(&file->units);
    mapped_file_close(&file->mapped);
}

static bool add_file(struct contents *contents, const char *path) {
    struct code_file file = {.path = arena_string(&contents->arena, path)};
    if (!mapped_file_open(&file.mapped, path))
        return false;
    read_file(&contents->arena, &file);
    VECTOR_PUSH(&contents->files, file);
    return true;
}

static void add_if_code(void *data, const char *path) {
    struct contents *contents = data;
    /* A library is usually there under several names. */
    struct stat status;
    uint64_t identity = stat(path, &status) == 0 ? hash_integer(status.st_dev) ^ status.st_ino : 0;
    if (map_get(&contents->seen, identity) || !add_file(contents, path))
        return;
    map_put(&contents->seen, identity, contents);
    struct code_file *file = &VECTOR_LAST(&contents->files);
    bool claims_code = string_ends_with(path, ".cubin") || string_ends_with(path, ".fatbin") ||
                       string_ends_with(path, ".ptx");
    if (!file->units.count || (file->units.items[0].image->kind == IMAGE_UNKNOWN && !claims_code)) {
        close_file(file);
        contents->files.count--;
    }
}

bool contents_add(struct contents *contents, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return false;
    if (!S_ISDIR(status.st_mode))
        return add_file(contents, path);
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    folder_visit(arena_substring(&contents->arena, path, length), MOST_DEPTH, add_if_code,
                 contents);
    return true;
}

void contents_free(struct contents *contents) {
    for (size_t i = 0; i < contents->files.count; i++)
        close_file(&contents->files.items[i]);
    VECTOR_FREE(&contents->files);
    map_free(&contents->seen);
    arena_free(&contents->arena);
}
