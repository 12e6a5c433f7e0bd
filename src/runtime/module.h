/* The kernels and variables that nvcc's start-up code registers, by their host addresses. An image
 * is loaded when something in it is first used. Thread-safe. */
#pragma once

#include "runtime/call.h"

/* `function` is a kernel's host address, or a handle from the driver, which is passed through. */
int runtime_find_kernel(const void *function, CUkernel *kernel);
/* The same kernel, in the current context. */
int runtime_find_function(const void *function, CUfunction *result);
/* The host address that a kernel was registered under, or else the handle itself. */
const void *runtime_host_function(const void *handle);

/* The device address of `size` bytes at `offset` in a variable; an error if they do not fit. */
int runtime_find_symbol_range(const void *host_address, size_t offset, size_t size, void **address);
/* Fails, with a finding, if the pointer is the host's stand-in for a device variable. */
int runtime_refuse_stand_in(const void *pointer, const char *fix);
