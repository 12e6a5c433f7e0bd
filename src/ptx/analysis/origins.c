#include "ptx/analysis/origins.h"

#include "base/vector.h"
#include "ptx/analysis/access.h"
#include "ptx/mnemonic.h"
#include "ptx/walk.h"

enum { LARGEST_ALIGNMENT_MASK = 0xffff, LARGEST_ELEMENT_SHIFT = 16, MAX_CHAIN = 16 };

static const struct ptx_origin number = {.nature = PTX_NUMBER, .object = PTX_VARYING_OBJECT};
static const struct ptx_origin mixture = {.nature = PTX_MIXTURE, .object = PTX_VARYING_OBJECT};

struct finder {
    struct ptx_origins origins;
    VECTOR(struct ptx_object) objects;
    struct map object_at; /* By variable id and offset. */
};

static uint32_t object_for(struct finder *finder, struct ptx_object object) {
    uint64_t key = (uint64_t)(object.variable ? object.variable->id + 1 : 0) << 32 | object.offset;
    if (object.variable && object.size == object.variable->size)
        key |= UINT32_MAX;
    uintptr_t index = (uintptr_t)map_get(&finder->object_at, key);
    if (!index) {
        index = finder->objects.count;
        VECTOR_PUSH(&finder->objects, object);
        map_put(&finder->object_at, key, (void *)index);
    }
    return (uint32_t)index;
}

static void add_variable(const struct ptx_operand *operand, void *context) {
    struct finder *finder = context;
    if (operand->kind == PTX_VARIABLE)
        finder->origins.of_variables[operand->variable->id] =
            object_for(finder, (struct ptx_object){operand->variable, 0, operand->variable->size});
}

static bool adds_constant(const struct ptx_instruction *instruction) {
    return instruction->mnemonic->opcode == PTX_OP_ADD && instruction->operand_count == 3 &&
           instruction->operands[2].kind == PTX_INTEGER;
}

static bool moves_address(const struct ptx_instruction *instruction) {
    enum ptx_opcode opcode = instruction->mnemonic->opcode;
    return opcode == PTX_OP_MOV || opcode == PTX_OP_CVTA || adds_constant(instruction);
}

/* Follows moves and constant sums from an address back to a variable. */
static const struct ptx_variable *variable_behind(const struct ptx_ssa *ssa,
                                                  const struct ptx_instruction *instruction,
                                                  int64_t *offset) {
    for (unsigned i = 0; instruction && i < MAX_CHAIN; i++) {
        const struct ptx_operand *operand = &instruction->operands[1];
        if (adds_constant(instruction))
            *offset = (int64_t)((uint64_t)*offset + (uint64_t)instruction->operands[2].value);
        else if (i && !moves_address(instruction))
            return NULL;
        *offset = (int64_t)((uint64_t)*offset + (uint64_t)operand->value);
        if (operand->kind == PTX_ADDRESS)
            operand = operand->elements;
        if (operand->kind == PTX_VARIABLE)
            return operand->variable;
        instruction = ptx_sole_definition(ssa, ptx_step_of(ssa, instruction)->reads[1]);
    }
    return NULL;
}

static uint32_t place_in_arguments(const struct ptx_origins *origins,
                                   const struct ptx_variable *variable, int64_t offset,
                                   uint32_t size) {
    bool is_parameter = variable && variable->space == PTX_PARAM &&
                        origins->flat->originals[variable->id] == variable;
    if (!is_parameter || offset < 0 || (uint64_t)offset + size > variable->size ||
        variable->offset + offset + size > origins->ssa->function->parameter_size)
        return 0;
    return variable->offset + (uint32_t)offset + 1;
}

uint32_t ptx_argument_addressed(const struct ptx_origins *origins,
                                const struct ptx_instruction *instruction, uint32_t operand,
                                uint32_t size) {
    const struct ptx_instruction *source =
        ptx_sole_definition(origins->ssa, ptx_step_of(origins->ssa, instruction)->reads[operand]);
    int64_t offset = instruction->operands[operand].value;
    if (!source || !moves_address(source))
        return 0;
    const struct ptx_variable *variable = variable_behind(origins->ssa, source, &offset);
    return place_in_arguments(origins, variable, offset, size);
}

static void introduce_argument(struct finder *finder, uint32_t index, const struct map *pointers) {
    struct ptx_origins *origins = &finder->origins;
    const struct ptx_value *value = &origins->ssa->values[index];
    unsigned size = ptx_type_size(value->instruction->mnemonic->types[0]);
    int64_t offset = (int64_t)value->element * size;
    const struct ptx_variable *variable =
        variable_behind(origins->ssa, value->instruction, &offset);
    uint32_t place = size <= 8 ? place_in_arguments(origins, variable, offset, size) : 0;
    if (!place--)
        return;
    origins->argument[index] = place + 1;
    if (size == 8 && ptx_value_width(origins->ssa, index) == 64) {
        origins->introduced[index] = object_for(finder, (struct ptx_object){.offset = place});
        origins->of[index].is_pointer_root =
            variable->pointer_attributes || map_get(pointers, place);
    }
}

static void introduce(struct finder *finder, uint32_t index, const struct map *pointers) {
    struct ptx_origins *origins = &finder->origins;
    const struct ptx_instruction *instruction = origins->ssa->values[index].instruction;
    if (!instruction)
        return;
    const struct ptx_local *local =
        origins->flat->sources[instruction - origins->ssa->function->instructions].local;
    int64_t offset = 0;
    const struct ptx_variable *depot =
        local ? variable_behind(origins->ssa, instruction, &offset) : NULL;
    if (depot) {
        origins->introduced[index] =
            object_for(finder, (struct ptx_object){depot, local->offset, local->size});
        origins->of[index].is_pointer_root = true;
    } else if (instruction->mnemonic->opcode == PTX_OP_LD) {
        introduce_argument(finder, index, pointers);
    }
}

struct ptx_origin ptx_origin_of_operand(const struct ptx_origins *origins,
                                        const struct ptx_instruction *instruction, uint32_t index) {
    const struct ptx_operand *operand = &instruction->operands[index];
    if (operand->kind == PTX_ADDRESS)
        operand = operand->elements;
    if (operand->kind == PTX_VARIABLE)
        return (struct ptx_origin){.nature = PTX_POINTER,
                                   .object = origins->of_variables[operand->variable->id],
                                   .is_traced = true};
    if (operand->kind == PTX_REGISTER)
        return origins->of[ptx_step_of(origins->ssa, instruction)->reads[index]];
    return number;
}

/* Of the operands [first, end). */
static enum ptx_nature strongest(const struct ptx_origins *origins,
                                 const struct ptx_instruction *instruction, uint32_t first,
                                 uint32_t end) {
    enum ptx_nature found = PTX_UNSET;
    for (uint32_t i = first; i < end; i++) {
        enum ptx_nature nature = ptx_origin_of_operand(origins, instruction, i).nature;
        found = nature > found ? nature : found;
    }
    return found;
}

/* The one operand of a sum that is more of a pointer than the other. */
static uint32_t side_of_sum(enum ptx_nature left, enum ptx_nature right) {
    if (left == right || left == PTX_MIXTURE || right == PTX_MIXTURE)
        return 0;
    return left > right ? 1 : 2;
}

static bool is_address_sized(enum ptx_type type) {
    return ptx_type_size(type) >= 4 && ptx_type_size(type) <= 8 && !ptx_type_is_float(type);
}

static bool rounds_down(const struct ptx_operand *mask, enum ptx_type type) {
    int64_t value = ptx_type_size(type) == 4 ? (int32_t)mask->value : mask->value;
    return mask->kind == PTX_INTEGER && ~(uint64_t)value <= LARGEST_ALIGNMENT_MASK;
}

uint32_t ptx_origin_source(const struct ptx_origins *origins, uint32_t value) {
    const struct ptx_instruction *instruction = origins->ssa->values[value].instruction;
    if (!instruction || origins->introduced[value] ||
        instruction->operands[0].kind != PTX_REGISTER ||
        !ptx_opcode_is(instruction->mnemonic->opcode, PTX_PURE) || instruction->operand_count < 2 ||
        !is_address_sized(instruction->mnemonic->types[0]))
        return 0;
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    uint32_t count = instruction->operand_count;
    enum ptx_nature left = strongest(origins, instruction, 1, 2);
    enum ptx_nature right = count > 2 ? strongest(origins, instruction, 2, 3) : PTX_UNSET;
    const struct ptx_operand *last = &instruction->operands[count - 1];
    switch (mnemonic->opcode) {
    case PTX_OP_MOV:
    case PTX_OP_CVTA:
        return instruction->operands[1].kind != PTX_VECTOR;
    case PTX_OP_CVT:
        return left == PTX_POINTER && is_address_sized(mnemonic->types[1]);
    case PTX_OP_MAPA:
        /* The same variable, in another block of the cluster. */
        return left == PTX_POINTER;
    case PTX_OP_SELP:
        return count == 4;
    case PTX_OP_ADD:
        return count == 3 ? side_of_sum(left, right) : 0;
    case PTX_OP_SUB:
        return count == 3 && right <= PTX_NUMBER && side_of_sum(left, right) == 1;
    case PTX_OP_MAD:
        return count == 4 && left < PTX_POINTER && right < PTX_POINTER &&
                       side_of_sum(PTX_NUMBER, strongest(origins, instruction, 3, 4)) == 2
                   ? 3
                   : 0;
    case PTX_OP_AND:
        return left == PTX_POINTER && rounds_down(last, mnemonic->types[0]);
    case PTX_OP_OR:
    case PTX_OP_XOR:
        /* Swizzles and disjoint sums. In 64 bits, these could also tag or hide a pointer. */
        return count == 3 && left == PTX_POINTER && right <= PTX_NUMBER &&
               (ptx_type_size(mnemonic->types[0]) == 4 ||
                (last->kind == PTX_INTEGER && (uint64_t)last->value <= LARGEST_ALIGNMENT_MASK));
    default:
        return 0;
    }
}

static struct ptx_origin meet(struct ptx_origin a, struct ptx_origin b) {
    a.nature = a.nature > b.nature ? a.nature : b.nature;
    if (b.object && a.object != b.object)
        a.object = a.object ? PTX_VARYING_OBJECT : b.object;
    a.is_traced |= b.is_traced;
    return a;
}

/* As q - p is computed, where nothing else shows that the two are pointers. */
static bool scales_difference(const struct ptx_origins *origins,
                              const struct ptx_instruction *instruction) {
    enum ptx_opcode opcode = instruction->mnemonic->opcode;
    if ((opcode != PTX_OP_SHR && opcode != PTX_OP_DIV) || instruction->operand_count != 3 ||
        instruction->operands[2].kind != PTX_INTEGER ||
        (opcode == PTX_OP_SHR && instruction->operands[2].value > LARGEST_ELEMENT_SHIFT))
        return false;
    const struct ptx_instruction *difference =
        ptx_sole_definition(origins->ssa, ptx_step_of(origins->ssa, instruction)->reads[1]);
    if (!difference || difference->mnemonic->opcode != PTX_OP_SUB || difference->operand_count != 3)
        return false;
    /* Arguments that are pointers are known from the launch. */
    struct ptx_origin left = ptx_origin_of_operand(origins, difference, 1);
    struct ptx_origin right = ptx_origin_of_operand(origins, difference, 2);
    return left.nature == PTX_MAYBE_POINTER && right.nature == PTX_MAYBE_POINTER &&
           !left.is_traced && !right.is_traced;
}

/* For a result that inherits no object. */
static struct ptx_origin computed(const struct ptx_origins *origins, uint32_t value) {
    const struct ptx_instruction *instruction = origins->ssa->values[value].instruction;
    enum ptx_opcode opcode = instruction->mnemonic->opcode;
    unsigned width = ptx_value_width(origins->ssa, value);
    struct ptx_origin opaque = number;
    if (origins->of[value].is_pointer_root)
        opaque.nature = PTX_POINTER;
    else if (width == 64 && ptx_type_size(instruction->mnemonic->types[0]) == 8)
        opaque.nature = PTX_MAYBE_POINTER;
    if (!ptx_opcode_is(opcode, PTX_PURE) || instruction->operand_count < 2 ||
        instruction->operands[1].kind == PTX_VECTOR)
        return opaque;
    if (width < 32)
        return number;

    enum ptx_nature nature = strongest(origins, instruction, 1, instruction->operand_count);
    const struct ptx_operand *last = &instruction->operands[instruction->operand_count - 1];
    if (opcode == PTX_OP_REM || (opcode == PTX_OP_AND && last->kind == PTX_INTEGER &&
                                 (uint64_t)last->value <= LARGEST_ALIGNMENT_MASK))
        return number;
    if (opcode == PTX_OP_SUB && instruction->operand_count == 3) {
        struct ptx_origin left = ptx_origin_of_operand(origins, instruction, 1);
        struct ptx_origin right = ptx_origin_of_operand(origins, instruction, 2);
        if (ptx_origin_is_fixed(left) && ptx_origin_is_fixed(right) && left.object == right.object)
            return number;
    }
    if (nature >= PTX_POINTER || scales_difference(origins, instruction))
        return mixture;
    bool keeps_magnitude = opcode == PTX_OP_ADD || opcode == PTX_OP_SUB || opcode == PTX_OP_AND ||
                           opcode == PTX_OP_OR || opcode == PTX_OP_XOR || opcode == PTX_OP_MIN ||
                           opcode == PTX_OP_MAX;
    return keeps_magnitude && nature == PTX_MAYBE_POINTER ? opaque : number;
}

static struct ptx_origin evaluate(const struct ptx_origins *origins, uint32_t index) {
    const struct ptx_value *value = &origins->ssa->values[index];
    const struct ptx_instruction *instruction = value->instruction;
    struct ptx_origin origin = origins->of[value->previous];
    if (!instruction) {
        for (uint32_t i = 0; i < origins->ssa->flow.blocks[value->block].predecessor_count; i++)
            origin = meet(origin, origins->of[value->inputs[i]]);
        return origin;
    }
    if (origins->introduced[index]) {
        bool is_pointer = origins->of[index].is_pointer_root;
        return meet(origin,
                    (struct ptx_origin){.nature = is_pointer ? PTX_POINTER : PTX_MAYBE_POINTER,
                                        .object = origins->introduced[index],
                                        .is_traced = true});
    }
    uint32_t source = ptx_origin_source(origins, index);
    if (!source)
        return meet(origin, computed(origins, index));
    if (instruction->mnemonic->opcode == PTX_OP_SELP)
        origin = meet(origin, ptx_origin_of_operand(origins, instruction, 2));
    return meet(origin, ptx_origin_of_operand(origins, instruction, source));
}

static bool update(struct ptx_origins *origins, uint32_t first, uint32_t count) {
    bool changed = false;
    for (uint32_t i = first; i < first + count; i++) {
        struct ptx_origin old = origins->of[i];
        origins->of[i] = meet(old, evaluate(origins, i));
        changed |= origins->of[i].nature != old.nature || origins->of[i].object != old.object ||
                   origins->of[i].is_traced != old.is_traced;
    }
    return changed;
}

static void solve(struct ptx_origins *origins) {
    const struct ptx_ssa *ssa = origins->ssa;
    for (uint32_t i = 0; i < ssa->value_count; i++)
        origins->of[i] = (struct ptx_origin){.is_pointer_root = origins->of[i].is_pointer_root};
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = 0; i < ssa->flow.block_count; i++) {
            changed |= update(origins, ssa->blocks[i].first_merge, ssa->blocks[i].merge_count);
            for (uint32_t j = ssa->flow.blocks[i].first; j < ssa->flow.blocks[i].end; j++)
                changed |= update(origins, ssa->steps[j].first_result, ssa->steps[j].result_count);
        }
    }
}

/* Whatever reaches an address, or is converted as one, is a pointer. */
static bool promote_roots(struct ptx_origins *origins, bool *visited) {
    const struct ptx_ssa *ssa = origins->ssa;
    VECTOR(uint32_t) pending = {0};
    for (uint32_t i = 0; i < ssa->function->instruction_count; i++) {
        const struct ptx_instruction *instruction = &ssa->function->instructions[i];
        struct ptx_access accesses[PTX_MAX_ACCESSES];
        if (!ssa->steps[i].reads)
            continue;
        for (int j = ptx_accesses_of(instruction, accesses); j-- > 0;)
            VECTOR_PUSH(&pending, ssa->steps[i].reads[accesses[j].operand]);
        if (instruction->mnemonic->opcode == PTX_OP_CVTA)
            VECTOR_PUSH(&pending, ssa->steps[i].reads[1]);
    }
    bool promoted = false;
    while (pending.count) {
        uint32_t index = pending.items[--pending.count];
        const struct ptx_value *value = &ssa->values[index];
        if (!index || visited[index])
            continue;
        visited[index] = true;
        VECTOR_PUSH(&pending, value->previous);
        uint32_t source = ptx_origin_source(origins, index);
        if (!value->instruction) {
            for (uint32_t i = 0; i < ssa->flow.blocks[value->block].predecessor_count; i++)
                VECTOR_PUSH(&pending, value->inputs[i]);
        } else if (source) {
            const uint32_t *reads = ptx_step_of(ssa, value->instruction)->reads;
            VECTOR_PUSH(&pending, reads[source]);
            if (value->instruction->mnemonic->opcode == PTX_OP_SELP)
                VECTOR_PUSH(&pending, reads[2]);
        } else if (origins->of[index].nature == PTX_MAYBE_POINTER) {
            origins->of[index].is_pointer_root = promoted = true;
        }
    }
    VECTOR_FREE(&pending);
    return promoted;
}

struct ptx_origins ptx_origins_find(struct arena *arena, const struct ptx_flat *flat,
                                    const struct ptx_ssa *ssa,
                                    const struct kernel_pointer *pointers, size_t pointer_count) {
    struct finder finder = {.origins = {
                                .flat = flat,
                                .ssa = ssa,
                                .of = ARENA_ARRAY(arena, struct ptx_origin, ssa->value_count),
                                .introduced = ARENA_ARRAY(arena, uint32_t, ssa->value_count),
                                .argument = ARENA_ARRAY(arena, uint32_t, ssa->value_count),
                                .of_variables = ARENA_ARRAY(arena, uint32_t, flat->variable_count),
                            }};
    struct ptx_origins *origins = &finder.origins;
    struct map listed = {0};
    for (size_t i = 0; i < pointer_count; i++)
        map_put(&listed, pointers[i].offset, (void *)&pointers[i]);
    VECTOR_PUSH(&finder.objects, (struct ptx_object){0});
    ptx_walk_function(ssa->function, add_variable, &finder);
    for (uint32_t i = 1; i < ssa->value_count; i++)
        introduce(&finder, i, &listed);

    solve(origins);
    if (promote_roots(origins, ARENA_ARRAY(arena, bool, ssa->value_count)))
        solve(origins);

    origins->object_count = (uint32_t)finder.objects.count;
    origins->objects =
        arena_copy(arena, finder.objects.items, finder.objects.count * sizeof *origins->objects);
    VECTOR_FREE(&finder.objects);
    map_free(&finder.object_at);
    map_free(&listed);
    return *origins;
}
