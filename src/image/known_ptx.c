#include "image/known_ptx.h"

#include "base/heap.h"
#include "base/map.h"
#include "base/vector.h"
#include "host/lock.h"

#include <string.h>

struct known_ptx {
    VECTOR(const char *) texts;
    VECTOR(size_t) lengths;
};

static struct arena memory;
static struct map lists; /* By key. */

uint64_t known_ptx_key(const void *bytes, size_t size) {
    while (size && !((const uint8_t *)bytes)[size - 1])
        size--;
    return hash_bytes(bytes, size, 0);
}

struct known_ptx *known_ptx_create(uint64_t key) {
    LOCKED(LOCK_KNOWN_PTX);
    struct known_ptx *known = ARENA_NEW(&memory, struct known_ptx);
    map_put(&lists, key, known);
    return known;
}

void known_ptx_add(struct known_ptx *known, const char *text, size_t length) {
    length = strnlen(text, length);
    LOCKED(LOCK_KNOWN_PTX);
    for (size_t i = 0; i < known->texts.count; i++)
        if (known->lengths.items[i] == length && !memcmp(known->texts.items[i], text, length))
            return;
    VECTOR_PUSH(&known->texts, arena_substring(&memory, text, length));
    VECTOR_PUSH(&known->lengths, length);
}

const struct known_ptx *known_ptx_find(const void *bytes, size_t size) {
    uint64_t key = known_ptx_key(bytes, size);
    LOCKED(LOCK_KNOWN_PTX);
    return map_get(&lists, key);
}

bool known_ptx_has_texts(const struct known_ptx *known) {
    LOCKED(LOCK_KNOWN_PTX);
    return known && known->texts.count;
}

struct ptx_texts *known_ptx_texts(const struct known_ptx *known) {
    LOCKED(LOCK_KNOWN_PTX);
    if (!known || !known->texts.count)
        return NULL;
    return ptx_texts_copy(known->texts.items, known->lengths.items, known->texts.count);
}
