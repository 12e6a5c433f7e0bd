/* A CUDA program as data: a list of actions, each of which one host thread performs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    WORDS = 1024, /* In a buffer: one page, so that work can write a whole one. */
    MOST_BUFFERS = 96,
    MOST_WORKS = 256,
    MOST_PARTS = 3,
    MOST_ACTIONS = 1024,
    MOST_NODES = 10,
    MOST_GRAPHS = 32,
    MOST_GRANULES = 4,
    THREADS = 4,
    EXECUTABLES = 4,
    PLAIN_EVENTS = 5,
    EVENTS = PLAIN_EVENTS + EXECUTABLES, /* Each executable graph has one to record. */
    NO_STREAM = -1,
};

/* Streams. The first three kinds are those that take turns with the legacy stream. */
enum {
    LEGACY,
    FIRST_PER_THREAD,
    FIRST_BLOCKING = FIRST_PER_THREAD + THREADS,
    FIRST_NON_BLOCKING = FIRST_BLOCKING + 2,
    STREAMS = FIRST_NON_BLOCKING + 3,
};

/* Of a buffer's words, or of the model's vertices. */
struct set {
    uint64_t bits[WORDS / 64];
};

static inline void set_add(struct set *set, int member) {
    set->bits[member / 64] |= (uint64_t)1 << member % 64;
}

static inline bool set_has(const struct set *set, int member) {
    return set->bits[member / 64] >> member % 64 & 1;
}

static inline void set_join(struct set *set, const struct set *other) {
    for (int i = 0; i < WORDS / 64; i++)
        set->bits[i] |= other->bits[i];
}

static inline bool sets_meet(const struct set *a, const struct set *b) {
    uint64_t common = 0;
    for (int i = 0; i < WORDS / 64; i++)
        common |= a->bits[i] & b->bits[i];
    return common;
}

enum memory { DEVICE, POOLED, MAPPED, IN_GRAPH, MANAGED, PINNED, REGISTERED, PAGEABLE };

/* The words at first + y * pitch + x * step, for x below width and y below rows. */
struct region {
    int buffer; /* -1 for none. */
    int first, width, step, rows, pitch;
    struct set words;
};

enum work_kind { KERNEL, COPY, BATCH, FILL, CALLBACK, HOST_CODE, ALLOCATE, FREE, MAP };

struct work {
    enum work_kind kind;
    int part_count;
    struct part {
        struct region to, from;
    } parts[MOST_PARTS];
    uint32_t value;
    bool accumulates; /* A kernel adds to what is there. */
    bool is_plain;    /* A copy or a fill is made by the call that has no stream. */
    unsigned variant; /* Chooses among calls that mean the same. */
};

struct node {
    enum { NODE_WORK, NODE_EMPTY, NODE_RECORD, NODE_WAIT } type;
    int subject;           /* A work or an event. */
    unsigned dependencies; /* A bit for each, all of them earlier nodes. */
    bool is_disabled;
};

/* One version of an executable graph. */
struct graph {
    int executable;
    bool is_captured;
    int node_count;
    struct node nodes[MOST_NODES];
    unsigned child; /* A run of nodes that stand in a child graph. */
};

enum action_kind {
    /* These give order, and so may be left out. */
    WAIT_FOR_EVENT,
    WAIT_FOR_VALUE,
    RECORD,
    HOST_WAITS_FOR_EVENT,
    HOST_WAITS_FOR_STREAM,
    HOST_WAITS_FOR_CONTEXT,
    HOST_WAITS_FOR_COPY,
    HOST_WAITS_FOR_CALLBACK,
    HOST_WAITS_FOR_VALUE,
    ORDERING_KINDS,

    HAND_OVER = ORDERING_KINDS, /* It only makes threads wait for each other. */
    WORK,
    WRITE_VALUE,
    GATE, /* The stream waits for a value that a timer sets. */
    PREFETCH,
    FREE_SPARE,
    RENEW_STREAM,
    RENEW_EVENT,
    INSTANTIATE,
    LAUNCH_GRAPH,
    UPDATE_GRAPH,
    UPDATE_NODE,
    ENABLE_NODE,
};

struct action {
    enum action_kind kind;
    int thread, stream;
    int subject; /* A work, an event, a graph, or the action whose flag it awaits. */
    int node;
    unsigned variant;
    /* It begins once every earlier action that shares one of these bits has returned. */
    uint64_t uses;
};

#define USES_THREAD(thread) ((uint64_t)1 << (thread))
#define USES_STREAM(stream) (USES_THREAD(THREADS) << (stream))
#define USES_EVENT(event) (USES_STREAM(STREAMS) << (event))
#define USES_GRAPHS USES_EVENT(EVENTS)
#define USES_FLAGS (USES_GRAPHS << 1)
#define USES_ALL (2 * USES_FLAGS - 1)

struct program {
    int buffer_count, work_count, graph_count, action_count;
    struct buffer {
        enum memory memory;
        bool is_freed; /* By the end. */
    } buffers[MOST_BUFFERS];
    struct work works[MOST_WORKS];
    struct graph graphs[MOST_GRAPHS];
    struct action actions[MOST_ACTIONS];
    bool takes_turns; /* Only one thread acts at a time. */
};

static inline bool flag_is_on_host(const struct action *write) {
    return write->variant & 1;
}

/* generate.c: a program in which every two conflicting accesses are in order. */
void generate(struct program *program, uint64_t seed);

/* omit.c: takes out an ordering, and prints the pairs of work that then race. False if there is
 * none whose loss cuwhy is bound to see. */
bool omit_ordering(struct program *program, uint64_t seed, bool on_card);

typedef uint32_t buffer_words[WORDS];

/* bytes.c: what the host makes of the program. */
void bytes_at_start(const struct program *program, buffer_words *buffers);
void bytes_apply(const struct work *work, uint32_t *const *buffers);
void bytes_at_end(const struct program *program, buffer_words *buffers);

/* run.c: runs it through the driver API. The buffers go in as they start, and come out as they
 * end. */
void run(const struct program *program, buffer_words *buffers);
