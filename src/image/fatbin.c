/* A fatbin is a header, then entries that each have a header and content:
 *
 *   50 ed 55 ba  01 00  10 00  a8 05 00 00 00 00 00 00   magic, version, header size, the rest
 *   01 00  01 01  50 00 00 00  58 05 00 00 00 00 00 00   PTX, header size, padded size
 *   52 05 00 00  40 00 00 00   00 00  09 00  5a 00 00 00   packed size, version 9.0, sm_90
 *   ... flags at +40, and the unpacked size at +56
 *
 * `nvcc --concat` packs several parts as one entry of kind 0x100. Its header goes on with
 *
 *   02 00 00 00  a8 00 00 00   the number of parts, and the size of their table
 *   01 00  01 01  00 00 00 00  60 01 00 00 00 00 00 00   PTX, offset and size once unpacked
 *
 * and so on as in an entry's header. Each is followed by names and options of its own.
 */
#include "image/fatbin.h"

#include "base/vector.h"
#include "image/cursor.h"

#include <lz4.h>
#include <zstd.h>

enum {
    ENTRY_PTX = 1,
    ENTRY_CUBIN = 2,
    ENTRY_LTO_IR = 8,
    ENTRY_GROUP = 0x100,
    ENTRY_HEADER_SIZE = 64,
    HEADER_ALIGNMENT = 8,

    FLAG_64_BIT = 0x1,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_ONE_ARCHITECTURE = 0x100000,
    FLAG_ONE_FAMILY = 0x200000,
};

static uint64_t field(const uint8_t *bytes, size_t offset, size_t size) {
    return cursor_integer(&(struct cursor){.at = bytes + offset, .left = size}, size);
}

uint64_t fatbin_size(const uint8_t *header) {
    uint64_t rest = field(header, 8, 8);
    return rest > INT64_MAX ? rest : field(header, 6, 2) + rest;
}

struct part_list {
    VECTOR(struct image_part) parts;
};

static struct image_part describe_part(const uint8_t *header, struct cursor content) {
    uint64_t kind = field(header, 0, 2), flags = field(header, 40, 8);
    struct image_part part = {
        .kind = kind == ENTRY_PTX      ? IMAGE_PTX
                : kind == ENTRY_CUBIN  ? IMAGE_CUBIN
                : kind == ENTRY_LTO_IR ? IMAGE_LTO_IR
                                       : IMAGE_UNKNOWN,
        .target = {field(header, 28, 4), flags & FLAG_ONE_ARCHITECTURE ? 'a'
                                         : flags & FLAG_ONE_FAMILY     ? 'f'
                                                                       : 0},
        .ptx_version = kind == ENTRY_PTX ? field(header, 26, 2) * 10 + field(header, 24, 2) : 0,
        .is_32_bit = !(flags & FLAG_64_BIT),
        .packing = flags & FLAG_ZSTD  ? IMAGE_ZSTD
                   : flags & FLAG_LZ4 ? IMAGE_LZ4
                                      : IMAGE_PLAIN,
        .stored = content.at,
        .stored_size = content.left,
        .full_size = content.left,
    };
    if (part.packing != IMAGE_PLAIN) {
        part.stored_size = field(header, 16, 4);
        part.full_size = field(header, 56, 8);
    }
    return part;
}

/* A header's length is not given, so the next is known by its version and by where its part lies.
 */
static bool read_group(const uint8_t *header, const struct image_part *group,
                       struct part_list *list) {
    size_t end = field(header, 4, 4), at = ENTRY_HEADER_SIZE + HEADER_ALIGNMENT, used = 0;
    if (end < at || group->packing == IMAGE_PLAIN)
        return false;
    size_t left = field(header, ENTRY_HEADER_SIZE, 4);
    for (; left && at + ENTRY_HEADER_SIZE <= end; at += HEADER_ALIGNMENT) {
        size_t offset = field(header, at + 4, 4), size = field(header, at + 8, 8);
        if (field(header, at + 2, 2) != field(header, 2, 2) || offset < used ||
            offset > group->full_size || size > group->full_size - offset)
            continue;
        struct image_part part = describe_part(header + at, (struct cursor){0});
        part.packing = group->packing;
        part.stored = group->stored;
        part.stored_size = group->stored_size;
        part.full_size = size;
        part.group_offset = offset;
        part.group_size = group->full_size;
        if (part.kind != IMAGE_UNKNOWN)
            VECTOR_PUSH(&list->parts, part);
        used = offset + size;
        at += ENTRY_HEADER_SIZE - HEADER_ALIGNMENT;
        left--;
    }
    return !left;
}

static bool read_entry(struct image *image, struct cursor *entries, struct part_list *list) {
    if (entries->left < ENTRY_HEADER_SIZE || field(entries->at, 4, 4) < ENTRY_HEADER_SIZE)
        return false;
    const uint8_t *header = entries->at;
    cursor_take(entries, field(header, 4, 4));
    struct cursor content = cursor_take(entries, field(header, 8, 8));
    struct image_part part = describe_part(header, content);
    if (!field(header, 0, 2) || entries->overrun || part.stored_size > content.left)
        return false;
    if (part.full_size > IMAGE_SIZE_LIMIT)
        image_reject(image, IMAGE_TOO_LARGE, "one of its parts unpacks to %zu bytes",
                     part.full_size);
    if (field(header, 0, 2) == ENTRY_GROUP)
        return read_group(header, &part, list);
    if (part.kind != IMAGE_UNKNOWN)
        VECTOR_PUSH(&list->parts, part);
    return true;
}

void fatbin_read_parts(struct image *image) {
    struct cursor entries = {.at = image->bytes, .left = image->size};
    if (image->size < FATBIN_HEADER_SIZE || field(image->bytes, 6, 2) < FATBIN_HEADER_SIZE) {
        image_reject(image, IMAGE_DAMAGED, "its fatbin header is malformed");
        return;
    }
    cursor_take(&entries, field(image->bytes, 6, 2));
    struct part_list list = {0};
    while (entries.left) {
        size_t offset = image->size - entries.left;
        if (!read_entry(image, &entries, &list)) {
            image_reject(image, IMAGE_DAMAGED, "the fatbin's entry at byte %zu is malformed",
                         offset);
            break;
        }
    }
    size_t count = list.parts.count, narrow_count = 0;
    for (size_t i = 0; i < count; i++)
        narrow_count += list.parts.items[i].is_32_bit;
    if (count && narrow_count == count && !image->problem)
        image_reject(image, IMAGE_32_BIT, "every part of the fatbin is marked as 32-bit");
    if (count)
        image->parts = arena_copy(&image->arena, list.parts.items, count * sizeof *image->parts);
    image->part_count = count;
    VECTOR_FREE(&list.parts);
}

uint8_t *fatbin_unpack(const struct image_part *part) {
    size_t size = part->group_size ? part->group_size : part->full_size;
    /* Plain calloc: the input decides this size, so a refusal is no reason to stop. */
    uint8_t *bytes = size < IMAGE_SIZE_LIMIT ? calloc(size + 1, 1) : NULL;
    if (!bytes)
        return NULL;
    bool is_whole = true;
    if (part->packing == IMAGE_ZSTD)
        is_whole = ZSTD_decompress(bytes, size, part->stored, part->stored_size) == size;
    else if (part->packing == IMAGE_LZ4)
        is_whole = part->stored_size < IMAGE_SIZE_LIMIT &&
                   LZ4_decompress_safe((const char *)part->stored, (char *)bytes,
                                       (int)part->stored_size, (int)size) == (int)size;
    else if (size)
        memcpy(bytes, part->stored, size);
    if (!is_whole) {
        free(bytes);
        return NULL;
    }
    if (part->group_offset)
        memmove(bytes, bytes + part->group_offset, part->full_size);
    bytes[part->full_size] = 0;
    return bytes;
}

size_t fatbin_find(const char **bytes, const char *end) {
    for (const char *at = *bytes; (at = memmem(at, end - at, FATBIN_MAGIC, strlen(FATBIN_MAGIC)));
         at++) {
        size_t size = end - at < FATBIN_HEADER_SIZE ? 0 : fatbin_size((const uint8_t *)at);
        if (size > FATBIN_HEADER_SIZE && size <= (size_t)(end - at)) {
            *bytes = at;
            return size;
        }
    }
    return 0;
}
