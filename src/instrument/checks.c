/* The checks themselves: a quick one for a group of accesses, and an exact one for each. */
#include "instrument/emitter.h"

#include "base/heap.h"
#include "ptx/mnemonic.h"

#include <inttypes.h>

/* So many words of the check parameter may go to saving the kernel a subtraction. */
enum { MAX_WINDOW_WORDS = 96 };

/* Added to addresses in a window of 32 bits, so that they are never taken for null. */
#define WINDOW_BIAS ((uint64_t)1 << 40)

static const struct ptx_instruction *instruction_of(const struct emitter *emitter,
                                                    const struct check_point *point) {
    return &emitter->function->instructions[point->instruction];
}

static const struct ptx_operand *address_of(const struct emitter *emitter,
                                            const struct check_point *point) {
    return &instruction_of(emitter, point)->operands[point->access.operand];
}

static bool is_windowed(const struct emitter *emitter, const struct check_point *point) {
    enum ptx_space space = emit_space(emitter, point->access.space);
    return space != PTX_GENERIC && space != PTX_GLOBAL;
}

static void load_address(struct emitter *emitter, const struct check_point *point, int64_t offset) {
    const struct ptx_operand *base = address_of(emitter, point)->elements;
    if (base->kind == PTX_VARIABLE)
        emit_variable_address(emitter, "%$address", base->variable,
                              point->access.space == PTX_GENERIC);
    else if (base->kind == PTX_REGISTER &&
             ptx_type_size(emitter->function->registers[base->index].type) == 4)
        emit(emitter, "cvt.u64.u32 %%$address, %s;", emit_operand_text(emitter, base));
    else
        emit(emitter, "mov.u64 %%$address, %s;", emit_operand_text(emitter, base));
    if (offset)
        emit(emitter, "add.s64 %%$address, %%$address, %" PRId64 ";", offset);
    if (point->access.stride_operand)
        emit(emitter, "mad.wide.s32 %%$address, %s, %u, %%$address;",
             emit_operand_text(
                 emitter, &instruction_of(emitter, point)->operands[point->access.stride_operand]),
             point->access.stride_bytes);
}

/* In the access's own space. For a window, sets %$q if the object is unknown. */
static void load_bounds(struct emitter *emitter, const struct check_point *point) {
    if (point->object == PTX_VARYING_OBJECT)
        bounds_of_register(emitter, address_of(emitter, point)->elements->index);
    else
        bounds_of_object(emitter, point->object, point->access.space == PTX_GENERIC);
    if (!is_windowed(emitter, point))
        return;
    if (point->object != PTX_VARYING_OBJECT) {
        emit(emitter, "setp.eq.u32 %%$q, %u, 0;", point->object);
        return;
    }
    const char *space = ptx_space_name(point->access.space);
    emit(emitter, "isspacep.%s %%$q, %%$base;\nnot.pred %%$q, %%$q;", space);
    emit(emitter, "cvta.to.%s.u64 %%$base, %%$base;", space);
}

/* An address in another block's shared memory is judged as the same place in this block's. */
static void bring_home(struct emitter *emitter, const struct check_point *point) {
    static const char *const addresses[] = {"%$address", "%$base"};
    bool is_generic = point->access.space == PTX_GENERIC && emitter->plan->maps_addresses;
    if (!is_generic && !point->access.may_be_remote)
        return;
    emit(emitter, "mov.u32 %%$j, %%cluster_ctarank;");
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        const char *address = addresses[i];
        if (is_generic)
            emit(emitter, "isspacep.shared::cluster %%$p, %s;\n@%%$p mapa.u64 %s, %s, %%$j;",
                 address, address, address);
        else
            emit(emitter,
                 "cvt.u32.u64 %%$i, %s;\n"
                 "mapa.shared::cluster.u32 %%$i, %%$i, %%$j;\n"
                 "cvt.u64.u32 %s, %%$i;",
                 address, address);
    }
}

/* Into %$length. */
static void load_length(struct emitter *emitter, const struct check_point *point) {
    if (point->map) {
        emit_word(emitter, "%$length",
                  (struct check_word){.kind = WORD_TILE_SIZE, .subject = point->map - 1});
        return;
    }
    const struct ptx_operand *length =
        &instruction_of(emitter, point)->operands[point->access.length_operand];
    bool is_wide = ptx_type_size(emitter->function->registers[length->index].type) == 8;
    emit(emitter, "%s %%$length, %s;", is_wide ? "mov.u64" : "cvt.u64.u32",
         emit_operand_text(emitter, length));
}

/* Sets `to` if the `span` bytes at %$address, and those of its length, are inside the bounds. */
static void compare(struct emitter *emitter, const struct check_point *point, const char *to,
                    int64_t span) {
    bring_home(emitter, point);
    emit(emitter, "sub.s64 %%$a, %%$address, %%$base;\nsub.s64 %%$b, %%$size, %" PRId64 ";",
         span - 1);
    if (check_point_has_length(point)) {
        load_length(emitter, point);
        emit(emitter, "sub.s64 %%$b, %%$b, %%$length;");
    }
    if (is_windowed(emitter, point))
        emit(emitter,
             "max.s64 %%$b, %%$b, 0;\n"
             "cvt.u32.u64 %%$i, %%$a;\n"
             "cvt.u32.u64 %%$j, %%$b;\n"
             "setp.lt.or.u32 %s, %%$i, %%$j, %%$q;",
             to);
    else
        emit(emitter, "setp.ge.s64 %s, %%$a, 0;\nsetp.lt.and.s64 %s, %%$a, %%$b, %s;", to, to, to);
}

static void require_alignment(struct emitter *emitter, const struct check_point *point,
                              const char *to) {
    emit(emitter, "cvt.u32.u64 %%$i, %%$address;\nand.b32 %%$i, %%$i, %u;",
         point->access.alignment - 1);
    emit(emitter, "setp.eq.and.u32 %s, %%$i, 0, %s;", to, to);
}

/* Sets `to` as well for the threads that make no access. */
static void excuse_idle(struct emitter *emitter, const struct check_point *point, const char *to) {
    const struct ptx_instruction *instruction = instruction_of(emitter, point);
    if (instruction->guard)
        emit(emitter, "setp.ne.or.u32 %s, 0, 0, %s%s;\nor.pred %s, %s, %%$p;", "%$p",
             instruction->guard->negated ? "" : "!",
             emitter->function->registers[instruction->guard->index].name, to, to);
    if (point->access.lanes)
        emit(emitter, "mov.u32 %%$i, %%laneid;\nsetp.ge.or.u32 %s, %%$i, %u, %s;", to,
             point->access.lanes, to);
    if (check_point_has_length(point)) {
        load_length(emitter, point);
        emit(emitter, "setp.eq.or.u64 %s, %%$length, 0, %s;", to, to);
    }
    if (!point->access.size_operand)
        return;
    const struct ptx_operand *size = &instruction->operands[point->access.size_operand];
    const char *text = emit_operand_text(emitter, size);
    if (size->kind == PTX_REGISTER && emitter->function->registers[size->index].type == PTX_PRED)
        emit(emitter, "or.pred %s, %s, %s;", to, to, text);
    else
        emit(emitter, "setp.eq.or.u32 %s, %s, 0, %s;", to, text, to);
}

static bool has_window(const struct emitter *emitter, const struct check_point *point) {
    return point->object != PTX_VARYING_OBJECT && !check_point_has_length(point) &&
           !emitter->plan->origins.objects[point->object].variable &&
           emitter->words.count < MAX_WINDOW_WORDS;
}

void emit_quick_check(struct emitter *emitter, const struct check_group *group, uint32_t number) {
    const struct check_point *point = group->first;
    const char *pass = arena_format(&emitter->scratch, "%%$pass%u", number);
    if (!(group->needs & NEED_BOUNDS)) {
        emit(emitter, "setp.eq.u32 %s, 0, 0;", pass);
    } else if (has_window(emitter, point)) {
        uint32_t argument = emitter->plan->origins.objects[point->object].offset;
        load_address(emitter, point, 0);
        emit_word(emitter, "%$a", (struct check_word){WORD_START, argument, group->low, 0});
        emit_word(emitter, "%$b",
                  (struct check_word){WORD_LIMIT, argument, 0, group->end - group->low});
        emit(emitter, "sub.s64 %%$a, %%$address, %%$a;\nsetp.lt.u64 %s, %%$a, %%$b;", pass);
    } else {
        load_bounds(emitter, point);
        load_address(emitter, point, group->low);
        compare(emitter, point, pass, group->end - group->low);
    }
    if (group->needs & NEED_ALIGNMENT) {
        load_address(emitter, point, address_of(emitter, point)->value % point->access.alignment);
        require_alignment(emitter, point, pass);
    }
    emit(emitter, "mov.pred %%$fine, %s;", pass);
    excuse_idle(emitter, point, "%$fine");
    emit(emitter, "and.pred %%$ok, %%$ok, %%$fine;");
}

/* A pointer that was looked up may belong to another allocation than the one it points into: it may
 * be the end of the one before, or lie in freed memory, or be half of a computation. Its access is
 * then no fault if it lands in a live allocation. */
static void excuse_neighbour(struct emitter *emitter, const struct check_point *point) {
    const char *done = emit_new_label(emitter);
    emit(emitter,
         "and.b32 %%$i, %%$object, %u;\n"
         "setp.eq.u32 %%$p, %%$i, %u;\n"
         "setp.ge.and.u64 %%$p, %%$address, %%$base, %%$p;\n"
         "setp.eq.or.u32 %%$p, %%$i, %u, %%$p;\n"
         "setp.lt.or.u32 %%$p, %%$object, %u, %%$p;\n"
         "or.pred %%$p, %%$p, %%$fine;\n"
         "@%%$p bra %s;",
         CHECK_IS_LIVE | CHECK_IS_INTERIOR | CHECK_IS_COMPUTED, CHECK_IS_LIVE,
         CHECK_IS_LIVE | CHECK_IS_INTERIOR, CHECK_FROM_TABLE, done);
    bounds_search(emitter, "%$address");
    emit(emitter,
         "sub.s64 %%$a, %%$address, %%$found_base;\n"
         "sub.s64 %%$b, %%$found_size, %" PRId64 ";",
         (int64_t)point->access.size - 1);
    if (check_point_has_length(point))
        emit(emitter, "sub.s64 %%$b, %%$b, %%$length;");
    emit(emitter, "max.s64 %%$b, %%$b, 0;\nsetp.lt.u64 %%$fine, %%$a, %%$b;\n%s:", done);
}

/* An asynchronous copy may read only its first bytes. */
static void shorten_access(struct emitter *emitter, const struct check_point *point) {
    const struct ptx_operand *size =
        &instruction_of(emitter, point)->operands[point->access.size_operand];
    if (size->kind == PTX_REGISTER && emitter->function->registers[size->index].type == PTX_PRED)
        return;
    emit(emitter,
         "cvt.u64.u32 %%$b, %s;\n"
         "add.s64 %%$b, %%$b, %%$a;\n"
         "setp.le.s64 %%$p, %%$b, %%$size;\n"
         "setp.ge.and.s64 %%$p, %%$a, 0, %%$p;\n"
         "or.pred %%$fine, %%$fine, %%$p;",
         emit_operand_text(emitter, size));
}

void emit_exact_check(struct emitter *emitter, uint32_t index) {
    const struct check_point *point = &emitter->plan->points[index];
    const char *fine = emit_new_label(emitter);
    load_bounds(emitter, point);
    load_address(emitter, point, address_of(emitter, point)->value);
    compare(emitter, point, "%$fine", point->access.size);
    if (point->access.size_operand)
        shorten_access(emitter, point);
    if (point->object == PTX_VARYING_OBJECT && emitter->looks_up && !is_windowed(emitter, point))
        excuse_neighbour(emitter, point);
    require_alignment(emitter, point, "%$fine");
    excuse_idle(emitter, point, "%$fine");
    emit(emitter, "@%%$fine bra %s;", fine);
    if (is_windowed(emitter, point))
        emit(emitter,
             "sub.s64 %%$a, %%$address, %%$base;\n"
             "cvt.u32.u64 %%$i, %%$a;\n"
             "cvt.s64.s32 %%$a, %%$i;\n"
             "and.b64 %%$base, %%$base, 0xffffffff;\n"
             "add.u64 %%$base, %%$base, %" PRIu64 ";\n"
             "add.s64 %%$address, %%$base, %%$a;\n"
             "@%%$q mov.u64 %%$base, %" PRIu64 ";",
             WINDOW_BIAS, CHECK_WILD_BASE);
    emit(emitter, "mov.u32 %%$shape, %u;", point->access.alignment - 1);
    if (check_point_has_length(point))
        emit(emitter,
             "min.u64 %%$length, %%$length, %u;\n"
             "cvt.u32.u64 %%$i, %%$length;\n"
             "mad.lo.u32 %%$shape, %%$i, %u, %%$shape;",
             UINT32_MAX >> SHAPE_LENGTH_SHIFT, 1u << SHAPE_LENGTH_SHIFT);
    emit_report(emitter, index);
    emit(emitter, "%s:", fine);
}

void emit_failure_check(struct emitter *emitter, uint32_t index) {
    const struct check_point *point = &emitter->plan->points[index];
    const struct ptx_instruction *instruction =
        &emitter->function->instructions[point->reported_as];
    const char *done = emit_new_label(emitter);
    if (instruction->guard)
        emit(emitter, "%sbra %s;", emit_guard_text(emitter, instruction, true), done);
    if (point->kind == POINT_INDEX) {
        const struct ptx_operand *arguments = instruction->operands[2].elements;
        static const char *const moves[] = {"b64 %$base", "b64 %$address", "b64 %$size",
                                            "b32 %$object", "b32 %$i"};
        for (uint32_t i = 0; i < instruction->operands[2].count; i++)
            emit(emitter, "mov.%s, %s;", moves[i], emit_operand_text(emitter, &arguments[i]));
        emit(emitter, "setp.ne.u32 %%$p, %%$i, 0;\nselp.u32 %%$shape, %d, %d, %%$p;",
             SHAPE_INDEX | SHAPE_INDEX_WRITE, SHAPE_INDEX);
    } else {
        bounds_of_object(emitter, 0, true);
        emit(emitter, "mov.u64 %%$address, 0;\nmov.u32 %%$shape, 0;");
    }
    emit_report(emitter, index);
    emit(emitter, "%s:", done);
}
