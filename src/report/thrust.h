/* Advice that hangs on which header's code a fault was in, which only a resolved stack shows. */
#pragma once

#include "report/report.h"

/* Gives a `host-access` from inside one of Thrust's algorithms its cause and its fix. */
void thrust_explain(struct report_finding *finding);
