#include "instrument/plan.h"

#include "base/heap.h"
#include "base/vector.h"
#include "ptx/analysis/contract.h"
#include "ptx/analysis/verify.h"
#include "ptx/walk.h"

#include <string.h>

/* So that the distance between two offsets cannot overflow. */
#define LARGEST_OFFSET ((int64_t)1 << 60)

typedef VECTOR(struct check_point) point_list;

static void refuse_special_operands(const struct ptx_operand *operand, void *why_not) {
    if (operand->kind != PTX_VARIABLE || ((struct text *)why_not)->length)
        return;
    if (operand->variable->type == PTX_OPAQUE && operand->variable->space != PTX_PARAM)
        text_add(why_not, "it uses a texture or surface reference");
    else if (operand->variable->owner && operand->variable->space == PTX_GLOBAL)
        text_add(why_not, "it has a global variable inside a function");
}

static uint32_t object_of(const struct check_plan *plan, const struct ptx_instruction *instruction,
                          const struct ptx_access *access) {
    struct ptx_origin origin = ptx_origin_of_operand(&plan->origins, instruction, access->operand);
    if (ptx_origin_is_fixed(origin)) {
        const struct ptx_variable *variable = plan->origins.objects[origin.object].variable;
        enum ptx_space space = variable ? variable->space : PTX_GLOBAL;
        return access->space == PTX_GENERIC || access->space == space ? origin.object : 0;
    }
    if (instruction->operands[access->operand].elements->kind != PTX_REGISTER ||
        origin.nature == PTX_UNSET || access->space == PTX_PARAM)
        return 0;
    /* Only global memory can be looked up by address. */
    bool is_global = access->space == PTX_GENERIC || access->space == PTX_GLOBAL;
    return is_global || origin.is_traced ? PTX_VARYING_OBJECT : 0;
}

/* The store that gives a call one of its arguments, or null. */
static const struct ptx_instruction *store_of_argument(const struct check_plan *plan, uint32_t call,
                                                       uint32_t argument) {
    const struct ptx_instruction *instructions = plan->flat.function.instructions;
    const struct ptx_operand *list = &instructions[call].operands[2];
    if (argument >= list->count || list->elements[argument].kind != PTX_VARIABLE)
        return NULL;
    for (uint32_t i = call; i-- > plan->ssa.flow.blocks[plan->ssa.flow.block_of[call]].first;) {
        if (instructions[i].mnemonic->opcode == PTX_OP_ST &&
            ptx_parameter_accessed(&instructions[i]) == list->elements[argument].variable)
            return &instructions[i];
    }
    return NULL;
}

const char *check_plan_assertion_part(const struct check_plan *plan,
                                      const struct check_point *point, uint32_t argument,
                                      uint32_t *number) {
    const struct ptx_instruction *store = store_of_argument(plan, point->reported_as, argument);
    *number = 0;
    if (!store)
        return NULL;
    const struct ptx_instruction *given =
        ptx_sole_definition(&plan->ssa, ptx_step_of(&plan->ssa, store)->reads[1]);
    given = given && given->mnemonic->opcode == PTX_OP_MOV ? given : store;
    if (given->operands[1].kind == PTX_INTEGER)
        *number = (uint32_t)given->operands[1].value;
    struct ptx_origin origin = ptx_origin_of_operand(&plan->origins, store, 1);
    const struct ptx_variable *string =
        ptx_origin_is_fixed(origin) ? plan->origins.objects[origin.object].variable : NULL;
    return string && string->initial && memchr(string->initial, 0, string->size)
               ? (const char *)string->initial
               : NULL;
}

static bool has_index_arguments(const struct ptx_function *function,
                                const struct ptx_operand *list) {
    static const unsigned sizes[] = {8, 8, 8, 4, 4};
    bool fits = list->count == COUNT_OF(sizes);
    for (uint32_t i = 0; fits && i < list->count; i++)
        fits = list->elements[i].kind == PTX_REGISTER &&
               ptx_type_size(function->registers[list->elements[i].index].type) == sizes[i];
    return fits;
}

static void add_call(const struct check_plan *plan, uint32_t index, point_list *points,
                     struct text *why_not) {
    const struct ptx_operand *operands = plan->flat.function.instructions[index].operands;
    struct check_point point = {.kind = POINT_INDEX, .instruction = index, .reported_as = index};
    if (string_equals(operands[1].function->name, FAULT_INDEX_FUNCTION)) {
        if (!has_index_arguments(&plan->flat.function, &operands[2]))
            text_add(why_not, "its index checks have an unknown form");
        VECTOR_PUSH(points, point);
    } else if (string_equals(operands[1].function->name, "__assertfail")) {
        /* Nothing may be called between a call and the stores of its arguments. */
        point.kind = POINT_ASSERT;
        for (uint32_t i = 0; i < operands[2].count; i++) {
            const struct ptx_instruction *store = store_of_argument(plan, index, i);
            if (store && store - plan->flat.function.instructions < point.instruction)
                point.instruction = (uint32_t)(store - plan->flat.function.instructions);
        }
        if (points->count && VECTOR_LAST(points).instruction >= point.instruction)
            point.instruction = index;
        VECTOR_PUSH(points, point);
    }
}

static void add_points(const struct check_plan *plan, uint32_t index, point_list *points,
                       struct text *why_not) {
    const struct ptx_instruction *instruction = &plan->flat.function.instructions[index];
    struct check_point point = {.kind = POINT_TRAP, .instruction = index, .reported_as = index};
    if (instruction->mnemonic->opcode == PTX_OP_CALL) {
        add_call(plan, index, points, why_not);
        return;
    }
    if (instruction->mnemonic->opcode == PTX_OP_TRAP)
        VECTOR_PUSH(points, point);
    struct ptx_access accesses[PTX_MAX_ACCESSES];
    int count = ptx_accesses_of(instruction, accesses);
    if (count < 0)
        text_format(why_not, "cuwhy cannot tell what %s touches", instruction->mnemonic->spelling);
    for (int i = 0; i < count; i++) {
        int64_t offset = instruction->operands[accesses[i].operand].value;
        if (!why_not->length && (offset > LARGEST_OFFSET || offset < -LARGEST_OFFSET))
            text_add(why_not, "an address has a constant offset larger than any memory");
        point.kind = POINT_ACCESS;
        point.access = accesses[i];
        point.object = object_of(plan, instruction, &accesses[i]);
        uint32_t map = accesses[i].map_operand_plus_one;
        point.map =
            map ? ptx_argument_addressed(&plan->origins, instruction, map - 1, PTX_TENSOR_MAP_SIZE)
                : 0;
        point.access.size = point.map ? 0 : point.access.size;
        VECTOR_PUSH(points, point);
    }
    for (uint32_t i = 0; i < instruction->operand_count && !why_not->length; i++) {
        if (instruction->operands[i].kind == PTX_FUNCTION)
            text_add(why_not, "it takes a function's address");
    }
}

static void find_points(struct check_plan *plan, struct text *why_not) {
    uint32_t count = plan->flat.function.instruction_count;
    point_list points = {0};
    for (uint32_t i = 0; i < count && !why_not->length; i++) {
        enum ptx_opcode opcode = plan->flat.function.instructions[i].mnemonic->opcode;
        plan->maps_addresses |= opcode == PTX_OP_MAPA;
        plan->trades_registers |= opcode == PTX_OP_SETMAXNREG;
        plan->forbids_calls |= opcode == PTX_OP_WGMMA;
        if (plan->ssa.flow.block_of[i] != PTX_NO_BLOCK)
            add_points(plan, i, &points, why_not);
    }
    plan->point_count = (uint32_t)points.count;
    plan->points = arena_copy(&plan->arena, points.items, points.count * sizeof *points.items);
    VECTOR_FREE(&points);
    plan->first_point = ARENA_ARRAY(&plan->arena, uint32_t, count + 1);
    plan->has_point = ARENA_ARRAY(&plan->arena, bool, count);
    for (uint32_t i = 0, point = 0; i < count; i++) {
        for (; point < plan->point_count && plan->points[point].instruction == i; point++)
            plan->has_point[i] = true;
        plan->first_point[i + 1] = point;
    }
}

/* A check between a product and its sum would keep the assembler from fusing them, and so change
 * the last bit of the result. So what it fuses in the original is fused here. */
static void fuse_products(struct check_plan *plan) {
    struct ptx_function *function = &plan->flat.function;
    struct ptx_flow flow = ptx_flow_build(&plan->arena, function);
    const struct ptx_instruction **fused = ptx_contract(&plan->arena, function, &flow);
    struct ptx_instruction *instructions = arena_copy(
        &plan->arena, function->instructions, function->instruction_count * sizeof *instructions);
    for (uint32_t i = 0; i < function->instruction_count; i++)
        if (fused[i] && fused[i]->mnemonic->opcode != instructions[i].mnemonic->opcode)
            instructions[i] = *fused[i];
    function->instructions = instructions;
    assert(ptx_is_sound(ptx_verify_flat(&plan->flat)));
}

static const char *find_obstacle(const struct ptx_module *module,
                                 const struct ptx_function *kernel) {
    if (module->address_size != 64)
        return "it has 32-bit addresses";
    if (!kernel->is_defined)
        return "its PTX only declares it";
    if (strstr(kernel->directives, ".blocksareclusters"))
        return "its launches count clusters in place of blocks";
    return NULL;
}

struct check_plan *check_plan_create(const struct ptx_module *module,
                                     const struct ptx_function *kernel,
                                     const struct kernel_pointer *pointers, size_t pointer_count,
                                     struct text *why_not) {
    struct check_plan *plan = HEAP_NEW(struct check_plan);
    plan->module = module;
    plan->kernel = kernel;
    text_clear(why_not);
    const char *failure = find_obstacle(module, kernel);
    if (!failure)
        failure = ptx_flatten(&plan->arena, module, kernel, &plan->flat);
    if (failure)
        text_add(why_not, failure);
    else
        ptx_walk_function(&plan->flat.function, refuse_special_operands, why_not);
    if (!why_not->length) {
        assert(ptx_is_sound(ptx_verify_flat(&plan->flat)));
        if (!module->debug)
            fuse_products(plan);
        plan->ssa = ptx_ssa_build(&plan->arena, &plan->flat.function);
        assert(ptx_is_sound(ptx_verify_ssa(&plan->ssa)));
        plan->origins =
            ptx_origins_find(&plan->arena, &plan->flat, &plan->ssa, pointers, pointer_count);
        find_points(plan, why_not);
    }
    if (why_not->length) {
        check_plan_free(plan);
        return NULL;
    }
    plan->ranges = ptx_ranges_prepare(&plan->arena, &plan->origins);
    return plan;
}

void check_plan_free(struct check_plan *plan) {
    if (plan)
        arena_free(&plan->arena);
    free(plan);
}
