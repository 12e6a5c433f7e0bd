#include "libraries/numbers.h"

#include "exec/ops/lanes/formats.h"

#include <math.h>
#include <string.h>

const struct value_type numbers_types[DATA_TYPE_COUNT] = {
    [DATA_F32] = {"float32", 'f', 4, 1},
    [DATA_F64] = {"float64", 'f', 8, 1},
    [DATA_F16] = {"float16", 'f', 2, 1},
    [DATA_I8] = {"int8", 'i', 1, 1},
    [DATA_C32] = {"complex64", 'c', 8, 1},
    [DATA_C64] = {"complex128", 'c', 16, 1},
    [DATA_C16] = {"complex32", 'c', 4, 1},
    [DATA_CI8] = {"complex int8", 'c', 2, 1},
    [DATA_U8] = {"uint8", 'u', 1, 1},
    [DATA_I32] = {"int32", 'i', 4, 1},
    [DATA_U32] = {"uint32", 'u', 4, 1},
    [DATA_BF16] = {"bfloat16", 'f', 2, 1},
    [DATA_CBF16] = {"complex bfloat16", 'c', 4, 1},
    [DATA_I16] = {"int16", 'i', 2, 1},
    [DATA_U16] = {"uint16", 'u', 2, 1},
    [DATA_I64] = {"int64", 'i', 8, 1},
    [DATA_U64] = {"uint64", 'u', 8, 1},
    [DATA_E4M3] = {"float8_e4m3", 'f', 1, 1},
    [DATA_E5M2] = {"float8_e5m2", 'f', 1, 1},
};

const struct value_type *numbers_type(int64_t data_type) {
    return (uint64_t)data_type < DATA_TYPE_COUNT && numbers_types[data_type].name
               ? &numbers_types[data_type]
               : NULL;
}

const struct value_type *numbers_type_of_letter(char letter) {
    static const char letters[] = {
        [DATA_F32] = 'S', [DATA_F64] = 'D', [DATA_F16] = 'H', [DATA_C32] = 'C', [DATA_C64] = 'Z'};
    const char *found = letter ? memchr(letters, letter, sizeof letters) : NULL;
    return found ? &numbers_types[found - letters] : NULL;
}

const struct value_type *numbers_real_type(const struct value_type *type) {
    if (!numbers_is_complex(type))
        return type;
    return type == TYPE_OF(CBF16) ? TYPE_OF(BF16) : type - DATA_C32;
}

static uint32_t mode_of(enum data_type code) {
    return code == DATA_F16    ? PTX_F16
           : code == DATA_BF16 ? PTX_BF16
           : code == DATA_E4M3 ? PTX_E4M3 | MODE_FINITE
                               : PTX_E5M2 | MODE_FINITE;
}

static double load_real(const struct value_type *type, const void *array, int64_t index) {
    uint64_t bits = 0;
    unsigned spare = 64 - 8 * type->size;
    memcpy(&bits, (const char *)array + index * type->size, type->size);
    if (type->kind != 'f')
        return type->kind == 'u' ? (double)bits : (double)((int64_t)(bits << spare) >> spare);
    if (type->size >= sizeof(float))
        return type == TYPE_OF(F64) ? f64_value(bits) : f32_value((uint32_t)bits);
    return ops_small_read((uint32_t)bits, mode_of(numbers_code(type)));
}

static uint64_t integer_bits(const struct value_type *type, double value) {
    int bits = 8 * (int)type->size - (type->kind == 'i');
    double limit = ldexp(1, bits);
    value = isnan(value) ? 0 : fmax(nearbyint(value), type->kind == 'i' ? -limit : 0);
    return value >= limit ? UINT64_MAX >> (64 - bits)
           : value < 0    ? (uint64_t)(int64_t)value
                          : (uint64_t)value;
}

static void store_real(const struct value_type *type, void *array, int64_t index, double value) {
    uint64_t bits = type->kind != 'f'      ? integer_bits(type, value)
                    : type == TYPE_OF(F64) ? f64_bits(value)
                    : type == TYPE_OF(F32) ? f32_bits((float)value)
                                           : ops_small_write(value, mode_of(numbers_code(type)));
    memcpy((char *)array + index * type->size, &bits, type->size);
}

double complex numbers_load(const struct value_type *type, const void *array, int64_t index) {
    const struct value_type *real = numbers_real_type(type);
    if (real == type)
        return load_real(type, array, index);
    return __builtin_complex(load_real(real, array, 2 * index),
                             load_real(real, array, 2 * index + 1));
}

void numbers_store(const struct value_type *type, void *array, int64_t index,
                   double complex value) {
    const struct value_type *real = numbers_real_type(type);
    store_real(real, array, real == type ? index : 2 * index, creal(value));
    if (real != type)
        store_real(real, array, 2 * index + 1, cimag(value));
}

static void widen(const struct value_type *type, float *to, const uint16_t *from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i] = type == TYPE_OF(F16) ? f16_value(from[i]) : f32_value((uint32_t)from[i] << 16);
}

static void narrow(const struct value_type *type, uint16_t *to, const float *from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i] = (uint16_t)(type == TYPE_OF(F16) ? f16_nearest(from[i]) : bf16_nearest(from[i]));
}

static bool is_half(const struct value_type *type) {
    return type == TYPE_OF(F16) || type == TYPE_OF(BF16);
}

void numbers_convert(const struct value_type *to_type, void *to, int64_t to_leading,
                     const struct value_type *from_type, const void *from, int64_t from_leading,
                     int64_t rows, int64_t columns) {
    for (int64_t column = 0; column < columns && rows > 0; column++) {
        void *target = (char *)to + column * to_leading * to_type->size;
        const void *source = (const char *)from + column * from_leading * from_type->size;
        if (to_type == from_type)
            memmove(target, source, (size_t)rows * to_type->size);
        else if (to_type == TYPE_OF(F32) && is_half(from_type))
            widen(from_type, target, source, rows);
        else if (from_type == TYPE_OF(F32) && is_half(to_type))
            narrow(to_type, target, source, rows);
        else
            for (int64_t row = 0; row < rows; row++)
                numbers_store(to_type, target, row, numbers_load(from_type, source, row));
    }
}
