/* A call of one of NVIDIA's libraries that does work on a stream: the memory that it is given, and
 * how the virtual GPU computes it. libraries/ makes these. */
#pragma once

#include "ledger/operator.h"

enum { LIBRARY_MOST_AXES = 5, LIBRARY_MOST_OPERANDS = 16 };

enum library_shape { LIBRARY_ARRAY, LIBRARY_VECTOR, LIBRARY_MATRIX, LIBRARY_SCALAR };

/* The elements of a matrix that are touched. */
enum library_part {
    LIBRARY_WHOLE,
    LIBRARY_LOWER,
    LIBRARY_UPPER,
    LIBRARY_BELOW_DIAGONAL,
    LIBRARY_ABOVE_DIAGONAL,
};

struct library_work;

struct library_operand {
    const char *name; /* "A". Lasts as long as the work. */
    const uint64_t
        *slot; /* The argument, or the field of the call's state, that has its address. */
    uint64_t address;
    unsigned
        access; /* CUWHY_READS, CUWHY_WRITES, and CUWHY_PARTLY if only some of it is touched. */
    const struct value_type *type;
    enum library_shape form;
    enum library_part part;
    /* In elements, with the innermost axis first: a matrix has rows, columns, and maybe a batch. */
    uint32_t rank;
    int64_t shape[LIBRARY_MOST_AXES], strides[LIBRARY_MOST_AXES];
    const char *step_name, *batch_name; /* "lda", "strideA"; or null. */
    bool is_by_rows;                    /* A matrix whose first axis runs along its rows. */
    /* If not 0, the address leads to this many pointers, each to an operand of this shape. */
    int64_t pointer_count;
    bool is_member;    /* It was reached through such a pointer. */
    bool is_workspace; /* What it holds afterwards is no result. */
    bool is_apart;     /* An input that no result of the call may lie on. */
    /* The operand is not read if this scalar, which may be null, is 0. */
    const struct library_operand *factor;
    /* May be null. Gives a note on how the call comes to this size, should there be too little
     * room.
     */
    const char *(*explain_size)(struct arena *arena, const struct library_work *work,
                                const struct library_operand *operand);

    bool is_on_host;
    const char *mode_call; /* The call that sets whether it is on the host, or null. */
    bool has_value;        /* A scalar on the host has been copied to `value`. */
    _Alignas(16) unsigned char value[16];
};

struct library_run;

struct library_work {
    atomic_uint references;
    const char *name;        /* Lasts for ever. */
    const struct site *site; /* Use library_work_site(). */
    /* On a card: only its caller and the Python line, which are quicker to find. */
    const struct site *short_site;
    CUstream stream;
    const char *stream_call; /* That sets its handle's stream; null if it is an argument. */
    /* Null, or the fix for the whole call if its sizes are those of row-major matrices. */
    const char *row_major_fix;
    bool lacks_stream;      /* Its handle was never given one. */
    bool waits;             /* The call returns only once it has run. */
    bool lists_its_results; /* It writes nothing but its operands. */
    bool is_checked;        /* On a card: all its operands have been. */
    bool is_doubtful;       /* Its checks made a finding, or went by more than the ledger. */
    uint64_t cause;         /* A finding about its operands, or 0. */
    CUresult failure;       /* The error that those would leave on a card. */
    void (*compute)(struct library_run *run);
    void (*destroy)(struct library_work *work);
    uint32_t operand_count;
    struct library_operand operands[LIBRARY_MOST_OPERANDS];
};

/* One computation on the virtual GPU, with its operands in the host's reach. */
struct library_run {
    struct library_work *work;
    struct arena arena; /* Freed when the run ends. */
    /* For each operand, the host address of each member of its batch of pointers, or of itself. */
    void **hosts[LIBRARY_MOST_OPERANDS];
    /* Checks and gives memory whose size is known only now. Null if the run must end. */
    void *(*reach)(struct library_run *run, const struct library_operand *operand);
    CUresult failure;       /* Set it, having sent a finding, to fail as a kernel does. */
    bool has_hinted;        /* Of its numbers. */
    bool has_reported_data; /* So that a loop over bad data words one finding. */
};

/* Both are thread-safe, and take null. */
struct library_work *library_work_retain(struct library_work *work);
void library_work_release(struct library_work *work);
/* The first use must be inside the program's call. */
const struct site *library_work_site(struct library_work *work);

/* On a card, the call whose real code this thread is in, or null. Its launches are its own, so they
 * take its line, and their arguments need no check. */
extern _Thread_local struct library_work *library_work_in_progress;

/* From its first byte to just past its last; UINT64_MAX if that overflows. */
uint64_t library_operand_extent(const struct library_operand *operand);
/* The array of pointers itself, for an operand that has one. */
struct library_operand library_operand_pointers(const struct library_operand *operand);
/* Whether the bytes of a scalar are 0 or -0. */
bool library_scalar_is_zero(const struct value_type *type, const void *bytes);
/* Visits the bytes that it touches. False, with none visited, if that takes over `most` spans. */
bool library_operand_visit(const struct library_operand *operand, uint64_t most,
                           void (*visit)(const struct span *span, void *data), void *data);

void work_add_library_operand(struct work *work, const struct library_operand *operand);
/* Complete, and with its operands' spans if those are wanted. */
struct work *work_of_library(struct library_work *library, bool wants_spans);
