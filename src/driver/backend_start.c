#include "driver/backend_start.h"

#include "base/settings.h"
#include "channel/channel.h"
#include "driver/calls/graphs.h"
#include "driver/launch_submit.h"
#include "ledger/backend.h"
#include "vgpu/vgpu.h"

#include <dlfcn.h>
#include <pthread.h>

static void *real_driver;

static CUresult no_device(void) {
    return CUDA_ERROR_NO_DEVICE;
}

static void open_real_driver(const char *path) {
    real_driver = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    const char *reason = real_driver ? "it is cuwhy's own" : path ? dlerror() : "no path was given";
    if (real_driver && !dlsym(real_driver, "cuwhy_adapter_version"))
        return;
    real_driver = NULL;
    struct finding *finding = finding_create(FINDING_ENVIRONMENT, FINDING_ERROR);
    finding_title(finding, "NVIDIA's driver cannot be opened in this process");
    finding_note(finding, "%s: %s", path ? path : "libcuda.so.1", reason);
    finding_fix(finding, "run `cuwhy doctor` on this host, or use --device virtual");
    channel_send_finding(finding);
}

static void open_virtual_gpu(const struct settings *settings) {
    struct vgpu_options options = {.profile = profile_find(settings->profile),
                                   .device_count = settings->device_count,
                                   .checks = settings->checks,
                                   .threads = settings->threads,
                                   .kernel_timeout = settings->kernel_timeout};
    launch_set_virtual_hooks(&options.hooks);
    graphs_set_virtual_hooks(&options.hooks);
    if (backend_is_simulated()) {
        options.checks = 0;
        options.hooks = (struct vgpu_hooks){.find_ptx = options.hooks.find_ptx,
                                            .unsupported = options.hooks.unsupported};
    }
    vgpu_configure(&options);
}

static void *find_entry(enum api_id id) {
    if (!settings_get()->profile)
        return real_driver ? dlsym(real_driver, api_entries[id].symbol) : (void *)no_device;
    /* proc_address.c answers the first two, and refusing the private tables is no finding. */
    if (id == API_cuGetProcAddress || id == API_cuGetProcAddress_v2 || id == API_cuGetExportTable)
        return (void *)backend_not_supported;
    return vgpu_find_entry(api_entries[api_entries[id].handled].symbol);
}

static void start(void) {
    if (settings_get()->profile)
        open_virtual_gpu(settings_get());
    else
        open_real_driver(settings_get()->driver);
    backend_fill(find_entry);
}

void backend_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}
