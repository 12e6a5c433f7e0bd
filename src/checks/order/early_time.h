/* Work on the virtual GPU ends inside its own call, so the time between two events is known where a
 * card would say that it is not ready. This gives a card's answer, once, to a thread that asks
 * straight after it has recorded the event. One that polls, sleeps or computes first gets its time.
 */
#pragma once

#include "ledger/call.h"

/* The calling thread has recorded an event. */
void early_time_note_recording(void);
/* For a call that has got the time: whether it must fail with CUDA_ERROR_NOT_READY after all. */
bool early_time_is_refused(CUevent start, CUevent end);
