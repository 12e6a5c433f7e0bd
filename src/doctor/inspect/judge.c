/* Whether each image in a file loads, by the driver's own rules of choice. */
#include "doctor/inspect/inspect.h"
#include "doctor/rules/rules.h"

enum { SMALL_CUBIN = 1 << 16 };

enum verdict { LOADS, BROKEN, NO_CODE_FOR_CARD, PTX_TOO_NEW, CUBIN_TOO_NEW, VERDICT_COUNT };

const char *inspect_target_name(struct arena *arena, const struct image_part *part) {
    const char *prefix = part->kind == IMAGE_CUBIN ? "sm"
                         : part->kind == IMAGE_PTX ? "compute"
                                                   : "lto";
    return arena_format(arena, "%s_%u%.1s", prefix, part->target.sm, &part->target.suffix);
}

/* nvcc adds an empty image to every program that it links, and nothing ever loads it. */
static bool is_empty(struct image *image) {
    if (image->problem || image->kind != IMAGE_FATBIN)
        return false;
    for (struct image_part *part = image->parts; part < image->parts + image->part_count; part++) {
        if (part->kind != IMAGE_CUBIN)
            continue;
        const struct cubin *cubin = part->full_size < SMALL_CUBIN ? image_part_cubin(part) : NULL;
        bool has_nothing =
            cubin && !cubin->kernel_count && !cubin->variable_count && !cubin->is_relocatable;
        image_part_release(part);
        return has_nothing;
    }
    return !image->part_count;
}

static enum verdict judge_image(const struct inspection *inspection, struct image *image) {
    if (image->problem && image->problem != IMAGE_TOO_LARGE)
        return BROKEN;
    const struct image_part *part = image_choose(image, inspection->card->capability);
    /* Link-time IR is compiled when it is linked, for this card or a newer one. */
    for (size_t i = 0; !part && i < image->part_count; i++)
        if (image->parts[i].kind == IMAGE_LTO_IR &&
            image->parts[i].target.sm <= inspection->card->capability)
            return LOADS;
    if (!part)
        return NO_CODE_FOR_CARD;
    if (part->kind == IMAGE_CUBIN &&
        target_is_too_new(inspection->toolkit_version, inspection->driver_version))
        return CUBIN_TOO_NEW;
    return part->ptx_version > inspection->newest_ptx ? PTX_TOO_NEW : LOADS;
}

/* Unpacking every cubin of a large library would take seconds, so the smallest speaks for all. */
static unsigned find_toolkit(const struct code_file *file, unsigned sm) {
    struct image_part *smallest = NULL;
    for (size_t i = 0; i < file->units.count; i++) {
        struct image *image = file->units.items[i].image;
        struct image_part *part = image->problem ? NULL : image_choose(image, sm);
        if (part && part->kind == IMAGE_CUBIN &&
            (!smallest || part->full_size < smallest->full_size))
            smallest = part;
    }
    const struct cubin *cubin = smallest ? image_part_cubin(smallest) : NULL;
    return cubin ? cubin->toolkit_version : 0;
}

/* Whether the driver could link the file's inputs again, if the linked code does not fit. */
static bool can_relink(const struct inspection *inspection, const struct code_file *file) {
    bool has_inputs = false;
    for (size_t i = 0; i < file->units.count; i++) {
        const struct code_unit *unit = &file->units.items[i];
        if (unit->is_link_input && judge_image(inspection, unit->image) != LOADS)
            return false;
        has_inputs |= unit->is_link_input;
    }
    return has_inputs;
}

static void explain_broken(struct finding *finding, const char *subject,
                           const struct image *image) {
    static const char *const states[] = {[IMAGE_UNREADABLE] = "unreadable",
                                         [IMAGE_NOT_AN_IMAGE] = "not device code",
                                         [IMAGE_32_BIT] = "32-bit",
                                         [IMAGE_TRUNCATED] = "truncated",
                                         [IMAGE_DAMAGED] = "damaged"};
    finding_title(finding, "%s is %s", subject, states[image->problem]);
    finding_note(finding, "%s", image->detail);
    finding_fix(finding, "%s",
                image->problem == IMAGE_32_BIT ? "rebuild it with a 64-bit toolchain (nvcc -m64)"
                : image->problem == IMAGE_NOT_AN_IMAGE
                    ? "give a cubin, PTX or a fatbin, or a file that holds them"
                    : "build or download it again; if it is in a cache, delete it");
}

static void explain_target(struct finding *finding, const char *subject, const struct image *image,
                           const struct profile *card) {
    unsigned sm = card->capability;
    const char *targets = "";
    bool has_ptx = false;
    for (size_t i = 0; i < image->part_count; i++) {
        targets = arena_format(&finding->arena, "%s%s%s", targets, i ? ", " : "",
                               inspect_target_name(&finding->arena, &image->parts[i]));
        has_ptx |= image->parts[i].kind == IMAGE_PTX;
    }
    finding_title(finding, "%s has no code that %s can run", subject, card->name);
    finding_note(finding, "it holds %s%s, and the card is sm_%u", targets,
                 has_ptx ? "" : " and no PTX", sm);
    finding_fix(
        finding, "rebuild with -gencode arch=compute_%u,code=sm_%u (CMAKE_CUDA_ARCHITECTURES=%u)%s",
        sm, sm, sm, sm < PROFILE_OLDEST_COMPILABLE ? ", using a toolkit older than CUDA 13" : "");
}

static void explain_version(struct finding *finding, const char *subject, struct image *image,
                            const struct inspection *inspection) {
    unsigned sm = inspection->card->capability, version = image_choose(image, sm)->ptx_version;
    unsigned newest = inspection->newest_ptx;
    finding_title(finding, "%s has PTX that is too new for the driver", subject);
    finding_note(
        finding,
        "it has no machine code for sm_%u; its PTX is %u.%u, and the driver takes up to %u.%u", sm,
        version / 10, version % 10, newest / 10, newest % 10);
    finding_fix(
        finding,
        "rebuild with -gencode arch=compute_%u,code=sm_%u or with CUDA %s, or update the driver",
        sm, sm, cuda_version_text(&finding->arena, inspection->driver_version));
}

static void explain_age(struct finding *finding, const char *subject,
                        const struct inspection *inspection) {
    struct arena *arena = &finding->arena;
    finding_title(finding, "%s was built by CUDA %s, and the driver is too old for it", subject,
                  cuda_version_text(arena, inspection->toolkit_version));
    finding_note(finding,
                 "the driver supports up to CUDA %s, and loads no machine code from a later major "
                 "version",
                 cuda_version_text(arena, inspection->driver_version));
    finding_fix(finding, "%s, or compile with CUDA %u",
                cuda_driver_advice(arena, inspection->toolkit_version / 1000 * 1000),
                inspection->driver_version / 1000);
}

struct load_failures {
    size_t count;
    const struct code_unit *first;
};

static void report_failures(struct report *report, const struct inspection *inspection,
                            const char *path, enum verdict verdict, struct load_failures failures,
                            size_t total) {
    /* An image is loaded only when one of its kernels is first used. */
    bool may_be_unused = verdict != BROKEN && failures.count < total;
    struct finding *finding =
        finding_create(FINDING_MODULE_IMAGE, may_be_unused ? FINDING_WARNING : FINDING_ERROR);
    const char *subject =
        failures.count < total ? arena_format(&finding->arena, "part of %s", path) : path;
    if (total > 1)
        finding_note(
            finding, "this is so of %zu of its %zu images; the first%s%s is described here",
            failures.count, total, failures.first->member ? ", in " : "",
            failures.first->member ? arena_format(&finding->arena, "%s,", failures.first->member)
                                   : "");
    if (verdict == BROKEN)
        explain_broken(finding, subject, failures.first->image);
    else if (verdict == NO_CODE_FOR_CARD)
        explain_target(finding, subject, failures.first->image, inspection->card);
    else if (verdict == CUBIN_TOO_NEW)
        explain_age(finding, subject, inspection);
    else
        explain_version(finding, subject, failures.first->image, inspection);
    if (may_be_unused)
        finding_note(finding, "that matters only if the program uses their kernels on this card");
    finding_key(finding, "%s", finding->title);
    report_add(report, finding, NULL);
    finding_free(finding);
}

/* The cards that a shared library's loadable images were also built for. */
static void list_known_cards(const struct inspection *inspection, const struct code_file *file,
                             struct map *cards) {
    for (size_t i = 0; string_equals(file->format, "shared library") && i < file->units.count;
         i++) {
        struct image *image = file->units.items[i].image;
        if (judge_image(inspection, image) != LOADS || is_empty(image))
            continue;
        for (size_t j = 0; j < image->part_count; j++)
            map_put(cards, image->parts[j].target.sm, image);
    }
}

/* A library that is built for many cards, this one among them, has some code for only a few. */
static bool is_specialised(const struct image *image, const struct map *known_cards) {
    for (size_t i = 0; i < image->part_count; i++)
        if (image->parts[i].target.suffix || map_get(known_cards, image->parts[i].target.sm))
            return known_cards->count;
    return false;
}

struct fitness inspect_judge(const struct inspection *wanted, const struct code_file *file,
                             struct report *report) {
    struct inspection *inspection = &(struct inspection){0};
    *inspection = *wanted;
    inspection->toolkit_version = find_toolkit(file, wanted->card->capability);
    struct load_failures tally[VERDICT_COUNT] = {0};
    struct fitness fitness = {0};
    struct map known_cards = {0};
    size_t total = 0;
    bool relinks = can_relink(inspection, file);
    list_known_cards(inspection, file, &known_cards);
    for (size_t i = 0; i < file->units.count; i++) {
        const struct code_unit *unit = &file->units.items[i];
        if (unit->is_link_input || is_empty(unit->image))
            continue;
        enum verdict verdict = judge_image(inspection, unit->image);
        bool is_spare = verdict == NO_CODE_FOR_CARD && is_specialised(unit->image, &known_cards);
        struct load_failures *same =
            &tally[is_spare || (verdict == NO_CODE_FOR_CARD && relinks) ? LOADS : verdict];
        if (!same->count++)
            same->first = unit;
        fitness.for_other_cards += is_spare;
        total++;
    }
    for (enum verdict verdict = BROKEN; verdict < VERDICT_COUNT; verdict++)
        if (tally[verdict].count)
            report_failures(report, inspection, file->path, verdict, tally[verdict], total);
    map_free(&known_cards);
    fitness.loads = tally[LOADS].count == total;
    fitness.loads_in_part = !fitness.loads && tally[LOADS].count;
    return fitness;
}
