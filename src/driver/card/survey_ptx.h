/* The kernel that surveys operands on a card, and what it is given. */
#pragma once

#include "base/text.h"

#include <stdint.h>

enum {
    SURVEY_THREADS = 256,
    SURVEY_BLOCKS_TO_A_PROCESSOR = 5, /* As many as its registers let run at once. */
    SURVEY_PIECE = 16,                /* The bytes that a thread loads at once. */
    SURVEY_AXES = 3,
    SURVEY_MOST_TARGETS = 40, /* A kernel's arguments have 4 KiB. */
    SURVEY_TALLIES = 1 << 14,
    SURVEY_ANSWERS =
        1 << 16, /* More than the targets of all the launches that the driver queues. */
};

enum survey_target_flag {
    SURVEY_WANTS_SIGNS = 1 << 0,
    SURVEY_OPENS_GATE = 1 << 1, /* If it has a NaN or an infinity. */
    SURVEY_IS_GATED = 1 << 2,   /* It finds nothing unless an earlier launch has opened the gate. */
};

/* An operand is rows of bytes, and a row is covered by aligned pieces. */
struct survey_target {
    uint64_t address, row_size;
    uint64_t infinity; /* Its bits. */
    uint64_t signs;    /* The sign bits of the elements in 8 bytes. */
    /* The axes that the rows lie along. The last has no count. */
    uint64_t strides[SURVEY_AXES];
    uint32_t counts[SURVEY_AXES - 1];
    uint32_t pieces, pieces_in_row;
    uint32_t end_block, blocks; /* Each target has its own, after those of the one before. */
    uint32_t tag;               /* It also picks the tally and the answer. */
    uint32_t size_shift, flags;
};

struct survey_arguments {
    uint64_t tallies, answers; /* Arrays of struct survey_record, on the device and the host. */
    uint64_t gate;
    uint32_t gate_value; /* That opens it. */
    struct survey_target targets[SURVEY_MOST_TARGETS];
};

/* Adds a module whose kernel `cuwhy_survey` takes the arguments as far as that many targets. */
void survey_ptx_add(struct text *ptx, unsigned target_count);
