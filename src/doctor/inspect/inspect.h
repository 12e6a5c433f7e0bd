/* `cuwhy inspect`: what device code a file holds, and whether it loads on a card. */
#pragma once

#include "doctor/inspect/contents.h"
#include "profile/profile.h"
#include "report/report.h"

#include <jansson.h>
#include <regex.h>

struct inspection {
    const struct profile *card;
    unsigned driver_version, newest_ptx;
    unsigned toolkit_version;      /* Of the file that is being judged, or 0. */
    const regex_t *wanted_kernels; /* Null to list kernels only where there are few. */
    bool is_brief;                 /* One of many files: list none unless they are asked for. */
};

struct fitness {
    bool loads, loads_in_part;
    size_t for_other_cards; /* Images that do not load, and that a library evidently picks among. */
};

/* Adds a finding for each reason that some of the file does not load. */
struct fitness inspect_judge(const struct inspection *wanted, const struct code_file *file,
                             struct report *report);
/* One entry of the JSON report's "files", as docs/doctor.md describes it. */
json_t *inspect_describe(const struct inspection *inspection, const struct code_file *file,
                         struct fitness fitness);
/* The same entry, for a terminal. */
void inspect_render(struct text *out, const struct inspection *inspection,
                    const json_t *description);

/* "sm_90a" or "compute_80" */
const char *inspect_target_name(struct arena *arena, const struct image_part *part);
