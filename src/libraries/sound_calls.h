/* On a card, the calls whose operands were plainly sound, so that the same one need not be
 * described and checked again while no allocation changes. These functions are thread-safe. */
#pragma once

#include "libraries/entry.h"

/* Stands for all that the call's checks go by. 0 if they go by more, or if its operands are needed
 * for something else. The call has found its handle. */
uint64_t sound_calls_key(const struct library_call *call);
/* Both take 0, which is never known. */
bool sound_calls_have(uint64_t key);
/* Adds the call if its checks have left no doubt. */
void sound_calls_add(uint64_t key, const struct library_call *call);
