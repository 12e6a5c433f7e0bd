#include "instrument/emitter.h"

#include <string.h>

/* Calls cost a kernel registers, and inlined reports cost time to compile. */
enum { MOST_INLINED_REPORTS = 24 };

static const char own_declarations[] =
    ".local .align 8 .b8 $cuwhy_note[56];\n"
    ".reg .b64 %$note, %$address, %$base, %$size, %$a, %$b, %$variable, %$length;\n"
    ".reg .b16 %$negated16_<2>;\n.reg .b32 %$negated32_<2>;\n.reg .b64 %$negated64_<2>;\n"
    ".reg .b64 %$table, %$found_base, %$found_size;\n"
    ".reg .b32 %$object, %$shape, %$seen, %$found, %$i, %$j;\n"
    ".reg .pred %$ok, %$fine, %$p, %$q;\n"
    "mov.u32 %$seen, 0;";

static void survey(struct emitter *emitter) {
    const struct check_plan *plan = emitter->plan;
    for (uint32_t i = 0; i < plan->module->variable_count; i++)
        emitter->constants_are_global |= plan->module->variables[i]->space == PTX_CONST &&
                                         plan->origins.of_variables[i] &&
                                         emitter->options->addresses[i];
    /* The driver's own version allows large parameters. Before 8.0, a newer one could
     * refuse instructions that an old one has. */
    unsigned newest = emitter->options->max_version;
    emitter->version = plan->module->version;
    if (newest && emitter->version >= 80)
        emitter->version = newest;
    uint32_t checked = 0;
    for (uint32_t i = 0; i < plan->point_count; i++)
        checked += emitter->options->needs[i] != 0;
    emitter->inlines_reports = checked <= MOST_INLINED_REPORTS || plan->forbids_calls;
    bounds_find_carriers(emitter);
    for (uint32_t i = 0; i < emitter->function->instruction_count; i++)
        emitter->looks_up |= bounds_looks_up(emitter, i);
}

static void emit_body(struct emitter *emitter) {
    const struct ptx_function *function = emitter->function;
    const struct ptx_flow *flow = &emitter->plan->ssa.flow;
    emitter->out = &emitter->hot;
    bounds_declare(emitter);
    for (uint32_t i = 0; i < function->instruction_count;) {
        if (flow->block_of[i] == PTX_NO_BLOCK) {
            i++;
            continue;
        }
        uint32_t end = flow->blocks[flow->block_of[i]].end;
        runs_emit_block(emitter, i, end);
        i = end;
    }
    ptx_print_labels(emitter->out, function, function->instruction_count, &emitter->position);
    emit(emitter, "ret;");
}

static void emit_variables(struct emitter *emitter) {
    const struct check_plan *plan = emitter->plan;
    for (uint32_t i = 0; i < plan->module->variable_count; i++) {
        struct ptx_variable variable = *plan->module->variables[i];
        if (variable.owner || !plan->origins.of_variables[i] || emitter->options->addresses[i])
            continue;
        variable.space = emit_space(emitter, variable.space);
        ptx_print_variable(emitter->out, &variable);
    }
    emit(emitter, ".visible .global .align 8 .b8 " CHECK_TALLIES_NAME "[%zu];",
         emitter->slot_count * sizeof(struct check_tally));
}

static void emit_callees(struct emitter *emitter) {
    const struct ptx_flat *flat = &emitter->plan->flat;
    for (uint32_t i = 0; i < flat->callee_count; i++)
        ptx_print_prototype(emitter->out, flat->callees[i]);
    for (uint32_t i = 0; i < flat->callee_count; i++) {
        const struct ptx_function *callee = emitter->function = flat->callees[i];
        if (!callee->is_defined)
            continue;
        ptx_print_open_signature(emitter->out, callee);
        emit(emitter, ")\n%s{", callee->directives);
        ptx_print_declarations(emitter->out, callee);
        struct ptx_print_position position = {0};
        for (uint32_t j = 0; j <= callee->instruction_count; j++) {
            ptx_print_labels(emitter->out, callee, j, &position);
            if (j < callee->instruction_count)
                emit_original(emitter, j, NULL);
        }
        emit(emitter, "}");
    }
    emitter->function = &flat->function;
    emit_report_function(emitter);
}

static void emit_directives(struct emitter *emitter) {
    uint32_t limit = emitter->max_registers;
    for (const char *line = emitter->function->directives; *line;) {
        size_t length = strcspn(line, "\n") + 1;
        if (!limit ||
            !(string_starts_with(line, ".maxnreg") || string_starts_with(line, ".minnctapersm")))
            text_add_bytes(emitter->out, line, length);
        line += length;
    }
    if (limit)
        emit(emitter, ".maxnreg %u", limit);
}

static void emit_module(struct emitter *emitter, const struct check_rewrite *rewrite) {
    struct ptx_module header = *emitter->plan->module;
    header.debug = false;
    header.version = emitter->version;
    ptx_print_header(emitter->out, &header);
    emit_variables(emitter);
    emit_callees(emitter);

    struct ptx_function kernel = *emitter->function;
    kernel.linkage = PTX_VISIBLE;
    ptx_print_open_signature(emitter->out, &kernel);
    emit(emitter, "%s.param .align 8 .b8 $cuwhy_checks[%u])", kernel.parameter_count ? ", " : "",
         rewrite->parameter_size);
    emit_directives(emitter);
    emit(emitter, "{\n.reg .pred %%$pass<%d>;\n%s", EMIT_MAX_GROUPS, own_declarations);
    ptx_print_declarations(emitter->out, &kernel);
    if (emitter->looks_up)
        emit(emitter, "mov.u64 %%$table, $cuwhy_checks;\nadd.u64 %%$table, %%$table, %zu;",
             sizeof(struct check_head) + emitter->words.count * sizeof(uint64_t));
    emit(emitter, "%s%s}", text_string(&emitter->hot), text_string(&emitter->cold));
}

/* Other pragmas speak of the very next instruction, which may now be ours. */
static const struct ptx_function *with_loop_pragmas(struct arena *arena,
                                                    const struct ptx_function *function) {
    struct ptx_function *copy = arena_copy(arena, function, sizeof *function);
    struct ptx_pragma *kept = ARENA_ARRAY(arena, struct ptx_pragma, function->pragma_count);
    copy->pragmas = kept;
    copy->pragma_count = 0;
    for (uint32_t i = 0; i < function->pragma_count; i++) {
        if (strstr(function->pragmas[i].text, "nounroll"))
            kept[copy->pragma_count++] = function->pragmas[i];
    }
    return copy;
}

void check_rewrite(const struct check_plan *plan, const struct rewrite_options *options,
                   struct check_rewrite *rewrite) {
    struct emitter emitter = {
        .plan = plan, .options = options, .slot_count = 1, .max_registers = options->max_registers};
    emitter.function = with_loop_pragmas(&emitter.scratch, &plan->flat.function);
    uint32_t register_count = emitter.function->register_count;
    emitter.carries_bounds = ARENA_ARRAY(&emitter.scratch, bool, plan->ssa.value_count);
    emitter.has_bounds = ARENA_ARRAY(&emitter.scratch, bool, register_count);
    emitter.read_in = ARENA_ARRAY(&emitter.scratch, uint32_t, register_count);
    emitter.written_in = ARENA_ARRAY(&emitter.scratch, uint32_t, register_count);
    survey(&emitter);
    emit_body(&emitter);

    *rewrite = (struct check_rewrite){
        .slot_count = emitter.slot_count,
        .word_count = (uint32_t)emitter.words.count,
        .table_capacity = emitter.looks_up ? options->table_capacity : 0,
    };
    rewrite->parameter_size = sizeof(struct check_head) + rewrite->word_count * sizeof(uint64_t) +
                              rewrite->table_capacity * sizeof(struct check_bounds);
    struct text module = {0};
    emitter.out = &module;
    emit_module(&emitter, rewrite);

    struct arena *arena = &rewrite->arena;
    rewrite->text = arena_string(arena, text_string(&module));
    rewrite->length = module.length;
    rewrite->needs = arena_copy(arena, options->needs, plan->point_count);
    rewrite->words =
        arena_copy(arena, emitter.words.items, rewrite->word_count * sizeof *rewrite->words);
    text_free(&module);
    text_free(&emitter.hot);
    text_free(&emitter.cold);
    VECTOR_FREE(&emitter.words);
    name_map_free(&emitter.word_places);
    map_free(&emitter.caches);
    arena_free(&emitter.scratch);
}

void check_rewrite_free(struct check_rewrite *rewrite) {
    arena_free(&rewrite->arena);
}
