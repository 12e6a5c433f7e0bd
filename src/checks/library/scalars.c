/* Nothing records a host variable's type. But alpha is nearly always 1, and the bits of a 1 of one
 * type are no number that anyone means in another. */
#include "checks/library/scalars.h"

#include "base/heap.h"
#include "base/text.h"
#include "checks/library/operands.h"
#include "host/peek.h"

#include <math.h>
#include <string.h>

static const struct one {
    const char *type;
    char kind;
    uint32_t size;
    uint64_t bits;
} ones[] = {
    {"float64", 'f', 8, 0x3ff0000000000000},
    {"float32", 'f', 4, 0x3f800000},
    {"int32", 'i', 4, 1},
    {"float16", 'f', 2, 0x3c00},
    {"bfloat16", 'f', 2, 0x3f80},
};

/* Two bytes match by chance in one of 65536 numbers. */
static bool is_unlikely_single(uint64_t bits) {
    enum { TWO_HALF_ONES = 0x3c003c00, TWO_BRAIN_ONES = 0x3f803f80 };
    float value;
    memcpy(&value, &bits, sizeof value);
    return bits == TWO_HALF_ONES || bits == TWO_BRAIN_ONES ||
           !(fabsf(value) > 1e-20F && fabsf(value) < 1e20F);
}

static bool holds(const struct library_operand *scalar, uint64_t bits, const struct one *one) {
    const struct value_type *type = scalar->type;
    if (one->size > type->size)
        return !bits && peek(&bits, (const void *)scalar->address, one->size) && bits == one->bits;
    if (one->size == type->size)
        return one->kind != type->kind && bits == one->bits;
    if (one->size == 2)
        return type->kind == 'f' && type->size == 4 && (uint16_t)bits == one->bits &&
               is_unlikely_single(bits);
    /* A double that is one step above a round number has the low bits of the integer 1. */
    return one->kind == 'f' && (uint32_t)bits == one->bits;
}

void library_check_scalar_type(struct library_work *work, const struct library_operand *scalar) {
    uint64_t bits = 0;
    if (scalar->access != CUWHY_READS || scalar->type->kind == 'c' || !scalar->name ||
        !string_equals(scalar->name, "alpha"))
        return;
    memcpy(&bits, scalar->value, scalar->type->size);
    const struct one *one = ones;
    while (one < ones + COUNT_OF(ones) && !holds(scalar, bits, one))
        one++;
    if (one == ones + COUNT_OF(ones))
        return;
    struct finding *finding = library_finding(work, FINDING_KERNEL_ARGUMENTS, "type of alpha");
    finding->severity = FINDING_WARNING;
    finding_title(finding, "%s reads alpha as %s, but it seems to be a %s", work->name,
                  scalar->type->name, one->type);
    finding_note(finding, "its bytes are those of the %s 1, which the call takes for %s", one->type,
                 bits ? "another number" : "0");
    finding_fix(finding,
                "keep alpha, and beta if the call has one, in variables of type %s: the routine or "
                "its compute type decides that",
                scalar->type->name);
    uint64_t cause = cause_of(finding);
    if (finding_send(finding))
        work->cause = cause;
}
