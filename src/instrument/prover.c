#include "instrument/prover.h"

#include "base/heap.h"
#include "base/map.h"
#include "instrument/proof_family.h"

#include <string.h>

/* After this many different launches, or this much work on a large kernel, those of a new shape
 * join a family. That bounds the time and memory that ever new arguments can cost. */
enum { EXACT_PROOFS = 48, EXACT_WORK = 2000000 };
/* So many shapes find their proof with no formula to evaluate. */
enum { REMEMBERED_SHAPES = 2048 };

struct check_prover {
    struct shape_layout layout;
    size_t shape_size;
    struct arena arena;
    struct name_map proofs; /* By shape. */
    int64_t *shape;         /* The latest launch's. */
    int64_t *common_shape;  /* What all launches have had in common; null before the first. */
    bool expects_change;
    VECTOR(struct proof_family *) families;
    struct proof_family *family; /* Of the common shape, once it is needed. */
    const struct check_proof *for_any;
};

struct check_prover *check_prover_create(const struct check_plan *plan) {
    struct check_prover *prover = HEAP_NEW(struct check_prover);
    shape_layout_make(&prover->layout, plan);
    prover->shape_size = prover->layout.length * sizeof *prover->shape;
    prover->shape = arena_allocate(&prover->arena, prover->shape_size);
    return prover;
}

void check_prover_free(struct check_prover *prover) {
    if (!prover)
        return;
    for (size_t i = 0; i < prover->families.count; i++)
        proof_family_free(prover->families.items[i]);
    VECTOR_FREE(&prover->families);
    shape_layout_free(&prover->layout);
    name_map_free(&prover->proofs);
    arena_free(&prover->arena);
    free(prover);
}

const uint32_t *check_prover_pointers(const struct check_prover *prover, size_t *count) {
    *count = prover->layout.pointers.count;
    return prover->layout.pointers.items;
}

const uint32_t *check_prover_maps(const struct check_prover *prover, size_t *count) {
    *count = prover->layout.maps.count;
    return prover->layout.maps.items;
}

static int64_t *unknown_shape(struct check_prover *prover) {
    int64_t *shape = arena_allocate(&prover->arena, prover->shape_size);
    for (size_t i = 0; i < prover->layout.length; i++)
        shape[i] = PTX_UNKNOWN_NUMBER;
    return shape;
}

void check_prover_expect_change(struct check_prover *prover) {
    prover->expects_change = true;
    prover->common_shape = unknown_shape(prover);
    prover->family = NULL;
}

static void note_changes(struct check_prover *prover) {
    if (!prover->common_shape)
        prover->common_shape = arena_copy(&prover->arena, prover->shape, prover->shape_size);
    for (size_t i = 0; i < prover->layout.length; i++) {
        int64_t *common = &prover->common_shape[i];
        if (*common != PTX_UNKNOWN_NUMBER && *common != prover->shape[i]) {
            *common = PTX_UNKNOWN_NUMBER;
            prover->family = NULL;
        }
    }
}

static void found_family(struct check_prover *prover) {
    const int64_t *shape = arena_copy(&prover->arena, prover->common_shape, prover->shape_size);
    prover->family = proof_family_create(&prover->layout, shape,
                                         proof_make(&prover->layout, shape, &prover->arena));
    VECTOR_PUSH(&prover->families, prover->family);
}

static const struct check_proof *prove_new_shape(struct check_prover *prover) {
    note_changes(prover);
    if (prover->proofs.count < EXACT_PROOFS && !prover->expects_change &&
        ptx_ranges_work(prover->layout.plan->ranges) < EXACT_WORK)
        return proof_make(&prover->layout, prover->shape, &prover->arena);
    if (!prover->family)
        found_family(prover);
    return proof_family_prove(prover->family, prover->shape);
}

const struct check_proof *check_prove(struct check_prover *prover,
                                      const struct check_launch *launch) {
    size_t size = prover->shape_size;
    shape_describe(&prover->layout, launch, prover->shape);
    const struct check_proof *proof =
        name_map_get(&prover->proofs, (const char *)prover->shape, size);
    if (proof)
        return proof;
    proof = prove_new_shape(prover);
    if (prover->proofs.count < REMEMBERED_SHAPES && !prover->expects_change)
        name_map_put(&prover->proofs, arena_copy(&prover->arena, prover->shape, size), size,
                     (void *)proof);
    return proof;
}

const struct check_proof *check_prove_any(struct check_prover *prover) {
    if (!prover->for_any)
        prover->for_any = proof_make(&prover->layout, unknown_shape(prover), &prover->arena);
    return prover->for_any;
}
