#include "host/card_users.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_PROCESSES = 256 };

/* nvmlProcessInfo_t */
struct nvml_process {
    unsigned pid;
    unsigned long long bytes; /* All ones if it is not known. */
    unsigned gpu_instance, compute_instance;
};

static unsigned ask_nvml(const char *pci_bus_id, struct nvml_process *processes) {
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW), *device;
    if (!nvml) {
        dlerror(); /* The program's next dlerror() must not give our error. */
        return 0;
    }
    int (*start)(void) = dlsym(nvml, "nvmlInit_v2"), (*stop)(void) = dlsym(nvml, "nvmlShutdown");
    int (*find)(const char *, void **) = dlsym(nvml, "nvmlDeviceGetHandleByPciBusId_v2");
    int (*list)(void *, unsigned *, struct nvml_process *) =
        dlsym(nvml, "nvmlDeviceGetComputeRunningProcesses_v3");
    unsigned count = MOST_PROCESSES;
    if (!start || !stop || !find || !list || start())
        return 0;
    if (find(pci_bus_id, &device) || list(device, &count, processes))
        count = 0;
    stop();
    return count;
}

static int compare_sizes(const void *a, const void *b) {
    const struct nvml_process *left = a, *right = b;
    return (left->bytes < right->bytes) - (left->bytes > right->bytes);
}

size_t card_users_list(const char *pci_bus_id, struct card_user *users, size_t most,
                       bool *may_have_self) {
    struct nvml_process processes[MOST_PROCESSES];
    size_t count = ask_nvml(pci_bus_id, processes), stored = 0;
    qsort(processes, count, sizeof *processes, compare_sizes);
    *may_have_self = true;
    for (const struct nvml_process *each = processes; each < processes + count; each++) {
        if (each->pid == (unsigned)getpid())
            *may_have_self = false;
        else if (stored < most && ~each->bytes)
            users[stored++] = (struct card_user){each->pid, each->bytes};
    }
    return stored;
}
