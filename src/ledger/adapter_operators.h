/* What an adapter tells libcuda of a framework's operators, whose own kernels have no PTX. On the
 * virtual GPU the adapter computes each on the CPU, in the memory that stands for the device's. On
 * a card the framework's kernels run. The rules of adapter.h hold here too. */
#pragma once

#include "ledger/adapter.h"

/* The families of --check, as in base/checks.h. */
CUWHY_EXPORT uint32_t cuwhy_checks(void);
/* A number, never 0, that stands for the string; the same one for the same string. */
CUWHY_EXPORT uint32_t cuwhy_name(const char *name);

/* ---- Describing an operator ---- */

/* An operator is these words, then its operands, then its guards. */
enum cuwhy_operator_word {
    CUWHY_OPERATOR_NAME,  /* From cuwhy_name(): "torch.embedding". */
    CUWHY_OPERATOR_FLAGS, /* enum cuwhy_operator_flag */
    CUWHY_OPERATOR_DEVICE,
    CUWHY_OPERATOR_STREAM,   /* 0 is that device's legacy stream. */
    CUWHY_OPERATOR_RECORDS,  /* The number of the autograd node that it makes, or -1. */
    CUWHY_OPERATOR_BACKWARD, /* The number of the autograd node that it runs for, or -1. */
    CUWHY_OPERATOR_TOKEN,    /* During a capture, the adapter's own number for it; else 0. */
    CUWHY_OPERATOR_OPERAND_COUNT,
    CUWHY_OPERATOR_WORDS
};

enum cuwhy_operator_flag {
    CUWHY_ELEMENTWISE = 1 << 0, /* Each result comes from the elements at its own position. */
    CUWHY_CONTINUED = 1 << 1,   /* These are further operands of the operator before. */
};

/* An operand is a head, its address, its shape, and its strides in elements, none negative. The
 * head is CUWHY_HEAD(access, type, rank), with its cuwhy_name() in bits 32 and up. */
enum cuwhy_access {
    CUWHY_READS = 1 << 0,
    CUWHY_WRITES = 1 << 1,
    CUWHY_MOVES = 1 << 2,  /* Its values are only copied, so they may be unwritten. */
    CUWHY_PARTLY = 1 << 3, /* Only some of its elements are touched, */
    CUWHY_PICKED = 1 << 4, /* and the first values of the guards that name it pick one of those. */
};

/* A guard says which values of an operand the operator's kernels assert on. */
enum cuwhy_guard_word {
    CUWHY_GUARD_KIND,
    CUWHY_GUARD_VALUES, /* An operand's index. */
    CUWHY_GUARD_TARGET, /* The index of the operand that the values lead into, or -1. */
    CUWHY_GUARD_AXIS,   /* Of the target, or -1 for all its elements in a row. */
    CUWHY_GUARD_LIMIT,
    CUWHY_GUARD_EXTRA,
    CUWHY_GUARD_WORDS
};

enum cuwhy_guard_kind {
    CUWHY_GUARD_ROW,           /* From 0 to below the limit, in a table of embeddings. */
    CUWHY_GUARD_INDEX,         /* From 0 to below the limit. */
    CUWHY_GUARD_WRAPPED_INDEX, /* Or negative, counting from the end. */
    CUWHY_GUARD_CLASS,         /* From 0 to below the limit, or the extra word, which is ignored. */
    CUWHY_GUARD_COUNT,         /* 0 or more. */
    CUWHY_GUARD_PREDICTION,    /* A probability that a model gave. */
    CUWHY_GUARD_PROBABILITY,   /* Any other. */
    CUWHY_GUARD_WEIGHT,        /* Finite, and 0 or more. */
    CUWHY_GUARD_SOME_WEIGHT,   /* Not all 0 along the last axis. */
    CUWHY_GUARD_TRUE,          /* Not 0. The extra word is a message's cuwhy_name(), or 0. */
    CUWHY_GUARD_KIND_COUNT
};

/* ---- Running one ---- */

/* Until cuwhy_rehearsal_end() or cuwhy_operator_submit(), this thread's launches, and its copies to
 * the device, succeed and do nothing. So the framework's own code for a card can check the
 * arguments and allocate the results. A copy to the host has nothing to give, and fails. */
CUWHY_EXPORT void cuwhy_rehearse(void);

enum cuwhy_rehearsal_stop {
    CUWHY_STOPPED_BY_COPY = 1 << 0, /* On a card the operator waits for its stream. */
    CUWHY_STOPPED_BY_LIBRARY = 1 << 1,
};

/* Gives a set of the above. */
CUWHY_EXPORT uint32_t cuwhy_rehearsal_end(void);

enum cuwhy_operator_step {
    CUWHY_COMPUTE, /* On the virtual GPU, each operand's address has become its host address. */
    /* Likewise, and unwritten bytes are moved: follow them with cuwhy_written_elements(). */
    CUWHY_COMPUTE_WITH_GAPS,
    CUWHY_CAPTURED, /* It is a node of a graph. */
    CUWHY_SKIP,     /* It has failed as a kernel does, and a later call will say so. */
    CUWHY_REFUSED,  /* Its stream has an error, which a wait for the stream gives. */
};

/* Checks an operator, and gives it its turn on its stream. Returns what the adapter does next. On
 * the virtual GPU this waits for the stream's queued work. On a card, call it just before the
 * operator's kernels are launched. */
CUWHY_EXPORT uint32_t cuwhy_operator_submit(int64_t *words, uint32_t word_count);

enum cuwhy_given {
    CUWHY_GIVEN_NAN = 1 << 0,      /* An argument that is no operand is one, or may be. */
    CUWHY_GIVEN_INFINITY = 1 << 1, /* Likewise. */
    CUWHY_GIVES_SCRATCH = 1 << 2,  /* Its results after the first may hold anything. */
    CUWHY_GIVEN_NUMBERS = 1 << 3,  /* A number stands for one of its tensors. */
};

/* For the numbers check: this thread's operator, with any CUWHY_CONTINUED operands, has been
 * computed or launched. Takes a set of the above. */
CUWHY_EXPORT void cuwhy_operator_done(uint32_t given);
/* While this is on, a loss scaler has the step, and no NaN that is made is reported. */
CUWHY_EXPORT void cuwhy_scale_loss(uint32_t is_on);

/* On a card: guards embedding, index_select and nll_loss_forward, under these names, with no help
 * from the adapter. `library` is libtorch_cuda's path. Gives how many of them, in that order. */
CUWHY_EXPORT uint32_t cuwhy_guard_quickly(const char *library, uint32_t of_embedding,
                                          uint32_t of_index_select, uint32_t of_loss);

/* On a card: makes two Python functions that describe and submit an operator, which in Python costs
 * more than all its checks. Gives them as a pair, or None if `library`, which is libtorch_cuda's
 * path, does not read `sample` as having the sizes (2, 3) and the strides (1, 2). `types` is a
 * tuple of the classes of plain tensors. All three need the GIL.
 *
 * tell_inputs(form, heads, keyword_heads, arguments, keywords, records, backward) gives a set of
 * enum cuwhy_given. `form` is bytes with the words below. The
 * heads are a tuple and a dict, and have the access and name of each input, or 0 for an argument
 * that is none. `records` counts only if an input needs a gradient.
 *
 * tell_results(form, results, given, backward) submits the tensors among `results` as further
 * operands, and then does cuwhy_operator_done(given). It gives True.
 *
 * Each gives None, having done nothing, if it meets something that only the adapter can describe.
 */
CUWHY_EXPORT void *cuwhy_operator_tellers(const char *library, void *types, void *sample);

enum cuwhy_form_word {
    CUWHY_FORM_NAME,
    CUWHY_FORM_FLAGS,
    CUWHY_FORM_RESULT_HEAD,
    CUWHY_FORM_IS_COPY, /* It is then no operator unless all its inputs are on one card. */
    CUWHY_FORM_WORDS
};

/* For `count` elements in a row, of `size` bytes each: gets or sets a byte for each, which is 1 if
 * it is written. With null for `flags`, they all become written. */
CUWHY_EXPORT void cuwhy_written_elements(uint64_t address, uint64_t count, uint32_t size,
                                         uint8_t *flags, uint32_t sets);

/* A graph's launch calls this for each captured operator, on the launching thread, with the words
 * and the step that cuwhy_operator_submit() would have given. It returns 0 if it failed. */
typedef uint32_t cuwhy_replay(const int64_t *words, uint32_t step);
CUWHY_EXPORT void cuwhy_set_replay(cuwhy_replay *replay);
/* The token of a captured operator that no graph holds any more, or 0. */
CUWHY_EXPORT int64_t cuwhy_take_dropped_token(void);

/* Says that the operator, which is failing, would have run on a card. */
CUWHY_EXPORT void cuwhy_operator_unsupported(const char *name, const char *reason);

/* ---- Lines ---- */

/* Around a backward pass, whose threads have no line of the user's and borrow this caller's. */
CUWHY_EXPORT void cuwhy_backward_begins(void);
CUWHY_EXPORT void cuwhy_backward_ends(void);

/* A line that torch.compile has written does the work of this line of the user's. With a `limit`,
 * that line indexes an axis of that size. With 0, it is the one to show for all the work. */
CUWHY_EXPORT void cuwhy_compiled_line(const char *generated_file, uint32_t generated_line,
                                      const char *file, uint32_t line, const char *function,
                                      int64_t limit);

/* ---- PyTorch's caching allocator ---- */

/* Has the allocator in this library tell of its refusals, and of the lines of its blocks.
 * Says whether a way to do so was found. Python's main thread may be made to call `follow`, which
 * uses the next two functions and returns 0. */
CUWHY_EXPORT uint32_t cuwhy_allocator_attach(const char *library, int (*follow)(void *unused));
/* From now on every block is recorded, which slows a program that only launches. True the first
 * time, if it works; then give the blocks that there are already, each as an address and a size,
 * which is 0 for an idle one. */
CUWHY_EXPORT uint32_t cuwhy_allocator_follow(void);
CUWHY_EXPORT void cuwhy_allocator_add_blocks(const int64_t *words, uint32_t word_count);

/* It is about to raise its error, having failed to get a segment. `limit` is the most that the
 * process may use. `saved` has the addresses of the blocks that autograd graphs hold, and `passes`
 * is how many times those graphs use one and the same parameter. `keeper` is a variable that holds
 * such a graph, or null. */
CUWHY_EXPORT void cuwhy_allocator_exhausted(int32_t device, uint64_t segment_size, uint64_t limit,
                                            const int64_t *saved, uint32_t saved_count,
                                            uint32_t passes, const char *keeper);
