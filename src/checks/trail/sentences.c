/* One line's arithmetic as a sentence: in the user's names, then in numbers, then its result. What
 * is too long to follow, as a library's inlined function is, is given by its inputs alone. */
#include "base/heap.h"
#include "checks/kernel/access.h"
#include "checks/trail/trail.h"
#include "checks/wording/dialect.h"
#include "checks/wording/wording.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_OPERATIONS = 7, MOST_NAMED_INPUTS = 4, MOST_VISITS = 4096 };
enum binding { BINDS_LOOSELY, BINDS_AS_SUM, BINDS_AS_PRODUCT, BINDS_TIGHTLY };

struct expression {
    const char *names, *numbers;
    enum binding binding;
};

struct sentence {
    struct trail *trail;
    const struct trace_step *head;
    trail_steps *inputs;
    const struct trace_step *used[MOST_OPERATIONS];
    unsigned used_count;
    bool is_obscure;
};

/* Where threads are the compiler's business, so is all that follows from their indices alone. */
static bool is_layout(const struct trace_step *step, unsigned depth) {
    enum { DEEPEST = 8 };
    if (!step || !trace_is_computed(step))
        return step && (step->operation == TRACE_LITERAL || step->operation == TRACE_THREAD_INDEX);
    for (unsigned i = 0; i < step->source_count; i++)
        if (depth == DEEPEST || !is_layout(step->sources[i], depth + 1))
            return false;
    return true;
}

static bool is_hidden(const struct sentence *self, const struct trace_step *step) {
    if (!step || step->operation == TRACE_LITERAL)
        return true;
    return trail_is_compilers(self->trail, step) ||
           (dialect_of(self->trail->launch)->block_index && is_layout(step, 0));
}

static bool is_widening(const struct trace_step *step) {
    return step->operation == TRACE_CONVERT && trace_format_of(step->type);
}

/* Whether it is part of the head's own line, and needs no sentence of its own. */
static bool belongs(const struct sentence *self, const struct trace_step *step) {
    return !is_hidden(self, step) && trace_is_computed(step) && step != self->trail->wrap &&
           access_same_line(step->at, self->head->at);
}

static struct expression term(struct sentence *self, const struct trace_step *step, unsigned index);

static struct expression join(struct sentence *self, struct expression a, const char *sign,
                              struct expression b, enum binding binding) {
    bool is_grouped = binding == BINDS_LOOSELY, keeps_order = *sign != '+' && *sign != '*';
    bool wraps_a = a.binding < (is_grouped ? BINDS_TIGHTLY : binding);
    bool wraps_b = b.binding < (is_grouped ? BINDS_TIGHTLY : binding + keeps_order);
    const char *parts[2][2] = {{a.names, b.names}, {a.numbers, b.numbers}}, *joined[2];
    for (unsigned i = 0; i < 2; i++) {
        bool subtracts = *sign == '+' && b.binding == BINDS_TIGHTLY && *b.names == '-';
        joined[i] = TRAIL_FORMAT(self->trail, "%s%s%s %s %s%s%s", wraps_a ? "(" : "", parts[i][0],
                                 wraps_a ? ")" : "", subtracts ? "-" : sign, wraps_b ? "(" : "",
                                 parts[i][1] + subtracts, wraps_b ? ")" : "");
    }
    return (struct expression){joined[0], joined[1], binding};
}

static struct expression call(struct sentence *self, const char *function,
                              const struct trace_step *step, unsigned count) {
    struct expression a = term(self, step, 0), b = count > 1 ? term(self, step, 1) : a;
    const char *comma = count > 1 ? ", " : "";
    return (struct expression){
        TRAIL_FORMAT(self->trail, "%s(%s%s%s)", function, a.names, comma, *comma ? b.names : ""),
        TRAIL_FORMAT(self->trail, "%s(%s%s%s)", function, a.numbers, comma,
                     *comma ? b.numbers : ""),
        BINDS_TIGHTLY};
}

static struct expression plain(const char *text) {
    return (struct expression){text, text, BINDS_TIGHTLY};
}

static struct expression multiply_add(struct sentence *self, const struct trace_step *step) {
    struct expression factor = term(self, step, 0);
    struct expression product = join(self, factor, "*", term(self, step, 1), BINDS_AS_PRODUCT);
    struct expression addend = term(self, step, 2);
    self->is_obscure |= step->detail == (TRACE_NEGATES_PRODUCT | TRACE_NEGATES_ADDEND);
    if (step->detail & TRACE_NEGATES_PRODUCT)
        return join(self, addend, "-", product, BINDS_AS_SUM);
    return join(self, product, step->detail ? "-" : "+", addend, BINDS_AS_SUM);
}

static struct expression function(struct sentence *self, const struct trace_step *step) {
    static const char *const names[PTX_OPCODE_COUNT] = {
        [PTX_OP_SQRT] = "sqrt", [PTX_OP_RSQRT] = "rsqrt", [PTX_OP_ABS] = "abs",
        [PTX_OP_LG2] = "log2",  [PTX_OP_EX2] = "exp2",    [PTX_OP_SIN] = "sin",
        [PTX_OP_COS] = "cos",   [PTX_OP_TANH] = "tanh"};
    enum ptx_opcode opcode = step->at->instruction->mnemonic->opcode;
    if (opcode == PTX_OP_RCP)
        return join(self, plain("1"), "/", term(self, step, 0), BINDS_AS_PRODUCT);
    self->is_obscure |= !names[opcode];
    return call(self, names[opcode] ? names[opcode] : "", step, 1);
}

/* In Python a negative index counts from the end. Where the length is a power of 2, the compiler
 * adds or subtracts the index's own sign, shifted. Gives the source that is the index, or -1. */
static int find_unwrapped(const struct trace_step *step) {
    int sides = step->operation == TRACE_ADD ? 2 : step->operation == TRACE_SUBTRACT;
    for (int i = 0; i < sides; i++) {
        const struct trace_step *shift = step->sources[!i];
        const struct trace_step *sign =
            shift && shift->operation == TRACE_SHIFT_RIGHT ? shift->sources[0] : NULL;
        if (sign && !sign->value && sign->operation == TRACE_AND &&
            sign->sources[0] == step->sources[i] && trace_is_literal(sign->sources[1]) &&
            trace_integer(sign->operands[1], sign->type) < 0)
            return i;
    }
    return -1;
}

static struct expression expand(struct sentence *self, const struct trace_step *step) {
    static const struct {
        const char *sign;
        enum binding binding;
    } infix[TRACE_FUNCTION + 1] = {
        [TRACE_ADD] = {"+", BINDS_AS_SUM},           [TRACE_SUBTRACT] = {"-", BINDS_AS_SUM},
        [TRACE_MULTIPLY] = {"*", BINDS_AS_PRODUCT},  [TRACE_DIVIDE] = {"/", BINDS_AS_PRODUCT},
        [TRACE_REMAINDER] = {"%", BINDS_AS_PRODUCT}, [TRACE_SHIFT_LEFT] = {"<<", BINDS_LOOSELY},
        [TRACE_SHIFT_RIGHT] = {">>", BINDS_LOOSELY}, [TRACE_AND] = {"&", BINDS_LOOSELY},
        [TRACE_OR] = {"|", BINDS_LOOSELY},           [TRACE_XOR] = {"^", BINDS_LOOSELY}};
    enum trace_operation operation = step->operation;
    self->is_obscure |= self->used_count == MOST_OPERATIONS;
    if (self->is_obscure)
        return plain("");
    self->used[self->used_count++] = step;
    int unwrapped = find_unwrapped(step);
    if (unwrapped >= 0)
        return term(self, step, (unsigned)unwrapped);
    /* Compilers turn products into shifts, and sums whose bits do not meet into ORs. */
    if (operation == TRACE_SHIFT_LEFT && trace_is_literal(step->sources[1]) &&
        step->operands[1] < 63)
        return join(self, term(self, step, 0), "*",
                    plain(wording_number(self->trail->finding, 1ull << step->operands[1])),
                    BINDS_AS_PRODUCT);
    if (operation == TRACE_OR && !(step->operands[0] & step->operands[1]))
        operation = TRACE_ADD;
    if (infix[operation].sign) {
        struct expression left = term(self, step, 0);
        return join(self, left, infix[operation].sign, term(self, step, 1),
                    infix[operation].binding);
    }
    if (operation == TRACE_MULTIPLY_ADD)
        return multiply_add(self, step);
    if (operation == TRACE_MINIMUM || operation == TRACE_MAXIMUM)
        return call(self, operation == TRACE_MINIMUM ? "min" : "max", step, 2);
    if (operation == TRACE_NEGATE)
        return join(self, plain("0"), "-", term(self, step, 0), BINDS_AS_SUM);
    if (operation != TRACE_CONVERT)
        return function(self, step);
    if (is_widening(step) &&
        trace_real(step->value, step->type) ==
            (trace_format_of(step->operand_type)
                 ? trace_real(step->operands[0], step->operand_type)
                 : (double)trace_integer(step->operands[0], step->operand_type)))
        return term(self, step, 0);
    bool is_unsigned = !trace_format_of(step->operand_type) && !is_widening(step) &&
                       ptx_type_size(step->type) > ptx_type_size(step->operand_type);
    static const char *const reals[] = {[TRACE_F16] = "float16",
                                        [TRACE_BF16] = "bfloat16",
                                        [TRACE_F32] = "float32",
                                        [TRACE_F64] = "float64"};
    bool rounds = is_widening(step) && step->type == step->operand_type;
    return call(self,
                rounds              ? "round"
                : is_widening(step) ? reals[trace_format_of(step->type)]
                : is_unsigned       ? "unsigned"
                              : TRAIL_FORMAT(self->trail, "int%u", 8 * ptx_type_size(step->type)),
                step, 1);
}

static bool is_earlier_turn(const struct sentence *self, const struct trace_step *step) {
    for (unsigned i = 0; i < self->used_count; i++)
        if (self->used[i]->at->instruction == step->at->instruction &&
            self->used[i]->number != step->number)
            return true;
    return false;
}

static struct expression term(struct sentence *self, const struct trace_step *step,
                              unsigned index) {
    const struct trace_step *source = step->sources[index];
    enum ptx_type type = step->operand_type;
    /* Arithmetic with an infinite constant, or on the bits of a real number, is a library's. */
    self->is_obscure |=
        trace_is_literal(source) && step->operation < TRACE_DIVIDE &&
        trace_has_infinity(source->value, trace_format_of(type), ptx_type_size(type));
    if (belongs(self, source) && !is_earlier_turn(self, source)) {
        self->is_obscure |= !trace_format_of(type) != !trace_format_of(source->type);
        return expand(self, source);
    }
    const char *number = trail_operand(self->trail, step, index);
    if (is_hidden(self, source))
        return plain(number);
    const char *name = source->operation == TRACE_ATOMIC ? NULL : trail_name(self->trail, source);
    name = name ? name : trail_variable(self->trail, source, self->head);
    VECTOR_PUSH(self->inputs, source);
    return (struct expression){name ? name : number, number, BINDS_TIGHTLY};
}

static const char *list_inputs(struct sentence *self, size_t first) {
    const char *list = "";
    size_t count = self->inputs->count - first;
    for (size_t i = 0; i < count && i < MOST_NAMED_INPUTS; i++) {
        const struct trace_step *input = self->inputs->items[first + i];
        const char *name = trail_name(self->trail, input), *value = trail_value(self->trail, input);
        name = name ? name : trail_variable(self->trail, input, self->head);
        list = TRAIL_FORMAT(self->trail, "%s%s%s%s%s%s", list,
                            !i              ? ""
                            : i + 1 < count ? ", "
                                            : " and ",
                            name ? name : "", name ? " (" : "", value, name ? ")" : "");
    }
    return count > MOST_NAMED_INPUTS
               ? TRAIL_FORMAT(self->trail, "%s and %zu more", list, count - MOST_NAMED_INPUTS)
               : list;
}

static const char *summarize(struct sentence *self) {
    struct map seen = {0};
    trail_steps open = {0};
    size_t first = self->inputs->count;
    VECTOR_PUSH(&open, self->head);
    for (size_t at = 0; at < open.count && at < MOST_VISITS; at++)
        for (unsigned i = 0; i < open.items[at]->source_count; i++) {
            const struct trace_step *source = open.items[at]->sources[i];
            if (is_hidden(self, source) || map_get(&seen, (uintptr_t)source))
                continue;
            map_put(&seen, (uintptr_t)source, (void *)source);
            if (belongs(self, source))
                VECTOR_PUSH(&open, source);
            else
                VECTOR_PUSH(self->inputs, source);
        }
    map_free(&seen);
    VECTOR_FREE(&open);
    const char *value = trail_value(self->trail, self->head);
    const char *variable = map_get(&self->trail->variables, (uintptr_t)self->head);
    if (variable)
        value = TRAIL_FORMAT(self->trail, "%s = %s", variable, value);
    if (first == self->inputs->count)
        return TRAIL_FORMAT(self->trail, "this line computes %s", value);
    return TRAIL_FORMAT(self->trail, "from %s, this line computes %s", list_inputs(self, first),
                        value);
}

static const char *describe_access(struct trail *trail, const struct trace_step *step,
                                   trail_steps *inputs) {
    const struct trace_access *access = step->access;
    const char *name = trail_name(trail, step), *value = trail_value(trail, step);
    const char *writer = trail_place(trail, access->writer);
    if (!access->is_valid)
        return TRAIL_FORMAT(trail, "the invalid read of %s gives %s", name, value);
    if (step->operation == TRACE_ATOMIC)
        return TRAIL_FORMAT(trail, "the atomic update of %s finds %s", name, value);
    if (step->sources[1])
        VECTOR_PUSH(inputs, step->sources[1]);
    if (!writer)
        return TRAIL_FORMAT(trail, "%s holds %s", name, value);
    bool is_own = !memcmp(access->writer->thread, step->at->thread, sizeof step->at->thread);
    return TRAIL_FORMAT(trail, "%s holds %s, which %s stored at %s", name, value,
                        is_own ? "this thread" : trail_thread(trail, access->writer), writer);
}

static const char *describe_wrap(struct trail *trail, const struct expression *expression) {
    const struct trace_step *step = trail->wrap;
    const char *exact = TRAIL_FORMAT(trail, "%" PRId64, (int64_t)trail->unwrapped);
    unsigned bits = trail_wrap_width(trail);
    if (trail_wrap_is_cut(trail))
        return TRAIL_FORMAT(trail, "%s is cut to %u bits, which leaves %s", exact, bits,
                            trail_value(trail, step));
    bool has_names = !string_equals(expression->names, expression->numbers);
    return TRAIL_FORMAT(trail, "%s is %s%s%s, which wraps to %s in %u bits", expression->names,
                        has_names ? expression->numbers : "", has_names ? " = " : "", exact,
                        trail_value(trail, step), bits);
}

const char *trail_sentence(struct trail *trail, const struct trace_step *step,
                           trail_steps *inputs) {
    const char *name = trail_name(trail, step), *value = trail_value(trail, step);
    if (step->access)
        return describe_access(trail, step, inputs);
    if (step->operation == TRACE_SHUFFLE)
        return TRAIL_FORMAT(trail, "a shuffle gives %s, from lane %u", value, step->detail);
    if (step->operation == TRACE_TOGETHER)
        return TRAIL_FORMAT(trail, "the warp's threads work out %s together", value);
    if (step == trail->wrap && !trace_is_computed(step))
        return TRAIL_FORMAT(trail, "only the low 32 bits of %s are kept",
                            name ? name : "a pointer");
    if (!trace_is_computed(step))
        return name ? TRAIL_FORMAT(trail, "%s is %s", name, value) : NULL;
    struct sentence self = {trail, step, .inputs = inputs, .is_obscure = step == trail->obscure};
    if (is_hidden(&self, step))
        return NULL;
    size_t first = inputs->count;
    struct expression expression = expand(&self, step);
    if (self.is_obscure) {
        inputs->count = first;
        return summarize(&self);
    }
    if (step == trail->wrap)
        return describe_wrap(trail, &expression);
    const char *variable = map_get(&trail->variables, (uintptr_t)step), *text = NULL;
    const char *forms[] = {variable ? variable : expression.names, expression.names,
                           expression.numbers, value};
    for (size_t i = 1; i < COUNT_OF(forms); i++)
        if (!string_equals(forms[i], forms[i - 1]))
            text = text ? TRAIL_FORMAT(trail, "%s = %s", text, forms[i])
                        : TRAIL_FORMAT(trail, "%s is %s", forms[0], forms[i]);
    return text;
}

const char *trail_relation(struct trail *trail, const struct trace_step *comparison) {
    static const char *const signs[] = {"", "<", "==", "<=", ">", "!=", ">=", ""};
    const char *sides[2], *values = "";
    for (unsigned i = 0; i < 2; i++) {
        const struct trace_step *source = comparison->sources[i];
        const char *name = source ? trail_name(trail, source) : NULL;
        const char *number = trail_operand(trail, comparison, i);
        name = name || !source ? name : trail_variable(trail, source, comparison);
        sides[i] = name ? name : number;
        if (name)
            values = TRAIL_FORMAT(trail, "%s%s %s is %s", values, *values ? " and" : ", where",
                                  name, number);
    }
    unsigned outcomes = comparison->value ? comparison->detail : TRACE_IF_ANY & ~comparison->detail;
    return TRAIL_FORMAT(trail, "%s %s %s%s", sides[0], signs[outcomes], sides[1], values);
}
