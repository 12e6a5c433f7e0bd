/* What the prover calls safe must be safe. The executor judges random loops with random guards. */
#include "instrument/prover.h"

#include "base/heap.h"
#include "exec/exec.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

enum { KERNELS = 4000, FAMILIES = 1000, LAUNCHES = 12, ELEMENTS = 200 };
#define ARRAY ((uint64_t)1 << 40)

struct arguments {
    uint64_t array;
    int32_t count;
};

static unsigned below(unsigned limit) {
    static uint64_t counter;
    return hash_integer(++counter) % limit;
}

#define PICK(...) ((const char *[]){__VA_ARGS__})[below(COUNT_OF(((const char *[]){__VA_ARGS__})))]

static const char *random_term(void) {
    return PICK("%n", "%t", "%g", "%i", "%j", "%x", "0", "1", "2", "3", "4", "7", "16", "-1", "-4");
}

static void add_test(struct text *out, const char *predicate, const char *left) {
    text_format(out, "setp.%s.%s %s, %s, %s;\n", PICK("lt", "le", "gt", "ge", "ne", "eq"),
                PICK("s32", "u32"), predicate, left, random_term());
}

static void add_branch(struct text *out, const char *target) {
    unsigned label = below(1 << 30);
    add_test(out, "%p", PICK("%x", "%n", "%g"));
    text_format(out, "@%%p bra skip%u;\nadd.s32 %s, %s, %s;\nskip%u:\n", label, target,
                random_term(), random_term(), label);
}

static void add_inner_loop(struct text *out, const char *target) {
    unsigned label = below(1 << 30);
    text_format(out, "and.b32 %%v, %s, 7;\ninner%u:\nadd.s32 %s, %s, %s;\n", random_term(), label,
                target, target, PICK("1", "-1", "%t"));
    text_format(out, "sub.s32 %%v, %%v, 1;\nsetp.gt.s32 %%p, %%v, 0;\n@%%p bra inner%u;\n", label);
}

static void add_conversions(struct text *out, const char *target) {
    text_format(out, "cvt.u16.u32 %%h, %s;\n", PICK("%n", "%x", "%i", "%g"));
    text_format(out, "setp.%s %%p, %%h, %u;\n@%%p bra next;\n", PICK("lt.s16", "gt.u16", "eq.u16"),
                below(40));
    text_format(out, "cvt.%s %s, %%h;\n", PICK("s32.s16", "u32.u16", "s32.s8"), target);
}

static void add_statement(struct text *out) {
    const char *target = PICK("%x", "%x", "%y");
    switch (below(9)) {
    case 0:
        add_test(out, "%p", PICK("%x", "%i", "%j", "%g", "%y"));
        text_format(out, "@%%p bra %s;\n", PICK("next", "done"));
        break;
    case 1:
        add_test(out, "%p", PICK("%x", "%i", "%g"));
        text_format(out, "selp.b32 %s, %s, %s, %%p;\n", target, random_term(), random_term());
        break;
    case 2:
        add_branch(out, target);
        break;
    case 3:
        add_inner_loop(out, target);
        break;
    case 4:
        add_conversions(out, target);
        break;
    default:
        text_format(out, "%s %s, %s, %s;\n",
                    PICK("add.s32", "add.s32", "sub.s32", "mul.lo.s32", "and.b32", "or.b32",
                         "xor.b32", "min.s32", "max.s32", "shl.b32", "shr.s32", "shr.u32",
                         "min.u32", "div.s32", "rem.u32", "mul.hi.u32"),
                    target, PICK("%x", "%y", "%i", "%j", "%g"), random_term());
    }
}

/* A guard on a sum of the thread and the pass, and an index that is often a multiple of that sum.
 * Large factors make them wrap. */
static void add_guarded_sum(struct text *out) {
    const char *thread = PICK("%t", "%t", "%g"), *pass = PICK("%i", "%i", "%j");
    const char *factor = PICK("1", "1", "2", "4", "-1", "0x40000000");
    text_format(out, "mad.lo.s32 %%y, %s, %s, %s;\n", pass, factor, thread);
    if (below(3))
        text_format(out, "setp.%s %%p, %%y, %s;\n", PICK("ge.s32", "ge.u32", "gt.s32", "lt.s32"),
                    PICK("%n", "%n", "16", "%j"));
    else
        text_format(out, "mul.lo.s32 %%y, %s, %s;\nsub.s32 %%y, %%n, %%y;\nsetp.%s %%p, %s, %%y;\n",
                    pass, factor, PICK("ge.s32", "ge.u32", "ne.s32"), thread);
    text_format(out, "@%%p bra next;\nmul.lo.s32 %%y, %s, %s;\n", pass, below(4) ? factor : "3");
    text_format(out, "%s %%y, %%y, %s;\n", PICK("add.s32", "add.s32", "or.b32", "sub.s32"), thread);
    text_format(out, "%s %%y, %%y, %s;\n", PICK("mul.lo.s32", "shl.b32", "add.s32"),
                PICK("1", "2", "%n", "30"));
    text_add(out, PICK("mad.wide.s32 %at, %y, 4, %a;\n", "mad.wide.u32 %at, %y, 4, %a;\n",
                       "cvt.s64.s32 %at, %y;\nshl.b64 %at, %at, 2;\nadd.s64 %at, %a, %at;\n",
                       "mad.wide.u32 %at, %t, 4, %w;\n"));
}

/* `fuel` ends any loop, in a way that the analysis cannot see. */
static void write_kernel(struct text *out) {
    text_format(out,
                ".version 8.0\n.target sm_80\n.address_size 64\n"
                ".entry k(.param .u64 array, .param .u32 count) {\n"
                ".reg .b32 %%n, %%t, %%g, %%i, %%j, %%x, %%y, %%v;\n.reg .b64 %%a, %%w, %%at;\n"
                ".reg .b16 %%h;\n.reg .f32 %%fuel;\n.reg .pred %%p, %%q;\n"
                "ld.param.u64 %%a, [array];\nld.param.u32 %%n, [count];\n"
                "mov.u32 %%t, %%tid.x;\nmov.u32 %%g, %%ctaid.x;\nmad.lo.s32 %%g, %%g, 8, %%t;\n"
                "mov.u32 %%i, %s;\nmov.u32 %%j, %s;\nmov.u32 %%x, %%t;\nmov.u32 %%y, 1;\n"
                "mov.f32 %%fuel, 0.0;\nadd.s64 %%w, %%a, %u;\nloop:\n",
                PICK("0", "%t", "%g", "%n"), PICK("0", "%t", "%n", "100"), 4 * below(ELEMENTS));
    for (unsigned i = below(4); i; i--)
        add_statement(out);
    if (below(2))
        add_guarded_sum(out);
    else
        text_format(out, "mad.wide.s32 %%at, %s, 4, %%a;\n", PICK("%x", "%i", "%j", "%y"));
    add_test(out, "%q", PICK("%x", "%i", "%j"));
    text_format(out, "%sst.global.u32 [%s+%d], 1;\nnext:\n", PICK("", "@%q ", "@!%q "),
                PICK("%at", "%at", "%w"), 4 * ((int)below(5) - 1));
    text_format(out, "add.s32 %%i, %%i, %s;\nadd.s32 %%j, %%j, %s;\nadd.s64 %%w, %%w, %s;\n",
                PICK("1", "1", "2", "4", "16", "-1", "%t"), PICK("1", "3", "-1", "-2", "%i"),
                PICK("4", "8", "-4"));
    text_add(out, "add.f32 %fuel, %fuel, 1.0;\nsetp.gt.f32 %p, %fuel, 300.0;\n@%p bra done;\n");
    text_format(out, "setp.%s.%s %%p, %%i, %s;\n@%%p bra loop;\ndone:\nret;\n}\n",
                PICK("lt", "lt", "le", "gt", "ne"), PICK("s32", "u32"),
                PICK("%n", "%n", "0", "32", "%j"));
}

static bool executor_finds_fault(const struct ptx_module *module,
                                 const struct check_launch *launch) {
    static _Alignas(16) uint32_t array[ELEMENTS];
    struct exec_launch run = {.memory = exec_memory_create(),
                              .module = exec_module_create(module, (uint64_t[2]){0}),
                              .kernel = module->functions[0],
                              .grid = {launch->grid[0], 1, 1},
                              .block = {launch->block[0], 1, 1},
                              .arguments = launch->arguments,
                              .pointers = launch->pointers,
                              .pointer_count = 1,
                              .checks = CHECK_BOUNDS,
                              .threads = 1,
                              .multiprocessors = 1};
    exec_memory_add(run.memory, ARRAY, array, sizeof array, EXEC_REGION_WRITTEN);
    struct exec_result result;
    exec_run(&run, &result);
    bool found = result.fault_count > 0;
    exec_result_free(&result);
    exec_module_destroy(run.module);
    exec_memory_destroy(run.memory);
    return found;
}

/* A random kernel, and a launch of it. */
struct subject {
    struct text text;
    struct ptx_module *module;
    struct check_plan *plan;
    struct arguments arguments;
    struct kernel_pointer pointer;
    struct check_launch launch;
};

static void choose_launch(struct subject *subject, uint32_t blocks, uint32_t threads, int count) {
    subject->arguments = (struct arguments){ARRAY, count};
    subject->pointer = (struct kernel_pointer){0, ARRAY, sizeof(uint32_t) * ELEMENTS, false};
    subject->launch = (struct check_launch){.grid = {blocks, 1, 1},
                                            .block = {threads, 1, 1},
                                            .arguments = (uint8_t *)&subject->arguments,
                                            .pointers = &subject->pointer,
                                            .pointer_count = 1};
}

static void make_subject(struct subject *subject) {
    *subject = (struct subject){0};
    write_kernel(&subject->text);
    struct ptx_error error;
    subject->module = ptx_parse(subject->text.bytes, subject->text.length, &error);
    assert_non_null(subject->module);
    choose_launch(subject, 2, 8, (int)below(ELEMENTS));
    struct text why_not = {0};
    subject->plan = check_plan_create(subject->module, subject->module->functions[0],
                                      &subject->pointer, 1, &why_not);
    text_free(&why_not);
}

static void free_subject(struct subject *subject) {
    check_plan_free(subject->plan);
    ptx_module_free(subject->module);
    text_free(&subject->text);
}

/* The smallest array that the prover accepts is the hardest test. */
static bool is_rightly_proved(struct check_prover *prover, struct subject *subject) {
    struct kernel_pointer *pointer = &subject->pointer;
    if (check_prove(prover, &subject->launch)->need_count)
        return false;
    for (uint64_t step = 512; step >= 4; step /= 2) {
        uint64_t size = pointer->size;
        pointer->size -= step < size ? step : 0;
        pointer->size = !check_prove(prover, &subject->launch)->need_count ? pointer->size : size;
    }
    if (executor_finds_fault(subject->module, &subject->launch))
        fail_msg("%u blocks of %u, count %d, size %d:\n%s", subject->launch.grid[0],
                 subject->launch.block[0], subject->arguments.count, (int)pointer->size,
                 subject->text.bytes);
    return true;
}

static void never_calls_a_fault_safe(void **state) {
    (void)state;
    unsigned proved = 0, safe = 0;
    for (unsigned i = 0; i < KERNELS; i++) {
        struct subject subject;
        make_subject(&subject);
        struct check_prover *prover = check_prover_create(subject.plan);
        safe += !executor_finds_fault(subject.module, &subject.launch);
        proved += is_rightly_proved(prover, &subject);
        check_prover_free(prover);
        free_subject(&subject);
    }
    print_message("proved %u of %u safe kernels\n", proved, safe);
    assert_true(proved > safe * 2 / 3);
}

static bool is_proved_alone(const struct subject *subject) {
    struct check_prover *prover = check_prover_create(subject->plan);
    bool is_proved = !check_prove(prover, &subject->launch)->need_count;
    check_prover_free(prover);
    return is_proved;
}

static void formulas_are_sound_and_nearly_as_sharp(void **state) {
    (void)state;
    unsigned alone = 0, in_family = 0;
    for (unsigned i = 0; i < FAMILIES; i++) {
        struct subject subject;
        make_subject(&subject);
        struct check_prover *prover = check_prover_create(subject.plan);
        struct check_prover *tried = check_prover_create(subject.plan);
        check_prover_expect_change(prover);
        check_prover_expect_change(tried);
        for (unsigned j = 0; j < LAUNCHES; j++) {
            int count = below(2) ? (int)below(ELEMENTS) : (int)below(12) - 4;
            choose_launch(&subject, 1 + below(4), 1 + below(12), count);
            alone += is_proved_alone(&subject);
            in_family += !check_prove(prover, &subject.launch)->need_count;
            is_rightly_proved(tried, &subject);
        }
        check_prover_free(tried);
        check_prover_free(prover);
        free_subject(&subject);
    }
    print_message("formulas proved %u launches, and the analysis of each %u\n", in_family, alone);
    assert_true(in_family > alone * 3 / 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(never_calls_a_fault_safe),
                                       cmocka_unit_test(formulas_are_sound_and_nearly_as_sharp)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
