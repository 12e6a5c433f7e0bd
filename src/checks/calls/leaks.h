/* `leak`: under `--leaks`, what is still allocated when its context or the process ends. */
#pragma once

#include "ledger/contexts.h"

/* Call when CUDA has started; later calls do nothing. */
void leaks_start(void);
/* Call when it has been destroyed, before its memory is retired. */
void leaks_report_context(const struct context *context);
