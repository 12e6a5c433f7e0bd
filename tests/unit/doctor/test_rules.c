/* Each rule on a made-up machine. A case starts from a healthy one, comes as near to the fault as
 * it can while the rule must stay quiet, and then takes the last step. */
#include "base/text.h"
#include "doctor/rules/rules.h"

#include <cuda.h>
#include <errno.h>
#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static struct machine machine;
static struct driver_facts *const driver = &machine.driver;
static struct system_facts *const facts = &machine.system;
static struct toolkit_facts *const toolkit = &machine.toolkit;

static int make_healthy(void **state) {
    (void)state;
    machine_free(&machine);
    machine = (struct machine){
        .driver = {DRIVER_RAN_KERNEL, "/usr/lib/libcuda.so.580.65.06", "/usr/lib/libcuda.so.1",
                   13000, .card_count = 1, .free_memory = (uint64_t)14 << 30},
        .system = {.module_version = "580.65.06",
                   .lists_modules = true,
                   .has_unified_memory_module = true,
                   .control_node = {"/dev/nvidiactl", NULL, true, true, false},
                   .card_node = {"/dev/nvidia0", NULL, true, true, false},
                   .unified_memory_node = {"/dev/nvidia-uvm", NULL, true, true, false}},
        .toolkit = {.nvcc = "/usr/local/cuda/bin/nvcc",
                    .version = 13000,
                    .oldest_target = 75,
                    .newest_target = 121},
    };
    driver->cards[0] = *profile_find("t4");
    VECTOR_PUSH(&facts->cards, (struct pci_card){"0000:01:00.0", "nvidia", 0x1eb8});
    return 0;
}

static struct diagnosis judge(void) {
    struct diagnosis diagnosis = {0};
    rules_judge_start(&diagnosis, &machine);
    rules_judge_cards(&diagnosis, &machine);
    rules_judge_toolkit(&diagnosis, &machine);
    rules_judge_python(&diagnosis, &machine);
    rules_judge_builds(&diagnosis, &machine);
    rules_judge_plain_name(&diagnosis, &machine);
    rules_judge_caches(&diagnosis, &machine);
    return diagnosis;
}

static void expect_quiet(void) {
    struct diagnosis diagnosis = judge();
    if (diagnosis.findings.count)
        fail_msg("a false alarm: %s", diagnosis.findings.items[0]->key);
}

/* The only finding, as "SEVERITY RULE: TITLE | NOTES | FIX", has both of these. */
static void expect(const char *start, const char *words) {
    struct diagnosis diagnosis = judge();
    assert_int_equal(diagnosis.findings.count, 1);
    const struct finding *finding = diagnosis.findings.items[0];
    struct text text = {0};
    text_format(&text, "%s %s", finding->severity == FINDING_ERROR ? "error" : "warning",
                finding->key);
    for (size_t i = 0; i < finding->notes.count; i++)
        text_format(&text, " | %s", finding->notes.items[i]);
    assert_non_null(finding->fix);
    text_format(&text, " | %s", finding->fix);
    if (!string_starts_with(text.bytes, start) || !strstr(text.bytes, words))
        fail_msg("wanted '%s' and '%s' in: %s", start, words, text.bytes);
    text_free(&text);
    diagnosis_free(&diagnosis);
}

static void fail_at(enum driver_stage stage, const char *call, int error) {
    driver->stage = stage;
    driver->error = error;
    driver->free_memory = 0;
    strcpy(driver->failed_call, call);
    strcpy(driver->reason, "it failed");
    if (stage == DRIVER_ABSENT)
        driver->path[0] = 0;
}

static void fail_to_start(int error) {
    fail_at(DRIVER_LOADED, "cuInit", error);
}

static void unload_module(const char *holder) {
    facts->module_version = NULL;
    facts->control_node.exists = facts->card_node.exists = false;
    facts->cards.items[0].driver = holder;
}

static void install(const char *name, const char *version) {
    VECTOR_PUSH(&machine.python.packages, (struct python_package){name, version});
}

static void try_framework(const char *name, const char *error) {
    machine.python.frameworks.count = 0;
    VECTOR_PUSH(&machine.python.frameworks, (struct python_framework){name, error, NULL});
}

#define CASE(name) static void name(__attribute__((unused)) void **state)

CASE(stub) {
    facts->library_path = "/opt/lib:/usr/local/cuda/lib64/stubs/";
    expect_quiet();
    strcpy(driver->loaded_as, "/usr/local/cuda/lib64/stubs/libcuda.so.1");
    fail_to_start(CUDA_ERROR_STUB_LIBRARY);
    expect("error stub", "remove /usr/local/cuda/lib64/stubs/ from LD_LIBRARY_PATH");
    facts->library_path = NULL;
    expect("error stub", "take /usr/local/cuda/lib64/stubs out of /etc/ld.so.conf.d");
}

CASE(word_size) {
    facts->narrow_driver = "/usr/lib32/libcuda.so.1";
    expect_quiet();
    fail_at(DRIVER_ABSENT, "", 0);
    expect("error word-size", "/usr/lib32/libcuda.so.1 is ELFCLASS32");
}

CASE(hidden_cards) {
    facts->visible_devices = "3";
    expect_quiet();
    fail_to_start(CUDA_ERROR_NO_DEVICE);
    expect("error driver-fails", "no cause");
    facts->cards_when_unhidden = 2;
    expect("error hidden-cards", "it is \"3\"; without it the driver finds 2 cards");
}

CASE(wsl) {
    facts->is_wsl = facts->has_wsl_driver = true;
    unload_module(NULL);
    facts->cards.count = 0;
    expect_quiet();
    fail_to_start(CUDA_ERROR_NO_DEVICE);
    expect("error wsl", "uninstall the Linux driver");
    fail_at(DRIVER_ABSENT, "", 0);
    expect("error wsl", "LD_LIBRARY_PATH=/usr/lib/wsl/lib");
    facts->has_wsl_driver = false;
    expect("warning wsl", "install its driver in Windows");
}

CASE(no_card_and_no_driver) {
    unload_module(NULL);
    facts->cards.count = 0;
    expect_quiet();
    fail_at(DRIVER_ABSENT, "", 0);
    expect("warning no-card", "virtual GPU");
    facts->cards.count = 1;
    expect("error no-driver", "has an NVIDIA card, but no driver");
    facts->module_version = "580.65.06";
    expect("error no-driver", "compute libraries of driver 580.65.06");
}

CASE(other_kernel_drivers) {
    VECTOR_PUSH(&facts->cards, (struct pci_card){"0000:02:00.0", "nouveau", 0x1eb8});
    expect_quiet();
    facts->cards.count = 1;
    fail_to_start(CUDA_ERROR_NO_DEVICE);
    unload_module("nouveau");
    expect("error nouveau", "blacklist nouveau");
    unload_module("vfio-pci");
    expect("error passed-through", "0000:01:00.0");
    unload_module(NULL);
    facts->has_secure_boot = true;
    expect("error no-module", "Secure Boot");
}

CASE(container) {
    facts->is_container = true;
    expect_quiet();
    fail_at(DRIVER_ABSENT, "", 0);
    expect("error container", "NVIDIA_DRIVER_CAPABILITIES");
    facts->control_node.exists = false;
    expect("error container", "--gpus all");
}

CASE(version_mismatch) {
    facts->module_version = "535.183.01";
    strcpy(driver->path, "/usr/local/cuda/compat/libcuda.so.580.65.06");
    strcpy(driver->loaded_as, "/usr/local/cuda/compat/libcuda.so.1");
    facts->library_path = "/usr/local/cuda/compat";
    expect_quiet();
    fail_to_start(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);
    expect("error version-mismatch", "remove /usr/local/cuda/compat from");
    make_healthy(NULL);
    facts->module_version = "535.183.01";
    fail_to_start(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
    expect("error version-mismatch", "library is 580.65.06, and the loaded module is 535.183.01");
    expect("error version-mismatch", "reboot");
}

CASE(device_nodes) {
    facts->card_node = (struct device_node){"/dev/nvidia0", "video", true, false, false};
    expect_quiet();
    fail_to_start(CUDA_ERROR_NO_DEVICE);
    expect("error device-node: /dev/nvidia0 is closed", "usermod -aG video");
    facts->card_node.exists = false;
    expect("error device-node: /dev/nvidia0 is missing", "nvidia-modprobe");
}

CASE(unified_memory) {
    facts->suspend_count = 2;
    facts->has_unified_memory_module = false;
    expect_quiet();
    fail_to_start(CUDA_ERROR_UNKNOWN);
    expect("error no-uvm", "module is not loaded");
    facts->has_unified_memory_module = true;
    expect("error dead-uvm", "sudo rmmod nvidia_uvm");
    facts->suspend_count = 0;
    expect("error driver-fails", "dmesg");
    driver->unified_memory_errno = EIO;
    expect("error dead-uvm", "input/output error");
}

CASE(fabric_manager) {
    expect_quiet();
    fail_to_start(CUDA_ERROR_SYSTEM_NOT_READY);
    expect("error fabric-manager", "nvidia-fabricmanager");
}

CASE(xids) {
    VECTOR_PUSH(&facts->xids, (struct xid){31, "0000:01:00", "MMU Fault"});
    expect_quiet();
    VECTOR_PUSH(&facts->xids, (struct xid){79, "0000:01:00", "GPU has fallen off the bus."});
    expect("warning xid", "fallen off the bus (Xid 79)");
    fail_to_start(CUDA_ERROR_UNKNOWN);
    expect("error xid", "power");
}

CASE(compute_mode) {
    int *mode = &driver->cards[0].attributes[CU_DEVICE_ATTRIBUTE_COMPUTE_MODE];
    *mode = CU_COMPUTEMODE_EXCLUSIVE_PROCESS;
    expect_quiet();
    fail_at(DRIVER_STARTED, "cuDevicePrimaryCtxRetain", CUDA_ERROR_DEVICE_UNAVAILABLE);
    facts->card_users = "python (pid 12)";
    expect("error compute-mode", "in use by python (pid 12)");
    *mode = CU_COMPUTEMODE_PROHIBITED;
    expect("error compute-mode", "refuse all");
    *mode = CU_COMPUTEMODE_DEFAULT;
    expect("error kernel-fails", "it failed");
}

CASE(memory_held) {
    driver->free_memory = (uint64_t)8 << 30;
    facts->card_users = "python (pid 12)";
    expect_quiet();
    driver->free_memory = (uint64_t)1 << 30;
    expect("warning memory-held", "1.0 GiB of");
    fail_at(DRIVER_STARTED, "cuDevicePrimaryCtxRetain", CUDA_ERROR_OUT_OF_MEMORY);
    expect("error memory-held: other processes", "python (pid 12)");
}

CASE(watchdog) {
    expect_quiet();
    driver->cards[0].attributes[CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT] = 1;
    expect("warning watchdog", "xorg.conf");
}

CASE(toolkit_and_driver) {
    toolkit->version = 12040;
    expect_quiet();
    driver->cuda_version = 12020;
    expect("warning toolkit-newer", "-arch=native, use CUDA 12.2, or update the driver to 550");
    toolkit->version = 13000;
    expect("error toolkit-newer", "580 or later");
}

CASE(toolkit_and_card) {
    driver->cards[0] = *profile_find("gtx950m");
    driver->cards[0].attributes[CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT] = 0;
    toolkit->oldest_target = 50;
    expect_quiet();
    toolkit->oldest_target = 75;
    expect("error toolkit-card", "install CUDA 12.9");
    driver->cards[0].capability = 130;
    expect("warning toolkit-card", "too old");
}

CASE(no_nvcc) {
    *toolkit = (struct toolkit_facts){.nvcc_off_path = "/opt/cuda/bin/nvcc"};
    expect_quiet();
    install("pycuda", "2025.1");
    expect("error no-nvcc", "export PATH=/opt/cuda/bin:$PATH");
}

CASE(nvcc_cannot_compile) {
    expect_quiet();
    toolkit->compile_error =
        "In file included from cuda_runtime.h:82,\nhost_config.h:143:2: error: #error -- "
        "unsupported GNU version! gcc versions later than 13 are not supported!\n";
    expect("error host-compiler", "later than 13 are not supported! | install");
    toolkit->compile_error =
        "gcc: fatal error: cannot execute 'cc1plus': execvp: No such file or directory";
    expect("error host-compiler", "install the g++");
    toolkit->compile_error = "cc1plus: fatal error: cuda_runtime.h: No such file or directory";
    expect("error headers", "cuda_runtime.h");
    toolkit->compile_error = "sh: 1: cicc: not found";
    expect("error nvcc-fails", "cicc: not found");
}

CASE(packages_that_overwrite) {
    install("nvidia-cublas-cu12", "12.9.1");
    install("nvidia-cublas", "13.0.2");
    install("cupy-cuda13x", "14.0.0");
    expect_quiet();
    install("cupy-cuda12x", "14.0.0");
    try_framework("CuPy", "ImportError");
    expect("error mixed-packages", "pip uninstall cupy-cuda12x cupy-cuda13x");
}

CASE(packages_of_another_version) {
    install("cupy-cuda12x", "14.0.0");
    install("nvidia-cuda-nvrtc", "13.0.88");
    try_framework("CuPy", NULL);
    expect_quiet();
    try_framework("CuPy", "DynamicLibNotFoundError: libnvrtc.so.12");
    expect("error mixed-packages", "pip install cupy-cuda13x");
}

CASE(package_newer_than_driver) {
    toolkit->nvcc = NULL;
    install("cuda-bindings", "13.1.0");
    expect_quiet();
    driver->cuda_version = 12080;
    expect("error package-newer", "pip install 'cuda-bindings==12.*'");
}

CASE(framework_cannot_compile) {
    install("numpy", "2.5.1");
    try_framework("Numba", NULL);
    expect_quiet();
    try_framework("Numba", "AttributeError: module 'numpy' has no attribute 'row_stack'");
    expect("error framework", "pip install 'numpy<2.5'");
    try_framework("Numba", "NvvmSupportError: libNVVM cannot be found");
    expect("error framework", "numba-cuda[cu13]");
}

CASE(caches) {
    struct cache_facts *cache = &machine.caches[CACHE_TRITON];
    cache->framework = "Triton";
    VECTOR_PUSH(&cache->suspects,
                (struct framework_cache_entry){"/it's/k.cubin", "/it's", .toolkit_version = 13020});
    expect_quiet();
    cache->suspects.items[0].toolkit_version = 14000;
    expect("warning cache-newer", "CUDA 14.0 built it");
    expect("warning cache-newer", "TRITON_PTXAS_PATH to a ptxas of CUDA 13");
    cache->suspects.items[0].problem = IMAGE_32_BIT;
    cache->suspects.items[0].detail = "it is 32-bit";
    expect("error cache", "rm -r '/it'\\''s'");
}

CASE(compatibility_library_beside_the_hosts) {
    facts->is_container = true;
    facts->module_version = "535.183.01";
    expect_quiet();
    fail_to_start(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);
    expect("error version-mismatch", "update the host's driver to 580.65.06 or later");
    expect("error version-mismatch", "delete /usr/lib/libcuda.so.580.65.06, then");
}

CASE(plain_name) {
    static struct driver_facts other = {.stage = DRIVER_STARTED,
                                        .path = "/cuda/stubs/libcuda.so",
                                        .loaded_as = "/cuda/stubs/libcuda.so"};
    machine.plain_named = &other;
    facts->library_path = "/cuda/stubs";
    expect_quiet();
    other.stage = DRIVER_LOADED;
    expect("warning plain-name", "remove /cuda/stubs from LD_LIBRARY_PATH");
    install("numba-cuda", "0.30.4");
    expect("error plain-name", "the toolkit's stub");
}

CASE(device_cgroup) {
    facts->card_node = (struct device_node){"/dev/nvidia0", NULL, true, false, true};
    expect_quiet();
    fail_to_start(CUDA_ERROR_NO_DEVICE);
    expect("error device-cgroup", "DeviceAllow=");
    facts->is_container = true;
    expect("error device-cgroup", "restart the container");
    facts->is_batch_job = true;
    expect("error device-cgroup", "--gres=gpu:1");
    facts->card_node.is_fenced = false;
    expect("error device-node", "chmod");
    driver->control_errno = EPERM;
    expect("error device-cgroup", "/dev/nvidiactl is refused");
}

CASE(closed_module) {
    facts->cards.items[0].device = 0x2b85;
    expect_quiet();
    fail_to_start(CUDA_ERROR_NO_DEVICE);
    expect("error closed-module", "nvidia-driver-580-open");
    facts->is_open_module = true;
    expect("error driver-fails", "no cause");
    facts->is_open_module = false;
    facts->cards.items[0].device = 0x2684;
    expect("error driver-fails", "no cause");
    facts->asks_for_open_module = true;
    expect("error closed-module", "the kernel's log");
}

static void build_for(const char *name, const char *targets) {
    try_framework(name, NULL);
    machine.python.frameworks.items[0].targets = targets;
    toolkit->nvcc = NULL;
}

CASE(torch_and_card) {
    install("torch", "2.5.1");
    install("torchvision", "0.20.1");
    build_for("PyTorch", "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90");
    driver->cards[0].capability = 89;
    expect_quiet();
    driver->cards[0].capability = 120;
    expect("error build-card",
           "'torch==2.7.*' torchvision --index-url https://download.pytorch.org/whl/cu128");
    build_for("PyTorch", "sm_80 sm_90 compute_90");
    expect_quiet();
    driver->cards[0].capability = 61;
    machine.python.packages.items[0].version = "2.16.0";
    expect("error build-card",
           "'torch==2.14.*' torchvision --index-url https://download.pytorch.org/whl/cu126");
    driver->cards[driver->card_count++] = *profile_find("a100");
    expect("warning build-card", "the card is sm_61");
    driver->cards[0].capability = 35;
    expect("warning build-card", "TORCH_CUDA_ARCH_LIST=3.5");
}

CASE(torch_and_driver) {
    install("torch", "2.11.0");
    build_for("PyTorch", "sm_75");
    machine.python.torch_cuda_version = 13020;
    expect_quiet();
    driver->cuda_version = 12040;
    expect("error build-newer", "580 or later, or pip install --force-reinstall 'torch==2.11.*'");
}

CASE(jax) {
    toolkit->nvcc = NULL;
    install("jax-cuda13-plugin", "0.11.1");
    expect_quiet();
    driver->cuda_version = 12080;
    expect("error build-newer", "580 or later, or pip uninstall");
    driver->cards[0].capability = 70;
    expect("error build-card", "'jax[cuda12]'");
    install("jax-cuda12-plugin", "0.11.1");
    expect_quiet();
}

CASE(nvrtc_and_card) {
    build_for("CuPy", "sm_75 sm_80 sm_120");
    driver->cards[0].capability = 121;
    expect_quiet();
    driver->cards[0].capability = 61;
    expect("error build-card", "pip install 'cupy-cuda12x[ctk]'");
    build_for("Numba", "sm_50 sm_90");
    expect_quiet();
    driver->cards[0].capability = 120;
    expect("warning build-card", "==12.9.*");
}

CASE(colab_has_libraries_for_both_versions) {
    install("nvidia-nccl-cu12", "2.32.3");
    install("nvidia-nccl-cu13", "2.28.9");
    try_framework("PyTorch", NULL);
    expect_quiet();
    try_framework("PyTorch", "ImportError: undefined symbol: ncclCommWindowRegister");
    expect("error mixed-packages", "pip uninstall nvidia-nccl-cu12 nvidia-nccl-cu13");
    try_framework("PyTorch", "ImportError: undefined symbol: __nvJitLinkAddData_12_1");
    expect("error framework", "PyTorch cannot be imported");
}

int main(void) {
#define RUN(name) cmocka_unit_test_setup(name, make_healthy)
    const struct CMUnitTest tests[] = {
        RUN(stub),
        RUN(word_size),
        RUN(hidden_cards),
        RUN(wsl),
        RUN(no_card_and_no_driver),
        RUN(other_kernel_drivers),
        RUN(container),
        RUN(version_mismatch),
        RUN(device_nodes),
        RUN(unified_memory),
        RUN(fabric_manager),
        RUN(xids),
        RUN(compute_mode),
        RUN(memory_held),
        RUN(watchdog),
        RUN(toolkit_and_driver),
        RUN(toolkit_and_card),
        RUN(no_nvcc),
        RUN(nvcc_cannot_compile),
        RUN(packages_that_overwrite),
        RUN(packages_of_another_version),
        RUN(package_newer_than_driver),
        RUN(framework_cannot_compile),
        RUN(caches),
        RUN(compatibility_library_beside_the_hosts),
        RUN(plain_name),
        RUN(device_cgroup),
        RUN(closed_module),
        RUN(torch_and_card),
        RUN(torch_and_driver),
        RUN(jax),
        RUN(nvrtc_and_card),
        RUN(colab_has_libraries_for_both_versions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
