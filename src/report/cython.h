/* From a line of the C that Cython generated back to the .pyx line that the user wrote. */
#pragma once

#include "report/frame.h"
#include "report/sources.h"

/* Changes the frame's file and line if it is Cython's and the generated file is still there. */
void cython_find_line(struct report_sources *sources, struct arena *arena,
                      struct report_frame *frame);
