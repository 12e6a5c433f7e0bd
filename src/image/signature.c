#include "image/signature.h"

#include "image/c_source.h"
#include "image/names.h"

#include <string.h>

static bool fit(const struct signature *signature, const struct parameter *parameters,
                uint32_t count) {
    for (const struct parameter *parameter = parameters; count--; parameter++) {
        if (parameter->kind == PARAMETER_SHAPED_ARRAY &&
            parameter_shape_slot(parameter) + 2 * parameter->rank > signature->slot_count)
            return false;
        if (parameter->is_memref && !parameter->type)
            return false;
        if (parameter->kind == PARAMETER_POINTER && parameter->slot >= signature->slot_count)
            return false;
    }
    return true;
}

/* A declaration that disagrees with the compiled size was misread, and is ignored. */
static void declare(struct parameter *parameter, struct arena *arena,
                    const struct c_declaration *declaration, uint32_t size) {
    const struct value_type *type = declaration->type;
    if (declaration->is_pointer ? size != sizeof(void *) : type && type->size != size)
        return;
    parameter->declared = arena_string(arena, declaration->text);
    if (declaration->is_pointer)
        parameter->kind = PARAMETER_POINTER;
    else if (type)
        parameter->kind = PARAMETER_SCALAR;
    if (type) {
        struct value_type kept = *type;
        kept.name = arena_string(arena, type->name);
        parameter->type = arena_copy(arena, &kept, sizeof kept);
    }
}

static void describe_from_c(struct signature *signature, struct arena *arena, const char *symbol,
                            const char *source) {
    uint32_t count = signature->slot_count;
    signature->parameter_count = count;
    signature->parameters = ARENA_ARRAY(arena, struct parameter, count);
    struct arena scratch = {0};
    struct readable_name name = name_decode(&scratch, symbol);
    const struct c_declaration *written =
        source ? c_find_kernel(&scratch, source, name.base, count) : NULL;
    for (uint32_t i = 0; i < count; i++) {
        struct parameter *parameter = &signature->parameters[i];
        parameter->slot = i;
        if (written)
            parameter->name = arena_string(arena, written[i].name);
        if (name.language == NAME_CXX && name.parameter_count == count) {
            const char *type = name.parameter_types[i];
            struct c_declaration mangled = c_parse_declaration(&scratch, type, strlen(type), NULL);
            declare(parameter, arena, &mangled, signature->slots[i].size);
        } else if (written) {
            declare(parameter, arena, &written[i], signature->slots[i].size);
        }
    }
    arena_free(&scratch);
}

void signature_describe(struct signature *signature, struct arena *arena, const char *symbol,
                        const struct parameter *described, uint32_t described_count,
                        const char *source) {
    if (described_count && fit(signature, described, described_count)) {
        signature->parameter_count = described_count;
        signature->parameters = arena_copy(arena, described, described_count * sizeof *described);
    } else {
        describe_from_c(signature, arena, symbol, source);
    }
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        struct parameter *parameter = &signature->parameters[i];
        signature->has_memrefs |= parameter->is_memref;
        parameter->named = parameter->name != NULL;
        if (!parameter->named)
            parameter->name = arena_format(arena, "argument %u", i + 1);
    }
}

struct signature signature_copy(const struct signature *signature, struct arena *arena) {
    struct signature copy = *signature;
    if (copy.slot_count)
        copy.slots = arena_copy(arena, copy.slots, copy.slot_count * sizeof *copy.slots);
    copy.parameters = ARENA_ARRAY(arena, struct parameter, copy.parameter_count);
    for (uint32_t i = 0; i < copy.parameter_count; i++) {
        struct parameter *parameter = &copy.parameters[i];
        *parameter = signature->parameters[i];
        parameter->name = arena_string(arena, parameter->name);
        parameter->declared = arena_string(arena, parameter->declared);
        if (parameter->type) {
            struct value_type *type = arena_copy(arena, parameter->type, sizeof *type);
            type->name = arena_string(arena, type->name);
            parameter->type = type;
        }
    }
    return copy;
}
