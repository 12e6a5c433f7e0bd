/* Arguments that differ from what the kernel declares. */
#pragma once

#include "ledger/launch.h"

struct argument_findings {
    VECTOR(struct finding *) list;
};

/* Before a launch. The caller reports the findings. Sets `launch->arguments_wrong`. */
struct argument_findings arguments_check(struct launch *launch);
