/* One exported function of a loaded library, with its row. */
#pragma once

#include "host/relay.h"
#include "libraries/library.h"

enum parameter_type {
    TYPE_POINTER,
    TYPE_COUNT,
    TYPE_INTEGER,
    TYPE_WIDE,
    TYPE_WIDE_COUNT,
    TYPE_OPTION,
    TYPE_OPERATION,
    TYPE_TRIANGLE,
    TYPE_SIDE,
    TYPE_DIAGONAL,
    TYPE_REAL,
    TYPE_SINGLE,
};

struct library_signature {
    uint32_t count;
    /* A bit for each parameter that has 32 bits, is a real, is a float, or has a rule. */
    uint32_t narrow_mask, real_mask, single_mask, ruled_mask;
    uint8_t types[LIBRARY_MOST_PARAMETERS];
    const char *names[LIBRARY_MOST_PARAMETERS];
};

/* It lasts for ever. */
struct library_entry {
    const struct library *library;
    const struct library_row *row; /* Null if the call is not covered. */
    const char *name;              /* As people write it, with no _v2. */
    const struct value_type *type;
    bool is_wide;
    const struct name_map *originals; /* Of its copy of the library, by symbol. */
    void *relay;
    void *_Atomic original;
    _Atomic uint32_t passed_calls;                     /* That were not followed, up to a limit. */
    const struct library_signature *_Atomic signature; /* Null until the first call. */
    const uint8_t *_Atomic places;                     /* For library_bind(). */
};

/* Calls `visit` with each name that the library's rows stand for, but for the _64 forms. */
typedef void library_row_visitor(const char *symbol, const struct library_row *row, char letter,
                                 void *data);
void library_visit_rows(const struct library *library, library_row_visitor *visit, void *data);
const struct library_signature *library_signature_of(struct library_entry *entry);

/* The handler of every entry's relay. */
relay_handler library_dispatch;
/* Makes device 0's primary context current if none is, as the runtime inside a library does. */
CUresult library_bind_context(void);
/* Holds the arguments to the rules of their types. */
void library_check_types(struct library_call *call);
/* Sends the call's refusal, or says what is known of a failure that no rule explains. */
void library_report_failure(struct library_call *call);
