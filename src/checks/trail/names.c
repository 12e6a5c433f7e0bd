#include "base/heap.h"
#include "checks/kernel/access.h"
#include "checks/trail/trail.h"
#include "checks/wording/dialect.h"
#include "checks/wording/launches.h"
#include "image/source.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

void trail_end(struct trail *trail) {
    VECTOR_FREE(&trail->shown);
    map_free(&trail->slice);
    map_free(&trail->subjects);
    map_free(&trail->variables);
    map_free(&trail->sources);
}

const char *trail_number(struct trail *trail, uint64_t bits, enum ptx_type type) {
    if (type == PTX_PRED)
        return bits ? "true" : "false";
    if (!trace_format_of(type))
        return TRAIL_FORMAT(trail, "%" PRId64, trace_integer(bits, type));
    return wording_real(trail->finding, trace_real(bits, type));
}

bool trail_is_compilers(const struct trail *trail, const struct trace_step *step) {
    const struct fault_object *object = step->access ? &step->access->object : NULL;
    return object &&
           ((object->variable && string_starts_with(object->variable->name, "__cudart")) ||
            (object->space == PTX_SHARED && dialect_of(trail->launch)->block_index));
}

const struct subject *trail_subject(struct trail *trail, const struct trace_step *step) {
    const struct trace_access *access = step->access;
    uint64_t key = hash_integer(access->object.base) + access->object.pointer;
    struct subject *subject = map_get(&trail->subjects, key);
    if (subject)
        return subject;
    struct fault like = {FAULT_OUT_OF_BOUNDS, .access = *step->at, .object = access->object};
    like.access.address = access->address;
    like.access.size = access->size * step->at->instruction->mnemonic->vector_size;
    like.access.kind = step->operation == TRACE_ATOMIC ? FAULT_ATOMIC : FAULT_READ;
    subject = ARENA_NEW(&trail->finding->arena, struct subject);
    *subject = subject_of(trail->finding, trail->launch, &like);
    map_put(&trail->subjects, key, subject);
    return subject;
}

enum ptx_type trail_type_of_elements(const struct subject *subject) {
    const char *name = subject->type ? subject->type : "";
    uint32_t size = subject->item_size;
    bool is_vector = *name && strchr("234", name[strlen(name) - 1]) &&
                     !string_ends_with(name, "32") && !string_ends_with(name, "64");
    if (is_vector || strstr(name, "complex") || size > 8 || size & (size - 1) || !size)
        return PTX_NO_TYPE;
    if (strstr(name, "bfloat") || strstr(name, "bf16"))
        return PTX_BF16;
    if (strstr(name, "float") || strstr(name, "double") || strstr(name, "half"))
        return size == 2 ? PTX_F16 : size == 4 ? PTX_F32 : size == 8 ? PTX_F64 : PTX_NO_TYPE;
    static const char *const integers[] = {"int",  "long",   "short",   "char",
                                           "bool", "size_t", "unsigned"};
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        if (strstr(name, integers[i]))
            return (*name == 'u' || string_equals(name, "size_t") ? PTX_U8 : PTX_S8) +
                   __builtin_ctz(size);
    return PTX_NO_TYPE;
}

enum ptx_type trail_type(struct trail *trail, const struct trace_step *step) {
    if (!step->access || trace_format_of(step->type))
        return step->type;
    const struct subject *subject = trail_subject(trail, step);
    enum ptx_type real = trail_type_of_elements(subject);
    if (trace_format_of(real) && subject->item_size == step->access->size)
        return real;
    return real == PTX_F16 ? PTX_F16X2 : real == PTX_BF16 ? PTX_BF16X2 : step->type;
}

const char *trail_value(struct trail *trail, const struct trace_step *step) {
    if (step->is_pointer)
        return TRAIL_FORMAT(trail, "0x%" PRIx64, step->value);
    if (step->is_unsigned && ptx_type_size(step->type) == 4 && !trace_format_of(step->type))
        return trail_number(trail, (uint32_t)step->value, PTX_U64);
    return trail_number(trail, step->value, trail_type(trail, step));
}

const char *trail_operand(struct trail *trail, const struct trace_step *step, unsigned index) {
    bool is_addend = index == 2 && step->operation == TRACE_MULTIPLY_ADD;
    enum ptx_type type = is_addend ? step->type : step->operand_type;
    bool has_no_sign = step->is_unsigned && step->operation != TRACE_ADD && !trace_format_of(type);
    return trail_number(trail, step->operands[index], has_no_sign ? PTX_U64 : type);
}

static const char *argument_name(struct trail *trail, uint32_t offset) {
    const struct parameter *parameter = launch_parameter_at(trail->launch, offset);
    if (!parameter)
        return NULL;
    const struct slot *slots = trail->launch->kernel->signature.slots + parameter->slot;
    if (parameter->kind == PARAMETER_SHAPED_ARRAY)
        return launches_array_field(trail->finding, parameter, (offset - slots->offset) / 8);
    if (slots->size <= sizeof(uint64_t) && offset == slots->offset)
        return parameter->name;
    return TRAIL_FORMAT(trail, "(byte %u of %s)", offset - slots->offset, parameter->name);
}

const char *trail_name(struct trail *trail, const struct trace_step *step) {
    static const char *const specials[] = {[TRACE_THREAD_INDEX] = "threadIdx",
                                           [TRACE_BLOCK_INDEX] = "blockIdx",
                                           [TRACE_BLOCK_SIZE] = "blockDim",
                                           [TRACE_GRID_SIZE] = "gridDim"};
    const struct dialect *dialect = dialect_of(trail->launch);
    if (step->operation == TRACE_ARGUMENT)
        return argument_name(trail, step->detail);
    if (step->access && step->access->object.kind == FAULT_NO_OBJECT)
        return TRAIL_FORMAT(trail, "address 0x%" PRIx64, step->access->address);
    if (step->access)
        return subject_element(trail->finding, trail_subject(trail, step), step->access->address);
    if (step->operation < TRACE_THREAD_INDEX || step->operation > TRACE_GRID_SIZE)
        return NULL;
    if (!dialect->block_index)
        return TRAIL_FORMAT(trail, "%s.%c", specials[step->operation], 'x' + step->detail);
    if (step->operation == TRACE_BLOCK_INDEX || step->operation == TRACE_GRID_SIZE)
        return TRAIL_FORMAT(trail, "%s(%u)",
                            step->operation == TRACE_GRID_SIZE ? dialect->grid_size
                                                               : dialect->block_index,
                            step->detail);
    return NULL;
}

const char *trail_place(struct trail *trail, const struct fault_access *at) {
    return at && access_location(at) ? access_place(trail->finding, NULL, at) : NULL;
}

const char *trail_thread(struct trail *trail, const struct fault_access *at) {
    return TRAIL_FORMAT(trail, "thread %s of block %s",
                        launches_index(trail->finding, at->thread, trail->launch->block),
                        launches_index(trail->finding, at->block, trail->launch->grid));
}

const char *trail_source(struct trail *trail, const struct fault_access *at) {
    const struct ptx_location *location = at ? access_location(at) : NULL;
    return location ? trail_source_at(trail, location->file, location->line) : "";
}

const char *trail_source_at(struct trail *trail, const char *file, uint32_t number) {
    struct arena *arena = &trail->finding->arena;
    const char *text = map_get(&trail->sources, (uintptr_t)file);
    if (!text) {
        text = source_read(arena, file);
        map_put(&trail->sources, (uintptr_t)file, (void *)(text = text ? text : ""));
    }
    const char *line = source_line(text, number);
    if (!line)
        return "";
    char *code = arena_substring(arena, line, strcspn(line, "\n#"));
    char *comment = string_ends_with(file, ".py") ? NULL : strstr(code, "//");
    if (comment)
        *comment = '\0';
    return code;
}

/* As in exp, expf, __expf, hexp and h2exp. */
static bool spells(const char *word, size_t length, const char *function) {
    static const char *const prefixes[] = {"", "__", "h", "h2"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        size_t start = strlen(prefixes[i]), end = start + strlen(function);
        if (string_starts_with(word, prefixes[i]) && string_starts_with(word + start, function) &&
            (end == length || (end + 1 == length && word[end] == 'f')))
            return true;
    }
    return false;
}

const char *trail_called(struct trail *trail, const struct fault_access *at,
                         const char *const *functions) {
    const char *line = trail_source(trail, at);
    for (const char *const *function = functions; *function; function++) {
        if (string_equals(*function, "pow") && strstr(line, "**"))
            return *function;
        for (const char *word = line, *end; *word; word = end + (end == word)) {
            for (end = word; source_is_word(*end);)
                end++;
            if (*end == '(' && spells(word, (size_t)(end - word), *function))
                return *function;
        }
    }
    return NULL;
}
