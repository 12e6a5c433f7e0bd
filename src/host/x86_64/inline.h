/* The part of host/processor.h that must be inline. */
#pragma once

#include <stdint.h>

/* Where a call keeps its return address, given the callee's canonical frame address. */
static inline uintptr_t processor_return_slot(uintptr_t frame_address) {
    return frame_address - sizeof(uintptr_t);
}

/* Defines a function that jumps to the one in the variable `target`, with any arguments. */
#define PROCESSOR_FORWARDER(name, target)    \
    __attribute__((naked)) void name(void) { \
        __asm__("jmp *" #target "(%rip)");   \
    }
