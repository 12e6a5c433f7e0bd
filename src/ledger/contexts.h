/* The ledger's contexts. */
#pragma once

#include "api/table.h"
#include "base/map.h"
#include "ledger/cause.h"

/* A primary context that is reset and used again gets a new record. */
struct context {
    CUcontext handle;
    CUdevice device;
    _Atomic bool primary, destroyed;
    int thread; /* The id of the thread that made it. */
    const struct site *created_at, *destroyed_at;
    const char *destroyed_by; /* The call's name. */
    /* The error that every call now returns has had its finding. Set it on reporting a kernel's
     * fatal fault. */
    _Atomic bool failure_explained;
    _Atomic bool failure_suppressed; /* A rule hid the finding that explained it. */
    cause_mark misuse;               /* It was used after it was destroyed. */
    cause_mark stray_copy; /* A graph's copy or fill may have left an illegal address in it. */
    _Atomic unsigned attachments; /* By cuCtxAttach. */
    struct context *older;
    struct stream *_Atomic legacy_stream; /* Null until it is first used. */
    _Atomic CUstream own_stream;          /* Belongs to driver/card/own_calls.c. */
    _Atomic bool has_peers;               /* It has been given access to another device's memory. */
    /* These belong to driver/card/ too. */
    struct launch_log *_Atomic launch_log;
    struct guard_kernel *_Atomic guard_kernel;
    struct survey_kernel *_Atomic survey_kernel;
    _Atomic bool loads_guard_kernel, loads_survey_kernel;

    /* What is destroyed with it. These are under LOCK_LEDGER. */
    struct map default_streams;
    struct allocation *allocations; /* The live ones. */
    struct module *modules;
};

/* The calling thread's current context, or null. */
struct context *context_current(void);
/* Makes it current for a call of cuwhy's own, unless it is so already, is destroyed or is null.
 * Give the answer to context_leave(). */
bool context_enter(const struct context *context);
void context_leave(bool was_pushed);
/* The handle's latest record, destroyed or not; or null. */
struct context *context_find(CUcontext handle);
/* The last one made; `older` leads to all the others. */
struct context *context_latest(void);
/* The device's primary context if that is alive, else null. */
struct context *context_primary(CUdevice device);
/* Returns the handle's record if it has one that is not destroyed. */
struct context *context_add(CUcontext handle, CUdevice device, bool primary,
                            const struct site *site);
/* A green context shares its device's primary context's memory and code, and counts as that one. */
void context_add_alias(struct context *context, const void *handle);
/* Marks it as destroyed, and says whether it was alive. Its memory and modules are left to
 * allocation_retire_context() and module_retire(). */
bool context_retire(struct context *context, const char *call, const struct site *site);
bool context_primary_is_active(CUdevice device);
