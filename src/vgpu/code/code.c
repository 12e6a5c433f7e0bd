/* Deciding whether an image loads, and finding its PTX. */
#include "vgpu/code/code.h"

#include "vgpu/memory/memory.h"

#include <stdio.h>
#include <sys/stat.h>

CUresult vgpu_read_file(const char *path, struct text *content) {
    REQUIRE(path);
    FILE *file = fopen(path, "rbe");
    REQUIRE_OR(CUDA_ERROR_FILE_NOT_FOUND, file);
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && (uint64_t)status.st_size > IMAGE_SIZE_LIMIT) {
        fclose(file);
        return vgpu_lacks(VGPU_LACKS_FEATURE, "an image of this size", "its file is over 2 GiB");
    }
    char block[1 << 14];
    size_t size;
    text_add(content, "");
    while (content->length <= IMAGE_SIZE_LIMIT && (size = fread(block, 1, sizeof block, file)))
        text_add_bytes(content, block, size);
    fclose(file);
    return CUDA_SUCCESS;
}

struct ptx_texts *vgpu_ask_for_ptx(struct image_part *part) {
    if (!vgpu.options.hooks.find_ptx || part->kind != IMAGE_CUBIN)
        return NULL;
    size_t size;
    const void *cubin = image_part_bytes(part, &size);
    if (!cubin)
        return NULL;
    struct arena arena = {0};
    const char **texts = NULL;
    unsigned depth = vgpu_suspend();
    size_t count = vgpu.options.hooks.find_ptx(cubin, size, &arena, &texts);
    vgpu_resume(depth);
    size_t *lengths = ARENA_ARRAY(&arena, size_t, count);
    for (size_t i = 0; i < count; i++)
        lengths[i] = strlen(texts[i]);
    struct ptx_texts *found = count ? ptx_texts_copy(texts, lengths, count) : NULL;
    arena_free(&arena);
    return found;
}

const struct ptx_module *vgpu_code_ptx(struct code *code) {
    if (code->parsed)
        return code->ptx;
    code->parsed = true;
    struct ptx_texts *texts = code->texts;
    if (!texts)
        texts = image_find_ptx(code->image, vgpu.profile->reported_capability);
    if (texts)
        code->ptx = ptx_link(texts->texts, texts->lengths, texts->count, &code->error);
    if (code->ptx)
        ptx_lay_out_for(code->ptx, vgpu.profile->reported_capability);
    free(texts);
    code->texts = NULL;
    return code->ptx;
}

CUresult vgpu_code_lacks_ptx(const struct code *code, const char *name) {
    if (code->ptx || !code->error.message[0])
        return vgpu_lacks(VGPU_LACKS_PTX, name, NULL);
    char detail[sizeof code->error.message + 32];
    snprintf(detail, sizeof detail, "line %u: %s", code->error.line, code->error.message);
    return vgpu_lacks(VGPU_LACKS_PARSER, name, detail);
}

static CUresult check_soundness(const struct image *image) {
    switch (image->problem) {
    case IMAGE_SOUND:
        return image->kind == IMAGE_LTO_IR ? CUDA_ERROR_INVALID_IMAGE : CUDA_SUCCESS;
    case IMAGE_UNREADABLE:
        return CUDA_ERROR_INVALID_VALUE;
    case IMAGE_32_BIT:
        return image->kind == IMAGE_PTX ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_UNKNOWN;
    case IMAGE_TOO_LARGE:
        return vgpu_lacks(VGPU_LACKS_FEATURE, "an image of this size", image->detail);
    default:
        return image->kind == IMAGE_PTX ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_INVALID_IMAGE;
    }
}

CUresult vgpu_code_choose(struct image *image, const struct jit_log *log,
                          struct image_part **part) {
    if (image->problem)
        vgpu_jit_log_error(log, "error: %s", image->detail);
    TRY(check_soundness(image));
    *part = image_choose(image, vgpu.profile->reported_capability);
    if (!*part)
        return image->kind == IMAGE_PTX ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_NO_BINARY_FOR_GPU;
    REQUIRE_OR(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, (*part)->ptx_version <= PROFILE_PTX_VERSION);
    return CUDA_SUCCESS;
}

/* Bare PTX is parsed inside the call that loads it, so it is read where it lies and never again. */
static CUresult accept_text(struct code *code, const struct jit_log *log) {
    const char *text = (const char *)code->image->bytes;
    code->parsed = true;
    code->ptx = ptx_link(&text, &code->image->size, 1, &code->error);
    if (code->ptx)
        ptx_lay_out_for(code->ptx, vgpu.profile->reported_capability);
    return code->ptx ? CUDA_SUCCESS : vgpu_jit_refuse(log, &code->error);
}

/* What is in a fatbin came from a compiler, and is not looked at until it is needed. */
static CUresult accept(struct code *code, bool borrows, const struct jit_log *log) {
    struct image *image = code->image;
    TRY(vgpu_code_choose(image, log, &code->part));
    if (image->kind == IMAGE_PTX)
        return accept_text(code, log);
    if (!borrows)
        image_own(image);
    if (image->kind == IMAGE_CUBIN) {
        REQUIRE_OR(CUDA_ERROR_INVALID_IMAGE, image_part_cubin(code->part));
        code->texts = vgpu_ask_for_ptx(code->part);
    }
    return CUDA_SUCCESS;
}

CUresult vgpu_code_load(struct image *image, bool borrows, const struct jit_log *log,
                        struct code **result) {
    struct code *code = HEAP_NEW(struct code);
    code->references = 1;
    code->image = image;
    CUresult error = accept(code, borrows, log);
    if (error)
        vgpu_code_release(code);
    else
        *result = code;
    return error;
}

void vgpu_code_release(struct code *code) {
    if (--code->references)
        return;
    for (size_t i = 0; i < code->managed.capacity; i++)
        if (code->managed.slots[i].value)
            vgpu_object_destroy(code->managed.slots[i].value);
    map_free(&code->managed);
    if (code->ptx)
        ptx_module_free(code->ptx);
    free(code->texts);
    image_free(code->image);
    free(code);
}

CUresult vgpu_code_missing(const struct code *code, const char *name) {
    REQUIRE(name[0]);
    bool unreadable = code->part->kind == IMAGE_PTX && !code->ptx;
    return unreadable ? vgpu_code_lacks_ptx(code, name) : CUDA_ERROR_NOT_FOUND;
}
