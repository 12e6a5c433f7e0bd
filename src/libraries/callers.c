#include "libraries/callers.h"

#include "base/heap.h"
#include "base/map.h"
#include "host/lock.h"
#include "host/stack.h"

#include <stdatomic.h>

/* For each object whose calls pass through, from its base to the furthest call seen. Read with no
 * lock. */
static struct stock_code {
    uintptr_t base;
    _Atomic uintptr_t size;
} stock[16];
static atomic_size_t stock_count;

static struct map own_callers; /* Under LOCK_SITES. */

static void add_stock(uintptr_t base, uintptr_t size) {
    size_t index = 0;
    while (index < stock_count && stock[index].base != base)
        index++;
    if (index == COUNT_OF(stock))
        return;
    if (index == stock_count)
        stock[index].base = base;
    if (stock[index].size < size)
        stock[index].size = size;
    stock_count += index == stock_count;
}

static const struct site_frame *look_up(uintptr_t address) {
    const struct site_frame *frame = site_native_frame(address);
    enum cuwhy_framework framework = site_path_framework(frame->file);
    bool is_stock =
        site_path_is_library(frame->file) || framework == CUWHY_PYTORCH || framework == CUWHY_JAX;
    LOCKED(LOCK_SITES);
    if (is_stock)
        add_stock(address - 1 - frame->address, frame->address + 1);
    else
        map_put(&own_callers, address, (void *)frame);
    return is_stock ? NULL : frame;
}

const struct site_frame *library_caller_at(uintptr_t address) {
    for (size_t i = 0, count = stock_count; i < count; i++)
        if (address - stock[i].base <= stock[i].size)
            return NULL;
    lock_take(LOCK_SITES);
    const struct site_frame *known = map_get(&own_callers, address);
    lock_release(LOCK_SITES);
    return known ? known : look_up(address);
}
