#include "host/callers.h"

#include "base/heap.h"
#include "base/text.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

enum { MOST_CALLERS = 128 };

struct callers {
    const struct callers *earlier;
    size_t count;
    uintptr_t addresses[];
};

static _Unwind_Reason_Code add_caller(struct _Unwind_Context *context, void *data) {
    struct callers *callers = data;
    callers->addresses[callers->count++] = _Unwind_GetIP(context);
    return callers->count < MOST_CALLERS ? _URC_NO_REASON : _URC_END_OF_STACK;
}

const struct callers *callers_add(const struct callers *earlier) {
    struct callers *callers = heap_allocate(sizeof *callers + MOST_CALLERS * sizeof(uintptr_t));
    _Unwind_Backtrace(add_caller, callers);
    size_t size = callers->count * sizeof(uintptr_t);
    for (const struct callers *each = earlier; each; each = each->earlier) {
        if (each->count == callers->count && !memcmp(each->addresses, callers->addresses, size)) {
            free(callers);
            return earlier;
        }
    }
    callers->earlier = earlier;
    return heap_resize(callers, sizeof *callers + size);
}

/* Each overload is called through at::_ops::NAME::call, as _ZN2at4_ops10add_Tensor4callE... */
static const char *outermost_operator(const struct callers *callers, struct arena *arena) {
    static const char prefix[] = "_ZN2at4_ops";
    for (size_t i = callers->count; i--;) {
        Dl_info symbol;
        if (!dladdr((void *)(callers->addresses[i] - 1), &symbol) || !symbol.dli_sname ||
            !string_starts_with(symbol.dli_sname, prefix))
            continue;
        char *name;
        size_t length = strtoul(symbol.dli_sname + strlen(prefix), &name, 10);
        if (!length || length > strlen(name))
            continue;
        size_t end = 1; /* Before the overload's name. */
        while (end < length && !(name[end] == '_' && isupper((unsigned char)name[end + 1])))
            end++;
        return arena_format(arena, "aten::%.*s", (int)end, name);
    }
    return NULL;
}

const char *callers_find_operator(const struct callers *callers, struct arena *arena) {
    const char *name = callers ? outermost_operator(callers, arena) : NULL;
    for (; name && callers->earlier; callers = callers->earlier)
        if (!string_equals(name, outermost_operator(callers->earlier, arena)))
            return NULL;
    return name;
}
