/* The table of NVIDIA's libraries' calls, and what its rows are written with.
 *
 * When such a library is loaded, its exports are sent to its rows (loading.c). A call then goes:
 *
 *   1. Its arguments are read by the row's signature, and held to the rules of their types.
 *   2. `describe` states the other rules, and the memory that the call reads and writes.
 *   3. The operands are checked, and the call takes its turn on its stream (driver/library_work.h).
 *   4. On a card the real library runs and decides the status, and a broken rule only explains
 *      a failure. On the virtual GPU a broken rule gives the status; otherwise `compute` runs.
 *   5. After a success, `apply` keeps the records of handles and descriptors.
 *
 * A call that has no row is left alone on a card, and is unsupported on the virtual GPU. So cover
 * every call that changes an object of a kind that you follow. The build needs none of the
 * libraries' headers: tests/libraries/ holds each signature against them. */
#pragma once

#include "ledger/library_work.h"

/* ---- Signatures ---- */

/* Each is a parameter's type. COUNT and INTEGER are an int, or 64 bits in a call's _64 form. */
typedef uint64_t POINTER;
typedef int64_t COUNT;      /* Not negative. */
typedef int64_t INTEGER;    /* Any value. */
typedef int64_t WIDE;       /* Always 64 bits, */
typedef int64_t WIDE_COUNT; /* and not negative. */
typedef int64_t OPTION;     /* Always 32 bits, as are cuBLAS's four enums: */
typedef int64_t OPERATION, TRIANGLE, SIDE, DIAGONAL;
typedef double REAL;   /* A double. */
typedef double SINGLE; /* A float. */

enum { OPERATION_NONE, OPERATION_TRANSPOSE, OPERATION_ADJOINT };
enum { TRIANGLE_LOWER, TRIANGLE_UPPER, TRIANGLE_FULL };
enum { SIDE_LEFT, SIDE_RIGHT };
enum { DIAGONAL_STORED, DIAGONAL_UNIT };

/* Declares `struct NAME_arguments`, for library_arguments(), and NAME_signature, for a row. Use the
 * names that NVIDIA's manual has: findings show them. */
#define SIGNATURE(name, ...) SIGNATURE_EXPANDED(name, __VA_ARGS__)
#define SIGNATURE_EXPANDED(name, ...) \
    struct name##_arguments {         \
        __VA_ARGS__;                  \
    };                                \
    __attribute__((unused)) static const char name##_signature[] = #__VA_ARGS__

/* ---- Rows ---- */

struct library_call;

/* A kind of handle or descriptor. */
struct library_kind {
    const char *name;        /* "cuBLAS handle" */
    const char *maker;       /* "cublasCreate" */
    const char *stream_call; /* "cublasSetStream", for a handle. */
    size_t size;             /* Of our record of one, which starts zeroed. */
    int status;              /* For one that is null, destroyed or unknown. */
    /* Its record begins with a `struct library_handle`, and every call that makes one has a row. */
    bool is_handle;
    bool is_small; /* The program holds an int for it, and not a pointer. */
    /* What its computing calls describe follows from their own words and the pointer mode, and not
     * from descriptors, other settings or the host's memory. */
    bool has_plain_calls;
};

struct library_handle {
    CUstream stream;
    int scalars_on_device; /* The pointer mode. */
    bool has_stream;       /* The program has set one, if only the default stream. */
};

enum library_row_flag {
    LIBRARY_CREATES = 1 << 0,      /* Its first argument gets the object, and is not looked up. */
    LIBRARY_VIRTUAL_ONLY = 1 << 1, /* On a card it is left alone. */
    LIBRARY_ASKS = 1 << 2,         /* It may fail with no finding. */
    /* On a card, the calls that frameworks and NVIDIA's libraries make for themselves pass straight
     * through. They may hand their handles to the user, so those with this flag are still followed.
     */
    LIBRARY_ALWAYS_FOLLOWED = 1 << 3,
    LIBRARY_TAKES_NULL = 1 << 4, /* With null as its first argument, it just succeeds. */
    /* The library does not enforce the rules of its arguments' types, or
       library_require_not_zero(). */
    LIBRARY_LENIENT = 1 << 5,
    LIBRARY_NO_RULES = 1 << 6,  /* Its arguments' types have none. */
    LIBRARY_UNCOVERED = 1 << 7, /* Its row only ends the following of an object. */
};

struct library_row {
    /* "cublas{S,D,C,Z}gemm_v2" stands for four calls, and `types` has a letter for each: S, D, C,
     * Z, H for half, or any other for no type. */
    const char *name, *types;
    const char *signature;
    /* Null, or the kind of its first argument, whose record becomes `call->object`. */
    const struct library_kind *kind;
    /* Any of these may be null. */
    void (*describe)(struct library_call *call);
    /* May run later, again, and on another thread: it must use only the call's arguments and state.
     */
    void (*compute)(struct library_run *run);
    void (*apply)(struct library_call *call);
    unsigned flags;      /* enum library_row_flag */
    uint64_t constant;   /* For the row's own functions, */
    const char *routine; /* as is this: what computes it. */
    /* Takes the place of all five steps, on both back ends, and gives the call's result. It has no
     * pin. library_forward() calls the original. */
    uint64_t (*wrap)(struct library_call *call);
};

struct library_status {
    int value;
    const char *name;
};

struct library {
    const char *name; /* "cuBLAS" */
    const char *file; /* "libcublas" */
    /* A list of tables that ends with null. Each ends with a zeroed row. */
    const struct library_row *const *tables;
    const struct library_status *statuses; /* Ends with a null name. */
    int not_initialized, invalid_value, not_supported, execution_failed;
    struct library_version {
        int major, minor, patch;
        int major_unit; /* The version as one number is major * major_unit + minor * 100 + patch. */
        /* Programs choose their calls by it, so NVIDIA's installed copy is not asked. */
        bool is_fixed;
    } version;
    const char *mode_call; /* That sets a handle's pointer mode, or null. */
    bool has_wide_forms;   /* A row also stands for its name with _64. */
    bool needs_openblas;
    bool lists_its_results; /* No call writes memory that `describe` leaves out. */
    bool needs_no_card;     /* Its own code runs on the virtual GPU too, where a call has no row. */
};

/* ---- A call ---- */

enum { LIBRARY_MOST_PARAMETERS = 32, LIBRARY_STATE_BYTES = 1024 };

struct library_call {
    struct library_work work; /* Its stream is its handle's. Set `waits` if it blocks, and clear
                                 `compute` if there is nothing to do. */
    const struct library *library;
    const struct library_row *row;
    const struct library_entry *entry;
    const struct value_type *type; /* From the row's letter, or null. */
    void *object;                  /* Valid in `describe` and `apply` only. */
    bool scalars_on_device;
    /* It has been refused or, on a card, has an object that cuwhy did not see made. The functions
     * below then do nothing. */
    bool is_stopped;
    uint64_t result;         /* On the virtual GPU, `apply` may set it. */
    struct finding *refusal; /* Or null. */
    uint64_t words[LIBRARY_MOST_PARAMETERS];
    struct arena arena; /* Lasts as long as the call may be computed. */
    /* For what `describe` copies out of descriptors. Not zeroed. */
    _Alignas(16) unsigned char state[LIBRARY_STATE_BYTES];
    struct library_operand ignored; /* Given out once it is stopped. */
};

static inline void *library_arguments(struct library_call *call) {
    return call->words;
}

static inline void *library_state(struct library_call *call) {
    return call->state;
}

static inline struct library_call *library_call_of(const struct library_run *run) {
    return (struct library_call *)run->work;
}

/* The parameter's name, given the address of its argument; else null. */
const char *library_name_of(const struct library_call *call, const void *argument);
/* The argument of this name, or null. Slow: for `compute` and findings. */
const int64_t *library_argument_named(const struct library_call *call, const char *name);
/* Calls the original with the present arguments. */
uint64_t library_forward(struct library_call *call);
/* Calls a function of the same signature with other arguments. */
uint64_t library_forward_to(const struct library_call *call, void *function, const uint64_t *given);
/* Another function of the same copy of the library, as it was before any redirection; or null. */
void *library_original(const struct library_call *call, const char *symbol);
/* The same in another copy, which this loads. Hold no lock. */
void *library_original_in(const char *file, const char *symbol);
/* Null for a status that the library's list lacks. */
const char *library_find_status(const struct library *library, int status);
/* Of the call's result. */
const char *library_status_name(struct finding *finding, const struct library_call *call);

/* ---- Rules. The first one broken counts. ---- */

/* The title is the call's name, and then this text: "is given lda = 3". Gives the finding, for
 * notes and a fix; or null if the call is stopped already. A status of 0 is for a rule that the
 * manual states and the library does not enforce: that is a warning, and the virtual GPU computes
 * nothing. */
struct finding *library_refuse(struct library_call *call, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* A card could make this call, and the virtual GPU cannot: "cuSPARSE's blocked formats". On a card,
 * this stops the checks of the call. */
void library_unsupported(struct library_call *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* These refuse with the library's invalid_value, and say whether the call goes on. */
bool library_require_range(struct library_call *call, const int64_t *argument, int64_t low,
                           int64_t high);
bool library_require_not_zero(struct library_call *call, const int64_t *argument);
/* The type that a cudaDataType names, or null with the call refused by this status. */
const struct value_type *library_require_type(struct library_call *call, const OPTION *argument,
                                              int status);
/* Loads it for the virtual GPU; the call is unsupported if that fails. */
void library_require_openblas(struct library_call *call);
/* A host pointer to `size` bytes, which the call itself reads or writes. */
bool library_require_host(struct library_call *call, const POINTER *argument, size_t size);

/* In `apply`, on the virtual GPU: stores an answer where the argument points. */
void library_answer(struct library_call *call, const POINTER *argument, const void *value,
                    size_t size);

/* ---- Objects ---- */

/* The record, or null with the call stopped. */
void *library_find(struct library_call *call, const void *argument,
                   const struct library_kind *kind);
/* In `apply`: a new record, for the object that goes where the argument points. Null if the call is
 * stopped. */
void *library_create(struct library_call *call, const POINTER *argument,
                     const struct library_kind *kind);
/* The same for an object in the program's own memory, whose address stands for it. */
void *library_adopt(struct library_call *call, uint64_t handle, const struct library_kind *kind);
/* In `apply`: ends the object that is the call's first argument. */
void library_destroy(struct library_call *call, const struct library_kind *kind);
/* On a card: stops following an object, as after a change that is not understood. */
void library_forget(uint64_t handle, const struct library_kind *kind);

/* In `compute`: the record of an object that still exists, or null. Use it at once. */
void *library_record(uint64_t handle, const struct library_kind *kind);

/* ---- Ready-made rows ---- */

SIGNATURE(library_handle, POINTER handle);
SIGNATURE(library_stream, POINTER handle, streamId);
SIGNATURE(library_set_mode, POINTER handle; OPTION mode);
SIGNATURE(library_get_mode, POINTER handle, mode);

/* The last two take a value, or a pointer to one, as their second argument; the row's constant is
 * the offset of an int in the record. */
void library_apply_create(struct library_call *call);
void library_apply_destroy(struct library_call *call);
void library_apply_set_stream(struct library_call *call);
void library_apply_get_stream(struct library_call *call);
void library_apply_set(struct library_call *call);
void library_apply_get(struct library_call *call);
/* A `describe` for a setter whose value is 0 or 1. */
void library_describe_two_choices(struct library_call *call);

#define LIBRARY_ROW(name, signature, kind, ...) \
    { name, NULL, signature##_signature, kind, __VA_ARGS__ }
/* Create, Destroy, SetStream and GetStream, each between a prefix and a suffix. */
#define LIBRARY_HANDLE_ROWS(prefix, suffix, kind)                                               \
    LIBRARY_ROW(prefix "Create" suffix, library_handle, &(kind), .apply = library_apply_create, \
                .flags = LIBRARY_CREATES | LIBRARY_ALWAYS_FOLLOWED),                            \
        LIBRARY_ROW(prefix "Destroy" suffix, library_handle, &(kind),                           \
                    .apply = library_apply_destroy, .flags = LIBRARY_ALWAYS_FOLLOWED),          \
        LIBRARY_ROW(prefix "SetStream" suffix, library_stream, &(kind),                         \
                    .apply = library_apply_set_stream, .flags = LIBRARY_ALWAYS_FOLLOWED),       \
        LIBRARY_ROW(prefix "GetStream" suffix, library_stream, &(kind),                         \
                    .apply = library_apply_get_stream, .flags = LIBRARY_VIRTUAL_ONLY)
#define LIBRARY_POINTER_MODE_ROWS(prefix, suffix, kind)                          \
    LIBRARY_ROW(prefix "SetPointerMode" suffix, library_set_mode, &(kind),       \
                library_describe_two_choices, .apply = library_apply_set,        \
                .flags = LIBRARY_ALWAYS_FOLLOWED,                                \
                .constant = offsetof(struct library_handle, scalars_on_device)), \
        LIBRARY_ROW(prefix "GetPointerMode" suffix, library_get_mode, &(kind),   \
                    .apply = library_apply_get, .flags = LIBRARY_VIRTUAL_ONLY,   \
                    .constant = offsetof(struct library_handle, scalars_on_device))

/* ---- Operands, in `describe`. `slot` is an argument, or a field of the call's state that holds an
 * address; then set the operand's `name`. None gives null. ---- */

enum { READ = CUWHY_READS, WRITE = CUWHY_WRITES, UPDATE = READ | WRITE, PARTLY = CUWHY_PARTLY };

/* `count` elements in a row. */
struct library_operand *library_array(struct library_call *call, const POINTER *slot,
                                      unsigned access, const struct value_type *type,
                                      int64_t count);
/* A negative step runs backwards over the same bytes, as in BLAS. */
struct library_operand *library_vector(struct library_call *call, const POINTER *slot,
                                       unsigned access, const struct value_type *type,
                                       int64_t count, const int64_t *step);
/* Column by column. Requires `*leading` to be at least `rows`, and 1. */
struct library_operand *library_matrix(struct library_call *call, const POINTER *slot,
                                       unsigned access, const struct value_type *type, int64_t rows,
                                       int64_t columns, const int64_t *leading);
/* One element, on the host or the device as the handle's pointer mode says. A result on the host
 * makes the call wait. Describe a factor before the operands that name it. */
struct library_operand *library_scalar(struct library_call *call, const POINTER *slot,
                                       unsigned access, const struct value_type *type);
/* Memory that is always on the host. The call waits. */
struct library_operand *library_host_array(struct library_call *call, const POINTER *slot,
                                           unsigned access, const struct value_type *type,
                                           int64_t count);

/* Repeats an operand along one more axis. The stride is in elements, and may be negative. */
void library_repeat(struct library_call *call, struct library_operand *operand, int64_t count,
                    const int64_t *stride);
/* Its slot leads to `count` pointers on the device, each to such an operand. */
void library_repeat_by_pointers(struct library_operand *operand, int64_t count);
/* Only this triangle of a matrix is touched. */
void library_triangle(struct library_operand *operand, TRIANGLE triangle, DIAGONAL diagonal);

/* ---- In `compute` ---- */

/* Null for a slot that is no operand. */
const struct library_operand *library_operand_in(const struct library_run *run,
                                                 const POINTER *slot);
/* Where the host finds what a slot points to. Null for a slot that is no operand. */
void *library_host(const struct library_run *run, const POINTER *slot);
/* The same for one member of an operand that is repeated along its last axis, or by pointers. */
void *library_member(const struct library_run *run, const POINTER *slot, int64_t index);
/* For memory whose size is known only now. Null if the run must end. */
void *library_reach(struct library_run *run, const char *name, uint64_t address, unsigned access,
                    const struct value_type *type, int64_t count);
/* For bad data, such as an index out of range. Sends the finding, which library_finding() in
 * checks/library/operands.h begins, and leaves `error` in the context unless that is 0. */
void library_fail(struct library_run *run, struct finding *finding, CUresult error);
/* Zeroed memory until the run ends. Null, with the run failed, if the host lacks it. */
void *library_scratch(struct library_run *run, uint64_t count, size_t size);
