#include "doctor/doctor.h"

#include "doctor/rules/rules.h"
#include "report/escape.h"

#include <cuda.h>

struct doctor_summary {
    struct text *text;
    struct report *report;
};

static void add_line(const struct doctor_summary *summary, const char *label, const char *value) {
    struct report *report = summary->report;
    text_format(summary->text, "%-9s", label);
    escape_line(summary->text, secrets_mask(&report->secrets, &report->arena, value));
    text_add(summary->text, "\n");
}

static void summarise_cards(const struct doctor_summary *summary, struct machine *machine) {
    const struct driver_facts *driver = &machine->driver;
    struct arena *arena = &machine->arena;
    const char *version = machine->system.module_version;
    add_line(summary, "driver",
             driver->stage == DRIVER_ABSENT ? "none"
             : driver->stage == DRIVER_LOADED
                 ? arena_format(arena, "%s does not start", driver->path)
                 : arena_format(arena, "%s, for CUDA %s", version ? version : driver->path,
                                cuda_version_text(arena, driver->cuda_version)));
    for (unsigned i = 0; i < driver->card_count; i++) {
        const struct profile *card = &driver->cards[i];
        bool is_exclusive =
            card->attributes[CU_DEVICE_ATTRIBUTE_COMPUTE_MODE] == CU_COMPUTEMODE_EXCLUSIVE_PROCESS;
        add_line(summary, arena_format(arena, "card %u", i),
                 arena_format(arena, "%s, sm_%u, %.1f GiB%s", card->name, card->capability,
                              (double)card->memory / (1 << 30),
                              is_exclusive ? ", for one process at a time" : ""));
    }
}

static void summarise_software(const struct doctor_summary *summary, struct machine *machine) {
    struct arena *arena = &machine->arena;
    const struct toolkit_facts *toolkit = &machine->toolkit;
    add_line(summary, "toolkit",
             toolkit->nvcc ? arena_format(arena, "CUDA %s, %s",
                                          cuda_version_text(arena, toolkit->version), toolkit->nvcc)
             : toolkit->nvcc_off_path
                 ? arena_format(arena, "%s is not on PATH", toolkit->nvcc_off_path)
                 : "no nvcc, which only CUDA C and PyCUDA need");
    const struct python_facts *python = &machine->python;
    const char *line = python->version
                           ? arena_format(arena, "%s, %s", python->version, python->executable)
                           : "none";
    for (size_t i = 0; i < python->frameworks.count; i++) {
        const char *name = python->frameworks.items[i].name;
        if (!python->frameworks.items[i].error)
            line = arena_format(arena, "%s; %s %s", line, name,
                                string_equals(name, "PyTorch") ? "loads" : "compiles");
    }
    add_line(summary, "python", line);
    size_t count = 0;
    for (size_t i = 0; i < CACHE_COUNT; i++)
        count += machine->caches[i].entry_count;
    add_line(summary, "caches",
             arena_format(arena, "%zu %s checked", count, count == 1 ? "entry" : "entries"));
}

static void hand_over(struct diagnosis *diagnosis, struct report *report) {
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        report_add(report, diagnosis->findings.items[i], NULL);
    diagnosis_free(diagnosis);
}

bool doctor_examine(struct report *report, struct text *listing) {
    const struct doctor_summary *summary = &(struct doctor_summary){listing, report};
    struct machine machine = {0};
    machine_gather_hardware(&machine);
    machine_gather_toolkit(&machine, true);
    machine_gather_python(&machine, true);
    machine_gather_caches(&machine);

    struct diagnosis diagnosis = {0};
    rules_judge_start(&diagnosis, &machine);
    rules_judge_plain_name(&diagnosis, &machine);
    rules_judge_cards(&diagnosis, &machine);
    rules_judge_toolkit(&diagnosis, &machine);
    rules_judge_python(&diagnosis, &machine);
    rules_judge_builds(&diagnosis, &machine);
    rules_judge_caches(&diagnosis, &machine);
    hand_over(&diagnosis, report);

    summarise_cards(summary, &machine);
    summarise_software(summary, &machine);
    bool ran_kernel = machine.driver.stage == DRIVER_RAN_KERNEL;
    if (ran_kernel) {
        report->device_name = arena_string(&report->arena, machine.driver.cards[0].name);
        add_line(summary, "kernel", "ran on card 0");
    }
    machine_free(&machine);
    return ran_kernel;
}
