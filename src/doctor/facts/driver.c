/* What the driver does when it is loaded, started, and given a small kernel. */
#include "doctor/explain/codes.h"
#include "doctor/facts/tools.h"
#include "doctor/machine.h"

#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* A machine with many cards and no persistence daemon takes this order of time to start. */
enum { DEFAULT_TIMEOUT_SECONDS = 30, MOST_TIMEOUT_SECONDS = 3600, THREADS = 32 };

/* Each thread stores the square of its index. Old enough for any driver that is still in use. */
static const char kernel_text[] = ".version 4.3\n.target sm_20\n.address_size 64\n"
                                  ".visible .entry squares(.param .u64 result) {\n"
                                  "  .reg .u32 %r<2>;\n  .reg .u64 %rd<2>;\n"
                                  "  ld.param.u64 %rd0, [result];\n"
                                  "  mov.u32 %r0, %tid.x;\n"
                                  "  mul.lo.u32 %r1, %r0, %r0;\n"
                                  "  mad.wide.u32 %rd1, %r0, 4, %rd0;\n"
                                  "  st.u32 [%rd1], %r1;\n"
                                  "  ret;\n}\n";

struct driver_trial {
    struct driver_facts *facts;
    void *library;
    const char *name; /* Null for the usual one. */
    bool unhides_cards;
};

static const char plain_name[] = "libcuda.so";

#define EXPLAIN(facts, ...) snprintf((facts)->reason, sizeof(facts)->reason, __VA_ARGS__)
#define QUOTE(name) #name
#define FIND(trial, function) ((__typeof__(function) *)dlsym((trial)->library, QUOTE(function)))

/* True if the call succeeds. Its name is noted first, in case it never returns. */
#define CALL(trial, function, ...)                                  \
    (begin_call(trial, #function, FIND(trial, function) != NULL) && \
     end_call(trial, FIND(trial, function)(__VA_ARGS__)))

static bool begin_call(struct driver_trial *trial, const char *name, bool exists) {
    snprintf(trial->facts->failed_call, sizeof trial->facts->failed_call, "%s", name);
    if (!exists)
        EXPLAIN(trial->facts, "it has no %s, so it is not a CUDA driver", name);
    return exists;
}

static bool end_call(struct driver_trial *trial, CUresult result) {
    struct driver_facts *facts = trial->facts;
    const char *name = error_code_find(result).driver_name;
    facts->error = result;
    if (result == CUDA_SUCCESS)
        facts->failed_call[0] = 0;
    else if (result == CUDA_ERROR_STUB_LIBRARY)
        EXPLAIN(facts, "it is the toolkit's stub, which is only for linking");
    else
        EXPLAIN(facts, "%s gave %s (%d)", facts->failed_call, name ? name : "an error", result);
    return result == CUDA_SUCCESS;
}

static bool load(struct driver_trial *trial) {
    struct driver_facts *facts = trial->facts;
    const char *given = getenv("CUWHY_DRIVER");
    const char *usual = given && *given ? given : "libcuda.so.1";
    trial->library = dlopen(trial->name ? trial->name : usual, RTLD_LAZY | RTLD_LOCAL);
    struct link_map *loaded;
    if (!trial->library || dlinfo(trial->library, RTLD_DI_LINKMAP, &loaded) != 0) {
        EXPLAIN(facts, "%s", dlerror());
        return false;
    }
    snprintf(facts->loaded_as, sizeof facts->loaded_as, "%s", loaded->l_name);
    if (!realpath(loaded->l_name, facts->path))
        memcpy(facts->path, facts->loaded_as, sizeof facts->path);
    facts->has_plain_name = dlopen(plain_name, RTLD_LAZY | RTLD_NOLOAD) == trial->library;
    facts->stage = DRIVER_LOADED;
    return true;
}

static bool describe_card(struct driver_trial *trial, int device) {
    struct profile *card = &trial->facts->cards[device];
    size_t memory = 0;
    if (!CALL(trial, cuDeviceGetName, card->name, sizeof card->name, device))
        return false;
    if (FIND(trial, cuDeviceTotalMem))
        FIND(trial, cuDeviceTotalMem)(&memory, device);
    card->memory = memory;
    /* Only those that stand for a limit or a mode: some of the others are slow to answer. */
    __typeof__(cuDeviceGetAttribute) *get_attribute = FIND(trial, cuDeviceGetAttribute);
    for (int i = 1; get_attribute && i <= CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK; i++)
        if (i != CU_DEVICE_ATTRIBUTE_CLOCK_RATE && i != CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)
            get_attribute(&card->attributes[i], i, device);
    profile_derive(card);
    return true;
}

static bool start(struct driver_trial *trial) {
    struct driver_facts *facts = trial->facts;
    int version = 0, count = 1;
    if (FIND(trial, cuDriverGetVersion))
        FIND(trial, cuDriverGetVersion)(&version);
    facts->cuda_version = version;
    if (!CALL(trial, cuInit, 0))
        return false;
    if (FIND(trial, cuDeviceGetCount))
        FIND(trial, cuDeviceGetCount)(&count);
    /* With no card at all, asking about the first gives the driver's own error. */
    for (int device = 0; device < DRIVER_MOST_CARDS && (!device || device < count); device++) {
        if (!describe_card(trial, device))
            return false;
        facts->card_count++;
    }
    facts->stage = DRIVER_STARTED;
    return true;
}

static bool run_kernel(struct driver_trial *trial) {
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr result;
    size_t free_size, total_size;
    unsigned squares[THREADS] = {0};
    if (!CALL(trial, cuDevicePrimaryCtxRetain, &context, 0) ||
        !CALL(trial, cuCtxSetCurrent, context) ||
        !CALL(trial, cuMemGetInfo, &free_size, &total_size))
        return false;
    trial->facts->free_memory = free_size;
    if (!CALL(trial, cuModuleLoadData, &module, kernel_text) ||
        !CALL(trial, cuModuleGetFunction, &kernel, module, "squares") ||
        !CALL(trial, cuMemAlloc, &result, sizeof squares) ||
        !CALL(trial, cuLaunchKernel, kernel, 1, 1, 1, THREADS, 1, 1, 0, NULL, (void *[]){&result},
              NULL) ||
        !CALL(trial, cuMemcpyDtoH, squares, result, sizeof squares))
        return false;
    for (unsigned i = 0; i < THREADS; i++) {
        if (squares[i] != i * i) {
            EXPLAIN(trial->facts, "it computed %u as the square of %u", squares[i], i);
            return false;
        }
    }
    trial->facts->stage = DRIVER_RAN_KERNEL;
    return true;
}

static int try_opening(const char *path) {
    int node = open(path, O_RDWR | O_CLOEXEC), error = node < 0 ? errno : 0;
    if (node >= 0)
        close(node);
    return error;
}

static void go_on(struct driver_trial *trial, enum driver_stage goal) {
    if (goal == DRIVER_LOADED || (start(trial) && (goal == DRIVER_STARTED || run_kernel(trial))))
        return;
    trial->facts->unified_memory_errno = try_opening("/dev/nvidia-uvm");
    trial->facts->control_errno = try_opening("/dev/nvidiactl");
}

void driver_exercise(struct driver_facts *driver, enum driver_stage goal) {
    struct driver_trial trial = {.facts = driver};
    if (load(&trial))
        go_on(&trial, goal);
}

static _Noreturn void examine(struct driver_trial trial, enum driver_stage goal, int parent) {
    struct driver_facts *driver = trial.facts;
    if (trial.unhides_cards)
        unsetenv("CUDA_VISIBLE_DEVICES");
    /* A stub prints a banner. */
    int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    tool_disable_cuda_cache();
    if (load(&trial) && dlsym(trial.library, "cuwhy_adapter_version")) {
        *driver = (struct driver_facts){0};
        EXPLAIN(driver, "the libcuda.so.1 on the library path is cuwhy's own");
    } else if (trial.library) {
        go_on(&trial, goal);
    }
    _exit(write(parent, "", 1) != 1);
}

static double timeout_seconds(void) {
    const char *given = getenv("CUWHY_PROBE_TIMEOUT");
    double seconds = given ? strtod(given, NULL) : 0;
    return seconds > 0 && seconds <= MOST_TIMEOUT_SECONDS ? seconds : DEFAULT_TIMEOUT_SECONDS;
}

/* A child that has a context is waited for, so that it no longer holds an exclusive card. */
static void await_child(struct driver_facts *driver, const struct driver_facts *shared, pid_t child,
                        int line) {
    double seconds = timeout_seconds();
    char done;
    bool hung = poll(&(struct pollfd){line, POLLIN, 0}, 1, (int)(seconds * 1000)) <= 0;
    bool crashed = !hung && read(line, &done, 1) != 1;
    if (hung)
        kill(child, SIGKILL);
    else if (shared->free_memory)
        waitpid(child, NULL, 0);
    *driver = *shared;
    driver->hung = hung;
    driver->crashed = crashed;
    if (hung)
        EXPLAIN(driver, "it did not answer within %g seconds", seconds);
    else if (crashed)
        EXPLAIN(driver, "it crashed");
}

static void examine_in_child(struct driver_trial trial, enum driver_stage goal) {
    struct driver_facts *driver = trial.facts;
    *driver = (struct driver_facts){0};
    /* Shared, so that whatever was learnt before a hang or a crash is kept. */
    struct driver_facts *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2] = {-1, -1};
    pid_t child = shared != MAP_FAILED && pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    trial.facts = shared;
    if (child == 0)
        examine(trial, goal, ends[1]);
    if (child < 0)
        EXPLAIN(driver, "cannot examine it: %m");
    close(ends[1]);
    if (child > 0)
        await_child(driver, shared, child, ends[0]);
    close(ends[0]);
    if (shared != MAP_FAILED)
        munmap(shared, sizeof *shared);
}

void driver_examine(struct driver_facts *driver, enum driver_stage goal, bool unhide_cards) {
    examine_in_child((struct driver_trial){.facts = driver, .unhides_cards = unhide_cards}, goal);
}

void driver_examine_plain_name(struct driver_facts *driver) {
    examine_in_child((struct driver_trial){.facts = driver, .name = plain_name}, DRIVER_STARTED);
}
