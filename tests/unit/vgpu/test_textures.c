/* Fetches that no recording covers: each must work as the recorded ones do, or be refused by name.
 */
#include "card.h"

#include "base/heap.h"

#include <stdio.h>
#include <string.h>

static struct card_outcome last_fetch;

static CUtexObject over_memory(CUdeviceptr address) {
    CUtexObject texture;
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_LINEAR,
                                   .res.linear = {address, CU_AD_FORMAT_FLOAT, 1, sizeof(float)}};
    OK(cuTexObjectCreate, &texture, &resource, &(CUDA_TEXTURE_DESC){0}, NULL);
    return texture;
}

static CUtexObject over_array(size_t height, size_t depth, unsigned flags,
                              CUDA_TEXTURE_DESC sampling) {
    CUtexObject texture;
    CUDA_RESOURCE_DESC resource = {.resType = CU_RESOURCE_TYPE_ARRAY};
    OK(cuArray3DCreate, &resource.res.array.hArray,
       &(CUDA_ARRAY3D_DESCRIPTOR){4, height, depth, CU_AD_FORMAT_FLOAT, 1, flags});
    OK(cuTexObjectCreate, &texture, &resource, &sampling, NULL);
    return texture;
}

/* The bits of the first channel at the origin. `form` is the geometry and the types. */
static int fetch(CUtexObject texture, const char *form) {
    struct text text = {0};
    text_format(&text,
                ".version 8.0\n.target sm_75\n.address_size 64\n"
                ".entry fetch(.param .u64 p) { .reg .b64 %%a, %%t; .reg .b32 %%r<4>, %%z;\n"
                "ld.param.u64 %%a, [p]; mov.u64 %%t, %llu; mov.b32 %%z, 0;\n"
                "tex.%s {%%r0, %%r1, %%r2, %%r3}, [%%t, {%%z, %%z, %%z, %%z}];\n"
                "st.global.b32 [%%a], %%r0; }",
                texture, form);
    CUmodule module;
    CUfunction function;
    OK(cuModuleLoadData, &module, text.bytes);
    OK(cuModuleGetFunction, &function, module, "fetch");
    text_free(&text);
    CUdeviceptr result = card_int(-1);
    last_fetch = card_run_checked(function, result);
    return card_read(result);
}

static void a_form_that_does_not_fit_its_texture_is_refused(void **state) {
    (void)state;
    CUDA_TEXTURE_DESC plain = {0}, filtered = {.filterMode = CU_TR_FILTER_MODE_LINEAR};
    CUDA_TEXTURE_DESC seamless = {.filterMode = CU_TR_FILTER_MODE_LINEAR,
                                  .flags = CU_TRSF_SEAMLESS_CUBEMAP};
    CUtexObject buffer = over_memory(card_int(0)), row = over_array(0, 0, 0, plain);
    CUtexObject layers = over_array(4, 2, CUDA_ARRAY3D_LAYERED, plain);
    const struct {
        CUtexObject texture;
        const char *form, *says;
    } cases[] = {
        {row, "1d.v4.f32.s32", "tex1Dfetch"},
        {row, "1d.v4.f32.f32", NULL},
        {buffer, "1d.v4.f32.f32", "linear memory"},
        {buffer, "2d.v4.f32.s32", "linear memory"},
        {buffer, "1d.v4.f32.s32", NULL},
        {layers, "2d.v4.f32.f32", "layered"},
        {layers, "cube.v4.f32.f32", "cubemap"},
        {layers, "a2d.v4.f32.f32", NULL},
        {over_array(4, 6, CUDA_ARRAY3D_CUBEMAP, seamless), "cube.v4.f32.f32", "seamless"},
        {over_array(4, 6, CUDA_ARRAY3D_CUBEMAP, filtered), "cube.v4.f32.f32", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(fetch(cases[i].texture, cases[i].form), cases[i].says ? -1 : 0);
        if (cases[i].says ? !strstr(last_fetch.refusal, cases[i].says) : last_fetch.refusal[0])
            fail_msg("tex.%s gave '%s'", cases[i].form, last_fetch.refusal);
    }
}

static void a_texture_follows_memory_that_is_shared_later(void **state) {
    (void)state;
    CUdeviceptr address = card_int(7);
    CUtexObject texture = over_memory(address);
    OK(cuIpcGetMemHandle, &(CUipcMemHandle){0}, address);
    assert_int_equal(fetch(texture, "1d.v4.f32.s32"), 7);
}

int main(void) {
    vgpu_configure(&(struct vgpu_options){.threads = 1});
    card_use(0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_form_that_does_not_fit_its_texture_is_refused),
        cmocka_unit_test(a_texture_follows_memory_that_is_shared_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
