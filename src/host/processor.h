/* All that depends on the host's processor. A folder named after it holds the definitions. */
#pragma once

#include "host/segfault.h"

#include <stddef.h>
#include <ucontext.h>

#if defined(__x86_64__)
#include "host/x86_64/inline.h"
#else
#error "cuwhy does not know this processor"
#endif

/* ---- Signals ---- */

struct segfault processor_describe_fault(const siginfo_t *information, const ucontext_t *context);
/* The highest address from which a handler may use the interrupted stack. */
uintptr_t processor_free_stack_top(const ucontext_t *context);
/* Calls the function on the stack that ends at `top`. The unwinder can cross the change. */
void processor_call_on_stack(void *argument, void (*function)(void *), uintptr_t top);

/* ---- Code ---- */

struct processor_patch {
    uint8_t *code;           /* A function in writable memory. */
    const uint8_t *original; /* Its bytes in its file, which has no breakpoints. */
    size_t size;
    void (*target)(void);
};

/* Makes each function jump to its target, unless it is too short to hold a jump. The functions are
 * of one object, and there is at least one. False, with nothing changed, if there is no room. */
bool processor_write_jumps(const struct processor_patch *patches, size_t count);

/* Whether a relocation of this type fills a slot with a function's address. */
bool processor_relocation_binds(uint32_t type);
