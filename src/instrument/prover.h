/* Finds each launch its proof. Launches of one shape share theirs, and once a kernel's shapes keep
 * changing, a family's formulas take the place of the analysis. Not thread-safe. */
#pragma once

#include "instrument/proof.h"

struct check_prover;

struct check_prover *check_prover_create(const struct check_plan *plan);
void check_prover_free(struct check_prover *prover);
/* From now on it treats every number of a launch as one that keeps changing. */
void check_prover_expect_change(struct check_prover *prover);
/* The result lasts as long as the prover. */
const struct check_proof *check_prove(struct check_prover *prover,
                                      const struct check_launch *launch);
/* For every launch at once. */
const struct check_proof *check_prove_any(struct check_prover *prover);

/* The offsets in the argument buffer of the pointers that accesses go through. */
const uint32_t *check_prover_pointers(const struct check_prover *prover, size_t *count);
/* The same for the tensor maps that copies use. */
const uint32_t *check_prover_maps(const struct check_prover *prover, size_t *count);
