/* For calls that do one job and differ in their signatures: their arguments, by name. */
#pragma once

#include "libraries/library.h"

/* Declares `struct NAME`, whose fields are pointers named as parameters are, and NAME_fields. */
#define BINDING(name, ...) \
    struct name {          \
        __VA_ARGS__;       \
    };                     \
    __attribute__((unused)) static const char name##_fields[] = #__VA_ARGS__

/* What a field points to if the call has no such parameter: 0. */
extern const uint64_t library_absent;

static inline bool library_has(const void *field) {
    return field != &library_absent;
}

/* Points each field at its argument. A row must always use the same binding. */
void library_bind(const struct library_call *call, const char *fields, void *binding, size_t size);
