/* The calling thread's stack, as a site: native frames, then Python's. Takes no Python lock.
 * These may call the loader, so the caller holds no lock. */
#pragma once

#include "base/finding.h"
#include "host/framework.h"

/* Never null. Interned: it lasts for ever, and equal stacks give equal pointers. */
const struct site *site_here(void);
/* For a call from an adapter, whose native frames are only the interpreter's and slow to walk. */
const struct site *site_in_python(void);
/* The same, with a frame that lasts for ever before Python's. */
const struct site *site_in_python_through(const struct site_frame *frame);
/* For a failure: the same, but on a Python that we do not know it asks the interpreter, which takes
 * the GIL. */
const struct site *site_of_failure(void);
/* From a signal handler: the stack of the interrupted code, whose instruction is at `address`. */
const struct site *site_interrupted(uintptr_t address);

/* Until the loan ends, a thread of PyTorch's autograd engine that has no frame of the user's gets
 * this site's frames after its own. Loans may overlap, and then count only if they have one line.
 */
void site_lend(const struct site *site);
void site_end_loan(void);
/* Whether the site has no frames of the user's but those that are lent. For interned sites only. */
bool site_is_lent(const struct site *site);

/* The version of this process's Python if its frames cannot be read, so that only failures get a
 * Python line. Otherwise null. */
const char *site_unknown_python(void);

/* The framework that stands between the user's code and the call. For interned sites only. */
enum cuwhy_framework site_framework(const struct site *site);
/* Equal for two sites that differ only in frameworks' frames, in any process of the program. */
uint64_t site_user_hash(const struct site *site);
/* Whether one of NVIDIA's libraries, other than the runtime, made the call for its own ends. */
bool site_is_in_library(const struct site *site);
/* Whether the caller is an installed library that acts for itself: not the user's code, and not a
 * binding that passes the user's calls on. */
bool site_is_installed_caller(const struct site *site);
/* Whether that caller is one of PyTorch's own libraries. */
bool site_is_pytorchs_own(const struct site *site);
/* Whether a function of this name stands between the user's code and the call. */
bool site_passes_through(const struct site *site, const char *function);
