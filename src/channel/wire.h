/* What a process and its collector agree on.
 *
 * CUWHY_COLLECTOR names a private folder that holds a Unix socket and a file of shared memory. A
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

#include "channel/channel.h"
#include "channel/deposits.h"
#include "channel/relay.h"

#include <sys/types.h>
#include <sys/un.h>

#define WIRE_FOLDER_VARIABLE "CUWHY_COLLECTOR"
#define WIRE_SOCKET "socket"
#define WIRE_SHARED "shared"

/* The folder also stands between these on LD_LIBRARY_PATH, for a child that keeps only that. Nobody
 * can make such a path, so the loader finds nothing there. */
#define WIRE_MARKER_START "/proc/cuwhy"
#define WIRE_MARKER_END "/lib/cuwhy"

/* Answers to a finding. Most get an empty one. */
#define WIRE_ANSWER_SUPPRESSED "suppressed"
#define WIRE_ANSWER_BREAK "break"
#define WIRE_ANSWER_HALT "halt"
/* The answer to "exit" is text for stderr. This comes before it if a status of 0 must become 1. */
#define WIRE_ANSWER_FAIL "fail\n"

enum {
    WIRE_MOST_EVENTS = 20000,
    WIRE_MOST_MESSAGE_BYTES = 16 << 20,
    WIRE_FOLDER_SIZE = sizeof((struct sockaddr_un *)0)->sun_path - sizeof WIRE_SOCKET,
};

/* It outlives any process of the run. The answer to a "give-up" or "kernel" message is a number
 * from 1 up, which stands for that message here. */
struct wire_shared {
    _Atomic uint64_t counts[CHANNEL_COUNTER_COUNT];
    _Atomic uint64_t events; /* Dropped ones included. */
    _Atomic uint64_t lost_messages;
    _Atomic int32_t pending[PENDING_CHECK_COUNT]; /* In so many processes. */
    _Atomic uint32_t epoch;
    _Atomic pid_t guarded; /* The pytest process that has asked to hear of findings as it exits. */
    char folder[WIRE_FOLDER_SIZE];
    /* Under a tiny limit on the size of files, the file ends here and the rest is not shared. */
    _Atomic uint64_t give_ups[256];         /* Repeats that the collector has yet to count. */
    _Atomic uint32_t running_kernels[1024]; /* 0 for a free slot. */
    struct relay relay;
    char variables[]; /* The run's settings, each NAME=VALUE and a null, and then another null. */
};

#define WIRE_SHARED_LEAST offsetof(struct wire_shared, give_ups)

/* Maps the shared file, which stays open, and gives the mapping's size. Null on failure. */
struct wire_shared *wire_map(int file, size_t *size);
struct sockaddr_un wire_address(const char *folder);
/* Returns false on an error. `text` may be null. */
bool wire_read_to_end(int descriptor, struct text *text);

/* A message is begun, given fields, and ended. A null string is null; a null site is left out. */
void wire_begin(struct text *message, const char *type);
void wire_string(struct text *message, const char *field, const char *value);
void wire_integer(struct text *message, const char *field, int64_t value);
void wire_boolean(struct text *message, const char *field, bool value);
void wire_site(struct text *message, const struct site *site);
void wire_finding(struct text *message, const struct finding *finding);
void wire_end(struct text *message);
