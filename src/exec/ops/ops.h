/* What instructions compute, apart from how threads are scheduled and memory is checked.
 *
 * A register's value for all of a block's threads is an array of lanes, 8 bytes wide for 64-bit
 * types and 4 bytes wide for all others. A predicate is 0 or 1. Of a narrower type, the lane's
 * upper bits are ignored when read; cvt extends its result to the whole lane, as its type's sign
 * says. A scalar that stands for a 4-byte lane has its upper half zero. Results do not depend on
 * the host's instruction set, and assume the default floating-point environment, which the executor
 * sets. */
#pragma once

#include "ptx/ptx.h"

enum ops_isa { OPS_BASELINE, OPS_AVX2, OPS_AVX512 };

/* The best that glibc allows on this CPU. GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2 lowers it. */
enum ops_isa ops_best_isa(void);

/* ---- Lane by lane: arithmetic, logic, comparison, conversion, mov's packing and unpacking ---- */

enum { OPS_MAX_SOURCES = 4, OPS_MAX_STEPS = 4, OPS_LANE_UNIT = 32 };

typedef uint64_t (*ops_scalar)(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint32_t mode);
/* `count` is a multiple of OPS_LANE_UNIT, and `result` is aligned to 64 bytes. Each unit of source
 * k lies `steps[k]` bytes after the last, so a source whose step is 0 repeats one unit. `result`
 * may be a source of its own width that does not repeat. Idle lanes hold anything, and must not
 * trap. */
typedef void (*ops_vector)(void *result, const void *const *sources, const ptrdiff_t *steps,
                           size_t count, uint32_t mode);

/* Where such a function finds the unit of source `k` that starts at that lane. */
static inline const void *ops_unit(const void *const *sources, const ptrdiff_t *steps, unsigned k,
                                   size_t lane) {
    return (const char *)sources[k] + (ptrdiff_t)(lane / OPS_LANE_UNIT) * steps[k];
}

/* Goes before such a function's loop over a unit, so that it is vectorised though `result` may be a
 * source. */
#ifdef __clang__
#define INDEPENDENT_LANES \
    _Pragma("clang loop vectorize(assume_safety) interleave_count(2) unroll(disable)")
#else
#define INDEPENDENT_LANES _Pragma("GCC ivdep")
#endif

/* Stands for the carry flag, a 4-byte lane of 0 or 1, as a step's source or result. */
extern const struct ptx_operand ops_carry;

struct ops_value {
    const struct ptx_operand *operand; /* Never a vector or pair. The executor applies `negated`. */
    enum ptx_type type;                /* Gives the lane's width, and how to read a literal. */
};

/* One result of an instruction. Each step sees the sources as they were before the instruction. */
struct ops_step {
    struct ops_value result, sources[OPS_MAX_SOURCES];
    unsigned source_count;
    ops_scalar scalar;
    ops_vector vector; /* May be null: the executor then calls `scalar` for each lane. */
    uint32_t mode;
};

/* Returns the number of steps, or 0 if the instruction is not of this sort or not supported. The
 * executor itself does cvta, isspacep, mov between scalars, and mov of .b128. */
unsigned ops_decode(const struct ptx_instruction *instruction, enum ops_isa isa,
                    struct ops_step steps[OPS_MAX_STEPS]);

/* The value that atom or red stores, from a = the old one and its operands b and c; for a vector
 * form, of one element. `space` is where the address turned out to be. Null if not supported. */
ops_scalar ops_decode_atomic(const struct ptx_mnemonic *mnemonic, enum ptx_space space,
                             uint32_t *mode);

/* ---- A warp at a time: matrices, textures and surfaces ---- */

enum { OPS_MAX_WARP_VALUES = 48 };

struct texture_object;

/* The executor's checked memory. Addresses are in the instruction's own space. A read that is
 * not made gives zeros. */
struct ops_services {
    void (*read)(struct ops_services *self, unsigned lane, uint64_t address, void *to,
                 unsigned size);
    void (*write)(struct ops_services *self, unsigned lane, uint64_t address, const void *from,
                  unsigned size);
    /* Null, having ended the launch, if the handle is no live texture or surface object. */
    const struct texture_object *(*find_texture)(struct ops_services *self, unsigned lane,
                                                 uint64_t handle);
    /* Ends the launch, as a surface access out of range in trap mode does. */
    void (*trap)(struct ops_services *self, unsigned lane, const char *reason);
    /* Ends the launch on something that only turns out to be unsupported when it runs. */
    void (*unsupported)(struct ops_services *self, unsigned lane, const char *what);
};

/* What wmma.load reads. Each lane's piece is `places` elements into a line of memory, and that is
 * `lines` times the stride from the first source's address. */
struct ops_fragment_load {
    struct ops_piece {
        uint8_t result, shift; /* Where it goes. */
        uint8_t lines[32], places[32];
    } * pieces;
    unsigned piece_count, element_bits;
    unsigned distinct_results; /* Any more repeat these. */
    unsigned stride;           /* Unless there is a second source. */
};

struct ops_warp_operation {
    /* Flattened. A source may be a PTX_ADDRESS, whose value is base plus offset, as PTX_U64. */
    struct ops_value results[OPS_MAX_WARP_VALUES], sources[OPS_MAX_WARP_VALUES];
    unsigned result_count, source_count;
    bool collective;  /* All of the warp's threads must meet at it. */
    const void *form; /* What `run` needs to know of the instruction. */
    void (*run)(const void *form, uint32_t active, const uint64_t (*sources)[32],
                uint64_t (*results)[32], struct ops_services *services);
    /* Null, or the same for a whole warp, in place: from lane `first` on, in arrays of 4-byte lanes
     * that are aligned to 64 bytes. A result may be a source. */
    void (*run_whole)(const struct ops_warp_operation *operation, const uint32_t *const *sources,
                      uint32_t *const *results, size_t first);
    /* Of ldmatrix and stmatrix. Lane 8 * i + r has the address of row r of matrix i, whose rows
     * make up a register's lanes in order, unless it `transposes`. */
    unsigned matrix_count;
    bool transposes;
    const struct ops_fragment_load *fragment_load; /* Or null. */
    unsigned access_size;                          /* Of a lane's row or piece, for those. */
};

enum { OPS_MATRIX_ROW_SIZE = 16 };

/* Of an 8x8 matrix of 16-bit elements. `to` may be `from`. */
void ops_transpose_matrix(void *to, const void *from);

/* False if the instruction is not of this sort or not supported. `form` lives in `arena`. */
bool ops_decode_warp(struct arena *arena, const struct ptx_instruction *instruction,
                     struct ops_warp_operation *operation);

/* ---- printf ---- */

/* Appends what vprintf prints for one thread, from two generic addresses. Returns what it returns.
 */
int ops_printf(struct text *out, unsigned lane, uint64_t format, uint64_t arguments,
               struct ops_services *services);
