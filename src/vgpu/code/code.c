/* Deciding whether an image loads, and finding its PTX. */
#include "vgpu/code/code.h"

#include "host/lock.h"
#include "image/known_ptx.h"
#include "ptx/asserted_indices.h"
#include "vgpu/memory/memory.h"

#include <stdio.h>
#include <sys/stat.h>

static CUresult read_file(const char *path, struct text *content) {
    lock_assert_none();
    FILE *file = fopen(path, "rbe");
    REQUIRE_OR(CUDA_ERROR_FILE_NOT_FOUND, file);
    struct stat status;
    bool fits = fstat(fileno(file), &status) != 0 || (uint64_t)status.st_size <= IMAGE_SIZE_LIMIT;
    char block[1 << 14];
    if (fits)
        text_add(content, "");
    for (size_t size; fits && content->length <= IMAGE_SIZE_LIMIT &&
                      (size = fread(block, 1, sizeof block, file));)
        text_add_bytes(content, block, size);
    fclose(file);
    return fits ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult vgpu_read_file(const char *path, struct text *content) {
    REQUIRE(path);
    unsigned depth = vgpu_suspend();
    CUresult error = read_file(path, content);
    vgpu_resume(depth);
    if (error == CUDA_ERROR_NOT_SUPPORTED)
        return vgpu_lacks(VGPU_LACKS_FEATURE, "an image of this size", "its file is over 2 GiB");
    return error;
}

struct image *vgpu_image_open(const void *bytes, size_t size) {
    unsigned depth = vgpu_suspend();
    struct image *image = size == SIZE_MAX ? image_open_pointer(bytes) : image_open(bytes, size);
    vgpu_resume(depth);
    return image;
}

struct ptx_texts *vgpu_known_ptx(struct image_part *part) {
    size_t size;
    const void *bytes = image_part_bytes(part, &size);
    return bytes ? known_ptx_texts(known_ptx_find(bytes, size)) : NULL;
}

/* Takes the module, which may be null. If another thread has been quicker, its result stands. */
static void publish_ptx(struct code *code, struct ptx_module *ptx, const struct ptx_error *error) {
    if (code->parsed) {
        ptx_module_free(ptx);
        return;
    }
    if (ptx)
        ptx_lay_out_for(ptx, vgpu.profile->reported_capability);
    code->ptx = ptx;
    code->error = *error;
    for (uint32_t i = 0; ptx && i < ptx->variable_count; i++)
        if (ptx->variables[i]->space == PTX_CONST)
            code->constant_size += ptx->variables[i]->size;
    code->parsed = true;
}

/* Reads only what does not change once the code is loaded. */
static struct ptx_module *parse(const struct code *code, struct ptx_error *error) {
    lock_assert_none();
    struct image *view = image_view(code->image);
    struct ptx_texts *found =
        code->texts ? NULL : image_find_ptx(view, vgpu.profile->reported_capability);
    image_free(view);
    const struct ptx_texts *texts = found ? found : code->texts;
    struct ptx_module *ptx =
        texts ? ptx_link_for_checks(texts->texts, texts->lengths, texts->count, error) : NULL;
    free(found);
    return ptx;
}

const struct ptx_module *vgpu_code_ptx(struct code *code) {
    if (!code->parsed) {
        struct ptx_error error = {0};
        unsigned depth = vgpu_step_aside();
        struct ptx_module *ptx = parse(code, &error);
        vgpu_step_back(depth);
        publish_ptx(code, ptx, &error);
    }
    return code->ptx;
}

const struct ptx_module *vgpu_code_ptx_unlocked(struct code *code) {
    if (!code->parsed) {
        struct ptx_error error = {0};
        struct ptx_module *ptx = parse(code, &error);
        CUresult entered = vgpu_enter(NEEDS_NOTHING);
        publish_ptx(code, ptx, &error);
        vgpu_leave(&entered);
    }
    return code->ptx;
}

const struct cubin *vgpu_code_cubin(struct code *code) {
    if (code->part->kind == IMAGE_CUBIN && !code->part->cubin) {
        unsigned depth = vgpu_step_aside();
        image_part_cubin(code->part);
        vgpu_step_back(depth);
    }
    return code->part->cubin;
}

const struct ptx_module *vgpu_code_variables(struct code *code) {
    if (vgpu_code_ptx(code))
        return code->ptx;
    if (!code->cubin_variables && vgpu_code_cubin(code))
        code->cubin_variables = vgpu_cubin_variables(code->part->cubin);
    return code->cubin_variables;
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
    struct ptx_error error = {0};
    unsigned depth = vgpu_suspend();
    struct ptx_texts *known = known_ptx_texts(known_ptx_find(text, code->image->size));
    struct ptx_module *ptx =
        known ? ptx_link_for_checks(known->texts, known->lengths, known->count, &error)
              : ptx_link_for_checks(&text, &code->image->size, 1, &error);
    free(known);
    vgpu_resume(depth);
    publish_ptx(code, ptx, &error);
    return code->ptx ? CUDA_SUCCESS : vgpu_jit_refuse(log, &code->error);
}

/* What is in a fatbin came from a compiler, and is not looked at until it is needed. */
static CUresult accept(struct code *code, bool borrows, const struct jit_log *log) {
    struct image *image = code->image;
    TRY(vgpu_code_choose(image, log, &code->part));
    if (image->kind == IMAGE_PTX)
        return accept_text(code, log);
    if (!borrows) {
        unsigned depth = vgpu_suspend();
        image_own(image);
        vgpu_resume(depth);
    }
    if (image->kind == IMAGE_CUBIN) {
        REQUIRE_OR(CUDA_ERROR_INVALID_IMAGE, vgpu_code_cubin(code));
        code->texts = vgpu_known_ptx(code->part);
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
    ptx_module_free(code->ptx);
    ptx_module_free(code->cubin_variables);
    free(code->texts);
    image_free(code->image);
    free(code);
}

CUresult vgpu_code_missing(const struct code *code, const char *name) {
    REQUIRE(name[0]);
    bool unreadable = code->part->kind == IMAGE_PTX && !code->ptx;
    return unreadable ? vgpu_code_lacks_ptx(code, name) : CUDA_ERROR_NOT_FOUND;
}
