/* Makes one module of what the texts declared. */
#include "ptx/parse/parser.h"

static void mark_kept(bool *kept, const struct ptx_variable **variables, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        kept[variables[i]->id] = true;
}

/* Declarations and weak definitions that were replaced leave their variables behind. */
static void drop_replaced_variables(struct ptx_parser *parser) {
    bool *kept = ARENA_ARRAY(&parser->scratch, bool, parser->variables.count);
    for (size_t i = 0; i < parser->functions.count; i++) {
        const struct ptx_function *function = parser->functions.items[i];
        mark_kept(kept, function->results, function->result_count);
        mark_kept(kept, function->parameters, function->parameter_count);
        mark_kept(kept, function->variables, function->variable_count);
    }
    uint32_t count = 0;
    for (size_t i = 0; i < parser->variables.count; i++) {
        struct ptx_variable *variable = parser->variables.items[i];
        if (kept[i] || !variable->owner) {
            variable->id = count;
            parser->variables.items[count++] = variable;
        }
    }
    parser->variables.count = count;
}

static void publish(struct ptx_parser *parser, struct name_map *table, const char **name,
                    enum ptx_linkage linkage, void *item) {
    const struct ptx_module *module = parser->module;
    const char *written = *name;
    for (size_t suffix = table->count; linkage == PTX_INTERNAL; suffix++) {
        if (!ptx_find_function(module, *name) && !ptx_find_variable(module, *name) &&
            !name_map_get(&parser->exports, *name, strlen(*name)))
            break;
        *name = arena_format(parser->arena, "%s$%zu", written, suffix);
    }
    name_map_put(table, *name, strlen(*name), item);
}

static void follow_alias(const struct ptx_function *const *reference) {
    if (*reference && (*reference)->alias_of)
        *(const struct ptx_function **)reference = (*reference)->alias_of;
}

static void follow_aliases(const struct ptx_module *module) {
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct ptx_function *function = module->functions[i];
        for (uint32_t j = 0; j < function->instruction_count; j++) {
            const struct ptx_instruction *instruction = &function->instructions[j];
            for (uint32_t k = 0; k < instruction->operand_count; k++) {
                if (instruction->operands[k].kind == PTX_FUNCTION)
                    follow_alias(&instruction->operands[k].function);
            }
        }
    }
    for (uint32_t i = 0; i < module->variable_count; i++) {
        for (uint32_t j = 0; j < module->variables[i]->relocation_count; j++)
            follow_alias(&module->variables[i]->relocations[j].function);
    }
}

void parse_finish_module(struct ptx_parser *parser) {
    struct ptx_module *module = parser->module;
    drop_replaced_variables(parser);
    module->functions = PARSE_KEEP(parser, &parser->functions);
    module->function_count = (uint32_t)parser->functions.count;
    module->variables = PARSE_KEEP(parser, &parser->variables);
    module->variable_count = (uint32_t)parser->variables.count;
    bool has_aliases = false;
    for (size_t i = 0; i < parser->functions.count; i++) {
        struct ptx_function *function = parser->functions.items[i];
        publish(parser, &module->function_names, &function->name, function->linkage, function);
        has_aliases |= function->alias_of != NULL;
    }
    for (size_t i = 0; i < parser->variables.count; i++) {
        struct ptx_variable *variable = parser->variables.items[i];
        if (!variable->owner)
            publish(parser, &module->variable_names, &variable->name, variable->linkage, variable);
    }
    if (has_aliases)
        follow_aliases(module);
}
