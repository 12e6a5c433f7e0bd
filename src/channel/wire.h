/* What a process and its collector agree on.
 *
 * CUWHY_COLLECTOR names a private folder that holds a Unix socket and a file of shared counters. A
 * client connects, writes one JSON object and a newline, and reads the answer until the collector
 * closes. Since no descriptor outlives a message, threads, fork, exec and programs that close
 * their descriptors need no care. docs/report-format.md lists the messages; this is a finding:
 *
 *   {"type":"finding","pid":41,"kind":"invalid-free","severity":"error","count":1,
 *    "title":"freed twice","notes":["first at \u00011\u0002"],"fix":"...","key":null,
 *    "places":[{"role":"free","frames":[{"file":"/a.out","address":4660}]},
 *              {"role":null,"frames":[{"file":"a.py","function":"main","line":7}]}]}
 */
#pragma once

#include "base/text.h"
#include "channel/channel.h"

#include <stdatomic.h>

#define WIRE_FOLDER_VARIABLE "CUWHY_COLLECTOR"
#define WIRE_SOCKET "socket"
#define WIRE_COUNTERS "counters"

/* The answer to a finding at which to stop. Other findings get an empty answer. */
#define WIRE_ANSWER_BREAK "break"

enum { WIRE_MOST_EVENTS = 20000, WIRE_MOST_MESSAGE_BYTES = 16 << 20 };

struct wire_counters {
    _Atomic uint64_t counts[CHANNEL_COUNTER_COUNT];
    _Atomic uint64_t events; /* Dropped ones included. */
};

/* A message is begun, given fields, and ended. A null string is null; a null site is left out. */
void wire_begin(struct text *message, const char *type);
void wire_string(struct text *message, const char *field, const char *value);
void wire_integer(struct text *message, const char *field, int64_t value);
void wire_boolean(struct text *message, const char *field, bool value);
void wire_site(struct text *message, const struct site *site);
void wire_finding(struct text *message, const struct finding *finding);
void wire_end(struct text *message);
