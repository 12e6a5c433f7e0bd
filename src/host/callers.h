/* Whole native stacks, kept as addresses until a failure makes them worth naming. */
#pragma once

#include "base/arena.h"

struct callers;

/* Gives the stacks of `earlier`, which may be null, and the present one. They last for ever. Takes
 * tens of microseconds. Hold no lock. */
const struct callers *callers_add(const struct callers *earlier);
/* The outermost of PyTorch's operators, as "aten::embedding", if all the stacks have the same; else
 * null. Takes null. Calls the loader. */
const char *callers_find_operator(const struct callers *callers, struct arena *arena);
