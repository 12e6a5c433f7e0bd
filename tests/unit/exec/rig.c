#include "rig.h"

#include "base/heap.h"

#include <stdlib.h>
#include <string.h>

int rig_create(void **state) {
    struct rig *rig = memset(heap_aligned(sizeof *rig, 64), 0, sizeof *rig);
    uint64_t half = sizeof rig->words / 2;
    for (unsigned i = 0; i < 2; i++)
        rig->pointers[i] =
            (struct kernel_pointer){.offset = 8 * i, .base = RIG_ADDRESS + i * half, .size = half};
    rig->launch = (struct exec_launch){.memory = exec_memory_create(),
                                       .grid = {1, 1, 1},
                                       .block = {64, 1, 1},
                                       .pointers = rig->pointers,
                                       .pointer_count = 2,
                                       .checks = CHECK_ALL,
                                       .threads = 1,
                                       .timeout = 60};
    exec_memory_add(rig->launch.memory, RIG_ADDRESS, rig->words, sizeof rig->words, 0);
    exec_memory_mark_written(rig->launch.memory, RIG_ADDRESS, sizeof rig->words);
    *state = rig;
    return 0;
}

static void unload(struct rig *rig) {
    exec_result_free(&rig->result);
    exec_module_destroy(rig->launch.module);
    if (rig->module)
        ptx_module_free(rig->module);
}

int rig_destroy(void **state) {
    struct rig *rig = *state;
    unload(rig);
    exec_memory_destroy(rig->launch.memory);
    free(rig);
    return 0;
}

void rig_run(struct rig *rig, const char *declarations, const char *body) {
    struct text text = {0};
    text_format(&text,
                ".version 8.0\n.target sm_90\n.address_size 64\n%s\n"
                ".entry kernel(.param .u64 first, .param .u64 second) {\n"
                ".reg .b32 %%t, %%c, %%i, %%r<10>; .reg .b64 %%a, %%b, %%ai, %%bi, %%d<10>; .reg "
                ".pred %%p<4>;\n"
                "ld.param.u64 %%a, [first]; ld.param.u64 %%b, [second];\n"
                "mov.u32 %%t, %%tid.x; mov.u32 %%c, %%ctaid.x; mov.u32 %%r0, %%ntid.x; mad.lo.u32 "
                "%%i, %%c, %%r0, %%t;\n"
                "mad.wide.u32 %%ai, %%i, 4, %%a; mad.wide.u32 %%bi, %%i, 4, %%b;\n%s\nret; }\n",
                declarations, body);
    unload(rig);
    struct ptx_error error;
    rig->module = ptx_parse(text.bytes, text.length, &error);
    text_free(&text);
    if (!rig->module)
        fail_msg("line %u: %s", error.line, error.message);
    uint64_t arguments[] = {rig->pointers[0].base, rig->pointers[1].base};
    rig->launch.module = exec_module_create(rig->module, NULL);
    rig->launch.kernel = ptx_find_function(rig->module, "kernel");
    rig->launch.arguments = arguments;
    exec_run(&rig->launch, &rig->result);
    rig->launch.arguments = NULL;
}

void rig_run_both_ways(struct rig *rig, const char *declarations, const char *body) {
    static uint32_t before[RIG_WORDS], after[RIG_WORDS];
    struct fault faults[8];
    uint32_t lines[COUNT_OF(faults)][2];
    memcpy(before, rig->words, sizeof before);
    rig->launch.plain = true;
    rig_run(rig, declarations, body);
    size_t count = rig->result.fault_count;
    assert_in_range(count, 0, COUNT_OF(faults));
    for (size_t i = 0; i < count; i++) {
        faults[i] = rig->result.faults[i];
        lines[i][0] = faults[i].access.instruction->text_line;
        lines[i][1] = faults[i].other.instruction ? faults[i].other.instruction->text_line : 0;
    }
    memcpy(after, rig->words, sizeof after);
    memcpy(rig->words, before, sizeof before);
    rig->launch.plain = false;
    rig_run(rig, declarations, body);
    if (memcmp(after, rig->words, sizeof after) != 0 || rig->result.fault_count != count)
        fail_msg("the two ways differ on:\n%s", body);
    for (size_t i = 0; i < count; i++) {
        const struct fault *fault = &rig->result.faults[i];
        assert_int_equal(fault->kind, faults[i].kind);
        assert_int_equal(fault->access.address, faults[i].access.address);
        assert_int_equal(fault->access.instruction->text_line, lines[i][0]);
        assert_int_equal(fault->other.instruction ? fault->other.instruction->text_line : 0,
                         lines[i][1]);
        assert_int_equal(fault->thread_count, faults[i].thread_count);
        assert_memory_equal(fault->access.thread, faults[i].access.thread,
                            sizeof fault->access.thread);
        assert_memory_equal(fault->other.thread, faults[i].other.thread,
                            sizeof fault->other.thread);
        assert_memory_equal(fault->access.block, faults[i].access.block,
                            sizeof fault->access.block);
    }
}

const struct fault *rig_fault(const struct rig *rig, enum fault_kind kind) {
    assert_int_equal(rig->result.fault_count, 1);
    assert_int_equal(rig->result.faults->kind, kind);
    assert_ptr_equal(rig->result.fatal,
                     fault_class_of(kind) == FAULT_STOPS ? rig->result.faults : NULL);
    return rig->result.faults;
}

void rig_assert_silent(const struct rig *rig) {
    assert_int_equal(rig->result.give_up_count, 0);
    if (rig->result.fault_count)
        fail_msg("fault of kind %d at line %u", rig->result.faults->kind,
                 rig->result.faults->access.instruction->text_line);
}
