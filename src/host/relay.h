/* Standing in for functions whose signatures are known only at run time, or not at all. These are
 * thread-safe, and give null once there are too many relays. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A call's arguments where the caller put them. */
struct relay_frame;

/* Gives the function to go on to, with the arguments as they were. Or it gives null, and the caller
 * gets `*result`. */
typedef void *relay_handler(void *data, struct relay_frame *frame, uint64_t *result);

/* Gives a function that calls the handler. */
void *relay_to_handler(relay_handler *handler, void *data);
/* Gives a function that calls `notice(name)`, and then goes on to `target`. The name is copied. It
 * is the same function for the same target. */
void *relay_create(void *target, void (*notice)(const char *name), const char *name);

/* `real_mask` has a bit for each parameter that is a float or a double, whose word gets its bits.
 * All others are integers or pointers, and the bits beyond their own size are undefined. */
void relay_read(const struct relay_frame *frame, uint64_t *words, size_t count, uint32_t real_mask);
/* Calls a function with at most 32 such words. */
uint64_t relay_call(void *target, const uint64_t *words, size_t count, uint32_t real_mask);
const void *relay_return_address(const struct relay_frame *frame);
