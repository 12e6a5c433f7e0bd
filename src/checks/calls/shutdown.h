/* Runtime calls that come too late. NVIDIA's runtime shuts down in an exit handler that its first
 * call registers, so what was constructed before that call is destroyed after it. */
#pragma once

#include <stdbool.h>

/* For each runtime call once CUDA has started. True if the runtime has shut down, and the call must
 * fail; that then has its finding. */
bool shutdown_refuses_call(void);
