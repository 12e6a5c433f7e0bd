/* A kept launch must stand for a request only while nothing that it rests on has changed. */
#include "ledger/launch_repeats.h"
#include "rig.h"

#include <string.h>

enum { SIZE = 4096, SEVERAL = 12 };
static const uint64_t array = UINT64_C(1) << 48;

static const struct slot slots[] = {{0, 8}, {8, 4}, {16, 24}};
static struct parameter parameters[] = {
    {.kind = PARAMETER_POINTER}, {.kind = PARAMETER_SCALAR, .slot = 1}, {.slot = 2}};
static struct module module;
static struct kernel kernels[2];
static struct context contexts[2];

static struct {
    struct call call;
    struct kernel *kernel;
    struct context *context;
    struct launch_request request;
    struct {
        uint64_t pointer;
        uint32_t count, padding;
        uint64_t members[3];
    } values;
    void *list[3];
    int64_t note[6];
    uint32_t note_length;
} given;
static struct kernel_pointer first_pointer;

static bool repeats(void) {
    if (given.note_length)
        cuwhy_next_launch(given.note, given.note_length, 0);
    struct launch_note note = notes_take_launch();
    struct launch_shelf *shelf;
    struct launch *launch =
        launch_recall(&given.request, given.kernel, given.context, given.call.site, note, &shelf);
    if (!launch)
        launch = launch_create(&given.call, &given.request, given.kernel, given.context, note);
    bool is_repeat = launch->is_repeat;
    first_pointer = launch->pointers.count ? launch->pointers.items[0] : (struct kernel_pointer){0};
    launch_keep(launch, shelf);
    return is_repeat;
}

static void settle(void) {
    for (unsigned i = 0; i < SEVERAL; i++)
        repeats();
    assert_true(repeats());
}

static void assert_ends_repeats(void) {
    assert_false(repeats());
    settle();
}

static int begin(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        kernels[i] = (struct kernel){.module = &module,
                                     .signature = {.slots = slots,
                                                   .slot_count = 3,
                                                   .size = 40,
                                                   .parameters = parameters,
                                                   .parameter_count = 3}};
    memset(&given, 0, sizeof given);
    given.call.site = site_here();
    given.kernel = kernels;
    given.context = contexts;
    given.request =
        (struct launch_request){.grid = {2, 1, 1}, .block = {32, 1, 1}, .parameters = given.list};
    given.values.pointer = array;
    given.list[0] = &given.values.pointer;
    given.list[1] = &given.values.count;
    given.list[2] = given.values.members;
    allocation_add(&(struct allocation){.node.start = array, .size = SIZE});
    settle();
    return 0;
}

static void each_part_of_the_request_counts(void **state) {
    (void)state;
    struct launch_request *request = &given.request;
    uint32_t *numbers[] = {&request->grid[0],  &request->grid[2],    &request->block[0],
                           &request->block[1], &request->cluster[0], &request->dynamic_shared_size,
                           &given.values.count};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        ++*numbers[i];
        assert_ends_repeats();
    }
    request->cooperative = true;
    assert_ends_repeats();
    request->may_overlap = true;
    assert_ends_repeats();
    given.values.members[2]++;
    assert_ends_repeats();
    given.kernel++;
    assert_ends_repeats();
    given.context++;
    assert_ends_repeats();
    given.call.site = site_here();
    assert_ends_repeats();
}

static void packed_arguments_count_with_their_size(void **state) {
    (void)state;
    size_t size = sizeof given.values;
    given.request.parameters = NULL;
    given.request.extra = (void *[]){CU_LAUNCH_PARAM_BUFFER_POINTER, &given.values,
                                     CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    assert_ends_repeats();
    given.values.members[2]++;
    assert_ends_repeats();
    size += 8;
    assert_false(repeats());
}

static void launches_that_take_turns_all_repeat(void **state) {
    (void)state;
    for (unsigned round = 0; round < 3; round++) {
        unsigned count = 0;
        for (uint64_t layer = 1; layer <= SEVERAL; layer++) {
            given.values.pointer = array + 16 * layer;
            count += repeats();
        }
        /* Two may share a shelf. */
        assert_true(round < 2 ? count == 0 : count >= SEVERAL / 2);
    }
}

static void the_same_address_gets_its_new_bounds(void **state) {
    (void)state;
    allocation_add(&(struct allocation){.node.start = array, .size = SIZE / 2});
    assert_ends_repeats();
    assert_int_equal(first_pointer.size, SIZE / 2);
    allocation_add_block(array, 64, NULL);
    assert_ends_repeats();
    assert_int_equal(first_pointer.size, 64);
    allocation_retire_block(array, NULL);
    for (unsigned i = 0; i < SEVERAL; i++)
        assert_true(!repeats() && first_pointer.freed);
    reservation_add(array, 4 * SIZE);
    assert_ends_repeats();
    assert_int_equal(first_pointer.size, 4 * SIZE);
    reservation_remove(array);
    assert_false(repeats());
    assert_int_equal(first_pointer.size, 0);
}

static void a_block_that_comes_back_alike_changes_nothing(void **state) {
    (void)state;
    allocation_add_block(array, 64, NULL);
    assert_ends_repeats();
    allocation_retire_block(array, NULL);
    allocation_add_block(array, 64, NULL);
    assert_true(repeats());
    assert_true(allocation_or_block_at(array)->used);
}

/* A back end may go by where the two meet. */
static void a_pointer_between_two_objects_is_looked_at_again(void **state) {
    (void)state;
    given.values.pointer = array + 64;
    allocation_add_block(array, 128, NULL);
    assert_ends_repeats();
    allocation_add_block(array, 64, NULL);
    allocation_add_block(array + 64, 64, NULL);
    assert_ends_repeats();
    assert_int_equal(first_pointer.size, 128);
}

static void the_note_counts(void **state) {
    (void)state;
    int64_t head = CUWHY_HEAD(CUWHY_ARGUMENT_ARRAY, cuwhy_type("float32", 'f', 4), 1);
    memcpy(given.note, (int64_t[]){head, (int64_t)array, 10, 4, 0, 0}, sizeof given.note);
    given.note_length = COUNT_OF(given.note);
    assert_ends_repeats();
    assert_int_equal(first_pointer.size, 40);
    given.note[2] = 5;
    assert_ends_repeats();
    assert_int_equal(first_pointer.size, 20);
    given.note_length = 0;
    assert_ends_repeats();
    cuwhy_hold_buffers((int64_t[]){(int64_t)array, 8, 0}, 3);
    for (unsigned i = 0; i < SEVERAL; i++)
        assert_true(!repeats() && first_pointer.size == 8);
    cuwhy_hold_buffers(NULL, 0);
}

static void a_list_that_the_note_shows_to_be_short_is_read_with_care(void **state) {
    (void)state;
    given.note_length = 2;
    given.list[2] = (void *)8;
    assert_false(repeats());
}

static void structs_may_hold_more_pointers_than_there_are_parameters(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(given.values.members); i++)
        given.values.members[i] = array + 8;
    struct launch *launch =
        launch_create(&given.call, &given.request, kernels, contexts, notes_take_launch());
    struct launch *copy = launch_copy(launch);
    launch_release(launch);
    assert_int_equal(copy->pointers.count, 4);
    for (uint32_t i = 0; i < 4; i++)
        assert_int_equal(copy->pointers.items[i].offset, i ? 8 + 8 * i : 0);
    launch_release(copy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_part_of_the_request_counts, begin),
        cmocka_unit_test_setup(packed_arguments_count_with_their_size, begin),
        cmocka_unit_test_setup(launches_that_take_turns_all_repeat, begin),
        cmocka_unit_test_setup(the_same_address_gets_its_new_bounds, begin),
        cmocka_unit_test_setup(a_block_that_comes_back_alike_changes_nothing, begin),
        cmocka_unit_test_setup(a_pointer_between_two_objects_is_looked_at_again, begin),
        cmocka_unit_test_setup(the_note_counts, begin),
        cmocka_unit_test_setup(a_list_that_the_note_shows_to_be_short_is_read_with_care, begin),
        cmocka_unit_test_setup(structs_may_hold_more_pointers_than_there_are_parameters, begin),
    };
    PINNED;
    return cmocka_run_group_tests(tests, rig_start, NULL);
}
