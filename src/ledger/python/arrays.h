/* Reads a framework's array from its own fields, as adapter_python.h describes. The caller holds
 * a reference to the array, whose class is exactly the layout's. Neither sets an exception. */
#pragma once

#include "ledger/adapter_python.h"

enum { PYTHON_ARRAY_MOST_RANK = 8, PYTHON_ARRAY_MOST_WORDS = 4 + 2 * PYTHON_ARRAY_MOST_RANK };

/* Writes its words, and gives their number; or 0 if it must be described in Python. */
size_t python_array_read(struct cuwhy_array_layout *layout, void *array,
                         int64_t words[PYTHON_ARRAY_MOST_WORDS]);
/* Takes what Python then said, so that arrays of that element type can be read from now on. */
void python_array_learn(struct cuwhy_array_layout *layout, void *array, const int64_t *words,
                        size_t count);
