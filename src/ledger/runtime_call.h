/* The runtime call that the calling thread is in, which our libcudart reports through
 * driver/runtime.h. */
#pragma once

#include "base/finding.h"

/* Calls may nest, and the outermost counts. On leaving it, the findings held are sent if `error` is
 * not 0, and dropped if it is. True if it failed with a named error that nothing has explained. */
void runtime_call_enter(const char *name);
bool runtime_call_leave(int error, const char *error_name);

/* Null outside a call to our libcudart. */
const char *runtime_call_name(void);
/* Takes the finding, to send if the runtime call fails. False outside one. */
bool runtime_call_hold(struct finding *finding);
/* Says that if the runtime call fails, that needs no finding of its own. */
void runtime_call_explained(void);

/* Says that the innermost frame is in an object that holds NVIDIA's own runtime. */
void runtime_note_object(const struct site *site);
/* Whether the innermost frame is in such an object. */
bool runtime_made_call(const struct site *site);
