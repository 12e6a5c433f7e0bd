#include "api/effects.h"
#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static int start(void **state) {
    (void)state;
    api_effects_start();
    return 0;
}

static void every_version_of_a_call_has_its_effect(void **state) {
    (void)state;
    assert_int_equal(api_effect_of(API_cuMemcpyHtoD), EFFECT_COPIES);
    assert_int_equal(api_effect_of(API_cuMemcpyHtoD_v2_ptds), EFFECT_COPIES);
    assert_int_equal(api_effect_of(API_cuCtxSynchronize_v2), EFFECT_WAITS_FOR_CONTEXT);
    assert_int_equal(api_effect_of(API_cuStreamWaitEvent_ptsz), EFFECT_STREAM_WAITS);
    assert_int_equal(api_effect_of(API_cuDeviceGet), EFFECT_NONE);
    assert_int_equal(api_effect_of(API_cuLaunchCooperativeKernelMultiDevice), EFFECT_UNKNOWN);
}

static bool takes(enum api_id id, const char *type) {
    for (size_t i = 0; i < api_entries[id].parameter_count; i++)
        if (string_equals(api_entries[id].parameters[i].type, type))
            return true;
    return false;
}

static bool has_needed_arguments(enum api_id id) {
    switch (api_effect_of(id)) {
    case EFFECT_WAITS_FOR_STREAM:
        return string_equals(api_entries[id].parameters[0].type, "CUstream");
    case EFFECT_TAKES_TURN:
    case EFFECT_WRITES_UNSEEN:
        return takes(id, "CUstream");
    case EFFECT_RECORDS_EVENT:
    case EFFECT_STREAM_WAITS:
        return takes(id, "CUstream") && takes(id, "CUevent");
    case EFFECT_WAITS_FOR_EVENTS:
        return takes(id, "CUevent");
    case EFFECT_CONTEXT_RECORDS:
    case EFFECT_CONTEXT_WAITS:
        return takes(id, "CUevent") && (takes(id, "CUcontext") || takes(id, "CUgreenCtx"));
    case EFFECT_ADDS_NODE:
        return takes(id, "CUgraphNode*");
    case EFFECT_SETS_NODE:
        return takes(id, "CUgraphNode");
    case EFFECT_SETS_EXECUTABLE:
        return takes(id, "CUgraphExec") || takes(id, "CUgraphExec*");
    default:
        return true;
    }
}

static void a_call_has_the_arguments_that_its_effect_follows_from(void **state) {
    (void)state;
    for (enum api_id id = 0; id < API_COUNT; id++)
        if (!has_needed_arguments(id))
            fail_msg("%s lacks an argument", api_entries[id].symbol);
}

static void a_call_that_queues_or_waits_has_an_effect(void **state) {
    (void)state;
    for (enum api_id id = 0; id < API_COUNT; id++) {
        const char *name = api_entries[id].name;
        if (string_ends_with(name, "Async") && api_effect_of(id) == EFFECT_NONE)
            fail_msg("%s has no effect", name);
        bool waits = string_ends_with(name, "Synchronize") ||
                     string_equals(name, "cuStreamQuery") || string_equals(name, "cuEventQuery") ||
                     string_equals(name, "cuEventElapsedTime");
        if (api_effect_is_wait(api_effect_of(id)) != waits)
            fail_msg("%s is wrong about waiting", name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_of_a_call_has_its_effect),
        cmocka_unit_test(a_call_has_the_arguments_that_its_effect_follows_from),
        cmocka_unit_test(a_call_that_queues_or_waits_has_an_effect),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
