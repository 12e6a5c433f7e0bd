#include "image/image.h"

#include "base/heap.h"
#include "image/fatbin.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

void image_own(struct image *image) {
    for (size_t i = 0; i < image->inputs.count; i++)
        image_own(image->inputs.items[i]);
    if (!image->size)
        return;
    const uint8_t *copy = arena_copy(&image->arena, image->bytes, image->size);
    for (size_t i = 0; i < image->part_count; i++) {
        struct image_part *part = &image->parts[i];
        if (!part->unpacked)
            image_part_release(part);
        part->stored = copy + (part->stored - image->bytes);
    }
    image->bytes = copy;
}

struct image *image_view(const struct image *image) {
    struct image *view = HEAP_NEW(struct image);
    *view = (struct image){.kind = image->kind, .bytes = image->bytes, .size = image->size};
    view->parts = ARENA_ARRAY(&view->arena, struct image_part, image->part_count);
    for (; view->part_count < image->part_count; view->part_count++)
        memcpy(&view->parts[view->part_count], &image->parts[view->part_count],
               offsetof(struct image_part, unpacked));
    for (size_t i = 0; i < image->inputs.count; i++)
        VECTOR_PUSH(&view->inputs, image_view(image->inputs.items[i]));
    return view;
}

void image_free(struct image *image) {
    if (!image)
        return;
    for (size_t i = 0; i < image->part_count; i++)
        image_part_release(&image->parts[i]);
    for (size_t i = 0; i < image->inputs.count; i++)
        image_free(image->inputs.items[i]);
    VECTOR_FREE(&image->inputs);
    arena_free(&image->arena);
    free(image);
}

const void *image_part_bytes(struct image_part *part, size_t *size) {
    *size = part->full_size;
    if (part->packing == IMAGE_PLAIN && part->kind != IMAGE_PTX)
        return part->stored;
    if (!part->unpacked) {
        uint8_t *unpacked = fatbin_unpack(part), *none = NULL;
        if (!atomic_compare_exchange_strong(&part->unpacked, &none, unpacked))
            free(unpacked);
    }
    if (!part->unpacked)
        *size = 0;
    else if (part->kind == IMAGE_PTX)
        *size = strlen((const char *)part->unpacked);
    return part->unpacked;
}

const struct cubin *image_part_cubin(struct image_part *part) {
    if (part->kind == IMAGE_CUBIN && !part->cubin) {
        size_t size;
        const void *bytes = image_part_bytes(part, &size);
        struct cubin *cubin = cubin_read(bytes, size), *none = NULL;
        if (!atomic_compare_exchange_strong(&part->cubin, &none, cubin))
            cubin_free(cubin);
    }
    return part->cubin;
}

void image_part_release(struct image_part *part) {
    cubin_free(part->cubin);
    free(part->unpacked);
    part->cubin = NULL;
    part->unpacked = NULL;
}

static unsigned rank(const struct image_part *part) {
    return part->target.sm * 2 + (part->target.suffix != 0);
}

static struct image_part *best_fit(struct image *image, enum image_kind kind, unsigned sm) {
    struct image_part *best = NULL;
    for (size_t i = 0; i < image->part_count; i++) {
        struct image_part *part = &image->parts[i];
        bool fits = (kind == IMAGE_PTX ? target_ptx_fits : target_cubin_fits)(part->target, sm);
        if (part->kind == kind && fits && !part->is_32_bit && (!best || rank(part) > rank(best)))
            best = part;
    }
    return best;
}

/* NVIDIA's library for launches from a kernel has PTX only for the newest card. */
static bool is_device_runtime(struct image *input, unsigned sm) {
    struct image_part *part = best_fit(input, IMAGE_CUBIN, sm);
    const struct cubin *cubin = part ? image_part_cubin(part) : NULL;
    for (uint32_t i = 0; cubin && i < cubin->kernel_count; i++)
        if (strstr(cubin->kernels[i].name, "memset_3d_device"))
            return true;
    return false;
}

/* The first input's PTX, if every input but that has some that fits. */
static struct image_part *linkable_ptx(struct image *image, unsigned sm) {
    struct image_part *ptx = NULL;
    for (size_t i = image->inputs.count; i-- > 0;) {
        struct image_part *own = best_fit(image->inputs.items[i], IMAGE_PTX, sm);
        if (!own && !is_device_runtime(image->inputs.items[i], sm))
            return NULL;
        ptx = own ? own : ptx;
    }
    return ptx;
}

struct image_part *image_choose(struct image *image, unsigned sm) {
    struct image_part *cubin = best_fit(image, IMAGE_CUBIN, sm);
    struct image_part *part = cubin ? cubin : best_fit(image, IMAGE_PTX, sm);
    return part ? part : linkable_ptx(image, sm);
}

static struct image_part *oldest_ptx(struct image *image) {
    struct image_part *oldest = NULL;
    for (size_t i = 0; i < image->part_count; i++) {
        struct image_part *part = &image->parts[i];
        if (part->kind == IMAGE_PTX && !part->is_32_bit && (!oldest || rank(part) < rank(oldest)))
            oldest = part;
    }
    return oldest;
}

static struct ptx_texts *ptx_of(struct image_part *part) {
    if (!part)
        return NULL;
    if (part->kind == IMAGE_CUBIN) {
        const struct cubin *cubin = image_part_cubin(part);
        return cubin ? cubin_extract_ptx(cubin) : NULL;
    }
    size_t length;
    const char *text = image_part_bytes(part, &length);
    return text ? ptx_texts_copy(&text, &length, 1) : NULL;
}

static struct ptx_texts *ptx_of_inputs(struct image *image, unsigned sm) {
    size_t count = image->inputs.count, found = 0;
    const char **texts = HEAP_ARRAY(const char *, count);
    size_t *lengths = HEAP_ARRAY(size_t, count);
    bool is_whole = true;
    for (size_t i = 0; i < count && is_whole; i++) {
        struct image_part *part = best_fit(image->inputs.items[i], IMAGE_PTX, sm);
        if (part) {
            texts[found] = image_part_bytes(part, &lengths[found]);
            is_whole = texts[found++] != NULL;
        }
    }
    struct ptx_texts *result = is_whole ? ptx_texts_copy(texts, lengths, found) : NULL;
    free(texts);
    free(lengths);
    return result;
}

/* Whether the cubin was built from PTX for another target, so that its code may differ. */
static bool is_other_build(struct image_part *cubin, struct image_target ptx) {
    const struct cubin *read = cubin ? image_part_cubin(cubin) : NULL;
    /* A cubin does not say that it is for a family, unless a fatbin holds it. */
    bool may_be_family = read && !cubin->target.suffix && ptx.suffix == 'f';
    return read && ((cubin->target.suffix != ptx.suffix && !may_be_family) ||
                    (read->virtual_sm && read->virtual_sm != ptx.sm));
}

bool image_runs_other_build(struct image *image, unsigned sm, struct image_target ptx) {
    return is_other_build(best_fit(image, IMAGE_CUBIN, sm), ptx);
}

struct ptx_texts *image_find_ptx(struct image *image, unsigned sm) {
    struct image_part *cubin = best_fit(image, IMAGE_CUBIN, sm);
    struct image_part *ptx = best_fit(image, IMAGE_PTX, sm);
    struct image_part *linkable = ptx ? ptx : linkable_ptx(image, sm);
    struct ptx_texts *texts =
        linkable && is_other_build(cubin, linkable->target) ? ptx_of(cubin) : NULL;
    if (!texts)
        texts = ptx_of(ptx);
    if (!texts && linkable_ptx(image, sm))
        texts = ptx_of_inputs(image, sm);
    if (!texts)
        texts = ptx_of(cubin);
    return texts ? texts : ptx_of(oldest_ptx(image));
}
