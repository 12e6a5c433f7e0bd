/* Turns Python's objects into the words of cuwhy_next_launch(). */
#pragma once

#include "ledger/adapter_python.h"

#include <stdbool.h>

/* The items of a tuple, or where that is null, of an array. */
struct python_items {
    void *tuple;
    void *const *array;
    size_t length;
};

/* Describes those that `places` gives, as this thread's next launch. Its `holder` is not looked at,
 * and it has `indices` only for a tuple. False with a Python exception set. */
bool python_arguments_send(struct cuwhy_reader *reader, const struct python_items *items,
                           const struct cuwhy_argument_places *places);

/* Hands the exception that is set to the adapter. False if one is still set, and is the program's
 * own to see, as KeyboardInterrupt is. */
bool python_arguments_excuse(struct cuwhy_reader *reader);
