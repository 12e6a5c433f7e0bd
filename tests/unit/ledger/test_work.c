#include "ledger/work.h"
#include "rig.h"

static const struct slot slots[] = {{0, 8}};
static struct parameter parameters[] = {
    {.name = "image", .named = true, .kind = PARAMETER_POINTER}};
static struct module module;
static struct kernel kernel = {.module = &module,
                               .name = "brighten",
                               .signature = {.known = true,
                                             .slots = slots,
                                             .slot_count = 1,
                                             .size = 8,
                                             .parameters = parameters,
                                             .parameter_count = 1}};
static const uint64_t image = UINT64_C(1) << 56;

static struct launch *launch_on_image(void) {
    allocation_add(&(struct allocation){.node.start = image, .size = 400});
    struct launch_request request = {.parameters = (void *[]){&(uint64_t){image}}};
    return launch_create(&(struct call){0}, &request, &kernel, NULL, notes_take_launch());
}

static void only_launches_and_callbacks_wait_to_be_completed(void **state) {
    (void)state;
    uint64_t last_id = 0;
    for (enum work_kind kind = WORK_TURN; kind <= WORK_WAIT_FOR_SIGNAL; kind++) {
        struct work *work = work_create(kind, NULL, NULL);
        assert_int_equal(work->is_complete, kind != WORK_LAUNCH && kind != WORK_CALLBACK);
        assert_true(work->id > last_id);
        assert_null(work_name_at(work, image));
        last_id = work->id;
        work_release(work);
    }
}

static void work_keeps_its_launch_and_its_parent(void **state) {
    (void)state;
    PINNED;
    struct launch *launch = launch_on_image();
    struct work *graph = work_create(WORK_GRAPH, NULL, NULL), *work = work_of_launch(launch);
    work->parent = work_retain(graph);
    assert_string_equal(work->name, "brighten");
    assert_ptr_equal(work->site, launch->site);
    assert_int_equal(work->precision, SPANS_UNKNOWN);
    assert_int_equal(work->last_allocation, allocation_at(image)->serial);
    assert_string_equal(work_name_at(work, image + 399), "image");
    assert_null(work_name_at(work, image + 400));

    work_release(work_retain(work));
    assert_int_equal(launch->references, 2);
    assert_int_equal(graph->references, 2);
    work_release(work);
    assert_int_equal(launch->references, 1);
    assert_int_equal(graph->references, 1);
    launch_release(launch);
    work_release(graph);
    work_release(work_retain(NULL));
}

static void spans_are_appended(void **state) {
    (void)state;
    struct work *work = work_create(WORK_COPY, "cuMemcpy", NULL);
    work_add_spans(work, NULL, 0);
    for (uint64_t i = 0; i < 100; i += 2)
        work_add_spans(work, (struct span[]){span_of(i, 1, false), span_of(i + 1, 1, true)}, 2);
    assert_int_equal(work->spans.count, 100);
    for (uint64_t i = 0; i < 100; i++)
        assert_int_equal(work->spans.items[i].address, i);
    work_release(work);
}

static void an_event_is_known_by_its_serial_and_not_its_handle(void **state) {
    (void)state;
    PINNED;
    struct event *event = event_add((CUevent)8, NULL, 0, NULL);
    struct work *wait = work_of_event(WORK_WAIT_FOR_EVENT, (CUevent)8);
    assert_false(event->recorded);
    struct work *record = work_of_event(WORK_RECORD_EVENT, (CUevent)8);
    assert_true(event->recorded);
    assert_int_equal(wait->event.serial, record->event.serial);
    assert_false(wait->event.is_shared);

    /* The back end accepts the handle again, for an event that cuwhy did not see made. */
    event_retire(event, site_here());
    struct work *later = work_of_event(WORK_WAIT_FOR_EVENT, (CUevent)8);
    assert_int_not_equal(later->event.serial, record->event.serial);
    assert_true(later->event.is_shared);
    work_release(wait);
    work_release(record);
    work_release(later);
}

static uint64_t bound_of_ten_elements(uint32_t type) {
    int64_t words[] = {CUWHY_HEAD(CUWHY_ARGUMENT_ARRAY, type, 1), (int64_t)image, 10, 4};
    cuwhy_next_launch(words, COUNT_OF(words), 0);
    struct launch *launch = launch_on_image();
    uint64_t size = launch_pointer_to(launch, image)->size;
    launch_release(launch);
    return size;
}

static void an_array_whose_type_is_past_the_limit_is_held_to_its_allocation(void **state) {
    (void)state;
    PINNED;
    uint32_t type = cuwhy_type("float32", 'f', 4);
    assert_int_equal(bound_of_ten_elements(type), 40);
    for (uint32_t size = 1; notes_type(type)->size; size++)
        type = cuwhy_type("record", 'V', size);
    assert_int_equal(bound_of_ten_elements(type), 400);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_launches_and_callbacks_wait_to_be_completed),
        cmocka_unit_test(work_keeps_its_launch_and_its_parent),
        cmocka_unit_test(spans_are_appended),
        cmocka_unit_test(an_event_is_known_by_its_serial_and_not_its_handle),
        cmocka_unit_test(an_array_whose_type_is_past_the_limit_is_held_to_its_allocation),
    };
    return cmocka_run_group_tests(tests, rig_start, NULL);
}
