/* What the kernel tells a signal handler, and what the loader writes. */
#include "host/processor.h"

#include <elf.h>

enum { PAGE_FAULT_WRITE = 1 << 1, PAGE_FAULT_USER = 1 << 2, RED_ZONE = 128 };

struct segfault processor_describe_fault(const siginfo_t *information, const ucontext_t *context) {
    greg_t code = context->uc_mcontext.gregs[REG_ERR];
    /* Some sandboxes leave the code at 0. */
    return (struct segfault){.address = (uintptr_t)information->si_addr,
                             .instruction = context->uc_mcontext.gregs[REG_RIP],
                             .access = !(code & PAGE_FAULT_USER) ? HOST_TOUCHES
                                       : code & PAGE_FAULT_WRITE ? HOST_WRITES
                                                                 : HOST_READS};
}

uintptr_t processor_free_stack_top(const ucontext_t *context) {
    return context->uc_mcontext.gregs[REG_RSP] - RED_ZONE;
}

__asm__(".pushsection .text\n"
        ".globl processor_call_on_stack\n"
        ".hidden processor_call_on_stack\n"
        ".type processor_call_on_stack, @function\n"
        "processor_call_on_stack:\n"
        ".cfi_startproc\n"
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "and $-16, %rdx\n"
        "mov %rdx, %rsp\n"
        "call *%rsi\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size processor_call_on_stack, . - processor_call_on_stack\n"
        ".popsection");

bool processor_relocation_binds(uint32_t type) {
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}
