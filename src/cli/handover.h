/* What a collector leaves in its folder, so that if it is killed its successor hides the same
 * findings and writes the same reports. */
#pragma once

#include "cli/collector.h"

/* A full disk loses the handover only. */
void handover_write(const struct collector *collector);
/* Fills `options` from the handover in `folder`, and enters the folder that their paths start from.
 * Returns the command line, or null if there is no whole handover. */
const char *handover_read(const char *folder, struct options *options);
