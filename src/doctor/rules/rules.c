#include "doctor/rules/rules.h"

#include "base/heap.h"

struct finding *diagnosis_add(struct diagnosis *diagnosis, const char *rule,
                              enum finding_severity severity, const char *title_format, ...) {
    struct finding *finding = finding_create(FINDING_ENVIRONMENT, severity);
    va_list arguments;
    va_start(arguments, title_format);
    finding->title = arena_vformat(&finding->arena, title_format, arguments);
    va_end(arguments);
    finding_key(finding, "%s: %s", rule, finding->title);
    VECTOR_PUSH(&diagnosis->findings, finding);
    return finding;
}

void diagnosis_free(struct diagnosis *diagnosis) {
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        finding_free(diagnosis->findings.items[i]);
    VECTOR_FREE(&diagnosis->findings);
}

const char *cuda_version_text(struct arena *arena, unsigned version) {
    return arena_format(arena, "%u.%u", version / 1000, version % 1000 / 10);
}

unsigned cuda_driver_series(unsigned version) {
    /* From the toolkit's release notes. */
    static const unsigned series[][2] = {
        {12000, 525}, {12010, 530}, {12020, 535}, {12030, 545}, {12040, 550}, {12050, 555},
        {12060, 560}, {12080, 570}, {12090, 575}, {13000, 580}, {13010, 590}, {13020, 595},
    };
    for (size_t i = 0; i < COUNT_OF(series); i++)
        if (series[i][0] == version)
            return series[i][1];
    return 0;
}

const char *cuda_driver_advice(struct arena *arena, unsigned version) {
    unsigned series = cuda_driver_series(version);
    return series ? arena_format(arena, "update the driver to %u or later", series)
                  : arena_format(arena, "update the driver to one for CUDA %s",
                                 cuda_version_text(arena, version));
}
