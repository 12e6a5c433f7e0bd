/* The driver's linker. Its output is a cubin, so the PTX that went in is noted for that cubin. */
#include "base/heap.h"
#include "checks/calls/images.h"
#include "driver/intercept.h"
#include "host/peek.h"
#include "image/source.h"

#include <limits.h>
#include <string.h>

struct link_inputs {
    struct arena arena;
    VECTOR(const char *) texts;
    VECTOR(size_t) lengths;
    bool lacks_ptx; /* Some input has none. */
};

static struct map links; /* By CUlinkState. */

static void add_texts(struct link_inputs *link, const struct ptx_texts *texts) {
    link->lacks_ptx |= !texts;
    for (size_t i = 0; texts && i < texts->count; i++) {
        VECTOR_PUSH(&link->texts,
                    arena_substring(&link->arena, texts->texts[i], texts->lengths[i]));
        VECTOR_PUSH(&link->lengths, texts->lengths[i]);
    }
}

/* `bytes` is null for an input that we do not read. */
static CUresult finish_input(struct call *call, CUlinkState state, const void *bytes, size_t size,
                             const char *path) {
    struct image *image = bytes ? image_open(bytes, size) : NULL;
    struct context *context = context_current();
    if (call->result == CUDA_SUCCESS) {
        unsigned capability = device_profile(context ? context->device : 0)->reported_capability;
        struct ptx_texts *texts = image ? known_ptx_texts(known_ptx_find(bytes, size)) : NULL;
        if (image && !texts)
            texts = image_find_ptx(image, capability);
        lock_take(LOCK_LEDGER);
        struct link_inputs *link = map_get(&links, (uintptr_t)state);
        if (!link)
            map_put(&links, (uintptr_t)state, link = HEAP_NEW(struct link_inputs));
        add_texts(link, texts);
        lock_release(LOCK_LEDGER);
        free(texts);
    } else if (image) {
        images_explain_load(call, image, path);
    }
    image_free(image);
    return call->result;
}

CUresult on_cuLinkAddData_v2(struct call *call, CUlinkState state, CUjitInputType type, void *data,
                             size_t size, const char *name, unsigned option_count,
                             CUjit_option *options, void **values) {
    FORWARD(call, cuLinkAddData_v2, state, type, data, size, name, option_count, options, values);
    bool is_image =
        type == CU_JIT_INPUT_PTX || type == CU_JIT_INPUT_CUBIN || type == CU_JIT_INPUT_FATBINARY;
    bool readable = is_image && peek_readable(data, size) == size;
    return finish_input(call, state, readable ? data : NULL, size, NULL);
}

CUresult on_cuLinkAddFile_v2(struct call *call, CUlinkState state, CUjitInputType type,
                             const char *given_path, unsigned option_count, CUjit_option *options,
                             void **values) {
    FORWARD(call, cuLinkAddFile_v2, state, type, given_path, option_count, options, values);
    struct arena arena = {0};
    const char *path = peek_string(&arena, given_path, PATH_MAX);
    if (path && call->result == CUDA_ERROR_FILE_NOT_FOUND)
        images_explain_missing_file(call, path);
    const char *text = path && type == CU_JIT_INPUT_PTX ? source_read(&arena, path) : NULL;
    /* The device runtime's library serves launches from kernels, and no PTX depends on it else. */
    if (!path || !string_ends_with(path, "libcudadevrt.a"))
        finish_input(call, state, text, text ? strlen(text) : 0, path);
    arena_free(&arena);
    return call->result;
}

CUresult on_cuLinkComplete(struct call *call, CUlinkState state, void **cubin, size_t *size) {
    FORWARD(call, cuLinkComplete, state, cubin, size);
    lock_take(LOCK_LEDGER);
    struct link_inputs *link = map_get(&links, (uintptr_t)state);
    lock_release(LOCK_LEDGER);
    if (!link || link->lacks_ptx)
        return call->result;
    struct ptx_texts texts = {link->texts.count, link->texts.items, link->lengths.items};
    if (call->result != CUDA_SUCCESS) {
        images_explain_link(call, &texts);
    } else if (cubin && size && !backend->is_virtual && !notes_find_image(*cubin, *size)) {
        struct cuwhy_image *notes = cuwhy_image_create(call_framework(call), 0);
        for (size_t i = 0; i < texts.count; i++)
            cuwhy_image_add_ptx(notes, texts.texts[i], texts.lengths[i]);
        cuwhy_image_publish(notes, *cubin, *size, false);
    }
    return call->result;
}

CUresult on_cuLinkDestroy(struct call *call, CUlinkState state) {
    lock_take(LOCK_LEDGER);
    struct link_inputs *link = map_remove(&links, (uintptr_t)state);
    lock_release(LOCK_LEDGER);
    if (link) {
        arena_free(&link->arena);
        VECTOR_FREE(&link->texts);
        VECTOR_FREE(&link->lengths);
        free(link);
    }
    return FORWARD(call, cuLinkDestroy, state);
}
