/* Proves launches whose numbers keep changing. The analysis runs once with those numbers unknown,
 * and leaves formulas for the points that it could not clear. Each launch only evaluates these. Not
 * thread-safe. */
#pragma once

#include "instrument/proof.h"

struct proof_family;

/* `common` is the proof of `shape`. All three are borrowed. */
struct proof_family *proof_family_create(const struct shape_layout *layout, const int64_t *shape,
                                         const struct check_proof *common);
void proof_family_free(struct proof_family *family);
/* For a shape that has the family's numbers where those are known. The result lasts as long as the
 * family. */
const struct check_proof *proof_family_prove(struct proof_family *family, const int64_t *shape);
