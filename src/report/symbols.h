/* Native addresses to functions and source lines, from ELF symbols and DWARF. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "report/frame.h"

/* A zeroed one is ready to use. */
struct report_symbols {
    struct arena arena;
    struct name_map objects;
};

/* The functions at one address, the innermost inlined one first. There is at least one. */
struct symbols_answer {
    const struct report_frame *frames;
    size_t count;
};

/* `address` is relative to the object's load bias. Answers are cached, and last until
 * symbols_free(). Their `owner` is not set. */
const struct symbols_answer *symbols_find(struct report_symbols *symbols, const char *object,
                                          uint64_t address);
void symbols_free(struct report_symbols *symbols);
