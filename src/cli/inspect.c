#include "doctor/inspect/inspect.h"

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/outputs.h"
#include "doctor/machine.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MOST_FILES_IN_FULL = 8 };

/* A real card's profile lives in `driver`. */
static bool choose_card(struct inspection *inspection, const char *wanted,
                        struct driver_facts *driver) {
    bool needs_card = wanted && string_equals(wanted, "gpu");
    if (!wanted || needs_card || string_equals(wanted, "auto"))
        driver_examine(driver, DRIVER_STARTED, false);
    if (driver->stage == DRIVER_STARTED) {
        inspection->card = &driver->cards[0];
        inspection->driver_version = driver->cuda_version;
        inspection->newest_ptx = target_ptx_for_cuda(driver->cuda_version);
        return true;
    }
    if (needs_card) {
        console_say("--device gpu needs a card that works: %s", driver->reason);
        return false;
    }
    const struct profile *named = wanted ? profile_find(wanted) : NULL;
    inspection->card = named ? named : profile_at(0);
    inspection->driver_version = PROFILE_DRIVER_VERSION;
    inspection->newest_ptx = PROFILE_PTX_VERSION;
    if (!named && driver->reason[0])
        console_say("no card works here, so this is for the profile %s; --device names another",
                    inspection->card->id);
    return true;
}

static void inspect_files(struct inspection *inspection, const struct contents *contents,
                          struct report *report, FILE *out) {
    json_t *files = json_array();
    inspection->is_brief = contents->files.count > MOST_FILES_IN_FULL;
    for (size_t i = 0; i < contents->files.count; i++) {
        const struct code_file *file = &contents->files.items[i];
        json_t *description =
            inspect_describe(inspection, file, inspect_judge(inspection, file, report));
        secrets_mask_json(&report->secrets, description);
        struct text text = {0};
        inspect_render(&text, inspection, description);
        fputs(text_string(&text), out);
        text_free(&text);
        json_array_append_new(files, description);
    }
    if (!contents->files.count)
        fputs("no file there holds device code\n\n", out);
    fflush(out);
    report->files = files;
    report->device_name = inspection->card->name;
    report->device_is_virtual = inspection->card->id != NULL;
}

static int inspect(struct outputs *outputs) {
    const struct options *options = outputs->options;
    struct driver_facts driver = {0};
    struct inspection inspection = {0};
    if (!choose_card(&inspection, options->values[OPTION_DEVICE], &driver))
        return REPORT_EXIT_FAILED;
    struct contents contents = {0};
    bool is_read = true;
    for (size_t i = 0; i < options->operands.count; i++) {
        if (!contents_add(&contents, options->operands.items[i])) {
            console_say("cannot read %s: %s", options->operands.items[i], strerror(errno));
            is_read = false;
        }
    }
    int status = REPORT_EXIT_FAILED;
    if (is_read) {
        regex_t wanted;
        const char *pattern = options->values[OPTION_KERNEL];
        if (pattern && regcomp(&wanted, pattern, REG_EXTENDED | REG_NOSUB) == 0)
            inspection.wanted_kernels = &wanted;
        inspect_files(&inspection, &contents, outputs->report, outputs_listing_stream(outputs));
        status = outputs_finish(outputs);
        if (inspection.wanted_kernels)
            regfree(&wanted);
    }
    contents_free(&contents);
    return status;
}

int command_inspect(const struct options *options) {
    return outputs_around(options, inspect);
}
