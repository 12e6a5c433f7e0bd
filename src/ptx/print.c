#include "ptx/print.h"

#include "base/heap.h"
#include "base/vector.h"
#include "ptx/mnemonic.h"

#include <inttypes.h>
#include <string.h>

static const char *const linkages[] = {[PTX_INTERNAL] = "",
                                       [PTX_VISIBLE] = ".visible ",
                                       [PTX_WEAK] = ".weak ",
                                       [PTX_COMMON] = ".common ",
                                       [PTX_EXTERN] = ".extern "};

static void print_offset(struct text *out, int64_t offset) {
    if (offset)
        text_format(out, "+%" PRId64, offset);
}

static void print_elements(struct text *out, const struct ptx_function *function,
                           const struct ptx_operand *group, const char *open, const char *close) {
    text_add(out, open);
    for (uint32_t i = 0; i < group->count; i++) {
        if (i)
            text_add(out, group->kind == PTX_PAIR ? "|" : ", ");
        ptx_print_operand(out, function, &group->elements[i]);
        if (!i)
            print_offset(out, group->value);
    }
    text_add(out, close);
}

static void print_register(struct text *out, const struct ptx_function *function,
                           const struct ptx_operand *operand) {
    const struct ptx_register *named = &function->registers[operand->index];
    if (operand->negated)
        text_add(out, named->type == PTX_PRED ? "!" : "-");
    text_add(out, named->name);
    if (operand->selector >= PTX_SELECT_BYTES) {
        text_add(out, operand->selector == PTX_SELECT_BYTES ? ".b" : ".h");
        for (int shift = 59 - __builtin_clzll((uint64_t)operand->value); shift >= 0; shift -= 4)
            text_format(out, "%d", (int)(operand->value >> shift & 15));
    } else if (operand->selector) {
        text_format(out, ".%c%d", operand->selector < 5 ? 'b' : 'h', (operand->selector - 1) % 4);
    }
}

void ptx_print_operand(struct text *out, const struct ptx_function *function,
                       const struct ptx_operand *operand) {
    switch ((enum ptx_operand_kind)operand->kind) {
    case PTX_SINK:
        text_add(out, "_");
        break;
    case PTX_REGISTER:
        print_register(out, function, operand);
        break;
    case PTX_SPECIAL:
        text_add(out, operand->name);
        break;
    case PTX_INTEGER:
        text_format(out, "%" PRId64, operand->value);
        break;
    case PTX_FLOAT32:
        text_format(out, "0f%08" PRIX32, (uint32_t)operand->value);
        break;
    case PTX_FLOAT64:
        text_format(out, "0d%016" PRIX64, (uint64_t)operand->value);
        break;
    case PTX_VARIABLE:
        text_add(out, operand->variable->name);
        print_offset(out, operand->value);
        break;
    case PTX_FUNCTION:
        text_add(out, operand->function->name);
        break;
    case PTX_LABEL:
        text_add(out, function->labels[operand->index].name);
        break;
    case PTX_ADDRESS:
        print_elements(out, function, operand, "[", "]");
        break;
    case PTX_VECTOR:
        print_elements(out, function, operand, "{", "}");
        break;
    case PTX_LIST:
        print_elements(out, function, operand, "(", ")");
        break;
    case PTX_PAIR:
        print_elements(out, function, operand, "", "");
        break;
    }
}

void ptx_print_instruction(struct text *out, const struct ptx_function *function,
                           const struct ptx_instruction *instruction) {
    if (instruction->guard)
        text_format(out, "@%s%s ", instruction->guard->negated ? "!" : "",
                    function->registers[instruction->guard->index].name);
    text_add(out, instruction->mnemonic->spelling);
    uint32_t first =
        instruction->mnemonic->opcode == PTX_OP_CALL && !instruction->operands[0].count;
    for (uint32_t i = first; i < instruction->operand_count; i++) {
        text_add(out, i == first ? " " : ", ");
        ptx_print_operand(out, function, &instruction->operands[i]);
    }
    text_add(out, ";");
}

static void print_relocation(struct text *out, const struct ptx_relocation *relocation) {
    if (relocation->size == 1)
        text_format(out, "0x%" PRIX64 "(", (uint64_t)0xff << relocation->shift);
    const char *name =
        relocation->variable ? relocation->variable->name : relocation->function->name;
    text_format(out, relocation->generic ? "generic(%s)" : "%s", name);
    print_offset(out, relocation->addend);
    if (relocation->size == 1)
        text_add(out, ")");
}

static void print_initial_value(struct text *out, const struct ptx_variable *variable) {
    const struct ptx_relocation *relocation = variable->relocations;
    uint32_t relocations_left = variable->relocation_count;
    unsigned size = ptx_type_size(variable->type);
    /* Trailing zeros need not be written. */
    uint64_t end = variable->size;
    uint64_t least = relocations_left ? relocation[relocations_left - 1].offset + 1 : 1;
    while (end > least && !variable->initial[end - 1])
        end--;
    text_add(out, variable->is_array ? " = {" : " = ");
    for (uint64_t offset = 0; offset < end; offset += size) {
        uint64_t bits = 0;
        memcpy(&bits, variable->initial + offset, size < sizeof bits ? size : sizeof bits);
        text_add(out, offset ? ", " : "");
        if (relocations_left && relocation->offset == offset) {
            print_relocation(out, relocation++);
            relocations_left--;
        } else if (variable->type == PTX_F32) {
            text_format(out, "0f%08" PRIX64, bits);
        } else if (variable->type == PTX_F64) {
            text_format(out, "0d%016" PRIX64, bits);
        } else {
            text_format(out, "%" PRIu64, bits);
        }
    }
    text_add(out, variable->is_array ? "}" : "");
}

static void print_declarator(struct text *out, const struct ptx_variable *variable) {
    unsigned size = ptx_type_size(variable->type);
    text_format(out, ".%s ", variable->in_register ? "reg" : ptx_space_name(variable->space));
    if (variable->managed)
        text_add(out, ".attribute(.managed) ");
    if (size && (variable->is_array || variable->alignment != size))
        text_format(out, ".align %u ", variable->alignment);
    text_format(out, ".%s ",
                variable->opaque_type ? variable->opaque_type : ptx_type_name(variable->type));
    if (variable->pointer_attributes)
        text_format(out, "%s ", variable->pointer_attributes);
    text_add(out, variable->name);
    if (variable->is_array && variable->size)
        text_format(out, "[%" PRIu64 "]", variable->size / size);
    else if (variable->is_array)
        text_add(out, "[]");
}

void ptx_print_variable(struct text *out, const struct ptx_variable *variable) {
    text_add(out, variable->owner ? "\t" : linkages[variable->linkage]);
    print_declarator(out, variable);
    if (variable->initial)
        print_initial_value(out, variable);
    if (variable->opaque_value)
        text_format(out, " = { %s }", variable->opaque_value);
    text_add(out, ";\n");
}

static void print_open_list(struct text *out, const struct ptx_variable **list, uint32_t count) {
    text_add(out, "(");
    for (uint32_t i = 0; i < count; i++) {
        text_add(out, i ? ", " : "");
        print_declarator(out, list[i]);
    }
}

void ptx_print_open_signature(struct text *out, const struct ptx_function *function) {
    text_format(out, "%s.%s ", linkages[function->linkage], function->is_kernel ? "entry" : "func");
    if (function->result_count) {
        print_open_list(out, function->results, function->result_count);
        text_add(out, ") ");
    }
    text_add(out, function->name);
    print_open_list(out, function->parameters, function->parameter_count);
}

void ptx_print_prototype(struct text *out, const struct ptx_function *function) {
    ptx_print_open_signature(out, function);
    text_format(out, ")\n%s;\n", function->is_kernel ? "" : function->directives);
}

static uint32_t count_in_registers(const struct ptx_variable **list, uint32_t count) {
    uint32_t found = 0;
    for (uint32_t i = 0; i < count; i++)
        found += list[i]->in_register != NULL;
    return found;
}

void ptx_print_declarations(struct text *out, const struct ptx_function *function) {
    /* The signature declares the first registers. */
    uint32_t first = count_in_registers(function->results, function->result_count) +
                     count_in_registers(function->parameters, function->parameter_count);
    for (uint32_t i = first; i < function->register_count; i++)
        text_format(out, "\t.reg .%s %s;\n", ptx_type_name(function->registers[i].type),
                    function->registers[i].name);
    for (uint32_t i = 0; i < function->variable_count; i++)
        ptx_print_variable(out, function->variables[i]);
}

void ptx_print_labels(struct text *out, const struct ptx_function *function, uint32_t instruction,
                      struct ptx_print_position *position) {
    for (; position->label < function->label_count; position->label++) {
        const struct ptx_label *label = &function->labels[position->label];
        if (label->instruction > instruction)
            break;
        text_format(out, "%s:", label->name);
        if (label->declaration)
            text_format(out, " %s;", label->declaration);
        for (uint32_t i = 0; i < label->target_count; i++)
            text_format(out, "%s %s%s", i ? "" : " .branchtargets",
                        function->labels[label->targets[i]].name,
                        i + 1 < label->target_count ? "," : ";");
        text_add(out, "\n");
    }
    for (; position->pragma < function->pragma_count; position->pragma++) {
        if (function->pragmas[position->pragma].instruction > instruction)
            break;
        text_format(out, "\t.pragma %s;\n", function->pragmas[position->pragma].text);
    }
}

void ptx_print_header(struct text *out, const struct ptx_module *module) {
    text_format(out, ".version %u.%u\n.target sm_%u%.1s%s%s\n.address_size %u\n%s\n",
                module->version / 10, module->version % 10, module->target, &module->target_suffix,
                module->independent_textures ? ", texmode_independent" : "",
                module->debug ? ", debug" : "", module->address_size,
                module->pragmas ? module->pragmas : "");
}

struct ptx_printer {
    struct text *out;
    struct name_map file_numbers;
    struct text files;
    bool has_inlining;
};

static void print_place(struct ptx_printer *printer, const struct ptx_location *location) {
    size_t length = strlen(location->file);
    size_t number = (size_t)name_map_get(&printer->file_numbers, location->file, length);
    if (!number) {
        number = printer->file_numbers.count + 1;
        name_map_put(&printer->file_numbers, location->file, length, (void *)number);
        text_format(&printer->files, ".file %zu \"", number);
        for (const unsigned char *next = (const unsigned char *)location->file; *next; next++) {
            bool is_plain = *next >= ' ' && *next <= '~' && *next != '"' && *next != '\\';
            text_format(&printer->files, is_plain ? "%c" : "\\%03o", *next);
        }
        text_add(&printer->files, "\"\n");
    }
    text_format(printer->out, "%zu %u %u", number, location->line, location->column);
}

/* Callers come first, since "inlined_at" means the latest .loc of a place. */
static void print_location(struct ptx_printer *printer, const struct ptx_location *location) {
    VECTOR(const struct ptx_location *) chain = {0};
    for (; location; location = location->inlined_at)
        VECTOR_PUSH(&chain, location);
    if (!chain.count)
        text_add(printer->out, "\t.loc 1 0 0\n");
    while (chain.count) {
        location = chain.items[--chain.count];
        text_add(printer->out, "\t.loc ");
        print_place(printer, location);
        if (location->inlined_at) {
            printer->has_inlining = true;
            text_add(printer->out, ", function_name $inlined, inlined_at ");
            print_place(printer, location->inlined_at);
        }
        text_add(printer->out, "\n");
    }
    VECTOR_FREE(&chain);
}

/* Two file numbers may have one name. */
static bool is_same_location(const struct ptx_location *a, const struct ptx_location *b) {
    for (; a && b && a != b; a = a->inlined_at, b = b->inlined_at)
        if (a->line != b->line || a->column != b->column || !string_equals(a->file, b->file))
            return false;
    return a == b;
}

static void print_definition(struct ptx_printer *printer, const struct ptx_function *function) {
    struct text *out = printer->out;
    ptx_print_open_signature(out, function);
    text_format(out, ")\n%s{\n", function->directives);
    ptx_print_declarations(out, function);
    struct ptx_print_position position = {0};
    const struct ptx_location *location = NULL;
    for (uint32_t i = 0; i < function->instruction_count; i++) {
        const struct ptx_instruction *instruction = &function->instructions[i];
        ptx_print_labels(out, function, i, &position);
        if (!is_same_location(instruction->location, location))
            print_location(printer, location = instruction->location);
        text_add(out, "\t");
        ptx_print_instruction(out, function, instruction);
        text_add(out, "\n");
    }
    ptx_print_labels(out, function, function->instruction_count, &position);
    text_add(out, "}\n\n");
}

/* After linking, a variable may hold the address of a later one, which must be declared first. */
static void print_in_order(struct text *out, const struct ptx_variable *variable, bool *printed,
                           unsigned depth) {
    if (printed[variable->id] || variable->owner || depth > 1000)
        return;
    printed[variable->id] = true;
    for (uint32_t i = 0; i < variable->relocation_count; i++) {
        if (variable->relocations[i].variable)
            print_in_order(out, variable->relocations[i].variable, printed, depth + 1);
    }
    ptx_print_variable(out, variable);
}

void ptx_print(struct text *out, const struct ptx_module *module) {
    struct ptx_printer printer = {.out = out};
    ptx_print_header(out, module);
    for (uint32_t i = 0; i < module->function_count; i++)
        ptx_print_prototype(out, module->functions[i]);
    bool *printed = HEAP_ARRAY(bool, module->variable_count);
    for (uint32_t i = 0; i < module->variable_count; i++)
        print_in_order(out, module->variables[i], printed, 0);
    free(printed);
    for (uint32_t i = 0; i < module->function_count; i++) {
        if (module->functions[i]->is_defined)
            print_definition(&printer, module->functions[i]);
    }
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct ptx_function *function = module->functions[i];
        if (function->alias_of)
            text_format(out, ".alias %s, %s;\n", function->name, function->alias_of->name);
    }
    text_add(out, text_string(&printer.files));
    if (printer.has_inlining)
        text_add(out, ".section .debug_str { $inlined: .b8 95, 0 }\n");
    if (module->debug)
        text_add(out, ".section .debug_abbrev { .b8 0 }\n.section .debug_info { }\n");
    name_map_free(&printer.file_numbers);
    text_free(&printer.files);
}
