#include "doctor/doctor.h"

#include "cli/commands.h"
#include "cli/outputs.h"
#include "doctor/facts/tools.h"
#include "profile/profile.h"

#include <stdio.h>
#include <string.h>

int command_trial(const struct options *options) {
    (void)options;
    struct driver_facts driver = {0};
    driver_exercise(&driver, DRIVER_RAN_KERNEL);
    if (driver.stage != DRIVER_RAN_KERNEL)
        fprintf(stderr, "%s\n", driver.reason);
    return driver.stage != DRIVER_RAN_KERNEL;
}

/* Through `cuwhy run`, so that the whole installation is tried. */
static void try_virtual_gpu(struct report *report, struct text *summary) {
    char self[PATH_MAX];
    struct tool_result result = {1, "cuwhy cannot find its own executable"};
    unsetenv("CUWHY_DRIVER");
    unsetenv("CUDA_VISIBLE_DEVICES");
    if (realpath("/proc/self/exe", self))
        result =
            tool_run(&report->arena,
                     (const char *[]){self, "run", "--device", "virtual", self, "trial", NULL}, 60);
    report->device_name = profile_at(0)->name;
    report->device_is_virtual = true;
    text_format(summary, "kernel   %s on the virtual GPU\n", result.status ? "failed" : "ran");
    if (!result.status)
        return;
    struct finding *finding = finding_create(FINDING_INTERNAL_ERROR, FINDING_WARNING);
    finding_title(finding, "the virtual GPU cannot run a small kernel");
    finding_note(finding, "%.*s", (int)strcspn(result.output, "\n"), result.output);
    finding_fix(finding, "reinstall cuwhy");
    report_add(report, finding, NULL);
    finding_free(finding);
}

static int examine(struct outputs *outputs) {
    struct text summary = {0};
    if (!doctor_examine(outputs->report, &summary))
        try_virtual_gpu(outputs->report, &summary);
    FILE *out = outputs_listing_stream(outputs);
    fprintf(out, "%s\n", text_string(&summary));
    fflush(out);
    text_free(&summary);
    return outputs_finish(outputs);
}

int command_doctor(const struct options *options) {
    return outputs_around(options, examine);
}
