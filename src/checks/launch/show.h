/* --show and --dump: a kernel's array arguments, as they are around a launch. */
#pragma once

#include "ledger/launch.h"

enum show_moment { SHOW_BEFORE, SHOW_AFTER };

/* On a real GPU, the launch's stream must be idle. */
void show_arguments(struct launch *launch, enum show_moment moment);
