#include "base/heap.h"
#include "base/mapped_file.h"
#include "base/text.h"
#include "image/elf.h"
#include "image/fatbin.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

static const char scale[] = "_ZN5maths5scaleIfEEvPT_c4Pair";
static const char *const samples[] = {SAMPLES "kernels.cubin", SAMPLES "zstd.fatbin",
                                      SAMPLES "lz4.fatbin", SAMPLES "kernels.ptx"};

static struct image *open_sample(const char *path) {
    struct mapped_file file;
    assert_true(mapped_file_open(&file, path));
    struct image *image = image_open(file.bytes, file.size);
    assert_int_equal(image->problem, IMAGE_SOUND);
    assert_int_equal(image->size, file.size);
    image_own(image);
    mapped_file_close(&file);
    return image;
}

static void expect_problem(struct image *image, enum image_problem problem, const char *words) {
    assert_int_equal(image->problem, problem);
    assert_non_null(strstr(image->detail, words));
    image_free(image);
}

static void expect_same_bytes(const struct image *image, const struct image *original) {
    assert_int_equal(image->size, original->size);
    assert_memory_equal(image->bytes, original->bytes, original->size);
}

static void test_cubin_resources(void **state) {
    (void)state;
    struct image *image = open_sample(samples[0]);
    const struct cubin *cubin = image_part_cubin(image->parts);
    assert_int_equal(cubin->target.sm, 90);
    assert_int_equal(cubin->virtual_sm, 80);
    assert_int_equal(cubin->constant_size, 64);
    const struct cubin_kernel *kernel = cubin_find_kernel(cubin, scale);
    assert_in_range(kernel->registers, 8, 32);
    assert_int_equal(kernel->shared_size, 256);
    assert_int_equal(kernel->barrier_count, 1);
    assert_int_equal(kernel->max_threads[0], 128);
    assert_int_equal(kernel->parameter_count, 3);
    const struct cubin_parameter parameters[] = {{0, 8}, {8, 1}, {16, 16}};
    assert_memory_equal(kernel->parameters, parameters, sizeof parameters);
    assert_int_equal(cubin_find_kernel(cubin, "plain")->local_size, 80);
    assert_null(cubin_find_kernel(cubin, "scale"));
    assert_int_equal(cubin->variable_count, 3);
    for (const struct cubin_variable *each = cubin->variables; each < cubin->variables + 3;
         each++) {
        assert_int_equal(each->is_constant, string_equals(each->name, "table"));
        assert_int_equal(each->is_managed, string_equals(each->name, "total"));
    }
    image_free(image);
}

/* Before CUDA 13, the target had other bits of the header's flags. */
static void test_older_abi(void **state) {
    (void)state;
    struct image *image = open_sample(samples[0]);
    Elf64_Ehdr *header = (Elf64_Ehdr *)image->bytes;
    header->e_ident[EI_ABIVERSION] = 7;
    header->e_flags = 0x5a0d5a;
    struct image_target target = cubin_target(image->bytes, image->size);
    assert_int_equal(target.sm, 90);
    assert_int_equal(target.suffix, 'a');
    image_free(image);
}

static void test_choice_of_part(void **state) {
    (void)state;
    for (enum image_packing packing = IMAGE_ZSTD; packing <= IMAGE_LZ4; packing++) {
        struct image *image = open_sample(samples[packing]);
        assert_null(image_choose(image, 75));
        assert_int_equal(image_choose(image, 80)->kind, IMAGE_PTX);
        assert_int_equal(image_choose(image, 89)->target.sm, 86);
        assert_int_equal(image_choose(image, 90)->target.suffix, 'a');
        assert_int_equal(image_choose(image, 100)->kind, IMAGE_PTX);
        assert_true(image_runs_other_build(image, 90, (struct image_target){.sm = 90}));
        assert_false(image_runs_other_build(image, 86, (struct image_target){.sm = 80}));
        struct image_part *part = image_choose(image, 86);
        assert_int_equal(part->packing, packing);
        assert_int_equal(cubin_find_kernel(image_part_cubin(part), scale)->shared_size, 256);
        struct ptx_texts *ptx = image_find_ptx(image, 75);
        assert_non_null(strstr(ptx->texts[0], scale));
        free(ptx);
        image_free(image);
    }
}

/* The text of the .loc that is in force at the last such instruction of `scale`. */
static bool is_placed(const char *text, const char *instruction, const char *place) {
    const char *start = strstr(text, scale), *end = strstr(start, "ret;"), *found = NULL;
    for (const char *at = start; (at = strstr(at + 1, instruction)) && at < end;)
        found = at;
    assert_non_null(found);
    while (!string_starts_with(found, ".loc "))
        found--;
    return string_starts_with(found, place);
}

static void test_ptx_from_line_info(void **state) {
    (void)state;
    struct image *image = open_sample(samples[0]);
    struct ptx_texts *ptx = image_find_ptx(image, 90);
    const char *text = ptx->texts[0];
    assert_true(is_placed(text, "st.shared", ".loc 1 18 0\n"));
    assert_true(is_placed(text, "ld.shared", ".loc 1 20 0\n"));
    assert_true(is_placed(text, "st.global", ".loc 1 21 0\n"));
    assert_true(is_placed(text, "ld.global.f32",
                          ".loc 1 12 0, function_name $L__inlined0, inlined_at 1 21 0\n"));
    assert_non_null(strstr(text, "samples/kernels.cu\"\n"));
    free(ptx);
    image_free(image);
}

static void test_odd_path_in_line_info(void **state) {
    (void)state;
    struct image *image = open_sample(samples[0]);
    struct elf_file file;
    struct elf_section lines;
    assert_true(elf_open(&file, image->bytes, image->size));
    assert_true(elf_find_section(&file, ".debug_line", &lines));
    char *name = memmem(lines.bytes, lines.size, "kernels.cu", sizeof "kernels.cu");
    name[0] = '"';
    name[strlen(name) - 1] = '\\';
    struct ptx_texts *ptx = image_find_ptx(image, 90);
    assert_non_null(strstr(ptx->texts[0], "samples/\\042ernels.c\\134\"\n"));
    free(ptx);
    image_free(image);
}

static void test_pointer_that_ends_at_a_hole(void **state) {
    (void)state;
    const size_t room = 1 << 16;
    char *pages = mmap(NULL, 2 * room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *hole = pages + room;
    mprotect(hole, room, PROT_NONE);
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct image *whole = open_sample(samples[i]);
        struct fatbin_wrapper wrapper = {FATBIN_WRAPPER_MAGIC, 1, hole - whole->size, NULL};
        memcpy(hole - whole->size, whole->bytes, whole->size);
        struct image *image = image_open_pointer(&wrapper);
        expect_same_bytes(image, whole);
        image_free(image);

        size_t half = whole->size / 3;
        image = image_open_pointer(memcpy(hole - half, whole->bytes, half));
        assert_int_equal(image->problem, IMAGE_TRUNCATED);
        image_free(image);
        image_free(whole);
    }
    expect_problem(image_open_pointer(hole), IMAGE_UNREADABLE, "no readable memory");
    expect_problem(image_open_pointer(NULL), IMAGE_UNREADABLE, "null");
    munmap(pages, 2 * room);
}

static void test_bad_images(void **state) {
    (void)state;
    expect_problem(image_open_pointer("kernel.cubin"), IMAGE_NOT_AN_IMAGE, "\"kernel.cubin\"");
    expect_problem(image_open_pointer("__global__ void f() {}"), IMAGE_NOT_AN_IMAGE, "source");
    expect_problem(image_open("", 0), IMAGE_NOT_AN_IMAGE, "empty");
    expect_problem(image_open("\x89PNG", 4), IMAGE_NOT_AN_IMAGE, "89 50 4e 47");
    expect_problem(image_open_pointer(
                       "\xef\xbb\xbf// x\r\n.version 7.0\r\n.target sm_52, debug .address_size 32"),
                   IMAGE_32_BIT, "address_size");
    struct mapped_file self;
    assert_true(mapped_file_open(&self, "/proc/self/exe"));
    expect_problem(image_open(self.bytes, self.size), IMAGE_NOT_AN_IMAGE, "host");
    mapped_file_close(&self);

    struct image *sound = open_sample(samples[0]);
    uint8_t *bytes = (uint8_t *)sound->bytes;
    struct image *from_cupy = image_open(bytes, sound->size - 1);
    expect_same_bytes(from_cupy, sound);
    image_free(from_cupy);
    expect_problem(image_open(bytes, sound->size - 2), IMAGE_TRUNCATED, "promises");
    memset(bytes + sound->size / 2, 0, sound->size / 2);
    expect_problem(image_open_pointer(bytes), IMAGE_TRUNCATED, "section table");
    bytes[EI_CLASS] = ELFCLASS32;
    expect_problem(image_open_pointer(bytes), IMAGE_32_BIT, "ELFCLASS32");
    image_free(sound);

    sound = open_sample(samples[1]);
    memset((uint8_t *)sound->bytes + FATBIN_HEADER_SIZE + 56, 0x7f, 8);
    expect_problem(image_open(sound->bytes, sound->size), IMAGE_TOO_LARGE, "unpacks to");
    image_free(sound);
}

static void test_braces_that_are_not_code(void **state) {
    (void)state;
    static const char *const asides[] = {".file 1 \"a\\\"b{\"", "#line 1 {", "// {", "/* \" { */"};
    for (size_t i = 0; i < COUNT_OF(asides); i++) {
        struct text text = {0};
        text_format(&text, "# 1 \"k.ptx\"\n.version 8.0\n.target sm_80\n%s\n", asides[i]);
        text_add(&text, ".entry k() { .pragma \"nounroll\"; }");
        struct image *whole = image_open(text.bytes, text.length);
        assert_int_equal(whole->problem, IMAGE_SOUND);
        image_free(whole);
        expect_problem(image_open(text.bytes, text.length - 1), IMAGE_TRUNCATED, "inside");
        text_free(&text);
    }
}

/* Whatever a damaged image is taken for, its parts lie inside it and can be read. */
static void test_damage_anywhere(void **state) {
    (void)state;
    unsigned seed = 1;
    for (size_t round = 0; round < 3000; round++) {
        struct image *sound = open_sample(samples[round % 3]);
        uint8_t *bytes = heap_copy(sound->bytes, sound->size);
        for (int i = 0; i < 8; i++)
            bytes[rand_r(&seed) % sound->size] = rand_r(&seed) % 2 ? 0xff : rand_r(&seed);
        struct image *image = image_open(bytes, sound->size);
        for (struct image_part *part = image->parts; part < image->parts + image->part_count;
             part++) {
            assert_true(part->stored + part->stored_size <= bytes + sound->size);
            image_part_cubin(part);
        }
        free(image_find_ptx(image, 90));
        image_free(image);
        image_free(sound);
        free(bytes);
    }
}

static void test_ptx_versions(void **state) {
    (void)state;
    assert_int_equal(target_cuda_for_ptx(87), 12080);
    assert_int_equal(target_cuda_for_ptx(120), 0);
    assert_int_equal(target_ptx_for_cuda(12060), 85);
    assert_int_equal(target_ptx_for_cuda(13040), 94);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cubin_resources),
        cmocka_unit_test(test_older_abi),
        cmocka_unit_test(test_choice_of_part),
        cmocka_unit_test(test_ptx_from_line_info),
        cmocka_unit_test(test_odd_path_in_line_info),
        cmocka_unit_test(test_pointer_that_ends_at_a_hole),
        cmocka_unit_test(test_bad_images),
        cmocka_unit_test(test_braces_that_are_not_code),
        cmocka_unit_test(test_damage_anywhere),
        cmocka_unit_test(test_ptx_versions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
