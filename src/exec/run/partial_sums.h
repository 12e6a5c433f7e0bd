/* Host threads that add to the same counters spend their time passing cache lines about. So where
 * no thread could tell, a block keeps its own sums for an object and adds them in later. Until then
 * the object refuses reads and writes, which sends them to object_judge, and that settles it. */
#pragma once

#include "exec/run/access.h"

/* Makes an atomic add of integers whose result is not wanted, in memory that no other host thread
 * uses. That takes the place of the backing's. */
void partial_sums_add_into(struct block *block, const struct exec_access *access, uint8_t *memory);
/* For an atomic that has been checked. False if it has to be made in memory, now. */
bool partial_sums_add(struct block *block, const struct exec_access *access);
/* Adds the sums to memory, for good: the object keeps none for the rest of the launch. */
void partial_sums_settle(struct block *block, const struct exec_object *object);
/* Settles each object that shares a byte with this one; or every object, if it is null. */
void partial_sums_settle_around(struct block *block, const struct exec_object *object);
