/* PTX that is known from elsewhere to stand for an image, as when a framework has compiled both. It
 * is found by the image's bytes, and lasts as long as the process. Thread-safe. */
#pragma once

#include "image/cubin.h"

struct known_ptx;

/* An empty list, which no lookup finds until it is published. `owner` is the caller's to choose. */
struct known_ptx *known_ptx_create(void *owner);
/* Copies the text, unless the list has it. */
void known_ptx_add(struct known_ptx *known, const char *text, size_t length);
/* Has later lookups of these bytes find the list, unless they have one and `replaces` is false. A
 * terminator or padding at their end makes no difference. */
void known_ptx_publish(const struct known_ptx *known, const void *bytes, size_t size,
                       bool replaces);
/* Null if there is no list for these bytes. What this thread published last comes first, since
 * another may have published the same bytes from another source in the meantime. */
const struct known_ptx *known_ptx_find(const void *bytes, size_t size);
/* Takes null. */
void *known_ptx_owner(const struct known_ptx *known);
/* Both take null. The texts are to free(), or null if there are none. */
bool known_ptx_has_texts(const struct known_ptx *known);
struct ptx_texts *known_ptx_texts(const struct known_ptx *known);
