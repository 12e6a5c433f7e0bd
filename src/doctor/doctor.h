/* The machine's health: all of it for `cuwhy doctor`, and the part that explains a failed run. */
#pragma once

#include "doctor/machine.h"
#include "report/report.h"

/* Adds findings to the report, and a few lines about what was found in order to `listing`. Returns
 * whether a kernel ran on a real card. */
bool doctor_examine(struct report *report, struct text *listing);

/* For `--device auto`, after a driver that did not start: adds the cause as a warning, unless it is
 * that the machine has no card. */
void doctor_explain_fallback(struct report *report, const struct driver_facts *driver);

/* A fault that a program would meet only without cuwhy, if it opens libcuda.so: its title, a note
 * and the fix, a line each. Null if there is none. */
const char *doctor_hidden_fault(struct arena *arena, const struct driver_facts *driver);

/* After a program has ended: if it failed in a way that the machine can cause, and the machine has
 * that fault, adds the diagnosis. It takes the place of a finding that only named the error. */
void doctor_explain_run(struct report *report);
