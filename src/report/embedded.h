/* Kernels whose source is a string in a host program. Their lines name a copy of that string in
 * cuwhy's cache, since only the command can tell which files a program was built from. */
#pragma once

#include "report/report.h"

/* Moves each place in such a copy to the string itself, if that is in a file on one of the places'
 * stacks. */
void embedded_find_strings(struct report_sources *sources, struct report_location *places,
                           size_t count);
