/* Facts about a machine. facts/ gathers them and judges nothing; rules/ judges them and looks at
 * nothing else. What is zero or null is absent, or was not gathered. CUDA versions are written as
 * 13000, and compute capabilities as 86. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "image/image.h"
#include "profile/profile.h"

#include <limits.h>

enum driver_stage { DRIVER_ABSENT, DRIVER_LOADED, DRIVER_STARTED, DRIVER_RAN_KERNEL };
enum { DRIVER_MOST_CARDS = 16 };

/* Holds no pointers, since a child process fills it. */
struct driver_facts {
    enum driver_stage stage; /* The last that it reached. */
    char path[PATH_MAX];     /* With links resolved; empty if no library was loaded. */
    char loaded_as[PATH_MAX];
    unsigned cuda_version;
    /* Why it got no further: a call's error, or else a hang, a crash or the loader's refusal. */
    char failed_call[32], reason[512];
    int error;
    bool hung, crashed;
    /* From opening /dev/nvidia-uvm and /dev/nvidiactl, after a failure. */
    int unified_memory_errno, control_errno;
    bool has_plain_name; /* libcuda.so is this library too. */
    unsigned card_count;
    struct profile cards[DRIVER_MOST_CARDS];
    uint64_t free_memory; /* On the first card, once it has a context. */
};

static inline bool driver_is_present(const struct driver_facts *driver) {
    return driver->stage != DRIVER_ABSENT || driver->hung || driver->crashed;
}

struct pci_card {
    const char *address;
    const char *driver; /* The kernel driver that holds it, or null. */
    unsigned device;    /* Its PCI device number. */
};

struct device_node {
    const char *path, *group;
    bool exists, is_usable;
    bool is_fenced; /* Its mode lets this user in, and something else does not. */
};

struct xid {
    unsigned code;
    const char *card, *text;
};

struct system_facts {
    bool is_container, is_wsl, has_wsl_driver, has_secure_boot;
    VECTOR(struct pci_card) cards;
    const char *module_version;                /* Of the loaded kernel module: "580.65.06" */
    bool is_open_module, asks_for_open_module; /* The second is from the kernel's log. */
    bool is_batch_job;
    bool lists_modules, has_unified_memory_module;
    unsigned suspend_count;
    struct device_node control_node, card_node, unified_memory_node;
    VECTOR(struct xid) xids; /* The latest of each code and card. */
    const char *library_path, *visible_devices;
    const char *narrow_driver;    /* A 32-bit libcuda on the library path. */
    unsigned cards_when_unhidden; /* Without CUDA_VISIBLE_DEVICES, if the driver failed with it. */
    const char *card_users;       /* "python (pid 12, 800 MiB), ...", where that was of interest */
};

struct toolkit_facts {
    const char *nvcc; /* On PATH. */
    const char *nvcc_off_path;
    unsigned version, oldest_target, newest_target;
    const char *compile_error; /* What it printed for a trivial kernel. */
};

struct python_package {
    const char *name, *version; /* The name is in lower case, with hyphens. */
};

struct python_framework {
    const char *name;
    const char *error;   /* Null if it compiled a kernel or, for PyTorch, could be imported. */
    const char *targets; /* That it has code for, or can compile for: "sm_80 compute_90" */
};

struct python_facts {
    const char *executable, *version;
    unsigned torch_cuda_version;
    VECTOR(struct python_package) packages;
    VECTOR(struct python_framework) frameworks;
};

struct framework_cache_entry {
    const char *path;
    const char *remove; /* What to delete: the file, or its folder. */
    enum image_problem problem;
    const char *detail;
    unsigned toolkit_version;
};

struct cache_facts {
    const char *framework;
    size_t entry_count;
    VECTOR(struct framework_cache_entry)
    suspects; /* Damaged, or from a newer CUDA than the driver's. */
};

enum cache_id { CACHE_PYCUDA, CACHE_CUPY, CACHE_NUMBA, CACHE_TRITON, CACHE_COUNT };

struct machine {
    struct arena arena;
    struct driver_facts driver;
    const struct driver_facts *plain_named; /* What libcuda.so is, if it is another library. */
    struct system_facts system;
    struct toolkit_facts toolkit;
    struct python_facts python;
    struct cache_facts caches[CACHE_COUNT];
};

void machine_free(struct machine *machine);
/* The installed version of a Python package, or null. */
const char *machine_package(const struct machine *machine, const char *name);
const struct python_framework *machine_framework(const struct machine *machine, const char *name);

/* Takes the driver as far as `goal` in a child process, because a broken one hangs or crashes.
 * CUWHY_DRIVER names the library, and CUWHY_PROBE_TIMEOUT the seconds to wait. The kernel needs a
 * context, which the earlier stages do not create. */
void driver_examine(struct driver_facts *driver, enum driver_stage goal, bool unhide_cards);
/* Starts the library that the loader finds as libcuda.so, the name that Numba tries first. */
void driver_examine_plain_name(struct driver_facts *driver);
/* The first of these in this process. */
void driver_exercise(struct driver_facts *driver, enum driver_stage goal);

/* The driver's facts, the system's, and the follow-ups. */
void machine_gather_hardware(struct machine *machine);
/* Reads /proc, /sys and /dev below `root`, which is "" for this machine. */
void machine_gather_system(struct machine *machine, const char *root);
/* These need the driver's facts. The first gathers what is needed to explain its failure. */
void machine_gather_follow_ups(struct machine *machine);
void machine_gather_plain_name(struct machine *machine);
void machine_gather_caches(struct machine *machine);
void machine_gather_toolkit(struct machine *machine, bool try_compiling);
/* Uses `python.executable` if that is set. Trying the frameworks takes seconds. */
void machine_gather_python(struct machine *machine, bool try_frameworks);
