/* The two stacks that a site is made of. Frames are interned, so a pointer names one.
 *
 * LOCK_SITES guards their caches. On first meeting a frame they let go of it, to call the loader
 * and look at files, so the caller holds no other lock. */
#pragma once

#include "base/finding.h"
#include "host/framework.h"

enum {
    SITE_MOST_NATIVE = 32,
    SITE_MOST_PYTHON = 64,
    SITE_MOST_STEPS = SITE_MOST_NATIVE + 24, /* With cuwhy's own frames. */
};

struct site_stack {
    const struct site_frame *frames[SITE_MOST_NATIVE + SITE_MOST_PYTHON];
    size_t count;
    /* Where a native walk found each return address. Null for an interrupted instruction. */
    const uintptr_t *slots[SITE_MOST_STEPS];
    size_t slot_count;
};

/* Fills an empty stack with the native frames above cuwhy's own, up to Python's interpreter. Needs
 * LOCK_SITES. */
void site_native_walk(struct site_stack *stack);
/* Likewise from a signal handler, without the lock, starting at the interrupted instruction. */
void site_native_interrupted(struct site_stack *stack, uintptr_t instruction);

/* An address in the object that holds Python's interpreter, or 0. */
uintptr_t site_python_interpreter(void);
/* Call before the next two, with no lock. Its first calls find the interpreter and probe it. */
void site_python_prepare(void);
/* Adds the calling thread's Python frames. False unless their layout is known. Needs LOCK_SITES. */
bool site_python_walk(struct site_stack *stack);
/* Stands for what site_python_walk() would add, quickly and with no lock: once a walk has been made
 * under a digest, every walk under that digest gives the same frames. 0 if there are none. */
uint64_t site_python_digest(void);
/* Makes all later digests differ from those so far. */
void site_python_forget(void);
/* For any other interpreter, adds them through its public API. That takes the GIL, so no lock of
 * ours may be held. */
void site_python_ask(struct site_stack *stack);

/* Whether a Python file or a native object is a framework's, a toolkit's or the system's. */
bool site_path_is_foreign(const char *path);
/* Whether it is one of the libraries that NVIDIA builds on CUDA, such as cuBLAS. */
bool site_path_is_library(const char *path);
/* The frame of a return address, which lasts for ever. Calls the loader the first time. */
const struct site_frame *site_native_frame(uintptr_t address);
/* Whether a native object makes only the calls that its own caller asks for. */
bool site_path_passes_calls_on(const char *path);
/* Whether a native object is a library that a package manager or `make install` has put in place.
 */
bool site_path_is_installed(const char *path);
/* CUWHY_CUDA_C if the path is in no framework. */
enum cuwhy_framework site_path_framework(const char *path);
