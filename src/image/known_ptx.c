#include "image/known_ptx.h"

#include "base/heap.h"
#include "base/map.h"
#include "base/vector.h"
#include "host/lock.h"

#include <string.h>

struct known_ptx {
    void *owner;
    VECTOR(const char *) texts;
    VECTOR(size_t) lengths;
};

static struct arena memory;
static struct map lists; /* By key. */
static _Thread_local uint64_t own_key;
static _Thread_local const struct known_ptx *own_list;

static uint64_t key_of(const void *bytes, size_t size) {
    while (size && !((const uint8_t *)bytes)[size - 1])
        size--;
    return hash_bytes(bytes, size, 0);
}

struct known_ptx *known_ptx_create(void *owner) {
    LOCKED(LOCK_KNOWN_PTX);
    struct known_ptx *known = ARENA_NEW(&memory, struct known_ptx);
    known->owner = owner;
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

void known_ptx_publish(const struct known_ptx *known, const void *bytes, size_t size,
                       bool replaces) {
    uint64_t key = key_of(bytes, size);
    LOCKED(LOCK_KNOWN_PTX);
    if (!replaces && map_get(&lists, key))
        return;
    map_put(&lists, key, (void *)known);
    own_key = key;
    own_list = known;
}

const struct known_ptx *known_ptx_find(const void *bytes, size_t size) {
    uint64_t key = key_of(bytes, size);
    LOCKED(LOCK_KNOWN_PTX);
    return own_list && own_key == key ? own_list : map_get(&lists, key);
}

void *known_ptx_owner(const struct known_ptx *known) {
    return known ? known->owner : NULL;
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
