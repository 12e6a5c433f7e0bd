/* Wording a `stream-race`. Each pair of lines is reported once. Both functions say whether its
 * finding stands, and need a pin and no lock. */
#pragma once

#include "checks/order/steps.h"

bool stream_race_report(const struct step_race *race);
/* Host code at `site` has touched a byte that the work writes. */
bool stream_race_report_host(const struct work *work, bool work_reads, uint64_t address,
                             const char *host_verb, const struct site *site);
