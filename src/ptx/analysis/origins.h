/* Which object each pointer came from. */
#pragma once

#include "ptx/analysis/flatten.h"
#include "ptx/analysis/ssa.h"
#include "ptx/fault.h"

/* Something that a pointer is known, before the kernel runs, to come from. */
struct ptx_object {
    const struct ptx_variable *variable; /* Null for what a kernel's argument points to. */
    uint32_t offset; /* Of the argument in its buffer, or of a local variable in its depot. */
    uint64_t size;   /* Of the variable. */
};

/* Each is what remains when values of the earlier ones meet it. */
enum ptx_nature {
    PTX_UNSET,
    PTX_NUMBER,
    PTX_MAYBE_POINTER, /* 64 bits from outside. */
    PTX_POINTER,
    /* Made of pointers in some other way, as q - p is. Adding it to a pointer may lead anywhere. */
    PTX_MIXTURE,
};

/* The object is known only when the kernel runs. */
#define PTX_VARYING_OBJECT UINT32_MAX

struct ptx_origin {
    enum ptx_nature nature;
    uint32_t object; /* An index into the objects, where 0 is none, or PTX_VARYING_OBJECT. */
    bool is_traced;  /* On some path it comes from one of the objects. */
    bool is_pointer_root;
};

struct ptx_origins {
    const struct ptx_flat *flat;
    const struct ptx_ssa *ssa;
    struct ptx_origin *of;  /* By value. */
    uint32_t *introduced;   /* By value: the object that its instruction brings in, or 0. */
    uint32_t *of_variables; /* By id: the variable's object. */
    /* By value: for one read from a fixed place in the argument buffer, its offset plus one. */
    uint32_t *argument;
    struct ptx_object *objects;
    uint32_t object_count;
};

/* `pointers` are a launch's. They only settle which side of a sum is the pointer, where the code
 * does not show it. */
struct ptx_origins ptx_origins_find(struct arena *arena, const struct ptx_flat *flat,
                                    const struct ptx_ssa *ssa,
                                    const struct kernel_pointer *pointers, size_t pointer_count);

/* Of a register, a variable, a constant or an address's base. */
struct ptx_origin ptx_origin_of_operand(const struct ptx_origins *origins,
                                        const struct ptx_instruction *instruction,
                                        uint32_t operand);
/* The operand that a value inherits its object from, or 0 if it does not. For selp it is 1, and
 * operand 2 counts as well. */
uint32_t ptx_origin_source(const struct ptx_origins *origins, uint32_t value);

/* For an address that is always the same place in the argument buffer, and has `size` bytes of its
 * parameter left: that offset plus one. Else 0. */
uint32_t ptx_argument_addressed(const struct ptx_origins *origins,
                                const struct ptx_instruction *instruction, uint32_t operand,
                                uint32_t size);

static inline bool ptx_origin_is_fixed(struct ptx_origin origin) {
    return origin.nature == PTX_POINTER && origin.object && origin.object != PTX_VARYING_OBJECT;
}
