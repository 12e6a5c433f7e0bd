/* Who calls a library on a card. */
#pragma once

#include "base/finding.h"

/* The frame of a return address. Null if it is in PyTorch, JAX or another of NVIDIA's libraries:
 * their calls are many and well tried, and the adapters check the operators that make them. Hold no
 * lock. */
const struct site_frame *library_caller_at(uintptr_t address);
