/* The types of the libraries' elements, and values of any of them. */
#pragma once

#include "image/value_type.h"

#include <complex.h>
#include <stdbool.h>
#undef I

/* cudaDataType */
enum data_type {
    DATA_F32,
    DATA_F64,
    DATA_F16,
    DATA_I8,
    DATA_C32,
    DATA_C64,
    DATA_C16,
    DATA_CI8,
    DATA_U8,
    DATA_I32 = 10,
    DATA_U32 = 12,
    DATA_BF16 = 14,
    DATA_CBF16,
    DATA_I16 = 20,
    DATA_U16 = 22,
    DATA_I64 = 24,
    DATA_U64 = 26,
    DATA_E4M3 = 28,
    DATA_E5M2,
    DATA_TYPE_COUNT
};

extern const struct value_type numbers_types[DATA_TYPE_COUNT];
#define TYPE_OF(name) (&numbers_types[DATA_##name])

/* Both give null for any other. */
const struct value_type *numbers_type(int64_t data_type);
const struct value_type *numbers_type_of_letter(char letter);

static inline enum data_type numbers_code(const struct value_type *type) {
    return (enum data_type)(type - numbers_types);
}

static inline bool numbers_is_complex(const struct value_type *type) {
    return type->kind == 'c';
}

/* The type of a complex type's parts; any other type itself. */
const struct value_type *numbers_real_type(const struct value_type *type);

/* An element of an array. A store rounds to nearest, and saturates an integer. */
double complex numbers_load(const struct value_type *type, const void *array, int64_t index);
void numbers_store(const struct value_type *type, void *array, int64_t index, double complex value);
/* Copies a matrix, column by column, from one type to another. */
void numbers_convert(const struct value_type *to_type, void *to, int64_t to_leading,
                     const struct value_type *from_type, const void *from, int64_t from_leading,
                     int64_t rows, int64_t columns);
