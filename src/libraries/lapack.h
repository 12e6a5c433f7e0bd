/* What the factorisations of cuBLAS and cuSOLVER need beside LAPACK. */
#pragma once

#include "libraries/library.h"
#include "libraries/openblas.h"

/* As getrf, but with no exchange of rows, which LAPACK lacks. Gives its `info`. */
int lapack_factor_in_order(const struct value_type *type, void *matrix, int64_t rows,
                           int64_t columns, int64_t leading);
/* The rows that the factoring of a batch's member exchanged, where `*slot` may be null for none.
 * Null, with a finding, if they lead outside the matrix. `maker` is the call that gives them. With
 * `has_pairs`, two negative ones in a row stand for a 2 by 2 block, as from sytrf. */
int *lapack_pivots(struct library_run *run, const POINTER *slot, int64_t n, int64_t member,
                   const char *maker, bool has_pairs);
