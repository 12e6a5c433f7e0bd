/* Reading the program's memory through pointers that may be wild. Each costs a system call, unless
 * the bytes are on the calling thread's stack. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* False if any of the bytes cannot be read. */
bool peek(void *to, const void *from, size_t size);
/* How many leading bytes can be read. */
size_t peek_readable(const void *from, size_t size);
/* Null if it cannot be read up to its end, or is longer than `limit`. */
char *peek_string(struct arena *arena, const char *from, size_t limit);

/* If so, one is as readable as the other. */
bool peek_is_same_page(const void *a, const void *b);

/* The end of the calling thread's stack; 0 if it is running on some other stack. */
uintptr_t peek_stack_top(void);

enum host_memory { HOST_UNMAPPED, HOST_NO_ACCESS, HOST_STACK, HOST_HEAP, HOST_STATIC };

/* Whether the range has no hole in it, whatever its protection. One system call for any size. */
bool peek_is_mapped(const void *address, size_t size);
/* What the address is in the process's own memory. Slow: for findings only. */
enum host_memory peek_classify(const void *address);
