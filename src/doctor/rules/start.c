/* Why the driver does not start. None of these is asked of a driver that does, however odd the
 * machine looks: sandboxes and containers hide most of what the kernel knows. */
#include "base/heap.h"
#include "base/text.h"
#include "doctor/rules/rules.h"
#include "report/paths.h"

#include <cuda.h>
#include <errno.h>
#include <string.h>

typedef bool rule(struct diagnosis *diagnosis, const struct machine *machine);

static const char reload_unified_memory[] = "sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm";

static void note_symptom(struct finding *finding, const struct driver_facts *driver) {
    if (driver->path[0])
        finding_note(finding, "%s: %s", driver->path, driver->reason);
    else
        finding_note(finding, "%s", driver->reason);
}

/* The entry of LD_LIBRARY_PATH through which the driver was found, or null. */
static const char *guilty_entry(struct arena *arena, const struct machine *machine,
                                const struct driver_facts *driver) {
    const char *loaded = driver->loaded_as, *slash = strrchr(loaded, '/');
    char *entries = arena_string(arena, machine->system.library_path);
    for (const char *entry; slash && (entry = strsep(&entries, ":;"));) {
        size_t length = strlen(entry);
        while (length > 1 && entry[length - 1] == '/')
            length--;
        if (length == (size_t)(slash - loaded) && memcmp(entry, loaded, length) == 0)
            return entry;
    }
    return NULL;
}

/* How to get a library out of the real driver's way, so that ldconfig does not bring it back. */
static const char *removal(struct arena *arena, const struct machine *machine,
                           const struct driver_facts *driver) {
    const char *entry = guilty_entry(arena, machine, driver);
    const char *folder = path_folder(arena, driver->loaded_as);
    char real_folder[PATH_MAX];
    if (entry)
        return arena_format(arena, "remove %s from LD_LIBRARY_PATH", entry);
    if (string_ends_with(folder, "/stubs") || string_ends_with(folder, "/compat"))
        return arena_format(arena, "take %s out of /etc/ld.so.conf.d, then sudo ldconfig", folder);
    bool is_beside_link = string_equals(realpath(folder, real_folder) ? real_folder : folder,
                                        path_folder(arena, driver->path));
    return arena_format(arena, "delete %s, then sudo ldconfig",
                        is_beside_link ? driver->path : driver->loaded_as);
}

static bool is_stub(const struct driver_facts *driver) {
    return driver->error == CUDA_ERROR_STUB_LIBRARY || strstr(driver->path, "/stubs/");
}

static bool stub(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct driver_facts *driver = &machine->driver;
    if (!is_stub(driver))
        return false;
    struct finding *finding =
        diagnosis_add(diagnosis, "stub", FINDING_ERROR,
                      "the toolkit's stub libcuda is loaded in place of the driver");
    finding_note(finding, "%s is only for linking, and every call to it fails", driver->path);
    finding_fix(finding, "%s", removal(&finding->arena, machine, driver));
    return true;
}

static bool word_size(struct diagnosis *diagnosis, const struct machine *machine) {
    if (machine->driver.stage != DRIVER_ABSENT || !machine->system.narrow_driver)
        return false;
    struct finding *finding = diagnosis_add(diagnosis, "word-size", FINDING_ERROR,
                                            "the only libcuda is 32-bit, and programs are 64-bit");
    finding_note(finding, "%s is ELFCLASS32", machine->system.narrow_driver);
    finding_fix(finding,
                "install the driver's 64-bit libraries, or put their folder in LD_LIBRARY_PATH");
    return true;
}

static bool hidden_cards(struct diagnosis *diagnosis, const struct machine *machine) {
    unsigned count = machine->system.cards_when_unhidden;
    if (!count)
        return false;
    struct finding *finding = diagnosis_add(diagnosis, "hidden-cards", FINDING_ERROR,
                                            "CUDA_VISIBLE_DEVICES hides every card");
    finding_note(finding, "it is \"%s\"; without it the driver finds %u card%s, numbered from 0",
                 machine->system.visible_devices, count, count == 1 ? "" : "s");
    finding_fix(finding,
                "unset CUDA_VISIBLE_DEVICES, or set it to 0; in a batch job, ask for a GPU");
    return true;
}

static bool wsl(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct driver_facts *driver = &machine->driver;
    if (!machine->system.is_wsl || strstr(driver->path, "/wsl/") ||
        (machine->system.is_container && driver->stage != DRIVER_ABSENT))
        return false;
    struct finding *finding = diagnosis_add(diagnosis, "wsl", FINDING_ERROR,
                                            "the Windows driver's libcuda is not in use in WSL2");
    note_symptom(finding, driver);
    if (machine->system.is_container)
        finding_fix(finding, "start the container with --gpus all");
    else if (!machine->system.has_wsl_driver)
        finding_fix(finding, "if this computer has an NVIDIA card, install its driver in Windows, "
                             "then run wsl --shutdown");
    else if (driver->stage == DRIVER_ABSENT)
        finding_fix(finding, "export LD_LIBRARY_PATH=/usr/lib/wsl/lib:$LD_LIBRARY_PATH");
    else
        finding_fix(finding,
                    "uninstall the Linux driver, which hides /usr/lib/wsl/lib/libcuda.so.1");
    if (!machine->system.has_wsl_driver)
        finding->severity = FINDING_WARNING;
    return true;
}

static bool no_card(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct system_facts *system = &machine->system;
    const struct driver_facts *driver = &machine->driver;
    bool driver_agrees = driver->error == CUDA_ERROR_NO_DEVICE || !driver_is_present(driver);
    if (!driver_agrees || system->cards.count || system->module_version || system->is_wsl ||
        system->control_node.exists)
        return false;
    struct finding *finding =
        diagnosis_add(diagnosis, "no-card", FINDING_WARNING, "no NVIDIA card is visible here");
    finding_note(finding, "the PCI bus lists none, and %s",
                 driver->stage == DRIVER_ABSENT ? "there is no driver" : "the driver finds none");
    finding_fix(finding, "`cuwhy run` uses the virtual GPU; for a real one, %s",
                system->is_container ? "start this container on a GPU host with --gpus all"
                                     : "use a machine that has one, or enable it in the firmware");
    return true;
}

/* The kernel driver that holds a card, if NVIDIA's holds none. */
static const struct pci_card *card_held_by(const struct machine *machine, const char *driver) {
    const struct pci_card *found = NULL;
    for (size_t i = 0; i < machine->system.cards.count; i++) {
        const struct pci_card *card = &machine->system.cards.items[i];
        if (card->driver && string_equals(card->driver, "nvidia"))
            return NULL;
        if (card->driver && string_equals(card->driver, driver))
            found = card;
    }
    return found;
}

static bool nouveau(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct pci_card *card = card_held_by(machine, "nouveau");
    if (!card)
        return false;
    struct finding *finding =
        diagnosis_add(diagnosis, "nouveau", FINDING_ERROR,
                      "the nouveau driver holds the card, and it has no CUDA");
    finding_note(finding, "the card is at PCI %s", card->address);
    finding_fix(
        finding, "%s, then reboot",
        machine->driver.stage == DRIVER_ABSENT
            ? "install your distribution's NVIDIA driver, which turns nouveau off"
            : "put `blacklist nouveau` in /etc/modprobe.d/nouveau.conf, rebuild the initramfs");
    return true;
}

static bool passed_through(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct pci_card *card = card_held_by(machine, "vfio-pci");
    if (!card)
        return false;
    struct finding *finding = diagnosis_add(diagnosis, "passed-through", FINDING_ERROR,
                                            "the card is reserved for a virtual machine");
    finding_note(finding, "vfio-pci holds the card at PCI %s", card->address);
    finding_fix(finding, "run inside that virtual machine, or sudo driverctl unset-override %s",
                card->address);
    return true;
}

static bool container(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct system_facts *system = &machine->system;
    bool has_library = machine->driver.stage != DRIVER_ABSENT;
    if (!system->is_container || system->is_wsl || !system->module_version ||
        (has_library && system->control_node.exists && system->card_node.exists))
        return false;
    struct finding *finding = diagnosis_add(diagnosis, "container", FINDING_ERROR,
                                            "the host's driver is not mapped into this container");
    finding_note(finding, "the host runs driver %s, and %s is missing here", system->module_version,
                 !has_library                   ? "libcuda.so.1"
                 : !system->control_node.exists ? system->control_node.path
                                                : system->card_node.path);
    finding_fix(finding,
                "start it with --gpus all (Docker), --device nvidia.com/gpu=all (Podman) or --nv "
                "(Apptainer)%s",
                system->control_node.exists && !has_library
                    ? "; if it was, add NVIDIA_DRIVER_CAPABILITIES=compute,utility"
                    : "");
    return true;
}

static bool no_library(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct driver_facts *driver = &machine->driver;
    if (driver_is_present(driver))
        return false;
    const char *module = machine->system.module_version;
    struct finding *finding =
        diagnosis_add(diagnosis, "no-driver", FINDING_ERROR, "%s",
                      module ? "the driver's kernel module is loaded, but libcuda cannot be"
                             : "this machine has an NVIDIA card, but no driver for it");
    note_symptom(finding, driver);
    if (module)
        finding_fix(finding,
                    "install the compute libraries of driver %s (libcuda1 or "
                    "libnvidia-compute), then sudo ldconfig",
                    module);
    else
        finding_fix(finding, "install your distribution's NVIDIA driver%s, then reboot",
                    machine->system.is_container ? " on the host" : "");
    return true;
}

static bool version_mismatch(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct driver_facts *driver = &machine->driver;
    const char *module = machine->system.module_version,
               *library = strstr(driver->path, "libcuda.so.");
    library = library && strchr(library + strlen("libcuda.so."), '.')
                  ? library + strlen("libcuda.so.")
                  : NULL;
    /* A forward-compatibility library is meant to differ, where the card allows it. */
    bool is_forward = strstr(driver->path, "/compat");
    bool differs = module && library && !string_equals(module, library);
    if (!(differs && !is_forward) && driver->error != CUDA_ERROR_SYSTEM_DRIVER_MISMATCH &&
        driver->error != CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE)
        return false;
    struct finding *finding =
        diagnosis_add(diagnosis, "version-mismatch", FINDING_ERROR,
                      "libcuda and the kernel module are of different drivers");
    if (differs)
        finding_note(finding, "the library is %s, and the loaded module is %s", library, module);
    note_symptom(finding, driver);
    const char *remove = removal(&finding->arena, machine, driver);
    if (driver->error == CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE) {
        finding_note(finding, "that library stands in for a driver that is too old for the CUDA "
                              "installed with it, which only data-centre cards allow");
        finding_fix(finding,
                    "update the %sdriver to %s or later; or, to go on with the older one, %s",
                    machine->system.is_container ? "host's " : "",
                    library ? library : "the library's version", remove);
    } else if (is_forward || machine->system.is_container ||
               guilty_entry(&finding->arena, machine, driver))
        finding_fix(finding, "%s", remove);
    else
        finding_fix(finding, "reboot, to load the module that was installed with the library; if "
                             "they still differ, reinstall the driver");
    return true;
}

static bool no_module(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct system_facts *system = &machine->system;
    if (!system->cards.count || system->module_version || system->control_node.exists)
        return false;
    struct finding *finding =
        diagnosis_add(diagnosis, "no-module", FINDING_ERROR,
                      "the driver is installed, but its kernel module is not loaded");
    note_symptom(finding, &machine->driver);
    if (system->has_secure_boot)
        finding_note(finding,
                     "the kernel is locked down, as by Secure Boot, and loads only signed modules");
    finding_fix(finding, "sudo modprobe nvidia; if it is not found after a kernel update, "
                         "sudo dkms autoinstall");
    return true;
}

static bool closed_module(struct diagnosis *diagnosis, const struct machine *machine) {
    enum { FIRST_BLACKWELL_DEVICE = 0x2900 };
    const struct system_facts *system = &machine->system;
    const struct pci_card *card = NULL;
    for (size_t i = 0; i < system->cards.count; i++)
        if (system->cards.items[i].device >= FIRST_BLACKWELL_DEVICE)
            card = &system->cards.items[i];
    if (!system->module_version || system->is_open_module ||
        !(card || system->asks_for_open_module))
        return false;
    struct finding *finding = diagnosis_add(diagnosis, "closed-module", FINDING_ERROR,
                                            "the card needs NVIDIA's open kernel module");
    finding_note(finding, "the loaded module is the proprietary %s", system->module_version);
    if (card)
        finding_note(finding, "the card at PCI %s (10de:%04x) is Blackwell or newer", card->address,
                     card->device);
    else
        finding_note(finding, "the kernel's log says that the card requires the open one");
    note_symptom(finding, &machine->driver);
    finding_fix(finding,
                "install the driver's open variant%s (nvidia-driver-%.*s-open on Ubuntu, "
                "nvidia-open elsewhere), then reboot",
                system->is_container ? " on the host" : "",
                (int)strcspn(system->module_version, "."), system->module_version);
    return true;
}

static bool device_cgroup(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct system_facts *system = &machine->system;
    const struct device_node *node =
        system->control_node.is_fenced || machine->driver.control_errno == EPERM
            ? &system->control_node
        : system->card_node.is_fenced ? &system->card_node
        : system->unified_memory_node.is_fenced || machine->driver.unified_memory_errno == EPERM
            ? &system->unified_memory_node
            : NULL;
    if (!node)
        return false;
    struct finding *finding = diagnosis_add(diagnosis, "device-cgroup", FINDING_ERROR,
                                            "a device cgroup keeps this process from the card");
    finding_note(finding, "%s is refused, and not for its file mode, so chmod does not help",
                 node->path);
    note_symptom(finding, &machine->driver);
    if (system->is_batch_job)
        finding_fix(finding,
                    "ask for a GPU when submitting the job, as with --gres=gpu:1 in Slurm");
    else if (system->is_container)
        finding_fix(finding,
                    "restart the container; a reload of systemd on the host takes the card "
                    "away again, unless it is given with --device nvidia.com/gpu=all");
    else
        finding_fix(finding, "allow /dev/nvidia* with DeviceAllow= in the service's unit, or run "
                             "outside it; on a cluster, run in a job that has a GPU");
    return true;
}

static bool device_nodes(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct system_facts *system = &machine->system;
    const struct device_node *nodes[] = {&system->control_node, &system->card_node,
                                         &system->unified_memory_node};
    for (size_t i = 0; system->module_version && i < COUNT_OF(nodes); i++) {
        const struct device_node *node = nodes[i];
        if (node->is_usable || (node == &system->unified_memory_node && !node->exists))
            continue;
        struct finding *finding =
            diagnosis_add(diagnosis, "device-node", FINDING_ERROR, "%s is %s", node->path,
                          node->exists ? "closed to this user" : "missing");
        note_symptom(finding, &machine->driver);
        if (!node->exists)
            finding_fix(finding, "sudo nvidia-modprobe -c 0 -u");
        else if (node->group)
            finding_fix(finding, "sudo usermod -aG %s $USER, then log in again", node->group);
        else
            finding_fix(finding, "sudo chmod a+rw /dev/nvidia*");
        return true;
    }
    return false;
}

static bool no_unified_memory(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct system_facts *system = &machine->system;
    bool lacks_module = system->lists_modules && !system->has_unified_memory_module;
    if (!system->module_version || (system->unified_memory_node.exists && !lacks_module))
        return false;
    struct finding *finding = diagnosis_add(
        diagnosis, "no-uvm", FINDING_ERROR, "%s, and CUDA needs it",
        lacks_module ? "the nvidia-uvm module is not loaded" : "/dev/nvidia-uvm is missing");
    note_symptom(finding, &machine->driver);
    finding_note(finding, "nvidia-smi and graphics work without it");
    finding_fix(finding, "sudo nvidia-modprobe -c 0 -u%s",
                system->is_container ? " on the host, then restart the container" : "");
    return true;
}

static bool faulty_card(struct diagnosis *diagnosis, const struct machine *machine) {
    return rules_judge_xids(diagnosis, machine, FINDING_ERROR);
}

static bool dead_unified_memory(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct driver_facts *driver = &machine->driver;
    unsigned suspends = machine->system.suspend_count;
    if (driver->unified_memory_errno != EIO && !(suspends && driver->error == CUDA_ERROR_UNKNOWN))
        return false;
    struct finding *finding = diagnosis_add(diagnosis, "dead-uvm", FINDING_ERROR,
                                            "the nvidia-uvm module has stopped working%s",
                                            suspends ? ", as it can after a suspend" : "");
    note_symptom(finding, driver);
    if (driver->unified_memory_errno == EIO)
        finding_note(finding, "opening /dev/nvidia-uvm gives an input/output error");
    if (suspends)
        finding_note(finding, "suspends since the machine started: %u", suspends);
    finding_fix(finding, "close every CUDA program, then %s", reload_unified_memory);
    return true;
}

static bool fabric_manager(struct diagnosis *diagnosis, const struct machine *machine) {
    if (machine->driver.error != CUDA_ERROR_SYSTEM_NOT_READY)
        return false;
    struct finding *finding =
        diagnosis_add(diagnosis, "fabric-manager", FINDING_ERROR,
                      "the driver is waiting for a service that is not ready");
    note_symptom(finding, &machine->driver);
    finding_note(finding,
                 "on a machine with NVSwitch, that is the fabric manager of the same version");
    finding_fix(finding, "sudo systemctl restart nvidia-fabricmanager");
    return true;
}

static bool unexplained(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct driver_facts *driver = &machine->driver;
    struct finding *finding = diagnosis_add(diagnosis, "driver-fails", FINDING_ERROR,
                                            "the driver %s, for no cause that cuwhy can see",
                                            driver->hung      ? "hangs"
                                            : driver->crashed ? "crashes"
                                                              : "does not start");
    note_symptom(finding, driver);
    finding_fix(finding,
                "read the driver's own account with sudo dmesg | grep NVRM; a reboot often helps");
    return true;
}

void rules_judge_start(struct diagnosis *diagnosis, const struct machine *machine) {
    /* The order matters: a rule comes before any other whose evidence its fault also produces. */
    static rule *const rules[] = {
        stub,        word_size,           hidden_cards,   wsl,          no_card,
        nouveau,     passed_through,      container,      no_library,   version_mismatch,
        no_module,   closed_module,       device_cgroup,  device_nodes, no_unified_memory,
        faulty_card, dead_unified_memory, fabric_manager, unexplained,
    };
    if (machine->driver.stage >= DRIVER_STARTED)
        return;
    for (rule *const *next = rules; !(*next)(diagnosis, machine);)
        next++;
}

void rules_judge_plain_name(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct driver_facts *other = machine->plain_named;
    if (!other || other->stage >= DRIVER_STARTED)
        return;
    bool has_numba = machine_package(machine, "numba-cuda");
    struct finding *finding =
        diagnosis_add(diagnosis, "plain-name", has_numba ? FINDING_ERROR : FINDING_WARNING,
                      "libcuda.so, the name that Numba opens first, is %s",
                      is_stub(other) ? "the toolkit's stub" : "a library that does not start");
    finding_note(finding, "%s: %s; libcuda.so.1 is %s", other->loaded_as, other->reason,
                 machine->driver.path);
    finding_fix(finding, "%s", removal(&finding->arena, machine, other));
}
