/* What the kernel says about cards and their driver. test_system_facts.c has samples. */
#include "base/mapped_file.h"
#include "base/text.h"
#include "doctor/facts/tools.h"
#include "doctor/machine.h"
#include "image/elf.h"
#include "report/paths.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FILE_SIZE = 1 << 20, MOST_LOG_SIZE = 1 << 25, MOST_XIDS = 64, NVIDIA_VENDOR = 0x10de };

struct system_reader {
    struct arena *arena;
    struct system_facts *system;
    const char *root;
};

static const char *below_root(const struct system_reader *reader, const char *path) {
    return arena_format(reader->arena, "%s%s", reader->root, path);
}

static bool exists(const struct system_reader *reader, const char *path) {
    return access(below_root(reader, path), F_OK) == 0;
}

/* Empty if it cannot be read. */
static const char *content_of(const struct system_reader *reader, const char *path) {
    struct text content = {0};
    path_read(below_root(reader, path), MOST_FILE_SIZE, &content);
    const char *copy = arena_string(reader->arena, text_string(&content));
    text_free(&content);
    return copy;
}

static void read_card(const struct system_reader *reader, const char *address) {
    struct arena *arena = reader->arena;
    const char *folder = arena_format(arena, "/sys/bus/pci/devices/%s", address);
    if (strtoul(content_of(reader, path_join(arena, folder, "vendor")), NULL, 16) !=
            NVIDIA_VENDOR ||
        !string_starts_with(content_of(reader, path_join(arena, folder, "class")), "0x03"))
        return;
    const char *driver = strstr(content_of(reader, path_join(arena, folder, "uevent")), "DRIVER=");
    if (driver) {
        driver += strlen("DRIVER=");
        driver = arena_substring(arena, driver, strcspn(driver, "\n"));
    }
    unsigned device = strtoul(content_of(reader, path_join(arena, folder, "device")), NULL, 16);
    VECTOR_PUSH(&reader->system->cards,
                (struct pci_card){arena_string(arena, address), driver, device});
}

static void read_cards(const struct system_reader *reader) {
    struct dirent **entries;
    int count = scandir(below_root(reader, "/sys/bus/pci/devices"), &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        read_card(reader, entries[i]->d_name);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

static void read_modules(const struct system_reader *reader) {
    struct system_facts *system = reader->system;
    const char *banner = content_of(reader, "/proc/driver/nvidia/version");
    system->is_open_module = strstr(banner, "Open Kernel Module");
    for (const char *at = banner; *at && *at != '\n'; at++) {
        size_t length = strspn(at + 1, "0123456789.");
        if (*at == ' ' && memchr(at + 1, '.', length)) {
            system->module_version = arena_substring(reader->arena, at + 1, length);
            break;
        }
    }
    const char *modules = content_of(reader, "/proc/modules");
    system->lists_modules = *modules;
    system->has_unified_memory_module =
        string_starts_with(modules, "nvidia_uvm ") || strstr(modules, "\nnvidia_uvm ");
}

static struct device_node read_node(const struct system_reader *reader, const char *path) {
    struct stat status;
    if (stat(below_root(reader, path), &status) != 0)
        return (struct device_node){.path = path};
    const struct group *group = getgrgid(status.st_gid);
    bool helps = group && status.st_gid != 0 && status.st_mode & S_IWGRP;
    bool is_usable = access(below_root(reader, path), R_OK | W_OK) == 0;
    /* A file's mode gives EACCES, and a device cgroup EPERM. */
    bool is_fenced =
        !is_usable && (errno == EPERM || (status.st_mode & DEFFILEMODE) == DEFFILEMODE);
    return (struct device_node){path, helps ? arena_string(reader->arena, group->gr_name) : NULL,
                                true, is_usable, is_fenced};
}

/* A container or a job may be given any one card's node, so the best of them counts. */
static struct device_node read_card_nodes(const struct system_reader *reader) {
    struct device_node best = {.path = "/dev/nvidia0"};
    for (int i = 0; i < DRIVER_MOST_CARDS && !best.is_usable; i++) {
        struct device_node node =
            read_node(reader, arena_format(reader->arena, "/dev/nvidia%d", i));
        if (node.is_usable || (node.exists && !best.exists))
            best = node;
    }
    return best;
}

/* "4,1107,409775718,-;NVRM: Xid (PCI:0000:01:00): 79, pid=1, GPU has fallen off the bus." */
static void add_xid(const struct system_reader *reader, const char *line) {
    static const char mark[] = "NVRM: Xid (";
    const char *card = strstr(line, mark), *close = card ? strstr(card, "): ") : NULL;
    if (!close)
        return;
    card += strlen(mark);
    card += string_starts_with(card, "PCI:") ? strlen("PCI:") : 0;
    struct xid xid = {strtoul(close + 3, NULL, 10),
                      arena_substring(reader->arena, card, close - card),
                      arena_string(reader->arena, strstr(line, mark))};
    struct system_facts *system = reader->system;
    for (size_t i = 0; i < system->xids.count; i++) {
        struct xid *older = &system->xids.items[i];
        if (older->code == xid.code && string_equals(older->card, xid.card)) {
            *older = xid;
            return;
        }
    }
    if (system->xids.count < MOST_XIDS)
        VECTOR_PUSH(&system->xids, xid);
}

static void read_log(const struct system_reader *reader) {
    int log = open(below_root(reader, "/dev/kmsg"), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (log < 0)
        return;
    struct text records = {0};
    while (records.length < MOST_LOG_SIZE) {
        char record[8192];
        ssize_t size = read(log, record, sizeof record);
        if (size > 0)
            text_add_bytes(&records, record, size);
        else if (size == 0 || errno != EPIPE) /* EPIPE means only that records were overwritten. */
            break;
    }
    close(log);
    reader->system->asks_for_open_module =
        strstr(text_string(&records), "requires use of the NVIDIA open kernel modules");
    for (char *rest = records.bytes, *line; (line = strsep(&rest, "\n"));)
        add_xid(reader, line);
    text_free(&records);
}

static const char *find_narrow_driver(struct arena *arena, const char *library_path) {
    char *folders = arena_format(arena, "%s:/usr/lib/i386-linux-gnu:/usr/lib32:/usr/lib",
                                 library_path ? library_path : "");
    for (const char *folder; (folder = strsep(&folders, ":;"));) {
        const char *path = path_join(arena, folder, "libcuda.so.1");
        struct mapped_file file;
        if (!*folder || !mapped_file_open(&file, path))
            continue;
        bool is_narrow = file.size > EI_CLASS && memcmp(file.bytes, ELFMAG, SELFMAG) == 0 &&
                         file.bytes[EI_CLASS] == ELFCLASS32;
        mapped_file_close(&file);
        if (is_narrow)
            return path;
    }
    return NULL;
}

void machine_gather_system(struct machine *machine, const char *root) {
    struct system_facts *system = &machine->system;
    const struct system_reader *reader = &(struct system_reader){&machine->arena, system, root};
    system->is_wsl = strcasestr(content_of(reader, "/proc/sys/kernel/osrelease"), "microsoft");
    system->has_wsl_driver = exists(reader, "/usr/lib/wsl/lib/libcuda.so.1");
    system->is_container = exists(reader, "/.dockerenv") || exists(reader, "/run/.containerenv") ||
                           exists(reader, "/.singularity.d") ||
                           exists(reader, "/var/run/secrets/kubernetes.io");
    system->is_batch_job = getenv("SLURM_JOB_ID") || getenv("PBS_JOBID") || getenv("LSB_JOBID");
    system->has_secure_boot =
        strstr(content_of(reader, "/sys/kernel/security/lockdown"), "[integrity]");
    system->suspend_count =
        strtoul(content_of(reader, "/sys/power/suspend_stats/success"), NULL, 10);
    read_cards(reader);
    read_modules(reader);
    system->control_node = read_node(reader, "/dev/nvidiactl");
    system->card_node = read_card_nodes(reader);
    system->unified_memory_node = read_node(reader, "/dev/nvidia-uvm");
    read_log(reader);
    system->library_path = arena_string(reader->arena, getenv("LD_LIBRARY_PATH"));
    system->visible_devices = arena_string(reader->arena, getenv("CUDA_VISIBLE_DEVICES"));
    system->narrow_driver = find_narrow_driver(reader->arena, system->library_path);
}

/* nvidia-smi prints "4242, 15360, /usr/bin/python3" for each process. */
static const char *list_card_users(struct arena *arena) {
    struct tool_result result =
        tool_run(arena,
                 (const char *[]){"nvidia-smi", "--query-compute-apps=pid,used_memory,process_name",
                                  "--format=csv,noheader,nounits", NULL},
                 10);
    const char *users = NULL;
    for (char *line; !result.status && (line = strsep(&result.output, "\n"));) {
        const char *pid = strsep(&line, ","), *memory = strsep(&line, ",");
        if (!line || !isdigit((unsigned char)*pid))
            continue;
        unsigned long size = strtoul(memory, NULL, 10);
        users = arena_format(arena, "%s%s%s (pid %s%s)", users ? users : "", users ? ", " : "",
                             basename(line + strspn(line, " ")), pid,
                             size ? arena_format(arena, ", %lu MiB", size) : "");
    }
    return users;
}

void machine_gather_plain_name(struct machine *machine) {
    if (machine->driver.stage == DRIVER_ABSENT || machine->driver.has_plain_name ||
        machine->driver.error || machine->driver.hung || machine->driver.crashed)
        return;
    struct driver_facts *other = ARENA_NEW(&machine->arena, struct driver_facts);
    driver_examine_plain_name(other);
    if (driver_is_present(other) && !string_equals(other->path, machine->driver.path))
        machine->plain_named = other;
}

void machine_gather_follow_ups(struct machine *machine) {
    const struct driver_facts *driver = &machine->driver;
    if (driver->stage == DRIVER_LOADED && driver->error && machine->system.visible_devices) {
        struct driver_facts *unhidden = ARENA_NEW(&machine->arena, struct driver_facts);
        driver_examine(unhidden, DRIVER_STARTED, true);
        machine->system.cards_when_unhidden = unhidden->card_count;
    }
    machine_gather_plain_name(machine);
    if (driver->stage >= DRIVER_STARTED && !driver->hung &&
        driver->free_memory < driver->cards[0].memory / 2)
        machine->system.card_users = list_card_users(&machine->arena);
}
