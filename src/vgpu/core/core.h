/* What every file of the virtual GPU shares: the lock, handles, devices and contexts.
 *
 * One lock guards all state. It is let go while a kernel, a copy or a callback runs, and while a
 * call waits; a function that may do so says that it "lets go", and pointers to objects other than
 * contexts and devices are stale afterwards. */
#pragma once

#include "api/later_calls.h"
#include "base/heap.h"
#include "base/map.h"
#include "base/numbers.h"
#include "base/vector.h"
#include "host/peek.h"
#include "vgpu/vgpu.h"

#include <cudaProfiler.h>
#include <string.h>

/* Each entry point is defined as vgpu_SYMBOL, with the signature that cuda.h gives SYMBOL. */
#define VGPU_ENTRY(symbol) __typeof__(symbol) vgpu_##symbol;
#define VGPU_SYNCHRONOUS(symbol) __typeof__(symbol) vgpu_##symbol, vgpu_##symbol##_ptds;
#define VGPU_ALIAS(symbol, same_as)
#include "vgpu/entries.def"
#undef VGPU_ENTRY
#undef VGPU_SYNCHRONOUS
#undef VGPU_ALIAS

/* Defines both functions of a synchronous call. `result` may use `stream`. */
#define SYNCHRONOUS_CALL(symbol, parameters, result) \
    CUresult vgpu_##symbol parameters {              \
        CUstream stream = CU_STREAM_LEGACY;          \
        return result;                               \
    }                                                \
    CUresult vgpu_##symbol##_ptds parameters {       \
        CUstream stream = CU_STREAM_PER_THREAD;      \
        return result;                               \
    }

/* The answer to every call whose sizes and addresses have 32 bits. */
CUresult vgpu_refuse_32_bit_call(void);

#define TRY(call)                  \
    do {                           \
        CUresult failure = (call); \
        if (failure)               \
            return failure;        \
    } while (0)

#define REQUIRE_OR(error, condition) \
    do {                             \
        if (!(condition))            \
            return (error);          \
    } while (0)

#define REQUIRE(condition) REQUIRE_OR(CUDA_ERROR_INVALID_VALUE, condition)
/* For a void* or a pointer inside a struct or a list; the driver has looked at the others. */
#define REQUIRE_HOST(pointer) REQUIRE(peek_readable((const void *)(pointer), 1))
#define REQUIRE_HANDLE(object) REQUIRE_OR(CUDA_ERROR_INVALID_HANDLE, object)

/* ---- The lock ---- */

/* Each includes the ones before it. */
enum vgpu_need {
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_TURN,    /* No other thread is running a kernel. */
    NEEDS_CONTEXT, /* One is current, alive, and free of sticky errors. */
};

/* Begins an entry point: holds the lock until it returns. Entry points may call each other. */
#define ENTER(need)                                                           \
    __attribute__((cleanup(vgpu_leave))) CUresult entered = vgpu_enter(need); \
    if (entered)                                                              \
    return entered

CUresult vgpu_enter(enum vgpu_need need);
void vgpu_leave(const CUresult *entered);
/* Lets go, until `vgpu_resume` is given what this returned. */
unsigned vgpu_suspend(void);
void vgpu_resume(unsigned depth);
/* Keeps other threads out of NEEDS_TURN calls while this one has let go. Calls nest. */
void vgpu_take_turn(void);
void vgpu_end_turn(void);
bool vgpu_has_turn(void);
/* Lets go until `vgpu_notify`, or for at most `seconds` unless that is 0. */
void vgpu_wait(double seconds);
void vgpu_notify(void);
double vgpu_now(void);

/* For parsing and files: lets go, but keeps the turn, so that pointers to objects stay good. */
static inline unsigned vgpu_step_aside(void) {
    vgpu_take_turn();
    return vgpu_suspend();
}

static inline void vgpu_step_back(unsigned depth) {
    vgpu_resume(depth);
    vgpu_end_turn();
}

/* Keeps the reason for vgpu_take_refusal(), and returns CUDA_ERROR_NOT_SUPPORTED. */
CUresult vgpu_lacks(enum vgpu_lack lack, const char *name, const char *detail);
CUresult vgpu_unsupported(const char *feature);

/* ---- Handles ---- */

struct vgpu_object;

struct object_type {
    void (*destroy)(struct vgpu_object *object); /* Frees what it holds; null if that is nothing. */
};

/* The first member of all that a handle can name. Handles are serial numbers, never reused. */
struct vgpu_object {
    uint64_t handle;
    const struct object_type *type;
    struct vgpu_context *context; /* Which destroys it in the end; may be null. */
    struct vgpu_object *previous, *next;
};

#define HANDLE_OF(item) ((void *)(item)->object.handle)

/* Zeroed. */
void *vgpu_object_create(const struct object_type *type, size_t size, struct vgpu_context *context);
/* Null unless the handle names a living object of that type. */
void *vgpu_object_find(const struct object_type *type, const void *handle);
void vgpu_object_destroy(struct vgpu_object *object);

/* ---- Devices and contexts ---- */

struct device {
    CUdevice ordinal;
    unsigned card; /* Its index without CUDA_VISIBLE_DEVICES. */
    uint64_t memory_used;
    struct vgpu_context *primary;
    CUresult fault; /* After a kernel's fault, the process can make no new context here. */
    CUmemoryPool default_pool, current_pool;
};

/* Never freed, so that a destroyed one is told from a wild handle. */
struct vgpu_context {
    struct vgpu_object object;
    struct device *device;
    uint64_t id; /* Changes when a primary context is reset. */
    bool active;
    bool plain; /* CUWHY_PLAIN=1 when it was made: the executor takes no fast paths. */
    unsigned references, flags;
    CUresult sticky_error;
    struct vgpu_object *objects;
    CUstream legacy_stream;
    struct map peers; /* The contexts that it may reach, by id. */
    size_t limits[CU_LIMIT_MAX];
    uint64_t stack_charge; /* The device memory that its stack limit takes. */
    CUfunc_cache cache_config;
    CUsharedconfig shared_config;
    struct text output, error_output; /* From kernels, held until the host synchronises. */
};

struct vgpu {
    struct vgpu_options options;
    const struct profile *profile;
    bool initialized, forked;
    bool has_own_streams; /* The program has created one. */
    struct device devices[VGPU_MAX_DEVICES];
    struct exec_memory *memory;
    uint64_t last_id;
};

extern struct vgpu vgpu;

#define DEVICE_ATTRIBUTE(name) (vgpu.profile->attributes[CU_DEVICE_ATTRIBUTE_##name])

struct vgpu_thread {
    VECTOR(struct vgpu_context *) contexts;
    struct map streams; /* Handles of its own default streams, by context id. */
    CUstreamCaptureMode capture_mode;
    struct vgpu_refusal refusal; /* Has a name until it is taken. */
};

struct vgpu_thread *vgpu_thread(void);

/* For cuInit: applies CUDA_VISIBLE_DEVICES to the devices and their count. A failure is final. */
CUresult vgpu_find_devices(void);
CUuuid vgpu_card_uuid(unsigned card);
CUresult vgpu_device(CUdevice ordinal, struct device **device);
enum { MAX_STACK_SIZE = 512 << 10 };

/* Sets the stack limit, and takes or gives back the device memory for it. */
CUresult vgpu_set_stack_size(struct vgpu_context *context, uint64_t size);
/* The top of this thread's stack, alive or not; null if it is empty. */
struct vgpu_context *vgpu_current(void);
/* A living context by its handle, or the current one for null. */
CUresult vgpu_context(CUcontext handle, struct vgpu_context **context);
/* What NEEDS_CONTEXT asks. */
CUresult vgpu_check_current(void);
/* Writes out what the context's kernels printed. Steps aside. */
void vgpu_flush_output(struct vgpu_context *context);
