/* Finds the fault of the machine that is behind what a run has met. */
#include "doctor/doctor.h"

#include "base/heap.h"
#include "channel/channel.h"
#include "doctor/facts/tools.h"
#include "doctor/rules/rules.h"
#include "report/escape.h"

#include <string.h>

static bool has_rule(const struct finding *finding, const char *rule) {
    return string_starts_with(finding->key, rule) && finding->key[strlen(rule)] == ':';
}

void doctor_explain_fallback(struct report *report, const struct driver_facts *driver) {
    struct machine machine = {.driver = *driver};
    struct diagnosis diagnosis = {0};
    machine_gather_system(&machine, "");
    machine_gather_follow_ups(&machine);
    rules_judge_start(&diagnosis, &machine);
    /* A missing library is no fault in a container, or on a machine with no card. */
    bool is_meant = driver->stage == DRIVER_ABSENT &&
                    (machine.system.is_container || !machine.system.cards.count);
    for (size_t i = 0; i < diagnosis.findings.count; i++) {
        struct finding *finding = diagnosis.findings.items[i];
        if (is_meant || finding->severity == FINDING_WARNING || has_rule(finding, "driver-fails"))
            continue;
        finding->severity = FINDING_WARNING;
        finding_note(finding, "so the program runs on the virtual GPU");
        report_add(report, finding, NULL);
    }
    diagnosis_free(&diagnosis);
    machine_free(&machine);
}

const char *doctor_hidden_fault(struct arena *arena, const struct driver_facts *driver) {
    struct machine machine = {.driver = *driver, .system.library_path = getenv("LD_LIBRARY_PATH")};
    struct diagnosis diagnosis = {0};
    machine_gather_plain_name(&machine);
    rules_judge_plain_name(&diagnosis, &machine);
    const struct finding *fault = diagnosis.findings.count ? diagnosis.findings.items[0] : NULL;
    const char *words =
        fault ? arena_format(arena, "%s\n%s\n%s", fault->title, fault->notes.items[0], fault->fix)
              : NULL;
    diagnosis_free(&diagnosis);
    machine_free(&machine);
    return words;
}

/* For a finding that has certain words, the rule that may give its cause. A null rule stands for
 * any rule about a driver that does not start. */
static const struct symptom_cause {
    const char *words, *rule;
} symptom_causes[] = {
    {"cuInit", NULL},
    {"CUDA_ERROR_STUB_LIBRARY", NULL},
    {"CUDA_ERROR_NO_DEVICE", NULL},
    {"CUDA_ERROR_DEVICE_UNAVAILABLE", "compute-mode"},
    {"CUDA_ERROR_OUT_OF_MEMORY", "memory-held"},
    {"CUDA_ERROR_LAUNCH_TIMEOUT", "watchdog"},
    {"CUDA_ERROR_JIT_COMPILER_NOT_FOUND", "kernel-fails"},
    {"CUDA_ERROR_ECC_UNCORRECTABLE", "xid"},
    {"CUDA_ERROR_UNKNOWN", "xid"},
    {"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "toolkit-newer"},
    {"CUDA_ERROR_NO_BINARY_FOR_GPU", "toolkit-card"},
    {"CUDA_ERROR_NO_BINARY_FOR_GPU", "build-card"},
    {"cudaErrorNoKernelImageForDevice", "build-card"},
    {"32-bit", "cache"},
    {"truncated", "cache"},
    {"damaged", "cache"},
    {"it is empty", "cache"},
};

static bool says(const struct report_finding *finding, const char *words) {
    for (size_t i = 0; i < finding->notes.count; i++)
        if (strstr(finding->notes.items[i], words))
            return true;
    return strstr(finding->title, words);
}

static bool is_about_cache(const struct symptom_cause *link) {
    return link->rule && string_equals(link->rule, "cache");
}

static struct report_finding *find_symptom(const struct report *report,
                                           const struct symptom_cause *link) {
    for (size_t i = 0; i < report->findings.count; i++) {
        struct report_finding *finding = report->findings.items[i];
        bool is_relevant = is_about_cache(link) ? finding->kind == FINDING_MODULE_IMAGE
                                                : !report->device_is_virtual;
        if (is_relevant && says(finding, link->words))
            return finding;
    }
    return NULL;
}

static const char *keep(const struct report *report, struct report_finding *finding,
                        const char *words) {
    return secrets_mask(&report->secrets, &finding->arena, arena_string(&finding->arena, words));
}

/* Keeps the symptom's places, and what the program saw. */
static void replace_symptom(const struct report *report, struct report_finding *symptom,
                            const struct finding *cause) {
    const char *seen = symptom->title;
    symptom->kind = FINDING_ENVIRONMENT;
    symptom->title = keep(report, symptom, cause->title);
    symptom->fix = keep(report, symptom, cause->fix);
    symptom->notes.count = 0;
    for (size_t i = 0; i < cause->notes.count; i++)
        VECTOR_PUSH(&symptom->notes, keep(report, symptom, cause->notes.items[i]));
    VECTOR_PUSH(&symptom->notes, seen);
}

/* Both name a cache as "CuPy's cache", the symptom only if that framework made the call. */
static bool names_same_cache(const struct report_finding *symptom, const struct finding *cause) {
    size_t length = strcspn(cause->title, " ");
    return symptom->fix && memmem(symptom->fix, strlen(symptom->fix), cause->title, length);
}

/* A driver that cannot start is behind any failure; another fault needs its own symptom. */
static void explain_with(struct report *report, struct finding *cause, bool stops_driver) {
    bool is_relevant = stops_driver;
    for (const struct symptom_cause *each = symptom_causes;
         each < symptom_causes + COUNT_OF(symptom_causes); each++) {
        bool fits = each->rule ? has_rule(cause, each->rule) : stops_driver;
        struct report_finding *symptom = fits ? find_symptom(report, each) : NULL;
        if (symptom && is_about_cache(each) && !names_same_cache(symptom, cause))
            continue;
        if (symptom && symptom->kind == FINDING_API_ERROR && !symptom->printed) {
            replace_symptom(report, symptom, cause);
            report_reconsider(report, symptom);
            return;
        }
        is_relevant |= symptom != NULL;
    }
    /* The program may have meant to go on without the card. */
    if (cause->severity == FINDING_ERROR)
        cause->severity = FINDING_ERROR_IF_PROGRAM_FAILS;
    if (is_relevant)
        report_add(report, cause, NULL);
}

/* A failed cuInit raises no finding, and NVIDIA's runtime can give up with no failed call, so a
 * run with no launch may hide a broken driver. */
static bool gave_up_quietly(const struct report *report) {
    if (report->device_is_virtual || !report->coverage.calls || report->coverage.launches ||
        report->findings.count)
        return false;
    return report->status || string_equals(report->device_name, CHANNEL_UNNAMED_DEVICE);
}

/* The interpreter is run again to ask for its packages, which must not happen to a user's program
 * with a name such as python_job.sh. */
static bool is_interpreter(const char *name) {
    static const char stem[] = "python";
    if (!string_starts_with(name, stem))
        return false;
    const char *rest = name + strlen(stem) + strspn(name + strlen(stem), "0123456789.");
    return !*rest || string_equals(rest, "t");
}

/* The program's own Python, if the command begins with one. */
static void judge_programs_python(struct diagnosis *diagnosis, struct machine *machine,
                                  const struct report *report) {
    const char *first =
        *escape_split_shell(&machine->arena, report->command ? report->command : "");
    if (!first || !is_interpreter(basename(first)))
        return;
    machine->python.executable = strchr(first, '/') ? first : tool_find(&machine->arena, first);
    machine_gather_python(machine, !gave_up_quietly(report));
    rules_judge_builds(diagnosis, machine);
}

void doctor_explain_run(struct report *report) {
    bool suspects_hardware = gave_up_quietly(report);
    bool suspects_cache = false;
    for (const struct symptom_cause *each = symptom_causes;
         each < symptom_causes + COUNT_OF(symptom_causes); each++)
        if (find_symptom(report, each))
            *(is_about_cache(each) ? &suspects_cache : &suspects_hardware) = true;

    struct machine machine = {0};
    struct diagnosis diagnosis = {0};
    if (suspects_hardware) {
        machine_gather_hardware(&machine);
        machine_gather_toolkit(&machine, false);
        rules_judge_start(&diagnosis, &machine);
        rules_judge_cards(&diagnosis, &machine);
        rules_judge_toolkit(&diagnosis, &machine);
        judge_programs_python(&diagnosis, &machine, report);
    }
    if (suspects_cache) {
        machine_gather_caches(&machine);
        rules_judge_caches(&diagnosis, &machine);
    }
    for (size_t i = 0; i < diagnosis.findings.count; i++) {
        struct finding *cause = diagnosis.findings.items[i];
        bool stops_driver = machine.driver.stage < DRIVER_STARTED && !has_rule(cause, "cache");
        /* This keeps one runtime from starting, but the program may use another. */
        if ((has_rule(cause, "toolkit-newer") || has_rule(cause, "build-newer")) &&
            cause->severity == FINDING_ERROR && gave_up_quietly(report)) {
            cause->severity = FINDING_WARNING;
            stops_driver = true;
        }
        if (!has_rule(cause, "driver-fails"))
            explain_with(report, cause, stops_driver);
    }
    diagnosis_free(&diagnosis);
    machine_free(&machine);
}
