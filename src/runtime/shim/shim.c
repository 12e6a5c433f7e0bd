/* libcudart.so.12: each export jumps into libcudart.so.13, so a process has one runtime however
 * many versions its libraries ask for. */
#include "host/processor.h"
#include "runtime/exports.h"

#define REMOVED(name, function) RUNTIME_NAME(name)
#define CHANGED(name, function)

#define RUNTIME_NAME(name)                                           \
    __attribute__((used)) static runtime_function *target_of_##name; \
    CUWHY_EXPORT void name(void);                                    \
    PROCESSOR_FORWARDER(name, target_of_##name)
#include "runtime/version12.def"
#include "runtime_names.def"
#undef RUNTIME_NAME

__attribute__((constructor)) static void find_targets(void) {
#define RUNTIME_NAME(name) target_of_##name = cuwhy_runtime_find(#name, 12);
#include "runtime/version12.def"
#include "runtime_names.def"
#undef RUNTIME_NAME
}
