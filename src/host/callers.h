/* A whole native stack, kept as addresses until a failure makes it worth naming. */
#pragma once

#include "base/arena.h"

struct callers;

/* Takes tens of microseconds. To free(). Hold no lock. */
struct callers *callers_take(void);
/* The outermost of PyTorch's operators on the stack, as "aten::embedding"; or null. Takes null.
 * Calls the loader. */
const char *callers_find_operator(const struct callers *callers, struct arena *arena);
