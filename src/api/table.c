#include "api/table.h"

const struct api_entry api_entries[API_COUNT] = {
#define API_ENTRY(symbol, parameters, handled, name, version, per_thread, count, ...) \
    {#symbol,                                                                         \
     name,                                                                            \
     API_##handled,                                                                   \
     version,                                                                         \
     per_thread,                                                                      \
     count,                                                                           \
     (const struct api_parameter[]){__VA_ARGS__}},
#include "api_entries.def"
#undef API_ENTRY
};
