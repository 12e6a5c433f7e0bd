/* Keeps SIGSEGV unblocked, since the kernel kills a thread that faults while it is blocked.
 *
 * Where the program blocks SIGSEGV, SIGSTKFLT is blocked in its place. Linux never sends that
 * signal. So the program's wish stays in the kernel's mask, and follows it into new threads, across
 * exec, and through handlers and siglongjmp. When the program reads a mask, SIGSTKFLT is shown as
 * SIGPWR is, because programs block those two only when they block nearly everything.
 *
 * All of these are safe in a signal handler, and translate nothing before signal_mask_start(). */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* The program's calls must reach the replacements from here on. */
void signal_mask_start(void);

/* Gives `mask` itself or its translation in `room`. Null gives null. */
const sigset_t *signal_mask_for_kernel(const sigset_t *mask, sigset_t *room);
/* The reverse, in place. */
void signal_mask_for_program(sigset_t *mask);
/* For a mask that may be in either form: moves SIGSEGV, if it is there, to its stand-in. */
void signal_mask_adopt(sigset_t *mask);
/* The same for the calling thread, whose mask the kernel or the C library has set. */
void signal_mask_adopt_thread(void);
/* Whether a mask of the kernel's stands for one that blocks SIGSEGV. */
bool signal_mask_hides_segfault(const sigset_t *mask);

/* pthread_sigmask, as the program sees it. */
int signal_mask_change(int how, const sigset_t *mask, sigset_t *old);
