/* Visits the simple operands inside addresses, vectors, lists and pairs. */
#pragma once

#include "ptx/ptx.h"

typedef void ptx_visitor(const struct ptx_operand *operand, void *context);

/* Whether two address operands of one function are spelled alike. */
static inline bool ptx_is_same_address(const struct ptx_operand *a, const struct ptx_operand *b) {
    if (a->value != b->value || a->elements->kind != b->elements->kind)
        return false;
    return a->elements->kind == PTX_REGISTER ? a->elements->index == b->elements->index
                                             : a->elements->variable == b->elements->variable;
}

static inline bool ptx_has_elements(const struct ptx_operand *operand) {
    return operand->kind == PTX_ADDRESS || operand->kind == PTX_VECTOR ||
           operand->kind == PTX_LIST || operand->kind == PTX_PAIR;
}

/* A null operand has none. */
void ptx_walk_operand(const struct ptx_operand *operand, ptx_visitor *visit, void *context);
/* Every operand of every instruction, but not the guards. */
void ptx_walk_function(const struct ptx_function *function, ptx_visitor *visit, void *context);
