#include "libraries/versions.h"

/* Every function of a placeholder returns this. */
enum { PLACEHOLDER_RESULT = 1 };

static void answer(struct library_call *call, const POINTER *argument, int value) {
    if (library_require_host(call, argument, sizeof value) &&
        (call->library->version.is_fixed || (int)library_forward(call)))
        library_answer(call, argument, &value, sizeof value);
}

void versions_apply_version(struct library_call *call) {
    answer(call, (const POINTER *)library_argument_named(call, "version"),
           versions_number(&call->library->version));
}

void versions_apply_property(struct library_call *call) {
    const struct own_property_arguments *given = library_arguments(call);
    const struct library_version *version = &call->library->version;
    const int parts[] = {version->major, version->minor, version->patch};
    if (library_require_range(call, &given->type, 0, 2))
        answer(call, &given->value, parts[given->type]);
}

void versions_apply_status(struct library_call *call) {
    const struct own_status_arguments *given = library_arguments(call);
    const char *name = library_find_status(call->library, (int)given->status);
    call->result = library_forward(call);
    if ((int)call->result == PLACEHOLDER_RESULT)
        call->result = (uintptr_t)(name ? name : call->row->routine);
}
