/* The calls in which a library describes itself: its version, and the texts of its statuses. They
 * answer as NVIDIA's copy does, and from `struct library` where none is installed. */
#pragma once

#include "libraries/library.h"

SIGNATURE(own_version, POINTER version);
SIGNATURE(handles_version, POINTER handle, version);
SIGNATURE(own_property, OPTION type; POINTER value);
SIGNATURE(own_status, OPTION status);

static inline int versions_number(const struct library_version *version) {
    return version->major * version->major_unit + version->minor * 100 + version->patch;
}

void versions_apply_version(struct library_call *call);
void versions_apply_property(struct library_call *call);
void versions_apply_status(struct library_call *call);

#define VERSION_ROW(name, signature)                                    \
    LIBRARY_ROW(name, signature, NULL, .apply = versions_apply_version, \
                .flags = LIBRARY_VIRTUAL_ONLY)
#define VERSION_PROPERTY_ROW(name)                                          \
    LIBRARY_ROW(name, own_property, NULL, .apply = versions_apply_property, \
                .flags = LIBRARY_VIRTUAL_ONLY)
#define VERSION_ROWS(prefix) \
    VERSION_ROW(prefix "GetVersion", own_version), VERSION_PROPERTY_ROW(prefix "GetProperty")
/* `unknown` is the text for a number that is no status. */
#define STATUS_TEXT_ROW(name, unknown)                                  \
    LIBRARY_ROW(name, own_status, NULL, .apply = versions_apply_status, \
                .flags = LIBRARY_VIRTUAL_ONLY, .routine = (unknown))
