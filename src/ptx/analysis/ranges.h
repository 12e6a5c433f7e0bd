/* The values that a kernel's integers can take in one launch, or in a family of launches. A pointer
 * with a fixed object is measured from where it came in: the argument, or the variable's start. */
#pragma once

#include "ptx/analysis/access.h"
#include "ptx/analysis/formulas.h"
#include "ptx/analysis/origins.h"

/* A launch is a row of numbers, which begins with these. */
enum { PTX_GRID_NUMBERS = 0, PTX_BLOCK_NUMBERS = 3, PTX_SIZE_NUMBERS = 6 };
#define PTX_UNKNOWN_NUMBER INT64_MIN

/* What is known of a launch. */
struct ptx_facts {
    const int64_t *numbers;
    const uint32_t *places;     /* By value: where a scalar argument is in the row, or 0. */
    const uint32_t *alignments; /* By object: of where its pointers are measured from. */
    struct formulas *formulas;  /* Null, or gets formulas in the numbers that are unknown. */
};

/* The work that does not depend on the launch. Not thread-safe. */
struct ptx_ranges;

struct ptx_ranges *ptx_ranges_prepare(struct arena *arena, const struct ptx_origins *origins);
/* Whether the value can bear on an address or a branch. */
bool ptx_ranges_need(const struct ptx_ranges *ranges, uint32_t value);
/* How many values it has computed so far. A million take about a tenth of a second. */
uint64_t ptx_ranges_work(const struct ptx_ranges *ranges);

/* Told of an instruction that may run. It can ask ptx_range_of_address() about it. */
typedef void ptx_range_visitor(void *context, uint32_t instruction);

/* Visits the instructions that `wanted` marks, leaving out those that cannot run. Returns false,
 * having visited any number, if the kernel is too much work. */
bool ptx_ranges_solve(struct ptx_ranges *ranges, const struct ptx_facts *facts, const bool *wanted,
                      ptx_range_visitor *visit, void *context);
/* Follows one thread for as long as its path is certain, and visits what it surely runs. */
void ptx_ranges_follow(struct ptx_ranges *ranges, const struct ptx_facts *facts,
                       const uint32_t block[3], const uint32_t thread[3], const bool *wanted,
                       ptx_range_visitor *visit, void *context);

/* Empty for a launch that does not run the instruction. */
struct range ptx_range_of_reach(const struct ptx_ranges *ranges);
/* The second also relates the address to the comparisons on the way to it. */
enum range_effort { RANGE_QUICK, RANGE_THOROUGH };

/* Empty if nothing is read. */
struct range ptx_range_of_address(struct ptx_ranges *ranges, uint32_t instruction,
                                  const struct ptx_access *access, enum range_effort effort);
/* How many bytes the access has. */
struct range ptx_range_of_size(struct ptx_ranges *ranges, uint32_t instruction,
                               const struct ptx_access *access);
