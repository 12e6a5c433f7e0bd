/* Runs a piece of PTX on the executor, over one buffer of words that both arguments point into. */
#pragma once

#include "exec/exec.h"

/* cmocka needs these first. */
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { RIG_WORDS = 4096 };
#define RIG_ADDRESS ((uint64_t)1 << 40)

struct rig {
    /* The first half is `a`, in %a, and the second is `b`, in %b. */
    _Alignas(64) uint32_t words[RIG_WORDS];
    struct kernel_pointer pointers[2];
    struct exec_launch launch;
    struct exec_result result;
    struct ptx_module *module;
};

/* cmocka's fixture: one block of 64 threads, all checks, and a buffer of written zeros. */
int rig_create(void **state);
int rig_destroy(void **state);
#define RIG_TEST(function) cmocka_unit_test_setup_teardown(function, rig_create, rig_destroy)

/* `body` finds %t, the thread's index in its block, %c, the block's, %i, its index in the grid, and
 * %ai and %bi, the addresses of a[i] and b[i]. It may use %r0 to %r9, %d0 to %d9 and %p0 to %p3. */
void rig_run(struct rig *rig, const char *declarations, const char *body);
/* The same, by the plain path and then with every shortcut. Asserts that words and faults agree. */
void rig_run_both_ways(struct rig *rig, const char *declarations, const char *body);
/* Asserts that the launch had exactly one fault, of this kind. */
const struct fault *rig_fault(const struct rig *rig, enum fault_kind kind);
void rig_assert_silent(const struct rig *rig);
