/* The adapters in a Python whose environment has been changed on the way. */
#pragma once

#include "channel/wire.h"

/* In a Python that has yet to start, restores PYTHONPATH's entry and the run's variables. */
void python_restore_environment(const struct wire_shared *shared);
/* Gives up, a moment later, on each framework that is imported and has no adapter. */
void python_check_adapters(void);
