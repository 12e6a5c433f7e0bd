/* Seeing calls to a function whose signature is not known. */
#pragma once

/* Gives a function that calls `notice(name)`, and then jumps to `target` with the caller's
 * arguments as they were. The name is copied. It is the same function for the same target, and null
 * if there are too many. Thread-safe. */
void *relay_create(void *target, void (*notice)(const char *name), const char *name);
