/* The linker calls. What they hand back in place of a cubin is the linked PTX, which loads too. */
#include "vgpu/code/code.h"

#include "image/fatbin.h"

struct linker {
    struct vgpu_object object;
    struct jit_log log;
    VECTOR(const char *) texts;
    VECTOR(size_t) lengths;
    struct text output;
};

static void destroy_linker(struct vgpu_object *object) {
    struct linker *linker = (struct linker *)object;
    for (size_t i = 0; i < linker->texts.count; i++)
        free((void *)linker->texts.items[i]);
    VECTOR_FREE(&linker->texts);
    VECTOR_FREE(&linker->lengths);
    text_free(&linker->output);
}

static const struct object_type linker_type = {destroy_linker};

CUresult vgpu_cuLinkCreate_v2(unsigned count, CUjit_option *options, void **values,
                              CUlinkState *handle) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(handle);
    struct jit_log log;
    TRY(vgpu_jit_log_open(&log, count, options, values));
    struct linker *linker = vgpu_object_create(&linker_type, sizeof *linker, NULL);
    linker->log = log;
    *handle = HANDLE_OF(linker);
    return CUDA_SUCCESS;
}

static CUresult check_syntax(const struct linker *linker, const char *text, size_t length) {
    struct ptx_error error;
    unsigned depth = vgpu_step_aside();
    struct ptx_module *module = ptx_parse(text, length, &error);
    bool is_valid = module;
    ptx_module_free(module);
    vgpu_step_back(depth);
    return is_valid || error.kind == PTX_UNRESOLVED ? CUDA_SUCCESS
                                                    : vgpu_jit_refuse(&linker->log, &error);
}

static CUresult add_texts(CUlinkState handle, const struct ptx_texts *texts) {
    struct linker *linker = vgpu_object_find(&linker_type, handle);
    REQUIRE_HANDLE(linker);
    for (size_t i = 0; i < texts->count; i++) {
        TRY(check_syntax(linker, texts->texts[i], texts->lengths[i]));
        VECTOR_PUSH(&linker->texts, heap_copy(texts->texts[i], texts->lengths[i] + 1));
        VECTOR_PUSH(&linker->lengths, texts->lengths[i]);
    }
    return CUDA_SUCCESS;
}

static CUresult add_image(CUlinkState handle, struct image *image, const char *name) {
    struct image_part *part;
    const struct linker *linker = vgpu_object_find(&linker_type, handle);
    REQUIRE_HANDLE(linker);
    TRY(vgpu_code_choose(image, &linker->log, &part));
    struct ptx_texts *texts = vgpu_known_ptx(part);
    if (!texts) {
        unsigned depth = vgpu_suspend();
        texts = image_find_ptx(image, vgpu.profile->reported_capability);
        vgpu_resume(depth);
    }
    if (!texts)
        return vgpu_lacks(VGPU_LACKS_FEATURE, "linking machine code that has no PTX", name);
    CUresult error = add_texts(handle, texts);
    free(texts);
    return error;
}

/* An object file or an archive holds fatbins among other things. */
static CUresult add_embedded(CUlinkState handle, const char *bytes, size_t size, const char *name) {
    for (const char *end = bytes + size; (size = fatbin_find(&bytes, end)); bytes += size) {
        struct image *image = vgpu_image_open(bytes, size);
        CUresult error = image->problem ? CUDA_SUCCESS : add_image(handle, image, name);
        image_free(image);
        TRY(error);
    }
    return CUDA_SUCCESS;
}

CUresult vgpu_cuLinkAddData_v2(CUlinkState handle, CUjitInputType type, void *data, size_t size,
                               const char *name, unsigned count, CUjit_option *options,
                               void **values) {
    ENTER(NEEDS_TURN);
    REQUIRE_HANDLE(vgpu_object_find(&linker_type, handle));
    REQUIRE_HOST(data);
    REQUIRE(size && (unsigned)type < CU_JIT_INPUT_NVVM);
    REQUIRE(count == 0 || (options && values));
    if (type == CU_JIT_INPUT_OBJECT || type == CU_JIT_INPUT_LIBRARY)
        return add_embedded(handle, data, size, name);
    bool is_text = type == CU_JIT_INPUT_PTX;
    struct image *image = vgpu_image_open(data, is_text ? strnlen(data, size) : size);
    CUresult error = is_text && image->kind != IMAGE_PTX ? CUDA_ERROR_INVALID_PTX
                                                         : add_image(handle, image, name);
    image_free(image);
    return error;
}

CUresult vgpu_cuLinkAddFile_v2(CUlinkState handle, CUjitInputType type, const char *path,
                               unsigned count, CUjit_option *options, void **values) {
    ENTER(NEEDS_TURN);
    struct text content = {0};
    TRY(vgpu_read_file(path, &content));
    CUresult error = CUDA_SUCCESS;
    /* Programs link this for cooperative groups, whose PTX needs nothing from it. */
    if (!string_ends_with(path, "libcudadevrt.a"))
        error = vgpu_cuLinkAddData_v2(handle, type, content.bytes, content.length, path, count,
                                      options, values);
    text_free(&content);
    return error;
}

static bool link_texts(struct linker *linker, struct ptx_error *error) {
    struct ptx_module *module =
        ptx_link(linker->texts.items, linker->lengths.items, linker->texts.count, error);
    if (!module)
        return false;
    text_clear(&linker->output);
    ptx_print(&linker->output, module);
    ptx_module_free(module);
    return true;
}

CUresult vgpu_cuLinkComplete(CUlinkState handle, void **image, size_t *size) {
    ENTER(NEEDS_TURN);
    struct linker *linker = vgpu_object_find(&linker_type, handle);
    REQUIRE_HANDLE(linker);
    REQUIRE(linker->texts.count);
    struct ptx_error error;
    unsigned depth = vgpu_step_aside();
    bool is_linked = link_texts(linker, &error);
    vgpu_step_back(depth);
    if (!is_linked) {
        CUresult refusal = vgpu_jit_refuse(&linker->log, &error);
        return refusal == CUDA_ERROR_INVALID_PTX ? CUDA_ERROR_UNKNOWN : refusal;
    }
    if (image)
        *image = linker->output.bytes;
    if (size)
        *size = linker->output.length + 1;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuLinkDestroy(CUlinkState handle) {
    ENTER(NEEDS_TURN);
    struct linker *linker = vgpu_object_find(&linker_type, handle);
    REQUIRE_HANDLE(linker);
    vgpu_object_destroy(&linker->object);
    return CUDA_SUCCESS;
}
