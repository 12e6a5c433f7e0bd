/* The two calls that give a library's version, where that is 1000 * major + 100 * minor + patch.
 * They answer as NVIDIA's copy does, and with the row's constant where none is installed. */
#pragma once

#include "libraries/library.h"

SIGNATURE(own_version, POINTER version);
SIGNATURE(own_property, OPTION type; POINTER value);

void versions_apply_version(struct library_call *call);
void versions_apply_property(struct library_call *call);

#define VERSION_ROW(name, signature, answer, version)                            \
    {                                                                            \
        name, NULL, signature, .apply = (answer), .flags = LIBRARY_VIRTUAL_ONLY, \
                               .constant = (version)                             \
    }
#define VERSION_ROWS(prefix, version)                                                         \
    VERSION_ROW(prefix "GetVersion", own_version_signature, versions_apply_version, version), \
        VERSION_ROW(prefix "GetProperty", own_property_signature, versions_apply_property,    \
                    version)
