/* PTX that is known from elsewhere to stand for an image, as when a framework has compiled both. It
 * is found by the image's bytes, and lasts as long as the process. Thread-safe. */
#pragma once

#include "image/cubin.h"

/* Equal for the same image, with or without a terminator or padding at its end. */
uint64_t known_ptx_key(const void *bytes, size_t size);

struct known_ptx;

/* An empty list, which replaces the key's earlier one for later lookups. */
struct known_ptx *known_ptx_create(uint64_t key);
/* Copies the text, unless the list has it. */
void known_ptx_add(struct known_ptx *known, const char *text, size_t length);
/* Null if there is no list for these bytes. */
const struct known_ptx *known_ptx_find(const void *bytes, size_t size);
/* Both take null. The texts are to free(), or null if there are none. */
bool known_ptx_has_texts(const struct known_ptx *known);
struct ptx_texts *known_ptx_texts(const struct known_ptx *known);
