#include "base/heap.h"
#include "image/c_source.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static struct arena arena;

static int free_arena(void **state) {
    (void)state;
    arena_free(&arena);
    return 0;
}

static void declarations_are_taken_apart(void **state) {
    (void)state;
    static const struct {
        const char *written, *name, *tidied;
        uint32_t size;
    } rows[] = {
        {"const float *__restrict__ x", "x", "const float *", 4},
        {"float const*", "", "const float *", 4},
        {"unsigned long long n = 4", "n", "unsigned long long", 8},
        {"unsigned count", "count", "unsigned", 4},
        {"double table[]", "table", "double *", 8},
        {"float4* quads", "quads", "float4 *", 16},
        {"thrust::complex<double> *z", "z", "thrust::complex<double> *", 16},
        {"float **rows", "rows", "float **", 0},
        {"struct Job job", "job", "struct Job", 0},
        {"Pair<int, float *> pair", "pair", "Pair<int, float *>", 0},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct c_declaration got =
            c_parse_declaration(&arena, rows[i].written, strlen(rows[i].written), NULL);
        assert_string_equal(got.name ? got.name : "", rows[i].name);
        assert_string_equal(got.text, rows[i].tidied);
        assert_int_equal(got.type ? got.type->size : 0, rows[i].size);
    }
}

static void only_the_definition_is_read(void **state) {
    (void)state;
    const char *source = "// __global__ void add(int *old) {}\n"
                         "__device__ int add(int other) { return other; }\n"
                         "__global__ void add(float *);\n"
                         "__global__ void __launch_bounds__(64)\nadd(float *x /*, int n */) {}\n";
    const struct c_declaration *parameters = c_find_kernel(&arena, source, "add", 1);
    assert_non_null(parameters);
    assert_string_equal(parameters[0].name, "x");
    assert_null(c_find_kernel(&arena, source, "add", 2));
}

static void doubt_leaves_things_unknown(void **state) {
    (void)state;
    assert_null(c_find_kernel(
        &arena, "#if A\n__global__ void k(int *a) {}\n#else\n__global__ void k(float *a) {}", "k",
        1));
    const char *source = "#if A\ntypedef float real;\n#else\ntypedef double real;\n#endif\n"
                         "typedef int index;\n__global__ void k(real *a, index *b) {}";
    const struct c_declaration *parameters = c_find_kernel(&arena, source, "k", 2);
    assert_null(parameters[0].type);
    assert_string_equal(parameters[1].type->name, "int");
}

static void arrays_keep_their_literal_extents(void **state) {
    (void)state;
    struct c_array array;
    assert_true(c_find_array(&arena, "__shared__ double a[4], tile[N][17]; tile[0][0] = 1;", "tile",
                             &array));
    assert_string_equal(array.type->name, "double");
    assert_int_equal(array.rank, 2);
    assert_int_equal(array.shape[0], 0);
    assert_int_equal(array.shape[1], 17);
    assert_true(c_find_array(
        &arena, "__shared__ int tile[2][8]; __shared__ alignas(sizeof(int4)) float tile[16];",
        "tile", &array));
    assert_string_equal(array.type->name, "float");
    assert_int_equal(array.rank, 1);
    assert_false(c_find_array(&arena, "__shared__ __align__(16 tile[4]", "tile", &array));
}

static void no_prefix_of_a_source_is_misread(void **state) {
    (void)state;
    const char *source = "typedef Box<a[ real; /* x */ __global__ void k(float a[3], P<int> b) {";
    for (size_t length = 0; length < strlen(source); length++)
        assert_null(c_find_kernel(&arena, arena_substring(&arena, source, length), "k", 2));
    assert_non_null(c_find_kernel(&arena, source, "k", 2));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(declarations_are_taken_apart),
        cmocka_unit_test(only_the_definition_is_read),
        cmocka_unit_test(doubt_leaves_things_unknown),
        cmocka_unit_test(arrays_keep_their_literal_extents),
        cmocka_unit_test(no_prefix_of_a_source_is_misread),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
