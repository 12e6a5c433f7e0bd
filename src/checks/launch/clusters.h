/* `launch-config`: the rule for clusters that a refused launch breaks. */
#pragma once

#include "ledger/launch.h"
#include "profile/clusters.h"

/* What the launch, the kernel's code and its attributes ask for. */
struct profile_cluster clusters_of(const struct launch *launch, CUfunction function);
void clusters_explain_launch(struct call *call, CUfunction function, const struct launch *launch);
