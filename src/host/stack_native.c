/* Native stacks, cheaply. The unwinder takes microseconds, so it runs only to learn how far it is
 * from each return address on the stack to the next; a known stack is then walked by hops. */
#include "base/heap.h"
#include "base/map.h"
#include "host/lock.h"
#include "host/peek.h"
#include "host/processor.h"
#include "host/stack.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

/* The function that a return address leads into. */
struct hop {
    struct site_frame frame;
    size_t distance; /* To the slot of its own return address; 0 until that has been seen. */
    bool varies;     /* It sizes or aligns its frame at run time. */
    bool ours;
    bool outermost;
    bool interpreter;
    bool under_python, in_pytorch; /* Set only for foreign code in a Python process. */
};

static struct map hops;         /* By return address. */
static struct name_map objects; /* Paths, so that each is kept once. */

struct backtrace_step {
    uintptr_t address; /* Just past the call. */
    uintptr_t slot;    /* Where that address is kept; 0 for an interrupted instruction. */
};

struct backtrace {
    struct backtrace_step steps[SITE_MOST_STEPS];
    size_t count;
};

static const struct link_map *object_at(uintptr_t address) {
    lock_assert_none();
    Dl_info symbol;
    struct link_map *object = NULL;
    return dladdr1((void *)address, &symbol, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

static const char *program_path(char *buffer) {
    if (realpath("/proc/self/exe", buffer))
        return buffer;
    /* It has been rebuilt or removed since it started, but the collector can still open it so. */
    snprintf(buffer, PATH_MAX, "/proc/%d/exe", getpid());
    return buffer;
}

static const char *object_path(const struct link_map *object, char *buffer) {
    const char *path = !object ? "" : object->l_name[0] ? object->l_name : program_path(buffer);
    /* PyTorch finds NVIDIA's libraries by way of its own folder, as in torch/lib/../../nvidia. */
    bool is_roundabout = path[0] && (path[0] != '/' || strstr(path, "/../"));
    return is_roundabout && realpath(path, buffer) ? buffer : path;
}

/* Calls the loader and looks at files. The hop's path may be in `buffer`. */
static struct hop describe_hop(uintptr_t address, char *buffer) {
    const struct link_map *object = object_at(address - 1);
    uintptr_t python = site_python_interpreter();
    struct hop hop = {
        .frame = {.file = object_path(object, buffer),
                  .native = true,
                  .address = address - 1 - (object ? object->l_addr : 0)},
        .ours = object == object_at((uintptr_t)describe_hop),
        .interpreter = object && python && object == object_at(python),
    };
    hop.frame.foreign = !object || site_path_is_foreign(hop.frame.file);
    hop.under_python = python && hop.frame.foreign && !hop.ours;
    hop.in_pytorch = hop.under_python && site_path_framework(hop.frame.file) == CUWHY_PYTORCH;
    return hop;
}

static const char *intern_path(const char *path) {
    char *kept = name_map_get(&objects, path, strlen(path));
    if (!kept) {
        kept = heap_string(path);
        name_map_put(&objects, kept, strlen(kept), kept);
    }
    return kept;
}

static struct hop *hop_of(uintptr_t address) {
    lock_take(LOCK_SITES);
    struct hop *hop = map_get(&hops, address);
    lock_release(LOCK_SITES);
    if (hop)
        return hop;
    char buffer[PATH_MAX];
    struct hop described = describe_hop(address, buffer);
    LOCKED(LOCK_SITES);
    if (!(hop = map_get(&hops, address))) {
        described.frame.file = intern_path(described.frame.file);
        hop = heap_copy(&described, sizeof described);
        map_put(&hops, address, hop);
    }
    return hop;
}

const struct site_frame *site_native_frame(uintptr_t address) {
    return &hop_of(address)->frame;
}

/* False when the stack is complete. */
static bool add_hop(struct site_stack *stack, const struct hop *hop, const uintptr_t *slot) {
    stack->slots[stack->slot_count++] = slot;
    if (hop->interpreter)
        return false;
    if (!hop->ours)
        stack->frames[stack->count++] = &hop->frame;
    /* PyTorch's stacks are deep, and only the unwinder can cross a frame that varies. Beyond
     * either, the Python line is all that a user needs. */
    if (hop->in_pytorch || (hop->under_python && hop->varies))
        return false;
    return !hop->outermost && stack->count < SITE_MOST_NATIVE &&
           stack->slot_count < SITE_MOST_STEPS;
}

static _Unwind_Reason_Code add_step(struct _Unwind_Context *context, void *data) {
    struct backtrace *backtrace = data;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    uintptr_t slot = processor_return_slot(_Unwind_GetCFA(context));
    if (address)
        backtrace->steps[backtrace->count++] = interrupted ? (struct backtrace_step){address + 1, 0}
                                                           : (struct backtrace_step){address, slot};
    return address && backtrace->count < SITE_MOST_STEPS ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void learn(struct hop *hop, const struct backtrace *backtrace, size_t index) {
    const struct backtrace_step *step = &backtrace->steps[index];
    if (index + 1 == backtrace->count) {
        hop->outermost = backtrace->count < SITE_MOST_STEPS;
    } else if (step->slot) {
        size_t distance = step[1].slot - step->slot;
        hop->varies |= step[1].slot <= step->slot || (hop->distance && hop->distance != distance);
        hop->distance = distance;
    }
}

/* Starts at the step with the address `first`, or at the innermost if that is 0. */
static void unwind(struct site_stack *stack, uintptr_t first) {
    struct backtrace backtrace;
    backtrace.count = 0;
    _Unwind_Backtrace(add_step, &backtrace);
    size_t index = stack->slot_count = 0;
    while (first && index < backtrace.count && backtrace.steps[index].address != first)
        index++;
    for (bool more = true; more && index < backtrace.count; index++) {
        struct hop *hop = hop_of(backtrace.steps[index].address);
        lock_take(LOCK_SITES);
        learn(hop, &backtrace, index);
        more = add_hop(stack, hop, (const uintptr_t *)backtrace.steps[index].slot);
        lock_release(LOCK_SITES);
    }
}

/* False if the stack has a frame that hops cannot cross. */
__attribute__((no_sanitize("address"))) static bool follow_hops(struct site_stack *stack,
                                                                const uintptr_t *slot) {
    for (uintptr_t top = peek_stack_top(); (uintptr_t)slot < top;) {
        const struct hop *hop = map_get(&hops, *slot);
        if (hop && !add_hop(stack, hop, slot))
            return true;
        if (!hop || hop->varies || !hop->distance)
            break;
        slot += hop->distance / sizeof *slot;
    }
    stack->count = 0;
    return false;
}

/* Both ways start from this function's return address, so that the slow one teaches the quick. */
__attribute__((noinline)) void site_native_walk(struct site_stack *stack) {
    stack->slot_count = 0;
    if (follow_hops(stack, (const uintptr_t *)__builtin_frame_address(0) + 1))
        return;
    lock_release(LOCK_SITES);
    unwind(stack, 0);
    lock_take(LOCK_SITES);
}

void site_native_interrupted(struct site_stack *stack, uintptr_t instruction) {
    unwind(stack, instruction + 1);
}
