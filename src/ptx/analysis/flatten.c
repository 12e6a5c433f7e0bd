#include "ptx/analysis/flatten.h"

#include "base/vector.h"
#include "ptx/analysis/access.h"
#include "ptx/analysis/promote.h"
#include "ptx/fault.h"
#include "ptx/mnemonic.h"
#include "ptx/walk.h"

#include <string.h>

enum { MAX_INSTRUCTIONS = 300000, MAX_DEPTH = 64 };

static const char recursion[] = "it calls a recursive function that touches memory";

enum treatment { UNDECIDED, DECIDING, KEPT, INLINED };

struct flattener {
    struct arena *arena;
    const struct ptx_module *module;
    const char *failure;
    uint8_t *treatments; /* By function id. */
    bool *listed;
    struct map shared_copies; /* By the original's id: one for all calls of its function. */
    VECTOR(struct ptx_instruction) instructions;
    VECTOR(struct ptx_source) sources;
    VECTOR(struct ptx_register) registers;
    VECTOR(struct ptx_pragma) pragmas;
    VECTOR(const struct ptx_variable *) variables, originals;
    VECTOR(struct ptx_variable *) passed;
    VECTOR(const struct ptx_function *) callees;
    /* Labels are numbered as they are met, and renumbered in the order that they are placed. */
    VECTOR(struct ptx_label) labels;
    VECTOR(uint32_t) label_places;
    VECTOR(uint32_t *) label_uses;
    uint32_t frame_count;
};

/* One inlined call, or the kernel. */
struct inline_frame {
    const struct ptx_function *function;
    const struct ptx_source *caller;
    uint32_t number, depth, first_register, first_label;
    struct map variables; /* By the original's id. */
};

static bool must_inline(struct flattener *flattener, const struct ptx_function *function,
                        unsigned depth);

static bool needs_context(struct flattener *flattener, const struct ptx_instruction *instruction,
                          unsigned depth) {
    const struct ptx_operand *operands = instruction->operands;
    if (instruction->mnemonic->opcode == PTX_OP_CALL)
        return operands[1].kind != PTX_FUNCTION || !operands[1].function->is_defined ||
               must_inline(flattener, operands[1].function, depth + 1);
    if (ptx_parameter_accessed(instruction))
        return false;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        uint8_t kind = operands[i].kind;
        if (kind == PTX_ADDRESS || kind == PTX_VARIABLE || kind == PTX_FUNCTION)
            return true;
    }
    return instruction->mnemonic->opcode == PTX_OP_TRAP;
}

static bool must_inline(struct flattener *flattener, const struct ptx_function *function,
                        unsigned depth) {
    uint8_t *treatment = &flattener->treatments[function->id];
    if (*treatment == UNDECIDED) {
        *treatment = DECIDING;
        bool needed = depth > MAX_DEPTH;
        for (uint32_t i = 0; i < function->instruction_count && !needed; i++)
            needed = needs_context(flattener, &function->instructions[i], depth);
        *treatment = needed ? INLINED : KEPT;
    }
    return *treatment == INLINED;
}

static void keep_callee(struct flattener *flattener, const struct ptx_function *callee) {
    if (flattener->listed[callee->id])
        return;
    struct ptx_uses uses = ptx_uses_of(flattener->arena, flattener->module, callee);
    for (uint32_t i = 0; i < uses.function_count; i++) {
        /* The callee was judged while a function that it calls back was still undecided. */
        if (must_inline(flattener, uses.functions[i], 0))
            flattener->failure = recursion;
        if (!flattener->listed[uses.functions[i]->id])
            VECTOR_PUSH(&flattener->callees, uses.functions[i]);
        flattener->listed[uses.functions[i]->id] = true;
    }
}

static const char *name_in(struct flattener *flattener, const struct inline_frame *frame,
                           const char *name) {
    return frame->number ? arena_format(flattener->arena, "%s$in%u", name, frame->number) : name;
}

static struct ptx_variable *copy_variable(struct flattener *flattener,
                                          const struct inline_frame *frame,
                                          const struct ptx_variable *original) {
    struct ptx_variable *copy = arena_copy(flattener->arena, original, sizeof *original);
    copy->name = name_in(flattener, frame, original->name);
    copy->id = (uint32_t)flattener->originals.count;
    VECTOR_PUSH(&flattener->originals, original);
    VECTOR_PUSH(&flattener->variables, copy);
    return copy;
}

static void copy_variables(struct flattener *flattener, struct inline_frame *frame) {
    for (uint32_t i = 0; i < frame->function->variable_count; i++) {
        const struct ptx_variable *original = frame->function->variables[i];
        struct ptx_variable *copy = map_get(&flattener->shared_copies, original->id);
        if (!copy)
            copy = copy_variable(flattener, frame, original);
        if (original->space != PTX_PARAM)
            map_put(&flattener->shared_copies, original->id, copy);
        map_put(&frame->variables, original->id, copy);
    }
}

static void copy_operand(struct flattener *flattener, const struct inline_frame *frame,
                         struct ptx_operand *copy, const struct ptx_operand *operand) {
    *copy = *operand;
    if (ptx_has_elements(operand)) {
        struct ptx_operand *elements =
            ARENA_ARRAY(flattener->arena, struct ptx_operand, operand->count);
        for (uint32_t i = 0; i < operand->count; i++)
            copy_operand(flattener, frame, &elements[i], &operand->elements[i]);
        copy->elements = elements;
    } else if (operand->kind == PTX_REGISTER) {
        copy->index += frame->first_register;
    } else if (operand->kind == PTX_LABEL) {
        copy->index += frame->first_label;
        VECTOR_PUSH(&flattener->label_uses, &copy->index);
    } else if (operand->kind == PTX_VARIABLE) {
        const struct ptx_variable *variable = map_get(&frame->variables, operand->variable->id);
        copy->variable = variable ? variable : operand->variable;
    }
}

static const struct ptx_operand *copy_operands(struct flattener *flattener,
                                               const struct inline_frame *frame,
                                               const struct ptx_operand *operands, uint32_t count) {
    struct ptx_operand list = {.kind = PTX_LIST, .count = count, .elements = operands}, copy;
    copy_operand(flattener, frame, &copy, &list);
    return operands ? copy.elements : NULL;
}

static void add(struct flattener *flattener, struct ptx_instruction instruction,
                struct ptx_source source) {
    VECTOR_PUSH(&flattener->instructions, instruction);
    VECTOR_PUSH(&flattener->sources, source);
    if (flattener->instructions.count > MAX_INSTRUCTIONS)
        flattener->failure = "it is too large";
}

static void add_move(struct flattener *flattener, enum ptx_type type, struct ptx_operand to,
                     struct ptx_operand from, struct ptx_source source) {
    add(flattener, ptx_make_move(flattener->arena, type, to, from), source);
}

static uint32_t add_labels(struct flattener *flattener, uint32_t count) {
    uint32_t first = (uint32_t)flattener->label_places.count;
    while (count--)
        VECTOR_PUSH(&flattener->label_places, 0);
    return first;
}

static void place_label(struct flattener *flattener, uint32_t number, struct ptx_label label) {
    flattener->label_places.items[number] = (uint32_t)flattener->labels.count;
    label.instruction = (uint32_t)flattener->instructions.count;
    VECTOR_PUSH(&flattener->labels, label);
}

static void copy_label(struct flattener *flattener, const struct inline_frame *frame,
                       uint32_t index) {
    struct ptx_label label = frame->function->labels[index];
    uint32_t *targets = ARENA_ARRAY(flattener->arena, uint32_t, label.target_count);
    for (uint32_t i = 0; i < label.target_count; i++) {
        targets[i] = label.targets[i] + frame->first_label;
        VECTOR_PUSH(&flattener->label_uses, &targets[i]);
    }
    label.targets = targets;
    label.name = name_in(flattener, frame, label.name);
    place_label(flattener, frame->first_label + index, label);
}

static void add_jump(struct flattener *flattener, const struct ptx_operand *guard, uint32_t label,
                     struct ptx_source source) {
    struct ptx_operand *target = ARENA_NEW(flattener->arena, struct ptx_operand);
    *target = (struct ptx_operand){.kind = PTX_LABEL, .index = label};
    VECTOR_PUSH(&flattener->label_uses, &target->index);
    const struct ptx_mnemonic *jump = ptx_mnemonic_parse(flattener->arena, "bra", 3);
    add(flattener,
        (struct ptx_instruction){
            .mnemonic = jump, .guard = guard, .operands = target, .operand_count = 1},
        source);
}

static struct inline_frame open_frame(struct flattener *flattener,
                                      const struct ptx_function *function) {
    struct inline_frame frame = {.function = function,
                                 .number = flattener->frame_count++,
                                 .first_register = (uint32_t)flattener->registers.count,
                                 .first_label = add_labels(flattener, function->label_count + 1)};
    for (uint32_t i = 0; i < function->register_count; i++) {
        const char *name = name_in(flattener, &frame, function->registers[i].name);
        VECTOR_PUSH(&flattener->registers,
                    (struct ptx_register){name, function->registers[i].type});
    }
    copy_variables(flattener, &frame);
    return frame;
}

static void pass_variable(struct flattener *flattener, const struct ptx_variable *variable) {
    if (variable->id >= flattener->module->variable_count)
        VECTOR_PUSH(&flattener->passed, (struct ptx_variable *)variable);
    else
        flattener->failure = "it hands its own parameter to a function";
}

/* A callee's parameter becomes another name for the caller's variable. */
static void bind(struct flattener *flattener, struct inline_frame *frame,
                 const struct ptx_operand *actual, const struct ptx_variable **formal,
                 uint32_t count) {
    for (uint32_t i = 0; i < count && !flattener->failure; i++) {
        if (actual->count != count ||
            (actual->elements[i].kind == PTX_VARIABLE) == (formal[i]->in_register != NULL)) {
            flattener->failure = "a call's arguments do not match its function";
        } else if (!formal[i]->in_register) {
            map_put(&frame->variables, formal[i]->id, (void *)actual->elements[i].variable);
            pass_variable(flattener, actual->elements[i].variable);
        }
    }
}

static void move_registers(struct flattener *flattener, const struct inline_frame *frame,
                           const struct ptx_operand *actual, bool is_result) {
    for (uint32_t i = 0; i < actual->count && !flattener->failure; i++) {
        const struct ptx_variable *formal =
            (is_result ? frame->function->results : frame->function->parameters)[i];
        if (!formal->in_register)
            continue;
        struct ptx_operand inner, outer = actual->elements[i];
        copy_operand(flattener, frame, &inner, formal->in_register);
        add_move(flattener, formal->type, is_result ? outer : inner, is_result ? inner : outer,
                 *frame->caller);
    }
}

static void copy_body(struct flattener *flattener, struct inline_frame *frame);

static void inline_call(struct flattener *flattener, const struct inline_frame *outer,
                        const struct ptx_instruction *call, struct ptx_source source) {
    const struct ptx_function *callee = call->operands[1].function;
    for (const struct ptx_source *active = &source; active; active = active->caller) {
        if (active->function == callee || outer->depth == MAX_DEPTH) {
            flattener->failure = recursion;
            return;
        }
    }
    struct inline_frame frame = open_frame(flattener, callee);
    frame.depth = outer->depth + 1;
    frame.caller = arena_copy(flattener->arena, &source, sizeof source);
    uint32_t skip = add_labels(flattener, 1);
    if (call->guard) {
        struct ptx_operand *unless = arena_copy(flattener->arena, call->guard, sizeof *unless);
        unless->negated = !unless->negated;
        add_jump(flattener, unless, skip, source);
    }
    bind(flattener, &frame, &call->operands[0], callee->results, callee->result_count);
    bind(flattener, &frame, &call->operands[2], callee->parameters, callee->parameter_count);
    move_registers(flattener, &frame, &call->operands[2], false);
    copy_body(flattener, &frame);
    move_registers(flattener, &frame, &call->operands[0], true);
    place_label(flattener, skip, (struct ptx_label){.name = name_in(flattener, &frame, "$skip")});
}

static void copy_call(struct flattener *flattener, const struct inline_frame *frame,
                      struct ptx_instruction call, struct ptx_source source) {
    const struct ptx_function *callee = call.operands[1].function;
    if (call.operands[1].kind != PTX_FUNCTION) {
        flattener->failure = "it calls through a function pointer";
    } else if (callee->is_defined && must_inline(flattener, callee, 0)) {
        inline_call(flattener, frame, &call, source);
    } else if (string_equals(callee->name, FAULT_INDEX_FUNCTION)) {
        for (uint32_t i = 0; i < call.operands[2].count; i++) {
            if (call.operands[2].elements[i].kind == PTX_VARIABLE)
                pass_variable(flattener, call.operands[2].elements[i].variable);
        }
        add(flattener, call, source);
    } else {
        keep_callee(flattener, callee);
        add(flattener, call, source);
    }
}

/* One access for each element, so that a pointer among them can be followed. */
static void split_parameter_access(struct flattener *flattener, struct ptx_instruction whole,
                                   struct ptx_source source) {
    bool is_load = whole.mnemonic->opcode == PTX_OP_LD;
    enum ptx_type type = whole.mnemonic->types[0];
    const char *name =
        arena_format(flattener->arena, "%s.param.%s", is_load ? "ld" : "st", ptx_type_name(type));
    const struct ptx_operand *vector = &whole.operands[!is_load];
    struct ptx_instruction part = whole;
    part.mnemonic = ptx_mnemonic_parse(flattener->arena, name, strlen(name));
    for (uint32_t i = 0; i < vector->count; i++) {
        struct ptx_operand *operands = ARENA_ARRAY(flattener->arena, struct ptx_operand, 2);
        operands[!is_load] = vector->elements[i];
        operands[is_load] = whole.operands[is_load];
        operands[is_load].value += i * ptx_type_size(type);
        part.operands = operands;
        if (vector->elements[i].kind != PTX_SINK)
            add(flattener, part, source);
    }
}

static void copy_instruction(struct flattener *flattener, const struct inline_frame *frame,
                             struct ptx_source source) {
    struct ptx_instruction copy = *source.instruction;
    copy.guard = copy_operands(flattener, frame, copy.guard, copy.guard != NULL);
    copy.operands = copy_operands(flattener, frame, copy.operands, copy.operand_count);
    enum ptx_opcode opcode = copy.mnemonic->opcode;
    bool is_named = ptx_parameter_accessed(&copy);
    /* A device function's parameter is in local memory once its address is taken. */
    if (frame->caller && copy.mnemonic->space == PTX_PARAM && !is_named)
        copy.mnemonic = ptx_mnemonic_in_space(flattener->arena, copy.mnemonic, "local");
    if (opcode == PTX_OP_CALL)
        copy_call(flattener, frame, copy, source);
    else if (opcode == PTX_OP_RET && frame->caller)
        add_jump(flattener, copy.guard, frame->first_label + frame->function->label_count, source);
    else if (is_named && copy.operand_count == 2 &&
             copy.operands[opcode == PTX_OP_ST].kind == PTX_VECTOR)
        split_parameter_access(flattener, copy, source);
    else
        add(flattener, copy, source);
}

static void copy_body(struct flattener *flattener, struct inline_frame *frame) {
    const struct ptx_function *function = frame->function;
    uint32_t label = 0, pragma = 0, local = 0, local_count;
    const struct ptx_local *locals = ptx_locals_of(flattener->arena, function, &local_count);
    for (uint32_t i = 0; i <= function->instruction_count && !flattener->failure; i++) {
        for (; label < function->label_count && function->labels[label].instruction == i; label++)
            copy_label(flattener, frame, label);
        for (; pragma < function->pragma_count && function->pragmas[pragma].instruction == i;
             pragma++)
            VECTOR_PUSH(&flattener->pragmas,
                        (struct ptx_pragma){function->pragmas[pragma].text,
                                            (uint32_t)flattener->instructions.count});
        if (i == function->instruction_count)
            break;
        struct ptx_source source = {function, &function->instructions[i], frame->caller, NULL};
        if (local < local_count && locals[local].instruction == source.instruction)
            source.local = &locals[local++];
        copy_instruction(flattener, frame, source);
    }
    place_label(flattener, frame->first_label + function->label_count,
                (struct ptx_label){.name = name_in(flattener, frame, "$return")});
    map_free(&frame->variables);
}

static void *keep(struct arena *arena, void *items, size_t size) {
    void *copy = arena_copy(arena, items, size);
    free(items);
    return copy;
}

#define KEEP(arena, vector) \
    keep(arena, (void *)(vector).items, (vector).count * sizeof *(vector).items)

static void finish(struct flattener *flattener, struct ptx_flat *flat) {
    struct arena *arena = flattener->arena;
    for (size_t i = 0; i < flattener->label_uses.count; i++) {
        uint32_t *use = flattener->label_uses.items[i];
        *use = flattener->label_places.items[*use];
    }
    struct ptx_function *function = &flat->function;
    function->instruction_count = (uint32_t)flattener->instructions.count;
    function->instructions = KEEP(arena, flattener->instructions);
    function->register_count = (uint32_t)flattener->registers.count;
    function->registers = KEEP(arena, flattener->registers);
    function->label_count = (uint32_t)flattener->labels.count;
    function->labels = KEEP(arena, flattener->labels);
    function->pragma_count = (uint32_t)flattener->pragmas.count;
    function->pragmas = KEEP(arena, flattener->pragmas);
    function->variable_count = (uint32_t)flattener->variables.count;
    function->variables = KEEP(arena, flattener->variables);
    flat->sources = KEEP(arena, flattener->sources);
    flat->variable_count = (uint32_t)flattener->originals.count;
    flat->originals = KEEP(arena, flattener->originals);
    flat->callee_count = (uint32_t)flattener->callees.count;
    flat->callees = KEEP(arena, flattener->callees);
}

const char *ptx_flatten(struct arena *arena, const struct ptx_module *module,
                        const struct ptx_function *kernel, struct ptx_flat *flat) {
    struct flattener flattener = {
        .arena = arena,
        .module = module,
        .treatments = ARENA_ARRAY(arena, uint8_t, module->function_count),
        .listed = ARENA_ARRAY(arena, bool, module->function_count),
    };
    for (uint32_t i = 0; i < module->variable_count; i++)
        VECTOR_PUSH(&flattener.originals, module->variables[i]);
    struct inline_frame frame = open_frame(&flattener, kernel);
    uint32_t start = add_labels(&flattener, 1);
    add_jump(&flattener, NULL, start, (struct ptx_source){.function = kernel});
    place_label(&flattener, start, (struct ptx_label){.name = "$start"});
    copy_body(&flattener, &frame);

    flat->function = *kernel;
    finish(&flattener, flat);
    if (!flattener.failure)
        ptx_promote_parameters(arena, &flat->function, flattener.passed.items,
                               flattener.passed.count);
    map_free(&flattener.shared_copies);
    VECTOR_FREE(&flattener.passed);
    VECTOR_FREE(&flattener.label_places);
    VECTOR_FREE(&flattener.label_uses);
    return flattener.failure;
}
