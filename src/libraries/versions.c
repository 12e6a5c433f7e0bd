#include "libraries/versions.h"

void versions_apply_version(struct library_call *call) {
    const struct own_version_arguments *given = library_arguments(call);
    if (library_require_host(call, &given->version, sizeof(int)) && (int)library_forward(call))
        library_answer(call, &given->version, &(int){(int)call->row->constant}, sizeof(int));
}

void versions_apply_property(struct library_call *call) {
    const struct own_property_arguments *given = library_arguments(call);
    int version = (int)call->row->constant;
    const int parts[] = {version / 1000, version / 100 % 10, version % 100};
    if (library_require_range(call, &given->type, 0, 2) &&
        library_require_host(call, &given->value, sizeof(int)) && (int)library_forward(call))
        library_answer(call, &given->value, &parts[given->type], sizeof(int));
}
